package ledger

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/wire"
)

const (
	pruneChunk = 500
	// deadExecutorMs is how long the row of an executor that died is kept.
	deadExecutorMs = 3_600_000

	// owesChild is a condition on a row of nacron_pending called r.
	owesChild = "child <> '' AND EXISTS (SELECT 1 FROM nacron_batch o WHERE o.env = r.env AND o.trigger_time = r.trigger_time " +
		"AND o.task_id = r.task_id AND o.part = r.part AND o.outcome = 'succeeded')"
)

// ensureEnv gives the environment its row, so that from the start a batch ID older than the retention is refused.
func (l *Ledger) ensureEnv(ctx context.Context) error {
	query := l.dialect.insertIfAbsent + " INTO nacron_env (env, pruned_before) VALUES (?, " + l.dialect.now + " - ?)" + l.dialect.ifAbsent
	if _, err := l.exec(ctx, query, l.Env, l.Retention.Milliseconds()); err != nil {
		return fmt.Errorf("could not enter the environment in nacron_env: %w", err)
	}
	return nil
}

func (l *Ledger) keepPruning(ctx context.Context) {
	every := min(time.Minute, l.Retention/4)
	tick := time.NewTicker(every)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		if err := l.prune(ctx, every/2); err != nil && ctx.Err() == nil {
			l.Logger.Warn("could not prune the ledger", "error", err)
		}
	}
}

// prune has the environment keep what its longest retention asks for, and then sees to this executor's own tasks.
func (l *Ledger) prune(ctx context.Context, worthwhile time.Duration) error {
	ctx, release := l.untilMoved(ctx)
	defer release()
	var now, prunedBefore, longest, own int64
	query := "SELECT " + l.dialect.now + ", COALESCE(MAX(pruned_before), 0) FROM nacron_env WHERE env = ?"
	if err := l.oneRow(ctx, l.pool, query, l.Env)(&now, &prunedBefore); err != nil {
		return err
	}
	// A task that has been still for its whole retention has nothing left to keep.
	query = "SELECT COALESCE(MAX(CASE WHEN ? - retention < confirmed_at OR ? - retention < revision OR ? - retention < latest " +
		"OR ? - retention < holder_time THEN retention END), 0), " +
		"COALESCE(MIN(CASE WHEN retention = ? AND pruned_before > 0 THEN pruned_before END), 0) FROM nacron_task WHERE env = ?"
	retention := l.Retention.Milliseconds()
	if err := l.oneRow(ctx, l.pool, query, now, now, now, now, retention, l.Env)(&longest, &own); err != nil {
		return err
	}
	l.ownHorizon.Store(min(own, now-retention))
	if err := l.pruneEnv(ctx, overdue{now, prunedBefore, now - max(longest, retention)}, worthwhile); err != nil || longest <= retention {
		return err
	}
	return l.pruneOwn(ctx, overdue{now, prunedBefore, now - retention}, worthwhile)
}

// overdue is the instants that are due to be pruned at the time now.
type overdue struct{ now, from, horizon int64 }

// holdBack returns how far they can be pruned. whose is empty, or a query for the only tasks that matter.
func (l *Ledger) holdBack(ctx context.Context, s overdue, whose string, whoseArgs ...any) (int64, error) {
	horizon := s.horizon
	for _, hold := range []struct {
		table, task, where string
		args               []any
	}{
		// A run that is still at work, or whose last attempt or next retry is within the retention. And one whose handler
		// has outlasted its attempt, and holds the task whatever the outcome.
		{"nacron_attempt", "task_id", "((followed AND (started_at >= ? OR retry_at >= ?) OR failure = '' AND " + leaseUntil + " >= ?) AND NOT " +
			hasOutcome + " OR failure <> '' AND failed_at = 0 AND " + leaseUntil + " >= ?)", []any{s.horizon, s.horizon, s.now, s.now}},
		// One that has yet to be run, and is a child or was requested within the retention.
		{"nacron_request", "task_id", "(since >= ? OR part LIKE '" + wire.KindChild.Part("%") + "') AND EXISTS (SELECT 1 FROM nacron_pending p WHERE p.env = r.env " +
			"AND p.task_id = r.task_id AND p.child = '' AND p.trigger_time = r.trigger_time AND p.part = r.part)", []any{s.horizon}},
		// One that has succeeded, and whose child has yet to be requested. That needs the instant in both tasks.
		{"nacron_pending", "task_id", owesChild, nil},
		{"nacron_pending", "child", owesChild, nil},
	} {
		query := "SELECT COALESCE(MIN(trigger_time), ?) FROM " + hold.table + " r WHERE env = ? AND trigger_time BETWEEN ? AND ? AND " + hold.where
		args := append([]any{horizon, l.Env, s.from, horizon}, hold.args...)
		if whose != "" {
			query, args = query+" AND "+hold.task+" IN ("+whose+")", append(args, whoseArgs...)
		}
		if err := l.oneRow(ctx, l.pool, query, args...)(&horizon); err != nil {
			return 0, err
		}
	}
	return horizon, nil
}

// pruneEnv moves the horizon, if that gains at least worthwhile, and only then deletes what is behind it. Of the
// executors that try at about the same time, the one that moved it does the work.
func (l *Ledger) pruneEnv(ctx context.Context, s overdue, worthwhile time.Duration) error {
	horizon, err := l.holdBack(ctx, s, "")
	if err != nil {
		return err
	}
	moved, err := l.exec(ctx, "UPDATE nacron_env SET pruned_before = ? WHERE env = ? AND pruned_before < ?",
		horizon, l.Env, horizon-worthwhile.Milliseconds())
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
		// An outcome stays for the whole retention after it was decided, to stop a frozen attempt that wakes.
		{"nacron_batch", "trigger_time < ? AND finished_at < ?", []any{horizon, horizon}},
		{"nacron_trouble", "listed_until < ?", []any{horizon}},
		{"nacron_note", "noted_at < ?", []any{horizon}},
		{"nacron_executor", "lease_until < ?", []any{s.now - deadExecutorMs}},
	} {
		if err := l.deleteAll(ctx, old.table, old.where, old.before...); err != nil {
			return err
		}
	}
	return nil
}

// deleteAll deletes the environment's rows in chunks. where starts with the column that tells their age.
func (l *Ledger) deleteAll(ctx context.Context, table, where string, args ...any) (err error) {
	query := l.dialect.deleteSome(table, "env = ? AND "+where, strings.Fields(where)[0], pruneChunk)
	for deleted := int64(pruneChunk); deleted == pruneChunk && err == nil; {
		deleted, err = l.execChore(ctx, query, append([]any{l.Env}, args...)...)
	}
	return err
}
