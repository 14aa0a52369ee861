package executor

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// defaultHold is how long a request waits for its attempt before it is answered "running".
	defaultHold = 10 * time.Second
	// briefWait is how long a request waits for the executor to start, for a free slot, or for its instant. For so
	// short a time, waiting costs less than being sent again.
	briefWait     = time.Second
	claimPatience = 5 * time.Second
	askAgainMs    = 500
)

// flight is this process's one claim or attempt for a run. Its result is set before done is closed.
type flight struct {
	done   chan struct{}
	answer protocol.Answer
	err    error

	// These need e.mu. awaited: a caller was told "running" after being held, and has yet to come back. If the flight
	// ends just then it is kept a moment as unheard, since only its own answer says what the attempt did.
	awaited, unheard bool
}

// takeOff returns the flight that answers a trigger. The attempt takes only its trace from ctx: a dropped connection
// cancels nothing.
func (e *Executor) takeOff(ctx context.Context, t protocol.Trigger, id protocol.BatchID, started bool) *flight {
	switch err := checkEnv(e.cfg.Env, t.Env); {
	case err != nil:
		return landed(protocol.Answer{}, err)
	case !started:
		return landed(busy(protocol.ReasonStarting), nil)
	case t.Broadcast:
		return landed(e.broadcast(t, trace.SpanContextFromContext(ctx)))
	case e.ledger == nil:
		return landed(protocol.Answer{}, errNoLedger())
	}
	return e.board(t, id, trace.SpanContextFromContext(ctx))
}

// await returns the flight's answer, or "running" once the request has been held for long enough.
func (e *Executor) await(ctx context.Context, f *flight, held <-chan struct{}) (protocol.Answer, error) {
	select {
	case <-f.done:
	case <-held:
		if e.promise(f) {
			return protocol.Answer{Status: protocol.StatusRunning}, nil
		}
	case <-ctx.Done():
		return protocol.Answer{Status: protocol.StatusRunning}, nil
	}
	return f.answer, f.err
}

// promise has the flight's answer kept for a caller that will ask again, unless it is there already.
func (e *Executor) promise(f *flight) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	select {
	case <-f.done:
		return false
	default:
		f.awaited = true
		return true
	}
}

func (e *Executor) awaitStart() bool {
	select {
	case <-e.started:
		return true
	case <-time.After(briefWait):
		return false
	}
}

// board starts a flight for the run, unless it has one.
func (e *Executor) board(t protocol.Trigger, id protocol.BatchID, parent trace.SpanContext) *flight {
	id.Sharded = false // the ledger's key
	e.mu.Lock()
	defer e.mu.Unlock()
	if f := e.flights[id]; f != nil {
		if f.unheard {
			delete(e.flights, id)
		}
		if t.Wait {
			f.awaited = false
			return f
		}
		if !f.unheard {
			return landed(protocol.Answer{Status: protocol.StatusRunning, RetryAfterMs: askAgainMs}, nil)
		}
	}
	h, err := e.handlerFor(t)
	switch {
	case err != nil:
		return landed(protocol.Answer{}, err)
	case e.draining:
		return landed(busy(protocol.ReasonDraining), nil)
	case !e.capacity.enter(t.TaskID, false):
		return landed(busy(protocol.ReasonFull), nil)
	}
	f := &flight{done: make(chan struct{})}
	e.flights[id] = f
	e.underWay.Go(func() {
		f.answer, f.err = e.fly(t, id, h, parent)
		e.land(f, id)
	})
	return f
}

func (e *Executor) land(f *flight, id protocol.BatchID) {
	e.mu.Lock()
	defer e.mu.Unlock()
	close(f.done)
	e.capacity.leave(id.TaskID)
	if f.unheard = f.awaited; !f.unheard {
		delete(e.flights, id)
		return
	}
	time.AfterFunc(briefWait, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.flights[id] == f {
			delete(e.flights, id)
		}
	})
}

func (e *Executor) fly(t protocol.Trigger, id protocol.BatchID, h handler, parent trace.SpanContext) (protocol.Answer, error) {
	received := time.Now()
	slot := e.takeSlot(&t)
	if slot == nil {
		return busy(protocol.ReasonFull), nil
	}
	a, answer, err := e.ledger.Start(e.work, t, id, h.withoutTx != nil, claimPatience)
	if wait := time.Duration(answer.RetryAfterMs) * time.Millisecond; answer.Reason == protocol.ReasonEarly && wait <= briefWait {
		time.Sleep(wait)
		a, answer, err = e.ledger.Start(e.work, t, id, h.withoutTx != nil, claimPatience)
	}
	defer func() { slot.end(answer.Status == protocol.StatusSuccess) }()
	switch _, refused := errors.AsType[*protocol.Refusal](err); {
	case refused:
		return answer, err
	case err != nil:
		answer = busy(protocol.ReasonDatabase)
		answer.Error = err.Error()
	case a != nil:
		waited, span := time.Since(received), e.startSpan(parent, &t, a.Number())
		answer = e.attempt(a, t, slot.watch(h.within(span)))
		endSpan(span, answer)
		if h.withTx != nil && answer.Status != protocol.StatusSuccess {
			go a.(*ledger.Attempt).WatchAbandoned(slot.freed, slot.isMissed)
		}
		if p := t.Position; p != nil && p.Reached != 0 { // a dispatcher has reached the moment at which it sends
			answer.StartedAt = p.Reached + waited.Milliseconds()
		}
	}
	return answer, nil
}

func landed(answer protocol.Answer, err error) *flight {
	f := &flight{done: make(chan struct{}), answer: answer, err: err}
	close(f.done)
	return f
}

func busy(reason protocol.Reason) protocol.Answer {
	return protocol.Answer{Status: protocol.StatusBusy, Reason: reason, RetryAfterMs: askAgainMs}
}
