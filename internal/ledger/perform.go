package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// returnGrace spares the ledger a second write for a handler that heeds its context.
	returnGrace = 200 * time.Millisecond
	// remindEvery is how often the ledger is told of one that does not.
	remindEvery = 2 * time.Second
)

// Performed is a call of a handler without a transaction, whose attempt is over. The handler may not have returned.
type Performed struct {
	failure  *failure
	returned <-chan struct{}
}

// Perform calls work, and waits until it returns, ctx ends or the trigger's timeout has passed.
func Perform(ctx context.Context, t protocol.Trigger, work func(context.Context) error) Performed {
	ctx, cancel := withTimeout(ctx, t)
	defer cancel()
	returned, err := superviseUntilReturn(ctx, func() error { return work(ctx) })
	return Performed{asFailure(err), returned}
}

func withTimeout(ctx context.Context, t protocol.Trigger) (context.Context, context.CancelFunc) {
	if t.TimeoutMs == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, time.Duration(t.TimeoutMs)*time.Millisecond,
		&failure{protocol.ReasonTimeout, fmt.Errorf("timeout: the handler took longer than the task's timeoutMs of %d", t.TimeoutMs)})
}

// Record fills in op's failure, and has finish write it. A handler that is still at work holds its task, so that is
// repeated in the background until it has returned or the store has stopped.
func (p Performed) Record(op rules.Finish, finish func(*rules.Finish) protocol.Answer, stopped <-chan struct{}) protocol.Answer {
	if p.failure != nil {
		op.Failure, op.Error = p.failure.reason, p.failure.Error()
	}
	ended := time.Now()
	await := func(limit time.Duration) {
		select {
		case <-p.returned:
			op.LingeredMs = 0
		case <-time.After(limit):
			op.LingeredMs = time.Since(ended).Milliseconds()
		}
	}
	await(returnGrace)
	answer := finish(&op)
	if op.LingeredMs > 0 {
		go func() {
			for op.LingeredMs > 0 && !isClosed(stopped) {
				await(remindEvery)
				finish(&op)
			}
		}()
	}
	return answer
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
