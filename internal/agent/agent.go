// Package agent is an executor whose handlers are commands and HTTP calls, named in a file on its own machine. It owns the
// reloading of that file, what a command or a call is given, and the rule that keeps either from being repeated unseen.
// docs/reference/agent.md has the promise.
//
// A trigger only picks a handler by its name. Nothing else in it may become part of a command line, a path or a URL.
//
// It imports package executor, the ledger and its SQL store, and no database driver.
package agent

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"sync"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/agent/keeper"
	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/sqlstore"
)

// Config sets an agent up.
type Config struct {
	// Executor has all but the ledger. Its Logger is required.
	Executor executor.Config
	DB       *gorm.DB
	// File is the path of the handlers file.
	File string
	// Secrets are the agent's own, which it masks wherever a command or a server shows them.
	Secrets []string

	// ledger lets a test change the ledger's settings.
	ledger func(*ledger.Config)
}

// Agent is an [http.Handler] for dispatchers.
type Agent struct {
	executor *executor.Executor
	handlers *handlers
}

// New reads the file and opens the ledger. The agent takes no run until [Agent.Run] is called.
func New(cfg Config) (*Agent, error) {
	keeper.HideEnvironment()
	hs, err := openHandlers(cfg.File, cfg.Secrets, cfg.Executor.Logger)
	if err != nil {
		return nil, err
	}
	cfg.Executor.Ledger = supplier{hs, cfg}
	e, err := executor.New(cfg.Executor)
	if err != nil {
		return nil, err
	}
	return &Agent{e, hs}, nil
}

// Run serves until ctx ends, and then drains as any executor does. Keep the HTTP server open until it has returned.
func (a *Agent) Run(ctx context.Context) error {
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	watching.Go(func() { a.handlers.watch(ctx) })
	return a.executor.Run(ctx)
}

func (a *Agent) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/healthz" {
		_, _ = io.WriteString(w, "ok\n") // fails only if the caller has gone
		return
	}
	a.executor.ServeHTTP(w, r)
}

// supplier is the executor's Config.Ledger, which brings the handlers with it.
type supplier struct {
	*handlers
	cfg Config
}

func (s supplier) Open(ctx context.Context, settings ledger.Config) (ledger.Store, error) {
	if s.cfg.ledger != nil {
		s.cfg.ledger(&settings)
	}
	store, err := sqlstore.Open(ctx, s.cfg.DB, nil, settings)
	if err != nil {
		return nil, err
	}
	return store, nil
}

func (s supplier) Handler(method string) (work func(context.Context, executor.Run, ledger.Outside) error, idempotent bool) {
	h := s.find(method)
	if h == nil {
		return nil, false
	}
	return func(ctx context.Context, run executor.Run, outside ledger.Outside) error {
		log := s.log.With(slog.String("taskId", run.TaskID), slog.String("batchId", run.BatchID), slog.Int("attempt", run.Attempt))
		a := attempt{h, run, outside, newOutput(h.mask, outside.Log, log)}
		defer a.output.flush()
		err := a.perform(ctx)
		if _, hasReason := errors.AsType[*ledger.Failure](err); err != nil && !hasReason {
			return errors.New(h.mask.hide(err.Error())) // nor may it wrap an error that has the secret
		}
		return err
	}, h.Idempotent
}
