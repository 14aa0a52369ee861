package planner

import (
	"slices"
	"time"

	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/wire"
)

// A list tells of edits from before this dispatcher saw it, which its ledgers may never have heard of.

// predecessorPatience is how long a task that has been renamed waits for the ledger to have the old one as off.
const predecessorPatience = 20 * time.Second

// missedPauses returns the periods of the pauses that ended after the ledger last heard of the task, and before this
// dispatcher did. If the schedule is not the ledger's, that time has lapsed anyway.
func (t *track) missedPauses() (periods []wire.Period) {
	first, pauses := t.job.history[0], t.job.list.pauses[t.job.id]
	if len(pauses) == 0 || t.state == nil || len(t.line) == 0 || first.text == "" {
		return nil
	}
	if last := t.line[len(t.line)-1]; last.text != first.text && !first.continues(last.timetable) {
		return nil
	}
	for _, p := range slices.DeleteFunc(slices.Clone(pauses), func(p tasklist.Pause) bool {
		return p.Until <= max(t.state.ConfirmedAt, t.state.Reached) || p.Until > t.svc.instant(first.since)
	}) {
		periods = append(periods, wire.Period{Schedule: first.text, Since: p.From, ConfirmedAt: p.From},
			wire.Period{Since: p.From, ConfirmedAt: p.Until}, wire.Period{Schedule: first.text, Since: p.Until, ConfirmedAt: p.Until})
	}
	return periods
}

// predecessor returns the task that this one goes on from, if the ledger is yet to hear of this one and its startAt would
// reach back.
func (t *track) predecessor() string {
	if start := t.job.latest().startAt; len(t.line) > 0 || t.floor != 0 || start == 0 || start > t.svc.instant(t.p.now) {
		return ""
	}
	return t.job.list.predecessors[t.job.id]
}

// knowsWhereToBegin reports whether it has no predecessor, or has read where that one ended. Otherwise it sees to that.
func (t *track) knowsWhereToBegin() bool {
	if len(t.line) > 0 && len(t.svc.ends) > 0 { // that ID may have another life, with another end
		delete(t.svc.ends, t.job.list.predecessors[t.job.id])
	}
	id := t.predecessor()
	if id == "" || t.svc.ends[id] != 0 {
		return true
	}
	if t.svc.ends[id] = 0; t.p.now-t.job.seenAt > predecessorPatience && t.svc.unended[id] {
		t.svc.ends[id] = t.svc.instant(t.p.now)
		return true
	}
	t.ask(t.askedAt + 250*time.Millisecond)
	return false
}

// learnEnds takes in what a sync has read of predecessors. Each instant up to its end has an outcome under its own ID.
func (s *service) learnEnds(states []wire.TaskState, now int64) {
	for _, state := range states {
		if end, asked := s.ends[state.TaskID]; !asked || end != 0 {
			continue
		}
		switch n := len(state.Periods); {
		case n == 0: // it never ran here, or has been pruned
			s.ends[state.TaskID] = now
		case state.Definition != off:
			s.unended[state.TaskID] = true
		default:
			s.ends[state.TaskID] = state.Periods[n-1].Since
		}
	}
}

// askEnds returns the part of a sync that reads some of the predecessors whose ends are not known.
func (s *service) askEnds() (asks []wire.TaskSync) {
	var ids []string
	for id, end := range s.ends {
		if end == 0 {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	for _, id := range ids[:min(len(ids), wire.MaxSyncTasks/4)] {
		asks = append(asks, wire.TaskSync{TaskID: id})
	}
	return asks
}
