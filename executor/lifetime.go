package executor

import (
	"context"
	"sync"
	"time"
)

// lifetime says whether an executor takes work, and knows what is under way. Nothing enters once draining has begun,
// so a shutdown that has seen the executor idle closes the ledger under no attempt.
type lifetime struct {
	// started and draining are closed in that order. began is set before the first, in epoch milliseconds.
	started, draining chan struct{}
	began             int64
	// work is the parent of every attempt's context.
	work      context.Context
	interrupt context.CancelCauseFunc

	// mu orders each entry before or after the start of draining.
	mu       sync.Mutex
	underWay sync.WaitGroup
}

func newLifetime() *lifetime {
	l := &lifetime{started: make(chan struct{}), draining: make(chan struct{})}
	l.work, l.interrupt = context.WithCancelCause(context.Background())
	return l
}

func (l *lifetime) start() {
	l.began = time.Now().UnixMilli()
	close(l.started)
}

func (l *lifetime) awaitStart() bool { return closedWithin(l.started, briefWait) }

// enter holds a shutdown back until leave, unless one has begun. Until then the caller may add to underWay.
func (l *lifetime) enter() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if isClosed(l.draining) {
		return false
	}
	l.underWay.Add(1)
	return true
}

func (l *lifetime) leave() { l.underWay.Done() }

func (l *lifetime) drain() {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.draining)
}

func (l *lifetime) idleWithin(limit time.Duration) bool {
	idle := make(chan struct{})
	go func() {
		l.underWay.Wait()
		close(idle)
	}()
	return closedWithin(idle, limit)
}

func closedWithin(c <-chan struct{}, limit time.Duration) bool {
	select {
	case <-c:
		return true
	case <-time.After(limit):
		return false
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
