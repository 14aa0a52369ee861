package rules

import "github.com/nacron/nacron/pkg/protocol"

// Finish records the end of an attempt that did not commit an outcome itself, or may not have. Applying it again
// gives the same answer.
type Finish struct {
	Trigger protocol.Trigger
	Attempt Attempt
	// Failure is empty when a handler without a transaction has succeeded.
	Failure protocol.Reason
	Error   string
	// Result is what that handler leaves for the run's children.
	Result string
	// LingeredMs is for how long a handler without a transaction, or under a limit, has outlasted its attempt, if it
	// has not returned. The executor applies the Finish again every few seconds meanwhile, and with 0 once it has.
	LingeredMs int64
	// Unbegun says that the handler was never called, in an attempt whose [Firing] is FirstWithoutTx.
	Unbegun bool

	Answer protocol.Answer
}

// Task implements [Op].
func (f *Finish) Task() string { return f.Trigger.TaskID }

// Reads implements [Op].
func (f *Finish) Reads(Task) []Range { return []Range{f.Attempt.Range()} }

// Apply lets an outcome that is there stand, and answers with it. After a COMMIT whose reply was lost, the executor reports
// a failure of work that has succeeded; to believe that would have the work retried.
func (f *Finish) Apply(rec *Records, m Moment) {
	r := rec.run(f.Attempt.Key)
	attempts := r.attempts[f.Attempt.Shard]
	var a *Attempt
	for _, candidate := range attempts {
		if candidate.Number == f.Attempt.Number && candidate.Executor == f.Attempt.Executor {
			a = candidate
		}
	}
	o := r.outcome(f.Attempt.Shard)
	if a != nil && a.Failure == "" {
		if o == nil {
			o = f.end(rec, m, a, attempts)
		} else if o.Attempt != a.Number {
			rec.fail(a, protocol.ReasonSuperseded, "", m)
		}
	}
	if a != nil && a.Failure != "" {
		rec.setReturned(a, f.LingeredMs == 0, m)
		if (f.LingeredMs >= stuckAfterMs && a.Lingers(m)) || (o == nil && a.Number == len(attempts) && stalls(attempts, m)) {
			rec.markStuck(a, whyStuck(a, f.Trigger.Limit != nil, m), m)
		}
	}
	mine := a != nil && o != nil && o.Attempt == a.Number
	switch {
	case mine && o.Outcome == protocol.Succeeded:
		f.Answer = o.answer(protocol.StatusSuccess)
	case mine:
		f.Answer = o.answer(protocol.StatusFailure)
	case o != nil:
		f.Answer = o.answer(protocol.StatusDuplicated)
	case a != nil && a.Number == len(attempts):
		f.Answer = protocol.Answer{Status: protocol.StatusFailure, Reason: a.Failure, Error: a.Error, Attempt: a.Number,
			RetryAfterMs: max(0, a.RetryAt-m.Now), Failures: spent(attempts)}
	case a != nil:
		f.Answer = protocol.Answer{Status: protocol.StatusRunning, Attempt: len(attempts), RetryAfterMs: AskAgainMs}
	default: // the claim was in doubt, and had not committed
		f.Answer = busy(protocol.ReasonDatabase, 0)
	}
}

// end closes a live attempt, and returns the run's outcome if that gives it one. A partial failure is final, since
// a retry would repeat what was committed. This is where the delay before a retry is set.
func (f *Finish) end(rec *Records, m Moment, a *Attempt, attempts []*Attempt) *Outcome {
	if f.Failure == "" {
		o := rec.conclude(a, protocol.Succeeded, "", m)
		o.Result = f.Result
		return o
	}
	before := spent(attempts)
	text := f.Error
	if f.Unbegun && f.Failure == protocol.ReasonInterrupted {
		text = unbegun + text
	}
	rec.fail(a, f.Failure, text, m)
	after := spent(attempts)
	switch {
	case f.Failure == protocol.ReasonPartial || after > f.Trigger.RetryCount:
		return rec.conclude(a, protocol.Failed, f.Failure, m)
	case after > before:
		a.RetryAt += f.Trigger.BackoffMs(after)
	case f.Failure == protocol.ReasonInterrupted:
		// These are not counted, so only a pause keeps a sick executor from filling the ledger with them.
		a.RetryAt += min(int64(a.Number-1)*AskAgainMs, abandonedAfterMs)
	}
	return nil
}
