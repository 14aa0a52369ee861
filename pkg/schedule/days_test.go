package schedule

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func mustEvery(t testing.TB, interval time.Duration, first time.Time, zoneName string) Schedule {
	t.Helper()
	zone, err := Zone(zoneName)
	if err != nil {
		t.Fatal(err)
	}
	s, err := Every(interval, first.In(zone))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestIntervalsAndDays(t *testing.T) {
	epoch, saturday := time.Unix(0, 0), time.Date(2027, 3, 27, 12, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		s    Schedule
		want string
	}{
		"every follows elapsed time": {mustEvery(t, 24*time.Hour, saturday, "Europe/Berlin"), "2027-03-27T13:00:00+01:00,2027-03-28T14:00:00+02:00"},
		"at fires once":              {At(saturday), "2027-03-27T12:00:00Z"},
		"at is past":                 {At(epoch), "never"},
		"the first working day": {mustCron(t, "* * * * * ?", "Europe/Berlin").On(Days{Nth: 1}),
			"2027-04-01T00:00:00+02:00,2027-04-01T00:00:01+02:00"},
		"a skipped time keeps its date": {mustCron(t, "0 30 23 * * ?", "America/Nuuk").On(Days{Workdays: []string{"2027-03-27"}}),
			"2027-03-28T00:00:00-01:00,2027-03-29T23:30:00-01:00"},
		"one working Saturday":       {mustCron(t, "0 9 * * SAT", "UTC").On(Days{Workdays: []string{"2098-01-04"}}), "2098-01-04T09:00:00Z"},
		"no working Saturday":        {mustCron(t, "0 9 * * SAT", "Europe/Berlin").On(Days{}), "never"},
		"weekly on a Saturday":       {mustEvery(t, 7*24*time.Hour, saturday, "Europe/Berlin").On(Days{}), "never"},
		"no month is so long":        {mustCron(t, "* * * * * ?", "Europe/Berlin").On(Days{Nth: 24}), "never"},
		"no month is so long, every": {mustEvery(t, time.Second, epoch, "UTC").On(Days{Nth: -31}), "never"},
	} {
		if got := fires(t, c.s, "2027-03-27T06:00:00Z", 2); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
	s := mustEvery(t, 1500*time.Millisecond, epoch, "UTC")
	for after, want := range map[time.Duration]int64{-time.Hour: 0, -1: 0, 0: 1500, 1500*time.Millisecond - 1: 1500} {
		if got := s.Next(epoch.Add(after)).UnixMilli(); got != want {
			t.Errorf("after %s: got %d, want %d", after, got, want)
		}
	}
	if _, err := Every(time.Second-time.Millisecond, epoch); err == nil {
		t.Error("an interval under a second was taken")
	}
}

func TestOnlyDaysTieAnIntervalToItsZone(t *testing.T) {
	for _, s := range []Schedule{mustEvery(t, time.Hour, time.Unix(0, 0), "UTC"), At(time.Unix(0, 0)), mustCron(t, "* * * * *", "UTC")} {
		if s.DependsOnZone() || !s.On(Days{}).DependsOnZone() {
			t.Errorf("wrong for %+v", s)
		}
	}
}

// naiveDays lists the dates of d in three years around year, by counting.
func naiveDays(d Days, year int) map[string]bool {
	set := map[string]bool{}
	for month := range 36 {
		var working []string
		first := time.Date(year-1, time.Month(month+1), 1, 0, 0, 0, 0, time.UTC)
		for day := first; day.Month() == first.Month(); day = day.AddDate(0, 0, 1) {
			date, weekend := day.Format(time.DateOnly), day.Weekday() == time.Saturday || day.Weekday() == time.Sunday
			if slices.Contains(d.Workdays, date) || (!weekend && !slices.Contains(d.Holidays, date)) {
				working = append(working, date)
			}
		}
		for i, date := range working {
			set[date] = d.Nth == 0 || d.Nth == i+1 || d.Nth == i-len(working)
		}
	}
	return set
}

func TestDaysAgainstBruteForce(t *testing.T) {
	// These change their clocks at midnight, across it, by half an hour and by a whole day.
	zones := []string{"Asia/Shanghai", "Europe/Berlin", "America/Santiago", "America/Havana", "America/St_Johns", "Australia/Lord_Howe", "Pacific/Apia"}
	exprs := []string{"0 0/20 * * * ?", "0 0 0 * * ?", "0 30 2,23 * * ?", "0 0 9 ? * SAT,SUN", "0 0 12 1-10,L * ?"}
	fired := 0
	for seed := range uint64(400) {
		r := rand.New(rand.NewPCG(seed, 5))
		zone, year := zones[r.IntN(len(zones))], []int{2009, 2011, 2027, 2028}[r.IntN(4)]
		start := time.Date(year, 1, 1, 0, 0, r.IntN(365*secondsPerDay), 0, time.UTC)
		end := start.AddDate(0, 4, 0)
		var days Days
		if r.IntN(2) == 0 {
			days.Nth = r.IntN(53) - 26
		}
		for day, odds := start.AddDate(0, -1, 0), 2+r.IntN(12); day.Before(end); day = day.AddDate(0, 0, 1) {
			switch r.IntN(odds) {
			case 0:
				days.Holidays = append(days.Holidays, day.Format(time.DateOnly))
			case 1:
				days.Workdays = append(days.Workdays, day.Format(time.DateOnly))
			}
		}

		name := exprs[r.IntN(len(exprs))]
		s := mustCron(t, name, zone)
		plain := s.Next
		// The skipped day of Apia is left to intervals: cron moves its times to another date.
		if zone == "Pacific/Apia" || r.IntN(2) == 0 {
			step := time.Duration(10+r.IntN([]int{50, 5000}[r.IntN(2)]))*time.Minute + time.Duration(r.IntN(1000))*time.Millisecond
			s, name = mustEvery(t, step, start, zone), fmt.Sprint("every ", step)
			plain = func(after time.Time) time.Time { return after.Add(step).In(s.zone) }
		}
		kept, due, got := s.On(days), naiveDays(days, year), start
		for at := plain(start); at.Before(end); at = plain(at) {
			if !due[at.Format(time.DateOnly)] {
				continue
			}
			if fired, got = fired+1, kept.Next(got); !got.Equal(at) {
				t.Fatalf("seed %d, %s in %s on %v: got %s, want %s", seed, name, zone, days, got, at)
			}
		}
		if got = kept.Next(got); !got.IsZero() && got.Before(end) {
			t.Fatalf("seed %d, %s in %s on %v: it also fires at %s", seed, name, zone, days, got)
		}
	}
	if fired < 10_000 {
		t.Errorf("only %d instants were compared", fired)
	}
}

func BenchmarkNextOnDays(b *testing.B) {
	after, holidays := time.Date(2027, 3, 27, 0, 0, 0, 0, time.UTC), []string{"2027-05-03", "2027-10-01"}
	for name, s := range map[string]Schedule{
		"each second of one day": mustCron(b, "* * * * * ?", "Europe/Berlin").On(Days{Holidays: holidays, Nth: 15}),
		"cron never":             mustCron(b, "0 9 * * SAT", "Europe/Berlin").On(Days{Holidays: holidays}),
		"every never":            mustEvery(b, 7*24*time.Hour, after, "Europe/Berlin").On(Days{Holidays: holidays}),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				s.Next(after)
			}
		})
	}
}
