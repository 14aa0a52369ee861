package schedule

import "time"

// Due returns when the run at one of the schedule's instants may start. That is the instant itself, unless [Days.Shift]
// moves it to the same time of day on a working day.
func (s Schedule) Due(instant time.Time) time.Time {
	if s.days == nil || s.days.Shift == 0 || s.zone == nil {
		return instant
	}
	instant = instant.In(s.zone)
	day := s.dateOf(instant)
	landing := s.days.landing(day)
	if landing == day {
		return instant
	}
	return instant.AddDate(0, 0, int((landing-day)/secondsPerDay))
}

// nextShifted keeps one of the dates that land on the same working day: the nearest to that day. So instants come due in
// their order, which lets a dispatcher keep one cursor.
func (s Schedule) nextShifted(after time.Time) time.Time {
	plain := s
	plain.days = nil
	for {
		at := plain.Next(after)
		if at.IsZero() {
			return at
		}
		day := s.dateOf(at)
		landing, dayEnd := s.days.landing(day), s.startOf(day+secondsPerDay).Add(-time.Nanosecond)
		switch {
		case landing == day:
			return at
		case landing < day && s.dateOf(plain.Next(s.startOf(landing).Add(-time.Nanosecond))) == day:
			return at
		case landing > day:
			if nearer := plain.Next(dayEnd); nearer.IsZero() || s.dateOf(nearer) > landing {
				return at
			}
		}
		if after = at; dayEnd.After(at) {
			after = dayEnd
		}
	}
}

// dateOf gives an instant's date in the schedule's zone as a midnight in UTC.
func (s Schedule) dateOf(instant time.Time) int64 {
	return midnight(instant.Unix() + s.offset(instant.Unix()))
}

// startOf returns the first instant of such a date.
func (s Schedule) startOf(day int64) time.Time {
	year, month, date := time.Unix(day, 0).UTC().Date()
	start := time.Date(year, month, date, 0, 0, 0, 0, s.zone)
	if s.dateOf(start) < day { // the clocks skip that midnight
		_, start = start.ZoneBounds()
	}
	return start
}

// landing returns the nearest working day in the direction of Shift, from a day on. The lists are finite, so there is one.
func (d *Days) landing(day int64) int64 {
	working, step := Days{Holidays: d.Holidays, Workdays: d.Workdays}, int64(secondsPerDay)
	if d.Shift < 0 {
		step = -step
	}
	for ; ; day += step {
		date := time.Unix(day, 0).UTC()
		if working.in(date.AddDate(0, 0, 1-date.Day()))>>(date.Day()-1)&1 != 0 {
			return day
		}
	}
}
