package importer

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nacron/nacron/internal/base/cronfield"
)

// The admin's parser is Quartz's. It reads each term from the left for as long as it can, and passes over the rest:
// MONDAY-FRIDAY is Monday, and 9，18 is 9. Ours refuses such text, and reads a little of it as it was meant. A task must
// fire when its job has, so this file writes an expression again as what the admin takes it for.

const (
	dayField, monthField, weekdayField, yearField = 3, 4, 5, 6
	// The admin keeps "?" and "*" as these numbers, and so takes the numbers for the signs.
	noValue, anyValue = 98, 99
)

var cronFields = []cronfield.Field{cronfield.Second, cronfield.Minute, cronfield.Hour, cronfield.Day, cronfield.Month,
	cronfield.QuartzWeekday, cronfield.Year}

var (
	lastDay   = regexp.MustCompile(`^L(W|-\d+W?|-W)?$`)
	namedTerm = regexp.MustCompile(`(?s)^([A-Z]{3})(-[A-Z]{3}|L|#.*)?`)
	// numberTerm has a number, and then a sign, or the end of a range, or a step, or both of those.
	numberTerm = regexp.MustCompile(`(?s)^(\d+)(?:([LW]|#.*)|(?:-(\d+))?(?:/(\d+))?)`)

	errNoYear = errors.New("it has no year from 1970 to 2099")
)

// adminCron returns the expression in a spelling that has one meaning. What is well written stays as it is, and so does
// a term that the admin refuses, for our parser to explain. recent is for the admins whose parser is Quartz 2.5's, to
// which a W in a list of days belongs to its own term.
func adminCron(text string, recent bool) (string, error) {
	fields := strings.FieldsFunc(strings.ToUpper(text), func(r rune) bool { return r == ' ' || r == '\t' })
	fields = fields[:min(len(fields), len(cronFields))]
	for i, field := range fields {
		fields[i] = adminField(i, strings.TrimFunc(field, func(r rune) bool { return r <= ' ' }), recent)
	}
	// Nacron takes other dialects too, and would start a job that has never run.
	switch {
	case len(fields) <= weekdayField || slices.Contains(fields[:yearField], "") || (fields[dayField] == "?") == (fields[weekdayField] == "?"):
		return "", errors.New("cron " + quote(text) + ` is not Quartz's, which has 6 or 7 fields and "?" in one day field`)
	case fields[len(fields)-1] == "":
		return "", errNoYear
	}
	return strings.Join(fields, " "), nil
}

func adminField(field int, text string, recent bool) string {
	var terms []string
	for term := range strings.SplitSeq(text, ",") {
		if term = adminTerm(field, term); term != "" {
			terms = append(terms, term)
		}
	}
	switch {
	case slices.Contains(terms, "?"):
		return "?"
	case field == dayField && !recent && !slices.ContainsFunc(terms, lastDay.MatchString):
		return onlyTheFirst(cronfield.Day, terms, "W")
	case field == weekdayField:
		return onlyTheFirst(cronfield.QuartzWeekday, terms, "#")
	}
	return strings.Join(terms, ",")
}

// onlyTheFirst joins terms. If one has the sign, the admin puts that on the lowest value of them all, and drops the others.
func onlyTheFirst(f cronfield.Field, terms []string, sign string) string {
	var plain []string
	var suffix string
	for _, term := range terms {
		term, rest, signed := strings.Cut(term, sign)
		if plain = append(plain, term); signed {
			suffix = sign + rest
		}
	}
	values, err := f.List(strings.Join(plain, ","))
	switch {
	case suffix == "" || len(terms) == 1 || err != nil:
		return strings.Join(terms, ",")
	case sign == "#":
		return cronfield.WeekdayNames[values[0]-f.Min] + suffix
	}
	return strconv.Itoa(values[0]) + suffix
}

