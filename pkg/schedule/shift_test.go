package schedule

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestAShiftMovesARunToAWorkingDayAndLeavesItsInstant(t *testing.T) {
	shanghai, _ := Zone("Asia/Shanghai")
	newYork, _ := Zone("America/New_York")
	october := []string{"2027-10-01", "2027-10-04", "2027-10-05", "2027-10-06", "2027-10-07"}
	for _, c := range []struct {
		cron, from string
		zone       *time.Location
		days       Days
		want       string
	}{
		{"0 0 9 15 * ?", "2027-04-01", shanghai, Days{Shift: -1}, "04-15 09:00, 05-15 09:00 on 05-14 09:00, 06-15 09:00"},
		{"0 0 9 15 * ?", "2027-05-01", shanghai, Days{Shift: 1}, "05-15 09:00 on 05-17 09:00, 06-15 09:00"},
		{"0 0 9 15 * ?", "2027-05-01", shanghai, Days{Shift: -1, Workdays: []string{"2027-05-15"}}, "05-15 09:00"},
		{"0 0 9 1 * ?", "2027-09-15", shanghai, Days{Shift: 1, Holidays: october}, "10-01 09:00 on 10-08 09:00"},
		{"0 0 0 5 * ?", "2027-09-15", shanghai, Days{Shift: -1, Holidays: october}, "10-05 00:00 on 09-30 00:00"},
		{"0 0 9,15 15,16 * ?", "2027-05-01", shanghai, Days{Shift: -1}, "05-15 09:00 on 05-14 09:00, 05-15 15:00 on 05-14 15:00, 06-15 09:00"},
		{"0 0 9 15,16 * ?", "2027-05-01", shanghai, Days{Shift: 1}, "05-16 09:00 on 05-17 09:00, 06-15 09:00"},
		{"0 0 9 * * ?", "2027-05-14", shanghai, Days{Shift: 1}, "05-14 09:00, 05-17 09:00"},
		{"0 0 9 14 3 ?", "2027-01-01", newYork, Days{Shift: -1}, "03-14 09:00 on 03-12 09:00"},
	} {
		s, err := Cron(c.cron, c.zone)
		if err != nil {
			t.Fatal(err)
		}
		s = s.On(c.days)
		at, _ := time.ParseInLocation(time.DateOnly, c.from, c.zone)
		var got []string
		for range strings.Split(c.want, ", ") {
			at = s.Next(at)
			text := at.Format("01-02 15:04")
			if due := s.Due(at); !due.Equal(at) {
				text += due.Format(" on 01-02 15:04")
			}
			got = append(got, text)
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s with %+v gave %q, want %s", c.cron, c.days, got, c.want)
		}
	}
}

// The reference moves every fire time by itself, a day at a time, and then drops the repeats.
func TestAShiftedScheduleIsDueOnceAtEachTimeThatAFireTimeLandsOn(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 18))
	zone, _ := Zone("America/Santiago") // its clocks skip a midnight
	start := time.Date(2027, 8, 1, 0, 0, 0, 0, zone)
	from, until := start.AddDate(0, 0, 25), start.AddDate(0, 0, 75)
	for range 200 {
		days := Days{Shift: 1 - 2*r.IntN(2)}
		for i := range 100 {
			if date := start.AddDate(0, 0, i).Add(12 * time.Hour).Format(time.DateOnly); r.IntN(5) == 0 {
				days.Holidays = append(days.Holidays, date)
			} else if r.IntN(8) == 0 {
				days.Workdays = append(days.Workdays, date)
			}
		}
		cron := []string{"0 0 9,15 1,4,5,6,15,L * ?", "0 30 23 ? * SAT,SUN", "0 0 2 * * ?", "0 0 1 2/3 * ?"}[r.IntN(4)]
		plain, _ := Cron(cron, zone)
		within := func(at time.Time) bool { return at.After(from) && at.Before(until) }
		var want, got []int64
		for at := plain.Next(start); at.Before(start.AddDate(0, 0, 100)); at = plain.Next(at) {
			due := at
			for ; ; due = due.AddDate(0, 0, days.Shift) {
				date, weekend := due.Format(time.DateOnly), due.Weekday()%6 == 0
				if slices.Contains(days.Workdays, date) || (!weekend && !slices.Contains(days.Holidays, date)) {
					break
				}
			}
			if within(due) {
				want = append(want, due.Unix())
			}
		}
		slices.Sort(want)
		s := plain.On(days)
		for at := s.Next(start); at.Before(start.AddDate(0, 0, 100)); at = s.Next(at) {
			if due := s.Due(at); within(due) {
				got = append(got, due.Unix())
			}
		}
		if !slices.Equal(got, slices.Compact(want)) {
			t.Fatalf("%s with %+v:\n got %v\nwant %v", cron, days, got, want)
		}
	}
}
