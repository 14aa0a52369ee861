package schedule

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorhill/cronexpr"

	"github.com/nacron/nacron/internal/base/cronfield"
	"github.com/nacron/nacron/internal/base/phrase"
)

var endOfSchedules = time.Date(cronfield.LastYear+1, 1, 1, 0, 0, 0, 0, time.UTC).Unix()

// calendar holds the date fields of an expression, and finds dates with cronexpr.
//
// That library numbers weekdays as Unix does, reads a wrapped range as empty,
// misreads leading zeros and can loop where clocks change. So it is given only
// checked lists of single values, and only midnights in UTC.
type calendar struct {
	// listed matches the days that cronexpr can express. It may be nil.
	listed *cronexpr.Expression
	// fromEnd holds the L-n terms, which it cannot. They apply in the months
	// that anyDay matches.
	fromEnd []dayFromEnd
	anyDay  *cronexpr.Expression

	everyDay, never bool
	// meetsPlainDays tells, by Days.Nth, whether any date is one of the Days that have no lists.
	meetsPlainDays sync.Map
	// lastFound spares most searches, since the tasks that share a calendar ask about the same day.
	lastFound atomic.Pointer[found]
}

// found says that date is the first match that is not before from.
type found struct{ from, date int64 }

// dayFromEnd is the term L-n, or with nearestWeekday L-nW.
type dayFromEnd struct {
	n              int
	nearestWeekday bool
}

// parseCalendar reads the day of month, month, weekday and optional year.
func parseCalendar(fields []string, weekday cronfield.Field) (*calendar, error) {
	c := &calendar{}
	days, weekdays := []string{"*"}, []string{"*"}
	var err error
	if !unrestricted(fields[0]) {
		if days, c.fromEnd, err = parseDays(fields[0]); err != nil {
			return nil, err
		}
	}
	months, err := spellOut(cronfield.Month, fields[1])
	if err != nil {
		return nil, err
	}
	if !unrestricted(fields[2]) {
		if weekdays, err = parseWeekdays(fields[2], weekday); err != nil {
			return nil, err
		}
		if !unrestricted(fields[0]) {
			return nil, phrase.Errorf(`the day of month and the weekday are both set, which is "both" in Spring ` +
				`and "either" in Unix; put "*" in one of them, or write two tasks`)
		}
		if len(weekdays) >= 7 && slices.Equal(weekdays[:7], cronfield.WeekdayNames) {
			weekdays = []string{"*"}
		}
	}
	years := "*"
	if len(fields) > 3 {
		if years, err = spellOut(cronfield.Year, fields[3]); err != nil {
			return nil, err
		}
	}

	compile := func(days []string) (*cronexpr.Expression, error) {
		return cronexpr.Parse(strings.Join([]string{
			"0 0 0", strings.Join(days, ","), months, strings.Join(weekdays, ","), years,
		}, " "))
	}
	if len(days) > 0 {
		if c.listed, err = compile(days); err != nil {
			return nil, err
		}
		c.everyDay = days[0] == "*" && months == "*" && weekdays[0] == "*" && years == "*"
	}
	if len(c.fromEnd) > 0 {
		if c.anyDay, err = compile([]string{"*"}); err != nil {
			return nil, err
		}
	}
	_, fires := c.first(0)
	c.never = !fires
	return c, nil
}

// spellOut returns a plain field as "*" or as a list of numbers.
func spellOut(f cronfield.Field, text string) (string, error) {
	values, err := f.List(text)
	if len(values) > f.Max-f.Min {
		return "*", nil
	}
	terms := make([]string, len(values))
	for i, v := range values {
		terms[i] = strconv.Itoa(v)
	}
	return strings.Join(terms, ","), err
}

// parseDays splits a day-of-month field into cronexpr's terms and our own.
func parseDays(text string) (listed []string, fromEnd []dayFromEnd, err error) {
	var plain []string
	for term := range strings.SplitSeq(text, ",") {
		day, nearest := strings.CutSuffix(term, "W")
		switch {
		case day == "L":
			listed = append(listed, term)
		case strings.HasPrefix(day, "L-"):
			n, ok := cronfield.Number(day[2:])
			if !ok || n > 30 {
				return nil, nil, phrase.Errorf(`day of month %q needs 0 to 30 days after the "L-"`, term)
			}
			fromEnd = append(fromEnd, dayFromEnd{n, nearest})
		case nearest:
			v, err := cronfield.Day.Value(day)
			if err != nil {
				return nil, nil, phrase.Errorf(`day of month %q needs one day of 1 to 31 before the "W"`, term)
			}
			listed = append(listed, strconv.Itoa(v)+"W")
		default:
			plain = append(plain, term)
		}
	}
	if len(plain) > 0 {
		numbers, err := spellOut(cronfield.Day, strings.Join(plain, ","))
		if err != nil || numbers == "*" {
			return []string{numbers}, nil, err
		}
		listed = append(listed, numbers)
	}
	return listed, fromEnd, nil
}

// first returns the earliest matching midnight that is not before the midnight day.
func (c *calendar) first(day int64) (int64, bool) {
	day = max(day, 0)
	if c.everyDay {
		return day, day < endOfSchedules
	}
	if last := c.lastFound.Load(); last != nil && last.from <= day && day <= last.date {
		return last.date, true
	}
	from := time.Unix(day, 0).UTC()
	date := firstDate(c.listed, from)
	if other := c.firstFromEnd(from); date.IsZero() || (!other.IsZero() && other.Before(date)) {
		date = other
	}
	if !date.IsZero() {
		c.lastFound.Store(&found{day, date.Unix()})
	}
	return date.Unix(), !date.IsZero()
}

func (c *calendar) firstFromEnd(from time.Time) time.Time {
	for {
		if from = firstDate(c.anyDay, from); from.IsZero() {
			return from
		}
		last := time.Date(from.Year(), from.Month()+1, 0, 0, 0, 0, 0, time.UTC)
		best := last.Day() + 1
		for _, term := range c.fromEnd {
			if day := term.in(last); day >= from.Day() {
				best = min(best, day)
			}
		}
		from = from.AddDate(0, 0, best-from.Day())
		if best <= last.Day() {
			return from
		}
	}
}

// in returns the term's day in the month that ends on last, or 0 if the month
// is too short. The nearest weekday never leaves the month.
func (d dayFromEnd) in(last time.Time) int {
	day := max(last.Day()-d.n, 0)
	if day == 0 || !d.nearestWeekday {
		return day
	}
	switch weekday := last.AddDate(0, 0, -d.n).Weekday(); {
	case weekday == time.Saturday && day == 1:
		return 3
	case weekday == time.Saturday:
		return day - 1
	case weekday == time.Sunday && d.n == 0:
		return day - 2
	case weekday == time.Sunday:
		return day + 1
	default:
		return day
	}
}

func firstDate(e *cronexpr.Expression, from time.Time) time.Time {
	if e == nil {
		return time.Time{}
	}
	scratch := *e // Next writes to its receiver.
	return scratch.Next(from.Add(-time.Second))
}
