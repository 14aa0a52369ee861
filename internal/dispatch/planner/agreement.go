package planner

import (
	"cmp"
	"log/slog"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/wire"
)

const (
	// staleReadWindow is how long after an edit Nacos may still serve the list from before it. A definition that
	// this dispatcher already held when the ledger's was confirmed must be confirmed later than that to win.
	staleReadWindow = 2 * time.Second
	// predecessorPatience is how long a task that has been renamed waits for the ledger to have the old one as off.
	predecessorPatience = 20 * time.Second
)

// agreement gets the ledger and this dispatcher to hold one definition of a task. Only a newer definition replaces the
// ledger's. If the last to report won, a dispatcher on a stale Nacos node would undo an edit, or resume a paused task.
type agreement struct {
	// reported is the version of the job that the ledger has heard of, and reporting the one last sent.
	reported, reporting int32
	// toldList: it has told the ledger which list the task is from.
	toldList bool
	// floor is how far the task was settled when the view was last dropped; none if others have seen to it since. Nothing
	// before it is reported to a ledger, or sent to a service that has none: neither would know that it has been run.
	floor int64
	// retiredAt is when the ledger was first seen to know that the task has left this service, or 0.
	retiredAt int64
}

// reach reports whether the two agree, and otherwise sees to it. gone says that the task is none of this dispatcher's
// business any more: its lists have lost it, and the ledger has it from a newer version or another list.
func (g *agreement) reach(a *assignment, v *view) (agreed, gone bool) {
	j, ledger := a.job, v.state
	if rival := v.rival(a.lists); rival != "" {
		if j.def != nil {
			takeFromRival(a, rival, v.askedAt)
		}
		return false, j.def == nil
	}
	// Those ranked before may yet tell a new ledger where the task begins.
	if (ledger.Revision == 0 && a.svc.ledger.former != nil && !a.due(a.svc.ledger.chosenAt+a.delay())) || !g.knowsWhereToBegin(a, v) {
		return false, false
	}
	confirmed := a.svc.instant(j.confirmedAt())
	// order is that of the two versions, if both are known and of one list.
	order := 0
	if wire.SameList(ledger.List, j.owner()) && ledger.StoredAt != 0 && j.stored != 0 {
		order = cmp.Compare(j.stored, ledger.StoredAt)
	}
	same := ledger.Definition == j.definition
	// Though the definitions are the same, the ledger must hear of an edit that was undone, and of whose the task is.
	unheard := j.version-g.reported >= 2 || (ledger.List != j.owner() && ledger.List != "") || missedPauses(a, v) != nil ||
		(len(v.line) > 0 && v.line.current().known != j.latest().known) // version 1 stored no validUntil
	wins := order > 0 || (order == 0 && confirmed > ledger.ConfirmedAt)
	if same && (!unheard || !wins) && (ledger.List != "" || g.toldList) {
		delete(a.svc.owners.outranked, a)
		if g.reported = j.version; !a.retired() {
			g.retiredAt = 0
		} else if g.retiredAt == 0 {
			g.retiredAt = a.ago(0)
		}
		supplyEntry(a, v)
		return true, false
	}
	// Where the versions do not tell, it may be a read from before the ledger's.
	news := order > 0 || a.svc.instant(j.seenAt) > ledger.ConfirmedAt || confirmed > ledger.ConfirmedAt+staleReadWindow.Milliseconds()
	switch {
	case ledger.Revision == 0 || same || (wins && news):
		a.write().report = a.svc.known
	case j.def == nil:
		return false, true
	default:
		if order < 0 && a.ago(2*listFreshFor) > ledger.Revision {
			a.svc.owners.outrank(a, "its ledger has it from a newer version of the list than Nacos serves here. If no Nacos node is stale, publish the list again")
		} else if a.now-max(j.seenAt, j.confirmedAt()) > listFreshFor {
			a.notice(slog.LevelWarn, "outdated "+a.svc.name, "the ledger has a more recent definition of the task, so this dispatcher does not fire it",
				"taskId", j.id, "service", a.svc.name)
		}
		a.ask(a.svc.nextSecond(v.askedAt))
	}
	return false, false
}

// takeFromRival takes the task from another list if nobody holds that any more, or if that is a file and this one is not.
func takeFromRival(a *assignment, rival string, askedAt time.Duration) {
	o := &a.svc.owners
	heldAt, asked := o.rivals[rival]
	precedes := strings.HasPrefix(rival, fromFile) && !strings.HasPrefix(a.job.list.owner(), fromFile)
	switch {
	case (precedes || (asked && heldAt == 0)) && a.now-a.job.confirmedAt() < listFreshFor:
		a.write().report = a.svc.known
	case !asked:
		o.rivals[rival], o.holdAt = none, a.now
		a.ask(a.now)
	default:
		if heldAt != none && heldAt != 0 {
			o.outrank(a, "another dispatcher runs it from another list, and that is still held")
		}
		a.ask(askedAt + holdEvery/2)
	}
}

// standIn gives the view its timeline where a service has no ledger: the task's own history is all there is.
func (g *agreement) standIn(a *assignment, v *view, settled int64) {
	if v.state != nil && g.reported == a.job.version {
		return
	}
	if g.floor == none {
		g.floor = a.ago(uncoveredFor)
	}
	g.reported, v.line = a.job.version, a.tables.timeline(g.history(a, v, settled), a.job.latest().timetable)
}

