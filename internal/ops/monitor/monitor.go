// Package monitor owns all that a dispatcher tells an operator: the API's reads, and the watcher behind the alerts and
// the gauges. It keeps nothing that matters, and asks the ledgers through the executors.
//
// It sends no trigger and shares no state with the planner, so that nothing here can delay or double a run. It may
// import health, the API and the floors below ops, but not the ledger or package operator.
package monitor

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Config is what a monitor has of its dispatcher.
type Config struct {
	Env  string
	Self planner.Peer
	Zone *time.Location
	// Fixed names the services whose instances are configured.
	Fixed []string
	// Now is the wall clock, and MisfireAfter how late a run may start. Only tests need set them.
	Now          func() time.Time
	MisfireAfter time.Duration

	// Executor returns the one at url.
	Executor func(url string) wire.Executor
	// Status is the planner's view of a task.
	Status   func(ctx context.Context, taskID string) (planner.TaskStatus, error)
	Registry Registry
}

// Monitor answers the reads of [api.Service] from its parts, each of which owns its state and is safe for concurrent use.
type Monitor struct {
	Clock    *Clock
	Lists    *Lists
	Peers    *Peers
	Services *Services
	Watcher  *Watcher
	Names    *Names
	// TimerLedgers is the way to timers.
	TimerLedgers *TimerLedgers

	status plannerStatus
	// charts lets the people who look at the same chart share its queries.
	charts singleflight.Group
}

// New returns a monitor that knows no list.
func New(cfg Config) *Monitor {
	clock := &Clock{wall: cfg.Now, zone: cfg.Zone, overdueAfter: cmp.Or(cfg.MisfireAfter, time.Minute).Milliseconds()}
	if clock.wall == nil {
		clock.wall = time.Now
	}
	lists, peers, changed := &Lists{zones: zones{own: cfg.Zone}}, &Peers{self: cfg.Self}, make(signal, 1)
	services := &Services{env: cfg.Env, executor: cfg.Executor, peers: peers, clock: clock, changed: changed, byName: map[string]*service{}}
	m := &Monitor{Clock: clock, Lists: lists, Peers: peers, Services: services, status: cfg.Status, Names: &Names{cfg.Registry, lists, peers, services},
		Watcher: &Watcher{lists: lists, peers: peers, services: services, clock: clock, fixed: cfg.Fixed, changed: changed, begun: make(chan struct{}),
			status: cfg.Status, endings: endings{tasks: map[string]*endedTask{}}}}
	m.TimerLedgers = &TimerLedgers{lists, services, m.Names, &m.Watcher.latest}
	m.Watcher.ledgers = m.TimerLedgers
	m.SetLists(nil, "")
	return m
}

// SetLists replaces the lists, of which the environment's own is the first. The slice is the monitor's from then on.
func (m *Monitor) SetLists(lists []List, checksum string) {
	m.Peers.setChecksum(checksum)
	m.Lists.set(lists)
	m.Watcher.changed.raise()
}

// Record returns that of a task in force.
func (m *Monitor) Record(taskID string) (Record, error) {
	e, err := m.Lists.Catalog().entry(taskID)
	return m.RecordOf(e), err
}

// RecordOf is for an entry of a [Catalog].
func (m *Monitor) RecordOf(e *Entry) Record { return Record{e, m.Services} }

// RecordOfRun parses a batch ID, and returns the record of its task.
func (m *Monitor) RecordOfRun(batchID string) (protocol.BatchID, Record, error) {
	id, err := protocol.ParseBatchID(batchID)
	if err != nil {
		return id, Record{}, api.Errorf(api.Invalid, "%v", err)
	}
	e, err := m.Record(id.TaskID)
	return id, e, err
}

// Clock is the dispatcher's wall clock and zone.
type Clock struct {
	wall func() time.Time
	zone *time.Location
	// overdueAfter is the misfire threshold, in milliseconds.
	overdueAfter int64
}

// Now is in milliseconds since the Unix epoch, as every instant is.
func (c *Clock) Now() int64 { return c.wall().UnixMilli() }

// Zone is the dispatcher's.
func (c *Clock) Zone() *time.Location { return c.zone }

// Format is for messages.
func (c *Clock) Format(instant int64) string {
	return time.UnixMilli(instant).In(c.zone).Format(time.RFC3339)
}

// signal wakes a loop. Raising it never blocks.
type signal chan struct{}

func (s signal) raise() { idle.Wake(s) }
