package executor

import (
	"context"
	"fmt"

	"golang.org/x/sync/semaphore"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/history"
	"github.com/nacron/nacron/internal/ledger/sqlstore/budget"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// maxReaders is how many reads of the history may be under way at once, where there are connections for them.
const maxReaders = 2

// ledgerRoutes are the routes of [wire.Executor] that only read and write the ledger, and run no handler.
type ledgerRoutes struct {
	env string
	// ledger is nil under Config.BroadcastOnly.
	ledger  *ledger.Ledger
	budget  *budget.Budget
	readers *semaphore.Weighted
}

// admit refuses a message that this ledger is not for, and otherwise limits its time.
func admit[A any](ctx context.Context, l *ledgerRoutes, env string, serve func(context.Context) (A, error)) (none A, _ error) {
	if err := checkEnv(l.env, env); err != nil {
		return none, err
	}
	if l.ledger == nil {
		return none, errNoLedger()
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return serve(ctx)
}

func (l *ledgerRoutes) Sync(ctx context.Context, s wire.Sync) (wire.SyncAnswer, error) {
	return admit(ctx, l, s.Env, func(ctx context.Context) (wire.SyncAnswer, error) {
		answer, err := l.ledger.Sync(ctx, s)
		if err == nil && s.Ledger {
			answer.Ledger, err = l.ledger.History().ID(ctx)
		}
		return answer, err
	})
}

func (l *ledgerRoutes) Cancel(ctx context.Context, c wire.Cancel) (protocol.Answer, error) {
	id, _ := protocol.ParseBatchID(c.BatchID) // it has been checked
	return admit(ctx, l, c.Env, func(ctx context.Context) (protocol.Answer, error) { return l.ledger.Cancel(ctx, id) })
}

func (l *ledgerRoutes) History(ctx context.Context, h wire.History) (wire.HistoryAnswer, error) {
	return admit(ctx, l, h.Env, func(ctx context.Context) (wire.HistoryAnswer, error) {
		done, err := l.awaitRead(ctx)
		if err != nil {
			return wire.HistoryAnswer{}, fmt.Errorf("waiting behind other reads of the history: %w", err)
		}
		defer done()
		return history.Read(ctx, l.ledger.History(), h)
	})
}

func (l *ledgerRoutes) Notes(ctx context.Context, n wire.Notes) (struct{}, error) {
	return admit(ctx, l, n.Env, func(ctx context.Context) (struct{}, error) {
		leave, err := l.budget.Enter(ctx, budget.Chores)
		if err != nil {
			return struct{}{}, fmt.Errorf("waiting for a database connection: %w", err)
		}
		defer leave()
		return struct{}{}, l.ledger.Note(ctx, n.Notes)
	})
}

// awaitRead waits for a turn to read the history.
func (l *ledgerRoutes) awaitRead(ctx context.Context) (done func(), err error) {
	if err := l.readers.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	leave, err := l.budget.Enter(ctx, budget.Chores)
	if err != nil {
		l.readers.Release(1)
		return nil, err
	}
	return func() { leave(); l.readers.Release(1) }, nil
}
