package phrase

import (
	"errors"
	"regexp"
	"strings"
	"sync"
)

// maxDepth bounds how many phrases within each other are recognized in one text.
const maxDepth = 4

// Pattern is a message of ours that arrives as English text: a ledger has stored it, or another process has sent it.
type Pattern struct {
	format string
	// match compiles it when first needed. All of them together take megabytes, and most processes need none.
	match func() *regexp.Regexp
	// nested says of each argument whether it may be a message in its turn.
	nested []bool
}

var argument = regexp.MustCompile(`%[sw]`)

// Known returns the pattern of a constant format, in which %s stands for any text and %w for a further message.
func Known(format string) Pattern {
	p := Pattern{format: format, match: sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?s)^` + argument.ReplaceAllString(regexp.QuoteMeta(format), `(.*?)`) + `$`)
	})}
	for _, verb := range argument.FindAllString(format, -1) {
		p.nested = append(p.nested, verb == "%w")
	}
	return p
}

// Patterns are tried in their order.
type Patterns []Pattern

// Recognize returns an error whose message is text, and which is a phrase if the whole text has one of the patterns.
func (all Patterns) Recognize(text string) error { return all.recognize(text, maxDepth) }

func (all Patterns) recognize(text string, depth int) error {
	for _, p := range all {
		start, _, _ := strings.Cut(p.format, "%")
		if depth == 0 || !strings.HasPrefix(text, start) {
			continue
		}
		if found := p.match().FindStringSubmatch(text); found != nil {
			args := make([]any, len(p.nested))
			for i, nested := range p.nested {
				if args[i] = found[i+1]; nested {
					args[i] = all.recognize(found[i+1], depth-1)
				}
			}
			return New(p.format, args...)
		}
	}
	return errors.New(text)
}
