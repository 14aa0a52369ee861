// Package executor runs a service's handlers when a dispatcher asks, and commits each run once: the run's outcome is
// inserted in the same transaction as the handler's own writes.
//
// It owns the routes, the handlers, their slots, the firing of timers and draining. It links no part of a dispatcher, no console or alerts, no
// parser of task lists, and no database driver or Redis client.
package executor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/semaphore"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/sqlstore"
	"github.com/nacron/nacron/internal/ledger/sqlstore/budget"
	"github.com/nacron/nacron/internal/wire/intake"
	"github.com/nacron/nacron/internal/wire/tracing"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	openTimeout = 30 * time.Second
	// settleTimeout is how long a shutdown waits for the attempts that it interrupted to be recorded.
	settleTimeout = 5 * time.Second
)

// Executor serves the routes under /internal/task/. It is an [net/http.Handler], and safe for concurrent use.
type Executor struct {
	cfg Config
	// ledger is nil under Config.BroadcastOnly.
	ledger *ledger.Ledger
	*resources
	routes routes
	// unverified has room for the bodies whose signatures have yet to be checked.
	unverified *intake.Budget
	ran        atomic.Bool

	mu     sync.Mutex
	prefix string
}

// resources are what runs and broadcasts share.
type resources struct {
	log      *slog.Logger
	tracer   trace.Tracer
	handlers *handlers
	life     *lifetime
	capacity *capacity
	budget   *budget.Budget
	// relay takes the place of the handlers in a bridge.
	relay ledger.Relay
}

// New checks cfg, creates or upgrades the ledger's tables in cfg.DB, and proves that their unique indexes
// work. It adds a plugin to cfg.DB, so call it before other goroutines use that. The executor takes no run until
// [Executor.Run] is called.
func New(cfg Config) (*Executor, error) {
	if err := cfg.complete(); err != nil {
		return nil, fmt.Errorf("executor: %w", err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), openTimeout)
	defer cancel()
	share := budget.New(cfg.DB, cfg.MaxConcurrent, cfg.Logger)
	store, err := openStore(ctx, &cfg, share)
	if err != nil {
		return nil, fmt.Errorf("executor: %w", err)
	}
	var l *ledger.Ledger
	if store != nil {
		l = &ledger.Ledger{Store: store}
	}
	relayed, isBridge := cfg.Ledger.(ledger.Relayed)
	r := &resources{log: cfg.Logger, tracer: cfg.TracerProvider.Tracer(tracing.Scope), life: newLifetime(), budget: share, relay: relayed.Relay,
		handlers: &handlers{hasDB: cfg.DB != nil, isBridge: isBridge, byMethod: map[string]handler{}},
		capacity: &capacity{limit: share.Handlers, keepsNone: isBridge, perTask: map[string]int{}}}
	r.handlers.supplier, _ = cfg.Ledger.(supplier)
	e := &Executor{cfg: cfg, ledger: l, resources: r, unverified: intake.New(2 * protocol.MaxRequestBytes), prefix: cfg.Prefix}
	e.routes = routes{ledgerRoutes: &ledgerRoutes{cfg.Env, l, share, semaphore.NewWeighted(maxReaders)},
		runner:      &runner{resources: r, ledger: l, executions: map[protocol.BatchID]*execution{}},
		broadcaster: &broadcaster{resources: r, db: cfg.DB, tasks: map[string]*broadcastTask{}},
		life:        r.life, hold: defaultHold, info: e.info}
	if e.routes.keepsTimers() {
		e.routes.poller = newPoller(&cfg, e.routes.runner, store.(*sqlstore.Store).TimerStore())
	}
	share.Measure(ctx, e.usage())
	return e, nil
}

func (e *Executor) usage() budget.Usage {
	u := budget.Usage{Running: e.capacity.running}
	if e.ledger != nil && e.cfg.DB != nil {
		u.Peers = e.ledger.Store.(*sqlstore.Store).Peers
	}
	return u
}

func openStore(ctx context.Context, cfg *Config, share *budget.Budget) (ledger.Store, error) {
	settings := ledger.Config{Env: cfg.Env, Instance: cfg.instanceName(), Retention: cfg.Retention, Logger: cfg.Logger}
	switch {
	case cfg.BroadcastOnly:
		return nil, nil
	case cfg.Ledger != nil:
		return cfg.Ledger.Open(ctx, settings)
	}
	l, err := sqlstore.Open(ctx, cfg.DB, share, settings)
	if err != nil {
		return nil, err
	}
	// Made now, the ID costs the first read of the history no write, which on SQLite would wait for a handler.
	if _, err := l.History().ID(ctx); err != nil {
		return nil, err
	}
	return l, nil
}

// Run takes runs until ctx ends, and registers in Nacos once the host's port accepts connections. It then
// deregisters, answers "busy", waits up to Config.DrainTimeout for the handlers under way and rolls the rest back,
// which spends no retry. Keep the HTTP server and the database open until it has returned. It can be called once.
func (e *Executor) Run(ctx context.Context) error {
	if e.ran.Swap(true) {
		return errors.New("executor: Run was called twice")
	}
	ctx, stop := context.WithCancel(ctx)
	ledgerCtx, closeLedger := context.WithCancel(context.WithoutCancel(ctx))
	var ledgerDone sync.WaitGroup
	if e.ledger != nil && e.relay == nil { // a bridge runs the one ledger that its executors share
		ledgerDone.Go(func() { e.ledger.Run(ledgerCtx) })
	}
	ledgerDone.Go(func() { e.budget.Watch(ledgerCtx, e.usage()) })
	defer ledgerDone.Wait()
	defer closeLedger()
	e.handlers.logUnusable(e.log)
	e.life.start()
	if e.routes.poller != nil { // they need no Nacos
		ledgerDone.Go(func() { e.routes.poller.run(ctx) })
		ledgerDone.Go(func() { e.routes.poller.sweep(ctx) })
	}

	deregister, err := e.register(ctx)
	if err != nil {
		err = fmt.Errorf("executor: %w", err)
		e.log.Error("the executor stops", "error", err) // "go exec.Run(ctx)" would drop it
	} else {
		<-ctx.Done()
	}
	stop()
	e.life.drain()
	if deregister != nil {
		if err := deregister(); err != nil {
			e.log.Warn("could not deregister from Nacos", "error", err)
		}
	}
	if !e.life.idleWithin(e.cfg.DrainTimeout) {
		e.log.Warn("rolling back the handlers that are still running", "waited", e.cfg.DrainTimeout)
		e.life.interrupt(ledger.ErrShutdown)
		e.life.idleWithin(settleTimeout)
	}
	return err
}
