package tasklist

import (
	"slices"
	"time"

	"github.com/nacron/nacron/internal/base/phrase"
)

var scheduleFields = []string{"cron", "every", "fixedDelay", "at"}

func readAt(d *draft, s string) (err error) {
	switch d.at, err = parseStamp(s); {
	case err != nil:
		return err
	case !d.at.set:
		return phrase.Errorf("it is empty; give a time, or remove the field")
	case !d.at.hasClock:
		return phrase.Errorf("%s has no time of day; add one, as in %s", quote(s), quote(d.at.at.Format(time.DateOnly)+"T09:00:00"))
	case d.at.at.Nanosecond()%1e6 != 0:
		return phrase.Errorf("%s is finer than a millisecond", quote(s))
	}
	return nil
}

// keepOwnSchedule lets a schedule that was just read replace one of another kind from the defaults.
func (d *draft) keepOwnSchedule() {
	var own []string
	line := 0
	for _, name := range scheduleFields {
		if d.own[name] != 0 {
			own, line = append(own, name), max(line, d.own[name])
		}
	}
	if len(own) > 1 {
		var names any = own[0]
		for _, name := range own[1:] {
			names = phrase.New("%v and %v", names, name)
		}
		d.fault(line, "%v cannot be combined; a task has at most one schedule", names)
		d.broken = append(d.broken, own...)
	}
	for _, name := range scheduleFields {
		if len(own) == 0 || slices.Contains(own, name) {
			continue
		}
		delete(d.lines, name)
		switch name {
		case "cron":
			d.cron = cronLine{}
		case "every":
			d.Every = 0
		case "fixedDelay":
			d.FixedDelay = 0
		case "at":
			d.at = stamp{}
		}
	}
}

// scheduleField names the field that gives the task its schedule, or is empty.
func (d *draft) scheduleField() string {
	for _, name := range scheduleFields {
		if d.lines[name] != 0 {
			return name
		}
	}
	return ""
}

func (d *draft) settleInstants() {
	settle := func(name string, s stamp) time.Time {
		if !d.read(name) || (!s.hasOffset && !d.read("timezone")) {
			return time.Time{}
		}
		at, err := s.instant(d.zone())
		if err != nil {
			d.fault(d.lines[name], "%s: %v", name, err)
		}
		return at
	}
	d.StartAt, d.EndAt, d.At = settle("startAt", d.start), settle("endAt", d.end), settle("at", d.at)
	if !d.EndAt.IsZero() && d.EndAt.Before(d.StartAt) {
		d.fault(d.lines["endAt"], "endAt is before startAt")
	}
	if d.Every != 0 && d.StartAt.Nanosecond()%1e6 != 0 {
		d.fault(d.lines["startAt"], "startAt is the first run of every, so it cannot be finer than a millisecond")
	}
}

func (d *draft) warnAboutSchedule() {
	if !d.Scheduled() || d.FixedDelay != 0 {
		return
	}
	what, line := phrase.New("%s", d.scheduleField()), d.lines[d.scheduleField()]
	if d.Cron != "" {
		what = phrase.New("cron %q", d.Cron)
	}
	if d.CalendarShift == 0 && (d.Calendar != nil || d.CalendarDay != 0) {
		what = phrase.New("%v on its working days", what)
	}
	s, _ := d.Schedule(time.UTC) // Its fields were checked as they were read.
	if len(s.Warnings()) > 0 {   // This is its one warning, which it has only in English.
		d.warn(line, `cron %q fires every second of each minute that it matches; start it with "0" to fire once, or with "0-59" if you mean that`, d.Cron)
	}
	if d.Timezone == "" && s.DependsOnZone() {
		d.warn(line, "%s will follow the dispatcher's time zone; set timezone, here or in defaults", what)
		if !d.StartAt.IsZero() || !d.EndAt.IsZero() || d.Every != 0 {
			return // Whether it ever fires is not known here.
		}
	}
	if s.Next(time.Time{}).IsZero() {
		d.warn(line, "%s can never fire: no date matches it", what)
	} else if first := s.Next(d.StartAt.Add(-1)); first.IsZero() || (!d.EndAt.IsZero() && first.After(d.EndAt)) {
		d.warn(line, "%s can never fire between startAt and endAt", what)
	}
}
