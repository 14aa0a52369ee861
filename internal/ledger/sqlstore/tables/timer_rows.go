package tables

import (
	"context"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
)

// TimerKey is the primary key of nacron_timer, and TimerColumns are all its columns.
const (
	TimerKey     = "env, task_id, timer_key"
	TimerColumns = TimerKey + ", " + setFields + ", " + runFields
	// setFields are a caller's to write, and runFields an executor's. Both write due and state.
	setFields = "part, at_time, params, trace, due, state"
	runFields = "run_part, run_time, executor_id, without_tx, error"

	// TimerFields are what [ScanTimer] reads. TimerStubs are the same without the params and the trace.
	TimerFields = "timer_key, " + setFields + ", " + runFields
	TimerStubs  = "timer_key, part, at_time, '', '', due, state, " + runFields
)

// ScanTimer reads TimerFields or TimerStubs, after any other columns.
func ScanTimer(scan Scanner, before ...any) (*rules.Timer, error) {
	t := &rules.Timer{}
	return t, scan(append(before, &t.Key, &t.Part, &t.At, &t.Params, &t.Trace, &t.Due, (*string)(&t.State),
		&t.Run.Part, &t.Run.Time, &t.Executor, &t.WithoutTx, &t.Error)...)
}

// StepsKey is where the steps of a run are. Those of a timer are out of every pruner's reach until the timer is over, since
// a failed one is kept past the retention, and its retry must not repeat them.
func StepsKey(run rules.Key) rules.Key {
	if wire.KindOf(run.Part) != wire.KindTimer {
		return run
	}
	return rules.Key{Time: limits.MaxTimerAt, Part: wire.TimerOrigin(run.Part)}
}

// TimersByDue names the table, and holds MySQL to its index by due time.
func (db *DB) TimersByDue() string {
	if db.Dialect.ByPrimaryKey == "" {
		return " nacron_timer"
	}
	return " nacron_timer FORCE INDEX (nacron_timer_by_due)"
}

// TimerRows are one task's rows of nacron_timer, as one transaction reaches them.
//
// Each statement that locks is held to the primary key. MySQL would rather scan a small table, which locks the rows
// of other keys and waits for their callers.
type TimerRows struct {
	db          *DB
	q           Querier
	env, taskID string
}

// TimersOf returns the task's rows, through q.
func (db *DB) TimersOf(q Querier, taskID string) TimerRows { return TimerRows{db, q, db.Env, taskID} }

func (r TimerRows) where(keys []string) (string, []any) {
	return " WHERE env = ? AND task_id = ? AND timer_key IN (" + Placeholders(len(keys)) + ")", Args(keys, r.env, r.taskID)
}

func (r TimerRows) table() string { return " nacron_timer" + r.db.Dialect.ByPrimaryKey }

// selection is a query for the rows.
//
// PostgreSQL's statistics are often from before a burst, when the task had no timer. By them it would read all the
// task's rows for a list of keys, and so take quadratic time over the burst. The join leaves it no such choice.
func (r TimerRows) selection(fields string, keys []string, suffix string) (string, []any) {
	if r.db.Dialect.RowPlace == "" || len(keys) == 1 {
		where, args := r.where(keys)
		return "SELECT " + fields + " FROM" + r.table() + where + suffix, args
	}
	return "SELECT found.* FROM (VALUES " + strings.Repeat(", (?)", len(keys))[2:] + ") wanted (k), LATERAL (SELECT " + fields +
		" FROM nacron_timer WHERE env = ? AND task_id = ? AND timer_key = k LIMIT 1" + suffix + ") found", append(Args(keys), r.env, r.taskID)
}

// target is the WHERE of a statement that changes the rows. On PostgreSQL it takes only those that suffix lets it lock.
func (r TimerRows) target(keys []string, suffix string) (string, []any) {
	place := r.db.Dialect.RowPlace
	switch {
	case place == "" || len(keys) == 1 && suffix == "":
		return r.where(keys)
	case len(keys) == 1:
		query, args := r.selection("timer_key", keys, suffix)
		return " WHERE timer_key = (" + query + ") AND env = ? AND task_id = ?", append(args, r.env, r.taskID)
	}
	// A place is not unique in a table that a DBA has partitioned. The rest is written so that no index serves it.
	query, args := r.selection(place, keys, suffix)
	return " WHERE " + place + " = ANY (ARRAY(" + query + ")) AND env || ' ' || task_id = ? AND timer_key || '' IN (" + Placeholders(len(keys)) + ")",
		Args(keys, append(args, r.env+" "+r.taskID)...)
}

