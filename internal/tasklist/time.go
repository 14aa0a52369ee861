package tasklist

import (
	"cmp"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/base/pattern"
	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/task"
)

const (
	day         = 24 * time.Hour
	maxDuration = 366 * day
)

var leadingDays = pattern.Lazy(`^(\d+(?:\.\d+)?)d(.*)$`)

// parseDuration reads Go's syntax, after an optional number of days.
func parseDuration(text string, least time.Duration) (time.Duration, error) {
	if _, bare := jsonNumber(text); bare {
		return 0, phrase.Errorf(`%s has no unit; write %s for seconds or %s for milliseconds`,
			quote(text), quote(text+"s"), quote(text+"ms"))
	}
	days, rest := "0", text
	if m := leadingDays().FindStringSubmatch(text); m != nil {
		days, rest = m[1], cmp.Or(m[2], "0s")
	}
	hoursForDays, daysErr := time.ParseDuration(days + "h")
	d, err := time.ParseDuration(rest)
	if daysErr != nil || err != nil {
		return 0, phrase.Errorf(`%s is not a duration such as "500ms", "30s", "5m", "1h30m" or "7d"`, quote(text))
	}
	total := 24*min(hoursForDays, maxDuration) + min(d, 2*maxDuration)
	switch {
	case d < 0 || total < least || total > maxDuration:
		return 0, phrase.Errorf("%s is not between %s and %s", quote(text), task.FormatDuration(least), task.FormatDuration(maxDuration))
	case total%time.Millisecond != 0:
		return 0, phrase.Errorf("%s is not a whole number of milliseconds", quote(text))
	}
	return total, nil
}

// stamp is a startAt or endAt as it was typed. One without an offset becomes an
// instant only once the task's zone is known, which may be after the defaults.
type stamp struct {
	set, hasOffset, hasClock bool
	// at holds a stamp without an offset as if it were in UTC.
	at time.Time
}

var stampShape = pattern.Lazy(
	`^(\d{4}-\d\d?-\d\d?)(?:(?:[Tt]| +)(\d\d?:\d\d)(:\d\d(?:\.\d+)?)? *(?:([Zz])|([-+]\d\d)(?::?(\d\d))?)?)?$`)

func parseStamp(text string) (stamp, error) {
	if text == "" {
		return stamp{}, nil
	}
	m := stampShape().FindStringSubmatch(strings.ReplaceAll(text, "/", "-"))
	if m == nil {
		return stamp{}, phrase.Errorf(`%s is not a time such as "2027-01-31T09:00:00+08:00"`, quote(text))
	}
	date, clock, seconds, utc, hours, minutes := m[1], m[2], m[3], m[4], m[5], m[6]
	at, err := time.Parse("2006-1-2 15:04:05 -07:00",
		date+" "+cmp.Or(clock, "00:00")+cmp.Or(seconds, ":00")+" "+cmp.Or(hours, "+00")+":"+cmp.Or(minutes, "00"))
	if err != nil {
		return stamp{}, phrase.Errorf("%s is not a date and time that exists", quote(text))
	}
	return stamp{set: true, hasOffset: utc+hours != "", hasClock: clock != "", at: at}, nil
}

// instant returns the stamp in UTC. zone is nil for a task that names none.
func (s stamp) instant(zone *time.Location) (time.Time, error) {
	if !s.set {
		return time.Time{}, nil
	}
	at := s.at
	if !s.hasOffset {
		wall := s.at.Format("2006-01-02T15:04:05")
		if zone == nil {
			return time.Time{}, phrase.Errorf(`%s has no offset; add one, as in "%s+08:00", or give the task a timezone`, wall, wall)
		}
		switch readings := Readings(s.at, zone); len(readings) {
		case 0:
			return time.Time{}, phrase.Errorf("the clocks in %s skip %s; choose another time, or add an offset", zone, wall)
		case 1:
			at = readings[0]
		default:
			return time.Time{}, phrase.Errorf("the clocks in %s show %s twice; write %q or %q",
				zone, wall, readings[0].Format(time.RFC3339), readings[1].Format(time.RFC3339))
		}
	}
	if at = at.UTC(); at.Year() < 1970 || at.Year() > 9999 {
		return time.Time{}, phrase.Errorf("the year is not between 1970 and 9999")
	}
	return at, nil
}

// Readings returns, in order, the instants at which the clocks of zone show what wall shows in UTC.
func Readings(wall time.Time, zone *time.Location) (found []time.Time) {
	for _, near := range []time.Time{wall.Add(-day), wall.Add(day)} {
		_, offset := near.In(zone).Zone()
		at := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, actual := at.Zone(); actual == offset && (found == nil || !found[0].Equal(at)) {
			found = append(found, at)
		}
	}
	return found
}
