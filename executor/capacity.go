package executor

import (
	"context"
	"slices"
	"sync"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/pkg/protocol"
)

// slotPatience is how long a request waits for a slot.
const slotPatience = briefWait / 2

// capacity decides which handlers may start: how many at once, how many of them for one task, and how many that are
// not known to be short. docs/reference/capacity.md has the rules, and the starter's Capacity.java has the same ones.
type capacity struct {
	// limit returns the number of slots, which changes with the server's room, and the most that it can be.
	limit func() (now, most int)
	// keepsNone: no slot is kept for short tasks, as in a bridge, whose slots only watch other processes.
	keepsNone bool

	mu sync.Mutex
	// perTask counts each task's runs that are under way, with a slot or not, and its abandoned handlers.
	perTask map[string]int
	taken   []*slot
	waiting []*slot
	paces   paces
	// turnover is a moving average of how long a short run keeps its slot.
	turnover time.Duration
}

// slot is the room for one attempt. It is free again when the attempt has ended and its handler has returned.
type slot struct {
	c       *capacity
	trigger *protocol.Trigger
	// granted and freed are closed in that order.
	granted, freed chan struct{}

	// These need c.mu. since is when it was granted, and pace is its task's at that time.
	since                            time.Time
	pace                             pace
	called, returned, ended, success bool
	// missed: a run that could have had it was turned away after its attempt had ended.
	missed bool
}

// enter counts a run as under way until leave, unless its task has its share. A run that replaces others always enters.
func (c *capacity) enter(taskID string, replaces bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if limit, _ := c.limit(); !replaces && c.perTask[taskID] >= max(2, limit/2) {
		c.miss(func(s *slot) bool { return s.trigger.TaskID == taskID })
		return false
	}
	c.perTask[taskID]++
	return true
}

func (c *capacity) leave(taskID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.uncount(taskID)
}

func (c *capacity) uncount(taskID string) {
	if c.perTask[taskID]--; c.perTask[taskID] == 0 {
		delete(c.perTask, taskID)
	}
}

func (c *capacity) running() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.taken)
}

// take returns a slot, or nil if there was none within patience. It does not wait behind long work: that would hold
// one of a dispatcher's places for triggers, which a short task may need.
func (c *capacity) take(t *protocol.Trigger, patience time.Duration) *slot {
	return c.wait(c.join(t), patience)
}

// join returns a slot that may not be granted yet. It keeps its place among those who wait until wait has returned.
func (c *capacity) join(t *protocol.Trigger) *slot {
	s := &slot{c: c, trigger: t, granted: make(chan struct{}), freed: make(chan struct{})}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting = append(c.waiting, s)
	c.grant()
	return s
}

// wait is the second half of take.
func (c *capacity) wait(s *slot, patience time.Duration) *slot {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.since.IsZero() && patience > 0 && !c.isBehindLongWork(s.trigger) {
		c.mu.Unlock()
		closedWithin(s.granted, patience)
		c.mu.Lock()
	}
	if s.since.IsZero() {
		c.waiting = slices.DeleteFunc(c.waiting, func(other *slot) bool { return other == s })
		c.miss(func(*slot) bool { return true })
		return nil
	}
	return s
}

// miss notes which abandoned handlers stand in the way of a run that is turned away. It needs c.mu.
func (c *capacity) miss(inTheWay func(*slot) bool) {
	for _, s := range c.taken {
		s.missed = s.missed || (s.ended && inTheWay(s))
	}
}

func (s *slot) isMissed() bool {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	return s.missed
}

func (c *capacity) isBehindLongWork(t *protocol.Trigger) bool {
	limit, most := c.limit()
	if c.paces.of(t) == short {
		return c.count((*slot).isLong) >= most
	}
	return c.count((*slot).isLong) >= limit-c.kept(t, limit)
}

// fitsShort reports whether a short task may start. The server's room can shrink below what long work has taken, as
// when other executors fill up too. Short tasks then still have one slot. It needs c.mu.
func (c *capacity) fitsShort(limit, most, unproven int) bool {
	return len(c.taken) < min(most, max(limit, unproven+1))
}

// await is take for as long as ctx allows.
func (c *capacity) await(ctx context.Context, t *protocol.Trigger) *slot {
	for ctx.Err() == nil {
		if s := c.take(t, slotPatience); s != nil {
			return s
		}
		closedWithin(ctx.Done(), slotPatience/5)
	}
	return nil
}