func (r TimerRows) read(ctx context.Context, fields string, keys []string, suffix string) (rows []*rules.Timer, err error) {
	for some := range slices.Chunk(keys, Chunk) {
		query, args := r.selection(fields, some, suffix)
		err := r.db.EachRow(ctx, r.q, query, args, func(scan Scanner) error {
			t, err := ScanTimer(scan)
			rows = append(rows, t)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// Lock returns the stubs of those rows that it can lock without waiting.
func (r TimerRows) Lock(ctx context.Context, keys []string) ([]*rules.Timer, error) {
	return r.read(ctx, TimerStubs, keys, r.db.Dialect.LockRows+r.db.Dialect.SkipLocked)
}

// Delete is for rows that the transaction has locked.
//
// On MySQL only the form for several tables takes a hint, and even that scans for a list of keys. Only a whole key, or a
// join on it, is sure to reach no other row. The subquery reads part because no index has that: for the keys alone it
// would scan a small table's primary key, and so lock the rows of other attempts and make their seals fail.
func (r TimerRows) Delete(ctx context.Context, keys ...string) error {
	d := r.db.Dialect
	for some := range slices.Chunk(keys, Chunk) {
		where, args := r.target(some, "")
		query := "DELETE FROM nacron_timer" + where
		switch {
		case d.ByPrimaryKey == "":
		case len(some) == 1:
			query = "DELETE nacron_timer FROM" + r.table() + where
		default:
			query = "DELETE t FROM (SELECT timer_key AS k, part AS p FROM" + r.table() + where + " LIMIT ?" + d.LockRows + d.SkipLocked +
				") held STRAIGHT_JOIN nacron_timer t" + d.ByPrimaryKey + " ON env = ? AND task_id = ? AND timer_key = k"
			args = append(args, len(some), r.env, r.taskID)
		}
		if err := r.db.Send(ctx, r.q, query, args...); err != nil {
			return err
		}
	}
	return nil
}

func (r TimerRows) update(ctx context.Context, keys []string, assignments string, values ...any) error {
	for some := range slices.Chunk(keys, Chunk) {
		where, args := r.target(some, "")
		if err := r.db.Send(ctx, r.q, "UPDATE"+r.table()+" SET "+assignments+where, slices.Concat(values, args)...); err != nil {
			return err
		}
	}
	return nil
}

// Store writes what the rules have changed in rows that the transaction has locked. The rows that a claim has started
// in the usual way share one plain statement.
func (r TimerRows) Store(ctx context.Context, rows []*rules.Timer) error {
	type start struct {
		executor  string
		withoutTx bool
	}
	var deleted []string
	var others [][]any
	started := map[start][]string{}
	for _, t := range rows {
		switch {
		case t.Deleted:
			deleted = append(deleted, t.Key)
		case !t.Changed:
		case t.Fresh && t.Run == rules.Key{Time: t.Due, Part: t.Part}:
			by := start{t.Executor, t.WithoutTx}
			started[by] = append(started[by], t.Key)
		default:
			others = append(others, []any{r.env, r.taskID, t.Key, t.Part, t.At, "", "", t.Due, string(t.State),
				t.Run.Part, t.Run.Time, t.Executor, t.WithoutTx, t.Error})
		}
	}
	for by, keys := range started {
		err := r.update(ctx, keys, "state = 'running', run_part = part, run_time = due, executor_id = ?, without_tx = ?", by.executor, by.withoutTx)
		if err != nil {
			return err
		}
	}
	update := r.db.Dialect.OnDuplicate(TimerKey, strings.Split("part, at_time, due, state, "+runFields, ", "))
	if err := r.db.Insert(ctx, r.q, "INSERT INTO nacron_timer ("+TimerColumns+")", update, others...); err != nil {
		return err
	}
	return r.Delete(ctx, deleted...)
}

// Retire gives the steps of a timer that is over to its last run.
func (r TimerRows) Retire(ctx context.Context, last rules.Key) error {
	return r.db.Send(ctx, r.q, "UPDATE nacron_step"+r.db.Dialect.ByPrimaryKey+" SET trigger_time = ?, part = ? WHERE "+RunMatch,
		append([]any{last.Time, last.Part}, r.db.RunArgs(r.taskID, StepsKey(last))...)...)
}
