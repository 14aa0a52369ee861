package tasklist

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/task"
)

const (
	// Both count every day of a range.
	maxCalendarDates = 4000
	maxListDates     = 1_000_000
)

var calendarKeys = []string{"holidays", "workdays", "validUntil", "name"}

// calendars holds the calendars of one list.
type calendars struct {
	names    []string
	named    map[string]namedCalendar
	problems []Problem
	// shared lets the tasks that spell out the same calendar share it.
	shared map[string]*task.Calendar
	// hints spares a search for each of the tasks that name one missing calendar.
	hints         map[string]string
	dates, faults int
}

type namedCalendar struct {
	calendar        *task.Calendar
	line, faultLine int
}

// readCalendars reads the top-level "calendars". A bad calendar goes to problems, and is no error.
func readCalendars(v value) (*calendars, error) {
	if v.kind != kindMap && v.kind != kindNull {
		return nil, faultAt(v.line, "calendars: expected a name for each calendar, but found %s", v.describe())
	}
	if len(v.items) > 2*maxTasks {
		return nil, faultAt(v.line, "the list has %d calendars; the limit is %d", len(v.items)/2, maxTasks)
	}
	c := &calendars{named: map[string]namedCalendar{}, shared: map[string]*task.Calendar{}, hints: map[string]string{}}
	for key, val := range v.pairs {
		name, err := key.scalar()
		if err = cmp.Or(err, separatingSpace(key)); err == nil {
			_, err = checkName(name)
		}
		if err != nil {
			c.problems = append(c.problems, faultAt(key.line, "a calendar's name: %v", err))
			continue
		}
		calendar, problems := c.read(name, val)
		if first, ok := c.named[name]; ok {
			problems = append(problems, faultAt(key.line, "it is also on line %d; merge the two", first.line))
		}
		entry := namedCalendar{calendar: calendar, line: key.line}
		for _, p := range problems {
			entry.faultLine = cmp.Or(entry.faultLine, p.Line)
			c.problems = append(c.problems, faultAt(p.Line, "calendar %s: %s", quote(name), Cause(p)))
		}
		c.named[name], c.names = entry, append(c.names, name)
	}
	return c, nil
}

// room is how many faults of a calendar are worth finding.
func (c *calendars) room() int {
	if c.faults >= manyProblems {
		return 1
	}
	return maxEntryProblems
}

func (c *calendars) find(name string) (*task.Calendar, error) {
	entry, ok := c.named[name]
	switch {
	case ok && entry.faultLine == 0:
		return entry.calendar, nil
	case ok:
		return nil, phrase.Errorf("calendar %s has a fault, on line %d", quote(name), entry.faultLine)
	}
	if _, ok := c.hints[name]; !ok && len(c.hints) < maxSuggestions {
		c.hints[name] = nearestID(name, c.names)
	}
	if meant := c.hints[name]; meant != "" {
		return nil, phrase.Errorf("unknown calendar %s; did you mean %q?", quote(name), meant)
	}
	return nil, phrase.Errorf(`unknown calendar %s; define it under a list's "calendars", or give its holidays and workdays here`, quote(name))
}

// span is the days from first to last, counted from the epoch.
type span struct{ first, last, line int }

// read returns either a calendar or its faults.
func (c *calendars) read(name string, v value) (*task.Calendar, []Problem) {
	if v.kind != kindMap {
		return nil, []Problem{faultAt(v.line, "expected holidays, workdays or validUntil, but found %s", v.describe())}
	}
	calendar := &task.Calendar{Name: name}
	var problems []Problem
	spans, lines := map[string][]span{}, map[string]int{}
	for key, val := range v.pairs {
		if len(problems) >= c.room() {
			break
		}
		var err error
		switch field := key.text; {
		case key.kind == kindInvalid:
			problems = append(problems, faultAt(key.line, "%v", key.why))
		case strings.HasPrefix(field, "x-"):
		case !slices.Contains(calendarKeys, field):
			problems = append(problems, faultAt(key.line, "unknown key %s%s", quote(field), suggest(field, nearest(field, calendarKeys))))
		case lines[field] != 0:
			err = phrase.Errorf("it is also on line %d; merge the two", lines[field])
		case field == "name":
			if calendar.Name, err = val.scalar(); err == nil {
				_, err = checkLabel(calendar.Name)
			}
		case field == "validUntil":
			calendar.ValidUntil, err = readValidUntil(val)
		default:
			var faults []Problem
			spans[field], faults = readSpans(field, val, c.room()-len(problems))
			problems = append(problems, faults...)
		}
		if lines[key.text] = key.line; err != nil {
			problems = append(problems, faultAt(key.line, "%s: %v", key.text, err))
		}
	}
	if c.faults += len(problems); len(problems) > 0 {
		return nil, problems
	}
	return c.expand(calendar, spans["holidays"], spans["workdays"], v.line)
}

// expand fills in the dates, or returns an equal calendar that has them already.
func (c *calendars) expand(calendar *task.Calendar, holidays, workdays []span, line int) (*task.Calendar, []Problem) {
	key, count := fmt.Appendf(nil, "%q%s", calendar.Name, calendar.ValidUntil), 0
	for _, spans := range [][]span{holidays, workdays} {
		key = append(key, '|')
		for _, s := range spans {
			key, count = fmt.Appendf(key, "%d-%d,", s.first, s.last), count+s.last-s.first+1
		}
	}
	if same := c.shared[string(key)]; same != nil {
		return same, nil
	}
	if count > maxCalendarDates {
		return nil, []Problem{faultAt(line, "it has %d dates; the limit is %d", count, maxCalendarDates)}
	}
	if c.dates += count; c.dates > maxListDates {
		return nil, []Problem{faultAt(line, "the calendars of the list come to more than %d dates", maxListDates)}
	}
	calendar.Holidays, calendar.Workdays = datesOf(holidays), datesOf(workdays)
	for _, s := range workdays {
		for n := s.first; n <= s.last; n++ {
			if _, both := slices.BinarySearch(calendar.Holidays, formatDay(n)); both {
				return nil, []Problem{faultAt(s.line, "%s is in both holidays and workdays", formatDay(n))}
			}
		}
	}
	c.shared[string(key)] = calendar
	return calendar, nil
}

func datesOf(spans []span) (dates []string) {
	for _, s := range spans {
		for n := s.first; n <= s.last; n++ {
			dates = append(dates, formatDay(n))
		}
	}
	slices.Sort(dates)
	return slices.Compact(dates)
}

func formatDay(n int) string {
	return time.Unix(int64(n)*secondsPerDay, 0).UTC().Format(time.DateOnly)
}
