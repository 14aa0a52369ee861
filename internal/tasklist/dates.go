package tasklist

import (
	"strings"

	"github.com/nacron/nacron/internal/base/phrase"
)

const (
	secondsPerDay = 24 * 60 * 60
	// maxRangeDays is low enough to catch a slip in the year.
	maxRangeDays = 365
)

// parseDay returns a date as days from the epoch.
func parseDay(text string) (int, error) {
	text = strings.TrimSpace(text)
	s, err := parseStamp(text)
	if err != nil || !s.set || s.hasClock || s.at.Year() < 1970 {
		return 0, phrase.Errorf(`%s is not a date that exists, from 1970 on, such as "2027-01-31"`, quote(text))
	}
	return int(s.at.Unix() / secondsPerDay), nil
}

func readValidUntil(v value) (string, error) {
	text, err := v.scalar()
	if err != nil || text == "" {
		return "", err
	}
	n, err := parseDay(text)
	return formatDay(n), err
}

// readSpans reads a list of dates and ranges of dates.
func readSpans(field string, v value, maxProblems int) (spans []span, problems []Problem) {
	if v.kind != kindList && v.kind != kindNull {
		return nil, []Problem{faultAt(v.line, "%s: expected a list such as [2027-01-01, 2027-02-06..2027-02-12], but found %s", field, v.describe())}
	}
	if len(v.items) > maxCalendarDates {
		return nil, []Problem{faultAt(v.line, "%s: it has %d dates; the limit is %d", field, len(v.items), maxCalendarDates)}
	}
	for _, item := range v.items {
		if len(problems) == maxProblems {
			break
		}
		if s, err := readSpan(item); err != nil {
			problems = append(problems, faultAt(item.line, "%s: %v", field, err))
		} else {
			spans = append(spans, s)
		}
	}
	return spans, problems
}

func readSpan(v value) (s span, err error) {
	text, err := v.scalar()
	if err != nil {
		return s, err
	}
	first, last, ranged := strings.Cut(text, "..")
	s.line = v.line
	if s.first, err = parseDay(first); err != nil {
		return s, phrase.Errorf(`%w; a range is like "2027-02-06..2027-02-12"`, err)
	}
	if s.last = s.first; ranged {
		s.last, err = parseDay(last)
	}
	switch {
	case err != nil:
		return s, err
	case s.last < s.first:
		return s, phrase.Errorf("%s ends before it starts", quote(text))
	case s.last-s.first >= maxRangeDays:
		return s, phrase.Errorf("%s is longer than %d days; check its years, or split it", quote(text), maxRangeDays)
	}
	return s, nil
}
