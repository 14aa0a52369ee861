package tasklist

import (
	"strings"
	"time"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/pkg/schedule"
)

// readCalendarField reads a calendar's name, a calendar itself, or nothing.
func readCalendarField(d *draft, v value) (err error) {
	d.Calendar, d.calendarName = nil, ""
	switch v.kind {
	case kindList:
		return phrase.Errorf("expected a calendar's name, or its holidays and workdays, but found %s", v.describe())
	case kindMap:
		var problems []Problem
		if d.Calendar, problems = d.calendars.read("", v); len(problems) > 0 {
			return faultAt(problems[0].Line, "calendar: %s", Cause(problems[0]))
		}
	default:
		d.calendarName, err = v.scalar()
	}
	return err
}

func readCalendarDay(d *draft, s string) error {
	digits, fromEnd := strings.CutPrefix(s, "-")
	n, ok := wholeNumber(digits, schedule.MaxNth)
	if s != "" && (!ok || n == 0) {
		return phrase.Errorf("%s is not from 1 to %d, or from -1 (the last working day) to -%[2]d", quote(s), schedule.MaxNth)
	}
	if d.CalendarDay = int(n); fromEnd {
		d.CalendarDay = -d.CalendarDay
	}
	return nil
}

func readCalendarShift(d *draft, s string) error {
	return chooseWord(&d.CalendarShift, s, task.ShiftEarlier, task.ShiftLater)
}

func (d *draft) settleCalendar() {
	if d.calendarName != "" {
		var err error
		if d.Calendar, err = d.calendars.find(d.calendarName); err != nil {
			d.fault(d.lines["calendar"], "%v", err)
		}
	}
	kind := d.scheduleField()
	// A default shift is for the tasks that have a calendar. It must not keep any other to Monday to Friday.
	if d.own["calendarShift"] == 0 && (d.Calendar == nil || d.CalendarDay != 0 || (kind != "cron" && kind != "every")) {
		d.CalendarShift = 0
	}
	if kind == "cron" || kind == "every" {
		if d.CalendarShift != 0 && d.CalendarDay != 0 {
			d.fault(d.own["calendarShift"], "calendarShift cannot be combined with calendarDay, which is always a working day; remove one")
		}
		if day := 24 * time.Hour; d.CalendarShift != 0 && d.Every > 0 && d.Every%day != 0 && day%d.Every != 0 {
			d.fault(d.ownLine("calendarShift", "every"), "calendarShift needs the same times on each day, which every %s does not have; use a cron",
				task.FormatDuration(d.Every))
		}
		return
	}
	var has any = phrase.New("no schedule")
	if kind != "" {
		has = kind
	}
	refuse := func(name string) {
		d.fault(d.ownLine(name, kind, "taskId"), "%s needs cron or every, and this task has %v; %s", name, has, d.howToDrop(name))
	}
	if d.Calendar != nil {
		refuse("calendar")
	}
	if d.CalendarDay != 0 {
		refuse("calendarDay")
	}
	if d.CalendarShift != 0 {
		refuse("calendarShift")
	}
}
