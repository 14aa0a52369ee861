package planner

import (
	"log/slog"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/dispatch/routing"
)

const (
	// triggersPerInstance bounds the requests to a service that may not have started yet.
	triggersPerInstance = 128

	probeEvery   = time.Second
	probeTimeout = 2 * time.Second
	// shunFor is how long a minimal executor is steered round after it hung or refused: no probe can tell more.
	shunFor = 10 * time.Second
	// reprobeFixed is how soon a fixed URL that has got a ledger, or other tags, is noticed.
	reprobeFixed = time.Minute
)

// Level says how much of the protocol an executor speaks.
type Level int

// An instance whose level is Unknown gets no run until a probe has told.
const (
	Unknown Level = iota
	Minimal       // the trigger route alone
	Full
)

// Instance is one executor of a service.
type Instance struct {
	routing.Target
	Level Level
	// Tags is its Nacos metadata. For an instance of Unknown level, a probe tells.
	Tags map[string]string
}

type instance struct {
	Instance
	// fixed: its level comes from probes.
	fixed bool
	// suspect instances get requests only when no other is left.
	suspect bool
	probeAt time.Duration
	// refuses: the last request to it made no connection.
	refuses bool
	trust
}

// service is an executor service, and so one ledger.
type service struct {
	p         *Planner
	name      string
	instances []*instance
	// found: its instances have been set. It may have none even so.
	found  bool
	outage outage
	// local: this dispatcher is one of its replicas, and its only instance is the executor in this process.
	local bool
	// level is Full once any instance has been. From then on the others get nothing, even while they are the only
	// ones: what they ran would not be in the ledger, and would be made up.
	level Level
	// behind is how many instances its bridges stand for, or 0 if it has none.
	behind int
	// blocked are those of the tracks that wait for other instances.
	tracks, blocked map[*track]struct{}

	triggers int
	// crowded are the tracks that wait for a place among the triggers, and called counts those that are having their turn.
	crowded []*track
	called  int

	ledger choice
	owners owners
	// ends has where each predecessor's schedule ended, or 0 until that is known. unended are those that were read as on.
	ends    map[string]int64
	unended map[string]bool
	clock
	syncer
}

func (p *Planner) service(name string) *service {
	s := p.services[name]
	if s != nil {
		return s
	}
	s = &service{p: p, name: name, tracks: map[*track]struct{}{}, blocked: map[*track]struct{}{}, clock: clock{offset: p.wall},
		ends: map[string]int64{}, unended: map[string]bool{},
		ledger: choice{doubtedAt: Never, alone: Never}, owners: owners{rivals: map[string]int64{}, outranked: map[*track]string{}}}
	if s.local = name == p.cfg.Self.Serves; s.local {
		self := Instance{Target: routing.Target{URL: LocalURL, Weight: 1}, Level: Full, Tags: p.cfg.Self.Tags}
		s.instances, s.level = []*instance{{Instance: self, probeAt: Never}}, Full
	}
	p.services[name] = s
	return s
}

// SetInstances replaces a service's instances. Their order is that of the routes "first" and "last".
func (p *Planner) SetInstances(serviceName string, instances []Instance) {
	s := p.services[serviceName]
	if s == nil || s.local {
		return
	}
	wasIdle := !s.reachable()
	next := make([]*instance, len(instances))
	for i, in := range instances {
		next[i] = &instance{Instance: in, fixed: in.Level == Unknown, probeAt: Never}
		if old := s.instance(in.URL); old != nil && (old.fixed || old.Level == in.Level) {
			if next[i], old.Weight = old, in.Weight; !old.fixed {
				old.Tags = in.Tags
			}
		} else if next[i].fixed {
			next[i].probeAt = p.now
		}
	}
	s.instances, s.found = next, true
	s.instancesChanged(wasIdle)
	if len(next) > 0 && s.level == Full && !slices.ContainsFunc(next, func(in *instance) bool { return in.Level == Full }) {
		s.p.notice(slog.LevelError, "no ledger "+s.name, "the service had a ledger and none of its instances advertises one now, so its "+
			"runs wait; if that is for good, restart the dispatchers", "service", s.name)
	}
}

func (s *service) instancesChanged(wasIdle bool) {
	for t := range s.blocked {
		t.touch()
	}
	clear(s.blocked)
	level := s.level
	for _, in := range s.instances {
		level = max(level, in.Level)
	}
	if level != s.level {
		if s.level == Minimal {
			for t := range s.tracks {
				t.leaveMinimal()
			}
		}
		s.level = level
		if level == Minimal {
			s.p.notice(slog.LevelInfo, "", "the service advertises no ledger, so it gets no catch-up or overlap control", "service", s.name)
		}
	} else if !wasIdle {
		return
	}
	s.touchAll()
}

