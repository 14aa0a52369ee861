package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/pkg/protocol"
)

// Attempt is a claim that this process has won. Its owner calls [Attempt.Transact] or [Attempt.Perform], once.
type Attempt struct {
	ledger  *Ledger
	trigger protocol.Trigger
	row     rules.Attempt
	// predecessor is the attempt before this one, if that was lost.
	predecessor *rules.Attempt
	leave       func()

	// ctx ends when the attempt must stop; its cause says why.
	ctx  context.Context
	stop context.CancelCauseFunc

	// stepping is held during a step, and guards partial, chain and lastStep.
	stepping sync.Mutex
	partial  error
	// chain has the part of the run, and those of the runs that it retries. The first step reads it.
	chain []any
	// lastStep is the key of the last step that this attempt has committed.
	lastStep string
	// cancelling is read-locked by a cancel that has stopped the attempt and has yet to be written.
	cancelling sync.RWMutex
	result     atomic.Pointer[string]
}

// Claim tries, for as long as patience, to start the next attempt at a run. If it starts none, the answer says why.
// The attempt is interrupted when ctx ends. An error that is a [*protocol.Refusal] is the caller's fault.
//
// The caller has at most one claim or attempt for a run at a time.
func (l *Ledger) Claim(ctx context.Context, t protocol.Trigger, id protocol.BatchID, patience time.Duration) (*Attempt, protocol.Answer, error) {
	return l.claim(ctx, t, id, false, patience)
}

func (l *Ledger) claim(ctx context.Context, t protocol.Trigger, id protocol.BatchID, withoutTx bool, patience time.Duration) (*Attempt, protocol.Answer, error) {
	op := &rules.Claim{Trigger: t, Key: rules.KeyOf(id), Executor: l.id, Instance: l.Instance, WithoutTx: withoutTx}
	defer l.atWork.Enter(t.TaskID, op.Key)()
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	l.load.Add(1)
	defer l.load.Add(-1)
	err := l.write(waiting, op)
	switch {
	case errors.Is(err, errInDoubt) && op.Attempt != nil:
		// If it did commit, it would look alive for as long as this process holds its lease.
		l.record(&rules.Finish{Trigger: t, Attempt: *op.Attempt, Failure: protocol.ReasonInterrupted, Error: err.Error()})
		return nil, protocol.Answer{}, err
	case err != nil:
		return nil, protocol.Answer{}, err
	case op.Refusal != nil:
		return nil, protocol.Answer{}, op.Refusal
	case op.Attempt == nil:
		return nil, op.Answer, nil
	}
	a := &Attempt{ledger: l, trigger: t, row: *op.Attempt, predecessor: op.Lost, leave: l.atWork.Enter(t.TaskID, op.Key)}
	a.ctx, a.stop = context.WithCancelCause(ctx)
	l.attempts.Store(a, nil)
	l.load.Add(1)
	return a, protocol.Answer{}, nil
}

// Number counts a run's attempts from 1.
func (a *Attempt) Number() int { return a.row.Number }

// SetResult sets the JSON that is stored with the run's outcome, if this attempt succeeds.
func (a *Attempt) SetResult(result string) { a.result.Store(&result) }

func (a *Attempt) leftResult() string { return *cmp.Or(a.result.Load(), new("")) }

// Transact runs work in a transaction whose last statement inserts the run's outcome.
func (a *Attempt) Transact(work func(context.Context, *gorm.DB) error) protocol.Answer {
	defer a.close()
	if f := a.inherited(); f != nil {
		return a.finish(f)
	}
	l := a.ledger
	f := a.transact(a.ctx, job{limit: a.withTimeout, work: work, last: true, seal: func(ctx context.Context, tx *sql.Tx) error {
		row := l.outcomeRow(a.trigger.TaskID, &rules.Outcome{Key: a.row.Key, ShardTotal: a.row.ShardTotal,
			BatchID: a.row.BatchID, Through: a.row.Time, Outcome: protocol.Succeeded, Attempt: a.row.Number, Result: a.leftResult()})
		return l.insertNow(ctx, tx, "INSERT INTO nacron_batch", outcomeColumns, "", row[:len(row)-1])
	}})
	if f != nil {
		return a.finish(f)
	}
	return protocol.Answer{Status: protocol.StatusSuccess, Outcome: protocol.Succeeded, Attempt: a.row.Number}
}

// insertNow inserts a row whose last column is the database's clock.
func (l *Ledger) insertNow(ctx context.Context, q querier, head, columns, tail string, row []any) error {
	return l.send(ctx, q, head+" ("+columns+") VALUES ("+marks(len(row))+", "+l.dialect.now+")"+tail, row...)
}

// Perform runs work with no transaction, and records the outcome afterwards. work may call [Attempt.Step].
func (a *Attempt) Perform(work func(context.Context) error) protocol.Answer {
	defer a.close()
	if f := a.inherited(); f != nil {
		return a.finish(f)
	}
	p := Perform(a.ctx, a.trigger, a.ledger.atWork.During(a.trigger.TaskID, a.row.Key, work))
	a.stop(errEnded)
	a.stepping.Lock() // a step under way is rolled back first
	defer a.stepping.Unlock()
	if a.partial != nil {
		p.failure = asFailure(a.partial)
	} else if p.failure == nil && a.lastStep != "" && !a.committedStep(a.lastStep) {
		p.failure = errStepsLost
	}
	p.Excuse(a.ledger.switchedOver)
	p.failure = a.ledger.excuseTimeout(p.failure)
	a.cancelling.Lock()
	defer a.cancelling.Unlock()
	return p.Record(rules.Finish{Trigger: a.trigger, Attempt: a.row, Result: a.leftResult()}, a.ledger.record, a.ledger.stopped)
}

func (a *Attempt) finish(f *failure) protocol.Answer {
	a.cancelling.Lock()
	defer a.cancelling.Unlock()
	return a.ledger.record(&rules.Finish{Trigger: a.trigger, Attempt: a.row, Failure: f.reason, Error: f.Error()})
}

func (a *Attempt) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return withTimeout(ctx, a.trigger)
}

func (a *Attempt) close() {
	a.stop(errEnded)
	a.leave()
	a.ledger.attempts.Delete(a)
	a.ledger.load.Add(-1)
}

// record writes how an attempt ended. It insists, because the attempt of an executor that keeps its lease is never
// taken over. It is also what resolves a COMMIT in doubt: it finds the outcome, or not.
func (l *Ledger) record(op *rules.Finish) protocol.Answer {
	if err := l.insist(func(ctx context.Context) error { return l.write(ctx, op) }); err != nil {
		return protocol.Answer{Status: protocol.StatusRunning, Attempt: op.Attempt.Number, RetryAfterMs: rules.AskAgainMs}
	}
	return op.Answer
}
