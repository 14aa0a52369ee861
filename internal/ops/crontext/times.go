package crontext

import (
	"fmt"
	"slices"
	"strconv"
)

// How many things a phrase may name: a few times of day are clearer than any pattern, and many are past reading.
const (
	fewTimes   = 4
	mostItems  = 8
	mostRanges = 3
)

// times words the times of a day, or returns "" if it cannot. listed says that it names them, and no rate.
func (l Language) times(t times) (phrase string, listed bool) {
	all, step := t.ofDay()
	spans := runs(all, step)
	clock := func(second int) string {
		text := fmt.Sprintf("%02d:%02d:%02d", second/3600, second/60%60, second%60)
		if slices.Equal(t.seconds, []int{0}) {
			return text[:5]
		}
		return text
	}
	between := func(r run) string { return l.say("from %s to %s", "%s 至 %s", clock(r.first), clock(r.last)) }
	rate := l.every(int64(step) * 1000)
	hourly := l.withinHour(t)

	switch {
	case len(all) <= fewTimes:
	case len(spans) == 1 && all[0] == 0 && step*len(all) == 24*3600:
		return rate, false
	case len(t.hours) == 24 && hourly != "":
		return hourly, false
	case len(spans) <= mostRanges && !slices.ContainsFunc(spans, func(r run) bool { return r.first == r.last }):
		return l.say("%[1]s %[2]s", "%[2]s，%[1]s", rate, l.list(each(spans, between))), false
	case len(all) <= mostItems:
	case len(runs(t.hours, 1)) == 1 && hourly != "":
		return l.say("%[1]s %[2]s", "%[2]s，%[1]s", hourly, between(run{all[0], all[len(all)-1]})), false
	default:
		return "", false
	}
	return l.say("at %s", "%s", l.list(each(all, clock))), true
}

// ofDay returns every second of the day that fires, and the least gap between two.
func (t times) ofDay() (all []int, step int) {
	all, step = make([]int, 0, len(t.hours)*len(t.minutes)*len(t.seconds)), 24*3600
	for _, h := range t.hours {
		for _, m := range t.minutes {
			for _, s := range t.seconds {
				second := h*3600 + m*60 + s
				if len(all) > 0 {
					step = min(step, second-all[len(all)-1])
				}
				all = append(all, second)
			}
		}
	}
	return all, step
}

// withinHour words the minutes and seconds alone, or returns "".
func (l Language) withinHour(t times) string {
	named := func(unit string, values []int) string {
		if len(values) > 1 {
			unit += "s"
		}
		return l.say(unit+" ", "") + l.list(each(values, strconv.Itoa))
	}
	switch {
	case len(t.minutes) == 60 && len(t.seconds) <= mostItems:
		return l.say("at %s of every minute", "每分钟的 %s 秒", named("second", t.seconds))
	case len(t.minutes) > mostItems || len(t.seconds) > 1:
		return ""
	case t.seconds[0] == 0:
		return l.say("at %s of every hour", "每小时的 %s 分", named("minute", t.minutes))
	default:
		return l.say("at %s, second %d, of every hour", "每小时的 %s 分的 %d 秒", named("minute", t.minutes), t.seconds[0])
	}
}
