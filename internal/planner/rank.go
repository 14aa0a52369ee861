package planner

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/routing"
)

const (
	// A task has a first-ranked dispatcher and two standbys, which look one and two standbySteps after it.
	ranks       = 3
	standbyStep = 2 * time.Second
	// barred is the rank of a dispatcher that would give the task other instants than its peers do.
	barred = -1
)

// Peer is a dispatcher that holds the same list.
type Peer struct {
	ID string
	// Zone is the [ZoneKey] of its default time zone.
	Zone      string
	StartedAt int64
}

// ZoneKey tells zones apart by their offsets, because a machine's own zone often has no name.
func ZoneKey(zone *time.Location) string {
	var offsets []string
	for day := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() == 2030; day = day.AddDate(0, 0, 1) {
		offset := day.In(zone).Format("-07:00")
		if len(offsets) == 0 {
			offsets = append(offsets, offset)
		} else if offset != day.AddDate(0, 0, -1).In(zone).Format("-07:00") {
			offsets = append(offsets, day.Format("Jan2")+offset)
		}
	}
	return fmt.Sprint(offsets)
}

// SetPeers replaces the dispatchers that share the tasks. isolated says that Nacos is unreachable, so that any of
// them may be gone.
func (p *Planner) SetPeers(peers []Peer, isolated bool) {
	peers = append(slices.DeleteFunc(slices.Clone(peers), func(x Peer) bool { return x.ID == p.cfg.Self.ID }), p.cfg.Self)
	slices.SortFunc(peers, func(x, y Peer) int { return cmp.Or(cmp.Compare(x.StartedAt, y.StartedAt), cmp.Compare(x.ID, y.ID)) })
	if isolated == p.isolated && slices.Equal(peers, p.peers) {
		return
	}
	p.peers, p.isolated = peers, isolated
	for _, j := range p.jobs {
		p.rank(j)
		j.touch()
	}
}

func (p *Planner) rank(j *job) {
	eligible := func(peer Peer) bool { return !j.latest().local || peer.Zone == p.peers[0].Zone }
	if !eligible(p.cfg.Self) {
		j.rank = barred
		return
	}
	if j.rank == barred { // what it held until now was never in force
		j.history = j.history[len(j.history)-1:]
		j.latest().since = p.now
	}
	own := routing.Score(j.id, p.cfg.Self.ID)
	j.rank = 0
	for _, peer := range p.peers {
		if eligible(peer) && routing.Score(j.id, peer.ID) > own {
			j.rank++
		}
	}
}

// responsible says that this dispatcher sends the task or stands by for it. It does so whatever its rank when those
// before it may be gone, or may have started after the task's entry went bad and so have no definition.
func (t *track) responsible() bool {
	return t.job.rank != barred && (t.job.rank < ranks || t.p.isolated || t.p.rejected[t.job.id])
}

// delay is how long this dispatcher leaves a run to those ranked before it.
func (t *track) delay() time.Duration { return time.Duration(min(t.job.rank, ranks-1)) * standbyStep }
