package planner

import (
	"slices"
	"time"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// stopGrace is how late a run that was due before its task was disabled or moved may still start. It covers a
// standby's delay, so that an edit takes away a backlog and not a tick that was on its way.
const stopGrace = 5 * time.Second

// skipMisfires reports whether runs that nobody delivered in time must first be recorded as skipped. It looks only at
// the instants that the ledger has not reached, wherever the cursor is: those before are waiting their turn. It leaves
// out one that a bridge may have handed over before its ledger went back, which a skip would record as never run.
func (c *scheduled) skipMisfires() bool {
	a, line := c.task, c.view.line
	if a.level() != Full || a.stopped() || a.now < c.misfireFrom {
		return false
	}
	first, period := line.next(max(c.view.state.Reached, c.settled()))
	for period != nil && period.released != 0 {
		first, period = line.next(period.until)
	}
	if first > c.horizon() || period == nil || a.svc.ledger.inDoubt(line.due(first)) {
		return false
	}
	skip := line.misfired(a.def.Misfire, first, period, line.dueThrough(a.ago(a.cfg.MisfireAfter)-1))
	if skip != nil {
		skip.Undelivered = true
		c.skip(skip)
	}
	return skip != nil
}

// keepWaiting tells the ledger, now and then, that the runs which are due only wait their turn. Otherwise any dispatcher
// would take a queue behind one long run for misfires, and skip it.
func (c *scheduled) keepWaiting() {
	first, _ := c.view.line.next(max(c.view.state.Reached, c.settled()))
	if due := c.view.line.due(first); due != none && c.task.past(due, c.task.cfg.MisfireAfter/6) {
		c.task.write().reached = c.task.ago(0)
	}
}

func (c *scheduled) skips(r *run) bool {
	if _, period := c.view.line.next(r.time - 1); period != nil {
		before := c.task.intent.get().skip
		skips := c.mustSkip(r.time, period)
		if s := c.task.intent.get().skip; s != before && s.Reason == protocol.ReasonCatchUp && lateCause(r) != "" {
			s.Cause = lateCause(r)
		}
		if !skips && r.waits() {
			c.task.past(max(startOf(r), r.time)+1, c.task.def.CatchUp)
		}
		return skips
	}
	return c.task.def == nil
}

// mustSkip reports whether the run at instant must not be started, and has it recorded as skipped when that is certain.
func (c *scheduled) mustSkip(instant int64, p *period) bool {
	a, skip := c.task, &wire.Skip{From: instant, Reason: protocol.ReasonRescheduled}
	line := c.view.line
	due := line.due(instant)
	switch {
	case p.abandoned && a.stopped():
		skip.Through, skip.Reason = p.last(instant, p.until), protocol.ReasonDisabled
	case p.lapsed:
		skip.Through = p.last(instant, line.dueThrough(a.ago(0)))
	case p.shift.premature(instant, c.view.state.Settled):
		skip.Through = p.last(instant, p.lastPremature())
	case a.def == nil || p.service != a.svc.name:
		// It may be another track's to run, in a ledger that two services share.
		if !a.past(due, stopGrace) {
			return true
		}
		skip.Through = p.last(instant, line.dueThrough(a.ago(stopGrace)))
	case a.stopped() && due > a.ago(stopGrace) && due <= max(instant, line.begun()):
		return false
	case a.stopped():
		skip.Through, skip.Reason = p.last(instant, p.until), protocol.ReasonDisabled
	case p.follows && len(a.job.def.After) == 0: // it has waited for tasks that it no longer names
		skip.Through = p.last(instant, line.dueThrough(a.ago(0)))
	case p.released >= a.ago(a.def.CatchUp):
		return false
	default:
		late := line.dueThrough(a.ago(a.def.CatchUp) - 1)
		if a.isStep() { // one that is shifted earlier may wait for upstream runs which are due only just before its instant
			late = min(late, a.ago(a.def.CatchUp)-1)
		}
		skip.Through, skip.Reason = p.last(instant, late), protocol.ReasonCatchUp
		if skip.Through < instant && a.level() == Minimal && !c.open.any((*run).waitsForRoom) {
			skip = c.view.line.misfired(a.def.Misfire, instant, p, a.ago(a.cfg.MisfireAfter)-1)
		}
	}
	if skip == nil || skip.Through < instant {
		return false
	}
	c.skip(skip)
	return true
}

// skip only proposes it to a ledger, and leaves the cursor where it is: another dispatcher may have started one of the runs.
func (c *scheduled) skip(s *wire.Skip) {
	if c.task.level() == Full {
		if in := c.task.write(); in.skip == nil {
			in.skip = s
		}
		return
	}
	c.open = slices.DeleteFunc(c.open, func(r *run) bool { return r.unsent() && s.From <= r.time && r.time <= s.Through })
	c.cursor = max(c.cursor, s.Through)
	c.skipped(s)
}

// skipped tells of runs that have been skipped, and of what had kept them.
func (c *scheduled) skipped(s *wire.Skip) {
	a := c.task
	_, of := c.view.line.next(s.From - 1)
	switch {
	case a.level() != Full:
	case of != nil && of.abandoned:
		a.noteSpan(wire.Span{State: wire.SpanCalendar, From: of.since, Until: a.ago(0)})
	case a.blockage != nil && a.blockage.Until >= s.From && s.Reason != protocol.ReasonUpstream:
		a.noteSpan(*a.blockage)
	}
	if _, following := c.view.line.next(s.Through); s.Reason == protocol.ReasonMisfire && following == of { // another period is judged anew
		c.misfireFrom = a.now + a.cfg.MisfireAfter/6
	}
	attrs := []any{"reason", s.Reason, "from", time.UnixMilli(s.From), "through", time.UnixMilli(s.Through)}
	if s.Cause != "" {
		attrs = append(attrs, "cause", s.Cause)
	}
	a.log(levelOf(s.Cause), "skipped", "runs were skipped", attrs...)
}
