package executor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/ledger"
)

// Run tells a handler which run it is making an attempt at.
type Run struct {
	// BatchID is the same in every attempt. It is the idempotency key for effects outside the transaction.
	BatchID string
	TaskID  string
	// TriggerTime is the scheduled instant. Compute from it, not from the clock, so that a late run does the same work.
	TriggerTime time.Time
	// Attempt counts from 1.
	Attempt int
	// A run that is not sharded is shard 0 of 1.
	ShardIndex, ShardTotal int
	// Params are the task's params as JSON, or {} if it has none.
	Params json.RawMessage
	// Logger writes to Config.Logger, and keeps the first 32 KiB from level Info up with the attempt in the ledger.
	Logger *slog.Logger

	steps *ledger.Attempt
}

// Step runs work in a transaction of its own, and takes effect once for each key of a run: on a later attempt it
// returns nil without calling work. It is refused once the attempt or the run has ended. Keys are up to 200 bytes.
// It is for handlers given to [Executor.HandleWithoutTx], which call it from one goroutine at a time.
func (r Run) Step(ctx context.Context, key string, work func(tx *gorm.DB) error) error {
	if r.steps == nil {
		return errors.New("executor: Step is for handlers registered with HandleWithoutTx")
	}
	return r.steps.Step(ctx, key, work)
}

// handler has one of its two fields.
type handler struct {
	withTx    func(context.Context, Run, *gorm.DB) error
	withoutTx func(context.Context, Run) error
}

// Handle makes fn the handler of tasks whose executorMethod is method. What fn writes through tx commits once, if it
// returns nil within the task's timeout; an error, a panic or a timeout rolls all of it back. fn must not run DDL or
// COMMIT, and what it writes through any other connection is outside the promise.
//
// Handle panics if method is empty or taken.
func (e *Executor) Handle(method string, fn func(ctx context.Context, run Run, tx *gorm.DB) error) {
	e.add(method, handler{withTx: fn})
}

// HandleWithoutTx is like [Executor.Handle] for work that is too long for one transaction, or needs none. fn may run
// more than once for a run; what it commits with [Run.Step] takes effect once.
func (e *Executor) HandleWithoutTx(method string, fn func(ctx context.Context, run Run) error) {
	e.add(method, handler{withoutTx: fn})
}

func (e *Executor) add(method string, h handler) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if _, taken := e.handlers[method]; taken {
		panic(fmt.Sprintf("executor: %q has a handler already", method))
	}
	if method == "" || (h.withTx == nil && h.withoutTx == nil) {
		panic("executor: a handler needs a name and a function")
	}
	e.handlers[method] = h
}