func (s *service) touchAll() {
	for t := range s.tracks {
		t.touch()
	}
}

func (s *service) instance(url string) *instance {
	if i := slices.IndexFunc(s.instances, func(in *instance) bool { return in.URL == url }); i >= 0 {
		return s.instances[i]
	}
	return nil
}

func (s *service) reachable() bool {
	return s.level != Unknown && slices.ContainsFunc(s.instances, func(in *instance) bool { return in.Level == s.level && in.other == nil })
}

// targets returns the instances that have the tags and are not among those tried: the trusted ones if there are any.
func (s *service) targets(tags map[string]string, tried []string) (targets []*instance, trusted bool) {
	var suspects []*instance
	for _, in := range s.instances {
		switch {
		case in.Level != s.level || in.other != nil || slices.Contains(tried, in.URL) || !matches(in.Tags, tags):
		case in.suspect || (in.Level == Full && !in.passed):
			suspects = append(suspects, in)
		default:
			targets = append(targets, in)
		}
	}
	if len(targets) == 0 {
		return suspects, false
	}
	return targets, true
}

// distrust steers requests round an instance before Nacos has noticed anything.
func (s *service) distrust(url string, cause error) {
	in := s.instance(url)
	if in == nil || in.suspect {
		return
	}
	in.suspect, in.probeAt = true, s.p.now+probeEvery
	if in.Level == Minimal {
		in.probeAt = s.p.now + shunFor
	}
	in.passed, in.checkAt = false, in.probeAt // it may come back with another database
	s.p.notice(slog.LevelWarn, "distrust "+url, "steering round an executor", "service", s.name, "instance", url, "error", cause)
}

// sendProbes returns when it is to be called again.
func (s *service) sendProbes() time.Duration {
	next := Never
	for _, in := range s.instances {
		switch {
		case in.probeAt > s.p.now:
			next = min(next, in.probeAt)
		case in.Level == Minimal && !in.fixed:
			in.suspect, in.probeAt = false, Never
		default:
			in.probeAt = Never
			s.p.requests = append(s.p.requests, &Request{URL: in.URL, Timeout: probeTimeout, svc: s})
		}
	}
	return next
}

func (s *service) probed(r *Request, reply Reply) {
	in := s.instance(r.URL)
	if in == nil {
		return
	}
	wasIdle := !s.reachable()
	// A proxy in front of an executor that is down says nothing about the executor.
	gateway := reply.Status >= statusBadGateway && reply.Status <= statusGatewayTimeout
	switch {
	case reply.Info != nil || reply.Refusal != nil:
		in.Level, in.suspect = Full, reply.Info == nil || !reply.Info.Ready
		if in.fixed && reply.Info != nil {
			in.Tags = reply.Info.Tags
		}
	case reply.Status != 0 && !gateway && in.fixed && in.Level != Full:
		in.Level, in.suspect = Minimal, false
	default:
		in.suspect = true
	}
	switch {
	case in.suspect && in.Level == Unknown:
		in.probeAt = s.p.now + probeEvery/4
		s.p.notice(slog.LevelWarn, "distrust "+in.URL, "an executor does not answer", "service", s.name, "instance", in.URL, "error", reply.Err)
	case in.suspect:
		in.probeAt = s.p.now + probeEvery
	case in.fixed:
		in.probeAt = s.p.now + reprobeFixed
	}
	s.instancesChanged(wasIdle)
}

// admit takes a place for a trigger, or queues the track for one. While others wait, a track gets one place a turn:
// one with a backlog would otherwise take back each place that it had freed.
func (s *service) admit(t *track) bool {
	if s.triggers < triggersPerInstance*len(s.instances) && (t.called || (len(s.crowded) == 0 && s.called <= 1)) {
		t.called = false
		s.triggers++
		return true
	}
	if !t.crowded {
		t.crowded, s.crowded = true, append(s.crowded, t)
	}
	return false
}

// release gives a trigger's place back.
func (s *service) release(r *Request) {
	if r.counted {
		r.counted = false
		s.triggers--
	}
}

// wakeCrowded has as many of the waiting tracks planned as there are places, and reports whether there were any.
func (s *service) wakeCrowded() bool {
	n := max(0, min(len(s.crowded), triggersPerInstance*len(s.instances)-s.triggers))
	for _, t := range s.crowded[:n] {
		t.crowded, t.called = false, true
		t.touch()
	}
	s.crowded, s.called = s.crowded[n:], n
	return n > 0
}
