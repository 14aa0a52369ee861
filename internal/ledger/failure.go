package ledger

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/nacron/nacron/pkg/protocol"
)

// failure is an error that knows how the ledger should count it.
type failure struct {
	reason protocol.Reason
	err    error
}

func (f *failure) Error() string { return f.err.Error() }
func (f *failure) Unwrap() error { return f.err }

// Causes for which an attempt's context ends.
var (
	// ErrShutdown, as the cause of the context given to [Ledger.Claim], rolls the attempt back and spends no retry.
	ErrShutdown error = &failure{protocol.ReasonInterrupted, errors.New("the executor is shutting down")}

	errOusted error = &failure{protocol.ReasonSuperseded, errors.New("the run was cancelled, or another attempt took it over")}
	errEnded        = errors.New("the attempt has ended")

	// ErrOusted and ErrLeaseLost are for a [Store] in another package.
	ErrOusted          = errOusted
	ErrLeaseLost error = &failure{protocol.ReasonLost, errors.New("the executor could not renew its lease, so another may take the run over")}
)

// asFailure returns nil for nil. An error that names no reason is the handler's own.
func asFailure(err error) *failure {
	if err == nil {
		return nil
	}
	if f, ok := errors.AsType[*failure](err); ok {
		return &failure{f.reason, err}
	}
	return &failure{protocol.ReasonError, withRootCause(err)}
}

func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// withRootCause adds what an error wraps at the bottom, if its own message leaves that out.
func withRootCause(err error) error {
	if text := fmt.Sprint(rootCause(err)); !strings.Contains(err.Error(), text) {
		return fmt.Errorf("%w; caused by %s", err, text)
	}
	return err
}

// supervise returns work's error, its panic, or the cause of ctx's end. It does not wait for work that ignores ctx.
func supervise(ctx context.Context, work func() error) error {
	_, err := superviseUntilReturn(ctx, work)
	return err
}

// superviseUntilReturn also returns a channel that is closed once work is not running.
func superviseUntilReturn(ctx context.Context, work func() error) (<-chan struct{}, error) {
	returned := make(chan struct{})
	if ctx.Err() != nil {
		close(returned)
		return returned, context.Cause(ctx)
	}
	done := make(chan error, 1)
	go func() {
		defer close(returned)
		err := errors.New("the handler ended its goroutine without returning")
		defer func() {
			if value := recover(); value != nil {
				err = &failure{protocol.ReasonPanic, fmt.Errorf("panic: %v\n%s", value, debug.Stack())}
			}
			done <- err
		}()
		result := work()
		if result != nil {
			_ = result.Error() // a nil pointer inside the interface panics here, where it is caught
		}
		err = result
	}()
	select {
	case err := <-done:
		if ctx.Err() == nil {
			return returned, err
		}
	case <-ctx.Done():
	}
	return returned, context.Cause(ctx)
}

// Supervise makes one try at work outside any ledger, as [Perform] does. It returns how a ledger would count the
// failure, if there is one.
func Supervise(ctx context.Context, t protocol.Trigger, work func(context.Context) error) (protocol.Reason, error) {
	if f := Perform(ctx, t, work).failure; f != nil {
		return f.reason, f.err
	}
	return "", nil
}
