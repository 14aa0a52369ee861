package rules

import (
	"fmt"
	"slices"

	"github.com/nacron/nacron/pkg/protocol"
)

// An agent's job may be neither rolled back nor repeated. Its attempt says so in its own row, because whoever ends it, be
// that a claim, a cancel, a pause or a later run, must record that its work may be done. A run that was only cancelled
// is retried and backfilled without a question. Only agents make such attempts, so the Spring starter lacks this rule.

// once takes the place of [withoutTx] in the FailedAt of such an attempt.
const once = -2

// HandedOver is the executor of an attempt that a bridge has sent on. Its lease never ends, so it is never lost, but a
// cancel leaves the same doubt.
const HandedOver = "handed-over"

const (
	// MayBeDone starts the error of a run that fails as unknown.
	MayBeDone     = "the job may or may not have done its work, so it is not retried: "
	stoppedAtWork = "the job was stopped at work, and may have done some or all of it"
)

// unseen ends a live attempt whose end nobody will see. If that may not be repeated, it also ends the run, and returns
// the outcome.
func (a *Attempt) unseen(rec *Records, why string, m Moment) *Outcome {
	if a.FailedAt != once {
		rec.fail(a, protocol.ReasonLost, why, m)
		return nil
	}
	rec.fail(a, protocol.ReasonUnknown, a.lostAtWork(), m)
	return rec.conclude(a, protocol.Failed, protocol.ReasonUnknown, m)
}

func (a *Attempt) lostAtWork() string {
	return MayBeDone + fmt.Sprintf("the agent at %s was lost during attempt %d", a.Instance, a.Number)
}

// mayNotRepeat ends a run whose lost attempt began while its handler was still called idempotent, and returns the outcome.
// That need not be the last attempt, since the one that took it over may have been interrupted.
func (c *Claim) mayNotRepeat(rec *Records, m Moment, earlier []*Attempt) *Outcome {
	lost := slices.IndexFunc(earlier, func(a *Attempt) bool { return a.Failure == protocol.ReasonLost })
	if !c.Once || lost < 0 {
		return nil
	}
	o := rec.conclude(earlier[len(earlier)-1], protocol.Failed, protocol.ReasonUnknown, m)
	o.Error = earlier[lost].lostAtWork()
	return o
}
