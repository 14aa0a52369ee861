package ledger

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/pkg/protocol"
)

// stopPatience is how long work outside the process may take to stop. An agent kills a command well within it.
const stopPatience = 10 * time.Second

var errUnstopped = Fail(protocol.ReasonUnknown, errors.New("the job could not be stopped, and may still be doing its work"))

// Outside is what an agent's handler gets beside its run. Its work is another process's, which nothing rolls back, so the
// handler itself says how the attempt has ended, even after a timeout or a shutdown.
type Outside struct {
	Trigger protocol.Trigger
	// Log takes text for the attempt's log as it is.
	Log io.Writer
}

// ClaimOnce is [Ledger.Claim] for such a handler whose work may not be repeated. If the attempt is lost, its run fails as
// unknown.
func (l Ledger) ClaimOnce(ctx context.Context, t protocol.Trigger, id protocol.BatchID, patience time.Duration) (*Attempt, protocol.Answer, error) {
	return l.claim(ctx, &rules.Claim{Trigger: t, WithoutTx: true, Once: true}, id, patience)
}

// PerformOutside is [Attempt.Perform] for a handler that takes an [Outside].
func (a *Attempt) PerformOutside(work func(context.Context) error) protocol.Answer {
	defer a.Close()
	returned, f := callOutside(a.Ctx, a.Trigger, func(ctx context.Context) error {
		defer a.ledger.Self().enter(a.Trigger.TaskID, a.Row.Key)()
		return work(ctx)
	})
	a.Stop(errEnded)
	return a.conclude(returned, f)
}

// TryOutside is [Try] for a handler that takes an [Outside].
func TryOutside(ctx context.Context, t protocol.Trigger, work func(context.Context) error) (protocol.Reason, error) {
	_, f := callOutside(ctx, t, work)
	return f.counted()
}

// callOutside is call, but it waits for work's own word after ctx has ended.
func callOutside(ctx context.Context, t protocol.Trigger, work func(context.Context) error) (returned <-chan struct{}, f *Failure) {
	ctx, cancel := WithTimeout(ctx, t)
	defer cancel()
	waiting, giveUp := context.WithCancelCause(context.Background())
	defer giveUp(nil)
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopPatience, func() { giveUp(errUnstopped) }) })()
	returned, err := superviseUntilReturn(waiting, func() error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return work(ctx)
	})
	return returned, AsFailure(err)
}
