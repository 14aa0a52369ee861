package executor

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/ledger"
)

const (
	// A claim costs much the same for one timer as for hundreds. So a short task claims as many calls as its slots get through
	// in aheadFor, up to maxAhead.
	aheadFor, maxAhead = 200 * time.Millisecond, 256
	// giveBackAfter is how long one of those waits for a slot before other executors may have it.
	giveBackAfter = 2 * time.Second
	// firstClaim is how many calls a claim asks for after a lull. Each later one asks for up to twice what the last has got.
	firstClaim = 32
)

var errNoSlot = errors.New("it was claimed ahead of a slot, and none has come free")

// timerQueue claims one task's timers, and gives them to slots. It has at most one place among those who wait for a slot,
// so tasks take turns, with each other and with scheduled runs.
type timerQueue struct {
	*poller
	taskID string
	// These are the poller's. seen is when the task last had a waiting timer, and read when its entry was last found of no use.
	seen, read time.Time

	mu sync.Mutex
	// entry has no Definition while the task is not known to be this executor's to fire.
	entry   ledger.TaskEntry
	handler handler
	// poked is the earliest due time that a poll has seen since the last claim, or 0.
	poked int64
	ready []*call
	// feeding says that feed is at work, and claiming that it is in a claim. calls counts those under way.
	feeding, claiming bool
	calls             int
	// took is a moving average of the calls that have succeeded.
	took time.Duration

	// These are for feed alone. failed is the last error of a claim.
	last   lastClaim
	failed string
}

// lastClaim is what the next claim goes by.
type lastClaim struct {
	// got is how many rows it has found. more says that others may be due, from next on.
	got  int
	more bool
	next ledger.TimerPlace
	// refillAt is how many calls may still be ready when the next claim is made, so that the slots do not idle during it.
	refillAt int
	// oneByOne: the next claim takes a slot for each timer first. Lost attempts need that, and so do timers that were given
	// back, or they would be handed round until that counted against them.
	oneByOne bool
}

func (q *timerQueue) adopt(e ledger.TaskEntry, h handler) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.entry, q.handler, q.took = e, h, 0
}

// poke says that a timer has been due since then. It reports whether the queue has an entry to claim it by.
func (q *timerQueue) poke(due int64) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.entry.Definition == "" {
		return false
	}
	if q.poked = max(due, 1); !q.feeding && q.life.enter() {
		q.feeding = true
		go q.feed()
	}
	return true
}

func (q *timerQueue) isIdle() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return !q.feeding && q.calls == 0
}

// ended takes the calls that are left of one that has ended. Its caller still holds a shutdown back. more says that
// another is ready, and can start without feed.
func (q *timerQueue) ended(again []*call, took time.Duration) (more bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.calls--; q.took == 0 {
		q.took = took
	} else if took > 0 {
		q.took += (took - q.took) / 8
	}
	if len(again) == 0 {
		return q.claiming && len(q.ready) > 0 && !q.ready[0].isOverdue()
	}
	if q.ready = append(again, q.ready...); !q.feeding {
		q.feeding = true
		q.life.underWay.Add(1)
		go q.feed()
	}
	return false
}

// feed goes on while timers are claimed or may be due.
func (q *timerQueue) feed() {
	defer q.life.leave()
	for looked := (time.Time{}); ; {
		// A call that waits here is a live attempt, which no other executor can take and no pause stops.
		if time.Since(looked) > giveBackAfter/20 {
			looked = time.Now()
			q.last.oneByOne = q.giveBack(errNoSlot, (*call).isOverdue) || q.last.oneByOne
		}
		draining := isClosed(q.life.draining)
		q.mu.Lock()
		entry, h, ready := q.entry, q.handler, len(q.ready)
		q.feeding = ready > 0 || !draining && entry.Definition != "" && (q.poked != 0 || q.last.more)
		feeding := q.feeding
		q.mu.Unlock()
		switch {
		case !feeding:
			return
		case draining:
			q.giveBack(ledger.ErrShutdown, func(*call) bool { return true })
			continue
		}
		t := slotTrigger(q.taskID, entry)
		slots := []*slot{q.capacity.take(&t, slotPatience)}
		if slots[0] == nil {
			closedWithin(q.life.draining, slotPatience/10)
			continue
		}
		if (ready == 0 || ready <= q.last.refillAt && !q.last.oneByOne) && !isClosed(q.life.draining) {
			slots = q.claim(entry, h, slots)
		}
		q.start(slots, entry.Limit != nil)
	}
}

