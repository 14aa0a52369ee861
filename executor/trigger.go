package executor

import (
	"context"
	"errors"
	"time"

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
}

// trigger answers a request for a run. The attempt does not depend on ctx: a dropped connection cancels nothing.
func (e *Executor) trigger(ctx context.Context, t protocol.Trigger, id protocol.BatchID) (protocol.Answer, error) {
	if !e.awaitStart() {
		return busy(protocol.ReasonStarting), nil
	}
	if t.Broadcast {
		return e.broadcast(t)
	}
	if e.ledger == nil {
		return protocol.Answer{}, errNoLedger()
	}
	f, own, err := e.board(t, id)
	if err != nil {
		return protocol.Answer{}, err
	}
	if !own && !t.Wait {
		return protocol.Answer{Status: protocol.StatusRunning, RetryAfterMs: askAgainMs}, nil
	}
	select {
	case <-f.done:
	case <-time.After(e.hold):
		return protocol.Answer{Status: protocol.StatusRunning}, nil
	case <-ctx.Done():
		return protocol.Answer{Status: protocol.StatusRunning}, nil
	}
	return f.answer, f.err
}

func (e *Executor) awaitStart() bool {
	select {
	case <-e.started:
		return true
	case <-time.After(briefWait):
		return false
	}
}

// board returns the flight for the run, and whether this request started it.
func (e *Executor) board(t protocol.Trigger, id protocol.BatchID) (f *flight, own bool, err error) {
	id.Sharded = false // the ledger's key
	e.mu.Lock()
	defer e.mu.Unlock()
	if f := e.flights[id]; f != nil {
		return f, false, nil
	}
	h, err := e.handlerFor(t)
	switch {
	case err != nil:
		return nil, false, err
	case e.draining:
		return landed(busy(protocol.ReasonDraining)), true, nil
	case e.taskIsFull(t.TaskID):
		return landed(busy(protocol.ReasonFull)), true, nil
	}
	f = &flight{done: make(chan struct{})}
	e.flights[id] = f
	e.perTask[t.TaskID]++
	e.underWay.Go(func() {
		defer close(f.done)
		f.answer, f.err = e.fly(t, id, h)
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.flights, id)
		e.leaveTask(t.TaskID)
	})
	return f, true, nil
}

// taskIsFull and leaveTask need e.mu.
func (e *Executor) taskIsFull(taskID string) bool { return e.perTask[taskID] >= max(2, cap(e.slots)/2) }

func (e *Executor) leaveTask(taskID string) {
	if e.perTask[taskID]--; e.perTask[taskID] == 0 {
		delete(e.perTask, taskID)
	}
}

func (e *Executor) fly(t protocol.Trigger, id protocol.BatchID, h handler) (protocol.Answer, error) {
	select {
	case e.slots <- struct{}{}:
		defer func() { <-e.slots }()
	case <-time.After(briefWait / 2):
		return busy(protocol.ReasonFull), nil
	}
	a, answer, err := e.ledger.Start(e.work, t, id, claimPatience)
	if wait := time.Duration(answer.RetryAfterMs) * time.Millisecond; answer.Reason == protocol.ReasonEarly && wait <= briefWait {
		time.Sleep(wait)
		a, answer, err = e.ledger.Start(e.work, t, id, claimPatience)
	}
	switch _, refused := errors.AsType[*protocol.Refusal](err); {
	case refused:
		return answer, err
	case err != nil:
		answer = busy(protocol.ReasonDatabase)
		answer.Error = err.Error()
	case a != nil:
		answer = e.attempt(a, t, h)
	}
	return answer, nil
}

func landed(answer protocol.Answer) *flight {
	f := &flight{done: make(chan struct{}), answer: answer}
	close(f.done)
	return f
}

func busy(reason protocol.Reason) protocol.Answer {
	return protocol.Answer{Status: protocol.StatusBusy, Reason: reason, RetryAfterMs: askAgainMs}
}
