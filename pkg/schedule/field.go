package schedule

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/nacron/nacron/internal/base/phrase"
)

const firstYear, lastYear = 1970, 2099

// field describes one position of a cron expression.
type field struct {
	name     *phrase.Phrase
	min, max int
	// cycle is the number of values after which the field starts again, so that
	// a range may wrap. Years have none.
	cycle   int
	maxStep int
	names   []string // from min upwards
	// hint follows the range of its numbers in a message.
	hint *phrase.Phrase
}

var (
	monthNames   = strings.Fields("JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC")
	weekdayNames = strings.Fields("SUN MON TUE WED THU FRI SAT")

	secondField = field{name: phrase.New("second"), max: 59, cycle: 60, maxStep: 60}
	minuteField = field{name: phrase.New("minute"), max: 59, cycle: 60, maxStep: 60}
	hourField   = field{name: phrase.New("hour"), max: 23, cycle: 24, maxStep: 24}
	dayField    = field{name: phrase.New("day of month"), min: 1, max: 31, cycle: 31, maxStep: 31, hint: phrase.New(", L, L-3, LW or 15W")}
	monthField  = field{name: phrase.New("month"), min: 1, max: 12, cycle: 12, maxStep: 12, names: monthNames, hint: phrase.New(" or JAN to DEC")}
	yearField   = field{name: phrase.New("year"), min: firstYear, max: lastYear, maxStep: lastYear - firstYear}

	quartzWeekday = field{
		name: phrase.New("weekday"), min: 1, max: 7, cycle: 7, maxStep: 7,
		names: weekdayNames, hint: phrase.New(" (1 is Sunday) or SUN to SAT"),
	}
	unixWeekday = field{
		name: phrase.New("weekday"), max: 7, cycle: 7, maxStep: 7,
		names: weekdayNames, hint: phrase.New(" (0 and 7 are Sunday) or SUN to SAT"),
	}
)

// list returns the values of comma-separated terms, sorted and distinct.
func (f field) list(text string) ([]int, error) {
	var all []int
	for term := range strings.SplitSeq(text, ",") {
		if term == "" {
			return nil, phrase.Errorf("%s %q has a comma with no value beside it; put no space around a comma", f.name, text)
		}
		values, err := f.term(term)
		if err != nil {
			return nil, err
		}
		all = append(all, values...)
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}

// term returns the values of "*", "a" or "a-b", each with an optional "/step".
// A step runs on across a wrap: the hours 22-4/3 are 22, 1 and 4.
func (f field) term(text string) ([]int, error) {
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
		values = append(values, f.wrap(v))
	}
	return values, nil
}

// span returns from <= to, where to is past the field's maximum if the range wraps.
func (f field) span(text string, stepped bool) (from, to int, err error) {
	if text == "*" || (text == "" && stepped) {
		return f.min, f.max, nil
	}
	fromText, toText, ranged := strings.Cut(text, "-")
	if ranged && (fromText == "" || toText == "") {
		return 0, 0, phrase.Errorf("%s range %q needs a value on each side", f.name, text)
	}
	if from, err = f.value(fromText); err != nil {
		return 0, 0, err
	}
	switch {
	case ranged:
		if to, err = f.value(toText); err != nil {
			return 0, 0, err
		}
	case stepped:
		to = f.max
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

func (f field) step(term, text string) (int, error) {
	step, ok := number(text)
	if !ok || step == 0 {
		return 0, phrase.Errorf(`%s %q needs a step of 1 to %d after the "/"`, f.name, term, f.maxStep)
	}
	if step > f.maxStep {
		return 0, phrase.Errorf("%s %q: a step picks values inside its field and is not a fixed rate, "+
			"so it is at most %d; for a longer period use a larger field, or a task's \"every\" in place of cron", f.name, term, f.maxStep)
	}
	return step, nil
}

func (f field) value(text string) (int, error) {
	if i := slices.Index(f.names, text); i >= 0 {
		return f.min + i, nil
	}
	if v, ok := number(text); ok && f.min <= v && v <= f.max {
		return v, nil
	}
	if text == "?" {
		return 0, phrase.Errorf(`%s: "?" can only stand alone, as the day of month or the weekday`, f.name)
	}
	return 0, phrase.Errorf("%s %q is not %d to %d%s", f.name, text, f.min, f.max, cmp.Or(f.hint, phrase.New("")))
}

func (f field) wrap(v int) int {
	if f.cycle == 0 {
		return v
	}
	return f.min + (v-f.min)%f.cycle
}

// number reads decimal digits with no sign.
func number(text string) (int, bool) {
	v, err := strconv.ParseUint(text, 10, 31)
	return int(v), err == nil
}

// unrestricted reports whether a day field leaves the choice to the other one.
func unrestricted(text string) bool { return text == "*" || text == "?" }
