package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
)

var errNoTimers = errors.New("this executor has no timers: they need a ledger in Config.DB, and not one in Redis or none")

// Timer is one run of a task, for one key, at one instant.
type Timer struct {
	// Task is the ID of a task in the task list, which gives the handler, the timeout and the retries.
	Task string
	// Key says what the timer is for, such as an order's number. It is 1 to 200 bytes of UTF-8.
	Key string
	// At is when it fires, and never earlier by the database's clock. The zero time means now.
	At time.Time
	// Params reach the handler as JSON, of up to 64 KiB. If they are nil, it gets the task's own.
	Params any
}

// Schedule sets a timer as part of tx, a transaction on Config.DB, so the timer exists only if that commits. It sends one
// statement and calls no other process, and works before [Executor.Run] too.
//
// A task has one timer for each key. Setting it again moves it and replaces its params, and the work of a firing that is
// under way is then rolled back. A handler may set its own key through its own tx: that is the next timer, and no move.
//
// After an error about its arguments, tx is as it was.
func (e *Executor) Schedule(tx *gorm.DB, t Timer) error {
	row, err := t.row()
	if err = cmp.Or(e.checkTimer(t.Task, t.Key), err); err == nil {
		row.Trace = traceparent(tx)
		err = e.routes.poller.ledger.SetTimer(tx, t.Task, row)
	}
	if err != nil {
		return fmt.Errorf("executor: Schedule: %w", err)
	}
	if time.Until(t.At) < pollEmpty {
		e.routes.poller.hurry(awaitCommit)
	}
	return nil
}

// Unschedule cancels a timer as part of tx, a transaction on Config.DB. If it returns true and tx commits, the handler's
// work never commits, even if it is under way. It returns false if the key has no timer, as when that has succeeded.
//
// A handler without a transaction cannot be rolled back. Once one has started, Unschedule only stops further attempts,
// and returns false.
func (e *Executor) Unschedule(tx *gorm.DB, taskID, key string) (found bool, err error) {
	if err = e.checkTimer(taskID, key); err == nil {
		found, err = e.routes.poller.ledger.UnsetTimer(tx, taskID, key)
	}
	if err != nil {
		return false, fmt.Errorf("executor: Unschedule: %w", err)
	}
	return found, nil
}

// HandleMany is like [Executor.Handle] for a handler that takes up to the task's groupSize timers in one transaction.
// It gets those that are due, and never waits for more. Any other run comes to it alone.
//
// If fn fails, the group is split and called again until the timer at fault is alone, and only that spends a retry. So fn
// may see a run several times within one attempt. The task's timeout covers one call.
func (e *Executor) HandleMany(method string, fn func(ctx context.Context, runs []Run, tx *gorm.DB) error) {
	h := handler{many: fn}
	if fn != nil {
		h.withTx = func(ctx context.Context, run Run, tx *gorm.DB) error { return fn(ctx, []Run{run}, tx) }
	}
	e.handlers.add(method, h)
}

func (e *Executor) checkTimer(taskID, key string) error {
	if e.routes.poller == nil {
		return errNoTimers
	}
	return cmp.Or(task.CheckID(taskID), wire.CheckTimerKey(key))
}

func (t Timer) row() (*rules.Timer, error) {
	row := &rules.Timer{Key: t.Key, Part: wire.NewTimerPart(t.Key)}
	if !t.At.IsZero() {
		if t.At.Before(time.UnixMilli(1)) || t.At.After(time.UnixMilli(limits.MaxTimerAt)) {
			return nil, fmt.Errorf("the instant %s is not between the years 1970 and 9999", t.At.Format(time.RFC3339))
		}
		row.At, row.Due = t.At.UnixMilli(), t.At.Add(time.Millisecond-1).UnixMilli() // rounded up, it is never early
	}
	params, err := encodeWithin("the value of its params", t.Params, limits.MaxParamsBytes)
	if err != nil {
		return nil, err
	}
	if params != "null" {
		row.Params = params
	}
	return row, nil
}
