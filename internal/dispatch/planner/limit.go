package planner

import (
	"cmp"
	"slices"
	"time"
)

const (
	// limitAskers is how many more shards than a limit has places ask the ledger for one.
	limitAskers = 4
	// A shard that waits its turn to ask is planned every placeLookEvery, and is forgotten when that has not happened for
	// placeKeptFor. So one that has been dropped, or is at work, keeps no other back for long.
	placeLookEvery = time.Second
	placeKeptFor   = 3 * time.Second
)

// limitQueue has the shards of one service that want a place under one limit, oldest first. The ledger does the counting.
// This only keeps a long queue from asking it over and over, and has the oldest ask as soon as a place comes free.
type limitQueue struct {
	waiters []placeWaiter
	// freedAt is when this dispatcher last saw an attempt end.
	freedAt time.Duration
}

type placeWaiter struct {
	run    *run
	shard  *shard
	seenAt time.Duration
}

// compare is the ledger's order, so that the shards which ask are those that it gives the places to.
func (x placeWaiter) compare(y placeWaiter) int {
	return cmp.Or(cmp.Compare(startOf(x.run), startOf(y.run)), cmp.Compare(x.run.task.job.id, y.run.task.job.id),
		cmp.Compare(x.run.part(), y.run.part()), cmp.Compare(x.shard.index, y.shard.index))
}

// limitOf returns the queue of the run's limit, or nil if it has none.
func limitOf(r *run) *limitQueue {
	def, s := r.task.def, r.task.svc
	if def == nil || def.Limit == "" {
		return nil
	}
	if s.limits[def.Limit] == nil {
		s.limits[def.Limit] = &limitQueue{}
	}
	return s.limits[def.Limit]
}

func (q *limitQueue) search(r *run, s *shard) (w placeWaiter, i int, found bool) {
	w = placeWaiter{r, s, r.task.now}
	i, found = slices.BinarySearchFunc(q.waiters, w, placeWaiter.compare)
	return w, i, found
}

// admit reports whether a shard may be sent, and otherwise has it wait its turn.
func (q *limitQueue) admit(r *run, s *shard) bool {
	if q == nil || s.stay != "" {
		return true
	}
	a := r.task
	front := a.def.LimitSize + limitAskers
	for i := min(front, len(q.waiters)) - 1; i >= 0; i-- {
		if a.now-q.waiters[i].seenAt > placeKeptFor {
			q.remove(i, front)
		}
	}
	w, i, found := q.search(r, s)
	if found {
		q.waiters[i] = w
	} else {
		q.waiters = slices.Insert(q.waiters, i, w)
	}
	if i >= front {
		a.wakeAt(a.now + placeLookEvery)
	}
	return i < front
}

// remove has the waiter planned that moves up into the front.
func (q *limitQueue) remove(i, front int) {
	if q.waiters = slices.Delete(q.waiters, i, i+1); i < front && len(q.waiters) >= front {
		q.waiters[front-1].run.task.touch()
	}
}

// leave is for a shard that wants no place now. freed says that it has had one, which the oldest that waits then asks for.
func (q *limitQueue) leave(r *run, s *shard, freed bool) {
	if q == nil {
		return
	}
	if _, i, found := q.search(r, s); found {
		q.remove(i, r.task.def.LimitSize+limitAskers)
	}
	if !freed {
		return
	}
	q.freedAt = r.task.now
	for _, w := range q.waiters[:min(len(q.waiters), r.task.def.LimitSize+limitAskers)] {
		if w.shard.sent == nil && w.shard.sendAt > q.freedAt && w.shard.noRoom {
			w.shard.sendAt = q.freedAt
			w.run.task.touch()
			return
		}
	}
}

// askAgainAt is for a request that was told to come back at a time. Its answer may be from before a place came free.
func (q *limitQueue) askAgainAt(request *Request, at time.Duration) time.Duration {
	if q != nil && request.sentAt < q.freedAt {
		return q.freedAt
	}
	return at
}
