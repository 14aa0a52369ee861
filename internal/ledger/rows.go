package ledger

import "github.com/nacron/nacron/internal/ledger/rules"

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
	logColumns  = runColumns + ", attempt, log"
	stepColumns = runColumns + ", step, attempt, finished_at"
	taskFields  = "revision, source, definition, confirmed_at, periods, settled, reached, latest, skipped_through, " +
		"holder_time, holder_part, next_time, ended_at, trouble, stored_at, list_key"
	// pruningFields are of nacron_task too, and no Op changes them.
	pruningFields = "retention, pruned_before"
	// positionFields are all that a plain claim changes.
	positionFields = "confirmed_at, settled, reached, latest, holder_time, holder_part"
	requestColumns = "env, task_id, part, trigger_time, since, params, parent, retries, shard_total"
	requestStubs   = "env, task_id, part, trigger_time, since, '', 'null', retries, shard_total"
	markedColumns  = "env, task_id, listed_until"
	pendingColumns = "env, task_id, child, trigger_time, part"

	// hasOutcome and leaseUntil are expressions on a row of nacron_attempt called r.
	hasOutcome = "EXISTS (SELECT 1 FROM nacron_batch o WHERE o.env = r.env AND o.trigger_time = r.trigger_time " +
		"AND o.task_id = r.task_id AND o.part = r.part AND o.shard = r.shard)"
	leaseUntil = "COALESCE((SELECT lease_until FROM nacron_executor e WHERE e.env = r.env AND e.executor_id = r.executor_id), 0)"
)

// runArgs are the values of runColumns, followed by more.
func (l *Ledger) runArgs(taskID string, k rules.Key, more ...any) []any {
	return append([]any{l.Env, k.Time, taskID, k.Part, k.Shard}, more...)
}

func (l *Ledger) outcomeRow(taskID string, o *rules.Outcome) []any {
	return l.runArgs(taskID, o.Key, o.ShardTotal, o.BatchID, o.Through, string(o.Outcome), string(o.Reason), o.Error,
		o.Result, o.Attempt, o.FinishedAt)
}

func (l *Ledger) attemptRow(taskID string, a *rules.Attempt) []any {
	return l.runArgs(taskID, a.Key, a.Number, a.ShardTotal, a.BatchID, a.Executor, a.Instance, a.Caller, a.Followed,
		a.StartedAt, string(a.Failure), a.FailedAt, a.RetryAt, a.Error)
}
