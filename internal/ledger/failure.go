package ledger

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/base/dbfault"
	"github.com/nacron/nacron/pkg/protocol"
)

// Failure is an error that knows how the ledger should count it.
type Failure struct {
	Reason protocol.Reason
	Err    error
}

// Fail gives an error its reason.
func Fail(reason protocol.Reason, err error) *Failure { return &Failure{reason, err} }

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

// Causes for which an attempt's context ends.
var (
	// ErrShutdown, as the cause of the context given to [Ledger.Claim], rolls the attempt back and spends no retry.
	ErrShutdown  error = Fail(protocol.ReasonInterrupted, errors.New("the executor is shutting down"))
	ErrOusted    error = Fail(protocol.ReasonSuperseded, errors.New("the run was cancelled, or another attempt took it over"))
	errLeaseLost error = Fail(protocol.ReasonLost, errors.New("the executor could not renew its lease, so another may take the run over"))
	errEnded           = errors.New("the attempt has ended")
)

// Excusable reports whether a switchover could have caused the failure.
func (f *Failure) Excusable() bool {
	return f.Reason == protocol.ReasonError || f.Reason == protocol.ReasonPanic || f.Reason == protocol.ReasonLost
}

// SpareRetryIfReadOnly makes an interruption of a refused write, if switchedOver says that the ledger's own server has refused
// writes too. A handler that writes to a replica by mistake fails like any other.
func (f *Failure) SpareRetryIfReadOnly(switchedOver func() bool) *Failure {
	if f == nil || !f.Excusable() || !dbfault.IsReadOnly(f) || !switchedOver() {
		return f
	}
	return Fail(protocol.ReasonInterrupted, fmt.Errorf("the database is read-only, as during a switchover: %w", f.Err))
}

// AsFailure returns nil for nil. An error that names no reason is the handler's own.
func AsFailure(err error) *Failure {
	if err == nil {
		return nil
	}
	if f, ok := errors.AsType[*Failure](err); ok {
		return Fail(f.Reason, err)
	}
	if text := fmt.Sprint(RootCause(err)); !strings.Contains(err.Error(), text) {
		err = fmt.Errorf("%w; caused by %s", err, text)
	}
	return Fail(protocol.ReasonError, err)
}

// RootCause returns what an error wraps at the bottom.
func RootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// Supervise returns work's error, its panic, or the cause of ctx's end. It does not wait for work that ignores ctx.
func Supervise(ctx context.Context, work func() error) error {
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
		growStack()
		defer close(returned)
		err := errors.New("the handler ended its goroutine without returning")
		defer func() {
			if value := recover(); value != nil {
				err = Fail(protocol.ReasonPanic, fmt.Errorf("panic: %v\n%s", value, debug.Stack()))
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

// growStack gives a new goroutine, in one cheap copy, the stack that a call through gorm and a driver needs. Left to
// itself it is copied several times, each time deeper, which is a twelfth of an executor's CPU.
//
//go:noinline
func growStack() {
	var room [10 << 10]byte
	runtime.KeepAlive(&room)
}

// WithTimeout returns a context that ends with the trigger's timeout, if it has one.
func WithTimeout(ctx context.Context, t protocol.Trigger) (context.Context, context.CancelFunc) {
	if t.TimeoutMs == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, time.Duration(t.TimeoutMs)*time.Millisecond,
		Fail(protocol.ReasonTimeout, fmt.Errorf("timeout: the handler took longer than the task's timeoutMs of %d", t.TimeoutMs)))
}

// call waits until work returns, ctx ends or the trigger's timeout has passed.
func call(ctx context.Context, t protocol.Trigger, work func(context.Context) error) (returned <-chan struct{}, f *Failure) {
	ctx, cancel := WithTimeout(ctx, t)
	defer cancel()
	returned, err := superviseUntilReturn(ctx, func() error { return work(ctx) })
	return returned, AsFailure(err)
}

// Try calls work as an attempt would, outside any ledger. It returns how a ledger would count the failure, if any.
func Try(ctx context.Context, t protocol.Trigger, work func(context.Context) error) (protocol.Reason, error) {
	_, f := call(ctx, t, work)
	return f.counted()
}

// counted is empty for a nil Failure.
func (f *Failure) counted() (protocol.Reason, error) {
	if f == nil {
		return "", nil
	}
	return f.Reason, f.Err
}
