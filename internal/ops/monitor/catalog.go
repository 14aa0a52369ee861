package monitor

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
)

// Catalog is the tasks in force, arranged for looking up. It never changes.
type Catalog struct {
	lists []List
	// entries are in the order of their IDs, and so are those of each service.
	entries   []*Entry
	byService map[string][]*Entry
	parents   map[string][]string
	graph     *task.Graph
	// services and owners are sorted.
	services, owners []string
	paused           int
}

func newCatalog(lists []List) *Catalog {
	c := &Catalog{lists: lists, byService: map[string][]*Entry{}, parents: map[string][]string{}}
	tasks := make([][]task.Def, len(lists))
	for i := range lists {
		tasks[i] = lists[i].Tasks
		for j := range lists[i].Tasks {
			c.entries = append(c.entries, &Entry{Def: &lists[i].Tasks[j], list: &lists[i]})
		}
	}
	slices.SortFunc(c.entries, func(x, y *Entry) int { return strings.Compare(x.ID, y.ID) })
	c.graph = task.GraphOf(tasks...)
	c.placeSteps()
	owners := map[string]bool{}
	for _, e := range c.entries {
		c.byService[e.ExecutorService] = append(c.byService[e.ExecutorService], e)
		for _, child := range e.Children {
			c.parents[child] = append(c.parents[child], e.ID)
		}
		if e.Owner != "" {
			owners[e.Owner] = true
		}
		if !e.Enabled {
			c.paused++
		}
	}
	c.services, c.owners = slices.Sorted(maps.Keys(c.byService)), slices.Sorted(maps.Keys(owners))
	return c
}

// Find returns nil for a task that is in no list.
func (c *Catalog) Find(id string) *Entry {
	if i, found := slices.BinarySearchFunc(c.entries, id, func(e *Entry, id string) int { return strings.Compare(e.ID, id) }); found {
		return c.entries[i]
	}
	return nil
}

func (c *Catalog) entry(taskID string) (*Entry, error) {
	if e := c.Find(taskID); e != nil {
		return e, nil
	}
	return nil, api.Errorf(api.NotFound, "there is no task %.140q in this dispatcher's lists", taskID)
}

// Has says that the named list is in force with this checksum.
func (c *Catalog) Has(name, checksum string) bool {
	return slices.ContainsFunc(c.lists, func(l List) bool { return l.Name == name && l.Checksum == checksum })
}

// Entries returns the tasks in the order of their IDs.
func (c *Catalog) Entries() iter.Seq[*Entry] { return slices.Values(c.entries) }

// Services returns the names of the tasks' services, in order.
func (c *Catalog) Services() []string { return c.services }

// Entry is a task in force. A step without a schedule has that of its source here, if that has a timetable.
type Entry struct {
	*task.Def
	list *List
	// source is set for a step without a schedule, and is the task from which it has its instants.
	source *Entry
	// order is its place in the graph's. forFailure says that it runs only if something before it has failed.
	order      int32
	forFailure bool
}

// Zone is the one for a task that names none.
func (e *Entry) Zone() *time.Location { return e.list.zones.of(cmp.Or(e.source, e).ID) }

// Instants is [task.Instants] in the task's zone.
func (e *Entry) Instants(after int64, count int) []int64 {
	return task.Instants(e.Task(), e.Zone(), after, count)
}

// HasTimetable says that the task's instants can be told without its ledger.
func (e *Entry) HasTimetable() bool { return e.Scheduled() && e.FixedDelay == 0 }

// HasInstant says that the task's present schedule has the instant.
func (e *Entry) HasInstant(state wire.TaskState, instant int64) bool {
	if e.FixedDelay > 0 {
		return instant == state.Next
	}
	return slices.Contains(e.Instants(instant-1, 1), instant) || e.pastCalendar(instant)
}

// pastCalendar says that the task would run at an instant if that is on a working day, and that nobody knows whether it is.
func (e *Entry) pastCalendar(instant int64) bool {
	if end := task.CalendarEnd(e.Task(), e.Zone()); end.IsZero() || instant < end.UnixMilli() {
		return false
	}
	anyDay := *e.Task()
	anyDay.Calendar, anyDay.CalendarDay = nil, 0
	return slices.Contains(task.Instants(&anyDay, e.Zone(), instant-1, 1), instant)
}

// WillRun says that the schedule has yet to settle a run at the instant. The task's own schedule counts only in the
// ledger's last period, since the ledger may be about to hear of it.
func (e *Entry) WillRun(state wire.TaskState, instant int64) bool {
	return owes(state, instant) && (planner.Expects(state, e.Zone(), instant) || e.pastCalendar(instant) ||
		(instant > state.Periods[len(state.Periods)-1].Since && e.HasInstant(state, instant)))
}

// owes says that some schedule was in force at an instant, and that dispatchers have yet to settle it.
func owes(state wire.TaskState, instant int64) bool {
	for _, p := range slices.Backward(state.Periods) {
		if p.Since < instant {
			return p.Schedule != "" && instant > state.Settled
		}
	}
	return false
}

// matches takes its text in lower case.
func (e *Entry) matches(text string) bool {
	has := func(field string) bool { return strings.Contains(strings.ToLower(field), text) }
	return text == "" || has(e.ID) || has(e.Name) || has(e.ExecutorMethod)
}

// attribute says whose a concern is.
func (e *Entry) attribute(c *api.Concern) {
	c.List, c.TaskID, c.Name, c.Owner, c.Service, c.Zone = e.list.Name, e.ID, e.Name, e.Owner, e.ExecutorService, task.ZoneOf(e.Task(), e.Zone())
}
