package planner

import (
	"slices"
	"time"
)

// Nacos's list of peers is a hint: it keeps a dispatcher that is frozen, or has died with its node, for up to minutes.
// So ranks alone could leave a task to nobody. Where there are more dispatchers than ranks, one of them covers: it stands
// by for every task, in place of the third rank, and shows that it is alive by a beat in its Nacos entry. A dispatcher
// that hears no older one's beat covers too. A ghost cannot beat, so with any dispatcher alive, some live one covers.

const (
	beatEvery = 2 * time.Second
	// beatLasts allows for one that is missed, and for the second or so that Nacos takes to pass one on.
	beatLasts = 6 * time.Second
	// uncoveredFor is how long a run can go unseen by any live dispatcher.
	uncoveredFor = 10 * time.Second
)

// cover is what a dispatcher knows of who covers.
type cover struct {
	// covering: this dispatcher does. beat counts its own beats, and beatAt is when the next is due.
	covering bool
	beat     int64
	beatAt   time.Duration
	// heard has each peer's last beat, and judgeAt is when the first of them runs out.
	heard   map[string]heardBeat
	judgeAt time.Duration
}

type heardBeat struct {
	count int64
	// until is 0 for a count that was there when the peer was first listed, which may be of any age.
	until time.Duration
}

// Beat is the number for this dispatcher's Nacos entry. It grows while the dispatcher covers.
func (p *Planner) Beat() int64 { return p.cover.beat }

// hearBeats takes them out of peers.
func (p *Planner) hearBeats(peers []Peer) {
	heard := make(map[string]heardBeat, len(peers))
	for i, peer := range peers {
		h, known := p.cover.heard[peer.ID]
		if known && peer.Beat > h.count {
			h.until = p.now + beatLasts
		}
		heard[peer.ID], peers[i].Beat = heardBeat{max(h.count, peer.Beat), h.until}, 0
	}
	p.cover.heard, p.cover.judgeAt = heard, p.now
}

// judgeCover returns when it is to be called again.
func (p *Planner) judgeCover() time.Duration {
	c := &p.cover
	if c.judgeAt <= p.now {
		c.judgeAt = Never
		covering := false
		for _, l := range p.lists {
			covering = p.uncovered(l) || covering
		}
		if covering != c.covering {
			c.covering = covering
			for _, j := range p.jobs {
				j.touch()
			}
		}
	}
	if !c.covering {
		return c.judgeAt
	}
	if c.beatAt <= p.now {
		c.beat, c.beatAt = c.beat+1, p.now+beatEvery
	}
	return min(c.judgeAt, c.beatAt)
}

// uncovered says that the list needs a dispatcher that covers, and no older one is known to.
func (p *Planner) uncovered(l *list) bool {
	holders := slices.DeleteFunc(slices.Clone(p.peers), func(x Peer) bool { return x.ServesOnly || !slices.Contains(x.Lists, l.key) })
	self := slices.IndexFunc(holders, func(x Peer) bool { return x.ID == p.cfg.Self.ID })
	if l.crowded = len(holders) > ranks; !l.crowded || self < 0 {
		return false
	}
	for _, older := range holders[:self] {
		if until := p.cover.heard[older.ID].until; until > p.now {
			p.cover.judgeAt = min(p.cover.judgeAt, until)
			return false
		}
	}
	return true
}
