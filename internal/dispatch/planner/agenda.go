package planner

import (
	"container/heap"
	"time"
)

// agenda is a heap of the tracks that have something to do, soonest first. Ties go by task ID, so that the same
// events always give the same requests.
type agenda []*track

func (a agenda) Len() int { return len(a) }

func (a agenda) Less(i, j int) bool {
	x, y := a[i], a[j]
	switch {
	case x.wake != y.wake:
		return x.wake < y.wake
	case x.job != y.job:
		return x.job.id < y.job.id
	case x.svc != y.svc:
		return x.svc.name < y.svc.name
	}
	return x.cast == nil && y.cast != nil
}

func (a agenda) Swap(i, j int) {
	a[i], a[j] = a[j], a[i]
	a[i].place, a[j].place = i, j
}

func (a *agenda) Push(x any) {
	t := x.(*track)
	t.place = len(*a)
	*a = append(*a, t)
}

func (a *agenda) Pop() any {
	last := len(*a) - 1
	t := (*a)[last]
	(*a)[last], *a = nil, (*a)[:last]
	return t
}

// wakeAt has the track planned at that time, or sooner.
func (t *track) wakeAt(at time.Duration) {
	switch waiting := t.wake != Never; {
	case at >= t.wake:
	case waiting:
		t.wake = at
		heap.Fix(&t.p.agenda, t.place)
	default:
		t.wake = at
		heap.Push(&t.p.agenda, t)
	}
}

// touch has the track planned at the next [Planner.Plan].
func (t *track) touch() { t.wakeAt(t.p.now) }

// due reports whether the time has come, and otherwise has the track planned then.
func (t *track) due(at time.Duration) bool {
	if at > t.p.now {
		t.wakeAt(at)
	}
	return at <= t.p.now
}
