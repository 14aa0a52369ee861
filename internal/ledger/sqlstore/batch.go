package sqlstore

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/base/dbfault"
	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/dialect"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
)

// batch is one transaction of the writer's. It takes each task's row lock before it reads the task's records, and keeps
// it until it has stored them. Without that, two executors could both find a run free.
type batch struct {
	db   *tables.DB
	read *tables.Reader
	conn *sql.Conn
	// retention is this executor's, in milliseconds.
	retention int64
}

// commit applies the ops in one transaction, and returns the tasks whose rows it could lock. It leaves out the ops
// of the others, so that a task held by a slow or frozen executor delays no other.
func (b batch) commit(ctx context.Context, ops []rules.Op, thorough bool) (tables.ByTask, error) {
	if err := b.db.Send(ctx, b.conn, b.db.Dialect.Begin); err != nil {
		return nil, err
	}
	loaded, err := b.apply(ctx, ops, thorough)
	if err != nil {
		if b.db.Send(ctx, b.conn, "ROLLBACK") != nil || dbfault.IsReadOnly(err) {
			return nil, err
		}
		return nil, rolledBack{err}
	}
	if err := b.db.Send(ctx, b.conn, "COMMIT"); err != nil {
		return nil, ledger.InDoubt{Err: fmt.Errorf("the COMMIT is in doubt: %w", err)}
	}
	return loaded, nil
}

func (b batch) apply(ctx context.Context, ops []rules.Op, thorough bool) (tables.ByTask, error) {
	loaded, err := b.read.Tasks(ctx, b.conn, taskIDs(ops), b.db.Dialect.LockRows+b.db.Dialect.SkipLocked)
	if err != nil || len(loaded) == 0 {
		return loaded, err
	}
	unlocked := func(op rules.Op) bool { return loaded[op.Task()] == nil }
	ops = slices.DeleteFunc(slices.Clone(ops), unlocked)
	limits, err := b.lockLimits(ctx, loaded, ops)
	if err != nil || len(loaded) == 0 {
		return loaded, err
	}
	ops = slices.DeleteFunc(ops, unlocked)
	if err := b.lockTimers(ctx, loaded, ops); err != nil {
		return nil, err
	}
	before := map[string]rules.Task{}
	var ranges []tables.Wanted
	var parts [][]any
	for _, op := range ops {
		if requester, ok := op.(rules.Requester); ok {
			parts = append(parts, b.read.RequestKeys(op.Task(), requester.Parts())...)
		}
		t := loaded[op.Task()].Task
		before[op.Task()] = t
		// By the task's row, most claims are for a run that has no record. A row that was lost says nothing of them.
		_, claim := op.(*rules.Claim)
		trusting := claim && !thorough && t.Latest > 0
		for _, r := range op.Reads(t) {
			if !trusting || r.Part != "" || r.From <= t.Latest {
				ranges = append(ranges, tables.Wanted{TaskID: op.Task(), Range: r})
			}
		}
	}
	if err := b.read.Requests(ctx, b.conn, loaded, tables.RequestStubs, parts); err != nil {
		return nil, err
	}
	all, ranges := limits.withHolders(loaded, ranges)
	moment, err := b.read.Records(ctx, b.conn, all, ranges, "")
	if err != nil {
		return nil, err
	}
	for _, op := range ops {
		rec, m := loaded[op.Task()], moment
		m.PrunedBefore = max(m.PrunedBefore, rec.PrunedBefore)
		rec.Count = limits.counts[rules.LimitRow(op)]
		op.Apply(rec, m)
	}
	if err := b.adopt(ctx, loaded, ops); err != nil {
		return nil, err
	}
	if err := b.store(ctx, loaded, before); err != nil {
		return nil, err
	}
	if err := b.storeTimers(ctx, loaded); err != nil {
		return nil, err
	}
	if err := b.storeLimits(ctx, limits); err != nil {
		return nil, err
	}
	return loaded, b.storeExtras(ctx, ops)
}

