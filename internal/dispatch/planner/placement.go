package planner

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/dispatch/readiness"
	"github.com/nacron/nacron/internal/dispatch/routing"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// maxBounces stops two URLs of one executor from sending a retry back and forth.
	maxBounces = 4
	// shardsPerInstance is how many of one task's handlers an executor takes at once by default.
	shardsPerInstance = 16
)

// LocalURL stands for the executor in this dispatcher's own process.
//
// A replica can reach no other executor of its service. So where a dispatcher would pick an instance, the replicas
// each work out the same order among themselves: the first sends to its own executor, and the others stand by.
const LocalURL = "local"

// placement decides where a task's runs go, and into how many shards. It keeps no state of its own.
type placement struct {
	// def is nil for a task that this dispatcher has never seen, none of whose runs it sends.
	def  *task.Def
	list *list
	pool *pool
}

// preferred returns the candidates that match, or all if none does.
func preferred[T any](candidates []T, wanted map[string]string, tags func(T) map[string]string) []T {
	if len(wanted) > 0 {
		if some := filter(candidates, func(x T) bool { return task.HasTags(tags(x), wanted) }); len(some) > 0 {
			return some
		}
	}
	return candidates
}

func (p placement) preferredOf(instances []*instance) []*instance {
	return preferred(instances, p.def.Prefer, func(in *instance) map[string]string { return in.Tags })
}

// targets is [pool.targets] for the task.
func (p placement) targets(tried []string) (targets []*instance, trusted bool) {
	return p.pool.targets(readiness.WorkflowField(p.def) != "", p.def.Tags, tried)
}

// instanceCount is over how many instances the task's shards would be spread now.
func (p placement) instanceCount() int {
	if p.pool.local {
		return max(1, len(p.preferredReplicas()))
	}
	if p.pool.bridged > 0 {
		return p.pool.bridged
	}
	targets, _ := p.targets(nil)
	return max(1, len(p.preferredOf(targets)))
}

// shardTotal is the total of a run that starts now.
func (p placement) shardTotal() int {
	switch {
	case p.def == nil:
		return 1
	case p.def.Shards == task.PerInstance:
		return min(p.instanceCount(), limits.MaxShards)
	}
	return max(1, p.def.Shards)
}

// parallel is how many shards of a run are sent at once.
func (p placement) parallel(r *run) int {
	switch {
	case r.total == 1 || p.def == nil:
		return 1
	case p.def.MaxParallel > 0:
		return min(p.def.MaxParallel, shardsPerInstance*p.instanceCount())
	}
	return shardsPerInstance * p.instanceCount()
}

// stays says that a shard's next attempt belongs where its last one was.
func (p placement) stays(s *shard) bool {
	return p.def.Mode == task.ModeSharding && s.failures <= p.def.RetryCount
}

// pick returns the instance for a shard's next request, and whether it should decline a retry of its own attempt.
func (p placement) pick(r *run, s *shard) (url string, elsewhere bool) {
	instances, trusted := p.targets(s.tried)
	if len(instances) == 0 {
		s.tried = nil
		instances, trusted = p.targets(nil)
	}
	moves := len(instances) > 1 && !p.stays(s)
	elsewhere = trusted && moves && s.bounces < maxBounces
	if s.stay != "" {
		return s.stay, elsewhere
	}
	if moves {
		instances = slices.DeleteFunc(instances, func(in *instance) bool { return in.URL == s.avoid })
	}
	by := p.routeOf(r, s)
	return p.pool.route(by.Route, by.Key, by.Turn, p.preferredOf(instances)), elsewhere
}

// routeOf says how a shard's instance is chosen.
func (p placement) routeOf(r *run, s *shard) protocol.Placement {
	key, route := p.def.ID, p.def.Route
	switch {
	case p.def.Mode == task.ModeSharding:
		key, route = r.batchID(), task.RouteHash
	case p.def.Shards == task.PerInstance:
		route = task.RouteRoundRobin
	case route == task.RouteHash && s.index > 0:
		key += "#" + strconv.Itoa(s.index)
	}
	return protocol.Placement{Route: route, Key: key, Turn: r.turn + uint64(s.index)}
}

// behindBridge is for a bridge. There each instance keeps its shard from run to run, as it did under XXL-JOB.
func (p placement) behindBridge(r *run, s *shard) *protocol.Placement {
	if p.pool.bridged == 0 {
		return nil
	}
	by := p.routeOf(r, s)
	if p.def.Shards == task.PerInstance {
		by.Turn = uint64(s.index)
	}
	return &by
}

