// Package operator owns all that a dispatcher does for an operator: the API's actions, and the notes of who took them.
// It also asks again for the children and steps that a ledger has lost.
//
// It sends no trigger. A run that it asks for is a request in a ledger, which the planner then finds as it does any other,
// so repeating an action cannot double a run. It reads through package monitor, and may import whatever that may.
package operator

import (
	"context"
	"encoding/json"
	"log/slog"

	"github.com/nacron/nacron/internal/ops/monitor"
	"github.com/nacron/nacron/internal/tasklist/edit"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Config is what an operator has of its dispatcher.
type Config struct {
	Monitor *monitor.Monitor
	Editor  *edit.Editor
	Logger  *slog.Logger
	// Request checks a request for a run now, and names it by its key.
	Request     func(key string, params json.RawMessage) (wire.Request, error)
	Offer       Offer
	FollowAgain FollowAgain
	// Spool may be nil.
	Spool Spool
}

// Offer has requests stored in a task's ledger, in their order.
type Offer func(ctx context.Context, taskID string, r ...wire.Request) (protocol.BatchID, error)

// Operator takes the actions of [api.Service]. It has no state but that of its two parts, and is safe for concurrent use.
type Operator struct {
	cfg          Config
	Notes        *Notes
	LostChildren *LostChildren
}

// New returns an operator whose notes wait until [Notes.Deliver] runs.
func New(cfg Config) *Operator {
	m := cfg.Monitor
	return &Operator{cfg: cfg, LostChildren: &LostChildren{monitor: m, offer: cfg.Offer, followAgain: cfg.FollowAgain, log: cfg.Logger, seen: map[string]int64{}},
		Notes: &Notes{services: m.Services, clock: m.Clock, log: cfg.Logger, spool: cfg.Spool,
			outbox: outbox{now: m.Clock.Now, added: make(chan struct{}, 1), waiting: map[unsentKey]Unsent{}, spooled: map[unsentKey]bool{}}}}
}
