// Package planner owns every decision of a dispatcher: what to send, where, when, and what to make of the answer. It
// has one mechanism for firing, failover and catch-up: compare the schedule with the ledger, and send what is missing.
//
// It does no I/O and reads no clock: events go in through the Set methods and [Planner.Receive], and requests come out
// of [Planner.Plan]. It is not safe for concurrent use.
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

// Notice is something for the log. Notices with the same non-empty Key say much the same, and may be thinned.
type Notice struct {
	Level   slog.Level
	Message string
	Attrs   []any
	Key     string
}

// Planner is the state of one dispatcher.
type Planner struct {
	cfg    Config
	random *rand.Rand

	now time.Duration
	// wall turns a monotonic reading into nanoseconds since the epoch, by this machine's clock.
	wall time.Duration

	lists    []*list
	jobs     map[string]*job
	peers    []Peer
	crews    map[crewKey][]Peer
	isolated bool
	cover    cover
	// zones has those that [Planner.zoneOf] has looked for.
	zones map[string]*time.Location
	// made lasts for one [Planner.SetList].
	made timetables

	services map[string]*service
	// visited has the services that a list no longer names. Each is kept until its ledger has said what it still has.
	visited  map[string]bool
	agenda   agenda
	requests []*Request
	notices  []Notice
}

// New returns a planner with no tasks. Call [Planner.SetTime] before anything else.
func New(cfg Config) *Planner {
	cfg.MisfireAfter = cmp.Or(cfg.MisfireAfter, time.Minute)
	cfg.Self.Lists, cfg.Self.Zone = nil, ZoneKey(cfg.Zone)
	var lists []*list
	for _, name := range cfg.Lists {
		lists, cfg.Self.Lists = append(lists, &list{name: name, key: ListKey(name)}), append(cfg.Self.Lists, ListKey(name))
	}
	return &Planner{cfg: cfg, random: rand.New(rand.NewPCG(cfg.Seed, 0)), lists: lists, peers: []Peer{cfg.Self},
		zones: map[string]*time.Location{cfg.Self.Zone: cfg.Zone}, visited: map[string]bool{},
		crews: map[crewKey][]Peer{}, jobs: map[string]*job{}, services: map[string]*service{}}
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
		s := p.services[name]
		return s.local || !slices.ContainsFunc(p.lists, func(l *list) bool { return !p.hosted(l, s) })
	})
}

func (p *Planner) serviceNames() []string { return slices.Sorted(maps.Keys(p.services)) }

// Plan returns what is to be sent and logged now, and when to call it again if no event comes first.
// Every request must be answered with [Planner.Receive].
func (p *Planner) Plan() (requests []*Request, notices []Notice, next time.Duration) {
	names := p.serviceNames()
	next = p.judgeCover()
	for _, name := range names {
		next = min(next, p.services[name].choose())
		p.services[name].watchOutage()
	}
	for more := true; more; {
		for len(p.agenda) > 0 && p.agenda[0].wake <= p.now {
			t := heap.Pop(&p.agenda).(*track)
			t.wake = Never
			t.plan()
		}
		more = false
		for _, name := range names {
			more = p.services[name].wakeCrowded() || more
		}
	}
	if len(p.agenda) > 0 {
		next = min(next, p.agenda[0].wake)
	}
	for _, name := range names {
		if s := p.services[name]; len(s.tracks) == 0 && (s.listed || !p.visited[name]) {
			delete(p.services, name)
		} else {
			next = min(next, s.sendProbes(), s.sendChecks(), s.sendSyncs())
		}
	}
	requests, notices, p.requests, p.notices = p.requests, p.notices, nil, nil
	return requests, notices, next
}

func (p *Planner) notice(level slog.Level, key, message string, attrs ...any) {
	p.notices = append(p.notices, Notice{level, message, attrs, key})
}
