package planner

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/wire"
)

const (
	holdEvery = 10 * time.Second
	// heldFor is well inside the time after which runs misfire, for a task that moves to another list.
	heldFor = 30 * time.Second
	// maxRivals is how many other lists one sync asks about.
	maxRivals = 16
)

// owners is what a service's ledger says of who holds which list. A task belongs to the list that reported it last, for
// as long as some dispatcher holds that list; otherwise a file on a laptop would take production's tasks over.
// Dispatchers may share nothing but the ledger, so they say there which lists they hold, as the confirmation of a task
// that stands for the list.
type owners struct {
	holdAt time.Duration
	// rivals has when each list of another dispatcher's was last held: none until that has been read, and 0 if long ago.
	rivals map[string]int64
	// outranked has why the ledger keeps to another definition of each task.
	outranked map[*assignment]string
}

func listTask(key string) string { return "nacron:list:" + key }

// ask returns the part of a sync that says which of the lists the tracks are from, and asks about their rivals.
func (o *owners) ask(tracks []*track, lists []*list, instant int64) (asks []wire.TaskSync) {
	held, rivals := map[*list]bool{}, map[string]int64{}
	for _, t := range tracks {
		held[t.task.job.list] = held[t.task.job.list] || !t.task.broadcast
		if rival := t.view.rival(lists); rival != "" {
			rivals[rival] = none
			if at, read := o.rivals[rival]; read {
				rivals[rival] = at
			}
		}
	}
	o.rivals = rivals
	for _, l := range lists {
		if held[l] {
			asks = append(asks, wire.TaskSync{TaskID: listTask(l.owner()),
				Report: &wire.Report{Definition: off, Periods: []wire.Period{{ConfirmedAt: instant}}}})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(rivals))[:min(len(rivals), maxRivals)] {
		asks = append(asks, wire.TaskSync{TaskID: listTask(key)})
	}
	return asks
}

// learn takes in the answers to those, and reports whether a task may have something to do about them.
func (o *owners) learn(states []wire.TaskState, now int64) (news bool) {
	for key, before := range o.rivals {
		if state := find(states, func(x wire.TaskState) bool { return x.TaskID == listTask(key) }); state.TaskID != "" {
			if o.rivals[key] = state.ConfirmedAt; now-state.ConfirmedAt > heldFor.Milliseconds() {
				o.rivals[key] = 0
			}
			news = news || before == none || o.rivals[key] == 0
		}
	}
	return news
}

// outrank notes why this dispatcher does not fire the task.
func (o *owners) outrank(a *assignment, why string) {
	if o.outranked[a] != why {
		o.outranked[a] = why
		a.notice(slog.LevelError, "outranked "+a.svc.name+why, "this dispatcher does not fire the task", "taskId", a.job.id, "service", a.svc.name, "reason", why)
	}
}

// news is empty if the ledger has this dispatcher's definition of every task.
func (o *owners) news() string {
	var first *assignment
	for a := range o.outranked {
		if first == nil || a.job.id < first.job.id {
			first = a
		}
	}
	switch n := len(o.outranked); n {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("this dispatcher does not fire %s: %s", first.job.id, o.outranked[first])
	default:
		return fmt.Sprintf("this dispatcher does not fire %d tasks, such as %s: %s", n, first.job.id, o.outranked[first])
	}
}

// predecessors has where the schedules of tasks that were renamed have ended in a ledger. Each instant up to that end
// has an outcome under the old ID, so a successor that began any sooner would run it a second time.
type predecessors struct {
	// ends has 0 for an end that is still to be read, and unended has the tasks that were read as on.
	ends    map[string]int64
	unended map[string]bool
}

func (p *predecessors) learn(states []wire.TaskState, now int64) {
	for _, state := range states {
		if end, asked := p.ends[state.TaskID]; !asked || end != 0 {
			continue
		}
		switch n := len(state.Periods); {
		case n == 0: // it never ran here, or has been pruned
			p.ends[state.TaskID] = now
		case state.Definition != off:
			p.unended[state.TaskID] = true
		default:
			p.ends[state.TaskID] = state.Periods[n-1].Since
		}
	}
}

// ask returns the part of a sync that reads some of the predecessors whose ends are not known.
func (p *predecessors) ask() (asks []wire.TaskSync) {
	for _, id := range slices.Sorted(maps.Keys(p.ends)) {
		if p.ends[id] == 0 && len(asks) < wire.MaxSyncTasks/4 {
			asks = append(asks, wire.TaskSync{TaskID: id})
		}
	}
	return asks
}
