package schedule

import (
	"time"

	"github.com/nacron/nacron/internal/base/phrase"
)

// series is the instants first, first+step and so on up to last, in epoch milliseconds.
type series struct {
	first, step, last int64
}

// Every returns the schedule that fires at first, and then after each interval
// of elapsed time, whatever the clocks do, until the end of 2099. Its zone is
// that of first, which is rounded down to a millisecond.
func Every(interval time.Duration, first time.Time) (Schedule, error) {
	if interval < time.Second || interval%time.Millisecond != 0 {
		return Schedule{}, phrase.Errorf("an interval is at least 1s, in whole milliseconds, and not %s", interval)
	}
	return Schedule{
		series: series{first.UnixMilli(), interval.Milliseconds(), endOfSchedules*1000 - 1},
		zone:   first.Location(),
	}, nil
}

// At returns the schedule that fires once. Its zone is that of instant, which is
// rounded down to a millisecond.
func At(instant time.Time) Schedule {
	return Schedule{series: series{instant.UnixMilli(), 1, instant.UnixMilli()}, zone: instant.Location()}
}

// from returns the earliest instant that is not before ms.
func (s series) from(ms int64) (int64, bool) {
	steps := (max(ms, s.first) - s.first + s.step - 1) / s.step
	at := s.first + steps*s.step
	return at, at <= s.last
}

func (s Schedule) nextInSeries(after time.Time) time.Time {
	if !after.Before(time.UnixMilli(s.series.last)) {
		return time.Time{}
	}
	for at, ok := s.series.from(after.UnixMilli() + 1); ok; {
		instant := time.UnixMilli(at).In(s.zone)
		if s.days == nil {
			return instant
		}
		t := instant.Unix()
		offset := s.offset(t)
		today := midnight(t + offset)
		day, found := s.days.first(today)
		if found && day == today {
			return instant
		}
		// The offset tells when that day starts only until the clocks change.
		_, end := s.period(t)
		if found {
			end = min(end, day-offset)
		} else if end > t+secondsPerDay { // or else the clocks may yet go back to yesterday
			break
		}
		at, ok = s.series.from(end * 1000)
	}
	return time.Time{}
}
