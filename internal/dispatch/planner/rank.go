package planner

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/dispatch/routing"
)

const (
	// A task has a first-ranked dispatcher and two standbys, which look one and two standbySteps after it.
	ranks       = 3
	standbyStep = 2 * time.Second
	// standsByFor is how long after an edit every dispatcher that has heard of it stands by for the task.
	standsByFor = 10 * time.Second
	// outsider is the rank of a dispatcher that must leave the task to others.
	outsider = -1
)

// Peer is a dispatcher.
type Peer struct {
	ID string
	// Zone is the [ZoneKey] of its default time zone.
	Zone      string
	StartedAt int64
	// Lists has the [ListKey] of each list that it holds.
	Lists []string
	// Serves, if set, makes it a replica of that service: it has an executor with these Tags in its own process.
	// With ServesOnly it sends to no other service.
	Serves     string
	ServesOnly bool
	Tags       map[string]string
	// Beat is its [Planner.Beat].
	Beat int64
}

func (p Peer) sendsTo(service string) bool { return !p.ServesOnly || p.Serves == service }

// SetPeers replaces the dispatchers that share the tasks. isolated says that Nacos is unreachable, so that any of
// them may be gone.
func (p *Planner) SetPeers(peers []Peer, isolated bool) {
	peers = append(slices.DeleteFunc(slices.Clone(peers), func(x Peer) bool { return x.ID == p.cfg.Self.ID }), p.cfg.Self)
	slices.SortFunc(peers, func(x, y Peer) int { return cmp.Or(cmp.Compare(x.StartedAt, y.StartedAt), cmp.Compare(x.ID, y.ID)) })
	p.hearBeats(peers)
	if isolated == p.isolated && reflect.DeepEqual(peers, p.peers) {
		return
	}
	p.peers, p.isolated = peers, isolated
	clear(p.crews)
	for _, j := range p.jobs {
		j.followZone()
		j.rank()
	}
}

type crewKey struct {
	list    *list
	service string
}

// crew returns the dispatchers that take a list's tasks on a service, oldest first. If the service has replicas it is
// those, since nobody else can reach their executors.
func (p *Planner) crew(l *list, service string) []Peer {
	crew, known := p.crews[crewKey{l, service}]
	if known {
		return crew
	}
	crew = slices.DeleteFunc(slices.Clone(p.peers), func(x Peer) bool { return !slices.Contains(x.Lists, l.key) || !x.sendsTo(service) })
	if slices.ContainsFunc(crew, func(x Peer) bool { return x.Serves == service }) {
		crew = slices.DeleteFunc(crew, func(x Peer) bool { return x.Serves != service })
	}
	p.crews[crewKey{l, service}] = crew
	return crew
}

func (j *job) rank() {
	for _, t := range j.tracks {
		t.rerank()
	}
}

func (t *track) rerank() {
	t.touch()
	self := t.p.cfg.Self
	switch t.rank = 0; {
	case t.hosted():
		t.rank = outsider
	case t.svc.local:
		if t.def != nil && !matches(self.Tags, t.def.Tags) && len(t.replicas()) > 0 {
			t.rank = outsider
		}
	default:
		own := routing.Score(t.job.id, self.ID)
		for _, peer := range t.p.crew(t.job.list, t.svc.name) {
			if routing.Score(t.job.id, peer.ID) > own {
				t.rank++
			}
		}
	}
}

// hosted says that the service's replicas run the task among themselves, and this dispatcher is not one.
func (t *track) hosted() bool { return t.p.hosted(t.job.list, t.svc) }

func (p *Planner) hosted(l *list, s *service) bool {
	return !s.local && p.crew(l, s.name)[0].Serves == s.name
}

// responsible says that this dispatcher sends the task or stands by for it. It does so whatever its rank when those
// before it may be gone, may have started after the task's entry went bad and so have no definition, may be unable
// to reach a child's service, or may be on a stale Nacos node and so not tell the ledger of an edit.
func (t *track) responsible() bool {
	ranked := t.rank < ranks-1 || (t.rank < ranks && !t.job.list.crowded)
	return t.rank != outsider && (ranked || t.p.cover.covering || t.p.isolated || t.job.list.rejected[t.job.id] || t.pending.get().any() ||
		t.justEdited())
}

func (t *track) justEdited() bool { return t.job.version > 1 && !t.due(t.job.seenAt+standsByFor) }

// delay is how long this dispatcher leaves the task's runs to those ranked before it.
func (t *track) delay() time.Duration { return time.Duration(min(t.rank, ranks-1)) * standbyStep }

// delayFor is how long this dispatcher leaves a shard's next attempt to others.
func (t *track) delayFor(r *run, s *shard) time.Duration {
	switch {
	case t.svc.local:
		return time.Duration(t.placeAmongReplicas(r, s)) * standbyStep
	case r.offered:
		return 0
	}
	return t.delay()
}
