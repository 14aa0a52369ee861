package bridge

import (
	"context"
	"fmt"
	"time"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// app is the bridge's ledger as one app's executor has it: a [ledger.Relay] to that app's XXL-JOB executors.
type app struct {
	*ledger.Ledger
	b    *Bridge
	name string
}

var _ ledger.Relay = app{}

// Open implements [executor.Ledger].
func (a app) Open(context.Context, ledger.Config) (ledger.Store, error) { return a, nil }

// Run does nothing: the apps share the ledger, which the bridge runs.
func (app) Run(context.Context) {}

func (a app) Behind() []string {
	up, _ := a.b.roster.up(a.name, "")
	return up
}

func (a app) Sync(ctx context.Context, s wire.Sync) (wire.SyncAnswer, error) {
	answer, err := a.Ledger.Sync(ctx, s)
	answer.Instances = max(1, len(a.Behind()))
	return answer, err
}

// Start claims nothing while no executor answers, so that the run waits, or misfires, as for any service that is down.
func (a app) Start(ctx context.Context, t protocol.Trigger, id protocol.BatchID, _ bool, patience time.Duration) (ledger.Claimed, protocol.Answer, error) {
	if len(a.Behind()) == 0 {
		return nil, protocol.Answer{Status: protocol.StatusBusy, Reason: protocol.ReasonStarting, RetryAfterMs: rules.AskAgainMs, Error: a.nobody().Error()}, nil
	}
	if a.b.watch.heldFor(t.TaskID) >= a.b.cfg.maxHeld {
		return nil, protocol.Answer{Status: protocol.StatusBusy, Reason: protocol.ReasonFull, RetryAfterMs: rules.AskAgainMs}, nil
	}
	claimed, answer, err := a.Ledger.Start(ctx, t, id, true, patience)
	if answer.Reason == protocol.ReasonQueued || answer.Reason == protocol.ReasonOverlap {
		a.b.freeStrays(ctx, t, id)
	}
	if claimed == nil {
		return nil, answer, err
	}
	return &attempt{claimed.(*ledger.Attempt), a, t, id}, answer, nil
}

func (a app) nobody() error { return fmt.Errorf("no XXL-JOB executor of the app %q answers", a.name) }
