package tasklist

import (
	"bytes"
	"unicode"

	"github.com/nacron/nacron/internal/base/pattern"
	"github.com/nacron/nacron/internal/base/phrase"
)

// Text that is copied from a web page has other spaces than the plain one, and YAML takes them for letters. They are
// named and not replaced: the list is read by other programs too, and inside a text they may be meant.
const oddSpaces = `\x{a0}\x{1680}\x{2000}-\x{200b}\x{202f}\x{205f}\x{2060}\x{3000}\x{feff}`

var (
	oddSpace = pattern.Lazy(`[` + oddSpaces + `]`)
	// lineStart is a line's indentation, dashes and key, up to its value.
	lineStart = pattern.Lazy(`^[ \-` + oddSpaces + `]*([\pL\pN_.<"'-]+[ ` + oddSpaces + `]*:[ ` + oddSpaces + `]*)?`)
	// lineEnd is the space after a quote or a bracket that ends a line's value.
	lineEnd = pattern.Lazy(`["'\]}][ ` + oddSpaces + `]+(#|\n|$)`)
	// separating finds one where YAML wants a space: at either end of a value, beside a colon, after a comma or a dash, or
	// before a comment.
	separating = pattern.Lazy(`(?:^-?|[:,] *)([` + oddSpaces + `])|([` + oddSpaces + `])(?:$|#|:)`)
)

func oddSpaceHint(r rune) *phrase.Phrase {
	switch {
	case r == '\u00a0' || r == '\u202f':
		return phrase.New("replace the non-breaking space (%U) with a plain one", r)
	case r == '\u3000':
		return phrase.New("replace the full-width space (%U) with a plain one", r)
	case unicode.IsSpace(r):
		return phrase.New("replace the typographic space (%U) with a plain one", r)
	}
	return phrase.New("remove the invisible character %U", r)
}

// firstOddSpace returns the hint for the first in text, or nil.
func firstOddSpace(text string) error {
	for _, r := range oddSpace().FindString(text) {
		return oddSpaceHint(r)
	}
	return nil
}

// separatingSpace returns the hint for an unquoted text that has an odd space in place of YAML's own, or nil.
func separatingSpace(v value) error {
	if v.kind != kindPlain || isASCII(v.text) {
		return nil
	}
	return firstOddSpace(separating().FindString(v.text))
}

func isASCII[Text string | []byte](text Text) bool {
	for i := range len(text) {
		if text[i] > unicode.MaxASCII {
			return false
		}
	}
	return true
}

// blameOddSpace looks for the cause of a fault that makes a whole list unusable. An odd space in a line's indentation
// changes what the lines around it mean, so the fault may be anywhere and of any kind. It is the cause if the list has
// no such fault without it.
func blameOddSpace(data []byte, fault error) error {
	if len(data) > MaxListBytes || isASCII(data) {
		return fault
	}
	text, err := readText(data)
	if err != nil || !oddSpace().Match(text) {
		return fault
	}
	var clean []byte
	var cause Problem
	number, count := 0, 0
	for line := range bytes.Lines(text) {
		number++
		if hint := structuralOddSpace(line); hint != nil {
			if count++; count == 1 {
				cause = faultAt(number, "invalid YAML: %v", hint)
			}
			line = oddSpace().ReplaceAllFunc(line, plainSpace)
		}
		clean = append(clean, line...)
	}
	if count == 0 {
		return fault
	}
	scratch := newList("", nil)
	if after := scratch.parse(clean); after != nil && after.Error() == fault.Error() {
		return fault
	}
	if count > 1 {
		return faultAt(cause.Line, "%v; %d lines have such a character", Cause(cause), count)
	}
	return cause
}

// structuralOddSpace returns the hint for a line that has one outside its value, or nil.
func structuralOddSpace(line []byte) error {
	if isASCII(line) {
		return nil
	}
	start := lineStart().Find(line)
	if rest := bytes.TrimSpace(line[len(start):]); !bytes.ContainsAny(start, ":-") && len(rest) > 0 && rest[0] != '#' {
		return nil // Prose in a block of text may be indented with them.
	}
	return firstOddSpace(string(start) + string(lineEnd().Find(line)))
}

// plainSpace gives nothing for a character that has no width.
func plainSpace(odd []byte) []byte {
	if len(bytes.TrimSpace(odd)) > 0 {
		return nil
	}
	return []byte(" ")
}
