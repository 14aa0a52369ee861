package sqlstore

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/budget"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/internal/wire"
)

// Sync implements [ledger.Store].
func (s *Store) Sync(ctx context.Context, request wire.Sync) (wire.SyncAnswer, error) {
	answer, err := s.sync(ctx, request)
	return answer, s.noteRead(err)
}

func (s *Store) sync(ctx context.Context, request wire.Sync) (wire.SyncAnswer, error) {
	written := s.syncWrites(ctx, request.Tasks)
	ctx, release := s.writer.UntilMoved(ctx)
	defer release()
	leave, err := s.db.Budget.Enter(ctx, budget.Scheduling)
	if err != nil {
		return wire.SyncAnswer{}, err
	}
	defer leave()
	ids := make([]string, len(request.Tasks))
	for i, t := range request.Tasks {
		ids[i] = t.TaskID
	}
	loaded, err := s.read.Tasks(ctx, s.db.Pool, ids, "")
	if err != nil {
		return wire.SyncAnswer{}, err
	}
	var pending []any
	for _, t := range request.Tasks {
		if loaded[t.TaskID] == nil {
			loaded[t.TaskID] = &rules.Records{TaskID: t.TaskID}
		}
		if t.Pending {
			pending = append(pending, t.TaskID)
		}
	}
	if err := loadPending(ctx, s.db, loaded, pending); err != nil {
		return wire.SyncAnswer{}, err
	}
	if err := loadPlaces(ctx, s.db, loaded); err != nil {
		return wire.SyncAnswer{}, err
	}
	var ranges []tables.Wanted
	var shown, acknowledged [][]any
	for _, t := range request.Tasks {
		op := (*rules.Sync)(&t)
		viewed, parts := op.Viewed(loaded[t.TaskID])
		for _, r := range viewed {
			ranges = append(ranges, tables.Wanted{TaskID: t.TaskID, Range: r})
		}
		keys, own := s.read.RequestKeys(t.TaskID, parts), len(op.Parts()) // the sync's own come first
		acknowledged, shown = append(acknowledged, keys[:own]...), append(shown, keys[own:]...)
	}
	// The whole requests come first, because the rules go by the first that is loaded of a part.
	if err := s.read.Requests(ctx, s.db.Pool, loaded, tables.RequestColumns, shown); err != nil {
		return wire.SyncAnswer{}, err
	}
	if err := s.read.Requests(ctx, s.db.Pool, loaded, tables.RequestStubs, acknowledged); err != nil {
		return wire.SyncAnswer{}, err
	}
	if err := s.read.RequestsAt(ctx, s.db.Pool, loaded, ranges); err != nil {
		return wire.SyncAnswer{}, err
	}
	moment, err := s.read.Records(ctx, s.db.Pool, loaded, ranges, " AND (shard_total > 1 OR NOT "+tables.HasOutcome+")")
	if err != nil {
		return wire.SyncAnswer{}, err
	}
	result := wire.SyncAnswer{Now: moment.Now, PrunedBefore: moment.PrunedBefore, Tasks: make([]wire.TaskState, len(ids))}
	for i, t := range request.Tasks {
		result.Tasks[i] = (*rules.Sync)(&t).View(loaded[t.TaskID], moment)
		ledger.Disown(s, loaded[t.TaskID], moment)
		if request.Ledger { // the caller takes a record that is missing for one that was lost, so it hears of all that may be pruned
			result.PrunedBefore = max(result.PrunedBefore, loaded[t.TaskID].PrunedBefore, moment.Now-s.Retention.Milliseconds())
		}
		if decided := written[i].Load(); decided != nil {
			result.Tasks[i].Decided = *decided
		}
	}
	if request.Marks != nil {
		if result.Marks, err = s.marks(ctx, *request.Marks, moment); err != nil {
			return wire.SyncAnswer{}, err
		}
	}
	return result, s.listTasks(ctx, request, &result)
}

// syncWrites returns what each task's write has decided, once that has committed. It does not wait for a slow one.
func (s *Store) syncWrites(ctx context.Context, tasks []wire.TaskSync) []atomic.Pointer[[]wire.Decision] {
	ctx, cancel := context.WithTimeout(ctx, ledger.SyncWriteWait)
	defer cancel()
	var writes sync.WaitGroup
	written := make([]atomic.Pointer[[]wire.Decision], len(tasks))
	for i, t := range tasks {
		if op := (*rules.Sync)(&t); op.Writes() {
			writes.Go(func() { written[i].Store(new(ledger.WriteSync(ctx, s, op))) })
		}
	}
	_ = ledger.Supervise(ctx, func() error { writes.Wait(); return nil })
	return written
}

// listTasks answers the parts of a sync that name no task.
func (s *Store) listTasks(ctx context.Context, request wire.Sync, answer *wire.SyncAnswer) (err error) {
	if len(request.Sources) > 0 {
		answer.Scheduled = map[string][]string{}
		query := "SELECT source, task_id FROM nacron_task WHERE env = ? AND source <> '' AND source IN (" + tables.Placeholders(len(request.Sources)) +
			") ORDER BY task_id"
		err := s.db.EachRow(ctx, s.db.Pool, query, tables.Args(request.Sources, s.db.Env), func(scan tables.Scanner) error {
			var source, id string
			err := scan(&source, &id)
			answer.Scheduled[source] = append(answer.Scheduled[source], id)
			return err
		})
		if err != nil {
			return err
		}
	}
	if !request.Pending {
		return nil
	}
	answer.Pending, err = distinctPending(ctx, s.db, "task_id", "", maxPendingTasks)
	return err
}

// noteRead takes the result of a read through the pool, and returns it with the pool's part in it, if it had one.
func (s *Store) noteRead(err error) error {
	var starved error
	if size := budget.PoolSize(s.db.Pool); err != nil && !s.db.Dialect.OneWriter && s.db.Pool.Stats().InUse >= size {
		starved = fmt.Errorf("the connection pool is exhausted: all of its %d connections are in use", size)
		err = starved
	}
	s.Health.NoteStarved(starved)
	return err
}

// marks reads the rows of the listed tasks, and records only of those that have started a run since their mark.
func (s *Store) marks(ctx context.Context, q wire.MarksQuery, m rules.Moment) ([]wire.TaskMarks, error) {
	const query = "SELECT task_id FROM nacron_trouble WHERE env = ? AND listed_until > ? ORDER BY listed_until DESC LIMIT ?"
	ids, err := tables.Column[string](ctx, s.db, s.db.Pool, query, s.db.Env, min(q.Since, m.Now), wire.MaxMarkedTasks)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	loaded := tables.ByTask{}
	for some := range slices.Chunk(ids, tables.Chunk) {
		more, err := s.read.Tasks(ctx, s.db.Pool, some, "")
		if err != nil {
			return nil, err
		}
		maps.Copy(loaded, more)
	}
	listed := slices.Collect(maps.Values(loaded))
	due := rules.ToReview(listed, m)
	var ranges []tables.Wanted
	for _, b := range due {
		for _, r := range new(rules.Review).Reads(b.Task) {
			ranges = append(ranges, tables.Wanted{TaskID: b.TaskID, Range: r})
		}
	}
	if len(ranges) > 0 {
		if m, err = s.read.Records(ctx, s.db.Pool, loaded, ranges, ""); err != nil {
			return nil, err
		}
	}
	ledger.Review(ctx, due, m, s.Write)
	return rules.ListMarks(listed, q, m), nil
}
