package planner

import (
	"container/heap"
	"time"

	"github.com/nacron/nacron/internal/wire"
)

const (
	// triggersPerInstance bounds the requests to a service that may not have started yet.
	triggersPerInstance = 128
	// askAgainAfter spaces out a task's syncs while they change nothing.
	askAgainAfter = 250 * time.Millisecond
)

// ticket is a track's place in three queues: the planner's agenda, and its service's queues for a sync and for a trigger.
// A track is planned only when its ticket comes up. So a rule that waits for a time must do so through due or ask, or
// nothing would wake the task.
type ticket struct {
	*shared
	// track is what those queues and a trigger's reply lead to. No part reaches another through it.
	track *track
	wake  time.Duration
	index int32
	// queued: it waits for a place among the triggers. hasTurn: its turn has come. asking: a sync is queued or under way.
	queued, hasTurn, asking bool
	askAfter                time.Duration
	// intent is worked out anew by each plan, so a sync never writes what an earlier view of the ledger called for.
	intent lazy[intent]
}

// intent is what a track's next sync is to write.
type intent struct {
	report, settle bool
	reached        int64
	skip           *wire.Skip
	cancel         []int64
	withdraw       []wire.Withdrawal
	pace           *wire.Pace
}

// wakeAt has the track planned at that time, or sooner.
func (k *ticket) wakeAt(at time.Duration) {
	switch waiting := k.wake != Never; {
	case at >= k.wake:
	case waiting:
		k.wake = at
		heap.Fix(&k.agenda, int(k.index))
	default:
		k.wake = at
		heap.Push(&k.agenda, k)
	}
}

// touch has the track planned at the next [Planner.Plan].
func (k *ticket) touch() { k.wakeAt(k.now) }

// due reports whether the time has come, and otherwise has the track planned then.
func (k *ticket) due(at time.Duration) bool {
	if at > k.now {
		k.wakeAt(at)
	}
	return at <= k.now
}

// ask has the track synced with its ledger, at that time or sooner.
func (k *ticket) ask(at time.Duration) {
	if syncer := &k.track.task.svc.syncer; !k.asking && k.due(max(at, k.askAfter)) {
		k.asking, syncer.queue = true, append(syncer.queue, k.track)
	}
}

// write asks for a sync now, and returns what that is to write.
func (k *ticket) write() *intent {
	k.ask(k.now)
	return k.intent.edit()
}

// agenda is a heap of the tracks that have something to do, soonest first. Ties go by task ID, so that the same
// events always give the same requests.
type agenda []*ticket

func (a agenda) Len() int { return len(a) }

func (a agenda) Less(i, j int) bool {
	x, y := &a[i].track.task, &a[j].track.task
	switch {
	case x.wake != y.wake:
		return x.wake < y.wake
	case x.job != y.job:
		return x.job.id < y.job.id
	case x.svc != y.svc:
		return x.svc.name < y.svc.name
	}
	return !x.broadcast && y.broadcast
}

func (a agenda) Swap(i, j int) {
	a[i], a[j] = a[j], a[i]
	a[i].index, a[j].index = int32(i), int32(j)
}

func (a *agenda) Push(x any) {
	x.(*ticket).index, *a = int32(len(*a)), append(*a, x.(*ticket))
}

func (a *agenda) Pop() any {
	last := len(*a) - 1
	k := (*a)[last]
	k.wake, (*a)[last], *a = Never, nil, (*a)[:last]
	return k
}

// triggerQueue shares out a service's places for triggers. While others wait, a track gets one place a turn: one with a
// backlog would otherwise take back each place that it had freed, and starve the rest.
type triggerQueue struct {
	pool    *pool
	waiting []*ticket
	// taken counts the places in use, and turns the tracks that are having their turn.
	taken, turns int
}

func (q *triggerQueue) free() int { return triggersPerInstance*len(q.pool.instances) - q.taken }

// admit takes a place for a trigger, or queues the track for one.
func (q *triggerQueue) admit(k *ticket) bool {
	if q.free() > 0 && (k.hasTurn || (len(q.waiting) == 0 && q.turns <= 1)) {
		k.hasTurn = false
		q.taken++
		return true
	}
	if !k.queued {
		k.queued, q.waiting = true, append(q.waiting, k)
	}
	return false
}

// release gives back the place of a trigger, if there is one and it still has a place.
func (q *triggerQueue) release(r *Request) {
	if r != nil && r.counted {
		r.counted = false
		q.taken--
	}
}

// giveTurns has as many of the waiting tracks planned as there are places, and reports whether there were any.
func (q *triggerQueue) giveTurns() bool {
	q.turns = max(0, min(len(q.waiting), q.free()))
	for _, k := range q.waiting[:q.turns] {
		k.queued, k.hasTurn = false, true
		k.touch()
	}
	q.waiting = q.waiting[q.turns:]
	return q.turns > 0
}
