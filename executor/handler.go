package executor

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/ledger/sqlstore/handlertx"
	"github.com/nacron/nacron/pkg/protocol"
)

// handler has one of its first two fields.
type handler struct {
	withTx    func(context.Context, Run, *gorm.DB) error
	withoutTx func(context.Context, Run) error
	// many, if set, is what withTx calls with a group of one.
	many func(context.Context, []Run, *gorm.DB) error
	// once marks an agent's handler that is not idempotent.
	once bool
}

// Handle makes fn the handler of tasks whose executorMethod is method. What fn writes through tx commits once, if it
// returns nil within the task's timeout; an error, a panic or a timeout rolls all of it back. What it writes through
// any other connection is outside the promise. If it has written through Config.DB with ctx, or committed part of its
// transaction, and the attempt then fails, the run fails as partial and is not retried.
//
// Handle panics if method is empty or taken.
func (e *Executor) Handle(method string, fn func(ctx context.Context, run Run, tx *gorm.DB) error) {
	e.handlers.add(method, handler{withTx: fn})
}

// RepeatableWrites returns a context for writes through Config.DB, such as an audit row, that are meant to outlive a
// failed attempt and may be repeated by the next. They do not keep the run from being retried.
func RepeatableWrites(ctx context.Context) context.Context { return handlertx.Unwatched(ctx) }

// HandleWithoutTx is like [Executor.Handle] for work that is too long for one transaction, or needs none. fn may run
// more than once for a run; what it commits with [Run.Step] takes effect once.
func (e *Executor) HandleWithoutTx(method string, fn func(ctx context.Context, run Run) error) {
	e.handlers.add(method, handler{withoutTx: fn})
}

// handlers are a service's, by executorMethod. A bridge has none: only the instances behind it know theirs.
type handlers struct {
	hasDB, isBridge bool
	// supplier takes the place of byMethod in an agent.
	supplier supplier

	mu       sync.Mutex
	byMethod map[string]handler
}

func (hs *handlers) add(method string, h handler) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if _, taken := hs.byMethod[method]; taken {
		panic(fmt.Sprintf("executor: %q has a handler already", method))
	}
	if method == "" || (h.withTx == nil && h.withoutTx == nil) {
		panic("executor: a handler needs a name and a function")
	}
	hs.byMethod[method] = h
}

// find returns the handler that t names, or the reason for which it cannot run here.
func (hs *handlers) find(t protocol.Trigger) (handler, error) {
	hs.mu.Lock()
	h, known := hs.byMethod[t.ExecutorMethod]
	hs.mu.Unlock()
	if hs.supplier != nil {
		h, known = supplied(hs.supplier, t.ExecutorMethod)
	}
	switch {
	case hs.isBridge && t.Broadcast:
		return h, unsupported("a bridge takes no broadcast: use shards: per-instance")
	case hs.isBridge:
	case !known:
		return h, &protocol.Refusal{Code: protocol.CodeUnknownHandler,
			Message: fmt.Sprintf("this executor has no handler %.80q; it has %.40q", t.ExecutorMethod, hs.methods())}
	case h.withTx != nil && !hs.hasDB:
		return h, unsupported(fmt.Sprintf("the handler %.80q %s", t.ExecutorMethod, needsDB))
	}
	return h, nil
}

const needsDB = "takes a transaction, and this executor has no SQL database: register it with HandleWithoutTx, or set Config.DB"

// logUnusable names the handlers that find will refuse.
func (hs *handlers) logUnusable(log *slog.Logger) {
	for _, method := range hs.methods() {
		if _, err := hs.find(protocol.Trigger{ExecutorMethod: method}); err != nil {
			log.Error("a handler cannot run: it "+needsDB, "executorMethod", method)
		}
	}
}

func (hs *handlers) methods() []string {
	if hs.supplier != nil {
		return hs.supplier.Methods()
	}
	hs.mu.Lock()
	defer hs.mu.Unlock()
	return slices.Sorted(maps.Keys(hs.byMethod))
}
