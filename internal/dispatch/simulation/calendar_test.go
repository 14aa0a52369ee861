package simulation

import (
	"cmp"
	"strings"
	"testing"
	"time"
)

func TestALedgerOfVersion1HearsWhereTheCalendarEnds(t *testing.T) {
	w := newWorld(t, 1)
	w.publish(`{taskId: a, cron: "0 * * * * ?", timezone: UTC, calendar: {validUntil: 2029-12-31}}`)
	w.start("d1")
	w.start("e1")
	w.wait(5 * time.Second)
	w.kill("d1")
	stored := &w.ledger.Tasks["a"].Task.Periods[0].Schedule
	*stored = strings.Replace(*stored, `"validUntil":"2029-12-31"`, "", 1)
	w.start("d2")
	w.wait(3 * time.Minute)
	if len(w.commits) > 0 {
		t.Fatalf("%d runs were made on a guess", len(w.commits))
	}
	w.publish(`{taskId: a, cron: "0 * * * * ?", timezone: UTC, calendar: {validUntil: 2030-12-31}}`)
	if w.wait(10 * time.Second); len(w.commits) != 3 {
		t.Errorf("%d runs were caught up, want 3", len(w.commits))
	}
}

// Whatever fails meanwhile, no run starts before the calendar is extended, and each that has waited then runs once.
func TestRandomFaultsLoseNoRunThatWaitsForItsCalendar(t *testing.T) {
	for s := max(1, *seed); s <= cmp.Or(*seed, max(10, *seeds/20)); s++ {
		w := newWorld(t, s)
		c := &chaos{world: w, hurt: map[string]bool{}, kinds: "de"}
		edit := func(calendar string) {
			w.publish(`{taskId: a, cron: "0/5 * * * * ?", timezone: UTC, misfire: skip, catchUp: 3m, calendar: {` + calendar + `}}`)
		}
		storm := func() {
			for until := w.now + time.Minute; w.now < until; w.wait(w.between(0, 20*time.Second)) {
				pick(w, c.crash, c.haunt, c.freeze, c.cut, c.goStale, c.skew, c.stall, c.goBack, c.blackout)()
			}
		}
		edit("validUntil: 2029-12-31")
		for _, name := range []string{"d1", "d2", "d3", "e1", "e2"} {
			w.start(name)
		}
		w.wait(2 * time.Minute)
		storm()
		edit("validUntil: 2029-12-31, holidays: [2030-05-01]")
		storm()
		extended := w.instant()
		edit("validUntil: 2030-12-31, holidays: [2030-05-01]")
		storm()
		w.wait(3 * time.Minute)

		runs := map[int64]int{}
		for _, commit := range w.commits {
			if runs[commit.Time]++; commit.StartedAt < extended {
				t.Fatalf("-seed %d: the run of %s started on a guess", s, stamp(commit.Time))
			}
		}
		for instant := dawn.Unix()*1000 + 5000; instant <= extended; instant += 5000 {
			if runs[instant] != 1 {
				t.Fatalf("-seed %d: %s ran %d times, after the extension at %s", s, stamp(instant), runs[instant], stamp(extended))
			}
		}
	}
}
