package planner

import (
	"cmp"
	"log/slog"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// staleReadWindow is how long after an edit Nacos may still serve the list from before it. A definition that
	// this dispatcher already held when the ledger's was confirmed must be confirmed later than that to win.
	staleReadWindow = 2 * time.Second
	// One sync reads up to lookAhead instants of a task, and fewer if they have more than lookAheadRows shards.
	lookAhead     = 100
	lookAheadRows = 2000
)

// intent is what the track's next sync is to write.
type intent struct {
	report, settle bool
	reached        int64
	skip           *wire.Skip
	cancel         []int64
	withdraw       []wire.Withdrawal
	pace           *wire.Pace
}

// ask has the track synced with its ledger, at that time or sooner.
func (t *track) ask(at time.Duration) {
	if !t.asking && t.due(max(at, t.askAfter)) {
		t.asking = true
		t.svc.asking = append(t.svc.asking, t)
	}
}

// agree reports whether the ledger has this dispatcher's definition of the task, and otherwise sees to it.
func (t *track) agree() bool {
	if t.svc.level == Minimal {
		t.assume()
		return true
	}
	if t.state == nil || t.stale {
		t.ask(t.p.now)
		return false
	}
	j, ledger := t.job, t.state
	j.followZone()
	if rival := t.rival(); rival != "" {
		t.contest(rival)
		return false
	}
	if t.leavesFirstReport() || !t.knowsWhereToBegin() {
		return false
	}
	confirmed := t.svc.instant(j.confirmedAt())
	// order is that of the two versions, if both are known and of one list.
	order := 0
	if wire.SameList(ledger.List, j.owner()) && ledger.StoredAt != 0 && j.stored != 0 {
		order = cmp.Compare(j.stored, ledger.StoredAt)
	}
	same := ledger.Definition == j.definition
	// Though the definitions are the same, the ledger must hear of an edit that was undone, and of whose the task is.
	unheard := j.version-t.reported >= 2 || (ledger.List != j.owner() && ledger.List != "") || t.missedPauses() != nil ||
		(len(t.line) > 0 && t.line[len(t.line)-1].known != j.latest().known) // version 1 stored no validUntil
	wins := order > 0 || (order == 0 && confirmed > ledger.ConfirmedAt)
	if same && (!unheard || !wins) && (ledger.List != "" || t.named) {
		delete(t.svc.owners.outranked, t)
		if t.reported = j.version; !t.retired() {
			t.retiredAt = 0
		} else if t.retiredAt == 0 {
			t.retiredAt = t.svc.instant(t.p.now)
		}
		return true
	}
	// Where the versions do not tell, it may be a read from before the ledger's.
	news := order > 0 || t.svc.instant(j.seenAt) > ledger.ConfirmedAt || confirmed > ledger.ConfirmedAt+staleReadWindow.Milliseconds()
	switch {
	case ledger.Revision == 0 || same || (wins && news):
		t.intent.edit().report = t.svc.known
		t.ask(t.p.now)
	case j.def == nil:
		t.end()
	default:
		if order < 0 && t.svc.instant(t.p.now-2*listFreshFor) > ledger.Revision {
			t.outrank("its ledger has it from a newer version of the list than Nacos serves here. If no Nacos node is stale, publish the list again")
		} else if t.p.now-max(j.seenAt, j.confirmedAt()) > listFreshFor {
			t.p.notice(slog.LevelWarn, "outdated "+t.svc.name, "the ledger has a more recent definition of the task, so this dispatcher does not fire it",
				"taskId", j.id, "service", t.svc.name)
		}
		t.ask(t.svc.nextSecond(t.askedAt))
	}
	return false
}

// assume stands in for a ledger where a service has none: the task's own history is all there is.
func (t *track) assume() {
	if t.state != nil && t.reported == t.job.version {
		return
	}
	if t.floor == none {
		t.floor = t.svc.instant(t.p.now - uncoveredFor)
	}
	t.reported, t.line = t.job.version, t.timelineOf(t.history())
	if t.state == nil {
		t.state, t.cursor = &standing{}, t.line[0].since
	}
}

