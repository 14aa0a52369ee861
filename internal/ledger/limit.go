package ledger

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/pkg/protocol"
)

// Ending a transaction does not end its handler's call to the bank. So under a limit an attempt keeps its place until the
// handler has returned, as one without a transaction keeps its task.

// follow returns what is to be called in place of work. lingers is for after the transaction has failed. It returns nil
// unless there is a limit and the handler is still at work, and otherwise a channel that is closed once that has returned.
func (g Group) follow(work func(context.Context, *gorm.DB) error) (followed func(context.Context, *gorm.DB) error, lingers func() <-chan struct{}) {
	if g[0].Trigger.Limit == nil {
		return work, func() <-chan struct{} { return nil }
	}
	var decided atomic.Bool // whether it is called at all
	returned := make(chan struct{})
	followed = func(ctx context.Context, tx *gorm.DB) error {
		if decided.Swap(true) {
			return context.Cause(ctx)
		}
		defer close(returned)
		for _, a := range g {
			defer a.ledger.Self().enter(a.Trigger.TaskID, a.Row.Key)()
		}
		return work(ctx, tx)
	}
	return followed, func() <-chan struct{} {
		if !decided.Swap(true) {
			return nil
		}
		select {
		case <-returned:
			return nil
		case <-time.After(returnGrace):
			return returned
		}
	}
}

// linger ends all the attempts of a call that has failed with f and not returned, since halves of the group would be
// called beside it. Those without a failure of their own spend no retry.
func (g Group) linger(returned <-chan struct{}, failures map[*Attempt]*Failure, f *Failure) map[*Attempt]protocol.Answer {
	var mu sync.Mutex
	var recording sync.WaitGroup
	answers := map[*Attempt]protocol.Answer{}
	for _, a := range g {
		recording.Go(func() {
			defer a.Close()
			answer := a.conclude(returned, cmp.Or(failures[a], Fail(protocol.ReasonInterrupted, f.Err)))
			mu.Lock()
			defer mu.Unlock()
			answers[a] = answer
		})
	}
	recording.Wait()
	return answers
}
