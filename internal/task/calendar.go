package task

import (
	"cmp"
	"time"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/pkg/schedule"
)

const calendarNoticeDays = 30

// ZoneOf returns the zone that the task's dates are in. fallback is for a task that names none.
func ZoneOf(t *Task, fallback *time.Location) *time.Location {
	if t.Timezone != "" {
		if zone, err := schedule.Zone(t.Timezone); err == nil {
			return zone
		}
	}
	return cmp.Or(fallback, time.UTC)
}

// CalendarEnd returns the first instant for which the task's working days are not known, or zero if there is none. That
// is the midnight after ValidUntil. A CalendarDay that counts from the end of a month needs all of that month.
func CalendarEnd(t *Task, fallback *time.Location) time.Time {
	if t.Calendar == nil {
		return time.Time{}
	}
	until, err := time.Parse(time.DateOnly, t.Calendar.ValidUntil)
	if err != nil {
		return time.Time{}
	}
	year, month, day := until.AddDate(0, 0, 1).Date()
	if t.CalendarDay < 0 {
		day = 1
	}
	end := time.Date(year, month, day, 0, 0, 0, 0, ZoneOf(t, fallback))
	if end.Day() != day { // the clocks skip that midnight
		_, end = end.ZoneBounds()
	}
	return end
}

// CalendarWarning says that the task's calendar is running out, from 30 days before its last known day, and is otherwise
// empty. The text changes only once, when the end has come. It is empty too for a task that is disabled, or ends while
// the calendar is valid. now gives the zone for a task that names none.
func (t Task) CalendarWarning(now time.Time) string {
	if notice := CalendarNotice(&t, now); notice != nil {
		return notice.Error()
	}
	return ""
}

// CalendarNotice is [Task.CalendarWarning] as a phrase, or nil.
func CalendarNotice(t *Task, now time.Time) error {
	end := CalendarEnd(t, now.Location())
	if end.IsZero() || !t.Enabled || now.Before(end.AddDate(0, 0, -calendarNoticeDays-1)) || (!t.EndAt.IsZero() && t.EndAt.Before(end)) {
		return nil
	}
	name, last := phrase.New("its calendar"), end.Add(-time.Nanosecond).Format(time.DateOnly)
	if t.Calendar.Name != "" {
		name = phrase.New("calendar %q", t.Calendar.Name)
	}
	if !now.Before(end) {
		return phrase.Errorf("%v ran out after %s, so runs wait for it; add the next holidays, and move validUntil", name, last)
	}
	return phrase.Errorf("%v runs out after %s, and runs will then wait for it; add the next holidays, and move validUntil", name, last)
}
