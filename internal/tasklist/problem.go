package tasklist

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/nacron/nacron/internal/base/escape"
	"github.com/nacron/nacron/internal/base/phrase"
)

// Problem is a fault in a task list, or a warning about it.
type Problem struct {
	// Source is the name that was given to Parse.
	Source string
	// Line counts from 1. It is 0 if the problem has no one place.
	Line int
	// TaskID is empty outside a task, and in a task without a readable ID.
	TaskID  string
	Message string
	// Warning marks what is valid, but probably not meant.
	Warning bool
	// UnknownChild is set if the fault is that no list has this child or upstream task, which a further list may mend.
	UnknownChild string

	// words is Message, for wording in another language.
	words *phrase.Phrase
}

// Cause returns a problem's Message as an error that can be worded in another language.
func Cause(p Problem) error {
	if p.words == nil || p.words.Error() != p.Message {
		return errors.New(p.Message) // a caller has written it
	}
	return p.words
}

// Error returns one line with no control characters, such as
//
//	tasks.yaml:14: task "report": unknown field "timeoutMS"; did you mean "timeoutMs"?
func (p Problem) Error() string { return escape.Unless(strconv.IsPrint, p.Unwrap().Error()) }

// Unwrap returns that line as an error which the console can word in another language.
func (p Problem) Unwrap() error {
	place := p.Source
	if p.Line > 0 {
		place += ":" + strconv.Itoa(p.Line)
	}
	text := phrase.New("%v", Cause(p))
	if p.TaskID != "" {
		text = phrase.New("task %q: %v", p.TaskID, text)
	}
	if p.Warning {
		text = phrase.New("warning: %v", text)
	}
	if place != "" {
		text = phrase.New("%s: %v", place, text)
	}
	return text
}

func faultAt(line int, format string, args ...any) Problem {
	words := phrase.New(format, args...)
	return Problem{Line: line, Message: words.Error(), words: words}
}

// quote shows a user's text in a message, cut to a length that can be read.
func quote(text string) string {
	const longest = 60
	if cut := fmt.Sprintf("%.*s", longest, text); len(cut) < len(text) {
		return strconv.Quote(cut) + "..."
	}
	return strconv.Quote(text)
}

var ignorePunctuation = strings.NewReplacer("_", "", "-", "", " ", "")

// nearest returns the name that word is probably a slip for, or "".
func nearest(word string, names []string) string {
	const longestName = 32
	if len(word) > longestName {
		return ""
	}
	word = strings.ToLower(ignorePunctuation.Replace(word))
	best, bound := "", min(3, len(word)/2+1)
	for _, name := range names {
		if d := levenshtein.ComputeDistance(word, strings.ToLower(name)); d < bound {
			best, bound = name, d
		}
	}
	return best
}

// maxSuggestions bounds the calls of nearestID for one job, since each reads every name.
const maxSuggestions = 10

// nearestID is nearest for names that a user chose. A name that only adds an app's prefix is nearest of all.
func nearestID(word string, names []string) string {
	word = strings.ToLower(word)
	best, bound := "", min(3, len(word)/2+1)
	for _, name := range names {
		lower := strings.ToLower(name)
		if prefix, ok := strings.CutSuffix(lower, word); ok && (prefix == "" || strings.HasSuffix(prefix, ".")) {
			return name
		}
		if max(len(lower)-len(word), len(word)-len(lower)) >= bound {
			continue
		}
		if d := levenshtein.ComputeDistance(word, lower); d < bound {
			best, bound = name, d
		}
	}
	return best
}
