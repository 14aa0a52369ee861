package planner

import (
	"slices"
	"time"
)

// Past its calendar's end a task's working days are not known, so its runs wait. The ledger records nothing of that
// wait: it has each calendar with its validUntil, and when the next took its place, and every dispatcher derives the rest.

// continues reports whether t is the earlier timetable with nothing but its calendar edited.
func (t *timetable) continues(earlier *timetable) bool {
	return t.days != nil && earlier.days != nil && *t.undated == *earlier.undated && t.localZone == earlier.localZone
}

// agrees reports whether two calendars give the same instants after one and up to another.
func (t *timetable) agrees(other *timetable, after, through int64) bool {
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
		own.replaced, own.lapsed = false, p.alien || (p.lapsed && later[0].text == p.text)
	}
	parts, after := timeline{own}, own.until
	for _, q := range later {
		if until := min(p.until, q.known); until > after {
			parts = append(parts, period{timetable: q.timetable, since: after, until: until, released: q.since, replaced: !inForce, lapsed: q.alien})
			after = until
		}
	}
	if after < p.until && !inForce { // no calendar will come for them, so they are recorded as skipped
		parts = append(parts, period{timetable: p.timetable, since: after, until: p.until, replaced: true, lapsed: true, abandoned: true})
	}
	return parts
}
