// Package local owns the link between a dispatcher and an executor in one process, since neither imports the other.
// Of this module it imports only pkg/protocol.
package local

import (
	"context"

	"github.com/nacron/nacron/pkg/protocol"
)

// Executor has an executor's routes as calls. An error that is a [*protocol.Refusal] is what the route would answer.
type Executor struct {
	Env, Service string
	Tags         map[string]string

	Info    func() protocol.Info
	Trigger func(context.Context, protocol.Trigger) (protocol.Answer, error)
	Sync    func(context.Context, protocol.Sync) (protocol.SyncAnswer, error)
	Cancel  func(context.Context, protocol.Cancel) (protocol.Answer, error)
	History func(context.Context, protocol.History) (protocol.HistoryAnswer, error)
	Notes   func(context.Context, protocol.Notes) error
}
