package alert

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/nacron/nacron/internal/base/pattern"
)

// oneLine keeps text from starting a line or a header of its own, and from turning what follows around.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "\uFFFD"), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
	}), " ")
}

var (
	markup = strings.NewReplacer("<", "‹", ">", "›", "@", "＠", "](", "] (", "**", "∗∗", "~~", "∼∼")
	// instant is the "@" of a batch ID, which people copy. No chat takes it for a mention.
	instant = pattern.Lazy(`(\S)＠(\d{13})\b`)
)

// inert swaps the signs that a chat obeys even in plain text for others that look like them. The chats have no escapes.
func inert(text string) string {
	return instant().ReplaceAllString(markup.Replace(oneLine(text)), "$1@$2")
}

// cut returns at most limit bytes, and marks a cut.
func cut(text string, limit int) string {
	const mark = "…"
	if len(text) <= limit {
		return text
	}
	end := limit - len(mark)
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + mark
}
