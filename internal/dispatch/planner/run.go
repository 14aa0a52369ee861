package planner

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/dispatch/flow"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// fullTimeout is the 10 s for which an executor holds a request, and a margin.
	fullTimeout      = 13 * time.Second
	probeShardsEvery = 500 * time.Millisecond
	// hungAfter is how long a request may go unanswered with no attempt in the ledger to show for it.
	hungAfter = 2 * time.Second
)

var errHung = errors.New("it has neither answered a request nor started the run")

// run is a run that is due and has no outcome. Each of its shards is sent, or watched in the ledger, until it has one.
// Sending a shard twice is safe, because the ledger lets one attempt commit. Dropping one on a guess would lose it.
type run struct {
	task  *assignment
	owner runOwner
	time  int64
	// request is set for a run outside the schedule, and offered if it was this dispatcher that stored it.
	request *wire.Request
	offered bool
	// broughtOutcome: one of this dispatcher's requests has brought a shard's outcome.
	broughtOutcome bool
	// startedAt is when its first attempt started, or 0 if none is known of. From then on total is fixed.
	startedAt int64
	total     int
	// shards are those that have no outcome, in order.
	shards []*shard
	// turn is its place in the round robin.
	turn uint64
	// probeAt, if set, is when the next shard may go. One was turned away for a reason that holds for all of them, so
	// they go one at a time until one gets through.
	probeAt time.Duration
	// fullAt is when it was last seen with no room for another shard. Those that wait are not late before.
	fullAt time.Duration
	// wait is for a step of a workflow.
	wait lazy[wait]
}

// runOwner is the part that holds a run: [scheduled] or [requested].
type runOwner interface {
	// skips reports whether a run that has not started must not, and then has that recorded.
	skips(r *run) bool
	// skipHeld has a step's run recorded as skipped by the verdict of its gate.
	skipHeld(r *run, g *gate)
	// wasMissing says that the ledger had no record of the run when it was read, at that time or later.
	wasMissing(r *run, at time.Duration) bool
	// complete adds to a trigger what only the owner knows.
	complete(r *run, trigger *protocol.Trigger)
	// cancel has the ledger cancel the shards that are not at work.
	cancel(r *run)
	// closed drops a run that needs nothing more.
	closed(r *run, sawOutcome bool)
}

type shard struct {
	index int
	// owned: this dispatcher sends it, at sendAt. Otherwise it looks at the ledger, at lookAt.
	owned          bool
	sendAt, lookAt time.Duration
	// changedAt is the time of the last answer about it. A look that was asked for before is out of date.
	changedAt time.Duration
	sent      *Request
	// running: it was last seen with a live attempt.
	running bool
	// noRoom: it waits for room, at the executors, under its limit or among the service's triggers, and that is no misfire.
	noRoom bool

	// tried are the instances that have not taken it in this round, and rounds counts the rounds. avoid is where it
	// failed last, and stay where it is running.
	tried           []string
	rounds, bounces int
	avoid, stay     string
	// failures is how many tries it has used up, and last is the dispatcher that asked for its last attempt.
	failures int
	last     string
}

func (s *shard) inFlight() bool { return s.sent != nil }

type runs []*run

func (rs runs) any(test func(*run) bool) bool { return slices.ContainsFunc(rs, test) }

func (rs runs) find(instant int64, part string) *run {
	return find(rs, func(r *run) bool { return r.time == instant && r.part() == part })
}

// addressee returns the shard that a trigger was for, if that is still open. Under another ledger or another total, the
// same index is another shard, and an answer would close work that has not been done.
func (rs runs) addressee(request *Request) (*run, *shard) {
	r := rs.find(request.Trigger.TriggerTime, request.part)
	if r == nil || request.generation != request.svc.ledger.generation || r.total != request.Trigger.ShardTotal {
		return nil, nil
	}
	return r, find(r.shards, func(s *shard) bool { return s.index == request.Trigger.ShardIndex })
}

func (r *run) part() string {
	if r.request == nil {
		return ""
	}
	return r.request.Part
}

func (r *run) batchID() string { return r.task.batchID(r.time, r.part()) }

// due is the instant from which the run is late.
func (r *run) due() int64 {
	if r.request == nil {
		return max(startOf(r), r.wait.get().readyAt)
	}
	return max(startOf(r), r.request.Since, r.wait.get().readyAt)
}

// earliest is the first instant at which the run may have been started. Unlike due, it does not go by the end of a parent
// or an upstream run: a ledger that has gone back may have lost that run too, which is then made again and ends anew.
func (r *run) earliest() int64 {
	if r.request != nil && r.makesUp() {
		return max(startOf(r), r.request.Since) // somebody has asked for a past instant
	}
	return startOf(r)
}

