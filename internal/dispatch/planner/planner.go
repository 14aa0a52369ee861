// Package planner owns every decision of a dispatcher: what to send, where, when, and what to make of the answer. It
// has one mechanism for firing, failover and catch-up: compare the schedule with the ledger, and send what is missing.
//
// It does no I/O and reads no clock: events go in through the Set methods and [Planner.Receive], and requests come out
// of [Planner.Plan]. It is not safe for concurrent use. It may import dispatch, wire, tasklist, task and base.
//
// A [job] is a task as the lists have it, a [service] is a set of executors with one ledger, and a [track] compares
// one job with one service. The last two only call their parts in order, so start reading at [track.plan].
//
// There are two kinds of time. A [time.Duration] is a reading of the caller's monotonic clock. An int64 is an instant
// in epoch milliseconds by the clock of a service's ledger, which is the one that counts.
package planner

import (
	"cmp"
	"container/heap"
	"log/slog"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// Never is a time that does not come.
const Never = time.Duration(math.MaxInt64)

// Config identifies a dispatcher.
type Config struct {
	Self Peer
	Env  string
	// Lists name the task lists. The ledger keeps each task's, to tell which were removed while no dispatcher ran.
	Lists []string
	// Fixed names the services whose instances are configured.
	Fixed []string
	// Zone is for tasks that name none.
	Zone *time.Location
	Seed uint64
	// Ended, if set, is told of the outcomes that no ledger keeps.
	Ended func(Ending)
	// Zoned, if set, is told the zone of each task whose instants depend on one that it does not name.
	Zoned func(taskID string, zone *time.Location)
	// Ledger, if set, is told when a service's strays change, or its ledger goes back.
	Ledger func(LedgerNews)
	// Spanned, if set, is told of each stretch of time that is to be noted in a ledger. It may be told of one again.
	Spanned func(Span)
	// MisfireAfter is set by tests alone.
	MisfireAfter time.Duration
}

// Ending is the outcome of a shard on an executor that has no ledger, as this dispatcher's own requests found it.
type Ending struct {
	Service, TaskID, BatchID string
	TriggerTime              int64
	// Refused, with Failed, is no outcome yet: every instance has turned the shard away for some time.
	Failed, Refused bool
	Error           string
	// First says that this dispatcher is the task's first-ranked.
	First bool
}

// Notice is something for the log. Notices with the same non-empty Key say much the same, and need not all be logged.
type Notice struct {
	Level   slog.Level
	Message string
	Attrs   []any
	Key     string
}

// shared is what every part of a planner may use: who this dispatcher is, the time, and what the next plan returns.
type shared struct {
	cfg    Config
	random *rand.Rand
	// wall turns a monotonic reading, such as now, into nanoseconds since the epoch by this machine's clock.
	now, wall time.Duration

	lists  []*list
	peers  peers
	cover  cover
	tables timetables
	flows  workflows

	agenda   agenda
	requests []*Request
	notices  []Notice
}

func (sh *shared) notice(level slog.Level, key, message string, attrs ...any) {
	sh.notices = append(sh.notices, Notice{level, message, attrs, key})
}

// Planner is the state of one dispatcher.
type Planner struct {
	*shared
	jobs     map[string]*job
	services map[string]*service
	// former has the services that a list no longer names. Each is kept until its ledger has said what it still has.
	former map[string]bool
}

// New returns a planner with no tasks. Call [Planner.SetTime] before anything else.
func New(cfg Config) *Planner {
	sh := &shared{random: rand.New(rand.NewPCG(cfg.Seed, 0)), tables: newTimetables(cfg.Zone)}
	cfg.MisfireAfter = cmp.Or(cfg.MisfireAfter, time.Minute)
	cfg.Self.Lists, cfg.Self.Zone = nil, sh.tables.ownZone
	for _, name := range cfg.Lists {
		sh.lists, cfg.Self.Lists = append(sh.lists, &list{name: name, key: ListKey(name)}), append(cfg.Self.Lists, ListKey(name))
	}
	sh.cfg, sh.peers = cfg, newPeers([]Peer{cfg.Self}, false)
	return &Planner{shared: sh, jobs: map[string]*job{}, services: map[string]*service{}, former: map[string]bool{}}
}

// SetTime gives the time of the events that follow, by both of the machine's clocks.
func (p *Planner) SetTime(now time.Duration, wall time.Time) {
	const step = 50 * time.Millisecond // more than the two readings can be apart
	p.now = now
	if offset := time.Duration(wall.UnixNano()) - now; (offset - p.wall).Abs() > step {
		p.wall = offset
		for _, name := range p.serviceNames() {
			p.services[name].clockStepped()
		}
	}
}

// Services returns the executor services whose instances the planner needs, sorted.
func (p *Planner) Services() []string {
	return slices.DeleteFunc(p.serviceNames(), func(name string) bool {
		// A workflow reads the ledgers of services whose tasks their own replicas send.
		return name == p.cfg.Self.Serves || (!p.flows.spanning[name] && !slices.ContainsFunc(p.lists, func(l *list) bool { return !p.peers.hosted(l, name) }))
	})
}

func (p *Planner) serviceNames() []string { return slices.Sorted(maps.Keys(p.services)) }

// Plan returns what is to be sent and logged now, and when to call it again if no event comes first.
// Every request must be answered with [Planner.Receive].
func (p *Planner) Plan() (requests []*Request, notices []Notice, next time.Duration) {
	names := p.serviceNames()
	next = p.updateCover()
	for _, name := range names {
		next = min(next, p.services[name].chooseLedger())
		p.services[name].watchOutage()
	}
	for more := true; more; {
		for len(p.agenda) > 0 && p.agenda[0].wake <= p.now {
			t := heap.Pop(&p.agenda).(*ticket).track
			t.plan()
			p.flows.planned(t)
		}
		more = false
		for _, name := range names {
			more = p.services[name].triggers.giveTurns() || more
		}
	}
	if len(p.agenda) > 0 {
		next = min(next, p.agenda[0].wake)
	}
	for _, name := range names {
		if s := p.services[name]; len(s.tracks)+len(s.reader.queue) == 0 && (s.syncer.listed || !p.former[name]) {
			delete(p.services, name)
		} else {
			next = min(next, s.pool.sendProbes(s), s.sendChecks(), s.reader.send(s), s.sendSyncs())
		}
	}
	requests, notices, p.requests, p.notices = p.requests, p.notices, nil, nil
	return requests, notices, next
}

// Receive takes in the reply to a request from [Planner.Plan].
func (p *Planner) Receive(r *Request, reply Reply) {
	if in := r.svc.pool.instance(r.URL); in != nil {
		if in.refuses = reply.Unsent; reply.Sync != nil {
			if in.timers = reply.Sync.Timers; in.workflows != reply.Sync.Workflows {
				in.workflows = reply.Sync.Workflows
				r.svc.instancesChanged(false)
			}
		}
	}
	switch {
	case r.Trigger != nil:
		r.svc.triggers.release(r)
		r.tracks[0].answered(r, reply)
	case r.check != nil:
		r.svc.checked(r, reply)
	case r.readings != nil:
		r.svc.reader.learn(r, reply)
	case r.Sync == nil:
		r.svc.probed(r, reply)
	case r.svc.synced(r, reply):
		p.takeUp(r, reply.Sync)
	}
}
