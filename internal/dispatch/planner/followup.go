package planner

import (
	"log/slog"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/dispatch/flow"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// stepsShowWithin is how long after a scheduled run its steps' own tracks get to show that they have its instant.
const stepsShowWithin = 15 * time.Second

// followUp does what a run that has ended owes to the steps downstream. Its entry in the ledger, under [wire.AfterChild],
// stays until the other ledgers hold all of that, so any dispatcher can do it, or do it again.
//
// A run that is the first of its line gives a run to each step that follows from it. For a request that is how the steps
// come to run at all. A scheduled run's steps have its instant already, unless an edit has reached their ledgers at
// another moment than its own. A run that makes up for another also resumes the steps that were held up.
type followUp struct {
	graph *task.Graph
	id    protocol.BatchID
	// finishedAt is when the run had its outcome.
	finishedAt int64
	// again says that it has no entry. See [Planner.FollowAgain].
	again bool
	own   reading
	line  flow.Line
	// begun: it knows what it owes. followers are upstream first, and each is dropped when it is done, as are resumptions.
	begun       bool
	followers   []*follower
	resumptions []*resumption
}

// follower is a step that is to have a run in a line.
type follower struct {
	reading
	// request is the last that has been sent.
	request wire.Request
}

// leavesSteps says that a run needs a [followUp].
func leavesSteps(a *assignment, part string) bool {
	g := a.flows.graph
	switch downstream := g.Downstream(a.job.id); {
	case len(downstream) == 0 || flow.Follows(part) || flow.IsOnly(part) || (part == "" && inherits(a.def)):
		return false
	case wire.KindOf(part).MakesUp():
		return true
	default:
		return slices.ContainsFunc(downstream, func(id string) bool { return inherits(g.Task(id)) })
	}
}

// FollowAgain sees to the steps downstream of a run whose entry is gone, after one of their ledgers has gone back. Steps
// that have the run's instant in their schedule need no help.
func (p *Planner) FollowAgain(id protocol.BatchID, finishedAt int64) {
	n := p.flows.nodes[id.TaskID]
	if n == nil || (id.Part == "" && n.job.def.FixedDelay == 0) {
		return
	}
	if t := n.job.current(); t != nil && t.task.responsible(false) && leavesSteps(&t.task, id.Part) {
		q := t.requested.edit()
		q.schedule, q.followUps = &t.scheduled, append(q.followUps, &followUp{id: id, finishedAt: finishedAt, again: true})
		t.task.touch()
	}
}

// advance reports whether all is done. trouble is what will not mend by itself.
func (f *followUp) advance(a *assignment) (done bool, trouble string) {
	w := &a.flows
	if f.graph != w.graph {
		*f = followUp{graph: w.graph, id: f.id, finishedAt: f.finishedAt, again: f.again}
	}
	// Those ranked before see to it first. And only they may know of its steps, if this dispatcher's lists are behind.
	patience := a.delay()
	switch n := w.nodes[a.job.id]; {
	case a.past(f.finishedAt, unknownChildFor):
		a.notice(slog.LevelError, "", "the steps that follow the run are given up", "taskId", a.job.id, "batchId", f.id.String())
		return true, ""
	case len(w.graph.Downstream(a.job.id)) == 0:
		return a.past(f.finishedAt, time.Minute) && a.listsAreCurrent(), ""
	case n.brought == f.id.TriggerTime:
		patience = 0
	case patience > 0 && f.id.Part == "" && w.graph.Task(a.job.id).FixedDelay == 0:
		patience += stepsShowWithin
	}
	if !a.past(f.finishedAt, patience) || !f.begin(a) {
		return false, ""
	}
	unstored := map[string]bool{}
	f.followers = slices.DeleteFunc(f.followers, func(s *follower) bool {
		unstored[s.job.id] = !f.follow(a, s, !slices.ContainsFunc(s.job.def.After, func(id string) bool { return unstored[id] }))
		return !unstored[s.job.id]
	})
	if len(f.followers) > 0 {
		return false, unreadable(f.followers[0].job)
	}
	if f.resumptions = slices.DeleteFunc(f.resumptions, func(s *resumption) bool { return s.advance(a, f) }); len(f.resumptions) > 0 {
		return false, unreadable(f.resumptions[0].job)
	}
	return true, ""
}

// begin reports whether it has worked out what it owes.
func (f *followUp) begin(a *assignment) bool {
	if f.begun {
		return true
	}
	f.own.job = a.job
	runs, known := readLine(&f.own, &a.ticket, f.id.TriggerTime, f.id.Part)
	if !known {
		return false
	}
	line, waits := runs.LineOf(f.id.Part)
	f.line, f.begun = line, true
	first := line.Force == "" && !flow.IsOnly(runs.Head(f.id.Part)) && (line.Part == "" || !waits) &&
		!slices.ContainsFunc(runs.In(line).All, func(r wire.InstantRun) bool {
			return r.Part != f.id.Part && r.FinishedAt != 0 && r.FinishedAt <= f.finishedAt && (r.StartedAt != 0 || r.Outcome == protocol.Succeeded)
		})
	if first {
		for _, id := range f.following() {
			if j := a.flows.nodes[id].job; j.def.Enabled {
				f.followers = append(f.followers, &follower{reading: reading{job: j}})
			}
		}
	}
	for _, id := range f.graph.Downstream(a.job.id) {
		if j := a.flows.nodes[id].job; wire.KindOf(f.id.Part).MakesUp() && j.def.Enabled && (line.Part == "" || inherits(j.def)) {
			f.resumptions = append(f.resumptions, &resumption{reading: reading{job: j}})
		}
	}
	return true
}

// following returns the steps that are to have a run. A scheduled run's include those that also wait for another root,
// which has the same instants.
func (f *followUp) following() []string {
	if f.id.Part != "" {
		return f.graph.Follows(f.id.TaskID)
	}
	reached := map[string]bool{f.id.TaskID: true}
	return filter(f.graph.Workflow(f.id.TaskID), func(id string) bool {
		step := f.graph.Task(id)
		follows := inherits(step) && f.graph.Fault(id) == nil && slices.ContainsFunc(step.After, func(up string) bool { return reached[up] })
		reached[id] = reached[id] || follows
		return follows
	})
}

// follow reports whether a step has its run, or is to have none. It stores one only once those upstream have theirs, since
// a step that finds none takes it for skipped.
func (f *followUp) follow(a *assignment, s *follower, mayStore bool) (done bool) {
	instant, question := f.id.TriggerTime, wire.TaskSync{Instants: []int64{f.id.TriggerTime}}
	if f.id.Part == "" && a.past(f.finishedAt, s.job.def.CatchUp) { // its ledger has been out of reach for all that time
		return true
	}
	if t := s.job.current(); f.line.Part == "" && t != nil && t.view.state != nil && !s.answered() {
		if p, state := t.view.line.at(instant), t.view.state; p != nil && !p.lapsed && !p.shift.editedPast(instant) && p.service == t.task.svc.name {
			if max(state.ConfirmedAt, state.Reached) >= instant || instant > a.ago(0) { // a calendar has had it run early
				return true
			}
			if !a.past(f.finishedAt, stepsShowWithin) {
				return false
			}
		}
	}
	if !s.answered() {
		s.ask(a.now, &a.ticket, question)
		return false
	}
	if s.stored(s.request) {
		return true
	}
	runs := flow.At(s.job.id, instant, s.state.AtInstants).In(f.line)
	run, found := runs.Decisive()
	request, at := runs.Next(), s.askedAt+latestRead
	switch {
	case instant < s.prunedBefore || (found && run.Reason != protocol.ReasonRescheduled):
		return true
	case !s.agreed():
		s.ask(at, &a.ticket, question)
		return false
	case f.line.Part != "":
		request.Part = f.line.Part
	case found:
	default:
		line, certain := s.line(), max(s.state.ConfirmedAt, s.state.Reached) >= instant
		switch p := line.at(instant); {
		case p != nil && !p.lapsed && !p.shift.editedPast(instant) && (certain || instant > a.ago(0)), !s.owes(instant) && !s.wasOn(line, max(instant, f.finishedAt)):
			return true
		case !certain && instant <= a.ago(0):
			// An edit may still move the ends of its periods over the instant, and it would then run twice or never. One that
			// the ledger has reached stays as it is.
			if s.asked.Position == nil {
				at = a.now
			}
			question.Position = &protocol.Position{Revision: s.state.Revision, Reached: instant}
			fallthrough
		case !certain || s.owes(instant):
			s.ask(at, &a.ticket, question)
			return false
		case f.id.Part == "" && f.graph.Task(f.id.TaskID).FixedDelay > 0:
			request.Part = flow.FollowPart(f.id)
		}
	}
	if mayStore {
		s.store(&a.ticket, question, request)
	}
	return false
}

// wasOn reports whether the step was enabled, and in this ledger, before an instant. One that has come since, by a move or
// under a new name, may have had its run elsewhere.
func (s *follower) wasOn(line timeline, instant int64) bool {
	since := none
	for _, p := range slices.Backward(line) {
		if p.text == "" || p.service != s.svc.name {
			break
		}
		since = p.since
	}
	moved := len(s.job.tracks) > 1 || s.job.list.predecessors[s.job.id] != "" ||
		slices.ContainsFunc(s.job.history, func(h seenSchedule) bool { return h.service != "" && h.service != s.svc.name })
	return since < s.asked.Instants[0] || (since < instant && !moved)
}

// store sends a request for the task, unless its ledger has changed since the last answer.
func (s *follower) store(waiter *ticket, question wire.TaskSync, request wire.Request) {
	at := waiter.now
	if s.request.Part == request.Part && len(s.asked.Requests) > 0 {
		at = s.askedAt + askAgainAfter
	}
	question.Requests, question.IfRevision, s.request = []wire.Request{request}, new(s.state.Revision), request
	s.ask(at, waiter, question)
}

// stored reports whether the ledger holds a request, and then has the task's track take it up at once.
func (s *follower) stored(request wire.Request) bool {
	if request.Part == "" || !s.answered() || s.state.Stored[request.Part] == 0 {
		return false
	}
	if t := s.job.current(); t != nil && t.task.rank != outsider {
		t.view.readPending(&t.task)
	}
	return true
}

// learnFollowUps keeps those of the entries that were read which are still there.
func (q *requested) learnFollowUps(entries []wire.Pending) {
	a, known := q.schedule.task, q.followUps
	q.followUps = filter(known, func(f *followUp) bool { return f.again })
	for _, entry := range entries {
		id := protocol.BatchID{TaskID: a.job.id, TriggerTime: entry.TriggerTime, Part: entry.Part}
		f := find(known, func(f *followUp) bool { return !f.again && f.id == id && f.finishedAt == entry.Run.FinishedAt })
		if f == nil {
			f = &followUp{id: id, finishedAt: entry.Run.FinishedAt}
		}
		q.followUps = append(q.followUps, f)
	}
}

func (q *requested) advanceFollowUps() {
	a := q.schedule.task
	q.followUps = slices.DeleteFunc(q.followUps, func(f *followUp) bool {
		done, trouble := f.advance(a)
		if done {
			q.schedule.view.markDone(wire.PendingKey{TriggerTime: f.id.TriggerTime, Part: f.id.Part, Child: wire.AfterChild})
			a.ask(a.now)
		} else if trouble != "" && a.past(f.finishedAt, handOverWithin) {
			q.childError = "the steps that follow it cannot be requested: " + trouble
			a.log(slog.LevelError, "steps", "the steps that follow the run wait", "batchId", f.id.String(), "reason", trouble)
		}
		return done
	})
}
