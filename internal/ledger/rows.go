package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/ledger/book"
)

const (
	// chunk keeps a statement well inside every database's limits on parameters and on the depth of a condition.
	chunk = 200
	// maxRows bounds the memory that one read can take.
	maxRows = 200_000

	runColumns = "env, trigger_time, task_id, part, shard"
	runMatch   = "env = ? AND trigger_time = ? AND task_id = ? AND part = ? AND shard = ?"

	outcomeColumns = runColumns + ", shard_total, batch_id, through_time, outcome, reason, error, result, attempt, finished_at"
	attemptColumns = runColumns + ", attempt, shard_total, batch_id, executor_id, instance, caller, followed, " +
		"started_at, failure, failed_at, retry_at, error"
	stepColumns = runColumns + ", step, attempt, finished_at"
	taskFields  = "revision, source, definition, confirmed_at, periods, settled, reached, latest, skipped_through, " +
		"holder_time, holder_part, next_time, ended_at"
	requestColumns = "env, task_id, part, trigger_time, since, params, parent"
	pendingColumns = "env, task_id, child, trigger_time, part"

	// hasOutcome and leaseUntil are expressions on a row of nacron_attempt called r.
	hasOutcome = "EXISTS (SELECT 1 FROM nacron_batch o WHERE o.env = r.env AND o.trigger_time = r.trigger_time " +
		"AND o.task_id = r.task_id AND o.part = r.part AND o.shard = r.shard)"
	leaseUntil = "COALESCE((SELECT lease_until FROM nacron_executor e WHERE e.env = r.env AND e.executor_id = r.executor_id), 0)"
)

// querier is a pool, a connection or a transaction.
type querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// runArgs are the values of runColumns, followed by more.
func (l *Ledger) runArgs(taskID string, k book.Key, more ...any) []any {
	return append([]any{l.Env, k.Time, taskID, k.Part, k.Shard}, more...)
}

func (l *Ledger) outcomeRow(taskID string, o *book.Outcome) []any {
	return l.runArgs(taskID, o.Key, o.ShardTotal, o.BatchID, o.Through, string(o.Outcome), string(o.Reason), o.Error,
		o.Result, o.Attempt, o.FinishedAt)
}

func (l *Ledger) attemptRow(taskID string, a *book.Attempt) []any {
	return l.runArgs(taskID, a.Key, a.Number, a.ShardTotal, a.BatchID, a.Executor, a.Instance, a.Caller, a.Followed,
		a.StartedAt, string(a.Failure), a.FailedAt, a.RetryAt, a.Error)
}

// marks returns n placeholders.
func marks(n int) string { return strings.Repeat(", ?", n)[2:] }

// insert sends "<head> VALUES (...), (...)<tail>" for any number of rows.
func insert(ctx context.Context, q querier, head, tail string, rows ...[]any) error {
	for some := range slices.Chunk(rows, chunk) {
		values := strings.Repeat(", ("+marks(len(some[0]))+")", len(some))[2:]
		if _, err := q.ExecContext(ctx, head+" VALUES "+values+tail, slices.Concat(some...)...); err != nil {
			return err
		}
	}
	return nil
}

// eachRow calls scan for every row of a query.
func eachRow(ctx context.Context, q querier, query string, args []any, scan func(*sql.Rows) error) error {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for n := 0; rows.Next(); n++ {
		if n == maxRows {
			return fmt.Errorf("the read is over the limit of %d rows", maxRows)
		}
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
