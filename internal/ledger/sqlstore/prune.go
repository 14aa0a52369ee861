package sqlstore

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/sqlstore/budget"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/internal/wire"
)

const (
	// owesChild is a condition on a row of nacron_pending called r.
	owesChild = "child <> '' AND EXISTS (SELECT 1 FROM nacron_batch o WHERE o.env = r.env AND o.trigger_time = r.trigger_time " +
		"AND o.task_id = r.task_id AND o.part = r.part AND o.outcome = 'succeeded')"
)

// pruner deletes what is older than the retention, and keeps what a run may still need.
type pruner struct {
	db        *tables.DB
	read      *tables.Reader
	retention time.Duration
}

func (s *Store) pruner() pruner { return pruner{s.db, s.read, s.Retention} }

// Prune implements [ledger.Store].
func (s *Store) Prune(ctx context.Context, worthwhile time.Duration) error {
	ctx, release := s.writer.UntilMoved(ctx)
	defer release()
	return s.pruner().prune(ctx, worthwhile)
}

// ensureEnv gives the environment its row, so that from the start a batch ID older than the retention is refused.
func (p pruner) ensureEnv(ctx context.Context) error {
	query := p.db.Dialect.InsertIfAbsent + " INTO nacron_env (env, pruned_before) VALUES (?, " + p.db.Dialect.Now + " - ?)" + p.db.Dialect.IfAbsent
	if _, err := p.db.Exec(ctx, query, p.db.Env, p.retention.Milliseconds()); err != nil {
		return fmt.Errorf("could not enter the environment in nacron_env: %w", err)
	}
	return nil
}

// prune has the environment keep what its longest retention asks for, and then sees to this executor's own tasks.
func (p pruner) prune(ctx context.Context, worthwhile time.Duration) error {
	var now, prunedBefore, longest, own int64
	query := "SELECT " + p.db.Dialect.Now + ", COALESCE(MAX(pruned_before), 0) FROM nacron_env WHERE env = ?"
	if err := p.db.OneRow(ctx, p.db.Pool, query, p.db.Env)(&now, &prunedBefore); err != nil {
		return err
	}
	// A task that has been still for its whole retention has nothing left to keep. Its timers fire without a change to its row.
	query = "SELECT COALESCE(MAX(CASE WHEN ? - retention < confirmed_at OR ? - retention < revision OR ? - retention < latest " +
		"OR ? - retention < holder_time OR retention > ? AND (SELECT 1 FROM nacron_attempt a" + p.db.Dialect.ByTask("nacron_attempt") +
		" WHERE a.env = t.env AND a.task_id = t.task_id AND a.part >= '#timer-' AND a.part < '#timer.' ORDER BY a.part LIMIT 1) = 1 THEN retention END), 0), " +
		"COALESCE(MIN(CASE WHEN retention = ? AND pruned_before > 0 THEN pruned_before END), 0) FROM nacron_task t WHERE env = ?"
	retention := p.retention.Milliseconds()
	if err := p.db.OneRow(ctx, p.db.Pool, query, now, now, now, now, retention, retention, p.db.Env)(&longest, &own); err != nil {
		return err
	}
	p.read.OwnHorizon.Store(min(own, now-retention))
	if err := p.pruneEnv(ctx, overdue{now, prunedBefore, now - max(longest, retention)}, worthwhile); err != nil || longest <= retention {
		return err
	}
	return p.pruneOwn(ctx, overdue{now, prunedBefore, now - retention}, worthwhile)
}

// overdue is the instants that are due to be pruned at the time now.
type overdue struct{ now, from, horizon int64 }

