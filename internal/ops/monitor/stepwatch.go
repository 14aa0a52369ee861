package monitor

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/dispatch/flow"
	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// stepWatch is what is known of a task that has after or expectWithin. No other task has one, or is read for it.
type stepWatch struct {
	// readAt is when it was last read, and nextAt when it must be again, even if its timetable has no need to.
	readAt, nextAt int64
	// open are the runs that had no outcome. They are followed, since a wait can end long after later runs have.
	open []protocol.BatchID
	// readyAt has, by batch ID, when each run that has not started was free to. It is [never] for one that waits, and for
	// one that has started: the timetable was read before, and would otherwise take the end of a long wait for an overdue run.
	readyAt map[string]int64
	// endedThrough is the latest instant that is known to have an outcome.
	endedThrough int64
	held, late   *health.Late
}

// excuses says that a run which has not started is waiting for its upstream runs, or was until after the instant.
func (w *stepWatch) excuses(batchID string, instant int64) bool {
	return w != nil && w.readyAt[batchID] > instant
}

// stepRuns returns the few runs of a task that tell how it stands, oldest first.
func (s *serviceWatch) stepRuns(w *watched, watch *stepWatch) []protocol.BatchID {
	ids, now := slices.Concat(watch.open, s.requested[w.ID]), s.now()
	if watch.held != nil {
		id, _ := protocol.ParseBatchID(watch.held.BatchID) // it was made here
		ids = append(ids, id)
	}
	if followsSchedule(w.Entry) {
		latest := w.latestDue(now)
		instants := []int64{w.due, latest, w.latest.instant, s.progressOf(w.ID).unsettled}
		if watch.readAt == 0 { // the default catchUp ends a daily wait when the next instant has just come
			instants = append(instants, w.Entry.latest(latest-1))
		}
		if w.ExpectWithin > 0 {
			instants = append(instants, w.latestDue(now-w.ExpectWithin.Milliseconds()))
		}
		for _, instant := range instants {
			if instant > 0 && instant != never && w.dueAt(instant) <= now {
				ids = append(ids, protocol.BatchID{TaskID: w.ID, TriggerTime: instant})
			}
		}
	}
	slices.SortFunc(ids, func(x, y protocol.BatchID) int {
		return cmp.Or(cmp.Compare(x.TriggerTime, y.TriggerTime), cmp.Compare(x.Part, y.Part))
	})
	return slices.Compact(ids)
}

// readSteps reads the tasks that have a [stepWatch] whenever their timetable has been read, and otherwise only while
// one has a run under way or a concern. Upstream runs are read only for a run that has not started.
func (s *serviceWatch) readSteps(ctx context.Context, c *Catalog) {
	watches, runs := map[string]*stepWatch{}, map[*watched][]protocol.BatchID{}
	var points []Point
	for i := range s.watched {
		w := &s.watched[i]
		if len(w.After) == 0 && w.ExpectWithin == 0 {
			continue
		}
		watch := cmp.Or(s.steps[w.ID], &stepWatch{})
		watches[w.ID] = watch
		unseen := slices.ContainsFunc(s.requested[w.ID], func(id protocol.BatchID) bool { return !slices.Contains(watch.open, id) })
		if (s.once || w.readAt > watch.readAt || unseen || s.now() >= watch.nextAt) && len(runs) < tasksPerLook {
			runs[w] = s.stepRuns(w, watch)
			for _, id := range runs[w] {
				points = append(points, Point{w.ID, id.TriggerTime})
			}
		}
	}
	if s.steps = watches; len(runs) == 0 {
		return
	}
	l := s.services.Lineages(c)
	l.Read(ctx, points...)
	var gated, late []Place
	for w, ids := range runs {
		for _, id := range ids {
			p := l.PlaceOf(Point{w.ID, id.TriggerTime}, id.Part)
			switch own := l.own(p); {
			case own.State == api.StepPending && s.pastDeadline(w, l, own):
				late = append(late, p)
			case own.State == api.StepPending || own.State == api.StepHeld || w.When != task.WhenSucceeded:
				gated = append(gated, p)
			}
		}
	}
	l.ReadUpstream(ctx, false, gated...)
	l.ReadUpstream(ctx, true, late...)
	if l.failed[s.service] == nil {
		for w, ids := range runs {
			s.learnStep(w, watches[w.ID], l, ids)
		}
	}
}

func (w *watched) dueID() string { return protocol.BatchID{TaskID: w.ID, TriggerTime: w.due}.String() }

