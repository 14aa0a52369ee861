package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/ledger/rules"
)

// commit applies the ops in one transaction, and returns the tasks whose rows it could lock. It leaves out the ops
// of the others, so that a task held by a slow or frozen executor delays no other.
func (w *writer) commit(ctx context.Context, ops []rules.Op, thorough bool) (byTask, error) {
	if err := w.send(ctx, w.conn, w.dialect.begin); err != nil {
		return nil, err
	}
	loaded, err := w.apply(ctx, ops, thorough)
	if err != nil {
		if w.send(ctx, w.conn, "ROLLBACK") != nil || IsReadOnly(err) {
			return nil, err
		}
		return nil, rolledBack{err}
	}
	if err := w.send(ctx, w.conn, "COMMIT"); err != nil {
		return nil, fmt.Errorf("%w: %w", errInDoubt, err)
	}
	return loaded, nil
}

func (w *writer) apply(ctx context.Context, ops []rules.Op, thorough bool) (byTask, error) {
	loaded, err := w.loadTasks(ctx, w.conn, taskIDs(ops), w.dialect.lockRows+w.dialect.skipLocked)
	if err != nil || len(loaded) == 0 {
		return loaded, err
	}
	ops = slices.DeleteFunc(slices.Clone(ops), func(op rules.Op) bool { return loaded[op.Task()] == nil })
	before := map[string]rules.Task{}
	var ranges []wanted
	var parts [][]any
	for _, op := range ops {
		if requester, ok := op.(rules.Requester); ok {
			parts = append(parts, w.requestKeys(op.Task(), requester.Parts())...)
		}
		t := loaded[op.Task()].Task
		before[op.Task()] = t
		// By the task's row, most claims are for a run that has no record. A row that was lost says nothing of them.
		_, claim := op.(*rules.Claim)
		trusting := claim && !thorough && t.Latest > 0
		for _, r := range op.Reads(t) {
			if !trusting || r.Part != "" || r.From <= t.Latest {
				ranges = append(ranges, wanted{op.Task(), r})
			}
		}
	}
	if err := w.loadRequests(ctx, w.conn, loaded, requestStubs, parts); err != nil {
		return nil, err
	}
	moment, err := w.loadRecords(ctx, w.conn, loaded, ranges, "")
	if err != nil {
		return nil, err
	}
	for _, op := range ops {
		b, m := loaded[op.Task()], moment
		m.PrunedBefore = max(m.PrunedBefore, b.PrunedBefore)
		op.Apply(b, m)
	}
	if err := w.adopt(ctx, loaded); err != nil {
		return nil, err
	}
	if err := w.store(ctx, loaded, before); err != nil {
		return nil, err
	}
	return loaded, w.storeExtras(ctx, ops)
}

func (w *writer) store(ctx context.Context, loaded byTask, before map[string]rules.Task) error {
	var tasks, positions, started, decided [][]any
	for _, id := range slices.Sorted(maps.Keys(loaded)) {
		b := loaded[id]
		if err := w.storeFailures(ctx, b); err != nil {
			return err
		}
		for _, a := range b.Started {
			started = append(started, w.attemptRow(id, a))
		}
		for _, o := range b.Decided {
			decided = append(decided, w.outcomeRow(id, o))
		}
		t, moved := b.Task, before[id]
		moved.ConfirmedAt, moved.Settled, moved.Reached, moved.Latest, moved.Holder = t.ConfirmedAt, t.Settled, t.Reached, t.Latest, t.Holder
		switch {
		case reflect.DeepEqual(t, before[id]):
		case reflect.DeepEqual(t, moved):
			positions = append(positions, []any{w.Env, id, t.ConfirmedAt, t.Settled, t.Reached, t.Latest, t.Holder.Time, t.Holder.Part})
		default:
			periods, err := json.Marshal(t.Periods)
			if err != nil {
				return err
			}
			tasks = append(tasks, []any{w.Env, id, t.Revision, t.Source, t.Definition, t.ConfirmedAt, string(periods),
				t.Settled, t.Reached, t.Latest, t.SkippedThrough, t.Holder.Time, t.Holder.Part, t.Next, t.Ended, marksColumn(t.Marks), t.StoredAt, t.List})
		}
	}
	if err := w.insert(ctx, w.conn, "INSERT INTO nacron_batch ("+outcomeColumns+")", "", decided...); err != nil {
		return err
	}
	if err := w.insert(ctx, w.conn, "INSERT INTO nacron_attempt ("+attemptColumns+")", "", started...); err != nil {
		return err
	}
	if err := w.storePending(ctx, loaded); err != nil {
		return err
	}
	if err := w.listMarks(ctx, loaded, before); err != nil {
		return err
	}
	if err := w.updateTasks(ctx, positionFields, positions); err != nil {
		return err
	}
	return w.updateTasks(ctx, taskFields, tasks)
}

// updateTasks sets those fields of rows that exist. Only an INSERT can give many rows values of their own.
func (w *writer) updateTasks(ctx context.Context, fields string, rows [][]any) error {
	if len(rows) == 0 {
		return nil
	}
	update := w.dialect.onDuplicate("env, task_id", strings.Split(fields, ", "))
	return w.insert(ctx, w.conn, "INSERT INTO nacron_task (env, task_id, "+fields+")", update, rows...)
}

func (w *writer) storeFailures(ctx context.Context, b *rules.Records) error {
	// A frozen attempt may hold the very rows that are written next.
	for _, a := range b.Evicted {
		if err := w.killInTransaction(ctx, lockName(a)); err != nil {
			return err
		}
	}
	for _, a := range b.Failed {
		args := append([]any{string(a.Failure), a.FailedAt, a.RetryAt, a.Error}, w.runArgs(b.TaskID, a.Key, a.Number)...)
		const query = "UPDATE nacron_attempt SET failure = ?, failed_at = ?, retry_at = ?, error = ? WHERE " + runMatch + " AND attempt = ?"
		if err := w.send(ctx, w.conn, query, args...); err != nil {
			return err
		}
	}
	return nil
}

// createTasks gives a row to each of the tasks that has none. It runs outside any transaction, so that no
// executor can freeze while others wait for its insert.
func (w *writer) createTasks(ctx context.Context, ids []string) error {
	present, err := w.loadTasks(ctx, w.conn, ids, "")
	if err != nil {
		return err
	}
	var rows [][]any
	for _, id := range ids {
		if present[id] == nil {
			rows = append(rows, []any{w.Env, id})
		}
	}
	err = w.insert(ctx, w.conn, w.dialect.insertIfAbsent+" INTO nacron_task (env, task_id)", w.dialect.ifAbsent, rows...)
	if sqlState(err) == serializationFailure { // under a stricter default isolation, another executor was first
		return nil
	}
	return err
}

// taskIDs are sorted, so that two executors creating the same rows cannot deadlock.
func taskIDs(ops []rules.Op) []string {
	ids := make([]string, len(ops))
	for i, op := range ops {
		ids[i] = op.Task()
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