// holdBack returns how far they can be pruned. whose is empty, or a query for the only tasks that matter.
func (p pruner) holdBack(ctx context.Context, s overdue, whose string, whoseArgs ...any) (int64, error) {
	horizon := s.horizon
	runningTimers := "(SELECT env, task_id, run_time AS trigger_time FROM" + p.db.TimersByDue() + " WHERE state = 'running')"
	for _, hold := range []struct {
		table, task, where string
		args               []any
	}{
		// A run that is still at work, or whose last attempt or next retry is within the retention. And one whose handler
		// has outlasted its attempt, and holds the task whatever the outcome.
		{"nacron_attempt", "task_id", "((followed AND (started_at >= ? OR retry_at >= ?) OR failure = '' AND " + tables.LeaseUntil + " >= ?) AND NOT " +
			tables.HasOutcome + " OR failure <> '' AND failed_at = 0 AND " + tables.LeaseUntil + " >= ?)", []any{s.horizon, s.horizon, s.now, s.now}},
		// One that has yet to be run, and is a child or was requested within the retention.
		{"nacron_request", "task_id", "(since >= ? OR part LIKE '" + wire.KindChild.Part("%") + "') AND EXISTS (SELECT 1 FROM nacron_pending p WHERE p.env = r.env " +
			"AND p.task_id = r.task_id AND p.child = '' AND p.trigger_time = r.trigger_time AND p.part = r.part)", []any{s.horizon}},
		// One that has succeeded, and whose child has yet to be requested. That needs the instant in both tasks.
		{"nacron_pending", "task_id", owesChild, nil},
		{"nacron_pending", "child", owesChild, nil},
		// A timer's, until its row is settled. If its attempt was lost, its witnesses have yet to be read.
		{runningTimers, "task_id", "TRUE", nil},
	} {
		query := "SELECT COALESCE(MIN(trigger_time), ?) FROM " + hold.table + " r WHERE env = ? AND trigger_time BETWEEN ? AND ? AND " + hold.where
		args := append([]any{horizon, p.db.Env, s.from, horizon}, hold.args...)
		if whose != "" {
			query, args = query+" AND "+hold.task+" IN ("+whose+")", append(args, whoseArgs...)
		}
		if err := p.db.OneRow(ctx, p.db.Pool, query, args...)(&horizon); err != nil {
			return 0, err
		}
	}
	// One that a calendar has put off, and that came due within the retention or has yet to. See [rules.Task.HeldInstant].
	query := "SELECT COALESCE(MIN(next_time), ?) FROM nacron_task WHERE env = ? AND next_time BETWEEN ? AND ? AND ended_at > next_time AND ended_at >= ?"
	args := []any{horizon, p.db.Env, max(s.from, 1), horizon, s.horizon}
	if whose != "" {
		query, args = query+" AND task_id IN ("+whose+")", append(args, whoseArgs...)
	}
	err := p.db.OneRow(ctx, p.db.Pool, query, args...)(&horizon)
	return horizon, err
}

// pruneEnv moves the horizon, if that gains at least worthwhile, and only then deletes what is behind it. Of the
// executors that try at about the same time, the one that moved it does the work.
func (p pruner) pruneEnv(ctx context.Context, s overdue, worthwhile time.Duration) error {
	horizon, err := p.holdBack(ctx, s, "")
	if err != nil {
		return err
	}
	moved, err := p.db.Exec(ctx, "UPDATE nacron_env SET pruned_before = ? WHERE env = ? AND pruned_before < ?",
		horizon, p.db.Env, horizon-worthwhile.Milliseconds())
	if err != nil || moved == 0 {
		return err
	}
	for _, old := range []struct {
		table, where string
		before       []any
	}{
		{"nacron_pending", "trigger_time < ?", []any{horizon}},
		{"nacron_request", "trigger_time < ?", []any{horizon}},
		{"nacron_step", "trigger_time < ?", []any{horizon}},
		{"nacron_log", "trigger_time < ?", []any{horizon}},
		{"nacron_attempt", "trigger_time < ?", []any{horizon}},
		{"nacron_trouble", "listed_until < ?", []any{horizon}},
		{"nacron_note", "noted_at < ?", []any{horizon}},
		{"nacron_executor", "lease_until < ?", []any{s.now - ledger.DeadExecutorMs}},
	} {
		if err := p.deleteAll(ctx, old.table, old.where, old.before...); err != nil {
			return err
		}
	}
	if err := p.pruneOutcomes(ctx, horizon); err != nil {
		return err
	}
	return p.pruneStaged(ctx)
}

