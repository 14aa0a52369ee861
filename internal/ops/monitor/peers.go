package monitor

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/dispatch/routing"
	"github.com/nacron/nacron/internal/ops/api"
)

// Peers owns what is known of the environment's dispatchers: which are alive, and which can reach a service.
type Peers struct {
	self planner.Peer

	mu sync.Mutex
	// checksum is that of this dispatcher's lists.
	checksum string
	listed   []Peer
	pulses   pulses
	// err is why Nacos cannot tell who is listed, if it cannot.
	err error
}

// Set replaces the dispatchers. With an error they are the last that Nacos told of.
func (ps *Peers) Set(listed []Peer, err error) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.listed, ps.err = listed, err
	ps.judge()
}

func (ps *Peers) setChecksum(checksum string) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.checksum = checksum
}

// everyone returns the dispatchers, this one included, oldest first; and why they may be out of date.
func (ps *Peers) everyone() ([]Peer, error) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	peers, _ := ps.judge()
	return peers, ps.err
}

// judge needs ps.mu. It also reports whether this dispatcher is one that pulses.
func (ps *Peers) judge() ([]Peer, bool) {
	peers := slices.DeleteFunc(slices.Clone(ps.listed), func(p Peer) bool { return p.ID == ps.self.ID })
	peers = append(peers, Peer{Peer: ps.self, Checksum: ps.checksum})
	slices.SortFunc(peers, func(x, y Peer) int { return cmp.Or(cmp.Compare(x.StartedAt, y.StartedAt), cmp.Compare(x.ID, y.ID)) })
	return peers, ps.pulses.judge(peers, ps.self.ID, ps.err != nil, time.Now())
}

func reaches(p Peer, service string, peers []Peer) bool {
	return p.Serves == service || (!p.ServesOnly && !slices.ContainsFunc(peers, func(x Peer) bool { return x.Serves == service }))
}

// beyondReach says that a service is embedded in other processes, or that this dispatcher has no secret for it.
func (ps *Peers) beyondReach(service string) bool {
	peers, _ := ps.everyone()
	return !reaches(Peer{Peer: ps.self}, service, peers)
}

// speaks returns a function, not safe for concurrent use, that says whether a concern is this dispatcher's to tell: it
// is if no older one that is alive can see it. While Nacos is away any of those may be gone, and a repeat is better than silence.
// firsts is from [endings.firsts].
func (ps *Peers) speaks(c *Catalog, firsts map[string]bool) func(api.Concern) bool {
	peers, err := ps.everyone()
	peers = slices.DeleteFunc(peers, func(p Peer) bool { return p.State == api.Silent })
	older := peers[:slices.IndexFunc(peers, func(p Peer) bool { return p.ID == ps.self.ID })]
	type key struct{ list, service string }
	known := map[key]bool{}
	return func(concern api.Concern) bool {
		if concern.Own {
			return true
		}
		if first, heard := firsts[concern.TaskID]; heard && concern.Kind == api.Failed {
			return first || ps.ranksFirst(c.Find(concern.TaskID), peers) // those before it may have gone since
		}
		k := key{concern.List, cmp.Or(concern.SeenOn, concern.Service)}
		if concern.Kind == api.Rejected {
			k.service = ""
		}
		speaks, ok := known[k]
		if !ok {
			l := c.lists[max(0, slices.IndexFunc(c.lists, func(l List) bool { return l.Name == k.list }))]
			if l.Checksum == "" { // nobody advertises a list that has never been good
				l = c.lists[0]
			}
			speaks = err != nil || !slices.ContainsFunc(older, func(p Peer) bool {
				return slices.Contains(p.Lists, l.Key) && (k.service == "" || reaches(p, k.service, peers))
			})
			known[k] = speaks
		}
		return speaks
	}
}

func (ps *Peers) ranksFirst(e *Entry, peers []Peer) bool {
	return e != nil && !slices.ContainsFunc(peers, func(p Peer) bool {
		return slices.Contains(p.Lists, e.list.Key) && reaches(p, e.ExecutorService, peers) && routing.Score(e.ID, p.ID) > routing.Score(e.ID, ps.self.ID)
	})
}
