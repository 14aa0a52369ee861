package planner

import (
	"slices"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// fullTimeout is the 10 s for which an executor holds a request, and a margin.
	fullTimeout      = 13 * time.Second
	probeShardsEvery = 500 * time.Millisecond
)

// run is a run that is due and has no outcome, with all its shards.
type run struct {
	time int64
	// request is set for a run outside the schedule, and offered if it was this dispatcher that stored it.
	request *wire.Request
	offered bool
	// startedAt is when its first attempt started, or 0 if none is known of. From then on total is fixed.
	startedAt int64
	total     int
	// shards are those that have no outcome, in order.
	shards []*shard
	// turn is its place in the round robin.
	turn uint64
	// answered: one of this dispatcher's requests has brought a shard's outcome.
	answered bool
	// probeAt, if set, is when the next shard may go. One was turned away for a reason that holds for all of them, so
	// they go one at a time until one gets through.
	probeAt time.Duration
	// fullAt is when it was last seen with no room for another shard. Those that wait are not late before.
	fullAt time.Duration
}

type shard struct {
	index int
	// owned: this dispatcher sends it, at sendAt. Otherwise it looks at the ledger, at lookAt.
	owned          bool
	sendAt, lookAt time.Duration
	// changedAt is the time of the last answer about it. A look that was asked for before is out of date.
	changedAt time.Duration
	flight    *Request
	// running: it was last seen with a live attempt.
	running bool
	// crowdedOut: it waits for room, at the executors or among the service's triggers, and that is no misfire.
	crowdedOut bool

	// tried are the instances that have not taken it in this round, and rounds counts the rounds. avoid is where it
	// failed last, and stay where it is running.
	tried           []string
	rounds, bounces int
	avoid, stay     string
	// failures is how many tries it has used up, and last is the dispatcher that asked for its last attempt.
	failures int
	last     string
}

func (r *run) part() string {
	if r.request == nil {
		return ""
	}
	return r.request.Part
}

// due is the instant from which the run is late.
func (r *run) due() int64 {
	if r.request == nil {
		return r.time
	}
	return max(r.time, r.request.Since)
}

func (r *run) any(test func(*shard) bool) bool { return slices.ContainsFunc(r.shards, test) }

func (r *run) flying() bool { return r.any(func(s *shard) bool { return s.flight != nil }) }

func (r *run) crowdedOut() bool { return r.any(func(s *shard) bool { return s.crowdedOut }) }

// holdBack has the run's other shards wait as long as one that was turned away.
func (r *run) holdBack(s *shard, now time.Duration) {
	if r.total > 1 && s.sendAt > now {
		r.probeAt = s.sendAt
	}
}

func (t *track) batchID(r *run) string {
	return protocol.BatchID{TaskID: t.job.id, TriggerTime: r.time, Part: r.part()}.String()
}

func (t *track) find(instant int64, part string) *run {
	runs := t.open
	if part != "" {
		runs = t.requested
	}
	if i := slices.IndexFunc(runs, func(r *run) bool { return r.time == instant && r.part() == part }); i >= 0 {
		return runs[i]
	}
	return nil
}

// totalOf is the number of shards for a run that has not started. A retry keeps that of the run which it retries.
func (t *track) totalOf(r *run) int {
	if r.request != nil && r.request.ShardTotal > 0 {
		return r.request.ShardTotal
	}
	return t.shardTotal()
}

// deal gives a run that many shards, if it has another number.
func (t *track) deal(r *run, total int) {
	if r.total == total {
		return
	}
	t.releaseAll(r)
	r.total, r.shards = total, make([]*shard, total)
	for i := range r.shards {
		s := &shard{index: i}
		delay := t.delayFor(r, s)
		s.lookAt = t.svc.when(r.due()) + delay
		missing := r.request == nil && r.time <= t.read && t.askedAt >= s.lookAt
		s.owned = r.startedAt == 0 && (delay == 0 || missing || t.svc.level == Minimal)
		r.shards[i] = s
	}
}

