package ledger

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// returnGrace spares the ledger a second write for a handler that heeds its context.
	returnGrace = 200 * time.Millisecond
	// RemindEvery is how often the ledger is told of one that does not.
	RemindEvery = 2 * time.Second
)

// Attempt is a claim that this process has won. Its owner calls [Attempt.Transact] or [Attempt.Perform], once.
type Attempt struct {
	Trigger protocol.Trigger
	ID      protocol.BatchID
	Row     rules.Attempt
	// Predecessor is the attempt before this one, if that was lost.
	Predecessor *rules.Attempt
	// Timer is the row of the timer that it fires, if it does, and Alone says that it joins no [Group].
	Timer *rules.Timer
	Alone bool
	// Claimed is when its claim had committed.
	Claimed time.Time
	// Ctx ends when the attempt must stop; its cause says why.
	Ctx  context.Context
	Stop context.CancelCauseFunc

	ledger Ledger
	tx     Transactions
	leave  func()
	// firstWithoutTx is its [rules.Firing]'s, and declined says that it ends without a further call of its handler.
	firstWithoutTx, declined bool
	// cancelling is read-locked by a cancel that has stopped the attempt and has yet to be written.
	cancelling sync.RWMutex
	result     atomic.Pointer[string]
}

// Transactions is what a store in the handler's own database adds to one attempt.
type Transactions interface {
	// Inherited returns why the handler must not be called, as when an earlier attempt has committed part of its work.
	Inherited() *Failure
	// Transact returns nil if work was committed together with the run's outcome.
	Transact(work func(context.Context, *gorm.DB) error) *Failure
	Step(ctx context.Context, key string, work func(*gorm.DB) error) error
	// AfterSteps returns the failure of a stopped attempt whose handler has ended with f, given how its steps went.
	AfterSteps(f *Failure) *Failure
}

// Steps returns what makes the attempt's steps, or nil if the store has no transactions.
func (a *Attempt) Steps() Transactions { return a.tx }

// SetResult sets the JSON that is stored with the run's outcome, if this attempt succeeds.
func (a *Attempt) SetResult(result string) { a.result.Store(&result) }

// Result returns what was set last.
func (a *Attempt) Result() string { return *cmp.Or(a.result.Load(), new("")) }

// SaveLog keeps the handler's log with the attempt, in place of what was saved before.
func (a *Attempt) SaveLog(ctx context.Context, text string) error {
	return a.ledger.SaveLog(ctx, a.Trigger.TaskID, &a.Row, text, a.Ctx.Err() == nil)
}

// MarkSlow records that the attempt has outlasted its task's warnAfter.
func (a *Attempt) MarkSlow(ctx context.Context) error {
	return a.ledger.Write(ctx, &rules.Slow{TaskID: a.Trigger.TaskID, Key: a.Row.Key, BatchID: a.Row.BatchID})
}

// Transact runs work in a transaction whose last statement inserts the run's outcome. The store must have transactions.
func (a *Attempt) Transact(work func(context.Context, *gorm.DB) error) protocol.Answer {
	defer a.Close()
	if f := a.tx.Inherited(); f != nil {
		return a.fail(f)
	}
	work, lingers := Group{a}.follow(work)
	if f := a.tx.Transact(work); f != nil {
		if returned := lingers(); returned != nil {
			return a.conclude(returned, f)
		}
		return a.fail(f)
	}
	return protocol.Answer{Status: protocol.StatusSuccess, Outcome: protocol.Succeeded, Attempt: a.Row.Number}
}

// Perform runs work with no transaction, and records the outcome afterwards. A handler that is still at work then holds
// its task, so the record is repeated in the background until it has returned or the store has stopped.
func (a *Attempt) Perform(work func(context.Context) error) protocol.Answer {
	defer a.Close()
	if a.tx != nil {
		if f := a.tx.Inherited(); f != nil {
			a.declined = true
			return a.fail(f)
		}
	}
	p := a.ledger.Self()
	returned, f := call(a.Ctx, a.Trigger, func(ctx context.Context) error {
		defer p.enter(a.Trigger.TaskID, a.Row.Key)()
		return work(ctx)
	})
	if a.Stop(errEnded); a.tx != nil {
		f = a.tx.AfterSteps(f)
	}
	return a.conclude(returned, a.ledger.SpareRetry(f))
}

// conclude records the end of a handler that has no transaction, or may still be at work. What is unknown is not retried.
func (a *Attempt) conclude(returned <-chan struct{}, f *Failure) protocol.Answer {
	p := a.ledger.Self()
	a.cancelling.Lock()
	defer a.cancelling.Unlock()
	op, ended := &rules.Finish{Trigger: a.Trigger, Attempt: a.Row, Result: a.Result()}, time.Now()
	if f != nil {
		op.Failure, op.Error = f.Reason, f.Error()
	}
	if op.Failure == protocol.ReasonUnknown {
		op.Trigger.RetryCount = 0
	}
	recordWithin := func(limit time.Duration) protocol.Answer {
		select {
		case <-returned:
			op.LingeredMs = 0
		case <-time.After(limit):
			op.LingeredMs = time.Since(ended).Milliseconds()
		}
		return a.ledger.record(op)
	}
	answer := recordWithin(returnGrace)
	if op.LingeredMs > 0 {
		go func() {
			for op.LingeredMs > 0 && !p.HasStopped() {
				recordWithin(RemindEvery)
			}
		}()
	}
	return answer
}

// Decline ends an attempt that no handler has seen, and spends no retry. It leaves alone one that was handed over.
func (a *Attempt) Decline(cause error) protocol.Answer {
	defer a.Close()
	return a.fail(Fail(protocol.ReasonInterrupted, cause))
}

// Doubt ends the run as unknown, with no retry.
func (a *Attempt) Doubt(cause error) protocol.Answer {
	defer a.Close()
	last := a.Trigger
	last.RetryCount = 0
	return a.ledger.record(&rules.Finish{Trigger: last, Attempt: a.Row, Failure: protocol.ReasonUnknown, Error: cause.Error()})
}

func (a *Attempt) fail(f *Failure) protocol.Answer {
	a.cancelling.Lock()
	defer a.cancelling.Unlock()
	return a.ledger.record(a.finish(f))
}

func (a *Attempt) finish(f *Failure) *rules.Finish {
	return &rules.Finish{Trigger: a.Trigger, Attempt: a.Row, Failure: f.Reason, Error: f.Error(), Unbegun: a.declined && a.firstWithoutTx}
}

// Close is for an attempt that was handed over. The other ways to end one call it themselves.
func (a *Attempt) Close() {
	a.Stop(errEnded)
	a.leave()
	a.ledger.Self().UnderWay.Delete(a)
	a.ledger.Self().Load.Add(-1)
}

// WatchAbandoned follows an attempt whose transaction has failed, until its handler has returned or the ledger has
// stopped. The run is stuck from when hinders reports that the handler's slot has been missed.
func (a *Attempt) WatchAbandoned(returned <-chan struct{}, hinders func() bool) {
	for told, over := false, false; !over; {
		select {
		case <-a.ledger.Self().Stopped:
			return
		case <-returned:
			over = true
		case <-time.After(RemindEvery):
			told = hinders()
		}
		if told { // a write that fails is made up for by the next, or by the mark's own end
			ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
			_ = a.ledger.Write(ctx, &rules.Abandoned{TaskID: a.Trigger.TaskID, Attempt: a.Row, Returned: over})
			cancel()
		}
	}
}
