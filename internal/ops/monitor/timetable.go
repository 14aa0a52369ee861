package monitor

import (
	"cmp"
	"reflect"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
)

// timetable knows the earliest instant of each of a service's tasks that may not have started. A task is read a
// little after that instant, and at most once a minute while all is well. Its instants are by the ledger's clock.
type timetable struct {
	watched []watched
	clock   *Clock
	// offset is how far the ledger's clock is ahead. readAt is when it last answered, or else when the watch began.
	offset, readAt int64
	begunAt        int64
}

type watched struct {
	*Entry
	// No instant up to floor is owed: the schedule was another. due is the first that is not known to have started.
	floor, due int64
	// dueFrom is when that run may start.
	dueFrom int64
	// readAt is when the ledger last told of it, or 0.
	readAt  int64
	overdue bool
	latest  latestRun
}

// expect takes an instant for the first that has not started.
func (w *watched) expect(instant int64) { w.due, w.dueFrom = instant, w.dueAt(instant) }

// now is by the ledger's clock.
func (t *timetable) now() int64 { return t.clock.Now() + t.offset }

// follow takes in the service's tasks, which are in the order of their IDs.
func (t *timetable) follow(entries []*Entry) {
	if len(t.watched) == len(entries) && (len(entries) == 0 || t.watched[0].Entry == entries[0]) {
		return
	}
	at, old := t.now(), t.watched
	t.watched, t.begunAt, t.readAt = make([]watched, len(entries)), cmp.Or(t.begunAt, at), cmp.Or(t.readAt, at)
	first := old == nil
	for i, e := range entries {
		for len(old) > 0 && old[0].ID < e.ID {
			old = old[1:]
		}
		w := &t.watched[i]
		if len(old) > 0 && old[0].ID == e.ID && sameInstants(old[0].Def, e.Def) {
			*w = old[0]
			w.Entry = e
			continue
		}
		if w.Entry = e; !first {
			w.floor, w.readAt = e.DueThrough(at), at
		}
		w.expect(t.coming(e, at))
	}
}

func sameInstants(x, y *task.Def) bool {
	return x.Enabled == y.Enabled && x.Mode == y.Mode && task.ScheduleOf(x.Task()) == task.ScheduleOf(y.Task()) && reflect.DeepEqual(x.Calendar, y.Calendar)
}

// next returns the task's first instant after another. For a fixed delay it is the earliest that it can be.
func (t *timetable) next(e *Entry, after int64) int64 {
	s := task.ScheduleOf(e.Task())
	if !e.Enabled {
		return never
	}
	if next := max(after+s.FixedDelayMs, s.StartAt); s.FixedDelayMs > 0 && (s.EndAt == 0 || next <= s.EndAt) {
		return next
	}
	return append(e.Instants(after, 1), never)[0]
}

// coming returns the task's first instant that is not due at a time.
func (t *timetable) coming(e *Entry, at int64) int64 { return t.next(e, e.DueThrough(at)) }

// presume judges a task that no ledger can vouch for. What was due while an executor could take it is taken to have
// run. So is what was due while the ledger still answered, if another instant follows soon.
func (t *timetable) presume(w *watched, deliverable bool) {
	at := t.now()
	switch {
	case deliverable && w.dueFrom <= at:
		w.expect(t.coming(w.Entry, at))
	case !w.overdue && w.dueFrom <= t.readAt && w.dueAt(t.coming(w.Entry, t.readAt)) <= t.readAt+t.clock.overdueAfter:
		w.expect(t.coming(w.Entry, t.readAt))
	}
	w.overdue = w.dueFrom < at-t.clock.overdueAfter
}

func (t *timetable) learn(w *watched, state wire.TaskState, at, prunedBefore int64) {
	since := t.begunAt // if no dispatcher has told the ledger of the schedule
	if n := len(state.Periods); n > 0 && state.Periods[n-1].Schedule != "" {
		since = state.Periods[n-1].Since
	}
	switch started := max(w.floor, since, w.DueThrough(since), state.Latest, state.Settled, prunedBefore-1); {
	case w.FixedDelay == 0:
		w.expect(t.next(w.Entry, started))
	case state.Next > started && (w.EndAt.IsZero() || state.Next <= w.EndAt.UnixMilli()):
		w.expect(state.Next)
	default:
		w.expect(t.next(w.Entry, at))
	}
	w.readAt, w.overdue = at, w.dueFrom < at-t.clock.overdueAfter
	if state.Latest > max(since, prunedBefore) && t.next(w.Entry, state.Latest) > state.Latest+t.clock.overdueAfter {
		w.latest.learn(state.Latest, state.Runs, at)
	} else {
		w.latest = latestRun{}
	}
}
