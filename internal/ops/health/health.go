// Package health owns the one judgement of how a task is and why it cannot run. The console, the command line, the
// metrics, the alerts and the doctor all show what [Of] returns, so they cannot disagree.
//
// It does no I/O and reads no clock: package monitor gathers the facts. It may import the API, the messages, the task
// and package readiness, and not the planner or the ledger.
package health

import (
	"cmp"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
)

// KeptFor is how long a failure stays a concern once it is over, or its task is paused.
const KeptFor = 10 * time.Minute

// Gravity has every kind of concern, the gravest first.
var Gravity = []api.Kind{api.Ledger, api.Rejected, api.Nacos, api.Stuck, api.Overdue, api.Failed, api.Held, api.Late, api.Waiting, api.Calendar, api.Degraded, api.Slow}

// Facts are what is known of a task at one moment.
type Facts struct {
	Task *task.Def
	// Now is by the ledger's clock, and Zone is the one that the task's schedule is in.
	Now  int64
	Zone *time.Location
	// OverdueAfter is the misfire threshold, in milliseconds. The other spans of this package are multiples of it.
	OverdueAfter int64
	// Obstacle is why no executor can take its runs, as [Obstacle] or a ledger that cannot be read says.
	Obstacle *api.Wait
	// Late is its earliest run that is overdue.
	Late *Late
	// Limit is set while runs wait for a place under its limit.
	Limit *api.Wait
	// Held is its run that an upstream task has kept from running, and Unfinished its earliest that has outlasted expectWithin.
	Held, Unfinished *Late
	// Inherits says that its schedule is another task's, which is the one to be told about the calendar.
	Inherits bool
	// Marks are those that its runs have left, in the ledger or on the instances that keep none.
	Marks    wire.TaskMarks
	Progress Progress
}

// Late is a run that is overdue. Wait is set if it has a cause of its own.
type Late struct {
	BatchID string
	Due     int64
	Wait    *api.Wait
}

// Of returns a task's concerns: at most one of each kind, and with those that have just ended. The caller adds whose
// they are.
func Of(f *Facts) (concerns []api.Concern) {
	switch {
	case f.Late != nil && (f.Limit == nil || f.Obstacle != nil || (f.Late.Wait != nil && f.Late.Wait.Cause != api.Undelivered)):
		wait := cmp.Or(f.Late.Wait, f.Obstacle)
		if wait == nil {
			wait = api.Because(api.Undelivered, phrase.New("no executor has started it: an earlier run may hold the task, or the executors are full"))
		}
		concerns = append(concerns, f.Late.concern(api.Overdue, wait))
	case f.Obstacle != nil && f.Task.Enabled:
		concerns = append(concerns, f.Obstacle.Concern(api.Waiting))
	}
	if m := f.Marks.Stuck; m != nil && !m.Over {
		concerns = append(concerns, api.Concern{Kind: api.Stuck, BatchID: m.BatchID, At: m.At, Detail: m.Error})
	} else if c := f.standstill(); c != nil {
		concerns = append(concerns, *c)
	}
	recent := f.Now - KeptFor.Milliseconds()
	if m := f.Marks.Failed; m != nil && (m.At >= recent || (!m.Over && f.Task.Enabled)) {
		concerns = append(concerns, marked(api.Failed, m))
	}
	if m := f.Marks.Slow; m != nil && (m.At >= recent || (!m.Over && f.Task.Enabled && f.Task.WarnAfter > 0)) {
		c := marked(api.Slow, m)
		if f.Task.WarnAfter > 0 {
			c.Detail = "warnAfter: " + f.Task.WarnAfter.String()
		}
		concerns = append(concerns, c)
	}
	if c := f.calendar(); c != nil {
		concerns = append(concerns, *c)
	}
	return append(concerns, f.steps()...)
}

// calendar is a concern of its own, since a task that waits for its calendar owes no run, and so is never overdue.
func (f *Facts) calendar() *api.Concern {
	if f.Task.Calendar == nil || f.Inherits {
		return nil
	}
	now := time.UnixMilli(f.Now).In(f.Zone)
	notice := task.CalendarNotice(f.Task.Task(), now)
	if notice == nil {
		return nil
	}
	c := api.Because(api.CalendarEnding, notice).Concern(api.Calendar)
	if end := task.CalendarEnd(f.Task.Task(), f.Zone); !now.Before(end) {
		c.Cause, c.At = api.CalendarEnded, end.UnixMilli()
	}
	return &c
}

func marked(kind api.Kind, m *wire.Mark) api.Concern {
	return api.Concern{Kind: kind, BatchID: m.BatchID, At: m.At, Count: m.Count, Over: m.Over, Detail: m.Error}
}

// Standing is a task's health in brief.
type Standing struct {
	// Kinds are those of its concerns that are not over, the gravest first.
	Kinds  []api.Kind
	Paused bool
	// Unread says that it may have a concern which could not be read.
	Unread bool
}

// State is the one word for it.
func (s Standing) State() api.State {
	switch {
	case s.Paused:
		return api.StatePaused
	case len(s.Kinds) > 0:
		return api.State(s.Kinds[0])
	case s.Unread:
		return api.StateUnknown
	}
	return api.StateOK
}

// Is says whether a filter by state takes the task. A kind takes all that have such a concern, even under a graver one,
// so that a count of those concerns is a count of the tasks behind it.
func (s Standing) Is(state api.State) bool {
	return s.State() == state || slices.Contains(s.Kinds, api.Kind(state))
}
