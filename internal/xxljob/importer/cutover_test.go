package importer

import (
	"strings"
	"testing"
	"time"
)

// The admin fires what is before the instant, and whatever else it has taken up. The task has to start with the very
// next of the admin's instants.
func TestCutoverHasNoGapAndNoDouble(t *testing.T) {
	const rate = 7 * time.Minute
	next := now.Add(133 * time.Second)
	every := job{scheduleType: "FIX_RATE", scheduleConf: "420", status: "1", lastTime: ms(next.Add(-rate)), nextTime: ms(next.Add(500 * time.Millisecond))}
	cron := runningCron("0 * * * * ?")
	cron.lastTime, cron.nextTime = ms(now), ms(now.Add(time.Minute))
	for name, c := range map[string]struct {
		job            job
		startAt, first time.Time
		taken          bool
	}{
		"a rate, before its next run":   {every, now, next, false},
		"a rate, at its next run":       {every, next, next, false},
		"a rate, just after it":         {every, next.Add(time.Millisecond), next.Add(rate), false},
		"a rate, a day ahead":           {every, next.Add(24 * time.Hour), next.Add(206 * rate), false},
		"a rate that the admin went on": {every, now.Add(-time.Hour), next, true},
		"a cron, at one of its runs":    {cron, now.Add(time.Hour), now.Add(time.Hour), false},
		"a cron, at the admin's last":   {cron, now, now.Add(time.Minute), true},
		"a cron that the admin went on": {cron, now.Add(-time.Hour), now.Add(time.Minute), true},
	} {
		r := mustConvert(t, rows(c.job), config(c.startAt))
		got := r.list.Tasks[0]
		s, _ := got.Task().Schedule(nil)
		if first := s.Next(got.StartAt.Add(-1)); !got.Enabled || !first.Equal(c.first) || (r.under(cutoverTaken) != "") != c.taken {
			t.Errorf("%s: first fires at %v, want %v\n%s", name, first, c.first, r.Report)
		}
	}
}

// The job ran at 7:00, and was then stopped and started again, which leaves it no last fire time.
func TestCutoverDoesNotRepeatARunOfAJobThatWasRestarted(t *testing.T) {
	daily, next := runningCron("0 0 7 * * ?"), now.Add(23*time.Hour)
	daily.misfire, daily.lastTime, daily.nextTime = "FIRE_ONCE_NOW", "0", ms(next)
	r := mustConvert(t, rows(daily), config(now.Add(-2*time.Hour)))
	if !r.list.Tasks[0].StartAt.Equal(next) || r.under(cutoverRestarted) != "a.h1 (job 1): due at 2027-01-02T07:00:00+08:00" {
		t.Error(r.List, r.Report)
	}
	if r = mustConvert(t, rows(daily), config(now)); !r.list.Tasks[0].StartAt.Equal(now) || r.under(cutoverRestarted) != "" {
		t.Error(r.List, r.Report)
	}
}

func TestCutoverInThePastNamesRunsThatWouldBeLost(t *testing.T) {
	stopped := now.Add(-10 * time.Minute)
	due := func(expr, misfire string, next time.Time) job {
		j := runningCron(expr)
		j.misfire, j.nextTime = misfire, ms(next)
		return j
	}
	from := rows(
		due("0 55 7 * * ?", "DO_NOTHING", now.Add(-5*time.Minute)),
		due("0 55 7 * * ?", "FIRE_ONCE_NOW", now.Add(-5*time.Minute)),
		due("0 * * * * ?", "FIRE_ONCE_NOW", stopped),
		due("0 0 9 * * ?", "DO_NOTHING", now.Add(time.Hour)),
		due("0 45 7 * * ?", "DO_NOTHING", now.Add(-15*time.Minute)))
	r := mustConvert(t, from, config(stopped))
	if want := "a.h1 (job 1): misfire: skip, due since 2027-01-01T07:55:00+08:00\n" +
		"    a.h3 (job 3): misfire: once, due since 2027-01-01T07:50:00+08:00"; r.under(cutoverLate) != want {
		t.Error(r.Report)
	}
	if r.under(cutoverGap) != "a.h5 (job 5): due at 2027-01-01T07:45:00+08:00" {
		t.Error(r.Report)
	}
}

func TestAWrongZoneIsNoticed(t *testing.T) {
	daily, frequent := runningCron("0 0 9 * * ?"), runningCron("0 * * * * ?")
	daily.nextTime, frequent.nextTime = ms(now.Add(time.Hour)), ms(now)
	cfg := config(now)
	if r := mustConvert(t, rows(daily, frequent), cfg); strings.Contains(r.Report, "ZONE") {
		t.Error(r.Report)
	}
	cfg.Zone = time.UTC
	r := mustConvert(t, rows(daily, frequent), cfg)
	if r.under(zoneDoubt) != `a.h1 (job 1): "0 0 9 * * ?" does not fire at 2027-01-01T01:00:00Z` || !strings.HasSuffix(r.Report, "see above.\n") {
		t.Error(r.Report)
	}
}

func TestDaylightSavingNamesOnlyTheJobsThatItTouches(t *testing.T) {
	from := rows(runningCron("0 30 2 * * ?"), runningCron("0 0 3 * * ?"), runningCron("0 30 2 ? * MON"), runningCron("0 0 2 31 10 ?"))
	cfg := config(now)
	if got := mustConvert(t, from, cfg).under(daylightSaving); got != "" {
		t.Errorf("in Shanghai: %s", got)
	}
	cfg.Zone, _ = time.LoadLocation("Europe/Berlin")
	if got := mustConvert(t, from, cfg).under(daylightSaving); got != "a.h1 (job 1), a.h4 (job 4)" {
		t.Errorf("in Berlin: %s", got)
	}
}

func TestCronKeepsQuartzsMeaning(t *testing.T) {
	for typed, want := range map[string]string{
		" 0  0 9 ? * mon ": "0 0 9 ? * MON", "0 0 9 ? * 1": "0 0 9 ? * 1", "0/05 0/10 * * * ?": "0/05 0/10 * * * ?",
		"0/0 5/00 1 1 JAN/3 ?": "0 5 1 1 JAN ?", "0 0 9 ? * MON-FRI/2": "0 0 9 ? * MON-FRI",
		"@daily": "", "0 9 * * *": "", "0 0 9 * * *": "", "0 0 9 * * MON": "", "0 0 9 ? * ?": "", "0 0/90 * * * ?": "", "": "",
	} {
		r, got := mustConvert(t, rows(runningCron(typed)), config(now)), ""
		if len(r.list.Tasks) > 0 {
			got = r.list.Tasks[0].Cron
		}
		if got != want || (r.under(leftSchedule) != "") != (want == "") {
			t.Errorf("%q becomes %q, want %q\n%s", typed, got, want, r.Report)
		}
	}
}
