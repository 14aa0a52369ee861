package sqlstore

import (
	"context"
	"time"

	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
)

// sweepsPerRetention keeps it rare for a task to be pruned by itself, which reads all its rows in an index.
const sweepsPerRetention = 24

// pruneOwn prunes the tasks that have this executor's retention, in an environment where another is longer. Each has a
// horizon of its own, which stays with it if it moves to another service.
func (p pruner) pruneOwn(ctx context.Context, s overdue, worthwhile time.Duration) error {
	// An executor of version 1 with this retention knows only the environment's horizon, which it keeps ahead of this.
	s.horizon -= 4 * worthwhile.Milliseconds()
	retention := p.retention.Milliseconds()
	gain := max(worthwhile.Milliseconds(), retention/sweepsPerRetention)
	const own = "SELECT task_id FROM nacron_task WHERE env = ? AND retention = ?"
	due, err := tables.Column[string](ctx, p.db, p.db.Pool, own+" AND pruned_before < ?", p.db.Env, retention, s.horizon-gain)
	if err != nil || len(due) == 0 {
		return err
	}
	horizon, err := p.holdBack(ctx, s, own, p.db.Env, retention)
	if err != nil || horizon <= s.from {
		return err
	}
	for _, id := range due {
		moved, err := p.execChore(ctx, "UPDATE nacron_task SET pruned_before = ? WHERE env = ? AND task_id = ? AND retention = ? AND pruned_before < ?",
			horizon, p.db.Env, id, retention, horizon-worthwhile.Milliseconds())
		if err == nil && moved > 0 {
			err = p.sweep(ctx, id, horizon)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sweep deletes a task's rows behind its horizon. Steps and logs have no index by task, so they go by the instants of
// their attempts.
func (p pruner) sweep(ctx context.Context, taskID string, horizon int64) error {
	for {
		query := "SELECT DISTINCT trigger_time FROM nacron_attempt" + p.db.Dialect.ByTask("nacron_attempt") + " WHERE env = ? AND task_id = ? AND trigger_time < ? LIMIT ?"
		found, err := tables.Column[int64](ctx, p.db, p.db.Pool, query, p.db.Env, taskID, horizon, tables.Chunk)
		if err != nil {
			return err
		}
		if len(found) == 0 {
			break
		}
		for _, table := range []string{"nacron_step", "nacron_log", "nacron_attempt"} {
			if err := p.deleteAll(ctx, table, "trigger_time IN ("+tables.Placeholders(len(found))+") AND task_id = ?", append(tables.Args(found), taskID)...); err != nil {
				return err
			}
		}
	}
	for _, old := range [][2]string{{"nacron_pending", "trigger_time"}, {"nacron_request", "trigger_time"}, {"nacron_note", "noted_at"}} {
		if err := p.deleteAll(ctx, old[0], old[1]+" < ? AND task_id = ?", horizon, taskID); err != nil {
			return err
		}
	}
	return p.deleteAll(ctx, "nacron_batch", "trigger_time < ? AND finished_at < ? AND task_id = ?", horizon, horizon, taskID)
}
