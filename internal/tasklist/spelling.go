package tasklist

import (
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// configKeys has the aliases first, since those are what a config's author most likely meant.
var configKeys = func() []string {
	keys := append(slices.Sorted(maps.Keys(configAliases)), "taskName")
	for _, f := range fields {
		if !slices.Contains(nestedFields, f.name) {
			keys = append(keys, f.name)
		}
	}
	return keys
}()

var (
	// ordinaryWords are one slip from a field, and yet more likely to be the business's own.
	ordinaryWords = strings.Fields("shares router routes outer owned owners refer overlay handled taskids entry ever very")
	// shortenedFields are further from a field than a slip, and can mean nothing else.
	shortenedFields = map[string]string{
		"timeout": "timeoutMs", "cronexpr": "cron", "cronexpression": "cron", "crontab": "cron",
		"cro": "cron", "crn": "cron", "con": "cron", "crom": "cron", "cran": "cron", "chron": "cron", "crons": "cron",
	}
	// likelyFields may be meant for the handler, but would do harm in silence if they are not.
	likelyFields = map[string]string{
		"retry": "retryTimes", "retries": "retryTimes", "schedule": "cron", "tz": "timezone",
		"disable": "enable", "disabled": "enable", "child": "children", "groupsize": "nacron.groupSize",
		"after": "nacron.after", "dependson": "nacron.after", "expectwithin": "nacron.expectWithin", "calendarshift": "nacron.calendarShift",
	}
)

// judgeExtraKey refuses a key of a config that nearly spells a field, since the field would be left at its default.
func (d *draft) judgeExtraKey(key value) {
	const longestSlip = 32
	if len(key.text) > longestSlip {
		return
	}
	word := strings.ToLower(ignorePunctuation.Replace(key.text))
	if meant := slipFor(word); meant != "" {
		d.fault(key.line, `unknown field %s; did you mean %q? If it is for the handler, put it under "params"`, quote(key.text), meant)
	} else if meant := likelyFields[word]; meant != "" {
		d.warn(key.line, `%s only goes to the handler; the scheduler's field is %q. Put it under "params" if that is meant`, quote(key.text), meant)
	}
}

// slipFor returns the field that a lower-case word nearly spells, or "". The shorter the field, the more real words
// lie near it ("model", "code", "table"), so the less slack it has.
func slipFor(word string) string {
	if slices.Contains(ordinaryWords, word) {
		return ""
	}
	best, least := shortenedFields[word], 3
	for _, key := range configKeys {
		field := strings.ToLower(key)
		distance, slack := levenshtein.ComputeDistance(word, field), 0
		switch {
		case len(field) > 2 && fumbled(word, field):
			distance, slack = 1, 1
		case len(field) >= 9 && strings.HasPrefix(word, field[:1]):
			slack = 2
		case len(field) >= 5:
			slack = 1
		}
		if distance <= slack && distance < least {
			best, least = key, distance
		}
	}
	return best
}

// fumbled reports whether word is field with two neighbours swapped, or one letter doubled.
func fumbled(word, field string) bool {
	for i := range len(field) {
		doubled := field[:i+1] + field[i:]
		if word == doubled || (i > 0 && word != field && word == field[:i-1]+field[i:i+1]+field[i-1:i]+field[i+1:]) {
			return true
		}
	}
	return false
}
