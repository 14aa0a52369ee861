package monitor

import (
	"cmp"
	"slices"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/dispatch/flow"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// standing is how a place stands, by what [Lineages] has read. Package flow judges it, as it does for the planner.
type standing struct {
	Place
	api.StepRun
	// wait is nil for a run that is pending for a cause which only its executors can tell.
	wait *api.Wait
	// upstream is empty for a run that waits for none, and verdict is about those.
	upstream []Place
	verdict  flow.Verdict
}

// origin returns the place from which a pass outside any timetable begins, and whether it has been found to have a run.
func (l *Lineages) origin(p Place) (Place, bool) {
	origin, known := l.origins[p]
	if !known {
		origin = p
		// Every path up from a step that follows a run alone leads to that run. A cycle has a fault, which ends the path.
		if upstream := l.catalog.Upstream(p); len(upstream) > 0 && !l.requested(p) && !l.catalog.graph.Task(p.TaskID).Scheduled() {
			origin, _ = l.origin(upstream[0])
		}
		l.origins[p] = origin
	}
	return origin, l.requested(origin) || (p.Line.Part == "" && len(l.Lineage(origin).All) > 0)
}

// requested says that somebody asked for the task itself, so that its run waits for no other.
func (l *Lineages) requested(p Place) bool {
	return slices.ContainsFunc(l.Lineage(p).All, func(run wire.InstantRun) bool {
		_, waits := l.at(p.Point).LineOf(run.Part)
		return !waits
	})
}

// owed says that a place which has no run will get one.
func (l *Lineages) owed(p Place) bool {
	e, ledger := l.catalog.Find(p.TaskID), l.ledgers[p.TaskID]
	switch {
	case p.Instant <= 0 || l.unread(p.Point):
		return p.Instant != 0
	case p.Line.Part != "" || (e.source != nil && !e.HasTimetable()):
		// The steps that follow a run are stored once that has its outcome, which takes a dispatcher a moment.
		origin, found := l.origin(p)
		run, _ := l.Lineage(origin).Decisive()
		return found && !flow.IsOnly(l.at(origin.Point).Head(run.Part)) &&
			(run.Outcome == "" || run.FinishedAt > ledger.now-l.services.clock.overdueAfter)
	case e.dueAt(p.Instant) > ledger.now || ledger.Revision == 0:
		return e.Enabled && e.HasInstant(ledger.TaskState, p.Instant)
	}
	return e.WillRun(ledger.TaskState, p.Instant)
}

// Input returns what a step finds of one of its upstream places. One that could not be read is waited for.
func (l *Lineages) Input(p Place) flow.Input {
	in := flow.Input{Lineage: l.Lineage(p)}
	in.Owed = len(in.All) == 0 && l.owed(p)
	return in
}

// Judge returns what a place waits for, and what that makes of it. input is [Lineages.Input], or a forecast of it.
func (l *Lineages) Judge(p Place, input func(Place) flow.Input) ([]Place, flow.Verdict) {
	if l.requested(p) {
		return nil, flow.Verdict{Decision: flow.Run}
	}
	upstream := l.catalog.Upstream(p)
	inputs := make([]flow.Input, len(upstream))
	for i, up := range upstream {
		inputs[i] = input(up)
	}
	return upstream, flow.Judge(l.catalog.Find(p.TaskID).When, inputs)
}

// own leaves the upstream runs aside, and so takes a run that waits for them to be pending.
func (l *Lineages) own(p Place) standing {
	e, lineage, ledger := l.catalog.Find(p.TaskID), l.Lineage(p), l.ledgers[p.TaskID]
	run, found := lineage.Decisive()
	if !found && p.Line.Part != "" {
		run.Part = p.Line.Part
	} else if !found && e.source != nil && e.source.FixedDelay > 0 {
		run.Part = flow.FollowPart(protocol.BatchID{TriggerTime: p.Instant})
	}
	s := standing{Place: p, StepRun: api.StepRun{TaskID: e.ID, State: api.StepPending, BatchID: lineage.BatchID(run), TriggerTime: lineage.Instant}}
	switch {
	case p.Instant == pastCalendar:
		s.wait = &api.Wait{Cause: api.CalendarEnded}
	case l.unread(p.Point):
		g := append(gapsOf(e.ExecutorService, l.failed[e.ExecutorService]), api.Gap{Cause: api.Unrecorded})[0]
		s.State, s.wait = api.StepUnknown, &api.Wait{Cause: g.Cause, Detail: g.Error}
	case found:
		s.Run = &wire.RunSummary{BatchID: protocol.BatchID{TaskID: e.ID, TriggerTime: run.TriggerTime, Part: run.Part}.String(),
			TriggerTime: run.TriggerTime, DueAt: e.dueAt(run.TriggerTime), Outcome: run.Outcome, Reason: run.Reason, Error: string(run.Cause),
			Running: run.Outcome == "" && run.StartedAt != 0, StartedAt: run.StartedAt, FinishedAt: run.FinishedAt}
		s.State = health.StateOf(*s.Run)
	case !l.owed(p):
		s.State, s.wait = api.StepAbsent, e.absence(ledger, p)
	case p.Line.Part == "" && e.dueAt(p.Instant) > ledger.now:
		s.State, s.wait = api.StepNotDue, &api.Wait{Cause: api.NotDue, Until: e.dueAt(p.Instant)}
	}
	return s
}

// absence says why a place has no run and will get none.
func (e *Entry) absence(ledger taskLedger, p Place) *api.Wait {
	switch period := PeriodAt(periodsOf(ledger.TaskState), p.Instant).State; {
	case p.Instant == 0 || p.Line.Part != "":
	case period == wire.SpanOff, period == "" && !e.Enabled:
		return &api.Wait{Cause: api.Paused}
	case p.Instant < ledger.prunedBefore:
		return &api.Wait{Cause: api.Pruned, Until: ledger.prunedBefore}
	}
	return &api.Wait{Cause: api.NotScheduled}
}

func (l *Lineages) standing(p Place) standing {
	s, known := l.standings[p]
	if known {
		return s
	}
	if s = l.own(p); l.unread(p.Point) {
		return s
	}
	s.upstream, s.verdict = l.Judge(p, l.Input)
	switch fault := l.catalog.graph.Fault(p.TaskID); {
	case s.State != api.StepPending || s.wait != nil:
	case fault != nil && !l.requested(p):
		s.wait = api.Because(api.BadWorkflow, faultOfAfter(fault))
	case s.verdict.Decision == flow.Wait:
		s.State, s.wait = api.StepWaiting, &api.Wait{Cause: api.Upstream, BatchID: l.own(s.upstream[s.verdict.By]).BatchID}
	}
	l.standings[p] = s
	return s
}

func faultOfAfter(fault error) error {
	return phrase.New("it does not run, since its after cannot be followed: %w", fault)
}

// heldBy returns the run that a step waits for or was skipped for, then the one that held that up, and so on.
func (l *Lineages) heldBy(s standing) (chain []standing) {
	for (s.State == api.StepWaiting || s.State == api.StepHeld) && s.verdict.Decision != flow.Run && len(s.upstream) > 0 {
		s = l.standing(s.upstream[s.verdict.By])
		chain = append(chain, s)
	}
	return chain
}

// readyAt is when a step could have started, or 0 while it waits.
func (l *Lineages) readyAt(s standing) int64 {
	if s.verdict.Decision == flow.Wait || s.State == api.StepAbsent || s.State == api.StepNotDue {
		return 0
	}
	ready := max(l.dueAt(s.Place), s.verdict.ReadyAt)
	if s.Run != nil { // an upstream run may have been made up for since
		ready = min(ready, cmp.Or(s.Run.StartedAt, s.Run.FinishedAt, ready))
	}
	return ready
}

func (l *Lineages) dueAt(p Place) int64 {
	if p.Line.Part != "" {
		return p.Instant
	}
	return l.catalog.Find(p.TaskID).dueAt(p.Instant)
}
