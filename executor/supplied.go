package executor

import (
	"context"

	"github.com/nacron/nacron/internal/ledger"
)

// supplier is an agent's Config.Ledger. It brings the handlers, which change while the executor runs.
//
// Their work cannot be rolled back, so such an executor fires no timers: those take a lost attempt over by themselves.
type supplier interface {
	Methods() []string
	// Handler returns nil for a method that it does not have.
	Handler(method string) (work func(context.Context, Run, ledger.Outside) error, idempotent bool)
}

// supplied returns the supplier's handler, if it has one for the method.
func supplied(s supplier, method string) (h handler, known bool) {
	work, idempotent := s.Handler(method)
	return handler{withoutTx: func(ctx context.Context, run Run) error { return work(ctx, run, *run.outside) }, once: !idempotent}, work != nil
}
