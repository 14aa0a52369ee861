package planner

import (
	"cmp"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/dispatch/routing"
	"github.com/nacron/nacron/internal/task"
)

// LocalURL stands for the executor in this dispatcher's own process.
//
// A replica can reach no other executor of its service. So where a dispatcher would pick an instance, the replicas
// each work out the same order among themselves: the first sends to its own executor, and the others stand by.
const LocalURL = "local"

// replicas returns those that may run the task.
func (t *track) replicas() []Peer {
	return slices.DeleteFunc(slices.Clone(t.p.crew(t.job.list, t.svc.name)), func(x Peer) bool { return !matches(x.Tags, t.def.Tags) })
}

func (t *track) preferredReplicas() []Peer {
	return preferred(t.replicas(), t.def.Prefer, func(x Peer) map[string]string { return x.Tags })
}

// placeAmongReplicas returns how many standby steps this replica leaves a shard's next attempt to the others.
func (t *track) placeAmongReplicas(r *run, s *shard) int {
	if t.def == nil {
		return 0
	}
	self := t.p.cfg.Self.ID
	order, firstChoices := t.replicaOrder(r, s)
	place := slices.Index(order, self)
	last := slices.Index(order, s.last)
	switch {
	case len(order) < 2:
		return 0
	case last >= 0 && t.stays(s):
		place -= last
	case s.last == self:
		return ranks - 1 // the others need time to learn that it failed here
	case t.def.Mode == task.ModeExclusive:
		return min(place/firstChoices, 1)
	case last >= 0:
		place -= last + 1
	case r.request != nil && r.total == 1 && spreads(t.def):
		// The others learn of a request only when they poll, so it runs where it was made.
		if r.offered && place < firstChoices {
			return 0
		}
		place++
	}
	return min((place+len(order)*ranks)%len(order), ranks-1)
}

// replicaOrder returns the IDs of the replicas, and how many of them, at the front, are preferred.
func (t *track) replicaOrder(r *run, s *shard) (order []string, firstChoices int) {
	key, route := t.job.id, t.def.Route
	if spreads(t.def) {
		key, route = t.batchID(r), task.RouteHash
	}
	var first, rest []string
	for _, replica := range t.replicas() {
		if matches(replica.Tags, t.def.Prefer) {
			first = append(first, replica.ID)
		} else {
			rest = append(rest, replica.ID)
		}
	}
	if len(first) == 0 {
		first, rest = rest, nil
	}
	for _, ids := range [][]string{first, rest} {
		slices.SortFunc(ids, func(x, y string) int {
			switch route {
			case task.RouteFirst:
				return cmp.Compare(x, y)
			case task.RouteLast:
				return cmp.Compare(y, x)
			}
			return cmp.Compare(routing.Score(key, y), routing.Score(key, x))
		})
	}
	turn := 0
	if len(first) > 0 && (route == task.RouteHash || t.def.Shards == task.PerInstance) {
		turn = s.index % len(first)
	}
	return slices.Concat(first[turn:], first[:turn], rest), len(first)
}

// spreads says that the task's runs go to all instances, and not to one for as long as it lives. Replicas share no
// counter and no dice, so all such routes are a hash of the run.
func spreads(def *task.Task) bool {
	return def.Mode == task.ModeSharding || !slices.Contains([]task.Route{task.RouteHash, task.RouteFirst, task.RouteLast}, def.Route)
}

// hurry has a replica look at the runs that it left to others, once the one at next is due and waits for them. It
// looks less often the longer that lasts.
func (t *track) hurry(next int64) {
	if t.svc.local && slices.ContainsFunc(t.open, func(r *run) bool { return r.any(func(s *shard) bool { return !s.owned }) }) {
		due := t.svc.when(next)
		t.ask(max(due, t.askedAt+min(max((t.p.now-due)/4, 25*time.Millisecond), time.Second)))
	}
}
