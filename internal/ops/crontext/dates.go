package crontext

import (
	"strconv"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/base/pattern"
	"github.com/nacron/nacron/internal/ops/api"
)

const dayMs = 86_400_000

func (d dates) sayable() bool {
	return (d.weekdays == nil || len(d.special) == 0) &&
		len(ranges(d.days))+len(d.special) <= mostItems && len(ranges(d.years)) <= mostItems
}

// onDates puts the phrase for the times of day together with the dates and the calendar.
func (l Language) onDates(times string, listed bool, d dates, s api.Schedule) string {
	// ofMonth and ofWeek are the two ways to name days; at most one is set.
	var ofMonth, ofWeek, condition string
	switch {
	case d.weekdays != nil:
		ofWeek, condition = l.weekdays(d.weekdays), l.condition(s)
	case d.days != nil || len(d.special) > 0:
		days := l.ranges(d.days, func(day int) string { return l.say("%[1]s", "%[2]d 日", ordinal(day), day) })
		ofMonth, condition = l.list(append(days, each(d.special, l.specialDay)...)), l.condition(s)
	case s.CalendarShift != "" && (s.EveryMs > dayMs || d.months != nil || d.years != nil):
		condition = l.condition(s)
	case s.CalendarDay != 0:
		ofMonth = l.workingDay(s)
	case s.Workdays || s.CalendarShift != "": // every day's times land on one that has them already
		ofWeek = l.say("on working days", "每个工作日") + l.calendar(s)
	case listed:
		ofWeek = l.say("every day", "每天")
	}
	months := l.list(l.ranges(d.months, func(m int) string { return l.say("%[1]s", "%[2]d 月", time.Month(m), m) }))
	years := l.list(l.ranges(d.years, func(y int) string { return l.say("%d", "%d 年", y) }))
	if l == Chinese {
		// Without 的, "9 月至 11 月 20 日" would be one stretch of days.
		if len(d.months) > 1 && ofMonth+ofWeek != "" {
			months += "的"
		}
		if len(d.years) > 1 && months != "" {
			years += "的"
		}
		return chineseOrder(times, ofMonth, ofWeek, months, years) + condition
	}
	return englishOrder(times, ofMonth, ofWeek, months, years) + condition
}

func englishOrder(times, ofMonth, ofWeek, months, years string) string {
	text := strings.TrimSpace(times + " " + ofWeek)
	switch {
	case ofMonth != "" && months != "":
		text += " on the " + ofMonth + " of " + months
	case ofMonth != "":
		text += " on the " + ofMonth + " of every month"
	case months != "":
		text += " in " + months
	}
	if years != "" {
		text += " in " + years
	}
	return text
}

var digitAfterHan = pattern.Lazy(`(\p{Han})(\d)`)

func chineseOrder(times, ofMonth, ofWeek, months, years string) string {
	if months != "" && years == "" {
		years = "每年"
	}
	if months == "" && ofMonth != "" {
		months = "每月"
	}
	dates := years + months + ofMonth + ofWeek
	if dates != "" && strings.HasPrefix(times, "每") {
		dates += "，"
	}
	return digitAfterHan().ReplaceAllString(dates+times, "$1 $2")
}

func (l Language) weekday(day int) string {
	return l.say(time.Weekday(day%7).String(), "周"+string([]rune("一二三四五六日")[day-1]))
}

func (l Language) weekdays(days []int) string {
	return l.say("on %s", "每%s", l.list(each(ranges(days), func(r run) string {
		if r.first == r.last {
			return l.say("%ss", "%s", l.weekday(r.first))
		}
		return l.say("%s to %s", "%s至%s", l.weekday(r.first), l.weekday(r.last))
	})))
}

// specialDay keeps Monday to Friday apart from a calendar's working days, since W knows no holidays.
func (l Language) specialDay(d specialDay) string {
	day := l.say("%[1]s", "%[2]d 日", ordinal(d.nth), d.nth)
	if d.nth < 0 {
		day = l.nth(d.nth) + l.say(" day", "天")
	}
	switch {
	case d.weekday != 0:
		return l.nth(d.nth) + l.say(" ", "个") + l.weekday(d.weekday)
	case !d.nearest:
		return day
	case d.nth == 1 || d.nth == -1:
		return l.nth(d.nth) + l.say(" weekday", "个非周末日")
	default:
		return l.say("weekday nearest the %s", "离%s最近的非周末日", day)
	}
}

func (l Language) workingDay(s api.Schedule) string {
	return l.nth(s.CalendarDay) + l.say(" working day", "个工作日") + l.calendar(s)
}

func (l Language) calendar(s api.Schedule) string {
	if s.Calendar == "" {
		return ""
	}
	return l.say(" (%s)", "（%s）", s.Calendar)
}

// condition words a calendar for a schedule that has days of its own.
func (l Language) condition(s api.Schedule) string {
	switch {
	case s.CalendarShift == "earlier":
		return l.say(", or the working day before", "，遇休息日提前到上一个工作日") + l.calendar(s)
	case s.CalendarShift == "later":
		return l.say(", or the working day after", "，遇休息日顺延到下一个工作日") + l.calendar(s)
	case s.CalendarDay != 0:
		return l.say(", only on the month's %s", "，仅限每月%s", l.workingDay(s))
	case s.Workdays:
		return l.say(", only on working days", "，仅限工作日") + l.calendar(s)
	}
	return ""
}

// nth counts from the end if n is negative.
func (l Language) nth(n int) string {
	switch {
	case n == 1:
		return l.say("first", "第一")
	case n == -1:
		return l.say("last", "最后一")
	case n < 0:
		return l.say("%[1]s-to-last", "倒数第 %[2]d ", ordinal(-n), -n)
	default:
		return l.say("%[1]s", "第 %[2]d ", ordinal(n), n)
	}
}

func ordinal(n int) string {
	suffix := "th"
	if last := n % 10; last >= 1 && last <= 3 && n%100/10 != 1 {
		suffix = []string{"st", "nd", "rd"}[last-1]
	}
	return strconv.Itoa(n) + suffix
}
