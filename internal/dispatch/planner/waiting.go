package planner

import (
	"log/slog"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/dispatch/flow"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// keepsEditFor is how long a step's ledger is left the schedule from before an edit, by which a [followUp] tells a step
// that has missed an instant from one that is new.
const keepsEditFor = 2 * time.Minute

// wait is how a step's run stands with its upstream tasks. The ledger knows nothing of it: a run that waits has no record,
// so it does not hold its task, and a dispatcher that takes over reads the same and decides the same.
type wait struct {
	graph *task.Graph
	// own reads the task's other runs, if the run's line depends on them. gate is nil until the line is known.
	own  reading
	gate *gate
	// over: the run may be sent, with upstream. It has been so since readyAt.
	over     bool
	upstream []protocol.Upstream
	readyAt  int64
	// brought is as in [gate.brought]. inTurn says that the runs before it have let it go.
	brought, inTurn bool
}

func (a *assignment) isStep() bool { return a.def != nil && len(a.def.After) > 0 }

// waits says that the run has not started, and its upstream runs have not been seen to allow that.
func (r *run) waits() bool {
	return r.task.isStep() && r.unsent() && (!r.wait.get().over || r.wait.get().graph != r.task.flows.graph)
}

// passes reports whether the run may be sent as far as its upstream tasks go, and otherwise sees to its wait or its skip.
func (r *run) passes() bool {
	a, unsent := r.task, r.unsent()
	if !a.isStep() || (r.wait.get().over && !r.waits()) {
		return true
	}
	w := r.wait.edit()
	if w.graph != a.flows.graph || w.over {
		*w = wait{graph: a.flows.graph, own: reading{job: a.job}}
	}
	switch w.decide(r, !unsent) {
	case flow.Run:
		if unsent {
			r.total = 0 // who sends each shard, and when, goes by the end of the wait
		}
		return true
	case flow.Skip:
		r.owner.skipHeld(r, w.gate)
		return false
	}
	if unsent && !r.owner.skips(r) { // somebody may cancel it, or another dispatcher see it through
		lookAt := max(a.track.view.askedAt, a.svc.when(r.due())) + recheckEvery
		if standby := a.svc.when(r.due()) + a.delay(); a.delay() > 0 && a.track.view.askedAt < standby {
			lookAt = standby
		}
		a.ask(lookAt)
	}
	return false
}

func (w *wait) decide(r *run, started bool) flow.Decision {
	a := r.task
	step := a.job.def
	if step == nil {
		return flow.Wait
	}
	if w.gate == nil {
		runs, known := readLine(&w.own, &a.ticket, r.time, r.part())
		if !known {
			return flow.Wait
		}
		line, waits := runs.LineOf(r.part())
		if w.over = !waits; w.over {
			return flow.Run
		}
		w.gate = newGate(a.shared, step, r.time, line)
	}
	n := a.flows.nodes[step.ID]
	if n == nil {
		n = &node{}
	}
	if decision := w.gate.judge(a, started); decision != flow.Run {
		return decision
	}
	upstream, size := w.gate.upstream(), 0
	for _, u := range upstream {
		for _, result := range u.Results {
			size += len(result)
		}
	}
	if n.trouble = ""; size > limits.MaxUpstreamResultsBytes {
		n.trouble = "the results of its upstream runs are over the limit of 2 MiB together: keep large results in the database"
		a.log(slog.LevelError, "upstream", "the run waits", "batchId", r.batchID(), "reason", n.trouble)
		return flow.Wait
	}
	w.over, w.upstream, w.readyAt, w.brought = true, upstream, min(w.gate.verdict.ReadyAt, a.ago(0)), w.gate.brought(&a.flows)
	return flow.Run
}

// readLine returns as many of a task's runs at an instant as tell the line of one of them.
func readLine(own *reading, waiter *ticket, instant int64, part string) (runs flow.Runs, known bool) {
	switch {
	case !wire.KindOf(part).MakesUp():
		return flow.At(own.job.id, instant, nil), true
	case own.answered():
		return flow.At(own.job.id, instant, own.state.AtInstants), true
	}
	own.ask(waiter.now, waiter, wire.TaskSync{Instants: []int64{instant}})
	return runs, false
}

// lateCause is what to record if catchUp ends the wait. It is empty for a run that does not wait.
func lateCause(r *run) wire.Cause {
	if w := r.wait.get(); r.waits() && w.gate != nil {
		return w.gate.verdict.Cause
	}
	return ""
}

// overtakes reports whether a run that is ready would pass one that only seems to wait, because that was read earlier.
// It has those read again. Otherwise a day's accounts could be settled before the last day's, though both were ready.
func overtakes(r *run, waiting runs) (unsure bool) {
	ready := r.wait.get().gate
	if ready == nil || r.task.def.Overlap == task.OverlapAllow {
		return false
	}
	for _, earlier := range waiting {
		switch g := earlier.wait.get().gate; {
		case g == nil:
			unsure = true
		case g.verdict.Decision == flow.Wait && g.waitsAsOf < ready.readAt:
			if unsure = true; g.freshFrom < ready.readAt {
				g.freshFrom = ready.readAt
				r.task.touch()
			}
		}
	}
	return unsure
}

// advanceSteps sees to a step's open runs. They are opened when they are due, so that one which waits keeps no later one
// back. So it is here, among those that are ready, that the order of the overlap policy is kept.
func (c *scheduled) advanceSteps(queuedAt int64) {
	var before, waiting runs
	for _, r := range slices.Clone(c.open) {
		if r.unsent() && !r.passes() {
			waiting = append(waiting, r)
			continue
		}
		if w := r.wait.edit(); r.unsent() && !w.inTurn {
			if w.inTurn = !overtakes(r, waiting) && c.mayOpen(before, r.time, queuedAt); w.inTurn {
				c.countOverrun(before)
			}
		}
		if !r.unsent() || r.wait.get().inTurn {
			r.advance()
		} else {
			c.task.ask(c.view.askedAt + recheckEvery)
		}
		before = append(before, r)
	}
}

// hasRoomForStep bounds the runs that are in memory, and among them those that are read or sent at once.
func (c *scheduled) hasRoomForStep() bool {
	active := 0
	for _, r := range c.open {
		if g := r.wait.get().gate; r.unsent() && (g == nil || g.verdict.Decision != flow.Wait || g.waitsAsOf < 0) {
			active++
		}
	}
	return len(c.open) < maxOpen && active < maxUnstarted
}

// firstInLine is the first instant that has no outcome and is not waiting for its upstream runs.
func (c *scheduled) firstInLine() int64 {
	if r := find(c.open, func(r *run) bool { return !r.waits() }); r != nil {
		return r.time
	}
	if len(c.open) > 0 && !c.hasRoomForStep() {
		return none
	}
	next, _ := c.view.line.next(c.cursor)
	return next
}

// skipHeld records neighbours as one stretch, so that a backlog costs no write for each instant. A failure is recorded
// alone, since its cause names the run to retry.
func (c *scheduled) skipHeld(r *run, g *gate) {
	line, cause, through := c.view.line, g.verdict.Cause, r.time
	if p := line.at(r.time); p != nil && !cause.Failure() {
		through = p.last(r.time, min(g.alikeThrough(), line.dueThrough(c.task.ago(0))))
	}
	if s := c.task.intent.get().skip; s != nil && s.Reason == protocol.ReasonUpstream && !cause.Failure() {
		_, first := s.Cause.Root()
		_, fate := cause.Root()
		if next, _ := line.next(s.Through); next == r.time && fate == first {
			s.Through = max(through, r.time)
		}
	}
	c.skip(&wire.Skip{From: r.time, Through: max(through, r.time), Reason: protocol.ReasonUpstream, Cause: cause})
}

func (q *requested) skipHeld(r *run, g *gate) {
	r.task.log(levelOf(g.verdict.Cause), "skipped", "the run is skipped", "batchId", r.batchID(), "reason", protocol.ReasonUpstream, "cause", g.verdict.Cause)
	withdraw(r, protocol.ReasonUpstream, g.verdict.Cause)
}

// levelOf does not warn of a step that was only not needed.
func levelOf(cause wire.Cause) slog.Level {
	if _, fate := cause.Root(); fate == wire.FateSucceeded {
		return slog.LevelDebug
	}
	return slog.LevelWarn
}

// reportable is how far the ledger may be told that the task is settled.
func (c *scheduled) reportable() int64 {
	p, settled := c.view.line.current(), c.settled()
	if len(c.view.line) < 2 || !p.follows || c.task.retired() {
		return settled
	}
	// While its first run after the edit waits, the root's ledger may be out of reach, with the entries that need this.
	if first, _ := c.view.line.next(p.since); p.since > c.task.ago(keepsEditFor) || (len(c.open) > 0 && c.open[0].time == first) {
		return min(settled, p.since-1)
	}
	return settled
}
