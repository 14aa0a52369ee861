// Package alert owns the telling of concerns to people: what is news, who gets it, in what words, and each service's
// protocol. docs/reference/alerts.md describes it.
//
// It may import the API, health and the floors below, but not the planner or the ledger. The executor does not import it.
package alert

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/tasklist"
)

// Config is what a [Notifier] needs.
type Config struct {
	Env string
	// Zone is for the times of concerns that have no zone of their own. The default is this machine's.
	Zone   *time.Location
	Logger *slog.Logger
	// Chinese, if set, returns the catalogue that words our own causes in messages of that language.
	Chinese func() phrase.Catalogue
	// Tried, if set, is called after each try at a message, from any goroutine.
	Tried func(channelType string, sent bool)
}

// Snapshot is everything that needs attention, as every dispatcher sees it. Nothing in it may be changed once it is
// observed, and its functions are called later, from another goroutine.
type Snapshot struct {
	// Now is by the clock of the concerns' instants.
	Now time.Time
	// Alerts is by [api.Concern.List].
	Alerts   map[string]*tasklist.Alerts
	Concerns []api.Concern
	// Speaks is true on one dispatcher for each concern, also for one that has just gone. Nil is always.
	Speaks func(api.Concern) bool
	// Unsure says that a concern of an earlier snapshot is missing only because its ledger cannot be read. Nil is never.
	Unsure func(api.Concern) bool
}

// Notifier turns snapshots into messages.
type Notifier struct {
	cfg Config
	// open is [open], except in tests.
	open func(tasklist.Channel) (sender, error)

	latest atomic.Pointer[Snapshot]
	wake   chan struct{}
}

// New starts nothing.
func New(cfg Config) *Notifier {
	cfg.Zone = cmp.Or(cfg.Zone, time.Local)
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	if cfg.Tried == nil {
		cfg.Tried = func(string, bool) {}
	}
	return &Notifier{cfg: cfg, open: open, wake: make(chan struct{}, 1)}
}

// Observe never blocks. A snapshot that Run has not come to yet is replaced. Call it every few seconds, changed or
// not: summaries fall due by its Now.
func (n *Notifier) Observe(s Snapshot) {
	n.latest.Store(&s)
	idle.Wake(n.wake)
}

// Run sends alerts until ctx ends. It then takes up to 2 s to send those that are waiting.
func (n *Notifier) Run(ctx context.Context) {
	t, r := newTracker(), newRouter(n)
	defer r.running.Wait()
	for idle.Until(ctx, n.wake) {
		if s := n.latest.Swap(nil); s != nil {
			r.configure(ctx, s.Alerts)
			r.post(t.observe(s))
		}
	}
}