func (t *track) releaseAll(r *run) {
	for _, s := range r.shards {
		if s.flight != nil { // its answer may never come
			t.svc.release(s.flight)
		}
	}
}

// finish drops a shard that has its outcome.
func (t *track) finish(r *run, s *shard) {
	if s.flight != nil {
		t.svc.release(s.flight)
	}
	if r.shards = slices.DeleteFunc(r.shards, func(x *shard) bool { return x == s }); len(r.shards) == 0 {
		t.sawEnd(r)
		t.close(r)
	}
}

func (t *track) close(r *run) {
	t.releaseAll(r)
	r.shards = nil
	t.open = slices.DeleteFunc(t.open, func(x *run) bool { return x == r })
	t.requested = slices.DeleteFunc(t.requested, func(x *run) bool { return x == r })
	if r.request != nil {
		t.pending.edit().finish(wire.PendingKey{TriggerTime: r.time, Part: r.part()})
		t.passTurn(r)
	}
	if r.answered && len(t.def.Children) > 0 {
		t.lookPending()
	}
}

// tend does whatever an open run needs now.
func (t *track) tend(r *run) {
	if t.find(r.time, r.part()) != r { // skipped with an earlier one
		return
	}
	fresh := r.startedAt == 0 && !r.flying()
	if fresh {
		t.deal(r, t.totalOf(r))
		if r.any(func(s *shard) bool { return s.owned }) && t.excused(r) {
			return
		}
	}
	room := t.parallel(r)
	for _, s := range r.shards {
		if s.flight != nil || s.running || s.stay != "" {
			room--
		}
	}
	halted := false
	for _, s := range slices.Clone(r.shards) {
		switch {
		case s.flight != nil || !s.owned:
			if t.svc.level == Full {
				t.ask(s.lookAt)
			}
		case !fresh && t.halted(r) && s.stay == "":
			if halted = true; t.svc.level == Minimal {
				t.finish(r, s)
			}
		case !t.due(s.sendAt):
		case (s.stay != "" || (room > 0 && t.due(r.probeAt))) && !t.blocked():
			t.send(r, s)
			room--
		}
	}
	if halted && r.startedAt != 0 && t.svc.level == Full {
		t.halt(r)
	}
}

func (t *track) send(r *run, s *shard) {
	if !t.svc.admit(t) {
		s.crowdedOut = true
		return
	}
	if r.probeAt != 0 && s.stay == "" {
		r.probeAt = t.p.now + probeShardsEvery
	}
	trigger := t.trigger(r.time)
	trigger.Narrow(r.part(), s.index, r.total)
	if t.def.Mode == task.ModeSharding {
		trigger.RetryCount++ // for the attempt on the next instance
	}
	if r.request != nil {
		trigger.Overlap = t.overlapOf(r)
		if trigger.Parent = r.request.Parent; r.request.Params != nil {
			trigger.Params = r.request.Params
		}
	}
	request := &Request{Trigger: trigger, Timeout: fullTimeout, svc: t.svc, sentAt: t.p.now, tracks: []*track{t}, part: r.part(),
		era: t.svc.ledger.era, counted: true}
	request.URL, trigger.Elsewhere = t.pick(r, s)
	if t.svc.level == Full {
		trigger.Position, trigger.Wait = t.position(t.svc.instant(t.p.now)), request.URL == s.stay
		trigger.Placement, trigger.InDoubt = t.placementBehind(r, s), t.inDoubt(r.due())
		s.lookAt = t.svc.nextSecond(t.p.now + hungAfter - time.Second/2)
		t.ask(s.lookAt)
	} else {
		trigger.Overlap, request.Timeout = task.OverlapAllow, t.def.Timeout
	}
	s.flight, s.stay = request, ""
	t.p.requests = append(t.p.requests, request)
}

func (t *track) trigger(instant int64) *protocol.Trigger {
	trigger := protocol.NewTrigger(*t.def, instant)
	trigger.Env, trigger.Caller = t.p.cfg.Env, t.p.cfg.Self.ID
	return &trigger
}
