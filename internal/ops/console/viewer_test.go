package console

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
)

func TestTimesShowTheirZone(t *testing.T) {
	t.Parallel()
	handler := New(empty(), writer)
	for cookie, want := range map[string]string{
		"":                                      "06:30:20 UTC ",
		inShanghai:                              "14:30:20 UTC+8 ",
		inShanghai + "; " + utcCookie + "=yes":  "06:30:20 UTC ",
		browserZoneCookie + "=America/St_Johns": "03:00:20 UTC-3:30 ",
		browserZoneCookie + "=Mars/Olympus":     "06:30:20 UTC ",
		browserZoneCookie + "=../zone.tab":      "06:30:20 UTC ",
	} {
		open(t, handler, "", "Cookie", cookie).says("live", want)
	}
}

func TestOnlyAKnownThemeIsSet(t *testing.T) {
	t.Parallel()
	handler := New(empty(), writer)
	for theme, want := range map[string][]string{"dark": {"dark"}, "light": {"light"}, "pink": nil} {
		if got := open(t, handler, "", "Cookie", themeCookie+"="+theme).values("data-theme"); !slices.Equal(got, want) {
			t.Errorf("%s: got %q", theme, got)
		}
	}
}

func english(zone *time.Location) *viewer {
	return &viewer{catalogue: loadCatalogues()[0], Zone: zone, now: now}
}

func TestLengthsOfTime(t *testing.T) {
	t.Parallel()
	v := english(time.UTC)
	for ms, want := range map[int64]string{-5: "0 ms", 999: "999 ms", 1000: "1 s", 59_999: "59.9 s", minute: "1 min",
		hour + 61*second: "1 h 1 min", day: "1 day", 50 * hour: "2 days 2 h"} {
		if got := v.duration(ms); got != want {
			t.Errorf("%d ms: got %q, want %q", ms, got, want)
		}
	}
	for ms, want := range map[int64]string{0: "just now", 1: "in 1 s", -1500: "1 s ago", 47 * hour: "in 47 h", -3 * day: "3 days ago"} {
		if got := v.relative(now + ms); got != want {
			t.Errorf("%d ms from now: got %q, want %q", ms, got, want)
		}
	}
}

func labels(ticks []tick) (all []string) {
	for _, t := range ticks {
		all = append(all, t.Label)
	}
	return all
}

func TestAxesHaveRoundTicks(t *testing.T) {
	t.Parallel()
	v := english(time.FixedZone("", 5*3600+1800))
	for highest, want := range map[int64]string{0: "[0 1 ms]", 89: "[0 50 ms 100 ms]", 4000: "[0 1 s 2 s 3 s 4 s]",
		200 * second: "[0 1 min 2 min 3 min 4 min]", 9 * day: "[0 5 days 10 days]"} {
		if ticks, _ := valueAxis(highest, timeSteps, v.duration); fmt.Sprint(labels(ticks)) != want {
			t.Errorf("up to %d ms: got %v, want %s", highest, labels(ticks), want)
		}
	}
	buckets := make([]wire.Bucket, 60)
	buckets[0].From = now - 6*hour
	if got := fmt.Sprint(labels(v.timeAxis(api.Chart{StepMs: 6 * minute, Buckets: buckets}))); got != "[07:00 08:00 09:00 10:00 11:00]" {
		t.Errorf("six hours at UTC+5:30: got %s", got)
	}
}

func TestOneFailureAmongManyIsSeen(t *testing.T) {
	t.Parallel()
	c := english(time.UTC).outcomesChart(api.Chart{StepMs: minute, Buckets: []wire.Bucket{{From: now, Succeeded: 199_999, Failed: 1}}})
	if failed, succeeded := c.Bars[0], c.Bars[1]; failed.Class != "failed" || failed.Height < 2 || succeeded.Y < 0 {
		t.Errorf("the bars are %+v", c.Bars)
	}
	if got := c.Figures[1].Value; got != "99.9%" {
		t.Errorf("the success rate reads %s", got)
	}
	if want := "2027-01-05 06:30:20 – 06:31:20 UTC\nFailed\t1\nSucceeded\t199,999"; c.Slots[0].Tip != want {
		t.Errorf("the tip is %q", c.Slots[0].Tip)
	}
}

func TestPrettyChangesNoValue(t *testing.T) {
	t.Parallel()
	if got, want := pretty([]byte(`["\u003cb\u003e","\\u003c",1e400]`)), "[\n  \"<b>\",\n  \"\\\\u003c\",\n  1e400\n]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