func (b batch) store(ctx context.Context, loaded tables.ByTask, before map[string]rules.Task) error {
	if err := b.storeFailures(ctx, loaded); err != nil {
		return err
	}
	var tasks, positions, started, decided [][]any
	for _, id := range slices.Sorted(maps.Keys(loaded)) {
		rec := loaded[id]
		for _, a := range rec.Started {
			started = append(started, b.db.AttemptRow(id, a))
		}
		for _, o := range rec.Decided {
			decided = append(decided, b.db.OutcomeRow(id, o))
		}
		t, moved := rec.Task, before[id]
		moved.ConfirmedAt, moved.Settled, moved.Reached, moved.Latest, moved.Holder = t.ConfirmedAt, t.Settled, t.Reached, t.Latest, t.Holder
		switch {
		case reflect.DeepEqual(t, before[id]):
		case reflect.DeepEqual(t, moved):
			positions = append(positions, []any{b.db.Env, id, t.ConfirmedAt, t.Settled, t.Reached, t.Latest, t.Holder.Time, t.Holder.Part})
		default:
			periods, err := json.Marshal(t.Periods)
			if err != nil {
				return err
			}
			tasks = append(tasks, []any{b.db.Env, id, t.Revision, t.Source, t.Definition, t.ConfirmedAt, string(periods),
				t.Settled, t.Reached, t.Latest, t.SkippedThrough, t.Holder.Time, t.Holder.Part, t.Next, t.Ended, marksColumn(t.Marks), t.StoredAt, t.List})
		}
	}
	if err := b.db.Insert(ctx, b.conn, "INSERT INTO nacron_batch ("+tables.OutcomeColumns+")", "", decided...); err != nil {
		return err
	}
	if err := b.db.Insert(ctx, b.conn, "INSERT INTO nacron_attempt ("+tables.AttemptColumns+")", "", started...); err != nil {
		return err
	}
	if err := b.storePending(ctx, loaded); err != nil {
		return err
	}
	if err := b.storeEntries(ctx, loaded); err != nil {
		return err
	}
	if err := b.listMarks(ctx, loaded, before); err != nil {
		return err
	}
	if err := b.updateTasks(ctx, tables.PositionFields, positions); err != nil {
		return err
	}
	return b.updateTasks(ctx, tables.TaskFields, tasks)
}

// updateTasks sets those fields of rows that exist. Only an INSERT can give many rows values of their own.
func (b batch) updateTasks(ctx context.Context, fields string, rows [][]any) error {
	if len(rows) == 0 {
		return nil
	}
	update := b.db.Dialect.OnDuplicate("env, task_id", strings.Split(fields, ", "))
	return b.db.Insert(ctx, b.conn, "INSERT INTO nacron_task (env, task_id, "+fields+")", update, rows...)
}

// storeFailures gives attempts that have ended alike one statement, as when claims are given back. With one each, a
// distant database could take longer than a round may.
func (b batch) storeFailures(ctx context.Context, loaded tables.ByTask) error {
	alike := map[[4]any][][]any{}
	for id, rec := range loaded {
		// A frozen attempt may hold the very rows that are written next.
		for _, a := range rec.Evicted {
			if err := b.killInTransaction(ctx, dialect.LockName(a)); err != nil {
				return err
			}
		}
		for _, a := range rec.Failed {
			end := [4]any{string(a.Failure), a.FailedAt, a.RetryAt, a.Error}
			alike[end] = append(alike[end], b.db.RunArgs(id, a.Key, a.Number))
		}
	}
	for end, keys := range alike {
		for some := range slices.Chunk(keys, tables.Chunk) {
			where, args := tables.AnyOf(tables.RunMatch+" AND attempt = ?", some)
			query := "UPDATE nacron_attempt" + b.db.Dialect.ByKey("nacron_attempt") + " SET failure = ?, failed_at = ?, retry_at = ?, error = ? WHERE " + where
			if err := b.db.Send(ctx, b.conn, query, append(end[:], args...)...); err != nil {
				return err
			}
		}
	}
	return nil
}

// createTasks gives a row to each of the tasks that has none. It runs outside any transaction, so that no
// executor can freeze while others wait for its insert.
func (b batch) createTasks(ctx context.Context, ids []string) error {
	present, err := b.read.Tasks(ctx, b.conn, ids, "")
	if err != nil {
		return err
	}
	var rows [][]any
	for _, id := range ids {
		if present[id] == nil {
			rows = append(rows, []any{b.db.Env, id})
		}
	}
	err = b.db.Insert(ctx, b.conn, b.db.Dialect.InsertIfAbsent+" INTO nacron_task (env, task_id)", b.db.Dialect.IfAbsent, rows...)
	if dialect.SQLState(err) == dialect.SerializationFailure { // under a stricter default isolation, another executor was first
		return nil
	}
	return err
}

