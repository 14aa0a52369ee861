package tables

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
)

// The columns are in the order of the rows that this package makes and reads.
const (
	// Chunk keeps a statement well inside every database's limits on parameters and on the depth of a condition.
	Chunk = 200
	// maxRows bounds the memory that one read can take.
	maxRows = 200_000

	RunColumns = "env, trigger_time, task_id, part, shard"
	RunMatch   = "env = ? AND trigger_time = ? AND task_id = ? AND part = ? AND shard = ?"

	OutcomeColumns = RunColumns + ", shard_total, batch_id, through_time, outcome, reason, error, result, attempt, finished_at"
	AttemptColumns = RunColumns + ", attempt, shard_total, batch_id, executor_id, instance, caller, followed, " +
		"started_at, failure, failed_at, retry_at, error"
	LogColumns  = RunColumns + ", attempt, log"
	StepColumns = RunColumns + ", step, attempt, finished_at"
	TaskFields  = "revision, source, definition, confirmed_at, periods, settled, reached, latest, skipped_through, " +
		"holder_time, holder_part, next_time, ended_at, trouble, stored_at, list_key"
	// PruningFields are of nacron_task too, and no Op changes them.
	PruningFields = "retention, pruned_before"
	// PositionFields are all that a plain claim changes.
	PositionFields = "confirmed_at, settled, reached, latest, holder_time, holder_part"
	RequestColumns = "env, task_id, part, trigger_time, since, params, parent, retries, shard_total"
	RequestStubs   = "env, task_id, part, trigger_time, since, '', 'null', retries, shard_total"
	MarkedColumns  = "env, task_id, listed_until"
	NoteFields     = "task_id, note_key, user_name, action, batch_id, detail, noted_at"
	PendingColumns = "env, task_id, child, trigger_time, part"

	// HasOutcome and LeaseUntil are expressions on a row of nacron_attempt called r.
	HasOutcome = "EXISTS (SELECT 1 FROM nacron_batch o WHERE o.env = r.env AND o.trigger_time = r.trigger_time " +
		"AND o.task_id = r.task_id AND o.part = r.part AND o.shard = r.shard)"
	LeaseUntil = "COALESCE((SELECT lease_until FROM nacron_executor e WHERE e.env = r.env AND e.executor_id = r.executor_id), 0)"
)

// RunArgs are the values of RunColumns, followed by more.
func (db *DB) RunArgs(taskID string, k rules.Key, more ...any) []any {
	return append([]any{db.Env, k.Time, taskID, k.Part, k.Shard}, more...)
}

// OutcomeRow is the values of OutcomeColumns.
func (db *DB) OutcomeRow(taskID string, o *rules.Outcome) []any {
	return db.RunArgs(taskID, o.Key, o.ShardTotal, o.BatchID, o.Through, string(o.Outcome), string(o.Reason), o.Error,
		o.Result, o.Attempt, o.FinishedAt)
}

// AttemptRow is the values of AttemptColumns.
func (db *DB) AttemptRow(taskID string, a *rules.Attempt) []any {
	return db.RunArgs(taskID, a.Key, a.Number, a.ShardTotal, a.BatchID, a.Executor, a.Instance, a.Caller, a.Followed,
		a.StartedAt, string(a.Failure), a.FailedAt, a.RetryAt, a.Error)
}

// IsWitness is a condition on nacron_step. It goes by the length too, since a handler's own key may start with the same word.
var IsWitness = fmt.Sprintf("(SUBSTR(step, 1, 8) = 'witness:' AND LENGTH(step) = %d)", len(WitnessKey()))

// WitnessKey returns a new key for a row of nacron_step that is a witness and no step.
func WitnessKey() string { return "witness:" + rand.Text() }

// InsertNotes passes over a note whose key its task has.
func (db *DB) InsertNotes(ctx context.Context, env string, notes []wire.Note) error {
	if len(notes) == 0 {
		return nil
	}
	// In the order of the key, two executors that store the same notes cannot deadlock.
	notes = slices.SortedStableFunc(slices.Values(notes), func(x, y wire.Note) int {
		return cmp.Or(strings.Compare(x.TaskID, y.TaskID), strings.Compare(x.Key, y.Key))
	})
	var args []any
	for _, n := range notes {
		at := cmp.Or(n.At, math.MaxInt64)
		args = append(args, env, n.TaskID, n.Key, n.User, n.Action, n.BatchID, n.Detail, at, at)
	}
	notedAt := "CASE WHEN ? < " + db.Dialect.Now + " THEN ? ELSE " + db.Dialect.Now + " END"
	values := strings.Repeat(", ("+Placeholders(len(args)/len(notes)-2)+", "+notedAt+")", len(notes))[2:]
	_, err := db.Exec(ctx, db.Dialect.InsertIfAbsent+" INTO nacron_note (env, "+NoteFields+") VALUES "+values+db.Dialect.IfAbsent, args...)
	return err
}
