package simulation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ledger/memstore"
	"github.com/nacron/nacron/internal/ledger/rules"
)

// may is a time such as "14 09:00" in May 2032, which has the weekdays of May 2027: the 15th is a Saturday.
func may(t testing.TB, when string) time.Duration {
	at, err := time.Parse("2006-01-02 15:04", "2032-05-"+when)
	if err != nil {
		t.Fatal(err)
	}
	return at.Sub(dawn)
}

// leap passes the days up to a little before a time, with every process frozen or else gone.
func (w *world) leap(to time.Duration, restart bool) {
	to -= 30 * time.Second
	names := slices.Concat(slices.Sorted(maps.Keys(w.dispatchers)), slices.Sorted(maps.Keys(w.executors)))
	for _, name := range names {
		if w.process(name).frozenUntil = to; restart {
			w.kill(name)
			w.after(to-w.now, func() { w.start(name) })
		}
	}
	w.wait(to + 40*time.Second - w.now)
}

// tellShifted gives each outcome with its instant, and the time at which it was decided.
func (w *world) tellShifted() string {
	day := func(instant int64) string { return time.UnixMilli(instant).UTC().Format("02 15:04") }
	var told []string
	for _, l := range []*memstore.Ledger{w.ledger, cmp.Or(w.otherLedger, memstore.New())} {
		for _, id := range slices.Sorted(maps.Keys(l.Tasks)) {
			for _, o := range l.Tasks[id].Outcomes {
				told = append(told, fmt.Sprintf("%s %s %s %s", id, day(o.Time), cmp.Or(string(o.Reason), string(o.Outcome)), day(o.FinishedAt)))
			}
		}
	}
	return strings.Join(told, "; ")
}

