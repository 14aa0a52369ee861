package schedule

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// A rule is a random field: its text, and a plain statement of what it matches.
type rule[T any] struct {
	text    string
	matches func(T) bool
}

func either[T any](a, b rule[T]) rule[T] {
	return rule[T]{a.text + "," + b.text, func(v T) bool { return a.matches(v) || b.matches(v) }}
}

func randomNumbers(r *rand.Rand, low, high int) rule[int] {
	size := high - low + 1
	a, b, step := low+r.IntN(size), low+r.IntN(size), 1+r.IntN(size/2)
	switch r.IntN(5) {
	case 0:
		return rule[int]{fmt.Sprintf("%02d", a), func(v int) bool { return v == a }}
	case 1:
		return rule[int]{fmt.Sprintf("%d/%d", a, step), func(v int) bool { return v >= a && (v-a)%step == 0 }}
	case 2:
		return rule[int]{fmt.Sprintf("%d-%d/%d", a, b, step), func(v int) bool {
			distance := (v - a + size) % size
			return distance <= (b-a+size)%size && distance%step == 0
		}}
	case 3:
		return either(randomNumbers(r, low, high), randomNumbers(r, low, high))
	default:
		return rule[int]{"*", func(int) bool { return true }}
	}
}

func monthLength(d time.Time) int {
	return time.Date(d.Year(), d.Month()+1, 0, 0, 0, 0, 0, time.UTC).Day()
}

// isNearestWeekday reports whether d is its month's closest Monday to Friday to target.
func isNearestWeekday(d time.Time, target int) bool {
	if target < 1 || target > monthLength(d) {
		return false
	}
	for _, day := range []int{target, target - 1, target + 1, target - 2, target + 2} {
		c := d.AddDate(0, 0, day-d.Day())
		if c.Month() == d.Month() && c.Weekday() != time.Saturday && c.Weekday() != time.Sunday {
			return day == d.Day()
		}
	}
	return false
}

func randomDay(r *rand.Rand) rule[time.Time] {
	type date = time.Time
	n := []int{0, 1, 27, 28, 29, 30, r.IntN(31)}[r.IntN(7)]
	switch r.IntN(7) {
	case 0:
		return rule[date]{"L", func(d date) bool { return d.Day() == monthLength(d) }}
	case 1:
		return rule[date]{"LW", func(d date) bool { return isNearestWeekday(d, monthLength(d)) }}
	case 2:
		return rule[date]{fmt.Sprintf("L-%d", n), func(d date) bool { return d.Day() == monthLength(d)-n }}
	case 3:
		return rule[date]{fmt.Sprintf("L-%dW", n), func(d date) bool { return isNearestWeekday(d, monthLength(d)-n) }}
	case 4:
		return rule[date]{fmt.Sprintf("%dW", n+1), func(d date) bool { return isNearestWeekday(d, n+1) }}
	case 5:
		return either(randomDay(r), randomDay(r))
	default:
		days := randomNumbers(r, 1, 31)
		return rule[date]{days.text, func(d date) bool { return days.matches(d.Day()) }}
	}
}

func randomWeekday(r *rand.Rand) rule[time.Time] {
	type date = time.Time
	day, week := time.Weekday(r.IntN(7)), 1+r.IntN(5)
	switch r.IntN(4) {
	case 0:
		return rule[date]{fmt.Sprintf("%dL", day+1), func(d date) bool {
			return d.Weekday() == day && d.Day()+7 > monthLength(d)
		}}
	case 1:
		return rule[date]{fmt.Sprintf("%d#%d", day+1, week), func(d date) bool {
			return d.Weekday() == day && (d.Day()+6)/7 == week
		}}
	case 2:
		return either(randomWeekday(r), randomWeekday(r))
	default:
		days := randomNumbers(r, 1, 7)
		return rule[date]{days.text, func(d date) bool { return days.matches(int(d.Weekday()) + 1) }}
	}
}

func TestDatesAgainstBruteForce(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 1500 {
		months, days, layout := randomNumbers(r, 1, 12), randomDay(r), "0 0 12 %s %s ?"
		if r.IntN(3) == 0 {
			days, layout = randomWeekday(r), "0 0 12 ? %[2]s %[1]s"
		}
		expr := fmt.Sprintf(layout, days.text, months.text)
		start := time.Date(2024+r.IntN(60), 1, 1+r.IntN(365), 12, 0, 0, 0, time.UTC)
		compare(t, expr, mustCron(t, expr, "UTC"), start, 24*time.Hour, 800, func(d time.Time) bool {
			return months.matches(int(d.Month())) && days.matches(d)
		})
	}
}

func TestClockChangesAgainstBruteForce(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	names := strings.Fields("America/New_York Europe/Berlin Europe/Dublin America/Santiago America/Havana " +
		"Australia/Lord_Howe Pacific/Chatham Antarctica/Troll Africa/Cairo")
	for range 600 {
		minutes, hours, weekdays := randomNumbers(r, 0, 59), randomNumbers(r, 0, 23), randomNumbers(r, 1, 7)
		expr := fmt.Sprintf("0 %s %s ? * %s", minutes.text, hours.text, weekdays.text)
		s := mustCron(t, expr, names[r.IntN(len(names))])
		matches := func(wall time.Time) bool {
			return minutes.matches(wall.Minute()) && hours.matches(wall.Hour()) && weekdays.matches(int(wall.Weekday())+1)
		}
		elapsed := true
		for h := range 24 {
			elapsed = elapsed && hours.matches(h)
		}
		wallOf := func(at time.Time) time.Time {
			_, offset := at.In(s.zone).Zone()
			return at.UTC().Add(time.Duration(offset) * time.Second)
		}

		_, change := time.Date(2025+r.IntN(30), time.Month(1+r.IntN(12)), 15, 0, 0, 0, 0, s.zone).ZoneBounds()
		start := change.Add(-24 * time.Hour).Truncate(time.Minute)
		latest := wallOf(start)
		compare(t, expr, s, start, time.Minute, 48*60, func(at time.Time) bool {
			if elapsed {
				return matches(wallOf(at))
			}
			// Fire if the clock has reached or passed a matching time for the first time.
			due := false
			for latest.Before(wallOf(at)) {
				latest = latest.Add(time.Minute)
				due = due || matches(latest)
			}
			return due
		})
	}
}

// compare walks n steps from start, and demands that s fires exactly where due
// says: asked from the previous fire, and from points in between.
func compare(t *testing.T, expr string, s Schedule, start time.Time, step time.Duration, n int, due func(time.Time) bool) {
	t.Helper()
	next := s.Next(start)
	for i := 1; i <= n; i++ {
		at := start.Add(time.Duration(i) * step)
		want := due(at)
		if got := !next.IsZero() && !next.After(at); got != want || (got && !next.Equal(at)) {
			t.Fatalf("%q in %s: due at %s is %v, but Next gave %s", expr, s.zone, at, want, next)
		}
		if want {
			next = s.Next(at)
		} else if i%37 == 0 && !s.Next(at).Equal(next) {
			t.Fatalf("%q in %s: Next(%s) = %s, want %s", expr, s.zone, at, s.Next(at), next)
		}
	}
}
