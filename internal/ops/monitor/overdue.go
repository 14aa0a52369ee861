package monitor

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	never = int64(math.MaxInt64)
	// tasksPerLook bounds the tasks that one look reads.
	tasksPerLook = 25 * wire.MaxSyncTasks
)

// followsSchedule says that a ledger is to have a run for each of the task's instants.
func followsSchedule(e *Entry) bool {
	return e.Enabled && e.Scheduled() && e.Mode != task.ModeBroadcast
}

// readSchedules reads the tasks that may be overdue, beginning with those that it has read least lately.
func (s *serviceWatch) readSchedules(ctx context.Context) error {
	at, limit := s.now(), s.clock.overdueAfter
	var asked []*watched
	for i := range s.watched {
		w := &s.watched[i]
		// What was owed at the start is looked for once the dispatchers have had time to see to it.
		unread := w.readAt == 0 && at-s.begunAt > limit/6
		fired := w.dueFrom < at-limit || (w.dueFrom < at-limit/12 && w.readAt < at-limit)
		if step := s.steps[w.ID]; fired && step != nil && step.excuses(w.dueID(), at) { // a step may wait for hours
			fired = w.readAt < at-limit/6
		}
		following := (w.latest.instant != 0 || s.progress[w.ID].doubtful()) && w.readAt < at-limit/6
		if followsSchedule(w.Entry) && (s.once || unread || fired || following) {
			asked = append(asked, w)
		}
	}
	slices.SortStableFunc(asked, func(x, y *watched) int { return cmp.Compare(x.readAt, y.readAt) })
	for some := range slices.Chunk(asked[:min(len(asked), tasksPerLook)], wire.MaxSyncTasks) {
		var request wire.Sync
		for _, w := range some {
			runs := slices.DeleteFunc([]int64{s.progressOf(w.ID).unsettled, w.latest.instant, w.due}, func(instant int64) bool { return instant <= 0 || w.dueAt(instant) > at })
			slices.Sort(runs)
			request.Tasks = append(request.Tasks, wire.TaskSync{TaskID: w.ID, Runs: slices.Compact(runs)})
		}
		answer, err := s.services.Sync(ctx, s.service, request)
		if err != nil {
			return err
		}
		for i, w := range some {
			s.learn(w, answer.Tasks[i], answer.Now, answer.PrunedBefore)
			s.learnProgress(w, answer.Tasks[i])
		}
		if err := errors.Join(s.forgetMadeUp(ctx, some), s.readReplaced(ctx, some)); err != nil {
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
func (s *serviceWatch) readRequests(ctx context.Context, c *Catalog, taskIDs []string) error {
	var late []lateRequest
	requested := map[string][]protocol.BatchID{}
	waiting, working := map[protocol.BatchID]int64{}, map[string]health.Working{}
	for some := range slices.Chunk(taskIDs, wire.MaxSyncTasks) {
		var request wire.Sync
		for _, id := range some {
			request.Tasks = append(request.Tasks, wire.TaskSync{TaskID: id, Pending: true})
		}
		answer, err := s.services.Sync(ctx, s.service, request)
		if err != nil {
			return err
		}
		late = append(late, s.lateRequests(answer, waiting)...)
		for _, state := range answer.Tasks {
			if e := c.Find(state.TaskID); e != nil && (len(e.After) > 0 || e.ExpectWithin > 0) {
				requested[e.ID] = openRequests(state)
			}
			if i := slices.IndexFunc(state.Pending, func(p wire.Pending) bool { return p.Request != nil && atWork(p.Run) }); i >= 0 {
				p := state.Pending[i]
				working[state.TaskID] = health.Working{BatchID: protocol.BatchID{TaskID: state.TaskID, TriggerTime: p.TriggerTime, Part: p.Part}.String(),
					StartedAt: p.Run.StartedAt}
				s.progressOf(state.TaskID)
			}
		}
	}
	for id, p := range s.progress {
		keep(&p.requested, working[id])
	}
	s.late, s.waiting, s.requested = late, waiting, requested
	return nil
}

// openRequests returns the earliest few of a task's requests that have no outcome.
func openRequests(state wire.TaskState) (ids []protocol.BatchID) {
	for _, p := range state.Pending {
		if p.Request != nil && (p.Run == nil || p.Run.Outcome == "") && len(ids) < maxFollowed {
			ids = append(ids, protocol.BatchID{TaskID: state.TaskID, TriggerTime: p.TriggerTime, Part: p.Part})
		}
	}
	return ids
}

// lateRequests also adds those that wait to waiting.
func (s *serviceWatch) lateRequests(answer wire.SyncAnswer, waiting map[protocol.BatchID]int64) (late []lateRequest) {
	before := answer.Now - s.clock.overdueAfter
	for _, state := range answer.Tasks {
		working := slices.ContainsFunc(state.Pending, func(p wire.Pending) bool { return p.Child == "" && p.Run != nil && p.Run.StartedAt != 0 })
		for _, p := range state.Pending {
			id := protocol.BatchID{TaskID: state.TaskID, TriggerTime: p.TriggerTime, Part: p.Part}
			switch {
			case p.Child == wire.AfterChild:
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
