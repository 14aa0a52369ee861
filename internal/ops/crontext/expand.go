package crontext

import (
	"slices"
	"strconv"
	"strings"

	"github.com/nacron/nacron/internal/base/cronfield"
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

// expand reads an expression that pkg/schedule has accepted, and so checks nothing.
func expand(expr string) (times, dates) {
	f, weekday := strings.Fields(strings.ToUpper(expr)), cronfield.QuartzWeekday
	if long, ok := cronfield.Shorthands[f[0]]; ok {
		f = strings.Fields(long)
	}
	if len(f) == 5 {
		f, weekday = append([]string{"0"}, f...), cronfield.UnixWeekday
	} else if f[3] != "?" {
		weekday = cronfield.UnixWeekday // as in Spring; what Quartz would read in another way has been refused
	}
	f = append(f, "*")

	d := dates{months: unlessAll(cronfield.Month, f[4]), years: unlessAll(cronfield.Year, f[6])}
	for term := range strings.SplitSeq(f[3], ",") {
		d.addDay(term)
	}
	d.days = d.settle(31, d.days, 0)
	ofDays := len(d.special)
	for term := range strings.SplitSeq(f[5], ",") {
		d.addWeekday(term, weekday)
	}
	d.weekdays = d.settle(7, d.weekdays, ofDays)
	return times{list(cronfield.Second, f[0]), list(cronfield.Minute, f[1]), list(cronfield.Hour, f[2])}, d
}

// settle sorts a day field's plain values. If they are all, the special days from the index on add nothing.
func (d *dates) settle(all int, values []int, index int) []int {
	if values = slices.Compact(slices.Sorted(slices.Values(values))); len(values) == all {
		d.special, values = d.special[:index], nil
	}
	return values
}

func (d *dates) addDay(term string) {
	day, nearest := strings.CutSuffix(term, "W")
	switch before, fromEnd := strings.CutPrefix(day, "L"); {
	case fromEnd:
		d.addSpecial(specialDay{nth: number(before) - 1, nearest: nearest})
	case nearest:
		d.addSpecial(specialDay{nth: number(day), nearest: true})
	default:
		d.days = append(d.days, list(cronfield.Day, term)...)
	}
}

func (d *dates) addWeekday(term string, f cronfield.Field) {
	fromMonday := func(v int) int { return (v-f.Min+6)%7 + 1 }
	day, week, counted := strings.Cut(term, "#")
	switch day, last := strings.CutSuffix(day, "L"); {
	case term == "L":
		d.weekdays = append(d.weekdays, 6)
	case last:
		d.addSpecial(specialDay{nth: -1, weekday: fromMonday(value(f, day))})
	case counted:
		d.addSpecial(specialDay{nth: number(week), weekday: fromMonday(value(f, day))})
	default:
		for _, v := range list(f, term) {
			d.weekdays = append(d.weekdays, fromMonday(v))
		}
	}
}

func (d *dates) addSpecial(day specialDay) {
	if !slices.Contains(d.special, day) {
		d.special = append(d.special, day)
	}
}

func list(f cronfield.Field, text string) []int {
	values, _ := f.List(strings.ReplaceAll(text, "?", "*"))
	return values
}

func value(f cronfield.Field, text string) int {
	v, _ := f.Value(text)
	return v
}

// unlessAll returns the values of a field, or nil if they are all that it has.
func unlessAll(f cronfield.Field, text string) []int {
	if values := list(f, text); len(values) <= f.Max-f.Min {
		return values
	}
	return nil
}

// number is 0 for no text.
func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}
