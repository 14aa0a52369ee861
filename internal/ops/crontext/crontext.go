// Package crontext says a schedule in English or Chinese, for the console and the command line.
//
// Of this module it imports internal/ops/api, internal/base and pkg/schedule.
package crontext

import (
	"fmt"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/pkg/schedule"
)

// Language is a language's tag. Any but [Chinese] is taken for [English].
type Language string

// The languages.
const (
	English Language = "en"
	Chinese Language = "zh"
)

// Schedule returns a schedule in a few words, such as "At 09:00 on working days". A cron expression that has no short
// and exact wording is given as it is.
//
// Times are those of the schedule's zone, which the caller shows. If it names none, its instants are given in this
// process's zone, with the offset. The result may hold a user's text, such as a calendar's name.
func Schedule(s api.Schedule, l Language) string {
	var text string
	switch {
	case s.Cron != "":
		text = l.cron(s)
	case s.EveryMs > 0:
		text = l.onDates(l.every(s.EveryMs), false, dates{}, s)
	case s.FixedDelayMs > 0:
		text = l.say("%s after each run ends", "每次运行结束 %s后", l.duration(s.FixedDelayMs)) + l.condition(s)
	case s.At != 0:
		text = l.say("once, at %s", "仅一次，%s", instant(s.At, s.Timezone)) + l.condition(s)
	default:
		return l.say("On request", "按需运行")
	}
	if s.StartAt != 0 {
		text += l.say(", starting %s", "，%s 起", instant(s.StartAt, s.Timezone))
	}
	if s.EndAt != 0 {
		text += l.say(", until %s", "，至 %s 止", instant(s.EndAt, s.Timezone))
	}
	if first := text[0]; first >= 'a' && first <= 'z' {
		text = string(first-'a'+'A') + text[1:]
	}
	return text
}

func (l Language) cron(s api.Schedule) string {
	literal := "Cron " + strings.Join(strings.Fields(s.Cron), " ") + l.condition(s)
	parsed, err := schedule.Cron(s.Cron, time.UTC)
	if err != nil {
		return literal
	}
	if parsed.Next(time.Time{}).IsZero() {
		return l.say("never", "永不运行")
	}
	times, dates := expand(s.Cron)
	phrase, listed := l.times(times)
	if phrase == "" || !dates.sayable() {
		return literal
	}
	return l.onDates(phrase, listed, dates, s)
}

func (l Language) every(ms int64) string {
	for _, u := range units {
		if ms == u.ms {
			return l.say("every ", "每") + l.say(u.english, u.chinese)
		}
	}
	return l.say("every %s", "每 %s", l.duration(ms))
}

// units end at the hour: an interval counts elapsed time, and a day does not always have 24 hours.
var units = []struct {
	ms               int64
	english, chinese string
}{{3600_000, "hour", "小时"}, {60_000, "minute", "分钟"}, {1000, "second", "秒"}, {1, "millisecond", "毫秒"}}

func (l Language) duration(ms int64) string {
	var parts []string
	for _, u := range units {
		switch n := ms / u.ms; {
		case n == 1:
			parts = append(parts, "1 "+l.say(u.english, u.chinese))
		case n > 1:
			parts = append(parts, fmt.Sprint(n, " ", l.say(u.english+"s", u.chinese)))
		}
		ms %= u.ms
	}
	return strings.Join(parts, " ")
}

func instant(ms int64, timezone string) string {
	at, layout := time.UnixMilli(ms), "2006-01-02 15:04"
	if ms%60_000 != 0 {
		layout += ":05.999"
	}
	if zone, err := schedule.Zone(timezone); timezone != "" && err == nil {
		return at.In(zone).Format(layout)
	}
	return strings.TrimSuffix(at.Format(layout+" UTC-07:00"), "+00:00")
}

// say fills in the format of the language.
func (l Language) say(english, chinese string, args ...any) string {
	format := english
	if l == Chinese {
		format = chinese
	}
	return fmt.Sprintf(format, args...)
}

// list joins items as "a, b and c".
func (l Language) list(items []string) string {
	if last := len(items) - 1; l != Chinese && last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "、")
}

func each[T any](values []T, name func(T) string) []string {
	names := make([]string, len(values))
	for i, v := range values {
		names[i] = name(v)
	}
	return names
}

// run is the values from first to last, a fixed step apart.
type run struct{ first, last int }

// runs splits sorted values wherever two are not step apart.
func runs(values []int, step int) (all []run) {
	for i, v := range values {
		if i > 0 && v-values[i-1] == step {
			all[len(all)-1].last = v
		} else {
			all = append(all, run{v, v})
		}
	}
	return all
}

// ranges is the runs of three or more consecutive values, and the other values singly.
func ranges(values []int) (all []run) {
	for _, r := range runs(values, 1) {
		if r.last == r.first+1 {
			all = append(all, run{r.first, r.first}, run{r.last, r.last})
		} else {
			all = append(all, r)
		}
	}
	return all
}

func (l Language) ranges(values []int, name func(int) string) []string {
	return each(ranges(values), func(r run) string {
		if r.first == r.last {
			return name(r.first)
		}
		return l.say("%s to %s", "%s至%s", name(r.first), name(r.last))
	})
}
