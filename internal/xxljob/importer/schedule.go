package importer

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nacron/nacron/pkg/schedule"
)

func (c *conversion) mapSchedule(e *entry) {
	if e.scheduleType == "NONE" {
		return
	}
	if e.child && !e.running() {
		e.park()
		return
	}
	switch e.scheduleType {
	case "CRON":
		if err := e.mapCron(c.Zone); err != nil {
			e.leave(leftSchedule, err.Error())
		}
	case "FIX_RATE":
		seconds, err := strconv.Atoi(e.scheduleConf)
		if err != nil || seconds < 1 || seconds > maxSeconds {
			e.leave(leftSchedule, fmt.Sprintf("the rate %s is not from 1 to %d seconds", quote(e.scheduleConf), maxSeconds))
		}
		e.task.Every = time.Duration(seconds) * time.Second
	default:
		e.leave(leftSchedule, "schedule_type "+quote(e.scheduleType)+" is unknown")
	}
}

// park takes the schedule from a stopped child. XXL-JOB runs a child whether or not it is stopped, while a disabled
// task is skipped. So what does the same is a task that is enabled and has no schedule.
func (e *entry) park() {
	switch e.scheduleType {
	case "CRON":
		e.parked = "cron: " + quoted(e.scheduleConf)
	case "FIX_RATE":
		e.parked = "every: " + e.scheduleConf + "s"
	default:
		e.parked = e.scheduleType + " " + e.scheduleConf
	}
	e.note(childStopped, "")
}

func (e *entry) mapCron(zone *time.Location) error {
	cron, err := adminCron(e.scheduleConf, false)
	if errors.Is(err, errNoYear) { // people write such a year for a job that they only start by hand
		e.note(cronNever, quote(e.scheduleConf))
		return nil
	} else if err != nil {
		return err
	}
	if e.instants, err = schedule.Cron(cron, zone); err != nil {
		return err
	}
	e.task.Cron = cron
	if recent, _ := adminCron(e.scheduleConf, true); recent != cron {
		e.chooseReading(recent, zone)
	} else if cron != strings.Join(strings.Fields(strings.ToUpper(e.scheduleConf)), " ") {
		e.note(cronMisread, quote(e.scheduleConf)+" becomes "+quote(cron))
	}
	return nil
}

// chooseReading takes what recent admins read, if one of this admin's fire times is on that schedule alone. The tables do
// not tell its version.
func (e *entry) chooseReading(recent string, zone *time.Location) {
	other, err := schedule.Cron(recent, zone)
	for _, fire := range []string{e.lastTime, e.nextTime} {
		if at, ok := instantOf(fire); ok && err == nil && !e.firstFrom(at).Equal(at) && other.Next(at.Add(-time.Second)).Equal(at) {
			e.task.Cron, e.instants = recent, other
		}
	}
	e.note(cronTwoWays, quote(e.scheduleConf)+" is taken as "+quote(e.task.Cron))
}

// checkClocks holds a cron schedule against the next fire time that the admin has worked out, which is the only
// evidence of its zone, and against the changes of the clocks.
func (c *conversion) checkClocks(e *entry, changes []wallSpan) {
	if e.task.Cron == "" {
		return
	}
	if next, ok := instantOf(e.nextTime); ok && e.running() && !e.firstFrom(next).Equal(next) {
		e.note(zoneDoubt, fmt.Sprintf("%s does not fire at %s", quote(e.task.Cron), c.format(next)))
	}
	for _, span := range changes {
		wall, _ := schedule.Cron(e.task.Cron, time.UTC) // it has been parsed before
		if at := wall.Next(span.from.Add(-time.Second)); !at.IsZero() && at.Before(span.to) {
			e.note(daylightSaving, "")
			return
		}
	}
}

// wallSpan is a stretch of times that clocks skip or repeat, written as if they were in UTC.
type wallSpan struct{ from, to time.Time }

// clockChanges returns those of the year from now.
func clockChanges(zone *time.Location, now time.Time) (spans []wallSpan) {
	const step = 15 * time.Minute
	offset := func(at time.Time) time.Duration {
		_, seconds := at.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	for at, end := now.UTC().Truncate(step), now.AddDate(1, 0, 1); at.Before(end); at = at.Add(step) {
		if before, after := offset(at.Add(-step)), offset(at); before != after {
			spans = append(spans, wallSpan{at.Add(min(before, after)), at.Add(max(before, after))})
		}
	}
	return spans
}
