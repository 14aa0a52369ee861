package monitor

import (
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
)

// Entry is a task in force.
type Entry struct {
	*task.Task
	list *List
}

// Zone is the one for a task that names none.
func (e *Entry) Zone() *time.Location { return e.list.zones.of(e.ID) }

// Instants is [task.Instants] in the task's zone.
func (e *Entry) Instants(after int64, count int) []int64 {
	return task.Instants(e.Task, e.Zone(), after, count)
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
	if end := task.CalendarEnd(e.Task, e.Zone()); end.IsZero() || instant < end.UnixMilli() {
		return false
	}
	anyDay := *e.Task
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
	c.List, c.TaskID, c.Name, c.Owner, c.Service, c.Zone = e.list.Name, e.ID, e.Name, e.Owner, e.ExecutorService, task.ZoneOf(e.Task, e.Zone())
}
