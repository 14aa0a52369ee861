package rules

import (
	"cmp"
	"slices"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// maxWaiters is how many of the oldest a limit remembers. The others are behind all of these, and in no order.
	maxWaiters = 32
	// waiterSeconds is how long a waiter keeps its turn without asking again, or one whose caller has gone would keep a
	// place empty for ever. It ends on a whole second, so that asking again seldom changes the row.
	waiterSeconds = 3
)

// Places is the row of a limit, under the name [wire.LimitTask]. It is replaced, and never changed.
type Places struct {
	// Holders have taken a place. Nothing is written here when one ends, so that a handler's transaction touches no
	// shared row: their own records tell which of them still have it.
	Holders []Holder `json:"holders,omitempty"`
	// Waiters have been refused one, and are oldest first.
	Waiters []Waiter `json:"waiters,omitempty"`
}

// Shard names one shard of a run, in any task.
type Shard struct {
	TaskID string `json:"taskId"`
	Time   int64  `json:"time"`
	Part   string `json:"part,omitempty"`
	Index  int    `json:"shard,omitempty"`
}

// Holder is an attempt that has taken a place.
type Holder struct {
	Shard
	Attempt int `json:"attempt"`
}

// Waiter is a shard that has been due Since then, and keeps its turn Until then.
type Waiter struct {
	Shard
	Since int64 `json:"since"`
	Until int64 `json:"until"`
}

func shardOf(taskID string, k Key) Shard { return Shard{taskID, k.Time, k.Part, k.Shard} }

func (s Shard) isTimer() bool { return wire.KindOf(s.Part) == wire.KindTimer }

// compare is a total order that does not depend on who asked when, or two waiters could each stand back for the other.
func (w Waiter) compare(x Waiter) int {
	return cmp.Or(cmp.Compare(w.Since, x.Since), cmp.Compare(w.TaskID, x.TaskID), cmp.Compare(w.Time, x.Time),
		cmp.Compare(w.Part, x.Part), cmp.Compare(w.Index, x.Index))
}

// Limited is an [Op] that may start attempts under a limit.
type Limited interface {
	// LimitKey is empty if there is none.
	LimitKey() string
}

// LimitRow returns the name of the row whose lock op needs besides its task's, or "". The store gives it a [Count].
func LimitRow(op Op) string {
	if l, ok := op.(Limited); ok && l.LimitKey() != "" {
		return wire.LimitTask(l.LimitKey())
	}
	return ""
}

func keyOf(l *protocol.Limit) string {
	if l == nil {
		return ""
	}
	return l.Key
}

// LimitKey implements [Limited].
func (c *Claim) LimitKey() string { return keyOf(c.Trigger.Limit) }

// LimitKey implements [Limited].
func (c *ClaimTimers) LimitKey() string { return keyOf(c.Entry.Limit) }

// Count is a limit as a store has it while it holds the lock of its row. The ops of one transaction share it.
type Count struct {
	// Places is what the store writes back, if it has changed.
	Places
	// Records has, by task, what [Places.Reads] asks for. Those of a task that is being written are its ops' own. The
	// others are read without their locks, which is safe because an attempt that has ended never takes its place back.
	Records map[string]*Records
}

// Reads returns, by task, the records that tell who still has a place.
func (p Places) Reads() map[string][]Range {
	reads := map[string][]Range{}
	for _, h := range p.Holders {
		if r := (Key{Time: h.Time, Part: h.Part}).Range(); !slices.Contains(reads[h.TaskID], r) {
			reads[h.TaskID] = append(reads[h.TaskID], r)
		}
	}
	return reads
}

// Equal reports whether the two rows are the same.
func (p Places) Equal(q Places) bool {
	return slices.Equal(p.Holders, q.Holders) && slices.Equal(p.Waiters, q.Waiters)
}