// pruneStaged deletes the staged timers, of any environment, that a handler has committed by itself before its executor
// died. A seal removes its own, so none that another transaction can see is of use.
func (p pruner) pruneStaged(ctx context.Context) error {
	var keys [][]any
	query := "SELECT " + tables.TimerKey + " FROM nacron_timer" + p.db.Dialect.ByPrimaryKey + " WHERE env >= '#timer-' AND env < '#timer.' ORDER BY env LIMIT ?"
	err := p.db.EachRow(ctx, p.db.Pool, query, []any{ledger.PruneChunk}, func(scan tables.Scanner) error {
		var env, taskID, key string
		err := scan(&env, &taskID, &key)
		keys = append(keys, []any{env, taskID, key})
		return err
	})
	for i := 0; i < len(keys) && err == nil; i++ {
		_, err = p.execChore(ctx, "DELETE FROM nacron_timer WHERE env = ? AND task_id = ? AND timer_key = ?", keys[i]...)
	}
	return err
}

// deleteAll deletes the environment's rows in chunks. where starts with the column that tells their age.
func (p pruner) deleteAll(ctx context.Context, table, where string, args ...any) (err error) {
	query := p.db.Dialect.DeleteSome(table, "env = ? AND "+where, strings.Fields(where)[0], ledger.PruneChunk)
	for deleted := int64(ledger.PruneChunk); deleted == ledger.PruneChunk && err == nil; {
		deleted, err = p.execChore(ctx, query, append([]any{p.db.Env}, args...)...)
	}
	return err
}

// execChore is [tables.DB.Exec] in its turn among the chores.
func (p pruner) execChore(ctx context.Context, query string, args ...any) (int64, error) {
	leave, err := p.db.Budget.Enter(ctx, budget.Chores)
	if err != nil {
		return 0, err
	}
	defer leave()
	return p.db.Exec(ctx, query, args...)
}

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
// their attempts. It goes through the index once: the old runs of timers are spread all over it, among millions.
func (p pruner) sweep(ctx context.Context, taskID string, horizon int64) error {
	kept, err := p.kept(ctx, horizon, taskID)
	if err != nil {
		return err
	}
	query := "SELECT part, trigger_time FROM nacron_attempt" + p.db.Dialect.ByTask("nacron_attempt") +
		" WHERE env = ? AND task_id = ? AND part >= ? AND trigger_time < ? ORDER BY part, trigger_time LIMIT ?"
	for part := ""; ; {
		var found []int64
		err := p.db.EachRow(ctx, p.db.Pool, query, []any{p.db.Env, taskID, part, horizon, tables.Chunk}, func(scan tables.Scanner) error {
			found = append(found, 0)
			return scan(&part, &found[len(found)-1])
		})
		if err != nil {
			return err
		}
		if len(found) == 0 {
			break
		}
		where, args := "trigger_time IN ("+tables.Placeholders(len(found))+") AND task_id = ?", append(tables.Args(found), taskID)
		for _, table := range []string{"nacron_step", "nacron_log", "nacron_attempt"} {
			if err := p.deleteAll(ctx, table, where, args...); err != nil {
				return err
			}
		}
		where, args = kept.spare(where+" AND finished_at < ?", append(args, horizon)...)
		if err := p.deleteAll(ctx, "nacron_batch", where, args...); err != nil {
			return err
		}
	}
	for _, old := range [][2]string{{"nacron_pending", "trigger_time"}, {"nacron_request", "trigger_time"}, {"nacron_note", "noted_at"}} {
		if err := p.deleteAll(ctx, old[0], old[1]+" < ? AND task_id = ?", horizon, taskID); err != nil {
			return err
		}
	}
	where, args := kept.spare("trigger_time < ? AND finished_at < ? AND task_id = ?", horizon, horizon, taskID)
	return p.deleteAll(ctx, "nacron_batch", where, args...)
}
