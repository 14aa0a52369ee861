package planner

import (
	"slices"
	"sort"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// period is a timetable with the instants for which it is in force: after since, up to and including until.
type period struct {
	*timetable
	since, until, pace int64
	// Its instants have waited for a calendar if released is set, which is when that came, or if they are abandoned.
	released  int64
	abandoned bool
	// replaced: another schedule has followed. lapsed: its instants are not certain, so none is run.
	replaced, lapsed bool
	// shift is nil if its runs are due at their instants.
	shift *shifting
}

func (p *period) next(after int64) int64 {
	if p.abandoned {
		return p.guess(after, 0)
	}
	return p.timetable.next(after, p.pace)
}

// timeline is a task's periods, oldest first. The instants in them are the runs that the task owes. Every
// dispatcher derives it from the periods in the ledger. If each went by its own list, they would differ around an edit.
type timeline []period

// timeline parses the periods whose schedule is not the likely one.
func (ts *timetables) timeline(periods []wire.Period, likely *timetable) timeline {
	line := make(timeline, len(periods))
	for i, stored := range periods {
		table := likely
		if table.text != stored.Schedule {
			table = ts.parse(stored.Schedule)
		}
		line[i] = period{timetable: table, since: stored.Since, until: none, lapsed: stored.Lapsed || table.uncertain}
		if i > 0 {
			line[i-1].until, line[i-1].replaced = stored.Since, true
		}
	}
	if line.addShifts(); slices.ContainsFunc(line, func(p period) bool { return p.days != nil }) {
		line = acrossCalendars(line)
	}
	return line.orderShifts()
}

// current returns the period in force, or nil before the first.
func (line timeline) current() *period {
	if len(line) == 0 {
		return nil
	}
	return &line[len(line)-1]
}

// begun is when the schedule in force began. An edit of its calendar alone begins none.
func (line timeline) begun() int64 {
	i := len(line) - 1
	for i > 0 && line[i].continues(line[i-1].timetable) {
		i--
	}
	return line[i].since
}

// next returns the first instant that is later than after, and its period.
func (line timeline) next(after int64) (int64, *period) {
	for i := range line {
		if p := &line[i]; after < p.until {
			if next := p.next(max(after, p.since)); next != none && next <= p.until {
				return next, p
			}
		}
	}
	return none, nil
}

// last returns the period's last instant up to limit. from is an instant of it; the result is less if from is past limit.
func (p *period) last(from, limit int64) int64 {
	limit = min(limit, p.until)
	if from > limit {
		return from - 1
	}
	return from + int64(sort.Search(int(limit-from), func(i int) bool { return p.next(from+int64(i)) > limit }))
}

// misfired returns what a policy skips if the instants from first, which is in p, up to late have not been delivered.
func (line timeline) misfired(policy task.Misfire, first int64, p *period, late int64) *wire.Skip {
	last, reason := p.last(first, late), protocol.ReasonMisfire
	switch following, _ := line.next(last); {
	case p.released != 0: // it has waited for its calendar, and only catchUp limits it
		return nil
	case p.follows: // a step runs for each instant that its upstream tasks have run for, however late
		return nil
	case p.replaced: // a schedule that has been replaced is not caught up
		reason = protocol.ReasonRescheduled
	case policy == task.MisfireAll:
		return nil
	case policy == task.MisfireOnce && following > late:
		last = p.last(first, last-1)
	}
	if last < first {
		return nil
	}
	return &wire.Skip{From: first, Through: last, Reason: reason}
}

// Expects reports whether the schedules in a ledger have a run at an instant. zone is for one that names none.
func Expects(state wire.TaskState, zone *time.Location, instant int64) bool {
	tables := newTimetables(zone)
	line := tables.timeline(state.Periods, neverFires)
	for i := range line {
		line[i].pace = state.Next
	}
	next, _ := line.next(instant - 1)
	return next == instant
}

// Past its calendar's end a task's working days are not known, so its runs wait. The ledger records nothing of that
// wait: it has each calendar with its validUntil, and when the next took its place, and every dispatcher derives the rest.

// continues reports whether t is the earlier timetable with nothing but its calendar edited.
func (t *timetable) continues(earlier *timetable) bool {
	return t.days != nil && earlier.days != nil && *t.undated == *earlier.undated && t.localZone == earlier.localZone
}

// agrees reports whether two calendars give the same instants after one and up to another.
func (t *timetable) agrees(other *timetable, after, through int64) bool {
	if t.shifts { // a day off takes no run away
		return true
	}
	first, last := time.UnixMilli(after).In(t.zone).Format(time.DateOnly), time.UnixMilli(through).In(t.zone).Format(time.DateOnly)
	if t.undated.CalendarDay != 0 { // it counts the days of whole months
		first, last = first[:len("2006-01")], last[:len("2006-01")]+"-31"
	}
	within := func(dates []string) []string {
		return slices.DeleteFunc(slices.Clone(dates), func(date string) bool { return date < first || date > last })
	}
	return slices.Equal(within(t.days.Holidays), within(other.days.Holidays)) && slices.Equal(within(t.days.Workdays), within(other.days.Workdays))
}

// acrossCalendars takes a ledger's periods, and splits each where its calendar ended.
func acrossCalendars(periods timeline) (line timeline) {
	for i, p := range periods {
		end := i + 1
		for end < len(periods) && periods[end].continues(periods[end-1].timetable) {
			end++
		}
		line = append(line, p.split(periods[i+1:end], end == len(periods))...)
	}
	return line
}

// split is given the periods that continue p, and whether the last of them is in force. The instants past p's calendar go
// by the first of those that knows their dates.
func (p period) split(later timeline, inForce bool) timeline {
	if p.days == nil || p.until == none {
		return timeline{p}
	}
	own := p
	own.until = max(p.since, min(p.until, p.known))
	if inForce && p.agrees(later[len(later)-1].timetable, own.since, own.until) {
		// Whenever the edit was made, it left these instants as they were. With the same text, the edit is an unknown one.
		own.replaced, own.lapsed = false, p.uncertain || (p.lapsed && later[0].text == p.text)
	}
	parts, after := timeline{own}, own.until
	for _, q := range later {
		if until := min(p.until, q.known); until > after {
			parts = append(parts, period{timetable: q.timetable, since: after, until: until, released: q.since, replaced: !inForce, lapsed: q.uncertain,
				shift: p.shift})
			after = until
		}
	}
	if after < p.until && !inForce { // no calendar will come for them, so they are recorded as skipped
		parts = append(parts, period{timetable: p.timetable, since: after, until: p.until, replaced: true, lapsed: true, abandoned: true})
	}
	return parts
}
