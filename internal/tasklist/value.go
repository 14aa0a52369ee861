package tasklist

import (
	"strings"

	"github.com/nacron/nacron/internal/base/phrase"
)

// Bounds on the work that a list can cause, beside MaxListBytes.
const (
	maxTasks = 120_000
	// maxValues counts keys and values, and an alias as all that it stands for.
	maxValues = 5_000_000
	maxDepth  = 100
	// An entry, a calendar or a channel tells of maxEntryProblems at most. Once a list has manyProblems, each further
	// entry or calendar tells of one fault.
	maxEntryProblems = 100
	manyProblems     = 10_000
)

type kind uint8

const (
	kindNull kind = iota
	kindBool
	kindText
	// kindPlain is an unquoted scalar, which is a number if it reads as one.
	kindPlain
	kindList
	kindMap
	// kindInvalid stands for something unusable, so
	// that it is a fault of the entry that holds it and not of the list.
	kindInvalid
)

// value is a node of a list in YAML or JSON, with aliases and merges resolved.
// Scalars keep the text that was typed, and mappings keep repeated keys.
type value struct {
	kind kind
	line int
	text string
	// items holds a list's elements, or a mapping's keys and values in turn.
	items []value
	// why is the reason for a value of kindInvalid.
	why *phrase.Phrase
}

func invalid(line int, format string, args ...any) value {
	return value{kind: kindInvalid, line: line, why: phrase.New(format, args...)}
}

// pairs iterates over the keys and values of a mapping.
func (v value) pairs(yield func(key, val value) bool) {
	for i := 0; i < len(v.items); i += 2 {
		if !yield(v.items[i], v.items[i+1]) {
			return
		}
	}
}

// scalar returns a single value's text without surrounding space. Quotes make
// no difference: the field decides what the text must be.
func (v value) scalar() (string, error) {
	switch v.kind {
	case kindNull:
		return "", nil
	case kindInvalid:
		return "", v.why
	case kindList, kindMap:
		return "", phrase.Errorf("expected a single value, but found %s", v.describe())
	default:
		return strings.TrimSpace(v.text), nil
	}
}

// describe completes "expected ..., but found".
func (v value) describe() error {
	switch v.kind {
	case kindNull:
		return phrase.New("nothing")
	case kindList:
		return phrase.New("a list")
	case kindMap:
		return phrase.New("a mapping")
	case kindInvalid:
		return phrase.New("something unusable: %v", v.why)
	default:
		if hint := typingHint(v.text); hint != nil {
			return phrase.New("%s; %v", quote(v.text), hint)
		}
		return phrase.New("%s", quote(v.text))
	}
}

func tooDeep(line int) error {
	return faultAt(line, "the list is nested more than %d levels deep", maxDepth)
}
