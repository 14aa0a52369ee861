package planner

import (
	"errors"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/routing"
	"github.com/nacron/nacron/pkg/protocol"
	"github.com/nacron/nacron/pkg/task"
)

const (
	// fullTimeout is the 10 s for which an executor holds a request, and a margin.
	fullTimeout = 13 * time.Second
	// hungAfter is how long a request may go unanswered with no attempt in the ledger to show for it.
	hungAfter = 2 * time.Second
	// maxBounces stops two URLs of one executor from sending a retry back and forth.
	maxBounces = 4
)

var errHung = errors.New("it has neither answered a request nor started the run")

// run is a run that is due and has no outcome.
type run struct {
	time int64
	// startedAt is when its first attempt started, or 0 if none is known of.
	startedAt int64
	// owned: this dispatcher sends it, at sendAt. Otherwise it looks at the ledger, at lookAt.
	owned          bool
	sendAt, lookAt time.Duration
	// changedAt is the time of the last answer about it. A look that was asked for before is out of date.
	changedAt time.Duration
	flight    *Request
	// crowdedOut: it waits for room, at the executors or among the service's triggers, and that is no misfire.
	crowdedOut bool

	// turn is its place in the round robin. tried are the instances that have not taken it in this round, and
	// rounds counts the rounds. avoid is where it failed last, and stay where it is running.
	turn            uint64
	tried           []string
	rounds, bounces int
	avoid, stay     string
	// failures are counted here for a service with no ledger.
	failures int
}

func (t *track) find(instant int64) *run {
	if i := slices.IndexFunc(t.open, func(r *run) bool { return r.time == instant }); i >= 0 {
		return t.open[i]
	}
	return nil
}

func (t *track) close(r *run) {
	if r.flight != nil { // its answer may never come
		t.svc.release(r.flight)
	}
	t.open = slices.DeleteFunc(t.open, func(x *run) bool { return x == r })
}

// tend does whatever an open run needs now.
func (t *track) tend(r *run) {
	switch {
	case t.find(r.time) == nil: // skipped with an earlier one
	case r.flight != nil || !r.owned:
		if t.svc.level == Full {
			t.ask(r.lookAt)
		}
	case r.startedAt == 0:
		if _, period := t.line.next(r.time - 1); (period == nil || !t.excuse(r.time, period, r.crowdedOut)) && t.due(r.sendAt) {
			t.send(r)
		}
	case !t.stopped() || r.stay != "":
		if t.due(r.sendAt) {
			t.send(r)
		}
	case t.svc.level == Full:
		t.intent.cancel = append(t.intent.cancel, r.time)
		t.ask(t.p.now)
	default:
		t.close(r)
	}
}

func (t *track) send(r *run) {
	if !t.svc.admit(t) {
		r.crowdedOut = true
		return
	}
	trigger := protocol.NewTrigger(*t.def, r.time)
	trigger.Env, trigger.Caller = t.p.cfg.Env, t.p.cfg.Self.ID
	request := &Request{Trigger: &trigger, Timeout: fullTimeout, svc: t.svc, sentAt: t.p.now, tracks: []*track{t}, counted: true}
	request.URL, trigger.Elsewhere = t.pick(r)
	if t.svc.level == Full {
		trigger.Position, trigger.Wait = t.position(t.svc.instant(t.p.now)), request.URL == r.stay
		r.lookAt = t.svc.nextSecond(t.p.now + hungAfter - time.Second/2)
		t.ask(r.lookAt)
	} else {
		trigger.Overlap, request.Timeout = task.OverlapAllow, t.def.Timeout
	}
	r.flight, r.stay = request, ""
	t.p.requests = append(t.p.requests, request)
}

// pick returns the instance for a run's next request, and whether another trusted one is left to try.
func (t *track) pick(r *run) (url string, elsewhere bool) {
	targets, trusted := t.svc.targets(r.tried)
	if len(targets) == 0 {
		r.tried = nil
		targets, trusted = t.svc.targets(nil)
	}
	elsewhere = trusted && len(targets) > 1 && r.bounces < maxBounces
	if r.stay != "" {
		return r.stay, elsewhere
	}
	if len(targets) > 1 {
		targets = slices.DeleteFunc(targets, func(x routing.Target) bool { return x.URL == r.avoid })
	}
	if r.turn == 0 {
		t.turn++
		r.turn = t.turn
	}
	return targets[routing.Pick(t.def.Route, t.job.id, r.turn, targets, t.p.random)].URL, elsewhere
}

// observe takes in what a look that was asked for at askedAt found of a run; record is nil if it found nothing.
func (t *track) observe(r *run, record *protocol.RunState, askedAt time.Duration) {
	r.lookAt = max(t.svc.nextSecond(askedAt), t.svc.when(r.time)+t.delay())
	dueAt := t.svc.when(r.time)
	if record != nil {
		if record.Outcome != "" {
			t.close(r)
			return
		}
		r.startedAt, dueAt = record.StartedAt, t.svc.when(max(record.Shards[0].RetryAt, record.StartedAt))
	}
	switch {
	case askedAt < r.changedAt:
	case record != nil && record.Shards[0].Running && r.flight != nil:
		t.svc.release(r.flight)
		r.lookAt += hungAfter // the answer will come by itself, unless its executor freezes
	case record != nil && record.Shards[0].Running:
		r.owned = false
	case r.flight != nil:
		if askedAt >= max(r.flight.sentAt, dueAt)+hungAfter-time.Second/2 {
			t.svc.release(r.flight)
			t.svc.distrust(r.flight.URL, errHung)
			t.tryAnother(r, r.flight.URL)
			r.flight, r.crowdedOut = nil, false
		}
	case r.owned:
	case t.delay() == 0 || askedAt >= dueAt+t.delay() || t.stopped():
		r.owned, r.sendAt = true, dueAt
	default:
		r.lookAt = max(r.lookAt, min(dueAt+t.delay(), askedAt+t.p.cfg.MisfireAfter/6))
	}
}

// tryAnother has a run that was not started sent to the next instance, after a pause if none is left.
func (t *track) tryAnother(r *run, url string) {
	r.tried, r.sendAt = append(r.tried, url), t.p.now
	// A suspect is worth a try only when nothing else is left: one that hangs would cost seconds.
	_, anyTrusted := t.svc.targets(nil)
	if targets, trusted := t.svc.targets(r.tried); len(targets) == 0 || (anyTrusted && !trusted) {
		r.tried, r.sendAt = nil, t.p.now+pause(r.rounds)
		r.rounds++
	}
}
