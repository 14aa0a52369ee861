package planner

import (
	"log/slog"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// retireWithin is how long a task that has left a service keeps trying to settle with it.
const retireWithin = 24 * time.Hour

// track compares one task's schedule with one ledger. Its parts hold all of its state, and each uses only those above
// it here. There is a track for each of up to 100,000 tasks, so what few of them need is lazy.
type track struct {
	task      assignment
	view      view
	agreement agreement
	scheduled scheduled
	requested lazy[requested]
	offers    lazy[offers]
	// broadcast is set for a task that is broadcast, and takes the place of all parts but the first.
	broadcast *broadcast
}

func newTrack(j *job, s *service, isBroadcast bool) *track {
	t := &track{}
	t.task = assignment{ticket: ticket{shared: s.shared, track: t, wake: Never}, job: j, svc: s, broadcast: isBroadcast}
	t.scheduled = scheduled{task: &t.task, view: &t.view}
	if isBroadcast {
		t.broadcast = &broadcast{timetable: neverFires}
	}
	if len(j.history) == 1 { // or the ledger must hear of the earlier schedules, even if it has the present one
		t.agreement.reported = j.version
	}
	t.task.place = int32(len(s.tracks))
	j.tracks, s.tracks = append(j.tracks, t), append(s.tracks, t)
	t.task.rerank()
	return t
}

// plan does whatever the task needs now. Nothing is fired until the ledger is known to be the service's and to have
// this dispatcher's definition, or a dispatcher with an old list would fire instants that an edit has taken away.
func (t *track) plan() {
	a := &t.task
	a.intent = lazy[intent]{}
	if !slices.Contains(a.job.tracks, t) {
		return
	}
	if len(t.offers.get()) > 0 {
		t.offers.edit().advance(a, &t.view)
	}
	switch responsible := func() bool { return a.responsible(t.view.hasPending()) }; {
	case a.retired() && (a.broadcast || !responsible()):
		t.end()
	case a.retired() && a.due(max(a.job.seenAt, a.svc.syncer.listedAt)+retireWithin) && !hasDeferred(&t.scheduled):
		a.svc.syncer.listed = false // if the service comes back it must hear of the move, or it fires the task's timers still
		t.end()
	case a.broadcast:
		t.broadcast.advance(a)
	case !responsible() && len(t.offers.get()) > 0: // they need the view
	case !responsible():
		if t.forget(); a.level() == Minimal { // those ranked before see to the runs until now
			t.agreement.floor = none
		}
	case a.job.latest().timetable == hidden:
		a.log(slog.LevelError, "hidden", "the task's runs wait", "reason", a.flows.waiting(a.job))
	case !a.svc.pool.reachable() || !a.svc.ledger.sure() || !t.agree():
	case !a.stopped() && a.blocked():
		t.advanceRequested()
	case !t.scheduled.skipMisfires():
		if a.hasTurn && t.requested.get().isOldest() {
			t.advanceRequested()
		}
		if atEnd := t.scheduled.advance(t.requested.get().queuedAt()); atEnd {
			if done := t.scheduled.settleLast(); done {
				t.end()
			}
			t.scheduled.pace()
			t.rereadIdle()
		}
		t.advanceRequested()
		if a.level() == Full && t.anyRun((*run).holdsUp) {
			t.scheduled.keepWaiting()
		}
	}
}

// agree reports whether the ledger has this dispatcher's definition of the task, and otherwise sees to it.
func (t *track) agree() bool {
	a, v := &t.task, &t.view
	if a.level() == Minimal {
		t.agreement.standIn(a, v, t.scheduled.settled())
		if v.state == nil {
			v.state, t.scheduled.cursor = &ledgerState{}, v.line[0].since
		}
		return true
	}
	if v.state == nil || v.state.stale {
		a.ask(a.now)
		return false
	}
	a.job.followZone()
	agreed, gone := t.agreement.reach(a, v)
	if gone {
		t.end()
	}
	return agreed
}

func (t *track) advanceRequested() {
	if p := t.view.pending.get(); p.unread || len(p.done) > 0 {
		t.task.ask(t.task.now)
	}
	if len(t.requested.get().runs) > 0 {
		t.requested.edit().advance()
	}
	if len(t.requested.get().followUps) > 0 {
		t.requested.edit().advanceFollowUps()
	}
}

func (t *track) anyRun(test func(*run) bool) bool {
	return t.scheduled.open.any(test) || t.requested.get().runs.any(test)
}

// answered takes in the reply to a trigger. It is only logged if its run has been closed or dropped since.
func (t *track) answered(request *Request, reply Reply) {
	t.task.touch()
	if t.broadcast != nil {
		t.broadcast.answered(&t.task, request, reply)
		return
	}
	open := t.scheduled.open
	if request.part != "" {
		open = t.requested.get().runs
	}
	r, s := open.addressee(request)
	if a := reply.Answer; a != nil && a.Outcome != "" {
		request.report(*a)
		if s != nil {
			t.view.delivered(request.Trigger.Position)
			if a.Status != protocol.StatusDuplicated {
				t.task.flows.noteBrought(t.task.job, r.time)
			}
			r.finished(s, request, a.Outcome)
		}
		return
	}
	if reply.Err != nil && reply.Status == 0 {
		t.task.svc.pool.distrust(request.URL, reply.Err)
	}
	if s != nil && s.sent == request && r.answered(s, request, reply) && t.view.state != nil {
		t.view.state.stale = true
	}
}

// compose returns the track's part of a sync that is sent now.
func (t *track) compose() wire.TaskSync {
	a, v, offers := &t.task, &t.view, t.offers.get()
	ask, in, done := wire.TaskSync{TaskID: a.job.id}, a.intent.get(), v.pending.get().done
	if len(offers) > 0 && v.state != nil && !v.movedFrom(a.svc.name) {
		ask.IfRevision = new(v.state.Revision)
		for _, o := range offers[:min(len(offers), offersPerSync)] {
			ask.Requests = append(ask.Requests, o.Request)
		}
	}
	// Settling may end the track, so it looks for requests that no poll has told of yet.
	ask.Pending = len(done) > 0 || (a.rank != outsider && (v.hasPending() || len(ask.Requests) > 0 || in.settle))
	ask.Done = slices.Clone(done[:min(len(done), maxDone)])
	switch {
	case v.state == nil:
	case in.report:
		t.agreement.compose(&ask, a, v, t.scheduled.settled())
	default:
		t.scheduled.compose(&ask, in)
	}
	return ask
}

// rows is about how many records the track's sync reads.
func (t *track) rows() int {
	return t.task.placement().shardTotal() * (len(t.scheduled.open) + t.view.pending.get().left + lookAheadRows/limits.MaxShards)
}

// learn takes in the ledger's answer to ask. Under a new revision the task may owe other instants, so all that was
// worked out under the old one is dropped.
func (t *track) learn(askedAt time.Duration, ask wire.TaskSync, answer *wire.SyncAnswer, state wire.TaskState) {
	a, v, old := &t.task, &t.view, t.view.state
	if ask.Report != nil {
		t.agreement.learn(ask.Report, state, answer.Now-(a.now-askedAt).Milliseconds())
		if state.NoEntry && state.Definition == ask.Report.Definition {
			a.svc.syncer.entriesAt = a.now + reportEntryAfter
		}
	}
	revised, fruitless := old == nil || old.Revision != state.Revision, false
	if revised {
		v.tellPeriods(a, state.Periods, ask.Report != nil)
		t.forget()
		v.line = a.tables.timeline(state.Periods, a.job.latest().timetable)
		a.job.keepZone(v.line)
		if kept := time.Duration(answer.Now-answer.PrunedBefore) * time.Millisecond; a.def != nil && a.def.CatchUp > kept {
			a.log(slog.LevelWarn, "retention", "catchUp is longer than the ledger's retention, which limits it", "retention", kept.Truncate(time.Minute))
		}
	} else {
		t.scheduled.learn(askedAt, ask, state.Runs)
		fruitless = (ask.Report != nil || ask.Position != nil) && state.Settled == old.Settled && state.Reached == old.Reached && state.Next == old.Next
	}
	v.learn(a.job, state, answer.Timers, askedAt)
	if ask.Pending {
		t.requested.edit().schedule = &t.scheduled
		t.requested.edit().learn(askedAt, ask.Done, state, t.agreement.foreign(a), a.job.p.Offer)
	}
	if len(t.offers.get()) > 0 {
		t.offers.edit().learn(state, answer.PrunedBefore)
	}
	undone := slices.ContainsFunc(ask.Done, func(k wire.PendingKey) bool { return slices.Contains(v.pending.get().done, k) })
	unstored := len(ask.Requests) > 0 && *ask.IfRevision == state.Revision && len(state.Stored) == 0
	if fruitless || undone || unstored || (len(t.offers.get()) > 0 && v.movedFrom(a.svc.name)) {
		a.askAfter = a.now + askAgainAfter
	}
	if len(state.Periods) > 0 {
		t.scheduled.passSettled(state.Settled, answer.PrunedBefore)
	}
	if s := ask.Skip; s != nil && old != nil && revised && state.Reached >= s.Through {
		t.scheduled.skipped(s)
	}
}

// forget drops what the track has from its ledger, so that the comparison starts afresh.
func (t *track) forget() {
	if t.view.state != nil {
		t.agreement.floor = t.scheduled.settled()
	}
	delete(t.task.svc.owners.outranked, &t.task)
	t.dropRuns()
	if t.view.hasPending() {
		t.view.pending.edit().unread = true
	}
}

func (t *track) dropRuns() {
	t.view, t.scheduled.progress = view{pending: t.view.pending}, progress{}
	if len(t.requested.get().runs) > 0 {
		t.requested.edit().runs = nil
	}
}

// leaveMinimal starts afresh with a service that has just got a ledger. That ledger knows nothing of the runs so far,
// so it must owe only those that no instance has taken.
func (t *track) leaveMinimal() {
	t.agreement.floor = t.task.ago(0)
	if r := find(t.scheduled.open, func(r *run) bool { return r.startedAt == 0 && r.any(func(s *shard) bool { return s.rounds > 0 }) }); r != nil {
		t.agreement.floor = r.time - 1
	}
	t.dropRuns()
}

// startAfresh is for another ledger, which owes only what comes now, and for one that has gone back. That one owes again
// all that it has lost, and must hear of each edit in that time.
func (t *track) startAfresh(wentBack, moved bool) {
	a, g := &t.task, &t.agreement
	// Only the first rank knows how far the old ledger got. For the others it may have run all that came due while it answered.
	unsure := moved && (a.rank != 0 || t.view.state == nil)
	for _, r := range slices.Concat(t.scheduled.open, t.requested.get().runs) {
		r.release()
	}
	if t.forget(); wentBack {
		g.floor, g.reported = 0, a.job.version-2
	} else if unsure {
		g.floor = max(g.floor, a.svc.instant(min(a.svc.ledger.heardAt+pollEvery, a.now)))
	}
}

func (t *track) end() {
	t.forget()
	t.task.svc.leave(t)
	t.task.job.tracks = without(t.task.job.tracks, t)
	t.task.job.dropIfDone()
}
