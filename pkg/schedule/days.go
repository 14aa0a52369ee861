package schedule

import (
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/base/cronfield"
)

// MaxNth is how far Days.Nth counts from either end of a month.
const MaxNth = 31

// Days is a set of working days: Monday to Friday, less Holidays, plus Workdays.
type Days struct {
	// Holidays and Workdays are sorted dates like 2027-01-31. They are neither
	// copied nor checked, so that any number of schedules can share them.
	Holidays, Workdays []string
	// Nth, unless it is 0, keeps only the nth working day of each month, where -1
	// is the last. A month with too few has none.
	Nth int
	// Shift, unless it is 0, keeps the fire times on other days too, and moves their runs to the nearest working day: an
	// earlier one if it is negative, and otherwise a later one. Nth then does not count. Of the dates that land on one
	// working day, only the nearest has instants. See [Schedule.Due].
	Shift int
}

// On returns s, kept to the days by the dates of its zone.
//
// For a cron expression the days are one more date field, so a time that the
// clocks skip counts for the date that it would have had.
func (s Schedule) On(days Days) Schedule {
	s.days = &days
	return s
}

// first returns the earliest midnight of the days that is not before the midnight day.
func (d *Days) first(day int64) (int64, bool) {
	for day < endOfSchedules {
		date := time.Unix(day, 0).UTC()
		passed := date.Day() - 1
		month := date.AddDate(0, 0, -passed)
		if left := d.in(month) >> passed; left != 0 {
			return day + int64(bits.TrailingZeros32(left))*secondsPerDay, true
		}
		day = month.AddDate(0, 1, 0).Unix()
	}
	return 0, false
}

// in returns a bit for each of the days in the month that starts at month. The lowest is the 1st.
func (d *Days) in(month time.Time) uint32 {
	const sixWeeksFromSunday = 0b0111110_0111110_0111110_0111110_0111110_0111110
	set := uint32(uint64(sixWeeksFromSunday) >> month.Weekday())
	if len(d.Holidays)+len(d.Workdays) > 0 {
		prefix := month.Format("2006-01-")
		set = set&^listedDays(d.Holidays, prefix) | listedDays(d.Workdays, prefix)
	}
	set &= 1<<month.AddDate(0, 1, -1).Day() - 1
	if d.Nth == 0 {
		return set
	}
	before := d.Nth - 1
	if d.Nth < 0 {
		before = bits.OnesCount32(set) + d.Nth
	}
	if before < 0 {
		return 0
	}
	for range min(before, MaxNth) {
		set &= set - 1
	}
	return set & -set
}

func listedDays(dates []string, month string) (set uint32) {
	i, _ := slices.BinarySearch(dates, month)
	for _, date := range dates[i:] {
		day, ok := strings.CutPrefix(date, month)
		if !ok {
			break
		}
		if n, ok := cronfield.Number(day); ok && n > 0 {
			set |= 1 << (n - 1)
		}
	}
	return set
}

// plainFrom returns a midnight from which the lists no longer change any month.
func (d *Days) plainFrom() int64 {
	last := "1970-01-01"
	for _, dates := range [][]string{d.Holidays, d.Workdays} {
		if len(dates) > 0 {
			last = max(last, dates[len(dates)-1])
		}
	}
	date, err := time.Parse(time.DateOnly, last)
	if err != nil {
		return endOfSchedules
	}
	return date.Unix() + 31*secondsPerDay
}

// firstOn returns the earliest midnight of both c and days that is not before the midnight day.
func (c *calendar) firstOn(days *Days, day int64) (int64, bool) {
	// A pair such as "on Saturdays" and "on working days" takes milliseconds to
	// rule out until 2099, so that is done once and not in every search.
	meets, known := c.meetsPlainDays.Load(days.Nth)
	if !known {
		_, meets = c.search(&Days{Nth: days.Nth}, 0, endOfSchedules)
		c.meetsPlainDays.Store(days.Nth, meets)
	}
	if meets == true {
		return c.search(days, day, endOfSchedules)
	}
	return c.search(days, day, days.plainFrom())
}

func (c *calendar) search(days *Days, day, end int64) (int64, bool) {
	for day < end {
		date, ok := c.first(day)
		if ok {
			day, ok = days.first(date)
		}
		if !ok || day == date {
			return day, ok
		}
	}
	return 0, false
}
