// Package local owns the link between a dispatcher and an executor in one process, since neither imports the other.
// Of this module it imports only pkg/protocol and internal/wire.
package local

import (
	"context"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Executor is what a user passes from the one to the other. It has no exported field or method, so that [Routes] is no
// part of the public API.
type Executor struct{ routes Routes }

// Routes has an executor's routes as calls. An error that is a [*protocol.Refusal] is what the route would answer.
type Routes struct {
	Env, Service string
	Tags         map[string]string

	Info    func() wire.Info
	Trigger func(context.Context, protocol.Trigger) (protocol.Answer, error)
	Sync    func(context.Context, wire.Sync) (wire.SyncAnswer, error)
	Cancel  func(context.Context, wire.Cancel) (protocol.Answer, error)
	History func(context.Context, wire.History) (wire.HistoryAnswer, error)
	Notes   func(context.Context, wire.Notes) error
}

// New returns the executor that has these routes.
func New(r Routes) *Executor { return &Executor{r} }

// Open returns e's routes, or nil if e is.
func Open(e *Executor) *Routes {
	if e == nil {
		return nil
	}
	return &e.routes
}
