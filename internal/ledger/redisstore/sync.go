package redisstore

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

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
