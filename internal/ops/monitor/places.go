package monitor

import (
	"cmp"
	"maps"
	"slices"

	"github.com/nacron/nacron/internal/dispatch/flow"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// This file tells which runs of a workflow belong together, from the task lists alone.

// Point is a task at one trigger time. Instant is 0 for a task that has had none, and [pastCalendar] if nobody can tell.
type Point struct {
	TaskID  string
	Instant int64
}

const pastCalendar = -1

// Place is one lineage: a task's runs at one trigger time and in one pass through its workflow.
type Place struct {
	Point
	Line flow.Line
}

// Graph returns the workflows. It may be nil, which has none.
func (c *Catalog) Graph() *task.Graph { return c.graph }

// Workflow returns the tasks that are connected with one, in dependency order. One that is in no workflow is alone.
func (c *Catalog) Workflow(taskID string) []string {
	if ids := c.graph.Workflow(taskID); ids != nil {
		return ids
	}
	return []string{taskID}
}

// placeSteps also gives each step without a schedule that of its source, so that every view has its instants.
func (c *Catalog) placeSteps() {
	for i, id := range c.graph.Order() {
		e, source := c.Find(id), c.graph.Source(id)
		e.order, e.forFailure = int32(i), len(e.After) > 0 && e.When == task.WhenFailed
		for _, id := range e.After {
			if up := c.Find(id); up != nil && up.forFailure && e.When == task.WhenSucceeded {
				e.forFailure = true
			}
		}
		if source == nil || source.ID == id {
			continue
		}
		if e.source = c.Find(source.ID); e.source.HasTimetable() {
			t := *e.Task()
			t.Cron, t.Every, t.At, t.StartAt, t.EndAt, t.Timezone = source.Cron, source.Every, source.At, source.StartAt, source.EndAt, source.Timezone
			t.Calendar, t.CalendarDay, t.CalendarShift = source.Calendar, source.CalendarDay, source.CalendarShift
			e.Def = task.DefOf(t)
		}
	}
}

// written returns a task as its list has it, without the schedule that it may inherit.
func (c *Catalog) written(e *Entry) *task.Def {
	if e.source != nil {
		return c.graph.Task(e.ID)
	}
	return e.Def
}

func (e *Entry) needs() api.Needs {
	n := api.Needs{After: e.After, ExpectWithinMs: e.ExpectWithin.Milliseconds(), Limit: e.Limit, LimitSize: e.LimitSize}
	if len(e.After) > 0 {
		n.When = e.When.String()
	}
	if e.source != nil && e.source.Scheduled() {
		n.InstantsOf = e.source.ID
	}
	return n
}

// latest returns the task's last instant up to another, or 0.
func (e *Entry) latest(limit int64) int64 {
	if !e.HasTimetable() {
		return 0
	}
	return flow.Latest(func(after int64) int64 { return append(e.Instants(after, 1), never)[0] }, limit)
}

// Upstream returns the places that a step's run waits for, in the order of its After. It has none if the step has a fault.
func (c *Catalog) Upstream(p Place) (places []Place) {
	if p.Instant <= 0 || c.graph.Fault(p.TaskID) != nil {
		return nil
	}
	for _, id := range c.graph.Upstream(p.TaskID) {
		places = append(places, c.upstreamOf(p, id))
	}
	return places
}

func (c *Catalog) upstreamOf(p Place, id string) Place {
	instant, known := flow.UpstreamInstant(c.graph.Task(p.TaskID), c.graph.Source(id), c.Find(id).Zone(), p.Line, p.Instant)
	if !known {
		instant = pastCalendar
	}
	return Place{Point{id, instant}, p.Line}
}

// downstream returns the first run of each step that waits for a scheduled run. A step whose next instant comes after
// the task's next has none, as with a daily report of an hourly load.
func (c *Catalog) downstream(p Place) (places []Place) {
	for _, id := range c.graph.Downstream(p.TaskID) {
		next := Place{Point{id, p.Instant}, p.Line}
		switch {
		case p.Instant <= 0 || c.graph.Fault(id) != nil:
		case !c.graph.Task(id).Scheduled():
			places = append(places, next)
		default:
			if next.Instant = append(c.Find(id).Instants(p.Instant-1, 1), 0)[0]; next.Instant != 0 && c.upstreamOf(next, p.TaskID) == p {
				places = append(places, next)
			}
		}
	}
	return places
}

// around returns a place for each of the tasks that has a part in the pass of a scheduled run. What that run waits for
// is placed first, then what waits for it, so that a task which two paths reach at different instants has the nearer.
func (c *Catalog) around(start Place, among map[string]bool) map[string]Place {
	placed := map[string]Place{start.TaskID: start}
	spread := func(from []Place, next func(Place) []Place) []Place {
		for i := 0; i < len(from); i++ {
			for _, p := range next(from[i]) {
				if _, done := placed[p.TaskID]; !done && among[p.TaskID] {
					placed[p.TaskID], from = p, append(from, p)
				}
			}
		}
		return from
	}
	all := slices.Concat(spread([]Place{start}, c.Upstream), spread([]Place{start}, c.downstream))
	spread(all, func(p Place) []Place { return append(c.Upstream(p), c.downstream(p)...) })
	return placed
}

// heldUp returns the steps that need a run to succeed, in dependency order. Those that are for its failure do not.
func (c *Catalog) heldUp(batchID string) []string {
	id, err := protocol.ParseBatchID(batchID)
	kind := wire.KindOf(id.Part)
	if err != nil || c.graph.Downstream(id.TaskID) == nil || kind == wire.KindTimer || flow.IsOnly(id.Part) {
		return nil
	}
	// A retry does not say what it repeats, so one at an instant of the schedule is taken for the schedule's.
	var follows []string
	scheduled := id.Part == "" || (kind.MakesUp() && c.Find(id.TaskID).latest(id.TriggerTime) == id.TriggerTime)
	if !scheduled {
		follows = c.graph.Follows(id.TaskID)
	}
	held := map[string]bool{}
	for queue := []Place{{Point: Point{id.TaskID, id.TriggerTime}}}; len(queue) > 0 && len(held) < api.MaxHeldUp; queue = queue[1:] {
		for _, p := range c.downstream(queue[0]) {
			t := c.graph.Task(p.TaskID)
			if t.When == task.WhenSucceeded && !held[t.ID] && len(held) < api.MaxHeldUp && ((scheduled && t.Enabled) || slices.Contains(follows, t.ID)) {
				held[t.ID], queue = true, append(queue, p)
			}
		}
	}
	return slices.SortedFunc(maps.Keys(held), func(x, y string) int { return cmp.Compare(c.Find(x).order, c.Find(y).order) })
}

// nearest returns up to [api.MaxSteps] tasks of a workflow, beginning with one and going outwards.
func (c *Catalog) nearest(taskIDs ...string) map[string]bool {
	taken := map[string]bool{}
	for ; len(taskIDs) > 0 && len(taken) < api.MaxSteps; taskIDs = taskIDs[1:] {
		if id := taskIDs[0]; !taken[id] && c.Find(id) != nil {
			taken[id], taskIDs = true, append(append(taskIDs, c.graph.Upstream(id)...), c.graph.Downstream(id)...)
		}
	}
	return taken
}
