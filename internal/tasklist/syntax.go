package tasklist

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/nacron/nacron/internal/base/pattern"
	"github.com/nacron/nacron/internal/base/phrase"
)

var yamlError = pattern.Lazy(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

// slips are the usual reasons why a line is not the YAML that it looks like.
var slips = []struct {
	pattern func() *regexp.Regexp
	advice  error
}{
	{pattern.Lazy("^```"), phrase.New("remove the Markdown fence around the list")},
	{pattern.Lazy(`^\s*//`), phrase.New(`start a comment with "#", not "//"`)},
	{pattern.Lazy(`^[ -]*\t`), phrase.New("indent with spaces, not tabs")},
	{pattern.Lazy(`^[ -]*\w+ *：`), phrase.New(`the colon is full-width; type ":" and a space`)},
	{pattern.Lazy(`^[ -]*\w+: +[｛［【].*: `), phrase.New(`the bracket is full-width; type "{" or "["`)},
	{pattern.Lazy(`^[ -]*\w+:\S`), phrase.New("put a space after the colon")},
	{pattern.Lazy(`^ *-\w+:`), phrase.New(`put a space after the "-"`)},
	{pattern.Lazy("^[ -]*\\w+: +(\\*([^\\w]|$)|[@`%])"), phrase.New("put a value that starts with *, @, %% or ` in quotes")},
	{pattern.Lazy(`^[ -]*\w+: +[^"'{\[\s#][^#]*:( |$)`), phrase.New(`put a value that contains ": " in quotes`)},
}

// startHint is for a line that starts with a look-alike of "-", "#" or the like.
func startHint(line string) error {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeft(line, " "))
	return lookalikeHint(string(first))
}

func typingHint(line string) error {
	const longestSlip = 1024
	line = line[:min(len(line), longestSlip)]
	if hint := firstOddSpace(lineStart().FindString(line)); hint != nil {
		return hint
	}
	for _, slip := range slips {
		if slip.pattern().MatchString(line) {
			return slip.advice
		}
	}
	return nil
}

// explainSyntax finds the line and the likely cause of err, which the parser
// gave after it had read all of text.
//
// The parser's own line is often that of the enclosing block, or absent. But it
// reads only a little ahead, so the fault is on the last line without which the
// error goes away.
func explainSyntax(text []byte, err error) Problem {
	_, message := splitYAMLError(err)
	if strings.HasPrefix(message, "control characters") {
		line := bytes.Count(bytes.TrimSuffix(text, newline), newline) + 1
		return faultAt(line, "invalid YAML: this line has a control character; remove it")
	}
	const maxReparses = 4
	text, line := trimToContent(text)
	for range maxReparses {
		shorter := text[:len(text)-len(line)]
		if _, err = decodeRest(yaml.NewDecoder(bytes.NewReader(shorter))); err == nil {
			break
		}
		number, shorterMessage := splitYAMLError(err)
		if shorterMessage == "found unexpected end of stream" {
			return unclosedQuote(shorter, number)
		}
		if shorterMessage != message {
			break
		}
		text, line = trimToContent(shorter)
	}

	number := bytes.Count(text, newline) + 1
	if hint := typingHint(line); hint != nil {
		return faultAt(number, "invalid YAML: %s", hint)
	}
	// A line without a proper colon runs on into the next, which takes the blame.
	before, previous := trimToContent(text[:len(text)-len(line)])
	previousNumber := bytes.Count(before, newline) + 1
	if hint := typingHint(previous); hint != nil && strings.HasPrefix(message, "mapping values") {
		return faultAt(previousNumber, "invalid YAML: %s", hint)
	}
	if hint := startHint(previous); hint != nil {
		return faultAt(previousNumber, "invalid YAML: %s", hint)
	}
	if hint := startHint(line); hint != nil {
		return faultAt(number, "invalid YAML: %s", hint)
	}
	cause := parserMessage(message)
	switch {
	case message == "found unexpected end of stream":
		return unclosedQuote(text, number)
	case strings.HasSuffix(message, "alphabetic or numeric character"):
		cause = phrase.New("put a value that starts with * or & in quotes")
	case message == "found incompatible YAML document":
		cause = phrase.New("remove the %%YAML line")
	case strings.Contains(message, "expected ',' or") && lookalikeHint(line) != nil:
		cause = phrase.New("%s; %v", cause, lookalikeHint(line))
	case strings.Contains(message, "expected ',' or") && strings.Contains(line, " ?"):
		cause = phrase.New("%v; put a cron expression in quotes", cause)
	case strings.HasPrefix(message, "mapping values"), strings.HasSuffix(message, "expected key"),
		strings.HasSuffix(message, "'-' indicator"):
		cause = phrase.New("%v; check the indentation and quotes here and on the line above", cause)
	}
	return faultAt(number, "invalid YAML: %s", cause)
}

// parserMessages are those of the parser's that a slip of the hand can cause.
var parserMessages = []*phrase.Phrase{
	phrase.New("mapping values are not allowed in this context"),
	phrase.New("block sequence entries are not allowed in this context"),
	phrase.New("did not find expected key"),
	phrase.New("did not find expected '-' indicator"),
	phrase.New("did not find expected ',' or ']'"),
	phrase.New("did not find expected ',' or '}'"),
	phrase.New("did not find expected node content"),
	phrase.New("could not find expected ':'"),
	phrase.New("found character that cannot start any token"),
	phrase.New("found unknown escape character"),
}

func parserMessage(message string) *phrase.Phrase {
	for _, known := range parserMessages {
		if known.Error() == message {
			return known
		}
	}
	return phrase.New("%.200s", message)
}

// unclosedQuote is given the parser's line, which is where the quote opens,
// except that for a quote on the first line it gives the end of the text.
func unclosedQuote(text []byte, number int) Problem {
	line := lineOf(text, number)
	if !bytes.ContainsAny(line, `"'`) {
		number, line = 1, lineOf(text, 1)
	}
	if bytes.ContainsAny(line, "“”‘’") {
		return faultAt(number, "invalid YAML: close the value with a straight quote, not a curly one")
	}
	return faultAt(number, "invalid YAML: a quote that opens on this line is not closed")
}

// lineOf returns nil if text has no such line.
func lineOf(text []byte, number int) []byte {
	for line := range bytes.Lines(text) {
		if number--; number == 0 {
			return line
		}
	}
	return nil
}

// trimToContent drops trailing blank and comment lines, and returns the last
// line of what is left.
func trimToContent(text []byte) (trimmed []byte, last string) {
	for {
		start := bytes.LastIndexByte(text, '\n') + 1
		line := text[start:]
		rest := bytes.TrimLeft(line, " ")
		if start == 0 || (len(rest) > 0 && rest[0] != '#') {
			return text, string(line)
		}
		text = text[:start-1]
	}
}

func splitYAMLError(err error) (line int, message string) {
	m := yamlError().FindStringSubmatch(err.Error())
	line, _ = strconv.Atoi(m[1])
	return line, m[2]
}
