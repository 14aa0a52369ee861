package planner

import (
	"cmp"
	"log/slog"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/dispatch/routing"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// service is an executor service, and so one ledger. Its methods carry what one part has learnt to the others, and to
// its tracks.
type service struct {
	*shared
	name string
	// tracks are in no order. Each knows its place.
	tracks []*track
	// blocked are the tasks that wait for other instances.
	blocked map[*assignment]struct{}

	clock
	pool         pool
	triggers     triggerQueue
	syncer       syncer
	reader       reader
	limits       map[string]*limitQueue
	ledger       ledgerChoice
	owners       owners
	predecessors predecessors
	outage       outage
}

func (p *Planner) service(name string) *service {
	s := p.services[name]
	if s != nil {
		return s
	}
	s = &service{shared: p.shared, name: name, blocked: map[*assignment]struct{}{}, clock: clock{offset: p.wall},
		limits:       map[string]*limitQueue{},
		pool:         pool{shared: p.shared, service: name, local: name == p.cfg.Self.Serves},
		owners:       owners{rivals: map[string]int64{}, outranked: map[*assignment]string{}},
		predecessors: predecessors{map[string]int64{}, map[string]bool{}}}
	s.triggers.pool, s.ledger = &s.pool, ledgerChoice{shared: p.shared, pool: &s.pool, clock: &s.clock, doubtedAt: Never, alone: Never}
	if s.pool.local {
		self := Instance{Target: routing.Target{URL: LocalURL, Weight: 1}, Level: Full, Tags: p.cfg.Self.Tags}
		s.pool.instances, s.pool.level = []*instance{{Instance: self, probeAt: Never}}, Full
	}
	p.services[name] = s
	return s
}

// leave may be called again for a track that has left.
func (s *service) leave(t *track) {
	if i, last := t.task.place, len(s.tracks)-1; int(i) <= last && s.tracks[i] == t {
		s.tracks[i] = s.tracks[last]
		s.tracks[i].task.place = i
		s.tracks[last], s.tracks = nil, s.tracks[:last]
	}
}

// SetInstances replaces a service's instances. Their order is that of the routes "first" and "last".
func (p *Planner) SetInstances(serviceName string, instances []Instance) {
	s := p.services[serviceName]
	if s == nil || s.pool.local {
		return
	}
	wasIdle := !s.pool.reachable()
	s.pool.set(instances)
	s.instancesChanged(wasIdle)
	if len(instances) > 0 && s.pool.level == Full && !s.pool.any(func(in *instance) bool { return in.Level == Full }) {
		p.notice(slog.LevelError, "no ledger "+s.name, "the service had a ledger and none of its instances advertises one now, so its "+
			"runs wait; if that is for good, restart the dispatchers", "service", s.name)
	}
}

func (s *service) probed(r *Request, reply Reply) {
	if in, wasIdle := s.pool.instance(r.URL), !s.pool.reachable(); in != nil {
		s.pool.probed(in, reply)
		s.instancesChanged(wasIdle)
	}
}

func (s *service) instancesChanged(wasIdle bool) {
	for a := range s.blocked {
		a.touch()
	}
	clear(s.blocked)
	before := s.pool.level
	for _, in := range s.pool.instances {
		s.pool.level = max(s.pool.level, in.Level)
	}
	if before == Unknown && s.pool.level == Minimal {
		s.notice(slog.LevelInfo, "", "the service advertises no ledger, so it gets no catch-up or overlap control", "service", s.name)
	} else if before == Minimal && s.pool.level == Full {
		for _, t := range s.tracks {
			t.leaveMinimal()
		}
	}
	if wasIdle || before != s.pool.level {
		s.touchAll()
	}
}

func (s *service) touchAll() {
	for _, t := range s.tracks {
		t.task.touch()
	}
}

func (s *service) clockStepped() {
	if s.pool.level == Full && !s.syncer.ledgerless {
		s.known, s.recheckAt = false, 0
		return
	}
	s.offset = s.wall
	s.touchAll()
}

// sendChecks returns when it is to be called again.
func (s *service) sendChecks() time.Duration {
	next, c := Never, &s.ledger
	for _, in := range s.pool.instances {
		if at := c.checkDue(in); at > s.now {
			next = min(next, at)
			continue
		}
		asked := &check{present: c.copy()}
		var tasks []string
		var working []*track
		if !in.passed {
			if tasks = sample(s.tracks); c.former != nil {
				asked.former = c.former.copy()
			}
		} else if in.checkAt <= s.now {
			working = atWork(s.tracks, s.random)
		}
		in.checking, c.checkAt = true, s.now+checkEvery
		s.send(in.URL, question(s.cfg.Env, slices.Concat(asked.present.facts, asked.former.facts), tasks, working)).check = asked
	}
	return next
}

func (s *service) send(url string, sync *wire.Sync) *Request {
	sync.Service = wire.ServiceName(s.name)
	r := &Request{URL: url, Timeout: s.syncer.timeout(), Sync: sync, svc: s, sentAt: s.now, generation: s.ledger.generation}
	s.requests = append(s.requests, r)
	return r
}

func (s *service) checked(r *Request, reply Reply) {
	in, c := s.pool.instance(r.URL), &s.ledger
	if in == nil {
		return
	}
	switch in.checking = false; {
	case r.generation != c.generation:
		in.checkAt = s.now
	case !answers(reply.Sync, r.Sync):
		s.checkFailed(in, r, reply)
	default:
		v, was := evidenceOf(reply.Sync), in.trust
		if !c.chosen || c.hasID(v) {
			s.heard(r, reply.Sync)
		}
		if c.compare(in, r, v, reply.Sync.Now) {
			s.takeLedger(in)
			c.former, c.chosenAt = nil, longAgo // for good, or the two would take turns
		}
		if was.passed != in.passed || (was.other == nil) != (in.other == nil) {
			s.instancesChanged(was.other != nil)
		}
	}
}

// checkFailed says nothing of the ledger while another instance has passed.
func (s *service) checkFailed(in *instance, r *Request, reply Reply) {
	in.ledgerless = reply.refusedAs(protocol.CodeUnsupported)
	wait := probeEvery
	switch {
	case in.other != nil:
	case !s.pool.any(func(other *instance) bool { return other.passed && other != in }):
		wait = pause(s.syncer.failures)
		s.syncFailed(r, reply)
	case !in.ledgerless:
		s.pool.distrust(r.URL, cmp.Or(reply.problem(), errMismatch))
	}
	if in.checkAt = s.now + wait; in.ledgerless {
		in.checkAt = s.now + avoidFor
	}
}

// chooseLedger returns when it is to be called again.
func (s *service) chooseLedger() time.Duration {
	doubted := s.ledger.doubtedAt != Never
	in, next := s.ledger.choose()
	if in != nil {
		s.takeLedger(in)
	} else if doubted && s.ledger.doubtedAt == Never {
		s.touchAll()
	}
	s.ledger.tellNews(&s.owners)
	return next
}

// takeLedger has every part drop what it has from the ledger before.
func (s *service) takeLedger(in *instance) {
	wentBack, moved := s.ledger.take(in)
	s.syncer.listed, s.owners.holdAt = false, s.now
	clear(s.predecessors.ends)
	clear(s.predecessors.unended)
	for _, t := range s.tracks {
		t.startAfresh(wentBack, moved)
	}
	s.instancesChanged(true)
}

// sendSyncs returns when it is to be called again.
func (s *service) sendSyncs() time.Duration {
	for y := &s.syncer; s.pool.level == Full && s.pool.reachable() && s.ledger.sure() && y.underWay < syncsAtOnce; {
		wantsList := !y.listed && y.underWay == 0 && s.listsAreCurrent()
		if at := y.dueAt(s.now, s.recheckAt, wantsList); at > s.now {
			return at
		}
		r := s.send(s.syncTarget(s.pool.targets(false, nil, nil)), &wire.Sync{Env: s.cfg.Env})
		if wantsList {
			for _, l := range s.lists {
				r.Sync.Sources = append(r.Sync.Sources, l.source(s.name))
			}
		}
		var held []wire.TaskSync
		if s.now >= s.owners.holdAt && s.known {
			s.owners.holdAt, held = s.now+holdEvery, s.owners.ask(s.tracks, s.lists, s.instant(s.now))
		}
		if y.fill(r, append(held, s.predecessors.ask()...)); !s.pool.instance(r.URL).workflows {
			dropUnknown(r.Sync)
		}
	}
	return Never
}

func (s *service) syncTarget(targets []*instance, trusted bool) (url string) {
	route := task.RouteHash // one instance for each dispatcher keeps a connection warm
	if !trusted {
		route = task.RouteRandom
	}
	return s.pool.route(route, s.cfg.Self.ID, 0, preferNewest(targets))
}

// accepts reports whether the reply is an answer from the service's present ledger. Nothing is learnt from any other: a
// stray's would show runs as missing that have been run.
func (s *service) accepts(r *Request, reply Reply) bool {
	in, answer := s.pool.instance(r.URL), reply.Sync
	switch {
	case !answers(answer, r.Sync):
		s.syncFailed(r, reply)
		return false
	case in != nil && in.Level == Full && !in.ours: // it was the last resort, and may have another database
		s.pool.doubt(r.URL)
		s.syncer.resumeAt = max(s.syncer.resumeAt, s.now+pause(0))
		return false
	case r.generation != s.ledger.generation || (in != nil && in.other != nil) || s.contradicts(r, answer):
		return false
	}
	s.heard(r, answer)
	return true
}

// synced reports whether the tracks have learnt from the reply.
func (s *service) synced(r *Request, reply Reply) bool {
	if s.syncer.ended(r); !s.accepts(r, reply) {
		return false
	}
	answer := reply.Sync
	if s.ledger.heardAt = s.now; len(r.Sync.Sources) > 0 {
		s.syncer.listed, s.syncer.listedAt = true, s.now
	}
	for i, t := range r.tracks {
		t.learn(r.sentAt, r.Sync.Tasks[i], answer, answer.Tasks[i])
	}
	if s.owners.learn(answer.Tasks[len(r.tracks):], answer.Now) || (answer.Timers && !s.syncer.timers) {
		s.touchAll()
	}
	s.syncer.timers = answer.Timers
	s.predecessors.learn(answer.Tasks[len(r.tracks):], answer.Now)
	return true
}

// heard takes in what any answer says of the service.
func (s *service) heard(r *Request, answer *wire.SyncAnswer) {
	s.syncer.failures, s.syncer.lastError, s.syncer.ledgerless = 0, nil, false
	s.pool.bridged = min(max(answer.Instances, 0), limits.MaxShards)
	s.pool.atMostOnce = answer.AtMostOnce || s.pool.bridged > 0
	changed, skewed := s.measure(answer.Now, r.sentAt, s.now, s.wall)
	if skewed {
		s.notice(slog.LevelWarn, "skew "+s.name, "this machine's clock differs from the ledger's; going by the ledger's",
			"service", s.name, "ledgerAhead", (s.offset - s.wall).Round(100*time.Millisecond))
	}
	if changed {
		s.touchAll()
	}
}

// contradicts reports whether the answer has less of a task than an earlier one had, and then has its instance checked.
// A task that is off may have been pruned.
func (s *service) contradicts(r *Request, answer *wire.SyncAnswer) bool {
	for i, t := range r.tracks {
		old, state := t.view.state, answer.Tasks[i]
		if old != nil && old.Definition != off && (state.Revision < old.Revision || state.Settled < old.Settled) {
			s.ledger.note(fact{taskID: state.TaskID, at: s.instant(s.now), revision: old.Revision, settled: old.Settled})
			s.pool.doubt(r.URL)
			t.task.askAfter = s.now + askAgainAfter
			return true
		}
	}
	return false
}

func (s *service) syncFailed(r *Request, reply Reply) {
	y := &s.syncer
	y.lastError, y.ledgerless = cmp.Or(reply.problem(), errMismatch), reply.refusedAs(protocol.CodeUnsupported)
	if y.ledgerless && !s.needsLedger() {
		y.resumeAt = s.now + avoidFor
		s.clockStepped()
		return
	}
	s.pool.distrust(r.URL, y.lastError)
	if _, trusted := s.pool.targets(false, nil, nil); !trusted || y.failures >= len(s.pool.instances) {
		y.resumeAt = s.now + pause(y.failures)
		s.notice(slog.LevelError, "sync "+s.name, "cannot read the ledger, so runs may wait", "service", s.name, "instance", r.URL, "error", y.lastError)
	}
	y.failures++
}

func (s *service) needsLedger() bool {
	for _, t := range s.tracks {
		if !t.task.broadcast {
			return true
		}
	}
	return false
}
