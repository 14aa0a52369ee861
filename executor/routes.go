package executor

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// routes is the executor as a [wire.Executor], for messages that have been checked. HTTP and a dispatcher in the same
// process both end here.
type routes struct {
	*ledgerRoutes
	e *Executor
}

// Local returns the value for the Config.Local of a dispatcher in the same process, which then calls the executor
// directly, with no signature.
func (e *Executor) Local() *wire.Local {
	return wire.NewLocal(wire.InProcess{Env: e.cfg.Env, Service: e.cfg.Service, Tags: maps.Clone(e.cfg.Tags), Routes: e.routes})
}

func (r routes) Info(context.Context) (wire.Info, error) { return r.e.info(), nil }

func (r routes) Trigger(ctx context.Context, t protocol.Trigger) (protocol.Answer, error) {
	id, _ := protocol.ParseBatchID(t.BatchID) // it has been checked
	f := r.e.takeOff(ctx, t, id, r.e.awaitStart())
	held, release := context.WithTimeout(context.Background(), r.e.hold)
	defer release()
	return r.e.await(ctx, f, held.Done())
}

func (e *Executor) info() wire.Info {
	started := e.awaitStart()
	e.mu.Lock()
	defer e.mu.Unlock()
	info := wire.Info{Protocol: wire.Version, Env: e.cfg.Env, Ready: started && !e.draining, Handlers: e.methods(),
		Tags: maps.Clone(e.cfg.Tags), Broadcasts: e.broadcastTroubles()}
	if store, ok := e.ledger.(interface{ Fault() error }); ok {
		if err := store.Fault(); err != nil {
			info.LedgerError = wire.Abridge(err.Error(), maxMarkErrorBytes)
		}
	}
	if e.relay != nil {
		info.Handlers, info.Behind = []string{wire.AnyHandler}, e.relay.Behind()
		info.Ready = info.Ready && len(info.Behind) > 0
	}
	return info
}

// methods needs e.mu.
func (e *Executor) methods() []string { return slices.Sorted(maps.Keys(e.handlers)) }

// checkEnv refuses a message for another environment.
func checkEnv(own, env string) error {
	if env != "" && env != own {
		return &protocol.Refusal{Code: protocol.CodeWrongEnv, Message: fmt.Sprintf("this executor serves the environment %q, not %.80q", own, env)}
	}
	return nil
}

func unsupported(why string) error {
	return &protocol.Refusal{Code: protocol.CodeUnsupported, Message: why}
}

func errNoLedger() error {
	return unsupported("this executor has no ledger (Config.BroadcastOnly), so it runs only tasks with mode: broadcast")
}