// tryAnother has a shard that was not started sent to the next instance, after a pause if none is left.
func (p placement) tryAnother(s *shard, url string) {
	s.tried, s.sendAt = append(s.tried, url), p.pool.now
	// A suspect is worth a try only when nothing else is left: one that hangs would cost seconds.
	_, anyTrusted := p.targets(nil)
	if targets, trusted := p.targets(s.tried); len(targets) == 0 || (anyTrusted && !trusted) {
		s.tried, s.sendAt = nil, p.pool.now+pause(s.rounds)
		s.rounds++
	}
}

// steerRound does the same after a fault of the instance, which other runs then avoid too.
func (p placement) steerRound(s *shard, url string, cause error) {
	p.pool.distrust(url, cause)
	p.tryAnother(s, url)
}

// recipients returns the instances that are to run a broadcast.
func (p placement) recipients() []*instance {
	if p.pool.local && !slices.ContainsFunc(p.preferredReplicas(), func(x Peer) bool { return x.ID == p.pool.cfg.Self.ID }) {
		return nil
	}
	return p.preferredOf(filter(p.pool.instances, func(in *instance) bool {
		return in.Level != Unknown && in.other == nil && task.HasTags(in.Tags, p.def.Tags)
	}))
}

// replicas returns those that may run the task.
func (p placement) replicas() []Peer {
	return filter(p.pool.peers.senders(p.list, p.pool.service), func(x Peer) bool { return task.HasTags(x.Tags, p.def.Tags) })
}

func (p placement) preferredReplicas() []Peer {
	return preferred(p.replicas(), p.def.Prefer, func(x Peer) map[string]string { return x.Tags })
}

// placeAmongReplicas returns how many standby steps this replica leaves a shard's next attempt to the others.
// Replicas that disagree on the order may both send it, and the ledger lets one start.
func (p placement) placeAmongReplicas(r *run, s *shard) int {
	if p.def == nil {
		return 0
	}
	self := p.pool.cfg.Self.ID
	order, firstChoices := p.replicaOrder(r, s)
	place := slices.Index(order, self)
	last := slices.Index(order, s.last)
	switch {
	case len(order) < 2:
		return 0
	case last >= 0 && p.stays(s):
		place -= last
	case s.last == self:
		return ranks - 1 // the others need time to learn that it failed here
	case p.def.Mode == task.ModeExclusive:
		return min(place/firstChoices, 1)
	case last >= 0:
		place -= last + 1
	case r.wait.get().gate != nil:
		// The replica that has brought an upstream outcome knows of it first, so the next step runs there.
		if r.wait.get().brought && r.total == 1 && spreads(p.def) && place < firstChoices {
			return 0
		}
	case r.request != nil && r.total == 1 && spreads(p.def):
		// The others learn of a request only when they poll, so it runs where it was made.
		if r.offered && place < firstChoices {
			return 0
		}
		place++
	}
	return min((place+len(order)*ranks)%len(order), ranks-1)
}

// replicaOrder returns the IDs of the replicas, and how many of them, at the front, are preferred.
func (p placement) replicaOrder(r *run, s *shard) (order []string, firstChoices int) {
	key, route := p.def.ID, p.def.Route
	if spreads(p.def) {
		key, route = r.batchID(), task.RouteHash
	}
	replicas := p.replicas()
	slices.SortFunc(replicas, func(x, y Peer) int {
		switch route {
		case task.RouteFirst:
			return cmp.Compare(x.ID, y.ID)
		case task.RouteLast:
			return cmp.Compare(y.ID, x.ID)
		}
		return cmp.Compare(routing.Score(key, y.ID), routing.Score(key, x.ID))
	})
	var first, rest []string
	for _, replica := range replicas {
		if task.HasTags(replica.Tags, p.def.Prefer) {
			first = append(first, replica.ID)
		} else {
			rest = append(rest, replica.ID)
		}
	}
	if len(first) == 0 {
		first, rest = rest, nil
	}
	turn := 0
	if len(first) > 0 && (route == task.RouteHash || p.def.Shards == task.PerInstance) {
		turn = s.index % len(first)
	}
	return slices.Concat(first[turn:], first[:turn], rest), len(first)
}

// spreads says that the task's runs go to all instances, and not to one for as long as it lives. Replicas share no
// counter and no dice, so all such routes are a hash of the run.
func spreads(def *task.Def) bool {
	return def.Mode == task.ModeSharding || !slices.Contains([]task.Route{task.RouteHash, task.RouteFirst, task.RouteLast}, def.Route)
}