// adminTerm returns nothing for a term that adds no value.
func adminTerm(field int, term string) string {
	switch {
	case term == "":
		return ""
	case lastDay.MatchString(term) && field == dayField:
		return strings.Replace(term, "-W", "W", 1)
	case lastDay.MatchString(term) && field == weekdayField:
		return "L"
	case lastDay.MatchString(term):
		return ""
	case term[0] == '?' && len([]rune(term)) <= 2:
		return "?"
	case strings.HasPrefix(term, "*/") || term[0] == '/':
		start, text, _ := strings.Cut(term, "/")
		switch step, err := strconv.Atoi(text); {
		case err != nil:
			return term
		case step <= 0:
			return "*"
		case field == yearField:
			return years(term, cronfield.FirstYear, -1, step)
		default:
			return fmt.Sprintf("%s/%s", start, strings.TrimPrefix(text, "+"))
		}
	case term[0] == '*':
		return "*"
	}
	if m := namedTerm.FindStringSubmatch(term); m != nil && (m[2] != "" || !strings.HasPrefix(term[3:], "-")) {
		if field == monthField && !strings.HasPrefix(m[2], "-") {
			return m[1]
		}
		return m[1] + week(m[2])
	}
	if m := numberTerm.FindStringSubmatch(term); m != nil {
		return adminNumbers(field, term, m)
	}
	return term
}

// week takes the sign and any zeros from the number after a "#".
func week(suffix string) string {
	if n, err := strconv.Atoi(strings.TrimPrefix(suffix, "#")); err == nil {
		return "#" + strconv.Itoa(n)
	}
	return suffix
}

// adminNumbers is for a term that numberTerm has matched.
func adminNumbers(field int, term string, m []string) string {
	read, first, sign, last, stepText := m[0], m[1], m[2], m[3], m[4]
	rest, f := term[len(read):], cronFields[field]
	switch {
	case sign != "":
		return first + week(sign)
	case stepText == "" && (strings.HasPrefix(rest, "/") || last == "" && strings.HasPrefix(rest, "-")),
		last == "" && len(stepText) == 1 && rest != "":
		return term
	}
	number := func(text string, otherwise int) int {
		if n, ok := cronfield.Number(text); ok {
			return n
		}
		return otherwise
	}
	from, to, step := number(first, -1), number(last, -1), number(stepText, 1)
	alone := step == 0 || last+stepText == ""
	switch {
	case from == noValue && alone && (field == dayField || field == weekdayField):
		return "?"
	case from == noValue && last != "" && (field == dayField || field == weekdayField):
		return ""
	case from == anyValue && last == "":
		return adminTerm(field, strings.TrimSuffix("*/"+stepText, "/"))
	case from == anyValue:
		return adminTerm(field, fmt.Sprintf("%d-%s/%d", f.Min, last, max(step, 1)))
	case alone && field == yearField:
		return years(first, from, from, 1)
	case alone:
		return first
	case field == yearField:
		return years(read, from, to, step)
	case last != "" && step > f.Max-f.Min: // the admin puts no limit on the step of a range
		return strconv.Itoa(from)
	case to == 0 && f.Min == 1: // so the weekdays 6-0 end on Saturday
		return strings.Replace(read, "-"+last, "-"+strconv.Itoa(f.Max), 1)
	}
	return read
}

// years keeps a term to the years that a schedule spans. to is negative if there is no end.
func years(term string, from, to, step int) string {
	if _, err := cronfield.Year.Term(term); err == nil || from < 0 || (to >= 0 && to < from) {
		return term
	}
	if to < 0 || to > cronfield.LastYear {
		to = cronfield.LastYear
	}
	if from < cronfield.FirstYear {
		from += (cronfield.FirstYear - from + step - 1) / step * step
	}
	switch {
	case from > to:
		return ""
	case from+step > to:
		return strconv.Itoa(from)
	}
	return strings.TrimSuffix(fmt.Sprintf("%d-%d/%d", from, to, step), "/1")
}
