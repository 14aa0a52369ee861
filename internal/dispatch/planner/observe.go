package planner

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/wire"
)

// hungAfter is how long a request may go unanswered with no attempt in the ledger to show for it.
const hungAfter = 2 * time.Second

var errHung = errors.New("it has neither answered a request nor started the run")

// observe takes in what a look that was asked for at askedAt found of a run; record is nil if it found nothing.
func (t *track) observe(r *run, record *wire.RunState, askedAt time.Duration) {
	var states []wire.ShardState
	switch {
	case record == nil && r.total == 0:
		t.deal(r, t.totalOf(r))
	case record == nil:
	case record.Outcome != "":
		t.sawEnd(r)
		t.close(r)
		return
	default:
		if r.startedAt == 0 && record.StartedAt != 0 { // a retry has the records of carried shards before it starts
			r.probeAt = 0
		}
		r.startedAt, states = cmp.Or(record.StartedAt, r.startedAt), record.Shards
		t.deal(r, record.ShardTotal)
		if working := slices.DeleteFunc(slices.Clone(states), func(s wire.ShardState) bool { return !s.Running }); len(working) >= t.parallel(r) {
			r.fullAt = max(r.fullAt, askedAt)
		}
	}
	for _, s := range slices.Clone(r.shards) {
		var state wire.ShardState
		if i, found := slices.BinarySearchFunc(states, s.index, func(x wire.ShardState, index int) int { return cmp.Compare(x.Index, index) }); found {
			state = states[i]
		}
		if state.Outcome != "" {
			t.finish(r, s)
		} else {
			t.observeShard(r, s, state, askedAt)
		}
	}
}

func (t *track) observeShard(r *run, s *shard, state wire.ShardState, askedAt time.Duration) {
	if askedAt >= s.changedAt {
		s.running, s.failures, s.last = state.Running, state.Failures, state.Caller
	}
	delay := t.delayFor(r, s)
	s.lookAt = max(t.svc.nextSecond(askedAt), t.svc.when(r.due())+delay)
	dueAt := t.svc.when(max(r.due(), r.startedAt, state.RetryAt))
	if state.Caller == "" && s.flight == nil { // it has had no attempt
		dueAt = max(dueAt, r.fullAt)
	}
	switch {
	case askedAt < s.changedAt:
	case s.running && s.flight != nil:
		t.svc.release(s.flight)
		s.lookAt += hungAfter // the answer will come by itself, unless its executor freezes
	case s.running:
		s.owned, s.stay = false, ""
	case s.flight != nil:
		if askedAt >= max(s.flight.sentAt, dueAt)+hungAfter-time.Second/2 {
			t.svc.release(s.flight)
			t.svc.distrust(s.flight.URL, errHung)
			t.tryAnother(s, s.flight.URL)
			s.flight, s.crowdedOut = nil, false
		}
	case s.owned && (!t.svc.local || askedAt >= dueAt+delay):
	case delay == 0 || askedAt >= dueAt+delay || t.halted(r):
		s.owned, s.sendAt = true, dueAt
	default:
		s.owned, s.lookAt = false, max(s.lookAt, min(dueAt+delay, askedAt+t.p.cfg.MisfireAfter/6))
	}
}
