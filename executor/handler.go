package executor

import (
	"context"
	"fmt"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/pkg/protocol"
)

// handler has one of its two fields.
type handler struct {
	withTx    func(context.Context, Run, *gorm.DB) error
	withoutTx func(context.Context, Run) error
}

// Handle makes fn the handler of tasks whose executorMethod is method. What fn writes through tx commits once, if it
// returns nil within the task's timeout; an error, a panic or a timeout rolls all of it back. What it writes through
// any other connection is outside the promise. If it has written through Config.DB with ctx, or committed part of its
// transaction, and the attempt then fails, the run fails as partial and is not retried.
//
// Handle panics if method is empty or taken.
func (e *Executor) Handle(method string, fn func(ctx context.Context, run Run, tx *gorm.DB) error) {
	e.add(method, handler{withTx: fn})
}

// RepeatableWrites returns a context for writes through Config.DB, such as an audit row, that are meant to outlive a
// failed attempt and may be repeated by the next. They do not keep the run from being retried.
func RepeatableWrites(ctx context.Context) context.Context { return ledger.Unwatched(ctx) }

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

// handlerFor returns the handler that t names, or the reason for which it cannot run here. It needs e.mu.
func (e *Executor) handlerFor(t protocol.Trigger) (handler, error) {
	h, known := e.handlers[t.ExecutorMethod]
	switch {
	case e.relay != nil && t.Broadcast:
		return h, unsupported("a bridge takes no broadcast: use shards: per-instance")
	case e.relay != nil: // only the instances behind it know their handlers
	case !known:
		return h, &protocol.Refusal{Code: protocol.CodeUnknownHandler,
			Message: fmt.Sprintf("this executor has no handler %.80q; it has %.40q", t.ExecutorMethod, e.methods())}
	case h.withTx != nil && e.cfg.DB == nil:
		return h, unsupported(fmt.Sprintf("the handler %.80q %s", t.ExecutorMethod, needsDB))
	}
	return h, nil
}

const needsDB = "takes a transaction, and this executor has no SQL database: register it with HandleWithoutTx, or set Config.DB"

// logUnusable names the handlers that handlerFor will refuse.
func (e *Executor) logUnusable() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, method := range e.methods() {
		if e.handlers[method].withTx != nil && e.cfg.DB == nil {
			e.log.Error("a handler cannot run: it "+needsDB, "executorMethod", method)
		}
	}
}
