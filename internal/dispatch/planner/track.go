package planner

import (
	"slices"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
)

const (
	// A backlog is derived from the schedule; only this many of a task's runs are held in memory at once.
	maxOpen      = 250
	maxUnstarted = 16
	// retireWithin is how long a task that has left a service keeps trying to settle with it.
	retireWithin = 24 * time.Hour
)

// track compares one task's schedule with one ledger.
type track struct {
	p   *Planner
	job *job
	svc *service
	// def is the task's last definition for this service, or nil if this dispatcher never saw one.
	def *task.Task

	// cast is set, and the rest of the track unused, for a task that is broadcast.
	cast *cast
	rank int

	wake  time.Duration
	place int
	// crowded: it waits for a place among the service's triggers. called: its turn has come. asking: a sync is queued
	// or under way.
	crowded, called, asking bool
	// named: it has told the ledger which list the task is from.
	named bool
	turn  uint64
	// overruns counts the runs in a row that were opened while an earlier one had no outcome.
	overruns int
	// reported is the version of the job that the ledger has heard of, and reporting the one last sent.
	reported, reporting int
	// floor is how far the task was settled when the view was last dropped; none if others have seen to it since.
	// Nothing before it is reported to a ledger, or sent to a service that has none.
	floor int64

	// askAfter spaces out the syncs that change nothing.
	askAfter time.Duration
	intent   rare[intent]
	// judgeAfter leaves time to deliver the run that a misfire policy has spared.
	judgeAfter time.Duration

	// retiredAt is when the ledger was first seen to know that the task has left this service, or 0.
	retiredAt int64
	// hindrance is the last thing that kept its runs from a service that was up.
	hindrance *wire.Span
	offers    []Offer
	pending   rare[pending]
	view
}

// standing is the part of a [wire.TaskState] that is kept for every task.
type standing struct {
	Definition, List                                                string
	Revision, ConfirmedAt, StoredAt, Settled, Reached, Latest, Next int64
}

// view is what the track knows of its ledger.
type view struct {
	// state is the ledger's last word; nil before the first.
	state *standing
	// askedAt is when that word was asked for, and stale says that the ledger has moved on since.
	askedAt time.Duration
	stale   bool
	line    timeline

	// Every instant up to cursor has an outcome or is in open. Those after it, up to read, have been read, and
	// ahead holds the records among them.
	cursor, read int64
	open         []*run
	ahead        []wire.RunState
	// lastEnded is the scheduled run whose outcome it learnt of last.
	lastEnded int64
	// requested are the earliest of the runs outside the schedule that have no outcome.
	requested []*run
}

func (t *track) plan() {
	t.intent = rare[intent]{}
	if !slices.Contains(t.job.tracks, t) {
		return
	}
	t.tendOffers()
	switch {
	case t.cast != nil:
		t.broadcast()
	case t.retired() && (!t.responsible() || t.due(t.job.seenAt+retireWithin)):
		t.end()
	case !t.responsible() && len(t.offers) > 0: // they need the view
	case !t.responsible():
		t.forget()
		if t.svc.level == Minimal { // those ranked before see to the runs until now
			t.floor = none
		}
	case !t.svc.reachable() || !t.svc.sure() || !t.agree():
	case !t.stopped() && t.blocked():
		t.tendRequested()
	case !t.judge():
		if t.called && t.requestIsOldest() {
			t.tendRequested()
		}
		for _, r := range slices.Clone(t.open) {
			t.tend(r)
		}
		t.walk()
		t.tendRequested()
		t.keepWaiting()
	}
}

// settled is the instant up to which every run has an outcome.
func (t *track) settled() int64 {
	if len(t.open) > 0 {
		return t.open[0].time - 1
	}
	return t.cursor
}

// retired says that the task was removed, or moved to another service, or into or out of broadcast mode.
func (t *track) retired() bool {
	def := t.job.def
	return def == nil || def.ExecutorService != t.svc.name || (def.Mode == task.ModeBroadcast) != (t.cast != nil)
}

// stopped says that no attempt is to start but the first of a run that had only just come due.
func (t *track) stopped() bool { return t.def == nil || (t.job.definition == off && t.cast == nil) }

// horizon is the last instant that can be this track's business.
func (t *track) horizon() int64 {
	switch {
	case !t.retired() && !t.stopped():
		return none
	case len(t.line) == 0:
		return 0
	}
	return t.line.begun()
}

// conclude closes the account of a task that fires here no more, once its last run has an outcome.
func (t *track) conclude() {
	horizon := t.horizon()
	if horizon == none || len(t.open) > 0 || t.pending.get().any() {
		return
	}
	t.cursor = max(t.cursor, horizon)
	switch {
	case t.svc.level == Full && t.state.Settled < horizon:
		t.intent.edit().settle = true
		t.ask(t.p.now)
	case t.retired():
		t.end()
	}
}

// forget drops the view, so that the comparison starts afresh.
func (t *track) forget() {
	if t.state != nil {
		t.floor = t.settled()
	}
	delete(t.svc.owners.outranked, t)
	if t.view = (view{}); t.pending.get().any() {
		t.pending.edit().unread = true
	}
}

// leaveMinimal starts afresh with a service that has just got a ledger. That ledger knows nothing of the runs so far,
// so it must owe only those that no instance has taken.
func (t *track) leaveMinimal() {
	floor := t.svc.instant(t.p.now)
	if i := slices.IndexFunc(t.open, func(r *run) bool { return r.startedAt == 0 && r.any(func(s *shard) bool { return s.rounds > 0 }) }); i >= 0 {
		floor = t.open[i].time - 1
	}
	t.view, t.floor = view{}, floor
}

func (t *track) end() {
	t.forget()
	delete(t.svc.tracks, t)
	t.job.tracks = slices.DeleteFunc(t.job.tracks, func(x *track) bool { return x == t })
	t.job.dropIfDone()
}
