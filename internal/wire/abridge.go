package wire

import "strings"

// MaxErrorBytes is how much a ledger keeps of an attempt's error.
const MaxErrorBytes = 2048

// Abridge returns at most limit bytes of an error's text, as valid UTF-8. It leaves out the middle, because the start
// says what failed and the end has the root cause.
func Abridge(text string, limit int) string {
	const gap = " … "
	if len(text) <= limit {
		return strings.ToValidUTF8(text, "")
	}
	head := limit / 2
	return strings.ToValidUTF8(text[:head], "") + gap + strings.ToValidUTF8(text[len(text)-(limit-head-len(gap)):], "")
}

// Clip returns at most the first limit bytes of text, and leaves no half of a character.
func Clip(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
