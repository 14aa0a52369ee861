package ledger

import (
	"context"
	"slices"
	"time"
)

// sweepsPerRetention keeps it rare for a task to be pruned by itself, which reads all its rows in an index.
const sweepsPerRetention = 24

// adopt gives the tasks this executor's retention, so that no service that shares the environment prunes them by its own.
func (w *writer) adopt(ctx context.Context, loaded byTask) error {
	var rows [][]any
	for id, b := range loaded {
		if b.Retention != w.Retention.Milliseconds() {
			rows = append(rows, []any{w.Env, id, w.Retention.Milliseconds()})
		}
	}
	return w.updateTasks(ctx, "retention", rows)
}

// pruneOwn prunes the tasks that have this executor's retention, in an environment where another is longer. Each has a
// horizon of its own, which stays with it if it moves to another service.
func (l *Ledger) pruneOwn(ctx context.Context, s overdue, worthwhile time.Duration) error {
	// An executor of version 1 with this retention knows only the environment's horizon, which it keeps ahead of this.
	s.horizon -= 4 * worthwhile.Milliseconds()
	retention := l.Retention.Milliseconds()
	gain := max(worthwhile.Milliseconds(), retention/sweepsPerRetention)
	const own = "SELECT task_id FROM nacron_task WHERE env = ? AND retention = ?"
	var due []string
	err := l.eachRow(ctx, l.pool, own+" AND pruned_before < ?", []any{l.Env, retention, s.horizon - gain}, func(scan scanner) error {
		due = append(due, "")
		return scan(&due[len(due)-1])
	})
	if err != nil || len(due) == 0 {
		return err
	}
	horizon, err := l.holdBack(ctx, s, own, l.Env, retention)
	if err != nil || horizon <= s.from {
		return err
	}
	for _, id := range due {
		moved, err := l.execChore(ctx, "UPDATE nacron_task SET pruned_before = ? WHERE env = ? AND task_id = ? AND retention = ? AND pruned_before < ?",
			horizon, l.Env, id, retention, horizon-worthwhile.Milliseconds())
		if err == nil && moved > 0 {
			err = l.sweep(ctx, id, horizon)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sweep deletes a task's rows behind its horizon. Steps and logs have no index by task, so they go by the instants of
// their attempts.
func (l *Ledger) sweep(ctx context.Context, taskID string, horizon int64) error {
	for {
		var instants []any
		query := "SELECT DISTINCT trigger_time FROM nacron_attempt" + l.dialect.byTask("nacron_attempt") + " WHERE env = ? AND task_id = ? AND trigger_time < ? LIMIT ?"
		err := l.eachRow(ctx, l.pool, query, []any{l.Env, taskID, horizon, chunk}, func(scan scanner) error {
			var instant int64
			err := scan(&instant)
			instants = append(instants, instant)
			return err
		})
		if err != nil {
			return err
		}
		if len(instants) == 0 {
			break
		}
		for _, table := range []string{"nacron_step", "nacron_log", "nacron_attempt"} {
			if err := l.deleteAll(ctx, table, "trigger_time IN ("+marks(len(instants))+") AND task_id = ?", append(slices.Clone(instants), taskID)...); err != nil {
				return err
			}
		}
	}
	for _, old := range [][2]string{{"nacron_pending", "trigger_time"}, {"nacron_request", "trigger_time"}, {"nacron_note", "noted_at"}} {
		if err := l.deleteAll(ctx, old[0], old[1]+" < ? AND task_id = ?", horizon, taskID); err != nil {
			return err
		}
	}
	return l.deleteAll(ctx, "nacron_batch", "trigger_time < ? AND finished_at < ? AND task_id = ?", horizon, horizon, taskID)
}
