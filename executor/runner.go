package executor

import (
	"context"
	"errors"
	"sync"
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

// runner makes this process's attempts at the runs that a ledger decides.
type runner struct {
	*resources
	ledger *ledger.Ledger

	mu sync.Mutex
	// executions has at most one for a run, so that a trigger which is sent again takes no second slot or claim.
	executions map[protocol.BatchID]*execution
}

// execution is this process's one claim or attempt for a run. Its result is set before done is closed.
type execution struct {
	done   chan struct{}
	answer protocol.Answer
	err    error

	// These need r.mu. awaited: a caller was told "running" after being held, and has yet to come back. If the execution
	// ends just then it is kept a moment as unheard, since only its own answer says what the attempt did.
	awaited, unheard bool
}

// await returns the execution's answer, or "running" once the request has been held for long enough.
func (r *runner) await(ctx context.Context, x *execution, held <-chan struct{}) (protocol.Answer, error) {
	select {
	case <-x.done:
	case <-held:
		if r.keepAnswer(x) {
			return protocol.Answer{Status: protocol.StatusRunning}, nil
		}
	case <-ctx.Done():
		return protocol.Answer{Status: protocol.StatusRunning}, nil
	}
	return x.answer, x.err
}

// keepAnswer has the execution's answer kept for a caller that will ask again, unless it is there already.
func (r *runner) keepAnswer(x *execution) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if isClosed(x.done) {
		return false
	}
	x.awaited = true
	return true
}

// start starts an execution for the run, unless it has one.
func (r *runner) start(t protocol.Trigger, id protocol.BatchID, parent trace.SpanContext) *execution {
	id.Sharded = false // the ledger's key
	r.mu.Lock()
	defer r.mu.Unlock()
	if x := r.executions[id]; x != nil {
		if x.unheard {
			delete(r.executions, id)
		}
		if t.Wait {
			x.awaited = false
			return x
		}
		if !x.unheard {
			return answered(protocol.Answer{Status: protocol.StatusRunning, RetryAfterMs: askAgainMs}, nil)
		}
	}
	h, err := r.handlers.find(t)
	switch {
	case err != nil:
		return answered(protocol.Answer{}, err)
	case !r.life.enter():
		return answered(busy(protocol.ReasonDraining), nil)
	case !r.capacity.enter(t.TaskID, false):
		r.life.leave()
		return answered(busy(protocol.ReasonFull), nil)
	}
	x := &execution{done: make(chan struct{})}
	r.executions[id] = x
	go func() {
		defer r.life.leave()
		x.answer, x.err = r.claimAndRun(t, id, h, parent)
		r.finish(x, id)
	}()
	return x
}

func (r *runner) finish(x *execution, id protocol.BatchID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	close(x.done)
	r.capacity.leave(id.TaskID)
	if x.unheard = x.awaited; !x.unheard {
		delete(r.executions, id)
		return
	}
	time.AfterFunc(briefWait, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.executions[id] == x {
			delete(r.executions, id)
		}
	})
}

func (r *runner) claimAndRun(t protocol.Trigger, id protocol.BatchID, h handler, parent trace.SpanContext) (protocol.Answer, error) {
	received := time.Now()
	slot, a, answer, err := r.claimWithSlot(&t, id, h)
	switch _, refused := errors.AsType[*protocol.Refusal](err); {
	case refused:
		return answer, err
	case err != nil:
		answer = busy(protocol.ReasonDatabase)
		answer.Error = err.Error()
	case a != nil:
		defer func() { slot.end(answer.Status == protocol.StatusSuccess) }()
		waited, span := time.Since(received), r.startSpan(parent, &t, a.Row.Number)
		answer = r.attempt(a, t, slot.watch(h.within(span)))
		endSpan(span, answer)
		if h.withTx != nil && answer.Status != protocol.StatusSuccess {
			go a.WatchAbandoned(slot.freed, slot.isMissed)
		}
		if p := t.Position; p != nil && p.Reached != 0 { // a dispatcher has reached the moment at which it sends
			answer.StartedAt = p.Reached + waited.Milliseconds()
		}
	}
	return answer, nil
}

func (r *runner) claim(t protocol.Trigger, id protocol.BatchID, h handler) (*ledger.Attempt, protocol.Answer, error) {
	if r.relay != nil {
		return r.relay.Claim(r.life.work, t, id, claimPatience)
	}
	if h.once {
		return r.ledger.ClaimOnce(r.life.work, t, id, claimPatience)
	}
	return r.ledger.Claim(r.life.work, t, id, h.withoutTx != nil, claimPatience)
}

func answered(answer protocol.Answer, err error) *execution {
	x := &execution{done: make(chan struct{}), answer: answer, err: err}
	close(x.done)
	return x
}

func busy(reason protocol.Reason) protocol.Answer {
	return protocol.Answer{Status: protocol.StatusBusy, Reason: reason, RetryAfterMs: askAgainMs}
}
