// Package inspect owns what a dispatcher tells and does for an operator: it implements [api.Service], and watches for
// what needs attention. It keeps nothing that matters, and asks the ledgers through the executors.
//
// It sends no trigger, and shares no state with the planner, so that nothing here can delay or double a run.
package inspect

import (
	"context"
	"encoding/json"
	"log/slog"
	"sync"
	"time"

	"github.com/nacron/nacron/internal/base/testknob"
	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/tasklist/edit"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Config is what an inspector has of its dispatcher.
type Config struct {
	Env    string
	Self   planner.Peer
	Zone   *time.Location
	Logger *slog.Logger
	Editor *edit.Editor

	// Executor returns the one at url.
	Executor func(url string) wire.Executor
	// Request checks a request for a run now, and names it by its key.
	Request func(key string, params json.RawMessage) (wire.Request, error)
	// Offer has requests stored, in their order.
	Offer func(ctx context.Context, taskID string, r ...wire.Request) (protocol.BatchID, error)
	// Status is the planner's view of a task.
	Status func(ctx context.Context, taskID string) (planner.TaskStatus, error)
	// Spool may be nil.
	Spool Spool
	// Services returns the names of those that are where the named one would be, and Instances those of any service.
	Services  func(ctx context.Context, beside string) ([]string, error)
	Instances func(ctx context.Context, service string) ([]planner.Instance, error)
}

// List is one of the dispatcher's task lists.
type List struct {
	tasklist.List
	// Name is for people, and Key is the list's among dispatchers.
	Name, Key string
	Editable  bool
	// Trouble is why its source's content is not in force. Fault is the last that was no outage.
	Trouble string
	Fault   string
	// Why, if set, is Fault as a phrase.
	Why error
	// Worry is what is wrong between Nacos and this dispatcher. It may be the Fault.
	Worry string
}

// Peer is a dispatcher, with the checksum of its lists.
type Peer struct {
	planner.Peer
	Checksum string
	// Pulse is the number in its Nacos entry, or 0 if it has none. The inspector sets State by it.
	Pulse int64
	State api.DispatcherState
}

// Inspector is safe for concurrent use.
type Inspector struct {
	cfg    Config
	watch  watcher
	heard  hearsay
	charts charts
	outbox outbox
	// zones has the zone of each task that names none and is not in Config.Zone.
	zones sync.Map

	mu       sync.Mutex
	lists    []List
	checksum string
	// catalog is built from lists when it is first needed.
	catalog  func() *catalog
	services map[string]*service
	peers    []Peer
	pulses   pulses
	// peersTrouble is why Nacos cannot tell the peers, if it cannot.
	peersTrouble error
}

var _ api.Service = (*Inspector)(nil)

// New returns an inspector that knows no list.
func New(cfg Config) *Inspector {
	in := &Inspector{cfg: cfg, services: map[string]*service{}, watch: newWatcher(), heard: hearsay{tasks: map[string]*heardTask{}}}
	in.outbox.added, in.outbox.waiting, in.outbox.spooled = make(chan struct{}, 1), map[unsentKey]Unsent{}, map[unsentKey]bool{}
	in.SetLists(nil, "")
	return in
}

// SetLists replaces the lists, of which the environment's own is the first.
func (in *Inspector) SetLists(lists []List, checksum string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.lists, in.checksum, in.catalog = lists, checksum, sync.OnceValue(func() *catalog { return newCatalog(lists) })
	in.watch.nudge()
}

// Lists returns the lists in force.
func (in *Inspector) Lists() []List {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.lists
}

// SetPeers replaces the environment's dispatchers. With an error they are the last that Nacos told of.
func (in *Inspector) SetPeers(peers []Peer, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.peers, in.peersTrouble = peers, err
	in.judgePeers()
}

// SetZone says which zone a task that names none is in.
func (in *Inspector) SetZone(taskID string, zone *time.Location) {
	if zone == in.cfg.Zone {
		in.zones.Delete(taskID)
	} else {
		in.zones.Store(taskID, zone)
	}
}

func (in *Inspector) zoneOf(e *entry) *time.Location {
	if zone, ok := in.zones.Load(e.ID); ok {
		return zone.(*time.Location)
	}
	return in.cfg.Zone
}

func (in *Inspector) tasks() *catalog {
	in.mu.Lock()
	build := in.catalog
	in.mu.Unlock()
	return build()
}

func (in *Inspector) task(id string) (*entry, error) {
	if e := in.tasks().find(id); e != nil {
		return e, nil
	}
	return nil, refuse(api.NotFound, "there is no task %.140q in this dispatcher's lists", id)
}

func refuse(code api.Code, format string, args ...any) error {
	return api.Errorf(code, format, args...)
}

func now() int64 { return testknob.Wall(time.Now()).UnixMilli() }

func (in *Inspector) format(instant int64) string {
	return time.UnixMilli(instant).In(in.cfg.Zone).Format(time.RFC3339)
}