func TestShiftedRuns(t *testing.T) {
	pay := func(shift, more string) string {
		if !strings.Contains(more, "cron") {
			more += `, cron: "0 0 9 15 * ?"`
		}
		if !strings.Contains(more, "calendar") {
			more += ", calendar: {}"
		}
		return "list {taskId: pay, timezone: UTC, calendarShift: " + shift + ", " + strings.TrimPrefix(more, ", ") + "}"
	}
	holidays := func(dates string) string { return "calendar: {holidays: [" + dates + "]}" }
	const fri, sat, mon, ten = "14 09:00", "15 09:00", "17 09:00", `cron: "0 0 10 15 * ?"`
	const flow = ` | {taskId: step, after: pay} | {taskId: page, after: step, when: failed}`
	const apart = ` | {taskId: step, after: pay, executorService: other}`
	for name, c := range map[string]struct {
		// A step is a time to leap to, or else as in a story.
		steps []string
		want  string
	}{
		"earlier": {[]string{pay("earlier", ""), fri, sat, mon}, "pay 15 09:00 succeeded 14 09:00"},
		"later":   {[]string{pay("later", "misfire: skip, catchUp: 1m"), fri, sat, mon}, "pay 15 09:00 succeeded 17 09:00"},
		"two times a day": {[]string{pay("earlier", `cron: "0 0 9,15 15,16 * ?"`), fri, "14 15:00", sat, "16 09:00", mon},
			"pay 15 09:00 succeeded 14 09:00; pay 15 15:00 succeeded 14 15:00"},
		"a holiday that outlasts the retention": {[]string{pay("later", holidays("2032-05-17..2032-05-26")), sat, "23 09:00", "27 09:00"},
			"pay 15 09:00 succeeded 27 09:00"},

		"the day is made a working day after the run": {[]string{pay("earlier", ""), fri, pay("earlier", "calendar: {workdays: [2032-05-15]}"), sat},
			"pay 15 09:00 succeeded 14 09:00"},
		"and before it": {[]string{pay("earlier", ""), "13 12:00", pay("earlier", "calendar: {workdays: [2032-05-15]}"), fri, sat},
			"pay 15 09:00 succeeded 15 09:00"},
		"an edit shifts it into the past": {[]string{pay("earlier", "misfire: skip, catchUp: 1m"), "14 08:00",
			pay("earlier", "misfire: skip, catchUp: 1m, "+holidays("2032-05-13..2032-05-14")), fri, sat}, "pay 15 09:00 succeeded 14 08:00"},
		"the shift is added on the day": {[]string{pay("null", ""), "14 12:00", pay("earlier", ""), sat}, "pay 15 09:00 succeeded 14 12:00"},
		"an edit puts it off further": {[]string{pay("later", ""), sat, "16 12:00", pay("later", holidays("2032-05-17")), mon, "18 09:00"},
			"pay 15 09:00 succeeded 18 09:00"},
		"an edit that no dispatcher sees": {[]string{pay("later", ""), "14 12:00", "kill d1 d2", "wait 30h", pay("later", holidays("2032-05-15, 2032-05-17")),
			"start d1 d2", "wait 10s", mon, "18 09:00"}, "pay 15 09:00 succeeded 18 09:00"},
		"the calendar ends before the working day": {[]string{pay("later", "calendar: {validUntil: 2032-05-16}"), sat, mon, "19 12:00",
			pay("later", "calendar: {validUntil: 2032-12-31}")}, "pay 15 09:00 succeeded 19 12:00"},

		"its time is changed after the run": {[]string{pay("earlier", ""), fri, "14 11:00", pay("earlier", ten), sat, "15 10:00"},
			"pay 15 09:00 succeeded 14 09:00; pay 15 10:00 rescheduled 15 09:00"},
		"its time is changed while it waits": {[]string{pay("later", ""), sat, "16 12:00", pay("later", ten), mon, "17 10:00"}, "pay 15 09:00 succeeded 17 09:00"},
		"it is added after it was due":       {[]string{"14 12:00", pay("earlier", ""), sat}, "pay 15 09:00 rescheduled 14 12:00"},
		"it is paused when it is due": {[]string{pay("later", ""), sat, pay("later", "enabled: false"), mon, pay("later", ""), "18 09:00"},
			"pay 15 09:00 disabled 17 09:00"},
		"it is paused over the Sunday": {[]string{pay("later", ""), sat, pay("later", "enabled: false"), "16 12:00", pay("later", ""), mon},
			"pay 15 09:00 succeeded 17 09:00"},
		"it moves to another service after the run": {[]string{"apart", "start o1", pay("earlier", ""), fri, pay("earlier", "executorService: other"), sat},
			"pay 15 09:00 succeeded 14 09:00; pay 15 09:00 rescheduled 14 09:00"},
		"a step's ledger hears of an edit only after the run": {[]string{"apart", "start o1", pay("earlier", ten) + apart, "14 08:59", "kill o1",
			pay("earlier", "") + apart, "wait 60s", "kill d1 d2", "start d1 d2 o1", "wait 40s", sat},
			"pay 15 09:00 succeeded 14 09:00; step 15 09:00 rescheduled 14 09:00; step 15 09:00 succeeded 14 09:00"},
		"it misfires before its instant": {[]string{pay("earlier", "misfire: skip"), "14 12:00", sat}, "pay 15 09:00 misfire 14 11:59"},

		"a request does not wait behind it": {[]string{pay("later", ""), sat, "16 12:00", "request d1 pay now", "wait 5s", mon},
			"pay 16 12:00 succeeded 16 12:00; pay 15 09:00 succeeded 17 09:00"},
		"its child runs at once": {[]string{pay("earlier", "children: [child]") + " | {taskId: child}", fri, sat},
			"child 15 09:00 succeeded 14 09:00; pay 15 09:00 succeeded 14 09:00"},
		"its steps go with it": {[]string{pay("later", "") + flow, sat, mon},
			"page 15 09:00 upstream 17 09:00; pay 15 09:00 succeeded 17 09:00; step 15 09:00 succeeded 17 09:00"},
		"it waits for an upstream run that is not shifted": {[]string{pay("earlier", "after: load, catchUp: 1h") + ` | {taskId: load, timezone: UTC, cron: "0 0 8 15 * ?"}`,
			fri, "14 12:00", "15 08:00"}, "load 15 08:00 succeeded 15 08:00; pay 15 09:00 succeeded 15 08:00"},
		"a retry resumes its steps before the instant": {[]string{pay("earlier", "params: {fail: 9}") + flow, fri, "14 10:00", pay("earlier", "") + flow,
			"retry", sat}, "page 15 09:00 succeeded 14 09:00; pay 15 09:00 error 14 09:00; pay 15 09:00 succeeded 14 10:00; " +
			"step 15 09:00 upstream 14 09:00; step 15 09:00 succeeded 14 10:00"},
	} {
		for _, restart := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", restart), func(t *testing.T) {
				s := story{world: newWorld(t, 1)}
				s.now = may(t, "12 00:00")
				s.publish()
				s.step("start d1 d2 e1")
				for _, step := range c.steps {
					switch {
					case step[0] <= '9':
						s.leap(may(t, step), restart)
					case step == "retry":
						s.ask("d1", "pay", retryOf(s.ledger.Tasks["pay"], rules.Key{Time: dawn.Add(may(t, sat)).UnixMilli()}))
						s.wait(10 * time.Second)
					case strings.HasPrefix(step, "list"):
						s.step(step)
						s.wait(10 * time.Second)
					default:
						s.step(step)
					}
				}
				if got := s.tellShifted(); got != c.want {
					t.Errorf("got  %s\nwant %s", got, c.want)
				}
			})
		}
	}
}

