package monitor

import (
	"slices"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
)

// Nacos lists a dispatcher for up to minutes after it has frozen, or died with its node. If the others left the alerts
// to it, nobody would send them. So the oldest few of each sort raise a number in their Nacos entries, and one whose
// number stands still is passed over. The rest do not, since Nacos sends every change to every dispatcher.

const (
	// PulseEvery is how often a dispatcher is to ask [Peers.Pulses], and to raise its number if so.
	PulseEvery = 2 * time.Second
	// silentAfter allows for two that are missed, and for the second or so that Nacos takes to pass one on.
	silentAfter = 4 * PulseEvery
	pulsing     = 3
)

// pulses knows which of the listed dispatchers are alive.
type pulses struct {
	heard    map[string]heardPulse
	judgedAt time.Time
}

type heardPulse struct {
	count int64
	// since is when the number last rose, or else when it was last not expected to.
	since time.Time
	rose  bool
}

// judge sets the State of the peers, which are oldest first, and reports whether self is one that pulses. deaf says
// that Nacos is away.
func (p *pulses) judge(peers []Peer, self string, deaf bool, now time.Time) (ownTurn bool) {
	// A dispatcher that was frozen itself has heard nothing meanwhile, which says nothing of the others.
	deaf = deaf || now.Sub(p.judgedAt) > silentAfter-PulseEvery
	heard := make(map[string]heardPulse, len(peers))
	for i := range peers {
		peer, ahead := &peers[i], 0
		for _, older := range peers[:i] {
			if older.State != api.Silent && older.Serves == peer.Serves && older.ServesOnly == peer.ServesOnly && slices.Equal(older.Lists, peer.Lists) {
				ahead++
			}
		}
		h, known := p.heard[peer.ID]
		switch expected := ahead < pulsing && peer.Pulse != 0; { // an earlier release has no number
		case known && peer.Pulse > h.count:
			h = heardPulse{peer.Pulse, now, true}
		case !known || deaf || !expected:
			h = heardPulse{count: max(h.count, peer.Pulse), since: now}
		}
		switch heard[peer.ID] = h; {
		case peer.ID == self:
			peer.State, ownTurn = api.Live, ahead < pulsing && len(peers) > 1
		case now.Sub(h.since) > silentAfter:
			peer.State = api.Silent
		case h.rose:
			peer.State = api.Live
		default:
			peer.State = api.Listed
		}
	}
	p.heard, p.judgedAt = heard, now
	return ownTurn
}

// Pulses says whether the other dispatchers expect this one to raise its number.
func (ps *Peers) Pulses() bool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	_, ownTurn := ps.judge()
	return ownTurn
}
