// Package ledger owns the life of an attempt: its claim, its handler's call, and the record of its end. That is the
// same wherever the records are kept. Package rules makes each decision, and a [Store] makes it last.
//
// It imports no store and no driver, and gorm only for the type of a handler's transaction.
package ledger

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nacron/nacron/internal/ledger/history"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Store keeps the records. Packages sqlstore and redisstore each have one.
type Store interface {
	// Self returns the same value at each call.
	Self() *Process
	// KeepLease renews the lease until ctx ends. Then it gives the lease up, and closes [Process.Stopped].
	KeepLease(context.Context)
	// Write applies an op to its task's records, as if nobody else were writing to them.
	Write(context.Context, rules.Op) error
	// WriteClaim is Write under a lease that is in force, without which the attempt would look lost from its start.
	// A store that cannot shut a late attempt out returns a term, which ends before the lease does.
	WriteClaim(context.Context, *rules.Claim) (term context.Context, err error)
	// Transactions returns nil if the store can share none with a handler.
	Transactions(*Attempt) Transactions
	// SpareRetry makes an interruption, which spends no retry, of a failure that the store's own failover has caused.
	SpareRetry(*Failure) *Failure
	// SaveLog replaces an attempt's log. atWork says that the attempt has not ended.
	SaveLog(ctx context.Context, taskID string, a *rules.Attempt, text string, atWork bool) error
	// Prune moves the horizon, and only then deletes what is behind it, so that a run which has lost its outcome is
	// refused and not repeated. It may do nothing if an executor has pruned within worthwhile.
	Prune(ctx context.Context, worthwhile time.Duration) error

	// Sync makes the request's writes, and reads its tasks without taking any lock.
	Sync(context.Context, wire.Sync) (wire.SyncAnswer, error)
	History() history.Source
	// Note stores each of the notes whose key is new to its task.
	Note(context.Context, []wire.Note) error
	// Check repeats the proof that the store made when it was opened. The error goes with any state but sound.
	Check(context.Context) (wire.LedgerState, error)
}

// InDoubt is the error of a claim that may have been written even so. Preface goes before it in the attempt's record.
type InDoubt struct {
	Err     error
	Preface string
}

func (e InDoubt) Error() string { return e.Err.Error() }
func (e InDoubt) Unwrap() error { return e.Err }

// Ledger is one executor's view of the records. It takes writes while [Ledger.Run] runs.
type Ledger struct{ Store }

// Run renews the lease and prunes until ctx ends, and then gives the lease up.
func (l Ledger) Run(ctx context.Context) {
	var lease sync.WaitGroup
	lease.Go(func() { l.KeepLease(ctx) })
	defer lease.Wait()
	every := min(time.Minute, l.Self().Retention/4)
	for tick := time.Tick(every); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if err := l.Prune(ctx, every/2); err != nil && ctx.Err() == nil {
			l.Self().Logger.Warn("could not prune the ledger", "error", err)
		}
	}
}

// Claim tries, for as long as patience, to start the next attempt at a run. If it starts none, the answer says why.
// The attempt is interrupted when ctx ends. An error that is a [*protocol.Refusal] is the caller's fault.
//
// withoutTx promises a call of [Attempt.Perform], whose handler nothing can stop. The caller has at most one claim or
// attempt for a run at a time.
func (l Ledger) Claim(ctx context.Context, t protocol.Trigger, id protocol.BatchID, withoutTx bool, patience time.Duration) (*Attempt, protocol.Answer, error) {
	return l.claim(ctx, &rules.Claim{Trigger: t, WithoutTx: withoutTx}, id, patience)
}

// ClaimAhead is Claim for a handler with a transaction that has no slot yet. It answers "full" for any attempt but the first.
func (l Ledger) ClaimAhead(ctx context.Context, t protocol.Trigger, id protocol.BatchID, patience time.Duration) (*Attempt, protocol.Answer, error) {
	return l.claim(ctx, &rules.Claim{Trigger: t, Ahead: true}, id, patience)
}

