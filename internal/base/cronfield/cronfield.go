// Package cronfield reads the lists, ranges and steps of a cron expression's fields, for pkg/schedule to fire by and for
// crontext to word. Of this module it imports only phrase.
package cronfield

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/nacron/nacron/internal/base/phrase"
)

// The years that a schedule spans.
const (
	FirstYear = 1970
	LastYear  = 2099
)

// Shorthands has the five fields that each stands for.
var Shorthands = map[string]string{
	"@YEARLY":   "0 0 1 1 *",
	"@ANNUALLY": "0 0 1 1 *",
	"@MONTHLY":  "0 0 1 * *",
	"@WEEKLY":   "0 0 * * SUN",
	"@DAILY":    "0 0 * * *",
	"@MIDNIGHT": "0 0 * * *",
	"@HOURLY":   "0 * * * *",
}

// Field describes one position of a cron expression.
type Field struct {
	name     *phrase.Phrase
	Min, Max int
	// cycle is the number of values after which the field starts again, so that
	// a range may wrap. Years have none.
	cycle   int
	maxStep int
	names   []string // from Min upwards
	// hint follows the range of its numbers in a message.
	hint *phrase.Phrase
}

// The fields, and the names of their values.
var (
	monthNames   = strings.Fields("JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC")
	WeekdayNames = strings.Fields("SUN MON TUE WED THU FRI SAT")

	Second = Field{name: phrase.New("second"), Max: 59, cycle: 60, maxStep: 60}
	Minute = Field{name: phrase.New("minute"), Max: 59, cycle: 60, maxStep: 60}
	Hour   = Field{name: phrase.New("hour"), Max: 23, cycle: 24, maxStep: 24}
	Day    = Field{name: phrase.New("day of month"), Min: 1, Max: 31, cycle: 31, maxStep: 31, hint: phrase.New(", L, L-3, LW or 15W")}
	Month  = Field{name: phrase.New("month"), Min: 1, Max: 12, cycle: 12, maxStep: 12, names: monthNames, hint: phrase.New(" or JAN to DEC")}
	Year   = Field{name: phrase.New("year"), Min: FirstYear, Max: LastYear, maxStep: LastYear - FirstYear}

	QuartzWeekday = Field{
		name: phrase.New("weekday"), Min: 1, Max: 7, cycle: 7, maxStep: 7,
		names: WeekdayNames, hint: phrase.New(" (1 is Sunday) or SUN to SAT"),
	}
	UnixWeekday = Field{
		name: phrase.New("weekday"), Max: 7, cycle: 7, maxStep: 7,
		names: WeekdayNames, hint: phrase.New(" (0 and 7 are Sunday) or SUN to SAT"),
	}
)

// List returns the values of comma-separated terms, sorted and distinct.
func (f Field) List(text string) ([]int, error) {
	var all []int
	for term := range strings.SplitSeq(text, ",") {
		if term == "" {
			return nil, phrase.Errorf("%s %q has a comma with no value beside it; put no space around a comma", f.name, text)
		}
		values, err := f.Term(term)
		if err != nil {
			return nil, err
		}
		all = append(all, values...)
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}

// Term returns the values of "*", "a" or "a-b", each with an optional "/step".
// A step runs on across a wrap: the hours 22-4/3 are 22, 1 and 4.
func (f Field) Term(text string) ([]int, error) {
	span, stepText, stepped := strings.Cut(text, "/")
	from, to, err := f.span(span, stepped)
	if err != nil {
		return nil, err
	}
	step := 1
	if stepped {
		if step, err = f.step(text, stepText); err != nil {
			return nil, err
		}
	}
	values := make([]int, 0, (to-from)/step+1)
	for v := from; v <= to; v += step {
		values = append(values, f.Wrap(v))
	}
	return values, nil
}

// span returns from <= to, where to is past the field's maximum if the range wraps.
func (f Field) span(text string, stepped bool) (from, to int, err error) {
	if text == "*" || (text == "" && stepped) {
		return f.Min, f.Max, nil
	}
	fromText, toText, ranged := strings.Cut(text, "-")
	if ranged && (fromText == "" || toText == "") {
		return 0, 0, phrase.Errorf("%s range %q needs a value on each side", f.name, text)
	}
	if from, err = f.Value(fromText); err != nil {
		return 0, 0, err
	}
	switch {
	case ranged:
		if to, err = f.Value(toText); err != nil {
			return 0, 0, err
		}
	case stepped:
		to = f.Max
	default:
		to = from
	}
	if to < from {
		if f.cycle == 0 {
			return 0, 0, phrase.Errorf("%s range %q ends before it starts", f.name, text)
		}
		to += f.cycle
	}
	return from, to, nil
}

func (f Field) step(term, text string) (int, error) {
	step, ok := Number(text)
	if !ok || step == 0 {
		return 0, phrase.Errorf(`%s %q needs a step of 1 to %d after the "/"`, f.name, term, f.maxStep)
	}
	if step > f.maxStep {
		return 0, phrase.Errorf("%s %q: a step picks values inside its field and is not a fixed rate, "+
			"so it is at most %d; for a longer period use a larger field, or a task's \"every\" in place of cron", f.name, term, f.maxStep)
	}
	return step, nil
}

// Value reads one number or name.
func (f Field) Value(text string) (int, error) {
	if i := slices.Index(f.names, text); i >= 0 {
		return f.Min + i, nil
	}
	if v, ok := Number(text); ok && f.Min <= v && v <= f.Max {
		return v, nil
	}
	if text == "?" {
		return 0, phrase.Errorf(`%s: "?" can only stand alone, as the day of month or the weekday`, f.name)
	}
	return 0, phrase.Errorf("%s %q is not %d to %d%s", f.name, text, f.Min, f.Max, cmp.Or(f.hint, phrase.New("")))
}

// Wrap takes a value past the end of the field round to its start.
func (f Field) Wrap(v int) int {
	if f.cycle == 0 {
		return v
	}
	return f.Min + (v-f.Min)%f.cycle
}

// Number reads decimal digits with no sign.
func Number(text string) (int, bool) {
	v, err := strconv.ParseUint(text, 10, 31)
	return int(v), err == nil
}
