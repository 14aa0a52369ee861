// Package schedule owns the instants at which a task fires: cron expressions,
// intervals, working days, time zones and the daylight-saving rule.
//
// It reads no clock, and of this module imports only internal/base.
package schedule

import (
	"time"

	"github.com/nacron/nacron/internal/base/cronfield"
	"github.com/nacron/nacron/internal/base/phrase"
)

const secondsPerDay = 24 * 60 * 60

// Schedule is a series of instants, each a whole millisecond. It is immutable,
// safe for concurrent use and cheap to copy. The zero Schedule never fires.
type Schedule struct {
	// A schedule has either expr or series.
	expr   *expression
	series series
	zone   *time.Location
	// days is nil for all days.
	days *Days
}

// Cron returns the schedule of a cron expression on the wall clock of zone.
//
// Six or seven fields are Quartz: second, minute, hour, day of month, month,
// weekday (1 is Sunday) and year, with L, W and #. Five fields are Unix: they
// start at the minute, and both 0 and 7 are Sunday. @yearly, @monthly, @weekly,
// @daily and @hourly work too. An expression that Quartz, Spring and Unix would
// read in different ways is refused, and the error names the spelling to use.
// Schedules span the years 1970 to 2099.
func Cron(expr string, zone *time.Location) (Schedule, error) {
	if zone == nil {
		return Schedule{}, phrase.Errorf("a cron schedule needs a time zone")
	}
	if len(expr) > maxExpressionBytes {
		return Schedule{}, phrase.Errorf("cron has %d bytes; the limit is %d", len(expr), maxExpressionBytes)
	}
	parsed, err := expressions.get(expr, func() (*expression, error) { return parse(expr) })
	if err != nil {
		return Schedule{}, phrase.Errorf("cron %q: %w", expr, err)
	}
	return Schedule{expr: parsed, zone: zone}, nil
}

// Next returns the first instant strictly later than after, in the schedule's
// zone, or the zero Time if there is none.
//
// Where the clocks change, a cron expression that covers all 24 hours follows
// elapsed time: it fires in both passes of a repeated hour, and adds nothing for
// a skipped one. Any other fires on the first pass only, and its times inside a
// skipped hour become one fire at the moment the clocks jump.
func (s Schedule) Next(after time.Time) time.Time {
	if s.days != nil && s.days.Shift != 0 {
		return s.nextShifted(after)
	}
	if s.series.step != 0 {
		return s.nextInSeries(after)
	}
	if s.expr == nil || s.expr.dates.never || after.Year() > cronfield.LastYear+1 {
		return time.Time{}
	}
	elapsed := s.expr.times.everyHour()

	// Each round searches from t to the end of a period with one UTC offset.
	for t := max(after.Unix()+1, -secondsPerDay); ; {
		offset := s.offset(t)
		start, end := s.period(t)
		from := t + offset
		if !elapsed {
			if before := s.offset(t - 1); before < offset {
				if wall, ok := s.expr.first(t+before, s.days); ok && wall < from {
					return time.Unix(t, 0).In(s.zone)
				}
			}
			// Wall times that the previous period showed have had their turn.
			from = max(from, start+s.offset(start-1))
		}
		wall, ok := s.expr.first(from, s.days)
		if ok && wall-offset < end {
			return time.Unix(wall-offset, 0).In(s.zone)
		}
		// Clocks that go back within a day can still return to a last wall time.
		switch {
		case end <= t+secondsPerDay:
			t = end
		case ok: // No offset brings wall as much as two days forward.
			t = max(end, wall-2*secondsPerDay)
		default:
			return time.Time{}
		}
	}
}

// DependsOnZone reports whether the choice of zone changes the instants. Real
// zones differ by multiples of 15 minutes, so "every five minutes" is the same
// everywhere, and "on the hour" is not. Working days begin and end by the zone.
func (s Schedule) DependsOnZone() bool {
	if s.series.step != 0 {
		return s.days != nil
	}
	if s.expr == nil || s.expr.dates.never {
		return false
	}
	return s.days != nil || !s.expr.dates.everyDay || !s.expr.times.repeatsEachQuarterHour()
}

// Warnings describes what is valid in the schedule but probably not meant.
func (s Schedule) Warnings() []string {
	if s.expr == nil || s.expr.warning == "" {
		return nil
	}
	return []string{s.expr.warning}
}

func (s Schedule) offset(t int64) int64 {
	_, offset := time.Unix(t, 0).In(s.zone).Zone()
	return int64(offset)
}

// period returns bounds with start <= t < end, between which the zone's offset
// does not change.
func (s Schedule) period(t int64) (start, end int64) {
	from, to := time.Unix(t, 0).In(s.zone).ZoneBounds()
	switch {
	case to.IsZero():
		return from.Unix(), 1 << 62
	case to.Unix() <= t:
		// Past its table of transitions, ZoneBounds ends every year after 365
		// days. Clocks do not change on a leap year's last day.
		return from.Unix(), midnight(t) + secondsPerDay
	default:
		return from.Unix(), to.Unix()
	}
}

// midnight rounds seconds since the epoch down to a whole day.
func midnight(t int64) int64 {
	return t - (t%secondsPerDay+secondsPerDay)%secondsPerDay
}