func (l Ledger) claim(ctx context.Context, op *rules.Claim, id protocol.BatchID, patience time.Duration) (*Attempt, protocol.Answer, error) {
	p, t := l.Self(), op.Trigger
	op.Key, op.Executor, op.Instance = rules.KeyOf(id), p.ID, p.Instance
	defer p.enter(t.TaskID, op.Key)()
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	p.Load.Add(1)
	defer p.Load.Add(-1)
	term, err := l.WriteClaim(waiting, op)
	if err == nil && op.Attempt == nil && l.expire(waiting, op.Expired) {
		term, err = l.WriteClaim(waiting, op)
	}
	switch doubt, inDoubt := errors.AsType[InDoubt](err); {
	case inDoubt && op.Attempt != nil:
		// If it was written, it would look alive for as long as this process holds its lease.
		l.record(&rules.Finish{Trigger: t, Attempt: *op.Attempt, Failure: protocol.ReasonInterrupted, Error: doubt.Preface + err.Error()})
		return nil, protocol.Answer{}, err
	case err != nil:
		return nil, protocol.Answer{}, err
	case op.Refusal != nil:
		return nil, protocol.Answer{}, op.Refusal
	case op.Attempt == nil:
		return nil, op.Answer, nil
	}
	a := l.begin(ctx, &Attempt{Trigger: t, ID: id, Row: *op.Attempt, Predecessor: op.Lost, leave: p.enter(t.TaskID, op.Key)})
	if term != nil {
		if term.Err() != nil { // at once, so that the handler does not start
			a.Stop(errLeaseLost)
		}
		unwatch := context.AfterFunc(term, func() { a.Stop(errLeaseLost) })
		context.AfterFunc(a.Ctx, func() { unwatch() })
	}
	return a, protocol.Answer{}, nil
}

// expire ends attempts that keep places under a limit, although their leases have run out. It reports whether it has
// written any. What it cannot write in time, the next claim finds again.
func (l Ledger) expire(ctx context.Context, ops []*rules.Expire) (written bool) {
	if len(ops) == 0 {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, SyncWriteWait)
	defer cancel()
	for _, op := range ops {
		written = l.Write(ctx, op) == nil || written
	}
	return written
}

// begin has an attempt that was claimed under way.
func (l Ledger) begin(ctx context.Context, a *Attempt) *Attempt {
	a.ledger, a.Claimed = l, time.Now()
	a.Ctx, a.Stop = context.WithCancelCause(ctx)
	a.tx = l.Transactions(a)
	l.Self().UnderWay.Store(a, nil)
	l.Self().Load.Add(1)
	return a
}

// record writes how an attempt ended. It insists, because the attempt of an executor that keeps its lease is never
// taken over. It is also what resolves a COMMIT in doubt: it finds the outcome, or not.
func (l Ledger) record(op *rules.Finish) protocol.Answer {
	if wire.KindOf(op.Attempt.Part) == wire.KindTimer {
		return answerOf(op, l.settle(op))
	}
	return answerOf(op, l.Self().Insist(func(ctx context.Context) error { return l.Write(ctx, op) }))
}

// answerOf is for a write that has returned err.
func answerOf(op *rules.Finish, err error) protocol.Answer {
	if err != nil {
		return protocol.Answer{Status: protocol.StatusRunning, Attempt: op.Attempt.Number, RetryAfterMs: rules.AskAgainMs}
	}
	return op.Answer
}

// Cancel ends a run as cancelled. An error that is a [*protocol.Refusal] is the caller's fault.
func (l Ledger) Cancel(ctx context.Context, id protocol.BatchID) (protocol.Answer, error) {
	op := &rules.Cancel{ID: id}
	if err := l.Write(ctx, op); err != nil {
		return protocol.Answer{}, err
	}
	if op.Refusal != nil {
		return protocol.Answer{}, op.Refusal
	}
	return op.Answer, nil
}

// A Relay takes the place of an executor's handlers, and has other processes make the attempts.
type Relay interface {
	// Behind returns the addresses of those processes that could take an attempt now.
	Behind() []string
	// Rival returns the signs that another scheduler gives them work too, or nil.
	Rival() *wire.Rival
	// Claim calls [Ledger.Claim], unless the attempt could not be handed over now.
	Claim(ctx context.Context, t protocol.Trigger, id protocol.BatchID, patience time.Duration) (*Attempt, protocol.Answer, error)
	// HandOver takes the place of [Attempt.Perform].
	HandOver(*Attempt) protocol.Answer
}

// Relayed is an executor's Config.Ledger in a bridge. It has a relay, and a store that the bridge has opened and runs.
type Relayed struct {
	Store Store
	Relay Relay
}

// Open returns the store as it is.
func (r Relayed) Open(context.Context, Config) (Store, error) { return r.Store, nil }