func TestARunThatWaitsForAWorkingDayStaysWithTheServiceThatItsTaskHasLeft(t *testing.T) {
	s := story{world: newWorld(t, 1)}
	s.now = may(t, "12 00:00")
	const pay = `{taskId: pay, cron: "0 0 9 15 * ?", timezone: UTC, calendarShift: later, executorService: `
	s.publish(pay + "main}")
	s.step("apart")
	s.step("start d1 e1 o1")
	s.wait(10 * time.Second)
	s.leap(may(t, "15 10:00"), false)
	s.publish(pay + "other}")
	s.wait(10 * time.Second)
	s.leap(may(t, "16 12:00"), false)
	s.leap(may(t, "17 09:00"), false)
	if len(s.commits) != 1 || s.commits[0].Instance != "e1" || s.astray != 0 {
		t.Errorf("got %s", s.tellShifted())
	}
}

// Whatever fails around the edits of a calendar, each instant runs once, and no earlier than some calendar has it due.
func TestRandomFaultsAndEditsNeitherRepeatNorLoseAShiftedRun(t *testing.T) {
	for s := max(1, *seed); s <= cmp.Or(*seed, max(10, *seeds/20)); s++ {
		w := newWorld(t, s)
		w.now = may(t, "12 00:00")
		c, shift := &chaos{world: w, hurt: map[string]bool{}, kinds: "de"}, pick(w, "earlier", "later")
		edit := func(calendar string) {
			w.publish(`{taskId: pay, cron: "0/20 0 9 15 * ?", timezone: UTC, misfire: all, catchUp: 6d, calendarShift: ` + shift + `, calendar: {` + calendar + `}}`)
		}
		edit("")
		for _, name := range []string{"d1", "d2", "d3", "e1", "e2"} {
			w.start(name)
		}
		w.wait(20 * time.Second)
		for _, day := range []string{"13", "14", "15", "17", "18"} {
			w.leap(may(t, day+" 09:00")-20*time.Second, w.random.IntN(2) == 0)
			for until := w.now + time.Minute; w.now < until; w.wait(w.between(0, 20*time.Second)) {
				pick(w, c.crash, c.freeze, c.stall, c.goBack, c.blackout, func() {
					edit(pick(w, "", "holidays: [2032-05-14]", "holidays: [2032-05-17]", "workdays: [2032-05-15]"))
				})()
			}
			w.wait(90 * time.Second)
		}
		first := dawn.Add(may(t, "15 09:00")).UnixMilli()
		earliest := map[string]int64{"earlier": -2 * 86_400_000}[shift]
		runs := map[int64]int{}
		for _, commit := range w.commits {
			if runs[commit.Time]++; commit.StartedAt < commit.Time+earliest {
				t.Errorf("-seed %d: a run started too early: %s", s, w.tellShifted())
			}
		}
		if !maps.Equal(runs, map[int64]int{first: 1, first + 20_000: 1, first + 40_000: 1}) {
			t.Errorf("-seed %d, %s: %v of %s", s, shift, runs, w.tellShifted())
		}
	}
}
