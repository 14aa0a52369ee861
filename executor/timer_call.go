package executor

import (
	"context"
	"slices"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/pkg/protocol"
)

// call is the timers that one call of a handler fires.
type call struct {
	group   ledger.Group
	handler handler
	// split is set for what is left of a call that has failed.
	split time.Time
	// watched is nil until the first call, and goes with the attempts when their group is split.
	watched map[*ledger.Attempt]*watched
}

// isOverdue reports whether the call has waited too long for a slot. A half may have to wait for the other's timeout.
func (c *call) isOverdue() bool {
	if c.split.IsZero() {
		return time.Since(c.group[0].Claimed) > giveBackAfter
	}
	return time.Since(c.split) > giveBackAfter+time.Duration(c.group[0].Trigger.TimeoutMs)*time.Millisecond
}

// callsOf divides the attempts of a claim. Those that take over a lost one were promised a slot.
func callsOf(attempts ledger.Group, h handler, size int) (promised, rest []*call) {
	var together ledger.Group
	for _, a := range attempts {
		switch {
		case a.Predecessor != nil:
			promised = append(promised, &call{group: ledger.Group{a}, handler: h})
		case a.Alone || size == 1 || a.Row.Number > 2: // one that keeps being given back may be what its groups hang on
			rest = append(rest, &call{group: ledger.Group{a}, handler: h})
		default:
			together = append(together, a)
		}
	}
	for group := range slices.Chunk(together, size) {
		rest = append(rest, &call{group: group, handler: h})
	}
	return promised, rest
}

// fire makes a call in a slot. It returns the calls that are left to make, and how long it took if it has succeeded.
func (p *poller) fire(c *call, s *slot) (again []*call, took time.Duration) {
	began, first := time.Now(), c.group[0]
	if c.watched == nil {
		c.watched = make(map[*ledger.Attempt]*watched, len(c.group))
		for _, a := range c.group {
			c.watched[a] = p.watch(a, a.Trigger)
		}
	}
	span := p.startTimerSpan(c.group)
	endWatch := markIfSlow(first, first.Trigger, c.watched[first].log)
	answers, groups := p.callHandler(c, func(h handler) handler { return s.watch(h.within(span)) })
	endWatch()

	verdict, ended := answers[first]
	if !ended {
		verdict = protocol.Answer{Status: protocol.StatusFailure, Error: "the group was rolled back, and its timers are run again"}
	}
	endSpan(span, verdict)
	if verdict.Status == protocol.StatusSuccess {
		took = time.Since(began)
	} else {
		p.hurry(awaitMore) // for a retry with no delay, or the timer that has taken this one's place
	}
	for a, answer := range answers {
		w := c.watched[a]
		p.ledger.Self().Fired.Count(a, w.began.Sub(a.Claimed), w.end(answer))
	}
	s.end(took > 0)
	if took == 0 && c.handler.withTx != nil {
		go first.WatchAbandoned(s.freed, s.isMissed)
	}
	for _, group := range groups {
		next := &call{group: group, handler: c.handler, split: time.Now(), watched: map[*ledger.Attempt]*watched{}}
		for _, a := range group {
			next.watched[a] = c.watched[a]
		}
		again = append(again, next)
	}
	return again, took
}

// callHandler returns what [ledger.Timers.Transact] does.
func (p *poller) callHandler(c *call, wrap func(handler) handler) (map[*ledger.Attempt]protocol.Answer, []ledger.Group) {
	first, h := c.group[0], c.handler
	run := c.watched[first].run
	if h.withTx == nil {
		return map[*ledger.Attempt]protocol.Answer{first: perform(first, run, wrap(h))}, nil
	}
	if h.many != nil {
		runs := make([]Run, len(c.group))
		for i, a := range c.group {
			runs[i] = c.watched[a].run
			a.SetResult("") // an earlier call's was rolled back
		}
		h = handler{withTx: func(ctx context.Context, _ Run, tx *gorm.DB) error { return c.handler.many(ctx, runs, tx) }}
	}
	h = wrap(h)
	return p.ledger.Transact(c.group, func(ctx context.Context, tx *gorm.DB) error { return logIfLong(run, h.withTx(ctx, run, tx)) })
}
