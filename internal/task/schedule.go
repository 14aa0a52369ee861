package task

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/pkg/schedule"
)

// Scheduled reports whether the task has one of Cron, Every, FixedDelay and At.
func (t Task) Scheduled() bool {
	return t.Cron != "" || t.Every != 0 || t.FixedDelay != 0 || !t.At.IsZero()
}

// Schedule returns the task's instants, leaving aside StartAt and EndAt as bounds. zone is for a task that names none.
// The schedule never fires for a task that has none, or has a FixedDelay, whose next instant only the ledger knows.
// It shares the task's calendar, and costs the same however long that is.
func (t Task) Schedule(zone *time.Location) (s schedule.Schedule, err error) {
	if !t.Scheduled() || t.FixedDelay != 0 {
		return s, nil
	}
	if t.Timezone != "" {
		if zone, err = schedule.Zone(t.Timezone); err != nil {
			return s, err
		}
	}
	switch {
	case t.Cron != "":
		s, err = schedule.Cron(t.Cron, zone)
	case t.Every == 0:
		s = schedule.At(t.At.In(cmp.Or(zone, time.UTC)))
	case t.StartAt.IsZero():
		s, err = schedule.Every(t.Every, time.Unix(0, 0).In(cmp.Or(zone, time.UTC)))
	default:
		s, err = schedule.Every(t.Every, t.StartAt.In(cmp.Or(zone, time.UTC)))
	}
	if err != nil || (t.Calendar == nil && t.CalendarDay == 0 && t.CalendarShift == 0) {
		return s, err
	}
	if zone == nil {
		return schedule.Schedule{}, phrase.Errorf("a calendar needs a time zone")
	}
	days := schedule.Days{Nth: t.CalendarDay, Shift: int(t.CalendarShift)}
	if t.Calendar != nil {
		days.Holidays, days.Workdays = t.Calendar.Holidays, t.Calendar.Workdays
	}
	return s.On(days), nil
}

// SameInstants reports whether two tasks have the same schedule, in whatever zone the dispatcher is.
func SameInstants(a, b *Task) bool {
	if plainCron(a.Cron) != plainCron(b.Cron) || a.Every != b.Every || a.FixedDelay != b.FixedDelay || !a.At.Equal(b.At) || !a.StartAt.Equal(b.StartAt) || !a.EndAt.Equal(b.EndAt) ||
		a.CalendarDay != b.CalendarDay || a.CalendarShift != b.CalendarShift || !sameDays(a.Calendar, b.Calendar) {
		return false
	}
	if a.Timezone == b.Timezone {
		return true
	}
	s, err := a.Schedule(time.UTC)
	return err == nil && !s.DependsOnZone()
}

func sameDays(a, b *Calendar) bool {
	return a == b || (a != nil && b != nil && slices.Equal(a.Holidays, b.Holidays) && slices.Equal(a.Workdays, b.Workdays))
}

// plainCron gives the usual spellings of one time of day the same text. Weekdays are left as they are, since their
// numbers differ between the dialects.
func plainCron(cron string) string {
	fields := strings.Fields(cron)
	if len(fields) == 5 && fields[4] == "*" {
		fields = append([]string{"0"}, fields...)
	}
	if len(fields) == 7 && fields[6] == "*" {
		fields = fields[:6]
	}
	return strings.ReplaceAll(strings.Join(fields, " "), "?", "*")
}