func (r *run) any(test func(*shard) bool) bool { return slices.ContainsFunc(r.shards, test) }

// unsent says that no attempt is known of, or may be starting.
func (r *run) unsent() bool { return r.startedAt == 0 && !r.any((*shard).inFlight) }

func (r *run) waitsForRoom() bool { return r.any(func(s *shard) bool { return s.noRoom }) }

// holdsUp says that the runs after it wait their turn, and have not misfired.
func (r *run) holdsUp() bool { return r.startedAt != 0 || r.waitsForRoom() || r.waits() }

// worksElsewhere says that the run has a live attempt whose end this dispatcher will not be told of.
func (r *run) worksElsewhere() bool {
	return r.any(func(s *shard) bool { return s.running && s.sent == nil })
}

// leavesChildren says that runs are to be requested at once. The steps of a schedule have their own instants.
func (r *run) leavesChildren() bool {
	return r.broughtOutcome && (len(r.task.def.Children) > 0 || (leavesSteps(r.task, r.part()) && (r.request != nil || r.task.def.FixedDelay > 0)))
}

// makesUp says that a requested run does the work of a past one, or is the child of a run that does.
func (r *run) makesUp() bool {
	return wire.KindOf(r.part()).MakesUp() || (r.request.Parent != nil && wire.KindOfRun(r.request.Parent.BatchID).MakesUp())
}

// halted says that the run is to get no further attempt. A task that is only disabled still runs when somebody asks for it.
func (r *run) halted() bool {
	a, asked := r.task, r.request != nil && !flow.Follows(r.part()) && (r.request.Parent == nil || wire.KindOf(r.part()).MakesUp())
	return a.stopped() && (!asked || a.def == nil || a.job.def == nil || a.job.def.Mode == task.ModeBroadcast)
}

// delayFor is how long this dispatcher leaves a shard's next attempt to others.
func (r *run) delayFor(s *shard) time.Duration {
	switch {
	case r.task.svc.pool.local:
		return time.Duration(r.task.placement().placeAmongReplicas(r, s)) * standbyStep
	case r.offered && r.wait.get().gate == nil, r.wait.get().brought:
		return 0
	}
	return r.task.delay()
}

// plannedTotal is the number of shards for a run that has not started. A retry keeps that of the run which it retries.
func (r *run) plannedTotal() int {
	if r.request != nil && r.request.ShardTotal > 0 {
		return r.request.ShardTotal
	}
	return r.task.placement().shardTotal()
}

// split gives the run that many shards, if it has another number.
func (r *run) split(total int) {
	if r.total == total {
		return
	}
	r.release()
	r.total, r.shards = total, make([]*shard, total)
	for i := range r.shards {
		s := &shard{index: i}
		delay := r.delayFor(s)
		r.shards[i], s.lookAt = s, r.task.svc.when(r.due())+delay
		s.owned = r.startedAt == 0 && (delay == 0 || r.owner.wasMissing(r, s.lookAt) || r.task.level() == Minimal)
	}
}

// release gives back the places of its triggers, whose answers may never come.
func (r *run) release() {
	for _, s := range r.shards {
		r.task.svc.triggers.release(s.sent)
	}
}

// finish drops a shard that has its outcome.
func (r *run) finish(s *shard) {
	r.task.svc.triggers.release(s.sent)
	limitOf(r).leave(r, s, true)
	if r.shards = without(r.shards, s); len(r.shards) == 0 {
		r.close(true)
	}
}

func (r *run) close(sawOutcome bool) {
	r.release()
	for _, s := range r.shards {
		limitOf(r).leave(r, s, r.startedAt != 0)
	}
	r.shards = nil
	r.task.flows.noteChange(r.task.job)
	r.owner.closed(r, sawOutcome)
}

// advance does whatever the run needs now.
func (r *run) advance() {
	a, unsent := r.task, r.unsent()
	if r.waits() {
		return
	}
	if unsent {
		if r.split(r.plannedTotal()); r.any(func(s *shard) bool { return s.owned }) && r.owner.skips(r) {
			return
		}
	}
	room, halted := a.placement().parallel(r), false
	for _, s := range r.shards {
		if s.sent != nil || s.running || s.stay != "" {
			room--
		}
	}
	for _, s := range slices.Clone(r.shards) {
		switch {
		case s.sent != nil || !s.owned:
			if a.level() == Full {
				a.ask(s.lookAt)
			}
		case !unsent && r.halted() && s.stay == "":
			if halted = true; a.level() == Minimal {
				r.finish(s)
			}
		case !a.due(s.sendAt):
		case (s.stay != "" || (room > 0 && a.due(r.probeAt))) && !a.blocked() && r.passes():
			r.send(s)
			room--
		}
	}
	if halted && r.startedAt != 0 && a.level() == Full {
		r.owner.cancel(r)
	}
}

