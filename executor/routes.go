package executor

import (
	"context"
	"fmt"
	"maps"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// routes is the executor as a [wire.Executor], for messages that have been checked. HTTP and a dispatcher in the same
// process both end here.
type routes struct {
	*ledgerRoutes
	runner      *runner
	broadcaster *broadcaster
	// poller is nil where the ledger has no timers.
	poller *poller
	life   *lifetime
	hold   time.Duration
	info   func() wire.Info
}

// Local returns the value for the Config.Local of a dispatcher in the same process, which then calls the executor
// directly, with no signature.
func (e *Executor) Local() *wire.Local {
	return wire.NewLocal(wire.InProcess{Env: e.cfg.Env, Service: e.cfg.Service, Tags: maps.Clone(e.cfg.Tags), Routes: e.routes})
}

func (r routes) Info(context.Context) (wire.Info, error) { return r.info(), nil }

func (r routes) Trigger(ctx context.Context, t protocol.Trigger) (protocol.Answer, error) {
	id, _ := protocol.ParseBatchID(t.BatchID) // it has been checked
	x := r.accept(ctx, t, id, r.life.awaitStart())
	held, release := context.WithTimeout(context.Background(), r.hold)
	defer release()
	return r.runner.await(ctx, x, held.Done())
}

// Sync tells dispatchers how many instances a bridge stands for, and whether entries are stored.
func (r routes) Sync(ctx context.Context, s wire.Sync) (wire.SyncAnswer, error) {
	timers := r.keepsTimers()
	for _, t := range s.Tasks {
		if t.Report != nil && !timers {
			t.Report.Entry = nil
		}
	}
	answer, err := r.ledgerRoutes.Sync(ctx, s)
	answer.Workflows = true
	if answer.Timers = timers; timers && err == nil {
		r.poller.hear(s)
	}
	for i := range answer.Tasks {
		answer.Tasks[i].NoEntry = answer.Tasks[i].NoEntry && timers
	}
	answer.AtMostOnce = r.runner.handlers.supplier != nil
	if relay := r.runner.relay; relay != nil {
		answer.Instances = max(1, len(relay.Behind()))
	}
	return answer, err
}

// accept returns the execution that answers a trigger. The attempt takes only its trace from ctx: a dropped connection
// cancels nothing.
func (r routes) accept(ctx context.Context, t protocol.Trigger, id protocol.BatchID, started bool) *execution {
	switch err := checkEnv(r.env, t.Env); {
	case err != nil:
		return answered(protocol.Answer{}, err)
	case wire.KindOf(id.Part) == wire.KindTimer:
		return answered(protocol.Answer{}, wire.Malformed(wire.ErrTimerPart))
	case !started:
		return answered(busy(protocol.ReasonStarting), nil)
	case t.Broadcast:
		return answered(r.broadcaster.start(t, trace.SpanContextFromContext(ctx)))
	case r.ledger == nil:
		return answered(protocol.Answer{}, errNoLedger())
	}
	return r.runner.start(t, id, trace.SpanContextFromContext(ctx))
}

func (e *Executor) info() wire.Info {
	ready := e.life.awaitStart() && !isClosed(e.life.draining)
	info := wire.Info{Protocol: wire.Version, Env: e.cfg.Env, Ready: ready, Handlers: e.handlers.methods(),
		Tags: maps.Clone(e.cfg.Tags), Broadcasts: e.routes.broadcaster.marks(), Workflows: e.ledger != nil}
	if e.ledger != nil {
		if err := e.ledger.Self().Health.Fault(); err != nil {
			info.LedgerError = wire.Abridge(err.Error(), maxMarkErrorBytes)
		}
	}
	if e.routes.poller != nil {
		info.Timers, info.Fired = true, e.ledger.Self().Fired.List()
	}
	if e.relay != nil {
		info.Handlers, info.Behind, info.Rival = []string{wire.AnyHandler}, e.relay.Behind(), e.relay.Rival()
		info.Ready = info.Ready && len(info.Behind) > 0
	}
	return info
}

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
