// Package bridge stands where an XXL-JOB admin stood. XXL-JOB executors register with it and send it their callbacks,
// and towards dispatchers it is an executor for each of their apps. It owns that protocol, and the record that keeps
// an attempt from being handed over twice. docs/reference/xxl-job-bridge.md has the promise.
//
// Each app has an executor, whose attempts it takes over as a [ledger.Relay]. It imports package executor, the ledger and
// its SQL store, and no database driver.
package bridge

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/sqlstore"
	"github.com/nacron/nacron/internal/wire/intake"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// appsPath, followed by an app's [segment], is the prefix of that app's executor routes.
	appsPath = "/apps/"
	// maxJobs is how many of an app's attempts one bridge follows for dispatchers at once.
	maxJobs = 1000
	// storeTimeout bounds a use of the database.
	storeTimeout = 5 * time.Second
)

// Bridge is an [http.Handler] for XXL-JOB executors and dispatchers alike.
type Bridge struct {
	cfg     Config
	log     *slog.Logger
	records *sqlstore.Store
	store   store
	client  *client
	roster  *roster
	watch   *watcher
	rival   *rival
	// complaints thins what a caller that is refused can make the bridge log.
	complaints *rate.Limiter
	// strangers has room for the callbacks of a bridge that has no token.
	strangers *intake.Budget

	mu sync.Mutex
	// apps are by [segment].
	apps map[string]*executor.Executor
}

// New creates the tables that are missing. The bridge takes no run until [Bridge.Run] is called.
func New(ctx context.Context, cfg Config) (*Bridge, error) {
	if err := cfg.complete(); err != nil {
		return nil, err
	}
	l, err := sqlstore.Open(ctx, cfg.DB, nil, ledger.Config{Env: cfg.Env, Retention: cfg.Retention, Logger: cfg.Logger,
		Instance: net.JoinHostPort(cfg.IP, strconv.Itoa(cfg.Port))})
	if err != nil {
		return nil, err
	}
	if err := l.Extend(ctx, "bridge", tableColumns); err != nil {
		return nil, fmt.Errorf("the bridge's tables are missing or out of reach: %w", err)
	}
	if err := l.AllowHandOvers(ctx); err != nil {
		return nil, err
	}
	b := &Bridge{cfg: cfg, log: cfg.Logger, records: l, store: store{l.SQL(), cfg.Env, l.ID}, client: newClient(cfg.Token, cfg.pace.call),
		strangers: intake.New(maxCallbackBytes), complaints: rate.NewLimiter(rate.Every(5*time.Second), 10), apps: map[string]*executor.Executor{}}
	b.roster, b.watch, b.rival = newRoster(b), newWatcher(b), newRival()
	return b, nil
}

// Run serves until ctx ends. Jobs that are still running then go on, and the next bridge adopts them. Keep the HTTP
// server open until it has returned.
func (b *Bridge) Run(ctx context.Context) {
	defer b.client.pooled.CloseIdleConnections()
	defer background(ledger.Ledger{Store: b.records}.Run)()
	defer background(b.watch.run)()
	defer background(b.watchForRival)()

	var serving sync.WaitGroup
	b.roster.run(ctx, func(app string) {
		if e := b.add(app); e != nil {
			serving.Go(func() { b.serve(ctx, app, e) })
		}
	})
	defer time.AfterFunc(b.cfg.pace.linger, b.watch.letGo).Stop()
	serving.Wait()
}

// background starts a loop, and returns what ends it and waits for it.
func background(loop func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { loop(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// add returns an executor for the app, unless it has one.
func (b *Bridge) add(name string) *executor.Executor {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.apps[segment(name)] != nil {
		return nil
	}
	e, err := executor.New(executor.Config{Env: b.cfg.Env, Ledger: ledger.Relayed{Store: b.records, Relay: app{b, name}},
		Secret: b.cfg.Secret, AllowUnsigned: b.cfg.Secret == "",
		Nacos: b.cfg.Nacos, Service: b.cfg.Group + "@@" + name, IP: b.cfg.IP, Port: b.cfg.Port, Prefix: appsPath + segment(name),
		MaxConcurrent: maxJobs, Logger: b.log.With("app", name)})
	if err != nil {
		b.log.Error("cannot serve an app", "app", name, "error", err)
		return nil
	}
	b.apps[segment(name)] = e
	return e
}

// serve has an executor that Nacos has refused replaced after a while.
func (b *Bridge) serve(ctx context.Context, name string, e *executor.Executor) {
	if e.Run(ctx) != nil && idle.For(ctx, 10*time.Second) {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.apps, segment(name))
	}
}

func (b *Bridge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	rest, forApp := strings.CutPrefix(r.URL.Path, appsPath)
	name, _, forDispatchers := strings.Cut(rest, "/internal/task/")
	switch {
	case forApp && forDispatchers:
		b.serveApp(w, r, name)
	case r.URL.Path == "/healthz":
		writeJSON(w, http.StatusOK, adminReply{Code: codeSuccess})
	default:
		b.serveAdmin(w, r)
	}
}

func (b *Bridge) serveApp(w http.ResponseWriter, r *http.Request, name string) {
	b.mu.Lock()
	e := b.apps[name]
	b.mu.Unlock()
	if e != nil {
		e.ServeHTTP(w, r)
		return
	}
	refusal := &protocol.Refusal{Code: protocol.CodeUnavailable, Message: fmt.Sprintf("no XXL-JOB executor of the app %.80q has registered", name)}
	writeJSON(w, refusal.HTTPStatus(), refusal)
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json;charset=UTF-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // a caller that has gone will ask again
}
