package tasklist

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/base/pattern"
	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/pkg/schedule"
)

// What is here is for a person who is checking a list. A dispatcher does not log it, since the schedules are valid.

var (
	weekdayWords = []*phrase.Phrase{phrase.New("Sunday"), phrase.New("Monday"), phrase.New("Tuesday"), phrase.New("Wednesday"),
		phrase.New("Thursday"), phrase.New("Friday"), phrase.New("Saturday")}
	// weekdayNumber passes over a step, and the week after "#".
	weekdayNumber = pattern.Lazy(`(^|[,-])(\d+)`)
)

// WeekdayNote names the days that a task's cron gives as numbers, or is nil. The dialects count them from different days.
func WeekdayNote(t *task.Task) error {
	parts := strings.Fields(t.Cron)
	if len(parts) < 5 {
		return nil
	}
	unix := len(parts) == 5
	if unix {
		parts = append([]string{"0"}, parts...)
	}
	text, sunday := parts[5], 0
	numbers := weekdayNumber().FindAllStringSubmatch(text, -1)
	if numbers == nil {
		return nil
	}
	if !unix && parts[3] == "?" {
		sunday = 1
	}
	if isEveryDay(parts[3], text, unix) {
		return phrase.Errorf("weekday %q is every day", text)
	}
	var days *phrase.Phrase
	var seen []int
	named := weekdayNumber().ReplaceAllStringFunc(text, func(match string) string {
		digits := strings.TrimLeft(match, ",-")
		n, _ := strconv.Atoi(digits) // the parser has accepted it
		day := (n - sunday + 7) % 7
		if !slices.Contains(seen, n) {
			meaning := phrase.New("%d is %v", n, weekdayWords[day])
			if days != nil {
				meaning = phrase.New("%v, and %v", days, meaning)
			}
			days, seen = meaning, append(seen, n)
		}
		return strings.TrimSuffix(match, digits) + strings.ToUpper(time.Weekday(day).String()[:3])
	})
	if sunday == 0 {
		return phrase.Errorf("in weekday %q, %v", text, days)
	}
	return phrase.Errorf("in weekday %q, %v, as in Quartz and XXL-JOB; Spring reads such a number as the day after. Write %q to leave no doubt",
		text, days, named)
}

func isEveryDay(dayOfMonth, weekday string, unix bool) bool {
	expression := "0 0 " + dayOfMonth + " * " + weekday
	if !unix {
		expression = "0 " + expression
	}
	s, _ := schedule.Cron(expression, time.UTC) // its fields have been accepted
	at := time.Unix(0, 0)
	for range 7 {
		if at = at.Add(day); !s.Next(at.Add(-time.Second)).Equal(at) {
			return false
		}
	}
	return true
}

// MidnightWarning is for an "every" that looks as if it kept to the task's midnight, and keeps to that of UTC. It is
// otherwise nil. now gives the zone for a task that names none.
func MidnightWarning(t *task.Task, now time.Time) error {
	if t.Every == 0 || !t.StartAt.IsZero() || (t.Every%day != 0 && day%t.Every != 0) {
		return nil
	}
	now = now.In(task.ZoneOf(t, now.Location()))
	_, seconds := now.Zone()
	period := min(t.Every, day)
	first := (time.Duration(seconds)*time.Second + day) % period
	if first == 0 {
		return nil
	}
	// A startAt in the past would have runs caught up.
	spelling := "startAt: " + time.Date(now.Year(), now.Month(), now.Day()+1, 0, 0, 0, 0, now.Location()).Format(time.RFC3339)
	switch {
	case t.Every == day:
		spelling = `cron: "0 0 0 * * ?"`
	case t.Every < day && t.Every%time.Hour == 0:
		spelling = fmt.Sprintf(`cron: "0 0 0/%d * * ?"`, t.Every/time.Hour)
	}
	clock := strings.TrimSuffix(time.Time{}.Add(first).Format(time.TimeOnly), ":00")
	place := now.Location().String()
	if now.Location() == time.Local {
		place = now.Format("UTC-07:00")
	}
	interval := task.FormatDuration(t.Every)
	if t.Every == day {
		interval = "1d"
	}
	return phrase.Errorf("every: %s counts from midnight UTC, so it fires at %s in %s, and not at 00:00; for local midnight, write %s",
		interval, clock, place, spelling)
}
