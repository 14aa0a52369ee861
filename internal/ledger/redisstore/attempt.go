package redisstore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/pkg/protocol"
)

var logScript = script(`redis.call('SET', KEYS[8], ask.log, 'PX', ask.retention) return {}`)

// attempt is a claim that this process has won. It implements [ledger.Claimed].
type attempt struct {
	store   *Store
	trigger protocol.Trigger
	row     rules.Attempt
	leave   func()

	// ctx ends when the attempt must stop; its cause says why.
	ctx    context.Context
	stop   context.CancelCauseFunc
	result atomic.Pointer[string]
}

// claim keeps its attempt if it finds that its last write was made after all.
type claim struct{ rules.Claim }

func (c *claim) Apply(b *rules.Records, m rules.Moment) {
	if c.Attempt == nil || !slices.ContainsFunc(b.Attempts, func(a *rules.Attempt) bool { return same(a, c.Attempt) && a.Failure == "" }) {
		c.Claim.Apply(b, m)
	}
}

// Start implements [ledger.Store].
func (s *Store) Start(ctx context.Context, t protocol.Trigger, id protocol.BatchID, withoutTx bool, patience time.Duration) (ledger.Claimed, protocol.Answer, error) {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	term, err := s.holdLease(waiting, s.Lease/2) // an attempt with no lease would look lost from its start
	if err != nil {
		return nil, protocol.Answer{}, err
	}
	op := &claim{rules.Claim{Trigger: t, Key: rules.KeyOf(id), Executor: s.id, Instance: s.Instance, WithoutTx: withoutTx}}
	defer s.atWork.Enter(t.TaskID, op.Key)()
	switch err := s.write(waiting, op); {
	case err != nil && op.Attempt != nil:
		// If it was written, it would look alive for as long as this process holds its lease.
		s.finish(&rules.Finish{Trigger: t, Attempt: *op.Attempt, Failure: protocol.ReasonInterrupted, Error: "the claim was in doubt: " + err.Error()})
		return nil, protocol.Answer{}, err
	case err != nil:
		return nil, protocol.Answer{}, err
	case op.Refusal != nil:
		return nil, protocol.Answer{}, op.Refusal
	case op.Attempt == nil:
		return nil, op.Answer, nil
	}
	a := &attempt{store: s, trigger: t, row: *op.Attempt, leave: s.atWork.Enter(t.TaskID, op.Key)}
	a.ctx, a.stop = context.WithCancelCause(ctx)
	if term.Err() != nil { // at once, so that the handler does not start
		a.stop(ledger.ErrLeaseLost)
	}
	unwatch := context.AfterFunc(term, func() { a.stop(ledger.ErrLeaseLost) })
	context.AfterFunc(a.ctx, func() { unwatch() })
	s.attempts.Store(a, nil)
	return a, protocol.Answer{}, nil
}

func (a *attempt) Number() int { return a.row.Number }

func (a *attempt) SetResult(result string) { a.result.Store(&result) }

func (a *attempt) Perform(work func(context.Context) error) protocol.Answer {
	defer a.leave()
	p := ledger.Perform(a.ctx, a.trigger, a.store.atWork.During(a.trigger.TaskID, a.row.Key, work))
	a.stop(nil)
	a.store.attempts.Delete(a)
	p.Excuse(a.store.switchedOver)
	op := rules.Finish{Trigger: a.trigger, Attempt: a.row, Result: *cmp.Or(a.result.Load(), new(""))}
	return p.Record(op, a.store.finish, a.store.stopped)
}

// finish insists until Redis has answered or the store stops, because the attempt of an executor that keeps its lease
// is never taken over.
func (s *Store) finish(op *rules.Finish) protocol.Answer {
	for {
		ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
		err := s.write(ctx, op)
		cancel()
		if err == nil {
			return op.Answer
		}
		select {
		case <-time.After(200 * time.Millisecond):
		case <-s.stopped:
			return protocol.Answer{Status: protocol.StatusRunning, Attempt: op.Attempt.Number, RetryAfterMs: rules.AskAgainMs}
		}
	}
}

// SaveLog gives the log a key of its own, which expires with the retention, so that no claim has to load it.
func (a *attempt) SaveLog(ctx context.Context, log string) error {
	s := a.store
	keys := append(s.keys(""), fmt.Sprintf("%slog:%s:%d", s.prefix, a.row.BatchID, a.row.Number))
	_, err := s.call(ctx, logScript, keys, ask{"log": strings.ToValidUTF8(log, "")})
	return err
}
