package schedule

import (
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/base/cronfield"
	"github.com/nacron/nacron/internal/base/phrase"
)

// parseWeekdays returns the terms of a weekday cronfield.Field, spelled with names so
// that they mean the same under every numbering: "MON", "FRIL" or "FRI#3".
func parseWeekdays(text string, f cronfield.Field) ([]string, error) {
	name := func(v int) string { return cronfield.WeekdayNames[f.Wrap(v)-f.Min] }
	var plain, special []string
	for term := range strings.SplitSeq(text, ",") {
		day, suffix := cutWeekdaySuffix(term)
		switch {
		case term == "L":
			plain = append(plain, "SAT")
		case suffix == "":
			values, err := f.Term(term)
			if err != nil {
				return nil, err
			}
			for _, v := range values {
				plain = append(plain, name(v))
			}
		case !slices.Contains([]string{"L", "#1", "#2", "#3", "#4", "#5"}, suffix):
			return nil, phrase.Errorf(`weekday %q needs a week of 1 to 5 after the "#"`, term)
		default:
			v, err := f.Value(day)
			if err != nil {
				return nil, err
			}
			special = append(special, name(v)+suffix)
		}
	}
	inOrder := slices.DeleteFunc(slices.Clone(cronfield.WeekdayNames), func(n string) bool { return !slices.Contains(plain, n) })
	return append(inOrder, special...), nil
}

func cutWeekdaySuffix(term string) (day, suffix string) {
	if i := strings.IndexByte(term, '#'); i >= 0 {
		return term[:i], term[i:]
	}
	if day, ok := strings.CutSuffix(term, "L"); ok {
		return day, "L"
	}
	return term, ""
}

// weekdayNumbering tells how six or seven fields count their weekday. A "?" marks
// them as Quartz. Spring has the same six fields, but its 1 is Monday, so without
// that mark a weekday is refused if the two would read it as different days.
func weekdayNumbering(fields []string) (cronfield.Field, error) {
	text := fields[5]
	if fields[3] != "*" || unrestricted(text) {
		return cronfield.QuartzWeekday, nil
	}
	springText := text
	if rest, ok := strings.CutPrefix(text, "*/"); ok {
		springText = "MON/" + rest // Spring's week starts on Monday.
	}
	quartz, _ := parseWeekdays(text, cronfield.QuartzWeekday)
	spring, _ := parseWeekdays(springText, cronfield.UnixWeekday)
	switch {
	case slices.Equal(quartz, spring):
		return cronfield.QuartzWeekday, nil // If neither can read it, parsing it will say what is wrong.
	case quartz == nil && text == springText:
		return cronfield.UnixWeekday, nil // Only Spring has a day 0.
	}

	var spellings *phrase.Phrase
	suggest := func(days []string, dialect string) {
		if days != nil {
			fixed := slices.Clone(fields)
			fixed[3], fixed[5] = "?", spellWeekdays(days)
			spelling := phrase.New("%q for what %s means", strings.Join(fixed, " "), dialect)
			if spellings != nil {
				spelling = phrase.New("%v, or %v", spellings, spelling)
			}
			spellings = spelling
		}
	}
	suggest(spring, "Spring")
	suggest(quartz, "Quartz")
	return cronfield.Field{}, phrase.Errorf("weekday %q is ambiguous, since Spring counts from Monday and Quartz from Sunday; write %s",
		text, spellings)
}

// spellWeekdays joins terms from parseWeekdays, as a range where they are one.
func spellWeekdays(days []string) string {
	if first := slices.Index(cronfield.WeekdayNames, days[0]); first >= 0 && len(days) > 2 {
		if slices.Equal(days, cronfield.WeekdayNames[first:min(first+len(days), 7)]) {
			return days[0] + "-" + days[len(days)-1]
		}
	}
	return strings.Join(days, ",")
}
