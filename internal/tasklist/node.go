package tasklist

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/nacron/nacron/internal/base/pattern"
	"github.com/nacron/nacron/internal/base/phrase"
)

// Node is a value in another file that is written as a task list is, such as an agent's handlers. Such a file has the
// same encodings, aliases and hints about typing. The zero Node is an absent value.
type Node struct{ v value }

// ReadNode returns the root of a file in YAML or JSON. Its error is a [Problem] with no Source.
func ReadNode(data []byte) (Node, error) {
	d, err := readDocument(data)
	if err != nil {
		return Node{}, blameOddSpace(data, err)
	}
	if line := lineOfBareTag(data); line > 0 {
		return Node{}, Problem{Line: line, Message: `YAML takes a "!" at the start of a value for a tag, and drops it; put quotes around it`}
	}
	return Node{d.root}, nil
}

var (
	// parserBreaks are what else the parser counts as a line's end.
	parserBreaks = strings.NewReplacer("\u0085", "\n", "\u2028", "\n", "\u2029", "\n")
	startsTagged = pattern.Lazy(`^(&[\w-]+\s+)?!`)
)

// lineOfBareTag finds a value such as "! -name", or returns 0. The parser keeps no trace of that "!", except that the
// node starts there. So "find . ! -name keep -delete" would delete that very file.
func lineOfBareTag(data []byte) int {
	text, _ := readText(data) // it has been read once
	if !bytes.ContainsRune(text, '!') || json.Valid(text) {
		return 0
	}
	root, _ := decodeOne(text)
	if root == nil {
		return 0
	}
	// The nodes come in the order of the text, so one pass over that finds them all.
	rest, line, column := parserBreaks.Replace(string(text)), 1, 1
	var find func(*yaml.Node) bool
	find = func(n *yaml.Node) bool {
		for rest != "" && (line < n.Line || (line == n.Line && column < n.Column)) {
			r, size := utf8.DecodeRuneInString(rest)
			if rest, column = rest[size:], column+1; r == '\n' {
				line, column = line+1, 1
			}
		}
		return (n.Kind == yaml.ScalarNode && n.Style&yaml.TaggedStyle == 0 && startsTagged().MatchString(rest)) || slices.ContainsFunc(n.Content, find)
	}
	if find(root) {
		return line
	}
	return 0
}

// Line is 0 for an absent value.
func (n Node) Line() int { return n.v.line }

// IsNull reports whether the value is absent or empty.
func (n Node) IsNull() bool { return n.v.kind == kindNull }

// Text returns a single value as it was typed, with any space that its quotes hold.
func (n Node) Text() (string, error) {
	_, err := n.v.scalar()
	return n.v.text, err
}

// Name returns a value that a task could give as its executorMethod.
func (n Node) Name() (string, error) {
	s, err := n.v.scalar()
	if err != nil {
		return "", err
	}
	if hint := separatingSpace(n.v); hint != nil {
		return "", hint
	}
	return checkName(s)
}

// Bool reads what a task's "enabled" may be.
func (n Node) Bool() (bool, error) {
	var d draft
	s, err := n.v.scalar()
	if err == nil {
		err = readEnabled(&d, s)
	}
	return d.Enabled, err
}

// Items returns the elements of a list, and false for any other value.
func (n Node) Items() (items []Node, isList bool) {
	if n.v.kind != kindList {
		return nil, false
	}
	for _, item := range n.v.items {
		items = append(items, Node{item})
	}
	return items, true
}

// Pairs returns the keys and values of a mapping. Its error quotes no text, which may be a secret.
func (n Node) Pairs() (pairs [][2]Node, err error) {
	switch n.v.kind {
	case kindMap, kindNull:
	case kindInvalid:
		return nil, n.v.why
	case kindList:
		return nil, errors.New(`expected "key: value" pairs, but found a list`)
	default:
		if hint := typingHint(n.v.text); hint != nil {
			return nil, errors.New(`expected "key: value" pairs, but found text; ` + hint.Error())
		}
		return nil, errors.New(`expected "key: value" pairs, but found text`)
	}
	for key, val := range n.v.pairs {
		pairs = append(pairs, [2]Node{{key}, {val}})
	}
	return pairs, nil
}

// Fields returns the values of a mapping's known keys, or nil if it is no mapping.
func (n Node) Fields(known ...string) (map[string]Node, []Problem) {
	values, problems := n.v.fields(known, func(string) error { return nil })
	if values == nil {
		return nil, problems
	}
	nodes := map[string]Node{}
	for name, v := range values {
		nodes[name] = Node{v}
	}
	return nodes, problems
}

// Typing warns of unquoted text in the field that was probably meant as YAML. It quotes that text.
func (n Node) Typing(field string) []Problem {
	var d draft
	d.warnAboutTyping(field, n.v)
	return d.problems
}

// fields returns the values of the known keys, or nil for what is no mapping. misplaced may know more of a key than
// that it is unknown.
func (v value) fields(known []string, misplaced func(name string) error) (values map[string]value, problems []Problem) {
	if v.kind != kindMap {
		return nil, []Problem{faultAt(v.line, "expected the keys %q, but found %s", known, v.shape())}
	}
	values = map[string]value{}
	for key, val := range v.pairs {
		if len(problems) == maxEntryProblems {
			break
		}
		var fault error
		first, repeated := values[key.text]
		switch name := key.text; {
		case key.kind == kindInvalid:
			fault = key.why
		case strings.HasPrefix(name, "x-"):
		case !slices.Contains(known, name):
			if fault = misplaced(name); fault == nil {
				fault = phrase.New("unknown key %s%s", quoteUnlessURL(name), suggest(name, nearest(name, known)))
			}
		case repeated:
			fault = phrase.New("duplicate key %q, also on line %d; merge the two", name, first.line)
		default:
			values[name] = val
		}
		if fault != nil {
			problems = append(problems, faultAt(key.line, "%v", fault))
		}
	}
	return values, problems
}
