package rules

import (
	"cmp"

	"github.com/nacron/nacron/pkg/protocol"
)

// A calendar may shift a run to before or after its instant, which stays its key. Only dispatchers know the calendar, so
// they say when such a run is due. Settled never passes the clock all the same. Reached and Latest do, so that no edit
// can end a schedule before a run that it has fired, and give the same run to the next schedule under another instant.

// dueAt is when the run may start.
func (c *Claim) dueAt() int64 { return cmp.Or(c.Trigger.DueAt, c.Key.Time) }

// reachedBy returns how far a position has reached, in instants.
func reachedBy(p protocol.Position, m Moment) int64 {
	if p.Reached != 0 && p.DueThrough != 0 {
		return p.DueThrough
	}
	return min(p.Reached, m.Now)
}

// takeDeferral keeps a run that waits for a later working day in the two fields that only a fixed delay has another use for.
func (t *Task) takeDeferral(p protocol.Position) {
	if p.DueThrough != 0 && p.DeferredTo > p.DueThrough+1 {
		t.Next, t.Ended = p.DueThrough+1, p.DeferredTo
	}
}

// deferred returns the instant of the last run that was put off to a later working day, and when that is due. A fixed
// delay's Next is after its Ended, so it gives zeros.
func (t Task) deferred() (instant, dueAt int64) {
	if t.Next != 0 && t.Ended > t.Next {
		return t.Next, t.Ended
	}
	return 0, 0
}

// HeldInstant returns an instant that the horizon must not pass on its way to horizon, or 0. A run's retention counts from
// when it is due, or a holiday that is longer than the retention would lose the run that waits it out.
func (t Task) HeldInstant(horizon int64) int64 {
	if instant, dueAt := t.deferred(); dueAt >= horizon {
		return instant
	}
	return 0
}
