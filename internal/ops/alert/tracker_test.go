package alert

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/tasklist"
)

const (
	second = time.Second
	minute = time.Minute
	hour   = time.Hour
	never  = 1000 * hour
)

// world returns the concerns at a time after the epoch.
type world func(now time.Duration) []api.Concern

// span is the times from its first up to its second.
type span [2]time.Duration

func (s span) has(now time.Duration) bool { return s[0] <= now && now < s[1] }

// runs is a task that has run each second since two hours before the epoch, and fails when it is told to.
func runs(fails func(time.Duration) bool) world {
	var mark []api.Concern
	next, count := -2*hour, int64(40)
	return func(now time.Duration) []api.Concern {
		for ; next <= now; next += second {
			if fails(next) {
				count++
				mark = []api.Concern{failedAt("a", epoch.Add(next), count)}
			} else if mark != nil {
				mark[0].Over = true
			}
		}
		return mark
	}
}

func failsIn(spans ...span) world {
	return runs(func(now time.Duration) bool {
		return len(during(api.Concern{}, spans...)(now)) > 0
	})
}

func during(c api.Concern, spans ...span) world {
	return func(now time.Duration) []api.Concern {
		for _, s := range spans {
			if s.has(now) {
				return []api.Concern{c}
			}
		}
		return nil
	}
}

func (w world) hidden(s span) world {
	return func(now time.Duration) []api.Concern {
		if s.has(now) {
			return nil
		}
		return w(now)
	}
}

// dispatcher lives and speaks for a time. One that speaks after its life is dead, and not yet noticed.
type dispatcher struct{ lives, speaks span }

var (
	always = span{0, never}
	alone  = []dispatcher{{always, always}}
	late   = overdue(1)[0]
)

// told lets the dispatchers observe a world every 5 s, and returns what they send.
func told(w world, until time.Duration, unsure span, dispatchers []dispatcher) string {
	trackers, lines := map[int]*tracker{}, []string{}
	for now := time.Duration(0); now <= until; now += 5 * second {
		concerns := w(now)
		for i, d := range dispatchers {
			if !d.lives.has(now) {
				continue
			}
			if trackers[i] == nil {
				trackers[i] = newTracker()
			}
			for _, e := range trackers[i].observe(&Snapshot{Now: epoch.Add(now), Concerns: concerns, Alerts: map[string]*tasklist.Alerts{"list": {}},
				Speaks: func(api.Concern) bool { return d.speaks.has(now) }, Unsure: func(api.Concern) bool { return unsure.has(now) }}) {
				lines = append(lines, fmt.Sprintf("%v %s %d", now, e.state, e.times))
			}
		}
	}
	return strings.Join(lines, ", ")
}

// dying is three dispatchers, of which the speaker dies and is missed 30 s later.
func dying(at time.Duration) []dispatcher {
	return []dispatcher{{span{0, at}, span{0, at + 30*second}}, {always, span{at + 30*second, never}}, {lives: always}}
}

