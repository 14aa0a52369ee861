package ledger

import "context"

// SaveLog keeps the handler's log with the attempt, in place of what was saved before.
func (a *Attempt) SaveLog(ctx context.Context, text string) error {
	l := a.ledger
	// The pool has one connection to spare. Attempts that are at work must not take those of the other handlers.
	if a.ctx.Err() == nil {
		select {
		case l.liveLog <- struct{}{}:
			defer func() { <-l.liveLog }()
		case <-ctx.Done():
			return ctx.Err()
		}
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
