package planner

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
)

// hidden stands for the timetable of a step while a fault of the graph hides its source. No ledger hears of it: as an
// edit, it would lose the runs of a step whose upstream tasks are in a list that has only not been read yet.
var hidden = &timetable{text: "hidden", known: none}

// workflows is the graph of the tasks that wait for each other, and what their tracks tell each other. That only saves
// reads and time. Whether a step may start is always read from the upstream ledgers.
type workflows struct {
	graph *task.Graph
	// nodes has the tasks that take part, and no other.
	nodes map[string]*node
	// spanning has the services of the workflows that have more than one.
	spanning map[string]bool
}

type node struct {
	job *job
	// cursor is how far its track had got when its downstream steps were last woken. changed says that a run has come or
	// gone since.
	cursor  int64
	changed bool
	// brought is the instant of the last run whose outcome came in answer to this dispatcher.
	brought int64
	// trouble is what keeps a run of it from being judged or sent, if anything but its upstream runs does.
	trouble string
	// lacked has since when it has been known to lack each of some instants of its source. A gate cannot keep that, since
	// each skip of its task drops it, and a step that skips often would wait for ever.
	lacked map[int64]time.Duration
}

// lackedSince counts from now while the source's run is open, since only its end gives the step a run.
func (n *node) lackedSince(instant int64, now time.Duration, sourceIsOpen bool) time.Duration {
	if _, known := n.lacked[instant]; !known || sourceIsOpen {
		maps.DeleteFunc(n.lacked, func(_ int64, since time.Duration) bool { return now-since > 6*standInWithin })
		if n.lacked == nil {
			n.lacked = map[int64]time.Duration{}
		}
		n.lacked[instant] = now
	}
	return n.lacked[instant]
}

// setGraph is called before a list's tasks are defined, so that no step has for a moment a schedule that it never had.
// It returns what is to be called after that.
func (p *Planner) setGraph(l *list, tasks []task.Def, listed map[string]bool) (finish func()) {
	w, before := &p.flows, p.flows.nodes
	w.graph = task.NewGraph(func(yield func(*task.Def) bool) {
		for i := range tasks {
			if !yield(&tasks[i]) {
				return
			}
		}
		for id, j := range p.jobs {
			if j.list != l && j.def != nil && !listed[id] && !yield(j.def) {
				return
			}
		}
	})
	return func() {
		w.nodes, w.spanning = map[string]*node{}, map[string]bool{}
		for _, id := range w.graph.Order() {
			j := p.jobs[id]
			w.nodes[id] = cmp.Or(before[id], &node{})
			if w.nodes[id].job, w.nodes[id].trouble = j, ""; inherits(j.def) && w.timetable(j, j.def).text != j.latest().text {
				j.redefine(j.def, j.confirmedAt())
			}
			if first := w.graph.Task(w.graph.Key(id)).ExecutorService; first != j.def.ExecutorService {
				w.spanning[first], w.spanning[j.def.ExecutorService] = true, true
			}
			j.rank()
		}
		for id, n := range before {
			if w.nodes[id] == nil {
				n.job.rank()
			}
		}
	}
}

// inherits says that a task has the instants of its upstream tasks.
func inherits(def *task.Def) bool { return def != nil && len(def.After) > 0 && !def.Scheduled() }

// timetable gives a step without a schedule that of its source, paused or not. So it has the batch IDs, the cursor, the
// standbys and the catch-up of any task.
func (w *workflows) timetable(j *job, def *task.Def) *timetable {
	if !inherits(def) || !def.Enabled {
		return j.p.tables.of(def.Task(), j.zone, false)
	}
	source := w.graph.Source(def.ID)
	if source == nil {
		return hidden
	}
	var own task.Task
	if source.Scheduled() && source.FixedDelay == 0 {
		own = *source.Task()
	}
	own.Enabled, own.ExecutorService = true, def.ExecutorService
	return j.p.tables.of(&own, j.zone, true)
}

// source returns the job whose schedule gives a task its instants, or nil.
func (w *workflows) source(id string) *job {
	if source := w.graph.Source(id); source != nil && w.nodes[source.ID] != nil {
		return w.nodes[source.ID].job
	}
	return nil
}

// confirmedAt is when the list that a step has its schedule from was last confirmed, if that is not its own.
func (w *workflows) confirmedAt(j *job) time.Duration {
	if inherits(j.def) {
		if source := w.source(j.id); source != nil {
			return source.list.confirmed
		}
	}
	return Never
}

// rankKey is what dispatchers rank themselves by. The tasks of a workflow, or else of a limit, have the same, so that the
// dispatcher which hears of an outcome is the one that sends what has waited for it.
func (w *workflows) rankKey(j *job) string {
	key := w.graph.Key(j.id)
	if key == "" && j.def != nil && j.def.Limit != "" {
		return wire.LimitTask(j.def.Limit)
	}
	return cmp.Or(key, j.id)
}

// noteChange is told when a run of the task comes or goes.
func (w *workflows) noteChange(j *job) {
	if n := w.nodes[j.id]; n != nil {
		n.changed = true
	}
}

func (w *workflows) noteBrought(j *job, instant int64) {
	if n := w.nodes[j.id]; n != nil {
		n.brought = instant
	}
}

// planned wakes the steps that wait for a track's task, if that has got any further.
func (w *workflows) planned(t *track) {
	n := w.nodes[t.task.job.id]
	if n == nil || t.task.retired() || (!n.changed && n.cursor == t.scheduled.cursor) {
		return
	}
	n.cursor, n.changed = t.scheduled.cursor, false
	for _, id := range w.graph.Downstream(n.job.id) {
		w.nodes[id].job.touch()
	}
}

// watches reports whether this dispatcher's own track of a task has yet to see a run end, and so will wake its steps.
func watches(j *job, instant int64, part string) bool {
	switch t := j.current(); {
	case t == nil || t.view.state == nil || t.task.rank == outsider:
		return false
	case part != "":
		return t.requested.get().runs.find(instant, part) != nil
	case instant <= t.scheduled.cursor:
		_, open := slices.BinarySearchFunc(t.scheduled.open, instant, func(r *run, at int64) int { return cmp.Compare(r.time, at) })
		return open
	default:
		return t.view.line.at(instant) != nil
	}
}

// waiting says what keeps a step's runs, other than upstream runs that have no outcome yet.
func (w *workflows) waiting(j *job) string {
	if fault := w.graph.Fault(j.id); fault != nil {
		return "its after cannot be followed: " + fault.Error()
	}
	for _, id := range w.graph.Upstream(j.id) {
		if why := unreadable(w.nodes[id].job); why != "" {
			return why
		}
	}
	if n := w.nodes[j.id]; n != nil {
		return n.trouble
	}
	return ""
}

// at returns the period that has the instant, or nil.
func (line timeline) at(instant int64) *period {
	if next, p := line.next(instant - 1); next == instant {
		return p
	}
	return nil
}
