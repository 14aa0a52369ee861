package planner

import (
	"log/slog"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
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
	for period != nil && period.released != 0 {
		first, period = t.line.next(period.until)
	}
	if first > t.horizon() || period == nil || t.inDoubt(first) {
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
func (t *track) misfire(first int64, p *period) *wire.Skip {
	late := t.svc.instant(t.p.now-t.p.cfg.MisfireAfter) - 1
	last, reason := p.last(first, late), protocol.ReasonMisfire
	switch following, _ := t.line.next(last); {
	case p.released != 0: // it has waited for its calendar, and only catchUp limits it
		return nil
	case p.replaced: // a schedule that has been replaced is not caught up
		reason = protocol.ReasonRescheduled
	case t.def.Misfire == task.MisfireAll:
		return nil
	case t.def.Misfire == task.MisfireOnce && following > late:
		last = p.last(first, last-1)
	}
	if last < first {
		return nil
	}
	return &wire.Skip{From: first, Through: last, Reason: reason}
}

// halted says that a run which has started is to get no further attempt. A task that is only disabled still runs
// when somebody asks for it.
func (t *track) halted(r *run) bool {
	asked := r.request != nil && (r.request.Parent == nil || wire.KindOf(r.part()).MakesUp())
	if asked && t.def != nil && t.job.def != nil && t.job.def.Mode != task.ModeBroadcast {
		return false
	}
	return t.stopped()
}

// halt has the shards that are not at work cancelled.
func (t *track) halt(r *run) {
	if r.request != nil {
		t.withdraw(r, protocol.ReasonDisabled)
		return
	}
	intent := t.intent.edit()
	intent.cancel = append(intent.cancel, r.time)
	t.ask(t.p.now)
}

func (t *track) withdraw(r *run, reason protocol.Reason) {
	intent := t.intent.edit()
	intent.withdraw = append(intent.withdraw, wire.Withdrawal{TriggerTime: r.time, Part: r.part(), Reason: reason})
	t.ask(t.p.now)
}

// excused reports whether a run that has not started must not. A request cannot misfire: it was delivered when it
// was stored. One that makes up for a past run is late by its nature, and waits for as long as that takes.
func (t *track) excused(r *run) bool {
	reason := protocol.ReasonDisabled
	switch {
	case r.request == nil:
		_, period := t.line.next(r.time - 1)
		return t.def == nil && period == nil ||
			period != nil && t.excuse(r.time, period)
	case t.halted(r):
	case !r.makesUp() && t.due(t.svc.when(t.turnOf(r))+t.def.CatchUp):
		reason = protocol.ReasonCatchUp
	default:
		return false
	}
	t.p.notice(slog.LevelWarn, "skipped "+t.job.id, "the run is skipped", "taskId", t.job.id, "batchId", t.batchID(r), "reason", reason)
	t.withdraw(r, reason)
	return true
}

// excuse reports whether the run at instant must not be started, and has it recorded as skipped when that is certain.
func (t *track) excuse(instant int64, p *period) bool {
	graceOver := t.svc.instant(t.p.now - stopGrace)
	skip := &wire.Skip{From: instant, Reason: protocol.ReasonRescheduled}
	switch {
	case p.abandoned && t.stopped():
		skip.Through, skip.Reason = p.last(instant, p.until), protocol.ReasonDisabled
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
	case p.released >= t.svc.instant(t.p.now-t.def.CatchUp):
		return false
	default:
		skip.Through, skip.Reason = p.last(instant, t.svc.instant(t.p.now-t.def.CatchUp)-1), protocol.ReasonCatchUp
		if skip.Through < instant && t.svc.level == Minimal && !slices.ContainsFunc(t.open, (*run).crowdedOut) {
			skip = t.misfire(instant, p)
		}
	}
	if skip == nil || skip.Through < instant {
		return false
	}
	t.skip(skip)
	return true
}

func (t *track) skip(s *wire.Skip) {
	if t.svc.level == Full {
		if t.intent.get().skip == nil {
			t.intent.edit().skip = s
		}
		t.ask(t.p.now)
		return
	}
	t.open = slices.DeleteFunc(t.open, func(r *run) bool {
		return r.startedAt == 0 && !r.flying() && s.From <= r.time && r.time <= s.Through
	})
	t.cursor = max(t.cursor, s.Through)
	t.skipped(s)
}

func (t *track) skipped(s *wire.Skip) {
	_, of := t.line.next(s.From - 1)
	t.tellHindrance(s, of)
	if _, following := t.line.next(s.Through); s.Reason == protocol.ReasonMisfire && following == of { // another period is judged anew
		t.judgeAfter = t.p.now + t.p.cfg.MisfireAfter/6
	}
	t.p.notice(slog.LevelWarn, "skipped "+t.job.id, "runs were skipped", "taskId", t.job.id, "reason", s.Reason,
		"from", time.UnixMilli(s.From), "through", time.UnixMilli(s.Through))
}

// keepWaiting tells the ledger, now and then, that the runs which are due only wait their turn: behind one that has
// started, or for room.
func (t *track) keepWaiting() {
	holdsUp := func(r *run) bool { return r.startedAt != 0 || r.crowdedOut() }
	if t.svc.level != Full || !slices.ContainsFunc(t.open, holdsUp) && !slices.ContainsFunc(t.requested, holdsUp) {
		return
	}
	if first, _ := t.line.next(max(t.state.Reached, t.settled())); first != none && t.due(t.svc.when(first)+t.p.cfg.MisfireAfter/6) {
		t.intent.edit().reached = t.svc.instant(t.p.now)
		t.ask(t.p.now)
	}
}
