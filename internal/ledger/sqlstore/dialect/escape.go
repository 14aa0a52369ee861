package dialect

import (
	"encoding/hex"
	"fmt"
	"strings"
	"unicode/utf8"
)

// escapeMark stands before the two hexadecimal digits of a byte. Unlike a backslash it leaves JSON as it is.
const escapeMark = string(utf8.RuneError)

// Escape returns valid UTF-8 without NUL. Distinct strings stay distinct, as two step keys must.
func Escape(text string) string {
	unfit := func(r rune) bool { return r == 0 || r == utf8.RuneError }
	var out strings.Builder
	for i := strings.IndexFunc(text, unfit); i >= 0; i = strings.IndexFunc(text, unfit) {
		fmt.Fprintf(&out, "%s%s%02x", text[:i], escapeMark, text[i])
		text = text[i+1:]
	}
	return out.String() + text
}

// Unescape undoes [Escape].
func Unescape(text string) string {
	if !strings.Contains(text, escapeMark) {
		return text
	}
	pieces := strings.Split(text, escapeMark)
	for i, piece := range pieces[1:] {
		if b, _ := hex.DecodeString(piece[:min(2, len(piece))]); len(b) == 1 {
			pieces[i+1] = string(b) + piece[2:]
		}
	}
	return strings.Join(pieces, "")
}
