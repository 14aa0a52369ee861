package crontext

import (
	"slices"
	"strconv"
	"strings"
)

// times and dates are the values that an expression's fields stand for, sorted. Wording starts from these and not from
// the spelling, since the minutes "0/45" are not "every 45 minutes".
type times struct{ seconds, minutes, hours []int }

// dates leaves nil whatever is not restricted.
type dates struct {
	days, weekdays, months, years []int // weekday 1 is Monday, and 7 is Sunday
	special                       []specialDay
}

// specialDay is a term with L, W or #.
type specialDay struct {
	// nth counts the month's days, or else those that are this weekday. The last is -1.
	nth, weekday int
	// nearest moves it to the nearest of Monday to Friday.
	nearest bool
}

var shorthands = map[string]string{
	"@YEARLY": "0 0 1 1 *", "@ANNUALLY": "0 0 1 1 *", "@MONTHLY": "0 0 1 * *", "@WEEKLY": "0 0 * * 0",
	"@DAILY": "0 0 * * *", "@MIDNIGHT": "0 0 * * *", "@HOURLY": "0 * * * *",
}

// field is a position in an expression. Its values start again after cycle of them, and its names count from min.
type field struct {
	min, max, cycle int
	names           []string
}

var (
	sixty         = field{0, 59, 60, nil}
	hourField     = field{0, 23, 24, nil}
	dayField      = field{1, 31, 31, nil}
	monthField    = field{1, 12, 12, strings.Fields("JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC")}
	yearField     = field{1970, 2099, 130, nil}
	quartzWeekday = field{1, 7, 7, strings.Fields("SUN MON TUE WED THU FRI SAT")}
	unixWeekday   = field{0, 7, 7, quartzWeekday.names}
)

// expand reads an expression that pkg/schedule has accepted, and so checks nothing.
func expand(expr string) (times, dates) {
	f, weekday := strings.Fields(strings.ToUpper(expr)), quartzWeekday
	if long, ok := shorthands[f[0]]; ok {
		f = strings.Fields(long)
	}
	if len(f) == 5 {
		f, weekday = append([]string{"0"}, f...), unixWeekday
	} else if f[3] != "?" {
		weekday = unixWeekday // as in Spring; what Quartz would read in another way has been refused
	}
	f = append(f, "*")

	d := dates{months: monthField.unlessAll(monthField.list(f[4])), years: yearField.unlessAll(yearField.list(f[6]))}
	for term := range strings.SplitSeq(f[3], ",") {
		d.addDay(term)
	}
	d.days = d.settle(dayField, d.days, 0)
	ofDays := len(d.special)
	for term := range strings.SplitSeq(f[5], ",") {
		d.addWeekday(term, weekday)
	}
	d.weekdays = d.settle(weekday, d.weekdays, ofDays)
	return times{sixty.list(f[0]), sixty.list(f[1]), hourField.list(f[2])}, d
}

// settle sorts a day field's plain values. If they are all, the special days from the index on add nothing.
func (d *dates) settle(f field, values []int, index int) []int {
	if values = sorted(values); len(values) == f.cycle {
		d.special = d.special[:index]
	}
	return f.unlessAll(values)
}

func (d *dates) addDay(term string) {
	day, nearest := strings.CutSuffix(term, "W")
	switch before, fromEnd := strings.CutPrefix(day, "L"); {
	case fromEnd:
		d.addSpecial(specialDay{nth: number(before) - 1, nearest: nearest})
	case nearest:
		d.addSpecial(specialDay{nth: number(day), nearest: true})
	default:
		d.days = append(d.days, dayField.list(term)...)
	}
}

func (d *dates) addWeekday(term string, f field) {
	fromMonday := func(v int) int { return (v-f.min+6)%7 + 1 }
	day, week, counted := strings.Cut(term, "#")
	switch day, last := strings.CutSuffix(day, "L"); {
	case term == "L":
		d.weekdays = append(d.weekdays, 6)
	case last:
		d.addSpecial(specialDay{nth: -1, weekday: fromMonday(f.value(day))})
	case counted:
		d.addSpecial(specialDay{nth: number(week), weekday: fromMonday(f.value(day))})
	default:
		for _, v := range f.list(term) {
			d.weekdays = append(d.weekdays, fromMonday(v))
		}
	}
}

func (d *dates) addSpecial(day specialDay) {
	if !slices.Contains(d.special, day) {
		d.special = append(d.special, day)
	}
}

func (f field) list(text string) (values []int) {
	for term := range strings.SplitSeq(text, ",") {
		span, stepText, stepped := strings.Cut(term, "/")
		from, to, step := f.min, f.max, max(number(stepText), 1)
		if first, last, ranged := strings.Cut(span, "-"); ranged {
			from, to = f.value(first), f.value(last)
		} else if strings.Trim(span, "*?") != "" {
			if from = f.value(span); !stepped {
				to = from
			}
		}
		if to < from {
			to += f.cycle
		}
		for v := from; v <= to; v += step {
			values = append(values, f.min+(v-f.min)%f.cycle)
		}
	}
	return sorted(values)
}

func (f field) value(text string) int {
	if i := slices.Index(f.names, text); i >= 0 {
		return f.min + i
	}
	return number(text)
}

func (f field) unlessAll(values []int) []int {
	if len(values) == f.cycle {
		return nil
	}
	return values
}

// number is 0 for no text.
func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func sorted(values []int) []int {
	slices.Sort(values)
	return slices.Compact(values)
}
