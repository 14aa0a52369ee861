package alert

import (
	"cmp"
	"slices"

	"github.com/nacron/nacron/internal/ops/api"
)

// kinds are those that are told, the gravest first.
var kinds = []api.Kind{api.Ledger, api.Failed, api.Stuck, api.Overdue, api.Held, api.Late, api.Rejected, api.Nacos, api.Calendar, api.Slow}

// state is how a concern stands.
type state string

const (
	firing    state = "firing"
	recovered state = "recovered" // a good run has followed
	ended     state = "ended"     // it has gone, perhaps only because its task was paused or removed
)

type key struct {
	kind          api.Kind
	list, subject string
}

func keyOf(c *api.Concern) key { return key{c.Kind, c.List, c.Subject()} }

// event is news about one concern. Channels share it, so it is never changed.
type event struct {
	api.Concern
	state state
	// times counts how often it has happened since it was last told. It is 0 if the only news is that it is over.
	times int64
}

// after returns the one event that tells both e and an earlier one, which may be nil.
func (e *event) after(earlier *event) *event {
	if earlier == nil {
		return e
	}
	return &event{e.Concern, e.state, e.times + earlier.times}
}

// topic is what a title counts: a concern by its kind, and the end of any by its state.
func (e *event) topic() string {
	if e.times > 0 {
		return string(e.Kind)
	}
	return string(e.state)
}

var topics = []string{"ledger", "failed", "stuck", "overdue", "held", "late", "rejected", "nacos", "calendar", "slow", "recovered", "ended"}

// gravestFirst puts what still fires before what is over.
func gravestFirst(a, b *event) int {
	rank := func(e *event) int {
		if e.state == firing {
			return slices.Index(kinds, e.Kind)
		}
		return len(kinds) + slices.Index(topics, e.topic())
	}
	if order := rank(a) - rank(b); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Subject(), b.Subject()), cmp.Compare(a.List, b.List), cmp.Compare(a.Kind, b.Kind))
}

// maxWaiting is how many events of one kind a batch keeps. Each kind has its own room, so that a service whose tasks
// are all overdue hides no failure.
const maxWaiting = 500

// batch is what one message tells: an event for each concern, and counts of those that found no room.
type batch struct {
	events map[key]*event
	ofKind map[api.Kind]int
	more   map[string]int
}

func newBatch() *batch {
	return &batch{events: map[key]*event{}, ofKind: map[api.Kind]int{}, more: map[string]int{}}
}

func (b *batch) add(e *event) {
	k := keyOf(&e.Concern)
	earlier := b.events[k]
	if earlier == nil {
		if b.ofKind[e.Kind] == maxWaiting {
			b.more[e.topic()]++
			return
		}
		b.ofKind[e.Kind]++
	}
	b.events[k] = e.after(earlier)
}

func (b *batch) addAll(later *batch) {
	for _, e := range later.events {
		b.add(e)
	}
	for topic, n := range later.more {
		b.more[topic] += n
	}
}