// taskIDs are sorted, with any further rows among them, so that two executors creating the same rows cannot deadlock.
func taskIDs(ops []rules.Op, further ...string) []string {
	ids := make([]string, len(ops))
	for i, op := range ops {
		ids[i] = op.Task()
	}
	ids = append(ids, further...)
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (b batch) storePending(ctx context.Context, loaded tables.ByTask) error {
	var requested, queued, dequeued [][]any
	for _, id := range slices.Sorted(maps.Keys(loaded)) {
		rec := loaded[id]
		for _, r := range rec.Requested {
			var parent strings.Builder
			encoder := json.NewEncoder(&parent)
			encoder.SetEscapeHTML(false) // results must stay within the size that they were checked at
			if err := encoder.Encode(r.Parent); err != nil {
				return err
			}
			requested = append(requested, []any{b.db.Env, id, r.Part, r.TriggerTime, r.Since, string(r.Params), parent.String(), r.Retries, r.ShardTotal})
		}
		for _, k := range rec.Queued {
			queued = append(queued, []any{b.db.Env, id, k.Child, k.TriggerTime, k.Part})
		}
		for _, k := range rec.Dequeued {
			dequeued = append(dequeued, []any{b.db.Env, id, k.Child, k.TriggerTime, k.Part})
		}
	}
	for some := range slices.Chunk(requested, 16) { // each may be 128 KiB, and a server's packets 4 MiB
		if err := b.db.Insert(ctx, b.conn, "INSERT INTO nacron_request ("+tables.RequestColumns+")", "", some...); err != nil {
			return err
		}
	}
	if err := b.db.Insert(ctx, b.conn, b.db.Dialect.InsertIfAbsent+" INTO nacron_pending ("+tables.PendingColumns+")", b.db.Dialect.IfAbsent, queued...); err != nil {
		return err
	}
	for some := range slices.Chunk(dequeued, tables.Chunk) {
		where, args := tables.AnyOf("env = ? AND task_id = ? AND child = ? AND trigger_time = ? AND part = ?", some)
		if err := b.db.Send(ctx, b.conn, "DELETE FROM nacron_pending WHERE "+where, args...); err != nil {
			return err
		}
	}
	return nil
}

// killInTransaction keeps a refusal from spoiling the writer's transaction.
func (b batch) killInTransaction(ctx context.Context, lock string) error {
	if !b.db.Dialect.ErrorsAbort {
		b.db.Kill(ctx, b.conn, lock)
		return nil
	}
	if err := b.db.Send(ctx, b.conn, "SAVEPOINT eviction"); err != nil {
		return err
	}
	b.db.Kill(ctx, b.conn, lock)
	return b.db.Send(ctx, b.conn, "ROLLBACK TO SAVEPOINT eviction")
}

func marksColumn(t rules.Marks) any {
	if t == (rules.Marks{}) {
		return nil
	}
	text, _ := json.Marshal(t) // it holds only numbers and strings
	return string(text)
}

// listMarks keeps nacron_trouble in step with the tasks' rows. It sends nothing unless a mark was set or has ended.
func (b batch) listMarks(ctx context.Context, loaded tables.ByTask, before map[string]rules.Task) error {
	var rows [][]any
	for _, id := range slices.Sorted(maps.Keys(loaded)) {
		if until := loaded[id].Task.Marks.ListedUntil(); until != before[id].Marks.ListedUntil() {
			rows = append(rows, []any{b.db.Env, id, until})
		}
	}
	update := b.db.Dialect.OnDuplicate("env, task_id", []string{"listed_until"})
	return b.db.Insert(ctx, b.conn, "INSERT INTO nacron_trouble ("+tables.MarkedColumns+")", update, rows...)
}

// adopt gives the tasks this executor's retention, so that no service that shares the environment prunes them by its own.
// A sweep settles the timers of any service's task, and so adopts none.
func (b batch) adopt(ctx context.Context, loaded tables.ByTask, ops []rules.Op) error {
	var rows [][]any
	for _, op := range ops {
		if _, settles := op.(*rules.Settle); !settles && loaded[op.Task()].Retention != b.retention {
			loaded[op.Task()].Retention = b.retention
			rows = append(rows, []any{b.db.Env, op.Task(), b.retention})
		}
	}
	return b.updateTasks(ctx, "retention", rows)
}

func (b batch) storeExtras(ctx context.Context, ops []rules.Op) error {
	for _, op := range ops {
		if x, ok := op.(extended); ok {
			if err := x.store(ctx, SQL{db: b.db, q: b.conn, inWriter: true}); err != nil {
				return err
			}
		}
	}
	return nil
}
