package ledger

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nacron/nacron/internal/ledger/budget"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// syncWriteWait bounds the wait for a sync's writes. The dispatcher sees what was not written, and says it again.
const syncWriteWait = time.Second

// Sync makes the request's writes, and reads its tasks without taking any lock.
func (l *Ledger) Sync(ctx context.Context, s wire.Sync) (wire.SyncAnswer, error) {
	answer, err := l.sync(ctx, s)
	return answer, l.noteRead(err)
}

func (l *Ledger) sync(ctx context.Context, s wire.Sync) (wire.SyncAnswer, error) {
	written := l.syncWrites(ctx, s.Tasks)
	ctx, release := l.untilMoved(ctx)
	defer release()
	leave, err := l.Budget.Enter(ctx, budget.Scheduling)
	if err != nil {
		return wire.SyncAnswer{}, err
	}
	defer leave()
	ids := make([]string, len(s.Tasks))
	for i, t := range s.Tasks {
		ids[i] = t.TaskID
	}
	loaded, err := l.loadTasks(ctx, l.pool, ids, "")
	if err != nil {
		return wire.SyncAnswer{}, err
	}
	var pending []any
	for _, t := range s.Tasks {
		if loaded[t.TaskID] == nil {
			loaded[t.TaskID] = &rules.Records{TaskID: t.TaskID}
		}
		if t.Pending {
			pending = append(pending, t.TaskID)
		}
	}
	if err := l.loadPending(ctx, loaded, pending); err != nil {
		return wire.SyncAnswer{}, err
	}
	var ranges []wanted
	var shown, acknowledged [][]any
	for _, t := range s.Tasks {
		op := (*rules.Sync)(&t)
		viewed, parts := op.Viewed(loaded[t.TaskID])
		for _, r := range viewed {
			ranges = append(ranges, wanted{t.TaskID, r})
		}
		keys, own := l.requestKeys(t.TaskID, parts), len(op.Parts()) // the sync's own come first
		acknowledged, shown = append(acknowledged, keys[:own]...), append(shown, keys[own:]...)
	}
	// The whole requests come first, because a book goes by the first that it has of a part.
	if err := l.loadRequests(ctx, l.pool, loaded, requestColumns, shown); err != nil {
		return wire.SyncAnswer{}, err
	}
	if err := l.loadRequests(ctx, l.pool, loaded, requestStubs, acknowledged); err != nil {
		return wire.SyncAnswer{}, err
	}
	moment, err := l.loadRecords(ctx, l.pool, loaded, ranges, " AND (shard_total > 1 OR NOT "+hasOutcome+")")
	if err != nil {
		return wire.SyncAnswer{}, err
	}
	result := wire.SyncAnswer{Now: moment.Now, PrunedBefore: moment.PrunedBefore, Tasks: make([]wire.TaskState, len(ids))}
	for i, t := range s.Tasks {
		result.Tasks[i] = (*rules.Sync)(&t).View(loaded[t.TaskID], moment)
		l.atWork.Disown(loaded[t.TaskID], l.id, moment, l.write)
		if s.Ledger { // the caller takes a record that is missing for one that was lost, so it hears of all that may be pruned
			result.PrunedBefore = max(result.PrunedBefore, loaded[t.TaskID].PrunedBefore, moment.Now-l.Retention.Milliseconds())
		}
		if op := written[i].Load(); op != nil {
			result.Tasks[i].Decided = op.Decided
		}
	}
	if s.Marks != nil {
		if result.Marks, err = l.marks(ctx, *s.Marks, moment); err != nil {
			return wire.SyncAnswer{}, err
		}
	}
	return result, l.listTasks(ctx, s, &result)
}

// syncWrites returns each task's write, once that has committed.
func (l *Ledger) syncWrites(ctx context.Context, tasks []wire.TaskSync) []atomic.Pointer[rules.Noted] {
	ctx, cancel := context.WithTimeout(ctx, syncWriteWait)
	defer cancel()
	var writes sync.WaitGroup
	written := make([]atomic.Pointer[rules.Noted], len(tasks))
	for i, t := range tasks {
		if op := (&rules.Noted{Sync: (*rules.Sync)(&t)}); op.Writes() {
			writes.Go(func() {
				if err := l.write(ctx, op); err != nil {
					l.Logger.Debug("a dispatcher's report was not written", "taskId", op.TaskID, "error", err)
					return
				}
				written[i].Store(op)
			})
		}
	}
	_ = supervise(ctx, func() error { writes.Wait(); return nil })
	return written
}

// listTasks answers the parts of a sync that name no task.
func (l *Ledger) listTasks(ctx context.Context, s wire.Sync, answer *wire.SyncAnswer) error {
	if len(s.Sources) > 0 {
		answer.Scheduled = map[string][]string{}
		args := []any{l.Env}
		for _, source := range s.Sources {
			args = append(args, source)
		}
		query := "SELECT source, task_id FROM nacron_task WHERE env = ? AND source <> '' AND source IN (" + marks(len(s.Sources)) + ")"
		err := l.eachRow(ctx, l.pool, query, args, func(scan scanner) error {
			var source, id string
			err := scan(&source, &id)
			answer.Scheduled[source] = append(answer.Scheduled[source], id)
			return err
		})
		if err != nil {
			return err
		}
	}
	if !s.Pending {
		return nil
	}
	const query = "SELECT DISTINCT task_id FROM nacron_pending WHERE env = ? ORDER BY task_id LIMIT ?"
	return l.eachRow(ctx, l.pool, query, []any{l.Env, maxPendingTasks}, func(scan scanner) error {
		answer.Pending = append(answer.Pending, "")
		return scan(&answer.Pending[len(answer.Pending)-1])
	})
}

// Cancel ends a run as cancelled. An error that is a [*protocol.Refusal] is the caller's fault.
func (l *Ledger) Cancel(ctx context.Context, id protocol.BatchID) (protocol.Answer, error) {
	op := &rules.Cancel{ID: id}
	if l.dialect.oneWriter { // the attempt may hold the lock that this write needs, so it is stopped first
		for key := range l.attempts.Range {
			if a := key.(*Attempt); a.trigger.TaskID == id.TaskID && a.row.Time == id.TriggerTime && a.row.Part == id.Part &&
				(!id.Sharded || a.row.Shard == id.Shard) && a.cancelling.TryRLock() {
				defer a.cancelling.RUnlock()
				a.stop(errOusted)
			}
		}
	}
	if err := l.write(ctx, op); err != nil {
		return protocol.Answer{}, err
	}
	if op.Refusal != nil {
		return protocol.Answer{}, op.Refusal
	}
	return op.Answer, nil
}
