package redisstore

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
)

// syncWidth is how many of a sync's tasks are under way at once. It leaves room in the client's pool for the lease.
const syncWidth = 8

var listScript = script(`return {moment(), ask.sources and redis.call('HGETALL', sources) or {},
  ask.pending and redis.call('SMEMBERS', waiting) or {}}`)

// Sync implements [ledger.Store].
func (s *Store) Sync(ctx context.Context, request wire.Sync) (wire.SyncAnswer, error) {
	answer := wire.SyncAnswer{Tasks: make([]wire.TaskState, len(request.Tasks))}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(syncWidth)
	for i, t := range request.Tasks {
		group.Go(func() (err error) {
			decided := ledger.WriteSync(groupCtx, s, (*rules.Sync)(&t))
			answer.Tasks[i], err = s.viewTask(groupCtx, (*rules.Sync)(&t))
			answer.Tasks[i].Decided = decided
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return wire.SyncAnswer{}, err
	}
	// The horizon is read last, so that a run whose outcome was just pruned is behind it.
	reply, err := s.call(ctx, listScript, s.keys(""), ask{"sources": len(request.Sources) > 0, "pending": request.Pending})
	if err != nil {
		return wire.SyncAnswer{}, err
	}
	moment, sources := s.momentOf(reply[0]), reply[1]
	answer.Now, answer.PrunedBefore, answer.Pending = moment.Now, moment.PrunedBefore, slices.Sorted(slices.Values(reply[2]))
	if len(request.Sources) > 0 {
		answer.Scheduled = map[string][]string{}
	}
	for pair := range slices.Chunk(sources, 2) {
		if id, source := pair[0], pair[1]; slices.Contains(request.Sources, source) {
			answer.Scheduled[source] = append(answer.Scheduled[source], id)
		}
	}
	if request.Marks != nil {
		answer.Marks, err = s.marks(ctx, *request.Marks, moment)
	}
	return answer, err
}

func (s *Store) viewTask(ctx context.Context, op *rules.Sync) (wire.TaskState, error) {
	head, err := s.load(ctx, op.TaskID, wanted{pending: op.Pending})
	if err != nil {
		return wire.TaskState{}, err
	}
	ranges, parts := op.Viewed(head.Records)
	if len(ranges)+len(parts) == 0 {
		return op.View(head.Records, head.moment), nil
	}
	snap, err := s.load(ctx, op.TaskID, wanted{ranges: ranges, parts: parts})
	if err != nil {
		return wire.TaskState{}, err
	}
	// The records were chosen by the first row, and a later one might speak of runs that they leave out.
	snap.Task, snap.Pending = head.Task, head.Pending
	ledger.Disown(s, snap.Records, snap.moment)
	return op.View(snap.Records, snap.moment), nil
}

// markedKey is the place of the key that withMarked adds to those of a task.
const markedKey = key(len(keyNames))

var (
	markedScript = script(`return {redis.call('ZREVRANGEBYSCORE', KEYS[#KEYS], '+inf', '(' .. ask.since, 'LIMIT', 0, ask.limit)}`)

	rowsScript = script(`local rows = {}
for i = 1, ask.count do rows[i] = redis.call('HGET', KEYS[#KEYS - ask.count + i], 'row') or '{}' end
return {rows}`)
)

// withMarked returns the usual keys and then the sorted set of task IDs by [rules.Marks.ListedUntil].
func (s *Store) withMarked(taskID string) []string {
	return append(s.keys(taskID), s.prefix+"troubled")
}

// marks reads the rows of the listed tasks, and records only of those that have started a run since their mark.
func (s *Store) marks(ctx context.Context, q wire.MarksQuery, m rules.Moment) ([]wire.TaskMarks, error) {
	listed, err := s.marked(ctx, min(q.Since, m.Now))
	if err != nil {
		return nil, err
	}
	due := rules.ToReview(listed, m)
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(syncWidth)
	for _, b := range due {
		group.Go(func() error {
			snap, err := s.load(groupCtx, b.TaskID, wanted{ranges: new(rules.Review).Reads(b.Task)})
			if err == nil {
				b.Attempts, b.Outcomes = snap.Attempts, snap.Outcomes
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	width := semaphore.NewWeighted(syncWidth)
	ledger.Review(ctx, due, m, func(ctx context.Context, op rules.Op) error {
		if err := take(ctx, width); err != nil {
			return err
		}
		defer width.Release(1)
		return s.Write(ctx, op)
	})
	return rules.ListMarks(listed, q, m), nil
}

// marked returns the row alone of each of the tasks that are listed until after since.
func (s *Store) marked(ctx context.Context, since int64) ([]*rules.Records, error) {
	reply, err := s.call(ctx, markedScript, s.withMarked(""), ask{"since": text(since), "limit": wire.MaxMarkedTasks})
	if err != nil || len(reply[0]) == 0 {
		return nil, err
	}
	ids, keys := reply[0], s.keys("")
	for _, id := range ids {
		keys = append(keys, s.keys(id)[taskKey])
	}
	if reply, err = s.call(ctx, rowsScript, keys, ask{"count": len(ids)}); err != nil {
		return nil, err
	}
	rows, err := decodeAll[rules.Task](reply[0])
	loaded := make([]*rules.Records, len(rows))
	for i, row := range rows {
		loaded[i] = &rules.Records{TaskID: ids[i], Task: row}
	}
	return loaded, err
}
