package planner

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/dispatch/flow"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// handOverWithin is how long other dispatchers get to request a child that this one cannot.
	handOverWithin = 5 * pollEvery
	// unknownChildFor is how long a child that is in no list waits to come back. Its ledger prunes nothing meanwhile.
	unknownChildFor = 7 * 24 * time.Hour
)

// requested owns a task's runs outside the schedule, and their order among the scheduled ones. It also requests the
// children of the runs that have succeeded.
type requested struct {
	schedule *scheduled
	// runs are the earliest that have no outcome.
	runs runs
	// madeUpAt is when a run that makes up for a past one was last seen to end.
	madeUpAt int64
	// childError says why a child could not be requested.
	childError string
	// followUps are for the runs that have ended, and have steps downstream.
	followUps []*followUp
}

// learn takes in the task's earliest pending entries. One that is not among them is done, or will be read again.
// told are those that the same sync has said are done.
func (q *requested) learn(askedAt time.Duration, told []wire.PendingKey, state wire.TaskState, foreign func(wire.Pending) bool, offer func(string, Offer)) {
	v := q.schedule.view
	p := v.pending.edit()
	known, done := slices.Clone(q.runs), p.done
	p.unread, p.left, p.done, q.childError = p.unread && p.markedAt > askedAt, 0, nil, ""
	var kept runs
	var ended []wire.Pending
	for _, entry := range state.Pending {
		if foreign(entry) {
			continue
		}
		p.left++
		finished := entry.Run != nil && entry.Run.Outcome != ""
		// A run that had ended before the ledger was asked, and has no outcome there, has lost it in a failover.
		lost := !finished && slices.Contains(told, entry.PendingKey)
		switch {
		case finished && entry.Child == wire.AfterChild && !slices.Contains(done, entry.PendingKey):
			ended = append(ended, entry)
		case (slices.Contains(done, entry.PendingKey) && !lost) || (finished && entry.Results == nil):
			v.markDone(entry.PendingKey)
		case finished:
			offer(entry.Child, q.childOffer(entry))
		case entry.Request != nil:
			r := q.runs.find(entry.TriggerTime, entry.Part)
			if r == nil {
				r = &run{task: q.schedule.task, owner: q, time: entry.TriggerTime, request: entry.Request, offered: state.Stored[entry.Part] != 0}
			}
			if r.observe(entry.Run, askedAt); len(r.shards) > 0 {
				kept = append(kept, r)
			}
		}
	}
	for _, r := range known {
		if !slices.Contains(kept, r) {
			r.release()
			q.passTurn(r)
		}
	}
	q.runs = kept
	q.learnFollowUps(ended)
	q.schedule.task.flows.noteChange(q.schedule.task.job)
}

// childOffer requests the child of a run that succeeded. Every dispatcher derives the same request, so the child runs once
// however many do this. The entry is done only when the child's ledger holds it, or a crash in between would lose the child.
func (q *requested) childOffer(entry wire.Pending) Offer {
	a := q.schedule.task
	parent := cmp.Or(entry.BatchID, a.batchID(entry.TriggerTime, entry.Part))
	request := wire.ChildRequest(parent, entry.TriggerTime, entry.Run.FinishedAt, entry.Results)
	return Offer{Request: request, Until: Never, Done: func(_ protocol.BatchID, err error) {
		attrs := []any{"taskId", a.job.id, "batchId", parent, "child", entry.Child, "error", err}
		switch waited := a.now - a.svc.when(entry.Run.FinishedAt); {
		case err == nil:
		case errors.Is(err, ErrTooOld), errors.Is(err, ErrUnknownTask) && waited > unknownChildFor:
			a.notice(slog.LevelError, "", "the child's run is dropped", attrs...)
		default:
			if waited > handOverWithin {
				q.childError = fmt.Sprintf("its child %q cannot be requested: %v", entry.Child, err)
				a.notice(slog.LevelError, "child "+entry.Child, "the child's run waits", attrs...)
			}
			return
		}
		q.schedule.view.markDone(entry.PendingKey)
		a.touch()
	}}
}

