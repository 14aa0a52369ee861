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
	// outsider is the rank of a dispatcher that must leave the task to others.
	outsider = -1

	beatEvery = 2 * time.Second
	// beatLasts allows for one that is missed, and for the second or so that Nacos takes to pass one on.
	beatLasts = 6 * time.Second
	// uncoveredFor is how long a run can go unseen by any live dispatcher.
	uncoveredFor = 10 * time.Second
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
	p.cover.takeBeats(peers, p.now)
	if isolated == p.peers.isolated && reflect.DeepEqual(peers, p.peers.all) {
		return
	}
	p.peers = newPeers(peers, isolated)
	for _, j := range p.jobs {
		j.followZone()
		j.rank()
	}
}

// peers are the dispatchers that Nacos lists, oldest first, and this one.
type peers struct {
	all      []Peer
	isolated bool
	cache    map[sendersKey][]Peer
}

type sendersKey struct {
	list    *list
	service string
}

func newPeers(all []Peer, isolated bool) peers { return peers{all, isolated, map[sendersKey][]Peer{}} }

// senders returns the dispatchers that take a list's tasks on a service. If the service has replicas it is those,
// since nobody else can reach their executors.
func (ps *peers) senders(l *list, service string) []Peer {
	senders, known := ps.cache[sendersKey{l, service}]
	if !known {
		senders = filter(ps.all, func(x Peer) bool { return slices.Contains(x.Lists, l.key) && x.sendsTo(service) })
		if replicas := filter(senders, func(x Peer) bool { return x.Serves == service }); len(replicas) > 0 {
			senders = replicas
		}
		ps.cache[sendersKey{l, service}] = senders
	}
	return senders
}

// hosted says that the service's replicas run the list's tasks among themselves.
func (ps *peers) hosted(l *list, service string) bool {
	return ps.senders(l, service)[0].Serves == service
}

// rank is how many dispatchers come before self for a task. Two that see different peers may both rank first, which
// costs a duplicate request and never a second run.
func (ps *peers) rank(self string, l *list, service, key string) (rank int32) {
	own := routing.Score(key, self)
	for _, peer := range ps.senders(l, service) {
		if routing.Score(key, peer.ID) > own {
			rank++
		}
	}
	return rank
}

// cover keeps some live dispatcher standing by for every task. Ranks alone could leave a task to nobody, because Nacos
// lists a dispatcher that is frozen, or has died with its node, for up to minutes. So where there are more dispatchers
// than ranks, one covers in place of the third rank, and shows that it is alive by a beat in its Nacos entry. One that
// hears no older one's beat covers too, and a dead one cannot beat.
type cover struct {
	// covering: this dispatcher does. beat counts its own beats, and beatAt is when the next is due.
	covering bool
	beat     int64
	beatAt   time.Duration
	// heard has each peer's last beat, and reviewAt is when the first of them runs out.
	heard    map[string]heardBeat
	reviewAt time.Duration
}

type heardBeat struct {
	count int64
	// until is 0 for a count that was there when the peer was first listed, which may be of any age.
	until time.Duration
}

// Beat is the number for this dispatcher's Nacos entry. It grows while the dispatcher covers.
func (p *Planner) Beat() int64 { return p.cover.beat }

// takeBeats takes the beats out of peers, so that a beat alone does not have every task ranked again.
func (c *cover) takeBeats(peers []Peer, now time.Duration) {
	heard := make(map[string]heardBeat, len(peers))
	for i, peer := range peers {
		h, known := c.heard[peer.ID]
		if known && peer.Beat > h.count {
			h.until = now + beatLasts
		}
		heard[peer.ID], peers[i].Beat = heardBeat{max(h.count, peer.Beat), h.until}, 0
	}
	c.heard, c.reviewAt = heard, now
}

// updateCover returns when it is to be called again.
func (p *Planner) updateCover() time.Duration {
	was := p.cover.covering
	next := p.cover.update(p.cfg.Self.ID, p.peers.all, p.lists, p.now)
	if was != p.cover.covering {
		for _, j := range p.jobs {
			j.touch()
		}
	}
	return next
}

// update has this dispatcher cover, and beat, while one of its lists needs that and no older one is known to.
func (c *cover) update(self string, peers []Peer, lists []*list, now time.Duration) (next time.Duration) {
	if c.reviewAt <= now {
		c.reviewAt, c.covering = Never, false
		for _, l := range lists {
			holders := filter(peers, func(x Peer) bool { return !x.ServesOnly && slices.Contains(x.Lists, l.key) })
			older := slices.IndexFunc(holders, func(x Peer) bool { return x.ID == self })
			if l.needsCover = len(holders) > ranks; !l.needsCover || older < 0 {
				continue
			}
			if i := slices.IndexFunc(holders[:older], func(x Peer) bool { return c.heard[x.ID].until > now }); i >= 0 {
				c.reviewAt = min(c.reviewAt, c.heard[holders[i].ID].until)
			} else {
				c.covering = true
			}
		}
	}
	if !c.covering {
		return c.reviewAt
	}
	if c.beatAt <= now {
		c.beat, c.beatAt = c.beat+1, now+beatEvery
	}
	return min(c.reviewAt, c.beatAt)
}
