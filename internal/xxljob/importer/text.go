package importer

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/nacron/nacron/internal/base/escape"
)

// YAML is written here and not by its library, whose encoder keeps no blank lines and escapes every emoji. verify
// reads all of it back.

var (
	plainText = regexp.MustCompile(`^\pL([\pL\pN _.@/+()（）、，。：-]*[\pL\pN_.)）。])?$`)
	// keyword has the words that some YAML reader takes for other than text.
	keyword = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|null)$`)
)

// scalar is text as YAML on one line, fit for a flow sequence too, and without quotes where it needs none.
func scalar(text string) string {
	if plainText.MatchString(text) && !keyword.MatchString(text) {
		return text
	}
	return quoted(text)
}

// quoted is text as YAML on one line. For valid UTF-8, every escape of Go's means the same in YAML.
func quoted(text string) string {
	if visible(text) && strings.ContainsAny(text, `"\`) {
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return strconv.QuoteToGraphic(text)
}

// verbatim is text as a YAML string. It is a block if it has several lines, and nothing in them that an editor would
// hide or tidy away.
func verbatim(text, indent string) string {
	body, ended := strings.CutSuffix(text, "\n")
	lines := strings.Split(body, "\n")
	if len(lines) < 2 || strings.TrimSpace(body) != body {
		return quoted(text)
	}
	block := "|-"
	if ended {
		block = "|"
	}
	var b strings.Builder
	b.WriteString(block)
	for _, line := range lines {
		if !visible(line) || strings.TrimRightFunc(line, unicode.IsSpace) != line {
			return quoted(text)
		}
		if b.WriteString("\n"); line != "" {
			b.WriteString(indent + line)
		}
	}
	return b.String()
}

func sequence(items []string) string {
	written := make([]string, len(items))
	for i, item := range items {
		written[i] = scalar(item)
	}
	return "[" + strings.Join(written, ", ") + "]"
}

func visible(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) })
}

// oneLine escapes all that could end a comment or a line of the report, or that a terminal would obey.
func oneLine(text string) string { return escape.Unless(strconv.IsGraphic, text) }

// quote shows a column's value in a message, cut to a length that can be read.
func quote(text string) string {
	if cut := clip(text, 80); cut != text {
		return strconv.Quote(cut) + "..."
	}
	return strconv.Quote(text)
}

// clip cuts text to a number of bytes, between characters.
func clip(text string, most int) string {
	if len(text) <= most {
		return text
	}
	for most > 0 && !utf8.RuneStart(text[most]) {
		most--
	}
	return text[:most]
}
