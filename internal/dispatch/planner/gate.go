package planner

import (
	"slices"
	"time"

	"github.com/nacron/nacron/internal/dispatch/flow"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// recheckEvery is how often a wait is looked at whose end this dispatcher expects to be told of.
	recheckEvery = 10 * time.Second
	// Any other upstream run is read after an eighth of the time that it has been waited for, within these bounds.
	soonestRead, latestRead = 50 * time.Millisecond, time.Second
	// freshFor is how long before the last upstream run ended another may have been read that has not succeeded.
	freshFor = 250 * time.Millisecond
	// standInWithin is how long a step that lacks an instant of its source has to be given a run for it. See [followUp].
	standInWithin = 10 * time.Second
)

// gate reads what one run of a step waits for, and has it judged. It is made when the run is due, so all that it reads
// is from after that. A success stands for good. Any other outcome may be overtaken by a retry, so it is read again
// before it decides anything.
type gate struct {
	graph   *task.Graph
	step    *task.Def
	instant int64
	line    flow.Line
	inputs  []input
	// madeAt is when the wait began, and endedAt since when every input has had an outcome, or Never. An input that has
	// not succeeded counts only if it was read at freshFrom or later.
	madeAt, endedAt, freshFrom time.Duration

	// verdict is the last one. If it is to wait, waitsAsOf is the last time at which that is known to have been right.
	verdict   flow.Verdict
	waitsAsOf time.Duration
	// readAt is when the newest of its answers was asked for.
	readAt time.Duration
}

// input is one upstream task of a gate.
type input struct {
	reading
	// found has the instant, once that is known, and what the answer has of it. zone is the one that it was worked out in.
	found       flow.Input
	zone        string
	interpreted *wire.TaskState
	// unsure says that the instant may be of a schedule that is not in force.
	placed, unsure bool
	// awaited is the part of the run that it waits for, and watched says that this dispatcher follows that itself.
	awaited string
	watched bool
	// endedAt is when it was last seen to stop doing so.
	endedAt time.Duration
}

func newGate(sh *shared, step *task.Def, instant int64, line flow.Line) *gate {
	g := &gate{graph: sh.flows.graph, step: step, instant: instant, line: line, madeAt: sh.now, endedAt: Never}
	if g.graph.Fault(step.ID) == nil {
		g.inputs = make([]input, len(step.After))
		for i, id := range step.After {
			g.inputs[i].job, g.inputs[i].awaited = sh.flows.nodes[id].job, line.Part
		}
	}
	return g
}

// judge does the reading that is due for the track a, and returns what is to become of the run. A run that has started is
// not judged again, and needs only something to tell its handler of each input.
func (g *gate) judge(a *assignment, started bool) flow.Decision {
	if fault := g.graph.Fault(g.step.ID); fault != nil {
		g.verdict, g.waitsAsOf = flow.Verdict{Cause: wire.NewCause(fault.Upstream[0], wire.FateLate)}, Never
		return flow.Wait
	}
	if g.verdict.Decision == flow.Skip && a.now-g.endedAt > recheckEvery { // its own ledger has been slow to take the skip
		g.endedAt = Never
	}
	g.waitsAsOf = -1
	unread := g.refresh(a, started)
	if unread == nil && g.endedAt == Never && !started {
		g.endedAt, g.freshFrom = a.now, max(g.freshFrom, a.now-freshFor)
		unread = g.refresh(a, started)
	}
	switch {
	case unread != nil:
		if g.waitsAsOf >= 0 {
			g.endedAt = Never
		}
		late := flow.Input{Lineage: flow.At(unread.job.id, unread.found.Instant, nil).In(g.line), Owed: true}
		if unread.found.Open() {
			late = unread.found
		}
		g.verdict = flow.Verdict{Cause: late.Cause()}
	case started:
		g.verdict = flow.Verdict{Decision: flow.Run}
	default:
		inputs := make([]flow.Input, len(g.inputs))
		for i := range g.inputs {
			inputs[i] = g.inputs[i].found
		}
		g.verdict = flow.Judge(g.step.When, inputs)
	}
	return g.verdict.Decision
}

// refresh returns the first input that is not known to have ended, or nil.
func (g *gate) refresh(a *assignment, started bool) (first *input) {
	for i := range g.inputs {
		in := &g.inputs[i]
		if !g.ended(a, in, started) && first == nil {
			first = in
		}
		g.readAt = max(g.readAt, in.askedAt)
	}
	return first
}

