package executor

import (
	"errors"
	"time"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/pkg/protocol"
)

// A claim costs the database much the same for one run as for a hundred. If each waited for its slot, a claim could carry
// no more runs than had just ended. So a run that is about to get a slot is claimed while it waits.
const (
	// aheadPerSlot bounds how many wait like that.
	aheadPerSlot = 3
	// aheadPatience is how long one keeps its claim from other executors, if the slots turn out to be slower than they were.
	aheadPatience = shortRun
)

var errNoSlotSoon = errors.New("it was claimed ahead of a slot, and none came free")

// isSoon reports whether s is waiting, and likely to be granted within slotPatience. Only a task that is short, or new
// with a handler that has been, can expect that, and only from slots that are changing hands.
func (c *capacity) isSoon(s *slot) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	pace := c.paces.of(s.trigger)
	if !s.since.IsZero() || pace == long || (pace == unknown && c.paces.ofMethod(s.trigger) != short) {
		return false
	}
	brisk := c.count(func(s *slot, now time.Time) bool { return s.pace != long && now.Sub(s.since) < slotPatience })
	return len(c.waiting) <= aheadPerSlot*brisk && time.Duration(len(c.waiting))*c.turnover <= time.Duration(brisk)*slotPatience
}

// withdraw is for a slot that is not needed after all, whether or not it has been granted.
func (s *slot) withdraw() {
	if s.c.wait(s, 0) != nil {
		s.end(false)
	}
}

// claimWithSlot returns a slot with each attempt, and none without.
//
// Only a handler with a transaction is claimed ahead: one without counts as started from its claim on, and might
// start after a cancel. And only a first attempt is, so that the claims which are given back, or lost with this
// process, never add up to a retry. Under a limit, a claim ahead would keep a place from a run that has a slot.
func (r *runner) claimWithSlot(t *protocol.Trigger, id protocol.BatchID, h handler) (*slot, *ledger.Attempt, protocol.Answer, error) {
	s := r.capacity.join(t)
	if h.withTx != nil && r.relay == nil && t.Limit == nil && r.capacity.isSoon(s) {
		switch a, answer, err := r.ledger.ClaimAhead(r.life.work, *t, id, claimPatience); {
		case a != nil:
			if answer, granted := r.awaitSlot(s, a); !granted {
				return nil, nil, answer, nil
			}
			return s, a, answer, nil
		case answer.Reason != protocol.ReasonFull && answer.Reason != protocol.ReasonEarly:
			s.withdraw()
			return nil, nil, answer, err
		}
	}
	if s = r.takeSlot(s); s == nil {
		return nil, nil, busy(protocol.ReasonFull), nil
	}
	a, answer, err := r.claim(*t, id, h)
	if wait := time.Duration(answer.RetryAfterMs) * time.Millisecond; answer.Reason == protocol.ReasonEarly && wait <= briefWait {
		time.Sleep(wait)
		a, answer, err = r.claim(*t, id, h)
	}
	if a == nil {
		s.end(false)
		return nil, nil, answer, err
	}
	return s, a, answer, nil
}

// awaitSlot gives the claim back unless its slot comes. The answer then sends the run to another instance.
func (r *runner) awaitSlot(s *slot, a *ledger.Attempt) (answer protocol.Answer, granted bool) {
	cause, reason := errNoSlotSoon, protocol.ReasonFull
	select {
	case <-s.granted:
		if a.Ctx.Err() == nil {
			return answer, true
		}
	case <-time.After(aheadPatience):
	case <-a.Ctx.Done(): // it was cancelled, as the ledger will answer
	case <-r.life.draining:
		cause, reason = ledger.ErrShutdown, protocol.ReasonDraining
	}
	s.withdraw()
	if answer = a.Decline(cause); answer.Status == protocol.StatusFailure && answer.Outcome == "" {
		answer = busy(reason)
	}
	return answer, false
}
