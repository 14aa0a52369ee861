package bridge

import (
	"context"
	"fmt"
	"time"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/pkg/protocol"
)

// app is the [ledger.Relay] to one app's XXL-JOB executors.
type app struct {
	b    *Bridge
	name string
}

func (a app) Behind() []string {
	up, _ := a.b.roster.up(a.name, "")
	return up
}

// Claim claims nothing while no executor answers, so that the run waits, or misfires, as for any service that is down.
func (a app) Claim(ctx context.Context, t protocol.Trigger, id protocol.BatchID, patience time.Duration) (*ledger.Attempt, protocol.Answer, error) {
	if len(a.Behind()) == 0 {
		return nil, protocol.Answer{Status: protocol.StatusBusy, Reason: protocol.ReasonStarting, RetryAfterMs: rules.AskAgainMs, Error: a.nobody().Error()}, nil
	}
	if a.b.watch.heldFor(t.TaskID) >= a.b.cfg.maxHeld {
		return nil, protocol.Answer{Status: protocol.StatusBusy, Reason: protocol.ReasonFull, RetryAfterMs: rules.AskAgainMs}, nil
	}
	claimed, answer, err := ledger.Ledger{Store: a.b.records}.Claim(ctx, t, id, true, patience)
	if answer.Reason == protocol.ReasonQueued || answer.Reason == protocol.ReasonOverlap {
		a.b.freeStrays(ctx, t, id)
	}
	return claimed, answer, err
}

func (a app) HandOver(claimed *ledger.Attempt) protocol.Answer { return attempt{claimed, a}.handOver() }

func (a app) nobody() error { return fmt.Errorf("no XXL-JOB executor of the app %q answers", a.name) }