// pastDeadline says that a run which has no outcome should have had one. A backfill of an earlier instant has no deadline.
func (s *serviceWatch) pastDeadline(w *watched, l *Lineages, run standing) bool {
	madeUp := wire.KindOfRun(run.BatchID).MakesUp() && run.Instant < w.latestDue(s.now())
	return w.ExpectWithin > 0 && !madeUp && s.now() > l.dueAt(run.Place)+w.ExpectWithin.Milliseconds()
}

func (s *serviceWatch) learnStep(w *watched, watch *stepWatch, l *Lineages, ids []protocol.BatchID) {
	now, before := s.now(), *watch
	*watch = stepWatch{readAt: max(now, w.readAt), nextAt: never, endedThrough: before.endedThrough, readyAt: map[string]int64{}}
	var heldAt int64
	for _, id := range ids {
		run := l.standing(l.PlaceOf(Point{w.ID, id.TriggerTime}, id.Part))
		switch {
		case run.State == api.StepAbsent:
			continue
		case !run.State.Ended():
			s.learnOpen(w, watch, l, id, run)
		case id.Part == "":
			watch.endedThrough = max(watch.endedThrough, id.TriggerTime)
		}
		if len(run.upstream) > 0 {
			if watch.readyAt[id.String()] = never; run.State == api.StepPending {
				watch.readyAt[id.String()] = l.readyAt(run)
			}
		}
		if run.State == api.StepHeld && id.Part == "" && id.TriggerTime == w.latest.instant {
			w.latest = latestRun{done: id.TriggerTime} // it was not missed, but held
		}
		switch why := l.whyHeld(run, now); {
		case why != nil:
			heldAt = cmp.Or(run.Run, &wire.RunSummary{}).FinishedAt
			watch.held = &health.Late{BatchID: run.BatchID, Due: cmp.Or(heldAt, l.dueAt(run.Place)), Wait: why}
		case before.held != nil && before.held.BatchID == run.BatchID && slices.ContainsFunc(run.upstream, func(p Place) bool { return l.unread(p.Point) }):
			watch.held = before.held // a ledger that cannot be read ends nothing
		case watch.held == nil || (run.State != api.StepSucceeded && run.State != api.StepNotNeeded && run.State != api.StepFailed):
		case watch.held.Wait.Cause == api.UpstreamAbsent || heldAt < now-health.KeptFor.Milliseconds():
			watch.held = nil // a later run has got through
		}
	}
	if watch.open != nil || watch.held != nil {
		watch.nextAt = now + s.clock.overdueAfter/6
	}
	if within := w.ExpectWithin.Milliseconds(); within > 0 && followsSchedule(w.Entry) {
		if next := s.next(w.Entry, max(watch.endedThrough, w.latestDue(now-within))); next != never {
			watch.nextAt = min(watch.nextAt, w.dueAt(next)+within+1)
		}
	}
}

// maxFollowed is how many of a task's runs without an outcome the watcher remembers.
const maxFollowed = 8

func (s *serviceWatch) learnOpen(w *watched, watch *stepWatch, l *Lineages, id protocol.BatchID, run standing) {
	if len(watch.open) < maxFollowed || id.Part != "" {
		watch.open = append(watch.open, id)
	}
	if watch.late != nil || !s.pastDeadline(w, l, run) {
		return
	}
	watch.late = &health.Late{BatchID: run.BatchID, Due: l.dueAt(run.Place) + w.ExpectWithin.Milliseconds(), Wait: run.wait}
	if chain := l.heldBy(run); chain != nil {
		root := chain[len(chain)-1]
		watch.late.Wait = api.Because(api.Upstream, health.WaitsFor(root.StepRun))
	} else if run.State == api.StepRunning {
		watch.late.Wait = api.Because(api.Unfinished, phrase.New("it has started, and has not ended"))
	}
}