// history returns the schedules that this dispatcher has seen, from where it knows the task to be settled.
func (t *track) history() []wire.Period {
	floor := max(t.floor, t.settled())
	if t.floor == none {
		floor = t.svc.instant(t.p.now)
	}
	var periods []wire.Period
	for i, s := range t.job.history {
		since := t.svc.instant(s.since)
		switch last := i == len(t.job.history)-1; {
		case t.rival() != "": // none of this was in force
			periods, since = nil, t.svc.instant(t.p.now)
		case t.interrupted(s) && last:
			since = t.svc.instant(t.job.list.listedAt)
		case t.interrupted(s):
			continue
		}
		if since <= floor {
			periods, since = nil, floor
		}
		periods = append(periods, wire.Period{Schedule: s.text, Since: since, ConfirmedAt: t.svc.instant(s.confirmed)})
	}
	periods[len(periods)-1].ConfirmedAt = t.svc.instant(t.job.confirmedAt())
	return periods
}

// interrupted says that a later version of the list, which this dispatcher has missed, had another schedule.
func (t *track) interrupted(s stint) bool {
	return t.state != nil && s.stored != 0 && s.stored < t.state.StoredAt && wire.SameList(t.state.List, t.job.owner()) &&
		len(t.line) > 0 && t.line[len(t.line)-1].text != s.text
}

func (t *track) position(reached int64) *protocol.Position {
	p := &protocol.Position{Revision: t.state.Revision, Settled: t.settled(), Reached: reached, Seen: t.state.Settled, Ended: t.lastEnded}
	if slices.ContainsFunc(t.line, func(p period) bool { return p.delay > 0 }) {
		p.Next = t.state.Next
	}
	p.Latest = t.state.Latest
	for _, r := range t.open {
		if r.startedAt != 0 {
			p.Latest = max(p.Latest, r.time)
		}
		if slices.ContainsFunc(t.line, func(in period) bool { return in.delay > 0 && in.since < r.time && r.time <= in.until }) {
			p.Next = r.time // the ledger may have been paced anew since the run came due
		}
	}
	if t.svc.known {
		p.ConfirmedAt = t.svc.instant(t.job.confirmedAt())
	}
	return p
}

// compose returns the track's part of a sync that is sent now.
func (t *track) compose() wire.TaskSync {
	ask := wire.TaskSync{TaskID: t.job.id}
	if len(t.offers) > 0 && t.state != nil && !t.movedAway() {
		ask.IfRevision = new(t.state.Revision)
		for _, o := range t.offers[:min(len(t.offers), offersPerSync)] {
			ask.Requests = append(ask.Requests, o.Request)
		}
	}
	// Settling may end the track, so it looks for requests that no poll has told of yet.
	ask.Pending = len(t.pending.get().done) > 0 || (t.rank != outsider && (t.pending.get().any() || len(ask.Requests) > 0 || t.intent.get().settle))
	ask.Done = slices.Clone(t.pending.get().done[:min(len(t.pending.get().done), maxDone)])
	if t.state == nil {
		return ask
	}
	if t.intent.get().report {
		t.reporting = t.job.version
		current := t.job.latest()
		ask.Report = &wire.Report{Source: t.job.list.source(current.service), Definition: t.job.definition, Periods: append(t.missedPauses(), t.history()...),
			List: t.job.owner(), StoredAt: t.job.stored, Over: t.rival()}
		if len(ask.Report.Periods) > 1 { // which of the earlier ones count depends on the version that the ledger has
			ask.IfRevision = new(t.state.Revision)
		}
		if end := t.svc.ends[t.predecessor()]; end != 0 {
			ask.Report.Periods = ask.Report.Periods[len(ask.Report.Periods)-1:]
			ask.Report.Periods[0].Since = end
		} else if _, renamed := t.job.list.predecessors[t.job.id]; t.floor == 0 && !renamed {
			ask.Report.StartAt = current.startAt
		}
		return ask
	}
	if in := t.intent.get(); in.settle || in.reached != 0 || in.skip != nil || in.pace != nil || len(in.cancel)+len(in.withdraw) > 0 {
		ask.Position, ask.Skip, ask.Cancel, ask.Withdraw, ask.Pace = t.position(in.reached), in.skip, in.cancel, in.withdraw, in.pace
	}
	for _, r := range t.open {
		ask.Runs = append(ask.Runs, r.time)
	}
	limit := min(t.svc.instant(t.p.now), t.horizon())
	through := t.cursor
	for n := 0; n < min(lookAhead, lookAheadRows/t.shardTotal()) && through < limit; n++ {
		through, _ = t.line.next(through)
	}
	ask.After, ask.Through = t.cursor, min(through, limit)
	return ask
}

// rows is about how many records the track's sync reads.
func (t *track) rows() int {
	return t.shardTotal() * (len(t.open) + t.pending.get().left + lookAheadRows/limits.MaxShards)
}
