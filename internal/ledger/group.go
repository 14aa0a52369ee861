package ledger

import (
	"context"
	"errors"
	"slices"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/pkg/protocol"
)

// Group is attempts at timers of one task.
type Group []*Attempt

// TimersMissed is why a seal has failed: timers were moved or cancelled, or a caller that may do so has their rows.
type TimersMissed struct {
	// Keys is empty if the database has not said which, but has refused the seal with Err.
	Keys []string
	Err  error
}

func (e *TimersMissed) Error() string {
	const why = "the timer was moved or cancelled, or a transaction that changes it is still open"
	if e.Err != nil {
		return why + ": " + e.Err.Error()
	}
	return why
}

// Transact runs work in one transaction for the group, and returns the answers of the attempts that have ended. The
// others have been rolled back, and are to be run again in the groups of again, still as the same attempts. So only a timer
// that has failed alone spends a retry.
func (ts Timers) Transact(g Group, work func(context.Context, *gorm.DB) error) (answers map[*Attempt]protocol.Answer, again []Group) {
	failures := map[*Attempt]*Failure{}
	for _, a := range g {
		if f := a.tx.Inherited(); f != nil {
			failures[a] = f
		} else if a.Ctx.Err() != nil {
			failures[a] = AsFailure(context.Cause(a.Ctx))
		}
	}
	if len(failures) > 0 {
		return g.fail(failures)
	}
	ctx, stop := context.WithCancelCause(g[0].Ctx)
	defer stop(nil)
	for _, a := range g[1:] {
		defer context.AfterFunc(a.Ctx, func() { stop(context.Cause(a.Ctx)) })()
	}
	work, lingers := g.follow(work)
	if f := ts.TransactTimers(ctx, g, work); f != nil {
		failures = g.blame(f)
		if returned := lingers(); returned != nil {
			return g.linger(returned, failures, f), nil
		}
		if len(failures) == 0 {
			return nil, []Group{g[: len(g)/2 : len(g)/2], g[len(g)/2:]}
		}
		return g.fail(failures)
	}
	answers = make(map[*Attempt]protocol.Answer, len(g))
	for _, a := range g {
		answers[a] = protocol.Answer{Status: protocol.StatusSuccess, Outcome: protocol.Succeeded, Attempt: a.Row.Number}
		a.Close()
	}
	return answers, nil
}

// blame returns the attempts that the failure of their transaction ends, or none if it takes a split to tell.
func (g Group) blame(f *Failure) map[*Attempt]*Failure {
	failures := map[*Attempt]*Failure{}
	missed, wasMissed := errors.AsType[*TimersMissed](f)
	for _, a := range g {
		switch {
		case len(g) == 1 || f.Reason == protocol.ReasonPartial: // a second call would repeat what was committed
			failures[a] = f
		case a.Ctx.Err() != nil:
			failures[a] = AsFailure(context.Cause(a.Ctx))
		case wasMissed && slices.Contains(missed.Keys, a.Timer.Key):
			failures[a] = f
		}
	}
	// These are no timer's fault, and spend no retry. After a loss the COMMIT may be in doubt, which the record resolves.
	if len(failures) == 0 && !wasMissed && (f.Reason == protocol.ReasonLost || f.Reason == protocol.ReasonInterrupted) {
		for _, a := range g {
			failures[a] = f
		}
	}
	return failures
}

// Decline ends attempts that are not to be run after all, and spends no retry.
func (g Group) Decline(cause error) map[*Attempt]protocol.Answer {
	failures := map[*Attempt]*Failure{}
	for _, a := range g {
		failures[a], a.declined = Fail(protocol.ReasonInterrupted, cause), true
	}
	answers, _ := g.fail(failures)
	return answers
}

// fail ends the attempts that have a failure, and returns the rest as one group.
func (g Group) fail(failures map[*Attempt]*Failure) (answers map[*Attempt]protocol.Answer, again []Group) {
	var failed, rest Group
	for _, a := range g {
		if failures[a] != nil {
			failed = append(failed, a)
		} else {
			rest = append(rest, a)
		}
	}
	answers = map[*Attempt]protocol.Answer{}
	for some := range slices.Chunk(failed, settleChunk) {
		ops := make([]*rules.Finish, len(some))
		for i, a := range some {
			a.cancelling.Lock()
			ops[i] = a.finish(failures[a])
		}
		err := some[0].ledger.settle(ops...)
		for i, a := range some {
			answers[a] = answerOf(ops[i], err)
			a.cancelling.Unlock()
			a.Close()
		}
	}
	if len(rest) > 0 {
		again = []Group{rest}
	}
	return answers, again
}
