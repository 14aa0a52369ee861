package ledger

import (
	"context"

	"github.com/nacron/nacron/internal/ledger/budget"
)

// SaveLog keeps the handler's log with the attempt, in place of what was saved before.
func (a *Attempt) SaveLog(ctx context.Context, text string) error {
	l := a.ledger
	// An attempt that has ended still has its slot, and no longer its connection. One that is at work needs another.
	if a.ctx.Err() == nil {
		select {
		case l.liveLog <- struct{}{}:
			defer func() { <-l.liveLog }()
		case <-ctx.Done():
			return ctx.Err()
		}
		leave, err := l.Budget.Enter(ctx, budget.Chores)
		if err != nil {
			return err
		}
		defer leave()
	}
	release, err := l.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer release()
	// With no transaction around it, an executor that freezes here holds no lock.
	return l.insert(ctx, l.pool, "INSERT INTO nacron_log ("+logColumns+")", l.dialect.onDuplicate(runColumns+", attempt", []string{"log"}),
		l.runArgs(a.trigger.TaskID, a.row.Key, a.row.Number, text))
}