// whyHeld says what has kept a step from running, unless that is told of another task: a failure is told of the run
// that failed, and whatever passes down the graph is told of the first step that it reaches.
func (l *Lineages) whyHeld(s standing, now int64) *api.Wait {
	var root string
	var fate wire.Fate
	if s.State == api.StepHeld {
		root, fate = wire.Cause(s.Run.Error).Root()
	}
	id, _ := protocol.ParseBatchID(root) // or else it is a task's ID
	rootTask := cmp.Or(id.TaskID, root)
	step := l.catalog.Find(s.Place.TaskID)
	// A step that has run all the same has no record of what it lacked, and an edit of the upstream task's schedule since
	// then would look like an absence. So that is told only briefly, unless the task was paused.
	regardless := step.When != task.WhenSucceeded && s.State != api.StepHeld
	fresh := s.Run == nil || s.Run.Outcome == "" || s.Run.FinishedAt > now-health.KeptFor.Milliseconds()
	for _, p := range s.upstream {
		up, e := l.own(p), l.catalog.Find(p.TaskID)
		switch absent := up.State == api.StepAbsent; {
		case absent && up.wait.Cause == api.Paused && (regardless || s.State == api.StepWaiting || fate == wire.FateAbsent):
			return api.Because(api.UpstreamAbsent, phrase.New("its upstream task %s was paused, so the run %s does not exist, which counts as skipped", e.ID, up.BatchID))
		case absent && regardless && fresh && p.Line.Part == "":
			return api.Because(api.UpstreamAbsent, phrase.New("its upstream run %s does not exist, or its outcome is no longer kept, which counts as skipped", cmp.Or(up.BatchID, e.ID)))
		case up.State == api.StepUnknown && s.State == api.StepWaiting && l.dueAt(s.Place) < now-l.services.clock.overdueAfter:
			return api.Because(up.wait.Cause, phrase.New("it waits, since the ledger of its upstream task %s cannot be read: %w", e.ID, health.Recognize(up.wait.Detail)))
		case p.TaskID != rootTask:
		case fate == wire.FateAbsent:
			return api.Because(api.UpstreamAbsent, phrase.New("its upstream run %s does not exist, or its outcome is no longer kept, which counts as skipped", root))
		case fate != wire.FateLate:
		case up.State == api.StepHeld, len(e.After) > 0 && up.State == api.StepPending && l.dueAt(p)+e.CatchUp.Milliseconds() <= now && l.waitsItself(p):
			// That step's own wait has ended, or is about to.
		default:
			return api.Because(api.UpstreamLate, phrase.New("it was skipped, since its upstream run %s had no outcome within its catchUp of %v",
				root, step.CatchUp.Round(time.Second)))
		}
	}
	return nil
}

// waitsItself takes upstream runs that have not been read to have no outcome.
func (l *Lineages) waitsItself(p Place) bool {
	_, verdict := l.Judge(p, l.Input)
	return verdict.Decision == flow.Wait
}

// stepFacts adds what is known of a step, or of a task with a deadline. unread is why its ledger cannot be read, if it cannot.
func (s *serviceWatch) stepFacts(ctx context.Context, c *Catalog, w *watched, f *health.Facts, unread *api.Wait) {
	watch := cmp.Or(s.steps[w.ID], &stepWatch{})
	f.Held, f.Unfinished = watch.held, watch.late
	if fault := c.graph.Fault(w.ID); fault != nil {
		if f.Late, f.Held = nil, nil; fault.Kind != task.FaultInherited {
			f.Held = &health.Late{Wait: api.Because(api.BadWorkflow, faultOfAfter(fault))}
		}
	}
	if f.Late != nil && f.Late.Wait == nil && f.Obstacle == nil {
		f.Late.Wait = s.status.holds(ctx, w.Entry)
	}
	within := w.ExpectWithin.Milliseconds()
	if f.Unfinished == nil && unread != nil && within > 0 && followsSchedule(w.Entry) {
		// With no ledger to ask, a deadline that has passed since the watch began is taken to be missed.
		if instant := w.latestDue(s.now() - within); instant > max(watch.endedThrough, w.floor) && w.dueAt(instant)+within > s.begunAt {
			f.Unfinished = &health.Late{BatchID: protocol.BatchID{TaskID: w.ID, TriggerTime: instant}.String(), Due: w.dueAt(instant) + within}
		}
	}
}

// plannerStatus is [Config.Status], which may be nil.
type plannerStatus func(ctx context.Context, taskID string) (planner.TaskStatus, error)

// holds returns what the planner says keeps a step back although its upstream runs allow it, or nil. No ledger tells that.
func (status plannerStatus) holds(ctx context.Context, e *Entry) *api.Wait {
	if status == nil || len(e.After) == 0 {
		return nil
	}
	if s, _ := status(ctx, e.ID); s.Waiting != "" { // with an error, no cause is known
		return api.Because(api.Blocked, health.Recognize(s.Waiting))
	}
	return nil
}