// ended reports whether an input is known to have an outcome, and otherwise sees to it that this is found out.
func (g *gate) ended(a *assignment, in *input, started bool) bool {
	if !g.place(a, in) {
		g.waitsAsOf = Never
		return false
	}
	if in.found.Instant == 0 {
		return true
	}
	g.interpret(a, in)
	run, _ := in.found.Decisive()
	if in.answered() && run.Outcome == protocol.Succeeded {
		return true
	}
	watched := !started && watches(in.job, in.found.Instant, in.awaited)
	if in.watched && !watched {
		in.endedAt = a.now
	}
	in.watched = watched
	fresh, at := in.since(max(in.endedAt, g.freshFrom)), a.now
	switch {
	case fresh && (!in.found.Open() || (started && !in.unsure)):
		return true
	case watched && (!in.answered() || in.found.Open()):
		g.waitsAsOf, at = Never, max(in.askedAt, g.madeAt)+recheckEvery
	case fresh:
		g.waitsAsOf, at = max(g.waitsAsOf, in.askedAt), in.askedAt+min(max((in.askedAt-g.madeAt)/8, soonestRead), latestRead)
	}
	in.ask(at, &a.ticket, wire.TaskSync{Instants: []int64{in.found.Instant}, Results: true})
	return false
}

// place works out the input's instant, and reports whether that can be known.
func (g *gate) place(a *assignment, in *input) bool {
	source := a.flows.source(in.job.id)
	if !in.placed || (in.zone != source.zone && !flow.SameInstant(g.step, g.line)) {
		instant, known := flow.UpstreamInstant(g.step, source.def, a.tables.zone(source.zone), g.line, g.instant)
		in.found = flow.Input{Lineage: flow.At(in.job.id, instant, nil).In(g.line)}
		in.zone, in.placed, in.state = source.zone, known, nil
	}
	return in.placed
}

// interpret takes in a new answer. A missing run counts as skipped only once it is certain that it will never exist.
func (g *gate) interpret(a *assignment, in *input) {
	instant, scheduled := in.found.Instant, g.line.Part == ""
	source := a.flows.source(in.job.id)
	standsIn := scheduled && g.line.Force == "" && source != in.job && in.job.def.Enabled
	if !in.answered() || in.interpreted == in.state {
		return
	}
	in.interpreted = in.state
	if in.unsure = in.asked.Instants[0] != instant || (!flow.SameInstant(g.step, g.line) && !in.agreed()); in.unsure {
		in.found = flow.Input{Lineage: flow.At(in.job.id, instant, nil).In(g.line), Owed: true}
		return
	}
	runs := flow.At(in.job.id, instant, in.state.AtInstants)
	if instant < in.prunedBefore { // what is left of such a run gets no outcome any more
		runs.All = slices.DeleteFunc(runs.All, func(r wire.InstantRun) bool { return r.Outcome == "" })
	}
	in.found = flow.Input{Lineage: runs.In(g.line)}
	run, found := in.found.Decisive()
	if found {
		in.awaited = run.Part
	}
	// The steps that follow a request are stored upstream first, so one that is missing will not come.
	in.found.Owed = !found && scheduled && (!in.agreed() || in.owes(instant) || in.mayBeElsewhere(instant))
	if !standsIn || in.found.Owed || (found && run.Reason != protocol.ReasonRescheduled) {
		return
	}
	if in.askedAt < a.flows.nodes[in.job.id].lackedSince(instant, a.now, watches(source, instant, ""))+standInWithin {
		in.found = flow.Input{Lineage: flow.At(in.job.id, instant, nil).In(g.line), Owed: true}
	}
}

// upstream is for a gate whose verdict is to run.
func (g *gate) upstream() []protocol.Upstream {
	runs := make([]protocol.Upstream, len(g.inputs))
	for i := range g.inputs {
		runs[i] = g.inputs[i].found.Upstream()
	}
	return runs
}

// brought says that one of its inputs ended in answer to this dispatcher, which so knows of that before any other.
func (g *gate) brought(w *workflows) bool {
	for i := range g.inputs {
		if in := &g.inputs[i]; in.found.Instant != 0 && w.nodes[in.job.id].brought == in.found.Instant {
			return true
		}
	}
	return false
}

// alikeThrough is the last instant for which each input has the very record that it has for this one, a skipped stretch.
func (g *gate) alikeThrough() int64 {
	through := none
	for i := range g.inputs {
		run, _ := g.inputs[i].found.Decisive()
		through = min(through, max(run.Through, g.instant))
	}
	if !flow.SameInstant(g.step, g.line) {
		return g.instant
	}
	return through
}
