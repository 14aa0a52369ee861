package inspect

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/testknob"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	never = int64(math.MaxInt64)
	// tasksPerLook bounds the tasks that one look reads.
	tasksPerLook = 25 * wire.MaxSyncTasks
)

// overdueAfter is the misfire threshold, in milliseconds.
func overdueAfter() int64 { return cmp.Or(testknob.MisfireAfter, time.Minute).Milliseconds() }

// readSchedules reads the tasks that may be overdue, beginning with those that it has read least lately.
func (s *sentry) readSchedules(ctx context.Context) error {
	at := now() + s.offset
	var asked []*watched
	for i := range s.watched {
		w := &s.watched[i]
		// What was owed at the start is looked for once the dispatchers have had time to see to it.
		unread := w.readAt == 0 && at-s.begunAt > overdueAfter()/6
		fired := w.due < at-overdueAfter() || (w.due < at-overdueAfter()/12 && w.readAt < at-overdueAfter())
		following := w.latest.instant != 0 && w.readAt < at-overdueAfter()/6
		if w.Enabled && w.Scheduled() && w.Mode != task.ModeBroadcast && (unread || fired || following) {
			asked = append(asked, w)
		}
	}
	slices.SortStableFunc(asked, func(x, y *watched) int { return cmp.Compare(x.readAt, y.readAt) })
	for some := range slices.Chunk(asked[:min(len(asked), tasksPerLook)], wire.MaxSyncTasks) {
		var request wire.Sync
		for _, w := range some {
			runs := slices.DeleteFunc([]int64{w.latest.instant, w.due}, func(instant int64) bool { return instant == 0 || instant > at })
			request.Tasks = append(request.Tasks, wire.TaskSync{TaskID: w.ID, Runs: slices.Compact(runs)})
		}
		answer, err := s.in.sync(ctx, s.service, request)
		if err != nil {
			return err
		}
		for i, w := range some {
			s.learn(w, answer.Tasks[i], answer.Now, answer.PrunedBefore)
		}
		if err := s.forgetMadeUp(ctx, some); err != nil {
			return err
		}
	}
	return nil
}

// lateRequest is a run outside the schedule that is overdue. A child has not even been stored in its own ledger.
type lateRequest struct {
	id    protocol.BatchID
	since int64
	child bool
}

// readRequests reads the pending entries of the tasks that have any. A task whose earliest requests are being
// worked off, as in a backfill, is not overdue.
func (s *sentry) readRequests(ctx context.Context, taskIDs []string) error {
	var late []lateRequest
	waiting := map[protocol.BatchID]int64{}
	for some := range slices.Chunk(taskIDs, wire.MaxSyncTasks) {
		var request wire.Sync
		for _, id := range some {
			request.Tasks = append(request.Tasks, wire.TaskSync{TaskID: id, Pending: true})
		}
		answer, err := s.in.sync(ctx, s.service, request)
		if err != nil {
			return err
		}
		late = append(late, s.lateRequests(answer, waiting)...)
	}
	s.late, s.waiting = late, waiting
	return nil
}

// lateRequests also adds those that wait to waiting.
func (s *sentry) lateRequests(answer wire.SyncAnswer, waiting map[protocol.BatchID]int64) (late []lateRequest) {
	before := answer.Now - overdueAfter()
	for _, state := range answer.Tasks {
		working := slices.ContainsFunc(state.Pending, func(p wire.Pending) bool { return p.Child == "" && p.Run != nil && p.Run.StartedAt != 0 })
		for _, p := range state.Pending {
			id := protocol.BatchID{TaskID: state.TaskID, TriggerTime: p.TriggerTime, Part: p.Part}
			switch {
			case p.Child != "" && p.Run != nil && p.Run.Outcome == protocol.Succeeded && p.Run.FinishedAt < before:
				child := protocol.BatchID{TaskID: p.Child, TriggerTime: p.TriggerTime, Part: wire.ChildPart(id.String())}
				late = append(late, lateRequest{child, p.Run.FinishedAt, true})
			case p.Request != nil && !working && (p.Run == nil || p.Run.Outcome == ""):
				working, waiting[id] = true, cmp.Or(s.waiting[id], answer.Now)
				if waiting[id] < before {
					late = append(late, lateRequest{id: id, since: p.Request.Since})
				}
			}
		}
	}
	return late
}
