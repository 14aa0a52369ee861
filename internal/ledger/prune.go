package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"
)

const (
	pruneChunk = 500
	// deadExecutorMs is how long the row of an executor that died is kept.
	deadExecutorMs = 3_600_000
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

// prune moves the horizon, if that gains at least worthwhile, and only then deletes what is behind it. Of the
// executors that try at about the same time, the one that moved it does the work.
func (l *Ledger) prune(ctx context.Context, worthwhile time.Duration) error {
	ctx, release := l.untilMoved(ctx)
	defer release()
	m, err := l.loadRecords(ctx, l.pool, nil, nil, "")
	if err != nil {
		return err
	}
	horizon := m.Now - l.Retention.Milliseconds()
	// A run that is still at work, or whose last attempt or next retry is within the retention, holds the horizon back.
	var oldestLive sql.NullInt64
	if err := l.oneRow(ctx, l.pool, "SELECT MIN(trigger_time) FROM nacron_attempt r WHERE env = ? AND trigger_time BETWEEN ? AND ? "+
		"AND (followed AND (started_at >= ? OR retry_at >= ?) OR failure = '' AND "+leaseUntil+" >= ?) AND NOT "+hasOutcome,
		l.Env, m.PrunedBefore, horizon, horizon, horizon, m.Now)(&oldestLive); err != nil {
		return err
	}
	// So does one that was requested within the retention, for an instant before it, and has yet to be run.
	var oldestRequested sql.NullInt64
	if err := l.oneRow(ctx, l.pool, "SELECT MIN(trigger_time) FROM nacron_request r WHERE env = ? AND trigger_time BETWEEN ? AND ? AND since >= ? "+
		"AND EXISTS (SELECT 1 FROM nacron_pending p WHERE p.env = r.env AND p.task_id = r.task_id AND p.child = '' "+
		"AND p.trigger_time = r.trigger_time AND p.part = r.part)", l.Env, m.PrunedBefore, horizon, horizon)(&oldestRequested); err != nil {
		return err
	}
	for _, oldest := range []sql.NullInt64{oldestLive, oldestRequested} {
		if oldest.Valid {
			horizon = min(horizon, oldest.Int64)
		}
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
		{"nacron_executor", "lease_until < ?", []any{m.Now - deadExecutorMs}},
	} {
		age := strings.Fields(old.where)[0]
		query := l.dialect.deleteSome(old.table, "env = ? AND "+old.where, age, pruneChunk)
		args := append([]any{l.Env}, old.before...)
		for deleted := int64(pruneChunk); deleted == pruneChunk; {
			if deleted, err = l.execChore(ctx, query, args...); err != nil {
				return err
			}
		}
	}
	return nil
}
