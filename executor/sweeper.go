package executor

import (
	"context"
	"time"

	"github.com/nacron/nacron/internal/base/idle"
)

// A sweep comes every sweepEvery, or every sweepOwed while a row is known to be waiting for it.
const sweepEvery, sweepOwed = 2 * time.Second, 200 * time.Millisecond

// sweep settles the timers that no attempt will see to: those of dead executors, and those that callers have changed or
// had locked.
func (p *poller) sweep(ctx context.Context) {
	var swept time.Time
	for again := false; idle.For(ctx, sweepOwed); {
		if !again && !p.ledger.OwesSweep() && time.Since(swept) < sweepEvery {
			continue
		}
		found, left, err := p.ledger.Sweep(ctx)
		if swept, again = time.Now(), left > 0; found > left {
			p.hurry(2 * pollHurried)
		}
		if err != nil && ctx.Err() == nil {
			p.log.Debug("could not settle timers", "error", err)
		}
	}
}
