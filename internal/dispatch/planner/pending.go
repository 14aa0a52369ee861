package planner

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// maxDone bounds the entries that one sync says are done.
	maxDone = 100
	// handOverWithin is how long other dispatchers get to request a child that this one cannot.
	handOverWithin = 5 * pollEvery
	// unknownChildFor is how long a child that is in no list waits to come back. Its ledger prunes nothing meanwhile.
	unknownChildFor = 7 * 24 * time.Hour
)

// pending is what the track knows of the work that its ledger keeps besides the schedule: runs that were requested,
// and runs whose children have yet to be. Dispatchers find it by polling, so it outlives the one that caused it.
type pending struct {
	// unread: the ledger may have had more since markedAt. left is how many entries it showed last.
	unread   bool
	markedAt time.Duration
	left     int
	// done are the entries that the ledger is to forget.
	done []wire.PendingKey
	// trouble says why a child could not be requested.
	trouble string
	// madeUpAt is when a run that makes up for a past one was last seen to end.
	madeUpAt int64
}

func (p pending) any() bool { return p.unread || p.left > 0 }

func (p *pending) finish(k wire.PendingKey) {
	if !slices.Contains(p.done, k) {
		p.done = append(p.done, k)
	}
}

// lookPending has the track's pending entries read.
func (t *track) lookPending() {
	p := t.pending.edit()
	p.unread, p.markedAt = true, t.p.now
	t.touch()
}

// absorbPending takes in the task's earliest entries. One that is not among them is done, or will be read again.
// told are those that the same sync has said are done.
func (t *track) absorbPending(askedAt time.Duration, told []wire.PendingKey, state wire.TaskState) {
	p := t.pending.edit()
	known, done := slices.Clone(t.requested), p.done
	p.unread = p.unread && p.markedAt > askedAt
	p.left, p.done, p.trouble = 0, nil, ""
	var kept []*run
	for _, entry := range state.Pending {
		if t.foreign(entry) {
			continue
		}
		p.left++
		finished := entry.Run != nil && entry.Run.Outcome != ""
		// A run that had ended before the ledger was asked, and has no outcome there, has lost it in a failover.
		lost := !finished && slices.Contains(told, entry.PendingKey)
		switch {
		case (slices.Contains(done, entry.PendingKey) && !lost) || (finished && entry.Results == nil):
			p.finish(entry.PendingKey)
		case finished:
			t.handOver(entry)
		case entry.Request != nil:
			r := t.find(entry.TriggerTime, entry.Part)
			if r == nil {
				r = &run{time: entry.TriggerTime, request: entry.Request, offered: state.Stored[entry.Part] != 0}
			}
			if t.observe(r, entry.Run, askedAt); len(r.shards) > 0 {
				kept = append(kept, r)
			}
		}
	}
	for _, r := range known {
		if !slices.Contains(kept, r) {
			t.releaseAll(r)
			t.passTurn(r)
		}
	}
	t.requested = kept
}

// foreign says that an entry is for the service that the task has moved to, which may share this ledger.
func (t *track) foreign(entry wire.Pending) bool {
	switch {
	case !t.retired() || t.job.definition == off:
		return false
	case entry.Request == nil:
		return t.retiredAt != 0 && entry.TriggerTime > t.retiredAt
	}
	return t.def == nil || (t.retiredAt != 0 && entry.Request.Since > t.retiredAt)
}

// handOver has the child of a run that succeeded requested in its own ledger. Every dispatcher derives the same
// request, so the child runs once however many do this.
func (t *track) handOver(entry wire.Pending) {
	parent := protocol.BatchID{TaskID: t.job.id, TriggerTime: entry.TriggerTime, Part: entry.Part}.String()
	request := wire.ChildRequest(parent, entry.TriggerTime, entry.Run.FinishedAt, entry.Results)
	t.p.Offer(entry.Child, Offer{Request: request, Until: Never, Done: func(_ protocol.BatchID, err error) {
		attrs := []any{"taskId", t.job.id, "batchId", parent, "child", entry.Child, "error", err}
		switch {
		case err == nil:
		case errors.Is(err, ErrTooOld), errors.Is(err, ErrUnknownTask) && t.p.now-t.svc.when(entry.Run.FinishedAt) > unknownChildFor:
			t.p.notice(slog.LevelError, "", "the child's run is dropped", attrs...)
		default:
			if t.p.now-t.svc.when(entry.Run.FinishedAt) > handOverWithin {
				t.pending.edit().trouble = fmt.Sprintf("its child %q cannot be requested: %v", entry.Child, err)
				t.p.notice(slog.LevelError, "child "+entry.Child, "the child's run waits", attrs...)
			}
			return
		}
		t.pending.edit().finish(entry.PendingKey)
		t.touch()
	}})
}

// scheduleFirst says that the first of the requested runs is queued behind a scheduled one.
func (t *track) scheduleFirst() bool {
	if len(t.requested) == 0 || t.def == nil || t.overlapOf(t.requested[0]) != task.OverlapQueue {
		return false
	}
	next, _ := t.line.next(t.settled())
	return next <= min(t.turnOf(t.requested[0]), t.horizon())
}

// requestIsOldest says that a requested run has waited longer than the scheduled ones, and so is to get the task's
// turn. A queue sees to that by itself.
func (t *track) requestIsOldest() bool {
	next, _ := t.line.next(t.settled())
	return len(t.requested) > 0 && t.def != nil && t.def.Overlap != task.OverlapQueue && t.requested[0].due() < next
}

// makesUp says that a run does the work of a past one, or is the child of a run that does.
func (r *run) makesUp() bool {
	if r.request == nil || r.request.Parent == nil {
		return wire.KindOf(r.part()).MakesUp()
	}
	return wire.KindOf(r.part()).MakesUp() || wire.KindOfRun(r.request.Parent.BatchID).MakesUp()
}

// passTurn is told of each requested run that has ended.
func (t *track) passTurn(r *run) {
	if r.makesUp() {
		t.pending.edit().madeUpAt = t.svc.instant(t.p.now)
	}
}

// turnOf is the instant that gives a requested run its place among the scheduled ones, and from which its catchUp
// counts. The runs of a backfill are all due at once, so by that time alone they would keep the schedule waiting
// until the last had ended. This way, what has come due during one of them goes before the next.
func (t *track) turnOf(r *run) int64 { return max(r.due(), t.pending.get().madeUpAt) }

// overlapOf is the policy for a run. One that makes up for a past run, and a request that has waited behind such runs,
// must not skip or replace whatever is at work when its turn comes.
func (t *track) overlapOf(r *run) task.Overlap {
	if t.def.Overlap != task.OverlapAllow && r.request != nil && (r.makesUp() || t.turnOf(r) > r.due()) {
		return task.OverlapQueue
	}
	return t.def.Overlap
}

// tendRequested presents the requested runs in the order that the overlap policy calls for.
func (t *track) tendRequested() {
	if t.pending.get().unread || len(t.pending.get().done) > 0 {
		t.ask(t.p.now)
	}
	waits := t.scheduleFirst()
	for _, r := range slices.Clone(t.requested) {
		if r.startedAt == 0 && !r.flying() && t.excused(r) {
			continue
		}
		if !waits || r.startedAt != 0 || r.flying() {
			t.tend(r)
		}
		if t.def != nil && t.def.Overlap != task.OverlapAllow {
			waits = waits || r.startedAt == 0 || t.overlapOf(r) == task.OverlapQueue
		}
	}
}
