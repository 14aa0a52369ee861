package planner

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/dispatch/flow"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/pkg/protocol"
)

// With calendarShift a run keeps its instant, by which the cursor and the ledger go, and is due at another time. Instants
// come due in their order. So wherever an instant meets the clock, either it is turned into a time by [timeline.due], or
// the time into an instant by [timeline.dueThrough].

// shifting is how the instants of one period come due.
type shifting struct {
	// stages are the calendars that its schedule has had, oldest first. The first is in force from began.
	stages []stage
	began  int64
	// replaces says that another schedule was in force on the same service until then.
	replaces bool
	// dueBy is when the first instant of the later periods is due. None of this one's may wait behind that.
	dueBy int64
	// told is the last of its instants that this dispatcher has had the ledger keep. See [view.deferral].
	told int64
}

type stage struct {
	*timetable
	since int64
}

// dueOn is by this one calendar, and none where that does not reach.
func (t *timetable) dueOn(instant int64) int64 {
	if due := t.schedule.Due(time.UnixMilli(instant)).UnixMilli(); max(instant, due) <= t.known {
		return due
	}
	return none
}

// due goes by each edit of the calendar that came before the run was due. One that moves it into the past makes it due
// at the edit, so that it is neither a misfire nor too late for catchUp.
func (s *shifting) due(instant int64) int64 {
	due := max(s.stages[0].dueOn(instant), s.began+1)
	for _, edit := range s.stages[1:] {
		if due > edit.since {
			due = max(edit.dueOn(instant), edit.since+1)
		}
	}
	return min(due, s.dueBy)
}

// premature says that a run was due before its schedule began, as for a task that is added, resumed, moved or given
// another time between the Friday and the Saturday. The old schedule may have run it, so it must not be made up. Once
// the ledger is settled past began, that may only be an edit of the calendar, whose earlier period is forgotten.
func (s *shifting) premature(instant, settled int64) bool {
	return s != nil && settled <= s.began && s.stages[0].dueOn(instant) <= s.began
}

// editedPast says that an edit may have a run skipped as premature. A step's ledger can hear of an edit later than that
// of its source, which has then run the instant.
func (s *shifting) editedPast(instant int64) bool { return s.premature(instant, 0) && s.replaces }

func (p *period) lastPremature() int64 {
	return task.Frontier(p.shift.began, func(after int64) (instant, due int64) {
		if instant = p.next(after); instant == none {
			return none, none
		}
		return instant, p.shift.stages[0].dueOn(instant)
	})
}

// addShifts is for a ledger's periods before they are split. orderShifts is for after that.
func (line timeline) addShifts() {
	if !slices.ContainsFunc(line, func(p period) bool { return p.shifts }) {
		return
	}
	bare := make([]spec, len(line))
	for i, p := range line {
		_ = json.Unmarshal([]byte(p.text), &bare[i]) // one that is off, or cannot be read, is like no other
		bare[i].Calendar, bare[i].Shift, bare[i].LocalZone = nil, "", ""
	}
	for i := range line {
		if !line[i].shifts {
			continue
		}
		first := i
		for first > 0 && bare[first-1] == bare[i] {
			first--
		}
		s := &shifting{began: max(line[first].since, line[first].startAt-1), dueBy: none}
		s.replaces = first > 0 && line[first-1].service == line[i].service
		for j := first; j < len(line); j++ {
			if bare[j] == bare[i] && (j <= i || line[j].shifts) {
				s.stages = append(s.stages, stage{line[j].timetable, line[j].since})
			}
		}
		line[i].shift = s
	}
}

func (line timeline) orderShifts() timeline {
	for i := len(line) - 2; i >= 0; i-- {
		if p := &line[i]; p.shift != nil {
			following, _ := line[i+1:].next(p.until)
			p.shift = new(*p.shift)
			p.shift.dueBy = line[i+1:].due(following)
		}
	}
	return line
}

// alone is the timeline of a task that has always had the timetable.
func (t *timetable) alone() timeline {
	line := timeline{{timetable: t, until: none}}
	line.addShifts()
	return line
}

func (line timeline) shifted() bool {
	return slices.ContainsFunc(line, func(p period) bool { return p.shift != nil })
}

// due returns when the run at an instant may start, or none while its calendar does not tell.
func (line timeline) due(instant int64) int64 {
	for i := range line {
		if p := &line[i]; p.shift != nil && p.since < instant && instant <= p.until && instant != none {
			return p.shift.due(instant)
		}
	}
	return instant
}

// dueThrough returns how far the instants are due at a time.
func (line timeline) dueThrough(at int64) int64 {
	if !line.shifted() {
		return at
	}
	return task.Frontier(at, func(after int64) (instant, due int64) {
		instant, _ = line.next(after)
		return instant, line.due(instant)
	})
}

// deferral returns the period of the next run, and when that is due, if its instant has passed and the ledger has yet to
// be told to keep it. The run's wait may outlast the retention. One of the same day is covered by the first, which an
// operator may still want to retry.
func (v *view) deferral(cursor, now int64) (instant, due int64, s *shifting) {
	instant, p := v.line.next(cursor)
	if p == nil || p.shift == nil || p.shift.told == instant || instant > now {
		return 0, 0, nil
	}
	const day = int64(24 * time.Hour / time.Millisecond)
	kept := v.state.Next
	if due = p.shift.due(instant); due <= now || due == none || (instant-day < kept && kept < instant) {
		return 0, 0, nil
	}
	return instant, due, p.shift
}

// addShift completes the position of a task whose cursor is at that instant.
func (v *view) addShift(p *protocol.Position, cursor, now int64) {
	if !v.line.shifted() {
		return
	}
	p.DueThrough = v.line.dueThrough(now)
	if instant, due, _ := v.deferral(cursor, now); instant == p.DueThrough+1 {
		p.DeferredTo = due
	}
}

// learnDeferral is given a position that the ledger has taken.
func (v *view) learnDeferral(p *protocol.Position) {
	if p == nil || p.DeferredTo == 0 {
		return
	}
	if in := v.line.at(p.DueThrough + 1); in != nil && in.shift != nil {
		in.shift.told = p.DueThrough + 1
	}
}

// awaitsDue reports whether the run at the instant after the cursor is still to come due, for a dispatcher with that
// delay, and then has the track planned in time.
func (c *scheduled) awaitsDue(instant, due int64, delay time.Duration) bool {
	a := c.task
	if due != none && a.past(due, delay) {
		return false
	}
	if due > instant && a.level() == Full && a.past(instant, 0) {
		if _, _, s := c.view.deferral(c.cursor, a.ago(0)); s != nil {
			a.write().settle = true
		}
	}
	return true
}

// hasDeferred says that a track whose task has left its service still has a run to see to there, on a later working day.
func hasDeferred(c *scheduled) bool {
	next, p := c.view.line.next(c.settled())
	if p == nil || p.shift == nil || next > c.horizon() {
		return false
	}
	due := p.shift.due(next)
	return due != none && !c.task.past(due, retireWithin)
}

// startOf is when the ledger lets a run start. A child or a retry of a run that came early has an instant that may still
// be ahead, and does not wait for it.
func startOf(r *run) int64 {
	if r.request == nil {
		due := r.task.track.view.line.due(r.time)
		if due != r.time && r.startedAt != 0 {
			return min(due, r.startedAt)
		}
		return due
	}
	if r.request.Since != 0 && r.request.Since < r.time && (r.request.Parent != nil || r.makesUp() || flow.Follows(r.part())) {
		return r.request.Since
	}
	return r.time
}
