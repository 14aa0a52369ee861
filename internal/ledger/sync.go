package ledger

import (
	"context"
	"database/sql"
	"sync"
	"time"

	"github.com/nacron/nacron/internal/ledger/book"
	"github.com/nacron/nacron/pkg/protocol"
)

// syncWriteWait bounds the wait for a sync's writes. The dispatcher sees what was not written, and says it again.
const syncWriteWait = time.Second

// Sync makes the request's writes, and reads its tasks without taking any lock.
func (l *Ledger) Sync(ctx context.Context, s protocol.Sync) (protocol.SyncAnswer, error) {
	l.syncWrites(ctx, s.Tasks)
	ids := make([]string, len(s.Tasks))
	for i, t := range s.Tasks {
		ids[i] = t.TaskID
	}
	books, err := l.loadTasks(ctx, l.pool, ids, "")
	if err != nil {
		return protocol.SyncAnswer{}, err
	}
	var ranges []wanted
	for _, t := range s.Tasks {
		if books[t.TaskID] == nil {
			books[t.TaskID] = &book.Book{TaskID: t.TaskID}
		}
		for _, r := range (*book.Sync)(&t).Viewed() {
			if r.From <= books[t.TaskID].Task.Latest {
				ranges = append(ranges, wanted{t.TaskID, r})
			}
		}
	}
	moment, err := l.loadRecords(ctx, l.pool, books, ranges, " AND NOT "+hasOutcome)
	if err != nil {
		return protocol.SyncAnswer{}, err
	}
	result := protocol.SyncAnswer{Now: moment.Now, PrunedBefore: moment.PrunedBefore, Tasks: make([]protocol.TaskState, len(ids))}
	for i, id := range ids {
		result.Tasks[i] = books[id].View(moment)
	}
	if s.Source != "" {
		result.Scheduled, err = l.scheduled(ctx, s.Source)
	}
	return result, err
}

func (l *Ledger) syncWrites(ctx context.Context, tasks []protocol.TaskSync) {
	ctx, cancel := context.WithTimeout(ctx, syncWriteWait)
	defer cancel()
	var writes sync.WaitGroup
	for _, t := range tasks {
		if op := (*book.Sync)(&t); op.Writes() {
			writes.Go(func() {
				if err := l.write(ctx, op); err != nil {
					l.Logger.Debug("a dispatcher's report was not written", "taskId", op.TaskID, "error", err)
				}
			})
		}
	}
	_ = supervise(ctx, func() error { writes.Wait(); return nil })
}

func (l *Ledger) scheduled(ctx context.Context, source string) ([]string, error) {
	var ids []string
	err := eachRow(ctx, l.pool, "SELECT task_id FROM nacron_task WHERE env = ? AND source = ?", []any{l.Env, source},
		func(rows *sql.Rows) error {
			ids = append(ids, "")
			return rows.Scan(&ids[len(ids)-1])
		})
	return ids, err
}

// Cancel ends a run as cancelled. An error that is a [*protocol.Refusal] is the caller's fault.
func (l *Ledger) Cancel(ctx context.Context, id protocol.BatchID) (protocol.Answer, error) {
	op := &book.Cancel{ID: id}
	if l.dialect.oneWriter { // the attempt may hold the lock that this write needs, so it is stopped first
		for key := range l.attempts.Range {
			if a := key.(*Attempt); a.trigger.TaskID == id.TaskID && a.row.Key == book.KeyOf(id) && a.cancelling.TryRLock() {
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
