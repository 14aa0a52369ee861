package inspect

import (
	"cmp"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/dispatch/routing"
	"github.com/nacron/nacron/internal/ops/api"
)

// everyone returns the dispatchers, this one included, oldest first; and why they may be out of date.
func (in *Inspector) everyone() ([]Peer, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	peers, _ := in.judgePeers()
	return peers, in.peersTrouble
}

// judgePeers needs in.mu. It also reports whether this dispatcher is one that pulses.
func (in *Inspector) judgePeers() ([]Peer, bool) {
	peers := slices.DeleteFunc(slices.Clone(in.peers), func(p Peer) bool { return p.ID == in.cfg.Self.ID })
	peers = append(peers, Peer{Peer: in.cfg.Self, Checksum: in.checksum})
	slices.SortFunc(peers, func(x, y Peer) int { return cmp.Or(cmp.Compare(x.StartedAt, y.StartedAt), cmp.Compare(x.ID, y.ID)) })
	return peers, in.pulses.judge(peers, in.cfg.Self.ID, in.peersTrouble != nil, time.Now())
}

func reaches(p Peer, service string, peers []Peer) bool {
	return p.Serves == service || (!p.ServesOnly && !slices.ContainsFunc(peers, func(x Peer) bool { return x.Serves == service }))
}

// beyondReach says that a service is embedded in other processes, or that this dispatcher has no secret for it.
func (in *Inspector) beyondReach(service string) bool {
	peers, _ := in.everyone()
	return !reaches(Peer{Peer: in.cfg.Self}, service, peers)
}

// speaks returns a function, not safe for concurrent use, that says whether a concern is this dispatcher's to tell: it
// is if no older one that is alive can see it. While Nacos is away any of those may be gone, and a repeat is better than silence.
func (in *Inspector) speaks(c *catalog) func(api.Concern) bool {
	peers, trouble := in.everyone()
	peers = slices.DeleteFunc(peers, func(p Peer) bool { return p.State == api.Silent })
	older := peers[:slices.IndexFunc(peers, func(p Peer) bool { return p.ID == in.cfg.Self.ID })]
	type key struct{ list, service string }
	known, firsts := map[key]bool{}, in.heard.firsts()
	return func(concern api.Concern) bool {
		if concern.Own {
			return true
		}
		if first, heard := firsts[concern.TaskID]; heard && concern.Kind == api.Failed {
			return first || in.ranksFirst(c.find(concern.TaskID), peers) // those before it may have gone since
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
			speaks = trouble != nil || !slices.ContainsFunc(older, func(p Peer) bool {
				return slices.Contains(p.Lists, l.Key) && (k.service == "" || reaches(p, k.service, peers))
			})
			known[k] = speaks
		}
		return speaks
	}
}

func (in *Inspector) ranksFirst(e *entry, peers []Peer) bool {
	return e != nil && !slices.ContainsFunc(peers, func(p Peer) bool {
		return slices.Contains(p.Lists, e.list.Key) && reaches(p, e.ExecutorService, peers) && routing.Score(e.ID, p.ID) > routing.Score(e.ID, in.cfg.Self.ID)
	})
}