// advance presents the runs in the order that the overlap policy calls for.
func (q *requested) advance() {
	c, def := q.schedule, q.schedule.task.def
	var waiting runs
	for _, r := range q.runs {
		if r.unsent() && !r.passes() {
			waiting = append(waiting, r)
		}
	}
	first := c.firstInLine()
	waits := q.queuedAt() != none && first <= c.horizon() && c.view.line.due(first) <= q.queuedAt()
	for i, r := range slices.Clone(q.runs) {
		if r.waits() || (r.unsent() && q.skips(r)) {
			continue
		}
		if waits = waits || (r.unsent() && overtakes(r, filter(waiting, func(w *run) bool { return slices.Index(q.runs, w) < i }))); !waits || !r.unsent() {
			r.advance()
		}
		if def != nil && def.Overlap != task.OverlapAllow {
			waits = waits || r.startedAt == 0 || q.overlapOf(r) == task.OverlapQueue
		}
	}
}

// queuedAt is the first run's place among the scheduled instants if it queues with them, and otherwise none.
func (q requested) queuedAt() int64 {
	first := find(q.runs, func(r *run) bool { return !r.waits() })
	if first == nil || q.schedule.task.def == nil || q.overlapOf(first) != task.OverlapQueue {
		return none
	}
	return q.turnOf(first)
}

// isOldest says that the first run has waited longer than the scheduled ones, and so is to get the task's turn among the
// triggers; under overload it would otherwise never get one. A queue sees to that by itself.
func (q requested) isOldest() bool {
	if len(q.runs) == 0 {
		return false
	}
	def := q.schedule.task.def
	next, _ := q.schedule.view.line.next(q.schedule.settled())
	return def != nil && def.Overlap != task.OverlapQueue && q.runs[0].due() < q.schedule.view.line.due(next)
}

// turnOf is the instant that gives a run its place among the scheduled ones, and from which its catchUp counts. The runs
// of a backfill are all due at once, so by that time alone they would keep the schedule waiting until the last had
// ended. This way, what has come due during one of them goes before the next.
func (q requested) turnOf(r *run) int64 { return max(r.due(), q.madeUpAt) }

// passTurn is told of each run that has ended.
func (q *requested) passTurn(r *run) {
	if r.makesUp() {
		q.madeUpAt = r.task.ago(0)
	}
}

// overlapOf is the policy for a run. One that makes up for a past run, and a request that has waited behind such runs,
// must not skip or replace whatever is at work when its turn comes.
func (q requested) overlapOf(r *run) task.Overlap {
	if r.task.def.Overlap != task.OverlapAllow && (r.makesUp() || q.turnOf(r) > r.due()) {
		return task.OverlapQueue
	}
	return r.task.def.Overlap
}

// skips has no case for a misfire: a request was delivered when it was stored. One that makes up for a past run is late
// by its nature, and waits for as long as that takes. Only a step that is resumed has a catchUp, once it is ready.
func (q *requested) skips(r *run) bool {
	reason, cause := protocol.ReasonCatchUp, lateCause(r)
	switch {
	case r.halted():
		reason, cause = protocol.ReasonDisabled, ""
	case flow.Follows(r.part()) && len(r.task.job.def.After) == 0: // it has waited for tasks that it no longer names
		reason, cause = protocol.ReasonUpstream, ""
	case (r.makesUp() && (!flow.Resumes(r.part()) || r.waits())) || !r.task.past(q.turnOf(r), r.task.def.CatchUp):
		return false
	}
	r.task.log(slog.LevelWarn, "skipped", "the run is skipped", "batchId", r.batchID(), "reason", reason)
	withdraw(r, reason, cause)
	return true
}

func withdraw(r *run, reason protocol.Reason, cause wire.Cause) {
	in := r.task.write()
	in.withdraw = append(in.withdraw, wire.Withdrawal{TriggerTime: r.time, Part: r.part(), Reason: reason, Cause: cause})
}

func (q *requested) cancel(r *run) { withdraw(r, protocol.ReasonDisabled, "") }

func (q *requested) wasMissing(*run, time.Duration) bool { return false }

func (q *requested) complete(r *run, trigger *protocol.Trigger) {
	q.schedule.complete(r, trigger)
	if trigger.Overlap, trigger.Parent = q.overlapOf(r), r.request.Parent; r.request.Params != nil {
		trigger.Params = r.request.Params
	}
}

func (q *requested) closed(r *run, _ bool) {
	q.runs = without(q.runs, r)
	q.schedule.view.markDone(wire.PendingKey{TriggerTime: r.time, Part: r.part()})
	q.passTurn(r)
	if r.leavesChildren() {
		q.schedule.view.readPending(r.task)
	}
}
