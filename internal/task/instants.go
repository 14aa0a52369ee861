package task

import "time"

// Schedule is the fields that say when a task runs, as the API gives them. It has at most one of Cron, EveryMs,
// FixedDelayMs and At. With none, the task runs as a child or on request.
type Schedule struct {
	Cron         string `json:"cron,omitempty"`
	EveryMs      int64  `json:"everyMs,omitempty"`
	FixedDelayMs int64  `json:"fixedDelayMs,omitempty"`
	At           int64  `json:"at,omitempty"`
	// Timezone is empty for the dispatcher's zone.
	Timezone string `json:"timezone,omitempty"`
	// Workdays says that it keeps to a calendar, which may have no name.
	Workdays    bool   `json:"workdays,omitempty"`
	Calendar    string `json:"calendar,omitempty"`
	CalendarDay int    `json:"calendarDay,omitempty"`
	// CalendarShift is "earlier" or "later" if a run on a day off moves to a working day.
	CalendarShift string `json:"calendarShift,omitempty"`
	StartAt       int64  `json:"startAt,omitempty"`
	EndAt         int64  `json:"endAt,omitempty"`
}

// ScheduleOf returns a task's schedule.
func ScheduleOf(t *Task) Schedule {
	s := Schedule{Cron: t.Cron, EveryMs: t.Every.Milliseconds(), FixedDelayMs: t.FixedDelay.Milliseconds(), At: millis(t.At),
		Timezone: t.Timezone, CalendarDay: t.CalendarDay, CalendarShift: t.CalendarShift.String(),
		StartAt: millis(t.StartAt), EndAt: millis(t.EndAt)}
	if t.Calendar != nil {
		s.Workdays, s.Calendar = true, t.Calendar.Name
	}
	return s
}

// Instants returns up to count of a task's instants that are later than after, whether or not it is enabled. A fixed
// delay has none that can be told without its ledger, and nor has a calendar past its end. zone is for a task that names none.
func Instants(t *Task, zone *time.Location, after int64, count int) []int64 {
	instants := []int64{}
	schedule, err := t.Schedule(zone)
	if err != nil || t.FixedDelay > 0 {
		return instants
	}
	unknown := CalendarEnd(t, zone)
	for at := time.UnixMilli(max(after, millis(t.StartAt)-1)); len(instants) < count; {
		if at = schedule.Next(at); at.IsZero() || (!t.EndAt.IsZero() && at.After(t.EndAt)) || (!unknown.IsZero() && !at.Before(unknown)) {
			break
		}
		instants = append(instants, at.UnixMilli())
	}
	return instants
}

func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}
