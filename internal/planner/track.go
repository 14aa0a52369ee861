package planner

import (
	"slices"
	"time"

	"github.com/nacron/nacron/pkg/protocol"
	"github.com/nacron/nacron/pkg/task"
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

	wake    time.Duration
	place   int
	crowded bool
	turn    uint64
	// overruns counts the runs in a row that were opened while an earlier one had no outcome.
	overruns int
	// reported is the version of the job that the ledger has heard of, and reporting the one last sent.
	reported, reporting int
	// floor is how far the task was settled when the view was last dropped; none if others have seen to it since.
	// Nothing before it is reported to a ledger, or sent to a service that has none.
	floor int64

	// asking: a sync is queued or under way. askAfter spaces out those that change nothing.
	asking   bool
	askAfter time.Duration
	intent   intent
	// judgeAfter leaves time to deliver the run that a misfire policy has spared.
	judgeAfter time.Duration

	view
}

// view is what the track knows of its ledger.
type view struct {
	// state is the ledger's last word, without its runs and periods; nil before the first.
	state *protocol.TaskState
	// askedAt is when that word was asked for, and stale says that the ledger has moved on since.
	askedAt time.Duration
	stale   bool
	line    timeline

	// Every instant up to cursor has an outcome or is in open. Those after it, up to read, have been read, and
	// ahead holds the records among them.
	cursor, read int64
	open         []*run
	ahead        []protocol.RunState
}

func (t *track) plan() {
	t.intent = intent{}
	switch {
	case !slices.Contains(t.job.tracks, t):
	case t.retired() && (!t.responsible() || t.due(t.job.seenAt+retireWithin)):
		t.end()
	case !t.responsible():
		t.forget()
		if t.svc.level == Minimal { // those ranked before see to the runs until now
			t.floor = none
		}
	case !t.svc.reachable() || !t.agree() || t.judge():
	default:
		for _, r := range slices.Clone(t.open) {
			t.tend(r)
		}
		t.walk()
		t.keepWaiting()
	}
}

// walk moves the cursor over the instants that are due, and opens a run for each that the ledger does not have.
func (t *track) walk() {
	now := t.svc.instant(t.p.now)
	for t.intent.skip == nil {
		next, period := t.line.next(t.cursor)
		if next > t.horizon() {
			next = none
		}
		if len(t.ahead) > 0 && t.ahead[0].TriggerTime <= next {
			t.pass(next)
			continue
		}
		switch {
		case max(t.read, t.cursor) < min(next, now, t.state.Latest, t.horizon()):
			t.ask(t.p.now)
		case next == none:
			t.conclude()
		case !t.due(t.svc.when(next) + t.delay()):
		case t.svc.level == Full && t.delay() > 0 && (next > t.read || t.askedAt < t.svc.when(next)+t.delay()):
			t.ask(t.p.now)
		case t.excuse(next, period, false):
			if t.svc.level == Minimal && t.cursor >= next {
				continue
			}
		case t.mayOpen(next):
			if t.overruns++; len(t.open) == 0 {
				t.overruns = 0
			}
			r := &run{time: next, owned: true}
			t.cursor, t.open = next, append(t.open, r)
			t.tend(r)
			continue
		}
		return
	}
}

// pass moves the cursor over the first record that was read ahead. next is the first instant after the cursor.
func (t *track) pass(next int64) {
	record := t.ahead[0]
	t.ahead = t.ahead[1:]
	if record.Through <= t.cursor {
		return
	}
	t.cursor = record.Through
	if record.Outcome == "" && (record.Followed || record.TriggerTime == next) {
		r := &run{time: record.TriggerTime}
		t.open = append(t.open, r)
		t.observe(r, &record, t.askedAt)
		t.tend(r)
	}
}

// mayOpen applies the order that the overlap policy calls for. The ledger applies the policy itself.
func (t *track) mayOpen(next int64) bool {
	unstarted := 0
	for _, r := range t.open {
		if r.startedAt == 0 && (r.flight == nil || t.svc.level == Full) {
			unstarted++
		}
	}
	switch {
	case len(t.open) == 0:
		return true
	case len(t.open) >= maxOpen:
		return false
	case t.svc.level == Minimal || t.def.Overlap == task.OverlapAllow:
		return unstarted < maxUnstarted
	case t.def.Overlap == task.OverlapQueue:
		return false
	}
	// Skip and replace act on a run that has started. Sent any sooner, this run could overtake that one.
	previous := t.open[len(t.open)-1]
	if unstarted > 0 {
		if previous.flight != nil {
			t.ask(max(t.askedAt, previous.flight.sentAt) + 200*time.Millisecond)
		}
		return false
	}
	// A late run gets the period that it would have had, so that catching up is not taken for overlap. After two
	// in a row have used theirs up it is overlap, and giving more would keep the task late for ever.
	successor, _ := t.line.next(previous.time)
	return next >= previous.startedAt || t.overruns >= 2 || t.due(t.svc.when(previous.startedAt+successor-previous.time))
}

// settled is the instant up to which every run has an outcome.
func (t *track) settled() int64 {
	if len(t.open) > 0 {
		return t.open[0].time - 1
	}
	return t.cursor
}

// retired says that the task was removed, or moved to another service.
func (t *track) retired() bool { return t.job.def == nil || t.job.def.ExecutorService != t.svc.name }

// stopped says that no attempt is to start but the first of a run that had only just come due.
func (t *track) stopped() bool { return t.def == nil || t.job.definition == unscheduled }

// horizon is the last instant that can be this track's business.
func (t *track) horizon() int64 {
	switch {
	case !t.retired() && !t.stopped():
		return none
	case len(t.line) == 0:
		return 0
	}
	return t.line[len(t.line)-1].since
}

// conclude closes the account of a task that fires here no more, once its last run has an outcome.
func (t *track) conclude() {
	horizon := t.horizon()
	if horizon == none || len(t.open) > 0 {
		return
	}
	t.cursor = max(t.cursor, horizon)
	switch {
	case t.svc.level == Full && t.state.Settled < horizon:
		t.intent.settle = true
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
	t.view = view{}
}

// leaveMinimal starts afresh with a service that has just got a ledger. That ledger knows nothing of the runs so far,
// so it must owe only those that no instance has taken.
func (t *track) leaveMinimal() {
	floor := t.svc.instant(t.p.now)
	if i := slices.IndexFunc(t.open, func(r *run) bool { return r.rounds > 0 && r.startedAt == 0 }); i >= 0 {
		floor = t.open[i].time - 1
	}
	t.view, t.floor = view{}, floor
}

func (t *track) end() {
	t.forget()
	delete(t.svc.tracks, t)
	if t.job.tracks = slices.DeleteFunc(t.job.tracks, func(x *track) bool { return x == t }); len(t.job.tracks) == 0 {
		delete(t.p.jobs, t.job.id)
	}
}