func (r *run) send(s *shard) {
	a := r.task
	if !limitOf(r).admit(r, s) || !a.svc.triggers.admit(&a.ticket) {
		s.noRoom = true
		return
	}
	if r.probeAt != 0 && s.stay == "" {
		r.probeAt = a.now + probeShardsEvery
	}
	if r.turn == 0 {
		a.turn++
		r.turn = uint64(a.turn)
	}
	request := a.trigger(r.time, fullTimeout)
	trigger := request.Trigger
	trigger.Narrow(r.part(), s.index, r.total)
	if a.def.Mode == task.ModeSharding {
		trigger.RetryCount++ // for the attempt on the next instance
	}
	if trigger.Upstream = r.wait.get().upstream; leavesSteps(r.task, r.part()) {
		trigger.Children = append(slices.Clip(trigger.Children), wire.AfterChild)
	}
	if start := startOf(r); start != r.time {
		trigger.DueAt = start
	}
	r.owner.complete(r, trigger)
	request.URL, trigger.Elsewhere = a.placement().pick(r, s)
	if a.level() == Full {
		trigger.Wait, trigger.Placement, trigger.InDoubt = request.URL == s.stay, a.placement().behindBridge(r, s), a.svc.ledger.inDoubt(r.earliest())
		s.lookAt = a.svc.nextSecond(a.now + hungAfter - time.Second/2)
		a.ask(s.lookAt)
	} else {
		trigger.Overlap, request.Timeout = task.OverlapAllow, a.def.Timeout
	}
	request.part, request.counted, s.sent, s.stay = r.part(), true, request, ""
}

// observe takes in what a look that was asked for at askedAt found of the run; record is nil if it found nothing.
func (r *run) observe(record *wire.RunState, askedAt time.Duration) {
	var states []wire.ShardState
	switch {
	case record == nil && r.total == 0:
		r.split(r.plannedTotal())
	case record == nil:
	case record.Outcome != "":
		r.close(true)
		return
	default:
		if r.startedAt == 0 && record.StartedAt != 0 { // a retry has the records of carried shards before it starts
			r.probeAt = 0
		}
		r.startedAt, states = cmp.Or(record.StartedAt, r.startedAt), record.Shards
		r.split(record.ShardTotal)
		if len(filter(states, func(s wire.ShardState) bool { return s.Running })) >= r.task.placement().parallel(r) {
			r.fullAt = max(r.fullAt, askedAt)
		}
	}
	for _, s := range slices.Clone(r.shards) {
		var state wire.ShardState
		if i, found := slices.BinarySearchFunc(states, s.index, func(x wire.ShardState, index int) int { return cmp.Compare(x.Index, index) }); found {
			state = states[i]
		}
		if state.Outcome != "" {
			r.finish(s)
		} else {
			r.observeShard(s, state, askedAt)
		}
	}
}

// observeShard decides who sends the shard next. A standby takes it only on a look that was made after its delay: an
// earlier one may have missed the first rank's attempt, and every standby would send every run.
func (r *run) observeShard(s *shard, state wire.ShardState, askedAt time.Duration) {
	if askedAt >= s.changedAt {
		s.running, s.failures, s.last = state.Running, state.Failures, state.Caller
	}
	svc, delay := r.task.svc, r.delayFor(s)
	s.lookAt = max(svc.nextSecond(askedAt), svc.when(r.due())+delay)
	dueAt := svc.when(max(r.due(), r.startedAt, state.RetryAt))
	if state.Caller == "" && s.sent == nil { // it has had no attempt
		dueAt = max(dueAt, r.fullAt)
	}
	switch {
	case askedAt < s.changedAt:
	case s.running && s.sent != nil:
		svc.triggers.release(s.sent)
		s.lookAt += hungAfter // the answer will come by itself, unless its executor freezes
	case s.running:
		s.owned, s.stay = false, ""
	case s.sent != nil:
		if askedAt >= max(s.sent.sentAt, dueAt)+hungAfter-time.Second/2 {
			svc.triggers.release(s.sent)
			r.task.placement().steerRound(s, s.sent.URL, errHung)
			s.sent, s.noRoom = nil, false
		}
	case s.owned && (!svc.pool.local || askedAt >= dueAt+delay):
	case delay == 0 || askedAt >= dueAt+delay || r.halted():
		s.owned, s.sendAt = true, dueAt
	default:
		s.owned, s.lookAt = false, max(s.lookAt, min(dueAt+delay, askedAt+svc.cfg.MisfireAfter/6))
	}
}
