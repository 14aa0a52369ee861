package planner

import (
	"log/slog"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/dispatch/routing"
	"github.com/nacron/nacron/internal/task"
)

const (
	probeEvery   = time.Second
	probeTimeout = 2 * time.Second
	// avoidFor is how long a minimal executor is steered round after it hung or refused: no probe can tell more.
	avoidFor = 10 * time.Second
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
	// timers: its last answer to a sync or a check said that it stores entries.
	timers bool
	// workflows: that answer advertised them.
	workflows bool
	trust
}

// pool is a service's instances, and which of them may get a request.
type pool struct {
	*shared
	service   string
	instances []*instance
	// found: its instances have been set. It may have none even so.
	found bool
	// local: this dispatcher is one of its replicas, and its only instance is the executor in this process.
	local bool
	// level is Full once any instance has been. From then on the others get nothing, even while they are the only
	// ones: what they ran would not be in the ledger, and would be made up.
	level Level
	// bridged is how many instances its bridges stand for, or 0 if it has none.
	bridged int
	// atMostOnce: its instances are bridges or agents, whose work is not undone when the ledger goes back.
	atMostOnce bool
}

// set keeps what is known of the instances that were there before.
func (p *pool) set(instances []Instance) {
	next := make([]*instance, len(instances))
	for i, in := range instances {
		next[i] = &instance{Instance: in, fixed: in.Level == Unknown, probeAt: Never}
		if old := p.instance(in.URL); old != nil && (old.fixed || old.Level == in.Level) {
			if next[i], old.Weight = old, in.Weight; !old.fixed {
				old.Tags = in.Tags
			}
		} else if next[i].fixed {
			next[i].probeAt = p.now
		}
	}
	p.instances, p.found = next, true
}

func (p *pool) instance(url string) *instance {
	return find(p.instances, func(in *instance) bool { return in.URL == url })
}

func (p *pool) any(test func(*instance) bool) bool { return slices.ContainsFunc(p.instances, test) }

// serves says that an instance may get runs at all: it is of the service's level, and has no other ledger.
func (p *pool) serves(in *instance) bool {
	return p.level != Unknown && in.Level == p.level && in.other == nil
}

func (p *pool) reachable() bool { return p.any(p.serves) }

// targets returns the instances that have the tags and are not among those tried: the trusted ones if there are any.
// With workflows, it leaves out those that do not advertise them.
func (p *pool) targets(workflows bool, tags map[string]string, tried []string) (targets []*instance, trusted bool) {
	var suspects []*instance
	for _, in := range p.instances {
		switch {
		case !p.serves(in) || slices.Contains(tried, in.URL) || !task.HasTags(in.Tags, tags) || (workflows && !in.workflows):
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
func (p *pool) distrust(url string, cause error) {
	in := p.instance(url)
	if in == nil || in.suspect {
		return
	}
	in.suspect, in.probeAt = true, p.now+probeEvery
	if in.Level == Minimal {
		in.probeAt = p.now + avoidFor
	}
	in.passed, in.checkAt = false, in.probeAt // it may come back with another database
	p.notice(slog.LevelWarn, "distrust "+url, "steering round an executor", "service", p.service, "instance", url, "error", cause)
}

// sendProbes returns when it is to be called again.
func (p *pool) sendProbes(s *service) time.Duration {
	next := Never
	for _, in := range p.instances {
		switch {
		case in.probeAt > p.now:
			next = min(next, in.probeAt)
		case in.Level == Minimal && !in.fixed:
			in.suspect, in.probeAt = false, Never
		default:
			in.probeAt = Never
			p.requests = append(p.requests, &Request{URL: in.URL, Timeout: probeTimeout, svc: s})
		}
	}
	return next
}

func (p *pool) probed(in *instance, reply Reply) {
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
		in.probeAt = p.now + probeEvery/4
		p.notice(slog.LevelWarn, "distrust "+in.URL, "an executor does not answer", "service", p.service, "instance", in.URL, "error", reply.Err)
	case in.suspect:
		in.probeAt = p.now + probeEvery
	case in.fixed:
		in.probeAt = p.now + reprobeFixed
	}
}

// doubt has an instance checked now, and steered round until it has passed.
func (p *pool) doubt(url string) {
	if in := p.instance(url); in != nil && in.other == nil {
		in.passed, in.checkAt = false, p.now
	}
}

func (p *pool) route(route task.Route, key string, turn uint64, instances []*instance) (url string) {
	targets := make([]routing.Target, len(instances))
	for i, in := range instances {
		targets[i] = in.Target
	}
	return targets[routing.Pick(route, key, turn, targets, p.random)].URL
}
