package planner

import (
	"cmp"
	"encoding/json"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/dispatch/readiness"
	"github.com/nacron/nacron/internal/dispatch/routing"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// maxBounces stops two URLs of one executor from sending a retry back and forth.
	maxBounces = 4
	// shardsPerInstance is how many of one task's handlers an executor takes at once by default.
	shardsPerInstance = 16
)

func matches(tags, wanted map[string]string) bool {
	for key, value := range wanted {
		if have, ok := tags[key]; !ok || have != value {
			return false
		}
	}
	return true
}

// preferred returns the candidates that match, or all if none does.
func preferred[T any](candidates []T, wanted map[string]string, tags func(T) map[string]string) []T {
	misses := func(x T) bool { return !matches(tags(x), wanted) }
	if len(wanted) == 0 {
		return candidates
	}
	if some := slices.DeleteFunc(slices.Clone(candidates), misses); len(some) > 0 {
		return some
	}
	return candidates
}

func (t *track) preferredOf(instances []*instance) []*instance {
	return preferred(instances, t.def.Prefer, func(in *instance) map[string]string { return in.Tags })
}

// obstacle says why no run of the task can be sent, or is empty.
func (t *track) obstacle() string {
	def := cmp.Or(t.def, &task.Task{})
	obstacle, _ := readiness.Of(def, t.svc.instances, func(in *instance) readiness.Instance {
		x := readiness.Instance{Out: t.svc.level == Unknown || in.Level != t.svc.level || in.other != nil, Tags: in.Tags, Minimal: in.Level == Minimal}
		if t.rank == outsider { // another replica may have the tags
			x.Tags = def.Tags
		}
		return x
	})
	switch {
	case obstacle == readiness.NoInstance && len(t.svc.ledger.told.Strays) > 0:
		return "no instance of its service has the database that it has been using"
	case obstacle == readiness.NoInstance:
		return "its service has no instance"
	case obstacle == readiness.NoTags:
		tags, _ := json.Marshal(def.Tags) // text always encodes
		return "no instance of its service has the tags " + string(tags)
	case obstacle == readiness.NeedsLedger:
		return "its service's executors have no ledger, which " + readiness.LedgerField(def) + " needs"
	}
	return ""
}

// blocked reports whether the task has an obstacle, which it logs until the service's instances have changed.
func (t *track) blocked() bool {
	reason := t.obstacle()
	if reason == "" {
		return false
	}
	t.svc.blocked[t] = struct{}{}
	if t.svc.reachable() {
		t.hinder(wire.SpanBlocked)
	}
	if !t.stopped() {
		t.p.notice(slog.LevelError, "blocked "+t.svc.name+reason, "the task's runs wait", "taskId", t.job.id, "service", t.svc.name, "reason", reason)
		t.wakeAt(t.p.now + time.Minute)
	}
	return true
}

// instanceCount is over how many instances the task's shards would be spread now.
func (t *track) instanceCount() int {
	if t.svc.local {
		return max(1, len(t.preferredReplicas()))
	}
	if t.svc.behind > 0 {
		return t.svc.behind
	}
	targets, _ := t.svc.targets(t.def.Tags, nil)
	return max(1, len(t.preferredOf(targets)))
}

// shardTotal is the total of a run that starts now.
func (t *track) shardTotal() int {
	switch {
	case t.def == nil:
		return 1
	case t.def.Shards == task.PerInstance:
		return min(t.instanceCount(), limits.MaxShards)
	}
	return max(1, t.def.Shards)
}

// parallel is how many shards of a run are sent at once.
func (t *track) parallel(r *run) int {
	switch {
	case r.total == 1 || t.def == nil:
		return 1
	case t.def.MaxParallel > 0:
		return min(t.def.MaxParallel, shardsPerInstance*t.instanceCount())
	}
	return shardsPerInstance * t.instanceCount()
}

// stays says that a shard's next attempt belongs where its last one was.
func (t *track) stays(s *shard) bool {
	return t.def.Mode == task.ModeSharding && s.failures <= t.def.RetryCount
}

// pick returns the instance for a shard's next request, and whether it should decline a retry of its own attempt.
func (t *track) pick(r *run, s *shard) (url string, elsewhere bool) {
	instances, trusted := t.svc.targets(t.def.Tags, s.tried)
	if len(instances) == 0 {
		s.tried = nil
		instances, trusted = t.svc.targets(t.def.Tags, nil)
	}
	moves := len(instances) > 1 && !t.stays(s)
	elsewhere = trusted && moves && s.bounces < maxBounces
	if s.stay != "" {
		return s.stay, elsewhere
	}
	if moves {
		instances = slices.DeleteFunc(instances, func(in *instance) bool { return in.URL == s.avoid })
	}
	p := t.placement(r, s)
	return t.svc.route(p.Route, p.Key, p.Turn, t.preferredOf(instances)), elsewhere
}

// placement says how a shard's instance is chosen.
func (t *track) placement(r *run, s *shard) protocol.Placement {
	if r.turn == 0 {
		t.turn++
		r.turn = t.turn
	}
	key, route := t.job.id, t.def.Route
	switch {
	case t.def.Mode == task.ModeSharding:
		key, route = t.batchID(r), task.RouteHash
	case t.def.Shards == task.PerInstance:
		route = task.RouteRoundRobin
	case route == task.RouteHash && s.index > 0:
		key += "#" + strconv.Itoa(s.index)
	}
	return protocol.Placement{Route: route, Key: key, Turn: r.turn + uint64(s.index)}
}

// placementBehind is for a bridge. There each instance keeps its shard from run to run, as it did under XXL-JOB.
func (t *track) placementBehind(r *run, s *shard) *protocol.Placement {
	if t.svc.behind == 0 {
		return nil
	}
	p := t.placement(r, s)
	if t.def.Shards == task.PerInstance {
		p.Turn = uint64(s.index)
	}
	return &p
}

func (s *service) route(route task.Route, key string, turn uint64, instances []*instance) (url string) {
	targets := make([]routing.Target, len(instances))
	for i, in := range instances {
		targets[i] = in.Target
	}
	return targets[routing.Pick(route, key, turn, targets, s.p.random)].URL
}

// tryAnother has a shard that was not started sent to the next instance, after a pause if none is left.
func (t *track) tryAnother(s *shard, url string) {
	s.tried, s.sendAt = append(s.tried, url), t.p.now
	// A suspect is worth a try only when nothing else is left: one that hangs would cost seconds.
	_, anyTrusted := t.svc.targets(t.def.Tags, nil)
	if targets, trusted := t.svc.targets(t.def.Tags, s.tried); len(targets) == 0 || (anyTrusted && !trusted) {
		s.tried, s.sendAt = nil, t.p.now+pause(s.rounds)
		s.rounds++
	}
}