func (q *timerQueue) start(slots []*slot, limited bool) {
	for _, s := range slots {
		if c := q.take(s); c != nil {
			go q.work(c, s, limited)
		}
	}
}

// take returns the call that is to have the slot, or else gives the slot back.
func (q *timerQueue) take(s *slot) (c *call) {
	q.mu.Lock()
	if len(q.ready) > 0 && q.life.enter() {
		c, q.ready[0], q.ready = q.ready[0], nil, q.ready[1:]
		q.calls++
	}
	q.mu.Unlock()
	if c == nil {
		s.end(false)
	}
	return c
}

// work makes a call, and then the next ones for as long as a slot is free at once, as it is while feed makes a claim.
func (q *timerQueue) work(c *call, s *slot, limited bool) {
	for c != nil {
		more := q.ended(q.fire(c, s))
		if limited { // its places are free, and the next timers need not wait for a poll
			q.poke(c.group[0].Timer.Due)
		}
		q.life.leave()
		if c = nil; more {
			if s = q.capacity.take(s.trigger, 0); s != nil {
				c = q.take(s)
			}
		}
	}
}

// giveBack ends the attempts of the calls that it picks, and spends none of their retries. It reports whether there were any.
func (q *timerQueue) giveBack(cause error, picks func(*call) bool) bool {
	var picked []*call
	var group ledger.Group
	q.mu.Lock()
	q.ready = slices.DeleteFunc(q.ready, func(c *call) bool {
		if !picks(c) {
			return false
		}
		picked, group = append(picked, c), append(group, c.group...)
		return true
	})
	q.mu.Unlock()
	answers := group.Decline(cause)
	for _, c := range picked {
		for a, w := range c.watched {
			w.end(answers[a])
		}
	}
	return len(picked) > 0
}

// claim fills ready, and returns the slots with any more that it has taken.
func (q *timerQueue) claim(entry ledger.TaskEntry, h handler, slots []*slot) []*slot {
	size := 1
	if h.many != nil && !q.last.oneByOne {
		size = max(entry.GroupSize, 1)
	}
	q.mu.Lock()
	from, took := q.last.next, q.took
	if !q.last.more || q.poked != 0 && q.poked < from.Due {
		from = ledger.TimerPlace{Due: q.poked}
	}
	q.poked, q.claiming = 0, true
	q.mu.Unlock()

	got := (q.last.got + size - 1) / size
	calls := min(max(firstClaim/size, 1, 2*got), maxAhead, limits.MaxGroupSize/size)
	limit, _ := q.capacity.limit()
	if ahead := int(time.Duration(limit) * aheadFor / max(took, 1)); h.withTx != nil && took > 0 && ahead > limit && !q.last.oneByOne && entry.Limit == nil {
		calls = min(calls, ahead)
	} else {
		for len(slots) < min(calls, 2*got+2) {
			s := q.capacity.take(slots[0].trigger, 0)
			if s == nil {
				break
			}
			slots = append(slots, s)
		}
		calls = len(slots)
	}

	c := ledger.TimerClaim{From: from, Limit: calls * size}
	if entry.Limit != nil { // enough to fill its places, and to keep the next turns
		c.Limit = min(c.Limit, 2*entry.Limit.Size)
	}
	c.TaskID, c.Entry, c.Definition, c.WithoutTx, c.Slots = q.taskID, entry.Entry, entry.Definition, h.withTx == nil, len(slots)
	group, err := q.ledger.Claim(q.life.work, &c, claimPatience)
	if err != nil && err.Error() != q.failed && q.life.work.Err() == nil {
		q.failed = err.Error()
		q.log.Warn("could not claim timers that are due", "taskId", q.taskID, "error", err)
	}
	if c.Deferred { // the next claim comes back for those
		c.More, c.Next = true, from
	}
	q.last = lastClaim{got: len(c.Due), more: c.More && err == nil && !c.Stale, next: c.Next,
		oneByOne: c.More && slices.ContainsFunc(group, func(a *ledger.Attempt) bool {
			return a.Predecessor != nil || q.last.oneByOne && a.Row.Number > 1
		})}
	if q.last.more && calls > len(slots) {
		q.last.refillAt = calls / 2
	}
	q.mu.Lock()
	if c.Stale && q.entry.Definition == entry.Definition {
		q.entry.Definition = ""
	}
	promised, rest := callsOf(group, h, size)
	q.ready, q.claiming = slices.Concat(promised, q.ready, rest), false
	q.mu.Unlock()
	if c.Stale || len(group) > 0 && !c.More {
		q.hurry(awaitMore)
	}
	return slots
}
