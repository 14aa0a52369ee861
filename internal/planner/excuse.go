package planner

import (
	"log/slog"
	"slices"
	"time"

	"github.com/nacron/nacron/pkg/protocol"
	"github.com/nacron/nacron/pkg/task"
)

// stopGrace is how late a run that was due before its task was disabled or moved may still start. It covers a
// standby's delay, so that an edit takes away a backlog and not a tick that was on its way.
const stopGrace = 5 * time.Second

// judge reports whether runs that nobody delivered in time must first be recorded as skipped. It looks at the
// instants that the ledger has not reached, wherever the cursor is: those before are waiting their turn.
func (t *track) judge() bool {
	if t.svc.level != Full || t.stopped() || t.p.now < t.judgeAfter {
		return false
	}
	first, period := t.line.next(max(t.state.Reached, t.settled()))
	if first > t.horizon() || period == nil {
		return false
	}
	skip := t.misfire(first, period)
	if skip == nil {
		return false
	}
	skip.Undelivered = true
	t.skip(skip)
	return true
}

// misfire returns what the task's policy skips, if first and all after it have not been delivered.
func (t *track) misfire(first int64, p *period) *protocol.Skip {
	last := p.last(first, t.svc.instant(t.p.now-t.p.cfg.MisfireAfter)-1)
	reason := protocol.ReasonMisfire
	switch {
	case p.until != none: // a schedule that has been replaced is not caught up
		reason = protocol.ReasonRescheduled
	case t.def.Misfire == task.MisfireAll:
		return nil
	case t.def.Misfire == task.MisfireOnce:
		last = p.last(first, last-1)
	}
	if last < first {
		return nil
	}
	return &protocol.Skip{From: first, Through: last, Reason: reason}
}

// excuse reports whether the run at instant must not be started, and has it recorded as skipped when that is certain.
func (t *track) excuse(instant int64, p *period, crowdedOut bool) bool {
	graceOver := t.svc.instant(t.p.now - stopGrace)
	skip := &protocol.Skip{From: instant, Reason: protocol.ReasonRescheduled}
	switch {
	case p.lapsed:
		skip.Through = p.last(instant, t.svc.instant(t.p.now))
	case t.def == nil || p.service != t.svc.name:
		// It may be another track's to run, in a ledger that two services share.
		if !t.due(t.svc.when(instant) + stopGrace) {
			return true
		}
		skip.Through = p.last(instant, graceOver)
	case t.stopped() && instant > graceOver:
		return false
	case t.stopped():
		skip.Through, skip.Reason = p.last(instant, p.until), protocol.ReasonDisabled
	default:
		skip.Through, skip.Reason = p.last(instant, t.svc.instant(t.p.now-t.def.CatchUp)-1), protocol.ReasonCatchUp
		if skip.Through < instant && t.svc.level == Minimal && !crowdedOut {
			skip = t.misfire(instant, p)
		}
	}
	if skip == nil || skip.Through < instant {
		return false
	}
	t.skip(skip)
	return true
}

func (t *track) skip(s *protocol.Skip) {
	if t.svc.level == Full {
		if t.intent.skip == nil {
			t.intent.skip = s
		}
		t.ask(t.p.now)
		return
	}
	t.open = slices.DeleteFunc(t.open, func(r *run) bool {
		return r.startedAt == 0 && r.flight == nil && s.From <= r.time && r.time <= s.Through
	})
	t.cursor = max(t.cursor, s.Through)
	t.skipped(s)
}

func (t *track) skipped(s *protocol.Skip) {
	if s.Reason == protocol.ReasonMisfire {
		t.judgeAfter = t.p.now + t.p.cfg.MisfireAfter/6
	}
	t.p.notice(slog.LevelWarn, "skipped "+t.job.id, "runs were skipped", "taskId", t.job.id, "reason", s.Reason,
		"from", time.UnixMilli(s.From), "through", time.UnixMilli(s.Through))
}

// keepWaiting tells the ledger, now and then, that the runs which are due only wait their turn: behind one that has
// started, or for room.
func (t *track) keepWaiting() {
	if t.svc.level != Full || !slices.ContainsFunc(t.open, func(r *run) bool { return r.startedAt != 0 || r.crowdedOut }) {
		return
	}
	if first, _ := t.line.next(max(t.state.Reached, t.settled())); first != none && t.due(t.svc.when(first)+t.p.cfg.MisfireAfter/6) {
		t.intent.reached = t.svc.instant(t.p.now)
		t.ask(t.p.now)
	}
}