func TestStories(t *testing.T) {
	stuck := failedAt("a", epoch.Add(minute), 7)
	edits := func(now time.Duration) []api.Concern {
		return during(api.Concern{Kind: api.Rejected, List: "list", Detail: fmt.Sprint(now >= 10*minute)}, span{0, 20 * minute})(now)
	}
	for _, c := range []struct {
		name        string
		world       world
		unsure      span
		dispatchers []dispatcher
		want        string
	}{
		{name: "a failure and its recovery", world: failsIn(span{minute, minute + 1}), want: "1m0s firing 1, 1m5s recovered 0"},
		{name: "a failure that is over when first seen", world: failsIn(span{second, second + 1}), want: "5s recovered 1"},
		{name: "failing each second", world: failsIn(span{minute, 150 * minute}),
			want: "1m0s firing 1, 2m0s firing 60, 7m0s firing 300, 22m0s firing 900, 1h22m0s firing 3600, 2h22m0s firing 3600, " +
				"2h31m0s recovered 479"},
		{name: "flapping", world: runs(func(now time.Duration) bool { return now >= minute && now%(20*second) == 0 }),
			want: "1m0s firing 1, 1m5s recovered 0, 2m0s firing 3, 7m0s firing 15, 22m0s firing 45, 1h22m0s firing 180, 2h22m0s firing 180"},
		{name: "a relapse does not wait out the longest pause", world: failsIn(span{minute, 23 * minute}, span{25 * minute, 40 * minute}),
			want: "1m0s firing 1, 2m0s firing 60, 7m0s firing 300, 22m0s firing 900, 24m0s recovered 59, 39m0s firing 841, 41m0s recovered 59"},
		{name: "a calm hour starts the pauses again", world: failsIn(span{minute, 3 * minute}, span{2 * hour, 2*hour + 90*second}),
			want: "1m0s firing 1, 2m0s firing 60, 4m0s recovered 59, 2h0m0s firing 1, 2h1m0s firing 60, 2h2m30s recovered 29"},
		{name: "a paused task has not recovered, and resuming it is no failure",
			world: during(stuck, span{minute, 10 * minute}, span{20 * minute, never}), want: "1m0s firing 1, 10m0s ended 0"},
		{name: "a task that moves to a ledger with a lower count", want: "1m0s firing 1, 5m0s firing 1",
			world: func(now time.Duration) []api.Concern {
				return append(during(stuck, span{minute, 5 * minute})(now), during(failedAt("a", epoch.Add(5*minute), 1), span{5 * minute, never})(now)...)
			}},
		{name: "a timer fails while others are retried", want: "1m0s firing 1, 5m0s firing 1",
			world: func(now time.Duration) []api.Concern {
				timers := func(at time.Duration, count int64) api.Concern {
					return api.Concern{Kind: api.Failed, List: "list", TaskID: "a", Timers: true, At: epoch.Add(at).UnixMilli(), Count: count}
				}
				return slices.Concat(during(timers(minute, 9), span{minute, 3 * minute})(now), during(timers(minute, 4), span{3 * minute, 5 * minute})(now),
					during(timers(5*minute, 2), span{5 * minute, never})(now))
			}},
		{name: "an unreadable ledger is no recovery", world: during(stuck, span{minute, never}).hidden(span{5 * minute, 2 * hour}),
			unsure: span{5 * minute, 2 * hour}, want: "1m0s firing 1"},
		{name: "overdue twice", world: during(late, span{minute, 10 * minute}, span{20 * minute, 30 * minute}),
			want: "1m0s firing 1, 10m0s ended 0, 20m0s firing 1, 31m0s ended 0"},
		{name: "a second bad edit", world: edits, want: "0s firing 1, 10m0s firing 1, 21m0s ended 0"},
		{name: "a calendar is told again when it has run out", want: "0s firing 1, 2h0m0s firing 1", world: func(now time.Duration) []api.Concern {
			return []api.Concern{{Kind: api.Calendar, List: "list", TaskID: "a", Detail: fmt.Sprint(now >= 2*hour)}}
		}},
		{name: "waiting", world: during(api.Concern{Kind: api.Waiting, List: "list"}, span{minute, hour})},

		{name: "a start repeats no failure", world: failsIn(span{-minute, -minute + 1})},
		{name: "nor when the ledger answers only later", world: during(failedAt("a", epoch.Add(-minute), 3), span{hour, never})},
		{name: "but tells of its recovery", want: "5m0s recovered 0", world: func(now time.Duration) []api.Concern {
			old := failedAt("a", epoch.Add(-24*hour), 3)
			old.Over = now >= 5*minute
			return []api.Concern{old}
		}},
		{name: "and of one just before it", world: failsIn(span{-5 * second, -5*second + 1}), want: "0s recovered 1"},
		{name: "and of what is overdue", world: during(late, always), want: "0s firing 1"},

		{name: "three send one message", world: during(late, span{minute, hour}), dispatchers: dying(never), want: "1m0s firing 1, 1h0m0s ended 0"},
		{name: "the next speaker repeats nothing old", world: during(late, span{minute, hour}), dispatchers: dying(2 * minute),
			want: "1m0s firing 1, 1h0m0s ended 0"},
		{name: "it sends what the dead one did not", world: during(stuck, span{minute, never}), dispatchers: dying(minute), want: "1m30s firing 1"},
		{name: "a recovery too", world: during(late, span{minute, hour}), dispatchers: dying(hour), want: "1m0s firing 1, 1h0m30s ended 0"},
		{name: "both in one", world: failsIn(span{minute, minute + 1}), dispatchers: dying(minute), want: "1m30s recovered 1"},
		{name: "it goes on with the summaries", world: failsIn(span{minute, never}), dispatchers: dying(10 * minute),
			want: "1m0s firing 1, 2m0s firing 60, 7m0s firing 300, 22m0s firing 900, 1h22m0s firing 3600, 2h22m0s firing 3600"},
		{name: "a newcomer sends what the speaker was holding back",
			world:       failsIn(span{minute, 23 * minute}, span{30 * minute, 30*minute + 1}),
			dispatchers: []dispatcher{{span{0, 35 * minute}, always}, {span{26 * minute, never}, span{36 * minute, never}}},
			want:        "1m0s firing 1, 2m0s firing 60, 7m0s firing 300, 22m0s firing 900, 24m0s recovered 59, 36m0s recovered 1"},
	} {
		if c.dispatchers == nil {
			c.dispatchers = alone
		}
		if got := told(c.world, 3*hour, c.unsure, c.dispatchers); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestWhatStandsIsToldWhenAlertsAreAdded(t *testing.T) {
	tr, concerns := newTracker(), []api.Concern{late, failedAt("a", epoch, 1)}
	tr.observe(&Snapshot{Now: epoch, Concerns: concerns})
	events := tr.observe(&Snapshot{Now: epoch.Add(hour), Concerns: concerns, Alerts: map[string]*tasklist.Alerts{"list": {}}})
	if len(events) != 1 || events[0].Kind != api.Overdue {
		t.Errorf("got %+v", events)
	}
}

func TestWhatHasGoneIsForgotten(t *testing.T) {
	tr, alerts := newTracker(), map[string]*tasklist.Alerts{"list": {}}
	tr.observe(&Snapshot{Now: epoch, Alerts: alerts, Concerns: append(overdue(3), failedAt("a", epoch, 1))})
	tr.observe(&Snapshot{Now: epoch.Add(minute), Alerts: alerts})
	tr.observe(&Snapshot{Now: epoch.Add(2 * hour), Alerts: alerts})
	if len(tr.stories) > 0 {
		t.Errorf("%d are left", len(tr.stories))
	}
}

func TestAFailureIsNotToldAgainAfterALongPause(t *testing.T) {
	tr, alerts := newTracker(), map[string]*tasklist.Alerts{"list": {}}
	failure := []api.Concern{failedAt("a", epoch, 1)}
	tr.observe(&Snapshot{Now: epoch, Alerts: alerts, Concerns: failure})
	tr.observe(&Snapshot{Now: epoch.Add(minute), Alerts: alerts})
	tr.observe(&Snapshot{Now: epoch.Add(2 * hour), Alerts: alerts})
	if events := tr.observe(&Snapshot{Now: epoch.Add(3 * hour), Alerts: alerts, Concerns: failure}); len(events) > 0 {
		t.Errorf("it told %+v", events[0])
	}
}

func BenchmarkObserve(b *testing.B) {
	s := &Snapshot{Now: epoch, Alerts: map[string]*tasklist.Alerts{"list": {}}, Concerns: overdue(100_000)}
	b.Run("new", func(b *testing.B) {
		for b.Loop() {
			newTracker().observe(s)
		}
	})
	b.Run("unchanged", func(b *testing.B) {
		tr := newTracker()
		tr.observe(s)
		for b.Loop() {
			tr.observe(s)
		}
	})
}