// release frees the place of each holder that has ended, and returns what would end those whose leases have run out. Such
// an attempt keeps its place until it is marked lost. Its executor may only be frozen, and would wake, renew its lease
// and go on beside the attempt that had taken its place.
func (c *Count) release(m Moment) (expired []*Expire) {
	decided, attempts := map[Shard]bool{}, map[Holder]*Attempt{}
	for id, rec := range c.Records {
		for _, o := range rec.Outcomes {
			decided[shardOf(id, o.Key)] = true
		}
		for _, a := range rec.Attempts {
			attempts[Holder{shardOf(id, a.Key), a.Number}] = a
		}
	}
	c.Holders = slices.DeleteFunc(slices.Clone(c.Holders), func(h Holder) bool {
		a := attempts[h]
		open := a != nil && a.Failure == "" && !decided[h.Shard]
		if open && !a.leased(m) && !h.isTimer() { // the sweep sees to a timer's
			expired = append(expired, &Expire{TaskID: h.TaskID, Key: a.Key})
		}
		return !open && (a == nil || !a.Lingers(m))
	})
	return expired
}

// forget drops the waiters that are asking anew, and those that have stopped asking.
func (c *Count) forget(asking func(Shard) bool, m Moment) {
	c.Waiters = slices.DeleteFunc(slices.Clone(c.Waiters), func(w Waiter) bool { return w.Until < m.Now || asking(w.Shard) })
}

// admits reports whether a place is free that no older waiter needs, and otherwise has the shard wait. The shards of one
// run do not wait for each other, since a dispatcher asks for only one of them until that has started.
func (c *Count) admits(s Shard, since int64, size int, m Moment) bool {
	w := Waiter{s, since, (m.Now/1000 + waiterSeconds) * 1000}
	turn, _ := slices.BinarySearchFunc(c.Waiters, w, Waiter.compare)
	needed := len(c.Holders)
	for _, older := range c.Waiters[:turn] {
		if older.Index = s.Index; older.Shard != s {
			needed++
		}
	}
	if needed >= size && turn < maxWaiters {
		c.Waiters = slices.Insert(slices.Clone(c.Waiters[:min(len(c.Waiters), maxWaiters-1)]), turn, w)
	}
	return needed < size
}

// take gives a place to an attempt that has just been started in rec.
func (c *Count) take(rec *Records, a *Attempt) {
	c.Holders = append(slices.Clip(c.Holders), Holder{shardOf(rec.TaskID, a.Key), a.Number})
	c.Records[rec.TaskID] = rec
}

// hasPlace is asked last of all, so that only a run which could start at once keeps a place from the younger ones.
func (c *Claim) hasPlace(rec *Records, m Moment) bool {
	if c.Trigger.Limit == nil {
		return true
	}
	c.Expired = rec.Count.release(m)
	return rec.Count.admits(shardOf(rec.TaskID, c.Key), c.dueAt(), c.Trigger.Limit.Size, m)
}

// state is nil unless somebody waits. Only then are the holders known to be recent.
func (p *Places) state(m Moment) *wire.LimitState {
	if p == nil {
		return nil
	}
	var state wire.LimitState
	name := func(s Shard) string {
		if s.isTimer() {
			return s.TaskID
		}
		return protocol.BatchID{TaskID: s.TaskID, TriggerTime: s.Time, Part: s.Part}.String()
	}
	for _, h := range p.Holders {
		state.Holders = append(state.Holders, name(h.Shard))
	}
	for _, w := range p.Waiters {
		if w.Until >= m.Now && !slices.Contains(state.Waiters, name(w.Shard)) {
			state.Waiters = append(state.Waiters, name(w.Shard))
		}
	}
	if state.Waiters == nil {
		return nil
	}
	return &state
}

// Expire marks a shard's attempt as lost if its lease has run out, and so frees its place under a limit. A claim of that
// run would do the same, but its caller may have gone.
type Expire struct {
	TaskID string
	Key    Key
}

// Task implements [Op].
func (e *Expire) Task() string { return e.TaskID }

// Reads implements [Op].
func (e *Expire) Reads(Task) []Range { return []Range{e.Key.Range()} }

// Apply looks at the lease again, which may have been renewed meanwhile.
func (e *Expire) Apply(rec *Records, m Moment) {
	r := rec.run(e.Key)
	if a := r.last(e.Key.Shard); a != nil && a.Failure == "" && !a.leased(m) && r.outcome(e.Key.Shard) == nil {
		a.lose(rec, m)
	}
}