// grant gives the free slots to those who may have them, in the order of their coming. It needs c.mu.
func (c *capacity) grant() {
	if len(c.waiting) == 0 {
		return
	}
	limit, most := c.limit()
	unproven := c.count((*slot).isUnproven)
	c.waiting = slices.DeleteFunc(c.waiting, func(s *slot) bool {
		if len(c.taken) >= most {
			return false
		}
		pace := c.paces.of(s.trigger)
		fits := c.fitsShort(limit, most, unproven)
		if pace != short {
			fits = len(c.taken) < limit && unproven < limit-c.kept(s.trigger, limit)
		}
		if !fits || c.isOverShare(s, pace, limit) {
			return false
		}
		if s.since, s.pace = time.Now(), pace; pace != short {
			unproven++
		}
		c.taken = append(c.taken, s)
		close(s.granted)
		return true
	})
}

// kept returns how many of the slots a run that is not known to be short must leave to those that are. It needs c.mu.
func (c *capacity) kept(t *protocol.Trigger, limit int) int {
	switch {
	case c.keepsNone || limit < 2:
		return 0
	case (t.Overlap == task.OverlapSkip || t.Overlap == task.OverlapReplace) && slices.ContainsFunc(c.taken, func(s *slot) bool {
		return s.trigger.TaskID == t.TaskID && s.trigger.TriggerTime < t.TriggerTime && !s.ended
	}):
		return 0 // its claim ends either itself or the run before it
	case c.paces.of(t) == unknown && (c.paces.ofMethod(t) == short || !slices.ContainsFunc(c.taken, func(s *slot) bool {
		return s.trigger.ExecutorMethod == t.ExecutorMethod
	})):
		return 1 // a new task gets its chance to show that it is short, unless its like are at work and have not
	}
	return max(1, min(4, limit/4))
}

func (c *capacity) count(test func(*slot, time.Time) bool) (n int) {
	now := time.Now()
	for _, s := range c.taken {
		if test(s, now) {
			n++
		}
	}
	return n
}

func (s *slot) isLong(now time.Time) bool     { return s.pace == long || now.Sub(s.since) > shortRun }
func (s *slot) isUnproven(now time.Time) bool { return s.pace == unknown || s.isLong(now) }

// needsHistory reports whether long work keeps the task from a slot that it could have, if only something were known of it.
func (c *capacity) needsHistory(t *protocol.Trigger) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	limit, most := c.limit()
	return !c.keepsNone && !c.paces.knows(t.TaskID) && c.count((*slot).isLong) > 0 && c.fitsShort(limit, most, c.count((*slot).isUnproven))
}

// learn takes the lengths of a task's earlier runs, oldest first. There may be none.
func (c *capacity) learn(taskID string, runs []time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.paces.learn(taskID, runs)
}

// watch returns a handler that keeps the slot until it returns, which may be long after its attempt has ended.
func (s *slot) watch(h handler) handler {
	if h.withTx == nil {
		return handler{withoutTx: func(ctx context.Context, run Run) error {
			return s.call(ctx, func() error { return h.withoutTx(ctx, run) })
		}}
	}
	return handler{withTx: func(ctx context.Context, run Run, tx *gorm.DB) error {
		return s.call(ctx, func() error { return h.withTx(ctx, run, tx) })
	}}
}

func (s *slot) call(ctx context.Context, work func() error) error {
	s.c.mu.Lock()
	tooLate := s.ended
	s.called = !tooLate
	s.c.mu.Unlock()
	if tooLate {
		return context.Cause(ctx)
	}
	defer func() {
		s.c.mu.Lock()
		defer s.c.mu.Unlock()
		if s.returned = true; s.ended {
			s.c.uncount(s.trigger.TaskID)
			s.free()
		}
	}()
	return work()
}

// end is called once, when the attempt has ended or there is to be none. It reports whether the handler was called.
func (s *slot) end(success bool) (called bool) {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	s.ended, s.success = true, success
	if s.called && !s.returned {
		s.c.perTask[s.trigger.TaskID]++
	} else {
		s.free()
	}
	return s.called
}

// free needs c.mu.
func (s *slot) free() {
	c := s.c
	// A quick failure does not show how long the work takes.
	if took := time.Since(s.since); s.called && (s.success || took > shortRun) {
		if c.paces.record(s.trigger, took); took <= shortRun {
			c.turnover += (took - c.turnover) / 16
		}
	}
	c.taken = slices.DeleteFunc(c.taken, func(other *slot) bool { return other == s })
	close(s.freed)
	c.grant()
}
