package ledger

import (
	"context"
	"errors"
	"fmt"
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
	// Attempt is nil in a broadcast.
	Attempt *Attempt
}

// Lost returns an earlier attempt at the run that was lost, or nil. It is not enough to look at [Attempt.Predecessor]:
// the attempt that took a lost one over may have been interrupted before it could end the run.
func (o Outside) Lost(ctx context.Context) (*rules.Attempt, error) {
	a := o.Attempt
	if a == nil || a.Row.Number == 1 {
		return nil, nil
	}
	op := &findLost{taskID: a.Trigger.TaskID, key: a.Row.Key}
	if err := a.ledger.Write(ctx, op); err != nil {
		return nil, Fail(protocol.ReasonInterrupted, fmt.Errorf("could not read how earlier attempts have ended: %w", err))
	}
	return op.lost, nil
}

// findLost changes nothing.
type findLost struct {
	taskID string
	key    rules.Key
	lost   *rules.Attempt
}

func (f *findLost) Task() string { return f.taskID }

func (f *findLost) Reads(rules.Task) []rules.Range { return []rules.Range{f.key.Range()} }

func (f *findLost) Apply(rec *rules.Records, _ rules.Moment) {
	f.lost = nil
	for _, a := range rec.Attempts {
		if a.Key == f.key && a.Failure == protocol.ReasonLost {
			f.lost = new(*a)
		}
	}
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
	if _, f := callOutside(ctx, t, work); f != nil {
		return f.Reason, f.Err
	}
	return "", nil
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
