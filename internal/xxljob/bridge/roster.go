package bridge

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nacron/nacron/internal/base/idle"
)

const (
	maxApps      = 500
	maxExecutors = 5000
	// registeredFor is how long a heartbeat counts. It spans a restart of the bridge; probes tell who is alive.
	registeredFor = 3 * time.Minute
	// declinedFor is how long an executor that has refused a handler is asked for it only as a last resort.
	declinedFor = time.Minute
)

type registration struct{ app, address string }

// member is an XXL-JOB executor.
type member struct {
	up, probed bool
	// declined has when it last refused each handler.
	declined map[string]time.Time
}

// roster knows each app's executors, and which of them answer.
type roster struct {
	b    *Bridge
	wake chan struct{}

	mu sync.Mutex
	// apps has each one's addresses, in the order of the routes "first" and "last". An app stays when they have gone.
	apps    map[string][]string
	members map[registration]*member
}

func newRoster(b *Bridge) *roster {
	return &roster{b: b, wake: make(chan struct{}, 1), apps: map[string][]string{}, members: map[registration]*member{}}
}

// run calls serve with each app, again and again, once its executors have been probed.
func (r *roster) run(ctx context.Context, serve func(app string)) {
	tick := time.NewTicker(r.b.cfg.pace.probe)
	defer tick.Stop()
	var pruned time.Time
	for {
		if apps, err := r.b.store.registered(ctx); err == nil { // the ledger logs an outage
			maps.Copy(apps, r.b.cfg.Fixed)
			r.replace(apps)
		}
		for _, app := range r.probe(ctx) {
			serve(app)
		}
		if time.Since(pruned) > time.Hour && r.b.store.pruneRegistered(ctx, r.b.cfg.Retention) == nil {
			pruned = time.Now()
		}
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		case <-r.wake:
		}
	}
}

func (r *roster) replace(apps map[string][]string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for app := range r.apps {
		r.apps[app] = nil
	}
	maps.Copy(r.apps, apps)
	members := map[registration]*member{}
	for app, addresses := range apps {
		for _, address := range addresses {
			at := registration{app, address}
			if members[at] = r.members[at]; members[at] == nil {
				members[at] = &member{declined: map[string]time.Time{}}
			}
			maps.DeleteFunc(members[at].declined, func(_ string, at time.Time) bool { return time.Since(at) > declinedFor })
		}
	}
	for at := range r.members {
		if members[at] == nil {
			r.b.log.Info("an XXL-JOB executor has left", "app", at.app, "executor", at.address)
		}
	}
	r.members = members
}

// probe returns the apps.
func (r *roster) probe(ctx context.Context) []string {
	r.mu.Lock()
	members, apps := slices.Collect(maps.Keys(r.members)), slices.Sorted(maps.Keys(r.apps))
	r.mu.Unlock()
	var probes sync.WaitGroup
	for _, at := range members {
		probes.Go(func() {
			if err := r.b.client.beat(ctx, at.address); ctx.Err() == nil {
				r.heard(at, err)
			}
		})
	}
	probes.Wait()
	return apps
}

// heard takes in whether an executor has answered.
func (r *roster) heard(at registration, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := r.members[at]
	switch {
	case m == nil || (m.probed && m.up == (err == nil)):
		return
	case err == nil:
		r.b.log.Info("an XXL-JOB executor is ready", "app", at.app, "executor", at.address)
	default:
		r.b.log.Warn("steering round an XXL-JOB executor", "app", at.app, "executor", at.address, "error", err)
	}
	m.up, m.probed = err == nil, true
	clear(m.declined) // it may come back with other handlers
}

func (r *roster) register(ctx context.Context, at registration, withdrawn bool) error {
	r.mu.Lock()
	m, apps, members := r.members[at], len(r.apps), len(r.members)
	_, known := r.apps[at.app]
	usable := m != nil && m.up
	r.mu.Unlock()
	if (!known && apps >= maxApps) || (m == nil && members >= maxExecutors) {
		return fmt.Errorf("the bridge is at its limit of %d apps or %d executors", maxApps, maxExecutors)
	}
	if err := r.b.store.register(ctx, at, withdrawn); err != nil {
		return fmt.Errorf("could not store the registration: %w", err)
	}
	if withdrawn || !usable {
		idle.Wake(r.wake)
	}
	return nil
}

// up returns the app's executors that answer, and those of them that have not just refused the handler.
func (r *roster) up(app, handler string) (all, willing []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, address := range r.apps[app] {
		if m := r.members[registration{app, address}]; m.up {
			if all = append(all, address); m.declined[handler].IsZero() {
				willing = append(willing, address)
			}
		}
	}
	return all, willing
}

func (r *roster) declines(at registration, handler string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m := r.members[at]; m != nil {
		m.declined[handler] = time.Now()
	}
}
