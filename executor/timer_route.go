package executor

import (
	"context"
	"fmt"

	"github.com/nacron/nacron/internal/ledger/sqlstore"
	"github.com/nacron/nacron/internal/wire"
)

// keepsTimers is false for a Redis ledger, which shares no transaction with a caller, and for a bridge or an agent,
// which has no callers.
func (r routes) keepsTimers() bool {
	if r.ledger == nil || r.runner.relay != nil || r.runner.handlers.supplier != nil {
		return false
	}
	_, inSQL := r.ledger.Store.(*sqlstore.Store)
	return inSQL
}

func (r routes) Timers(ctx context.Context, t wire.Timers) (wire.TimersAnswer, error) {
	return admit(ctx, r.ledgerRoutes, t.Env, func(ctx context.Context) (wire.TimersAnswer, error) {
		if !r.keepsTimers() {
			return wire.TimersAnswer{}, unsupported("this executor has no timers: they need a ledger in the service's own SQL database, and not Redis, a bridge or an agent")
		}
		done, err := r.awaitRead(ctx)
		if err != nil {
			return wire.TimersAnswer{}, fmt.Errorf("waiting behind other reads of the ledger: %w", err)
		}
		defer done()
		return r.ledger.Store.(*sqlstore.Store).Timers(ctx, t)
	})
}