// history returns the schedules that this dispatcher has seen, from where it knows the task to be settled.
func (g *agreement) history(a *assignment, v *view, settled int64) (periods []wire.Period) {
	j, floor := a.job, max(g.floor, settled)
	if g.floor == none {
		floor = a.ago(0)
	}
	for i, s := range j.history {
		since := a.svc.instant(s.since)
		// A later version of the list, which this dispatcher has missed, may have had another schedule.
		interrupted := v.state != nil && s.stored != 0 && s.stored < v.state.StoredAt && wire.SameList(v.state.List, j.owner()) &&
			len(v.line) > 0 && v.line.current().text != s.text
		switch {
		case v.rival(a.lists) != "": // none of this was in force
			periods, since = nil, a.ago(0)
		case interrupted && i == len(j.history)-1:
			since = a.svc.instant(j.list.listedAt)
		case interrupted:
			continue
		}
		if since <= floor {
			periods, since = nil, floor
		}
		periods = append(periods, wire.Period{Schedule: s.text, Since: since, ConfirmedAt: a.svc.instant(s.confirmed)})
	}
	periods[len(periods)-1].ConfirmedAt = a.svc.instant(j.confirmedAt())
	return periods
}

// missedPauses returns the periods of the pauses that ended after the ledger last heard of the task, and before this
// dispatcher did; without them their runs would be made up. If the schedule is not the ledger's, that time has
// lapsed anyway.
func missedPauses(a *assignment, v *view) (periods []wire.Period) {
	first, last, pauses := a.job.history[0], v.line.current(), a.job.list.pauses[a.job.id]
	if len(pauses) == 0 || last == nil || first.text == "" || (last.text != first.text && !first.continues(last.timetable)) {
		return nil
	}
	for _, p := range pauses {
		if p.Until > max(v.state.ConfirmedAt, v.state.Reached) && p.Until <= a.svc.instant(first.since) {
			periods = append(periods, wire.Period{Schedule: first.text, Since: p.From, ConfirmedAt: p.From},
				wire.Period{Since: p.From, ConfirmedAt: p.Until}, wire.Period{Schedule: first.text, Since: p.Until, ConfirmedAt: p.Until})
		}
	}
	return periods
}

// predecessor returns the task that this one goes on from, if the ledger is yet to hear of this one and its startAt would
// reach back.
func (g *agreement) predecessor(a *assignment, v *view) string {
	if start := a.job.latest().startAt; len(v.line) > 0 || g.floor != 0 || start == 0 || start > a.ago(0) {
		return ""
	}
	return a.job.list.predecessors[a.job.id]
}

// knowsWhereToBegin reports whether it has no predecessor, or has read where that one ended. Otherwise it sees to that.
func (g *agreement) knowsWhereToBegin(a *assignment, v *view) bool {
	p, id := &a.svc.predecessors, g.predecessor(a, v)
	if len(v.line) > 0 && len(p.ends) > 0 { // that ID may have another life, with another end
		delete(p.ends, a.job.list.predecessors[a.job.id])
	}
	if id == "" || p.ends[id] != 0 {
		return true
	}
	if p.ends[id] = 0; a.now-a.job.seenAt > predecessorPatience && p.unended[id] {
		p.ends[id] = a.ago(0)
		return true
	}
	a.ask(v.askedAt + askAgainAfter)
	return false
}

// compose adds the report of this dispatcher's definition to a sync.
func (g *agreement) compose(ask *wire.TaskSync, a *assignment, v *view, settled int64) {
	j, periods := a.job, append(missedPauses(a, v), g.history(a, v, settled)...)
	g.reporting, ask.Report = j.version, &wire.Report{Source: j.list.source(j.latest().service), Definition: j.definition, Periods: periods,
		List: j.owner(), StoredAt: j.stored, Over: v.rival(a.lists), Entry: wire.EntryOf(j.def.Task())}
	if len(periods) > 1 { // which of the earlier ones count depends on the version that the ledger has
		ask.IfRevision = new(v.state.Revision)
	}
	if end := a.svc.predecessors.ends[g.predecessor(a, v)]; end != 0 {
		ask.Report.Periods = periods[len(periods)-1:]
		ask.Report.Periods[0].Since = end
	} else if _, renamed := j.list.predecessors[j.id]; g.floor == 0 && !renamed && !j.latest().follows { // a new step does not go back over its source's past
		ask.Report.StartAt = j.latest().startAt
	}
}

// learn takes in the answer to a report that was sent at an instant. The ledger takes no confirmation from its own future.
func (g *agreement) learn(report *wire.Report, state wire.TaskState, sentAt int64) {
	g.toldList = true
	if state.Definition == report.Definition && state.ConfirmedAt >= min(report.Periods[len(report.Periods)-1].ConfirmedAt, sentAt-1) {
		g.reported = g.reporting
	}
}

// foreign returns the test for a pending entry that is for the service that the task has moved to, which may share
// this ledger. Taking that up here would run it on the old service.
func (g *agreement) foreign(a *assignment) func(wire.Pending) bool {
	return func(entry wire.Pending) bool {
		switch {
		case !a.retired() || a.job.definition == off:
			return false
		case entry.Request == nil:
			return g.retiredAt != 0 && entry.TriggerTime > g.retiredAt
		}
		return a.def == nil || (g.retiredAt != 0 && entry.Request.Since > g.retiredAt)
	}
}
