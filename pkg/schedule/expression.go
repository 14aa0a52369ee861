package schedule

import (
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/nacron/nacron/internal/base/cronfield"
	"github.com/nacron/nacron/internal/base/phrase"
)

const maxExpressionBytes = 1024

// expression is a parsed cron expression. It knows no zones: its "wall" times
// are what a clock shows, counted in seconds as if the clock were in UTC.
type expression struct {
	times   timesOfDay
	dates   *calendar
	warning string
}

// first returns the earliest matching wall time that is not before from. days may be nil.
func (e *expression) first(from int64, days *Days) (int64, bool) {
	day := midnight(from)
	second, ok := e.times.first(int(from - day))
	if !ok {
		day += secondsPerDay
	}
	date, found := e.dates.first(day)
	if found && days != nil {
		date, found = e.dates.firstOn(days, date)
	}
	if !ok || date != day {
		second, _ = e.times.first(0)
	}
	return date + int64(second), found
}

func parse(text string) (*expression, error) {
	if err := checkCharacters(text); err != nil {
		return nil, err
	}
	fields := strings.Fields(strings.ToUpper(text))
	if len(fields) > 0 && strings.HasPrefix(fields[0], "@") {
		long, ok := cronfield.Shorthands[fields[0]]
		if !ok || len(fields) > 1 {
			return nil, phrase.Errorf("the shorthands are @yearly, @monthly, @weekly, @daily and @hourly, each on its own")
		}
		fields = strings.Fields(long)
	}

	var weekday cronfield.Field
	switch len(fields) {
	case 5:
		if strings.Contains(text, "?") {
			return nil, phrase.Errorf(`five fields are Unix cron, which has no "?"; ` +
				`write all six Quartz fields, seconds first, or use "*"`)
		}
		fields, weekday = append([]string{"0"}, fields...), cronfield.UnixWeekday
		simplifyDays(fields)
	case 6, 7:
		simplifyDays(fields)
		var err error
		if weekday, err = weekdayNumbering(fields); err != nil {
			return nil, err
		}
	default:
		return nil, phrase.Errorf("expected 5 fields (Unix) or 6 or 7 (Quartz, seconds first), "+
			"with spaces between them, but found %d", len(fields))
	}

	times, err := parseTimes(fields[0], fields[1], fields[2])
	if err != nil {
		return nil, err
	}
	dates, err := calendars.get(fmt.Sprint(weekday.Min, fields[3:]), func() (*calendar, error) {
		return parseCalendar(fields[3:], weekday)
	})
	if err != nil {
		return nil, err
	}
	e := &expression{times: times, dates: dates}
	if fields[0] == "*" && (!times.everyMinute() || !times.everyHour()) {
		e.warning = fmt.Sprintf(`cron %q fires every second of each minute that it matches; `+
			`start it with "0" to fire once, or with "0-59" if you mean that`, text)
	}
	return e, nil
}

// simplifyDays takes "*/1" in a day field for "*", as every dialect does.
func simplifyDays(fields []string) {
	for _, i := range []int{3, 5} {
		if fields[i] == "*/1" {
			fields[i] = "*"
		}
	}
}

// checkCharacters names what an input method or a word processor put in place
// of ASCII, since the two look alike in an error message.
func checkCharacters(text string) error {
	for _, r := range text {
		if r <= unicode.MaxASCII || unicode.IsSpace(r) {
			continue
		}
		if narrow := width.LookupRune(r).Narrow(); narrow != 0 && narrow <= unicode.MaxASCII {
			return phrase.Errorf("%q is a full-width character; type %q", string(r), string(narrow))
		}
		return phrase.Errorf("%q (%U) is not an ASCII character; retype it", string(r), r)
	}
	return nil
}

// unrestricted reports whether a day field leaves the choice to the other one.
func unrestricted(text string) bool { return text == "*" || text == "?" }
