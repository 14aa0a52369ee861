// Package escape owns the showing of text from outside on a terminal or in a log. It imports nothing from this module.
package escape

import (
	"strconv"
	"strings"
)

// Unless returns text with each character that is not safe spelt as in a Go literal, such as \n or \u202e.
func Unless(safe func(rune) bool, text string) string {
	var b strings.Builder
	for _, r := range text {
		if safe(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}
