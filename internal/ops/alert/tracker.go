package alert

import (
	"slices"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
)

// pauses are the least waits after each message that one concern holds. The last one repeats.
var pauses = []time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour}

const (
	// forgetAfter this long without its happening again, the pauses start again from the shortest.
	forgetAfter = time.Hour
	// settle is how long a repeated concern must stay over before that is news.
	settle = time.Minute
	// relapse is the longest that a concern waits to be told again once people have heard that it is over.
	relapse = 15 * time.Minute
	// handover is how long a dispatcher may be dead before the next one speaks for it.
	handover = time.Minute
	// lookBack is how long before its start a dispatcher takes a failure for news, since the one that spoke until then
	// may not have seen it.
	lookBack = 15 * time.Second
)

// tracker decides what is news. It does no I/O and reads no clock.
//
// Every dispatcher goes through the same steps, and only the one that speaks lets the events out. So the next speaker
// knows what was told, and has to send only what fell due while the last one may have been dead.
type tracker struct {
	started time.Time
	round   int
	stories map[key]*story
	// unmended has the time of each failure that was forgotten with no recovery, as when its task is paused.
	unmended map[key]int64
}

// story is what has happened to one concern, and how much of that has been told.
type story struct {
	latest api.Concern
	round  int
	seenAt time.Time
	state  state
	// happenedAt is when it last happened, and changedAt when that or its state last changed.
	happenedAt, changedAt time.Time

	untold     int64
	toldFiring bool
	// messages counts those that say it holds, up to the number of pauses.
	messages   int
	quietUntil time.Time

	// unheard was left to another dispatcher.
	unheard      *event
	unheardUntil time.Time
	// inherited: it was under way when this dispatcher started, so the speaker may be at a longer pause.
	inherited bool
}

func newTracker() *tracker { return &tracker{stories: map[key]*story{}, unmended: map[key]int64{}} }

// standing reports whether a kind is a condition that holds, and not a mark that runs leave.
func standing(kind api.Kind) bool {
	return kind != api.Failed && kind != api.Slow
}

// observe returns the events that this dispatcher is to send, the gravest first.
func (t *tracker) observe(s *Snapshot) (events []*event) {
	if t.round++; t.round == 1 {
		t.started = s.Now
	}
	for i := range s.Concerns {
		if c := &s.Concerns[i]; slices.Contains(kinds, c.Kind) {
			t.see(c, s.Now)
		}
	}
	for k, st := range t.stories {
		missing := st.round != t.round
		gone := missing && (s.Unsure == nil || !s.Unsure(st.latest))
		if gone && st.state == firing {
			st.state, st.changedAt = ended, s.Now
		}
		if standing(k.kind) && st.state == firing && s.Alerts[k.list] == nil {
			continue // It is still news when the list gets alerts.
		}
		if e := st.due(s.Now); e != nil {
			st.hold(e, s.Now)
		}
		if st.unheard != nil && s.Now.After(st.unheardUntil) {
			st.unheard = nil
		}
		if st.unheard != nil && (s.Speaks == nil || s.Speaks(st.latest)) {
			events, st.unheard = append(events, st.unheard), nil
		}
		if gone && st.untold == 0 && !st.toldFiring && st.unheard == nil && s.Now.Sub(st.seenAt) > forgetAfter {
			if delete(t.stories, k); st.state == ended && !standing(k.kind) {
				t.unmended[k] = st.latest.At
			}
		}
	}
	slices.SortFunc(events, gravestFirst)
	return events
}

func (t *tracker) see(c *api.Concern, now time.Time) {
	st := t.stories[keyOf(c)]
	var times int64
	switch {
	case st == nil:
		st = &story{}
		t.stories[keyOf(c)] = st
		age := t.started.Sub(time.UnixMilli(c.At))
		if standing(c.Kind) || (age <= lookBack && t.unmended[keyOf(c)] != c.At) {
			times = 1 // Count is of the task's whole life.
		}
		delete(t.unmended, keyOf(c))
		if !standing(c.Kind) && age > -lookBack && age < forgetAfter {
			st.inherited, st.happenedAt = true, now
		}
	case st.round == t.round:
		return
	case standing(c.Kind):
		reworded := (c.Kind == api.Rejected || c.Kind == api.Calendar) && c.Detail != st.latest.Detail
		if st.state != firing || reworded || (c.Cause == api.WentBack && c.At != st.latest.At) {
			times = 1
		}
	case c.Count > st.latest.Count:
		times = c.Count - st.latest.Count
	case c.At > st.latest.At && (c.Timers || c.BatchID != st.latest.BatchID):
		times = 1 // The task has moved to a ledger with a count of its own, or other timers were retried meanwhile.
	}

	if times > 0 {
		if now.Sub(st.happenedAt) > forgetAfter {
			st.messages, st.inherited = 0, false
		}
		st.untold, st.happenedAt, st.changedAt = st.untold+times, now, now
	}
	next := firing
	if c.Over {
		next = recovered
	}
	if next != st.state {
		st.state, st.changedAt = next, now
	}
	// An old failure is no news, but its recovery will be.
	st.toldFiring = st.toldFiring || (st.state == firing && st.untold == 0)
	st.latest, st.round, st.seenAt = *c, t.round, now
}

// due returns the event that is to be told now, if any, and takes it as told.
func (st *story) due(now time.Time) *event {
	over := st.state != firing && (st.toldFiring || st.untold > 0)
	settled := now.Sub(st.changedAt) >= settle
	switch {
	case st.untold > 0 && !now.Before(st.quietUntil):
	case over && st.toldFiring && (settled || (st.messages <= 1 && st.untold == 0)):
	default:
		return nil
	}
	e := &event{st.latest, st.state, st.untold}
	if st.untold > 0 {
		st.messages = min(st.messages+1, len(pauses))
		st.quietUntil = now.Add(pauses[st.messages-1])
	}
	if soon := now.Add(relapse); over && settled && st.quietUntil.After(soon) {
		st.quietUntil = soon
	}
	st.untold, st.toldFiring = 0, st.state == firing
	return e
}

// hold keeps an event for as long as the speaker may have died without sending it.
func (st *story) hold(e *event, now time.Time) {
	if !now.Before(st.unheardUntil) {
		st.unheard = nil
	}
	st.unheard, st.unheardUntil = e.after(st.unheard), now.Add(handover)
	switch {
	case !st.inherited:
	case st.unheard.times > 0:
		st.unheardUntil = st.unheardUntil.Add(pauses[len(pauses)-1])
	default:
		st.unheardUntil = st.unheardUntil.Add(settle)
	}
}
