package rules

import (
	"strings"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// maxTimerErrorBytes is the size of the column.
const maxTimerErrorBytes = 600

const (
	// unbegun starts the error of an attempt that is [Finish.Unbegun]. It is in the record because the timer's row may be
	// locked just then, and be settled later by another executor.
	unbegun = "the handler was not called: "
	// Unwitnessed is the error of a lost attempt whose witnesses may have been pruned, as an executor of version 1 does.
	Unwitnessed = "an attempt was cut off, and its records were pruned before an executor could tell whether part of its work is committed"
)

// TimerRun names a timer, and the run that its row had when it was last seen.
type TimerRun struct {
	Key string
	Run Key
}

// Verdict is what the witnesses say of a lost attempt, once its connection has ended.
type Verdict struct {
	Attempt int
	// Partial is the error that its run fails with, if some of its work is committed.
	Partial string
}

// Settle brings timers' rows in line with the records of their runs. The store puts those of the rows that it can lock
// without waiting in [Records.Timers]. The others are left for the next time, which gives the same result.
type Settle struct {
	TaskID string
	Timers []TimerRun
	// Finishes are applied first.
	Finishes []*Finish
	// Forgotten, if set, recognizes an open attempt of this executor's that is not at work. See [Disown].
	Forgotten func(*Attempt) bool
	// Verdicts is not nil in a sweep. The row of a lost attempt then stays as it is until that has a verdict. Once it
	// waited, the timer could get a run under another key, which would not see the witnesses and so repeat the work.
	Verdicts map[Key]Verdict

	// Unjudged are the lost attempts that want a verdict.
	Unjudged []Attempt
	// Left counts the timers that are still to be settled. Ended has the outcome of each run that it has ended itself.
	Left  int
	Ended []protocol.Outcome
}

// Task implements [Op].
func (s *Settle) Task() string { return s.TaskID }

// Reads implements [Op].
func (s *Settle) Reads(Task) (ranges []Range) {
	for _, t := range s.Timers {
		if t.Run.Part != "" {
			ranges = append(ranges, t.Run.Range())
		}
	}
	return ranges
}

// Apply ends a lost attempt even if its row could not be locked: an executor that froze just before its COMMIT holds that
// lock until it is evicted.
func (s *Settle) Apply(rec *Records, m Moment) {
	s.Left, s.Ended, s.Unjudged = 0, nil, nil
	for _, f := range s.Finishes {
		f.Apply(rec, m)
	}
	runs := rec.byRun()
	for _, named := range s.Timers {
		t := rec.Timers[named.Key]
		if t != nil && (t.Run != named.Run || t.Changed || t.Deleted) {
			continue // it was seen to meanwhile, and may have an attempt that has only just been claimed
		}
		s.Ended = append(s.Ended, within(rec, runs[named.Run], func(own *Records) {
			r := own.run(named.Run)
			open := r.outcome(0) == nil
			switch last := r.last(0); {
			case last == nil || !open:
			case last.Failure == "" && !last.leased(m):
				last.lose(own, m)
			case last.Failure == "" && s.Forgotten != nil && s.Forgotten(last):
				(&Disown{Attempt: *last}).Apply(own, m)
			case last.Failure == protocol.ReasonLost && t == nil && !last.leased(m):
				own.Evicted = append(own.Evicted, last)
			}
			if last := r.last(0); s.Verdicts != nil && open && last != nil && last.Failure == protocol.ReasonLost {
				switch v := s.Verdicts[named.Run]; {
				case v.Attempt != last.Number:
					s.Unjudged = append(s.Unjudged, *last)
					s.Left++
					return
				case v.Partial != "":
					own.conclude(last, protocol.Failed, protocol.ReasonPartial, m).Error = v.Partial
				}
			}
			if t != nil {
				if t.WithoutTx && isUnbegun(r.last(0)) { // so a caller can still cancel all its work
					t.WithoutTx, t.Changed = false, true
				}
				t.settle(own, m)
			}
			if t == nil && open || t != nil && !t.Deleted && (t.State == wire.TimerRunning || t.State == wire.TimerChanged) {
				s.Left++
			}
		})...)
	}
}

// isUnbegun must be asked about a run's last attempt, since a later one may have called the handler.
func isUnbegun(last *Attempt) bool {
	return last != nil && last.Failure == protocol.ReasonInterrupted && strings.HasPrefix(last.Error, unbegun)
}

// settle leaves a row alone while a handler is at work for it, so that no key has two at once.
func (t *Timer) settle(rec *Records, m Moment) {
	before, r := *t, rec.run(t.Run)
	last, o := r.last(0), r.outcome(0)
	switch {
	case r.working(m)+r.lingering(m) > 0:
		if t.State == wire.TimerWaiting { // the handler lingers, and its executor has got its lease back
			t.State, t.Executor = wire.TimerRunning, last.Executor
		}
	case t.Part == "" || t.Part != t.Run.Part:
		reason := protocol.ReasonRescheduled
		if t.Part == "" {
			reason = protocol.ReasonRequested
		}
		if o == nil && last != nil {
			rec.cancel(r, 0, reason, m)
		}
		// An operator's new run of the same timer keeps the old run's key, by which its steps are still found.
		if t.Part == "" || wire.TimerOrigin(t.Part) != wire.TimerOrigin(t.Run.Part) {
			t.retire(rec)
		}
		t.State, t.Error, t.Deleted = wire.TimerWaiting, "", t.Part == ""
	case o != nil && o.Outcome == protocol.Failed:
		t.State, t.Due, t.Error = wire.TimerFailed, o.FinishedAt, wire.Abridge(string(o.Reason)+": "+o.Error, maxTimerErrorBytes)
	case o != nil:
		t.retire(rec)
		t.Deleted = true
	case t.State == wire.TimerFailed: // its records were pruned, and it is kept all the same
	case t.State == wire.TimerRunning && last == nil && t.Run.Time < m.PrunedBefore:
		t.State, t.Due, t.Error = wire.TimerFailed, m.Now, string(protocol.ReasonPartial)+": "+Unwitnessed
	default:
		if t.State = wire.TimerWaiting; last != nil {
			t.Due = max(t.Due, last.RetryAt)
		}
	}
	t.Changed = t.Changed || *t != before
}

// retire parts a row from the timer that has run in it. Only a handler without a transaction has steps.
func (t *Timer) retire(rec *Records) {
	if t.WithoutTx {
		rec.Retired = append(rec.Retired, t.Run)
	}
	t.Run, t.Executor, t.WithoutTx = Key{}, "", false
}
