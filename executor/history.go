package executor

import (
	"context"
	"fmt"

	"github.com/nacron/nacron/internal/ledger/budget"
	"github.com/nacron/nacron/internal/ledger/history"
	"github.com/nacron/nacron/internal/wire"
)

// maxReaders is how many reads of the history may be under way at once, where there are connections for them.
const maxReaders = 2

// awaitRead waits for a turn to read the history.
func (e *Executor) awaitRead(ctx context.Context) (done func(), err error) {
	select {
	case e.readers <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	leave, err := e.budget.Enter(ctx, budget.Chores)
	if err != nil {
		<-e.readers
		return nil, err
	}
	return func() { leave(); <-e.readers }, nil
}

func (e *Executor) serveHistory(ctx context.Context, body []byte) (wire.HistoryAnswer, error) {
	h, err := wire.ParseHistory(body)
	if err := e.admit(h.Env, err); err != nil {
		return wire.HistoryAnswer{}, err
	}
	if e.ledger == nil {
		return wire.HistoryAnswer{}, errNoLedger()
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	done, err := e.awaitRead(ctx)
	if err != nil {
		return wire.HistoryAnswer{}, fmt.Errorf("waiting behind other reads of the history: %w", err)
	}
	defer done()
	return history.Read(ctx, e.ledger.History(), h)
}

func (e *Executor) serveNotes(ctx context.Context, body []byte) (struct{}, error) {
	n, err := wire.ParseNotes(body)
	if err := e.admit(n.Env, err); err != nil {
		return struct{}{}, err
	}
	if e.ledger == nil {
		return struct{}{}, errNoLedger()
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	leave, err := e.budget.Enter(ctx, budget.Chores)
	if err != nil {
		return struct{}{}, fmt.Errorf("waiting for a database connection: %w", err)
	}
	defer leave()
	return struct{}{}, e.ledger.Note(ctx, n.Notes)
}
