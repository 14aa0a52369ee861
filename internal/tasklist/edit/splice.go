package edit

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nacron/nacron/internal/base/pattern"
	"github.com/nacron/nacron/internal/base/phrase"
)

// splice replaces the bytes from start up to end.
type splice struct {
	start, end int
	text       string
}

// spellings has the words for on and off that the parser takes.
var spellings = [][2]string{{"true", "false"}, {"yes", "no"}, {"on", "off"}}

func word(enabled bool) *yaml.Node { return &yaml.Node{Value: strconv.FormatBool(enabled)} }

func isOff(n *yaml.Node) bool {
	return slices.ContainsFunc(spellings, func(s [2]string) bool { return strings.EqualFold(strings.TrimSpace(n.Value), s[1]) })
}

// respell returns the word for enabled in the vocabulary and case of old.
func respell(old string, enabled bool) string {
	for _, s := range spellings {
		if !strings.EqualFold(old, s[0]) && !strings.EqualFold(old, s[1]) {
			continue
		}
		text := s[1]
		if enabled {
			text = s[0]
		}
		if old == strings.ToUpper(old) {
			return strings.ToUpper(text)
		} else if old[0] < 'a' {
			return strings.ToUpper(text[:1]) + text[1:]
		}
		return text
	}
	return strconv.FormatBool(enabled)
}

// set returns the splices that give an entry a value. inherited says that it would have that value with no key of its
// own. A key that set could have added is then removed, unless keep is set, so that a resume undoes a pause.
func (d *document) set(e entry, enabled, inherited, keep bool) (splices []splice) {
	switch {
	case len(e.switches) == 0 && !inherited:
		at, text := d.insertion(e, enabled)
		return []splice{{at, at, text}}
	case inherited && !keep && d.removable(e):
		at, text := d.insertion(e, !isOff(e.switches[0].value))
		return []splice{{at, at + len(text), ""}}
	}
	for _, p := range e.switches {
		splices = append(splices, d.replace(p.value, enabled))
	}
	return splices
}

// removable reports whether the entry's "enabled" is byte for byte an insertion, with no comment beside it.
func (d *document) removable(e entry) bool {
	if !e.spells(true) && !e.spells(false) {
		return false
	}
	at, text := d.insertion(e, e.spells(true))
	rest, ok := bytes.CutPrefix(d.text[at:], []byte(text))
	return ok && (e.mapping.Style&yaml.FlowStyle != 0 || !strings.ContainsAny(text[:1], "\r\n") || len(rest) == 0 || rest[0] == '\r' || rest[0] == '\n')
}

// insertion returns a new "enabled" in the entry's style, and its place: after the task's name, or else first.
func (d *document) insertion(e entry, enabled bool) (at int, text string) {
	model, first := pair{e.mapping.Content[0], e.mapping.Content[1]}, true
	if e.name != nil {
		if _, at, _ = d.scalar(e.name.value); at > 0 && !bytes.ContainsAny(d.text[d.offset(e.name.key):at], "\r\n") {
			model, first = *e.name, false
		}
	}
	keyAt := d.offset(model.key)
	if first {
		at = keyAt
	}

	quote, colon := "", ": "
	if c := d.text[keyAt]; c == '"' || c == '\'' {
		quote = string(c)
	}
	if _, keyEnd, _ := d.scalar(model.key); d.json && !bytes.ContainsAny(d.text[keyEnd:d.offset(model.value)], " \t\r\n") {
		colon = ":"
	}
	field := quote + d.key + quote + colon + strconv.FormatBool(enabled)

	var gap string
	if e.mapping.Style&yaml.FlowStyle != 0 {
		gap = "," + colon[1:]
		space := d.text[len(bytes.TrimRight(d.text[:keyAt], " \t\r\n")):keyAt]
		if i := bytes.LastIndexAny(space, "\r\n"); i >= 0 {
			gap = "," + d.newline + string(space[i+1:])
		}
	} else {
		gap = d.newline + strings.Repeat(" ", model.key.Column-1)
		for !first && at < len(d.text) && d.text[at] != '\r' && d.text[at] != '\n' {
			at++
		}
	}
	if first {
		return at, field + gap
	}
	return at, gap + field
}

func (d *document) replace(value *yaml.Node, enabled bool) splice {
	start, end, quoted := d.scalar(value)
	switch {
	case end == 0:
		return splice{} // prove finds that nothing has changed
	case start == end:
		return splice{start, end, " " + strconv.FormatBool(enabled)}
	case quoted:
		start, end = start+1, end-1
	}
	return splice{start, end, respell(string(d.text[start:end]), enabled)}
}

var (
	properties   = pattern.Lazy(`^(?:[&!][^\s,\]}]*\s+)+`)
	quotedScalar = pattern.Lazy(`^(?:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*')`)
)

// scalar returns where a single value or an alias is written, without its anchor and tag. end is 0 for anything else,
// and for a value that is folded over lines.
func (d *document) scalar(n *yaml.Node) (start, end int, quoted bool) {
	start = d.offset(n)
	start += len(properties().Find(d.text[start:]))
	rest := d.text[start:]
	switch {
	case n.Kind == yaml.AliasNode:
		return start, start + 1 + len(n.Value), false
	case n.Kind != yaml.ScalarNode || n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
	case n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		if found := quotedScalar().Find(rest); found != nil {
			return start, start + len(found), true
		}
	case bytes.HasPrefix(rest, []byte(n.Value)):
		return start, start + len(n.Value), false
	}
	return 0, 0, false
}

func (d *document) apply(splices []splice) ([]byte, error) {
	// An entry that is listed twice by an alias gives the same splice twice.
	slices.SortStableFunc(splices, func(a, b splice) int { return a.start - b.start })
	var result []byte
	done := 0
	for _, s := range slices.Compact(splices) {
		if s.start < done {
			return nil, phrase.Errorf("its entry is shared with another")
		}
		result, done = append(append(result, d.text[done:s.start]...), s.text...), s.end
	}
	return append(result, d.text[done:]...), nil
}
