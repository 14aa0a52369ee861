package edit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/nacron/nacron/internal/base/phrase"
)

const (
	byteOrderMark = "\uFEFF"
	// markEvery keeps finding a place cheap in a list that is one long line.
	markEvery = 64
)

// document is a text, and its tree with the place of each node.
type document struct {
	text []byte
	root *yaml.Node
	// json says that the nodes' Column is a byte offset. The YAML parser refuses some JSON.
	json bool
	// key is the name of the field that pauses a task, and newline is how the text's first line ends.
	key, newline string
	// The YAML parser counts characters. lines has the first of each line, and marks the offset of every markEvery-th.
	lines, marks []int
}

// readDocument is for UTF-8 that internal/task has parsed, which bounds its size and depth.
func readDocument(text []byte) (d *document, err error) {
	d = &document{text: text, key: "enabled", newline: "\n"}
	if i := bytes.IndexAny(text, "\r\n"); i >= 0 && text[i] == '\r' {
		if d.newline = "\r"; bytes.HasPrefix(text[i:], []byte("\r\n")) {
			d.newline = "\r\n"
		}
	}
	body := bytes.TrimPrefix(text, []byte(byteOrderMark))
	start := len(text) - len(body)
	if d.json = json.Valid(body); d.json {
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.UseNumber()
		d.root, err = d.readJSON(decoder, start)
		return d, err
	}

	d.index(start)
	for decoder := yaml.NewDecoder(bytes.NewReader(body)); d.root == nil; {
		var n yaml.Node
		if err := decoder.Decode(&n); err != nil {
			return nil, phrase.Errorf("it is neither JSON nor YAML (%w)", err)
		}
		if len(n.Content) > 0 && n.Content[0].ShortTag() != "!!null" {
			d.root = n.Content[0]
		}
	}
	return d, nil
}

func (d *document) readJSON(decoder *json.Decoder, start int) (*yaml.Node, error) {
	rest := bytes.TrimLeft(d.text[start+int(decoder.InputOffset()):], " \t\r\n,:")
	n := &yaml.Node{Kind: yaml.ScalarNode, Column: len(d.text) - len(rest)}
	token, err := decoder.Token()
	switch token := token.(type) {
	case string:
		n.Style, n.Value = yaml.DoubleQuotedStyle, token
	case json.Delim:
		if n.Kind, n.Style = yaml.SequenceNode, yaml.FlowStyle; token == '{' {
			n.Kind = yaml.MappingNode
		}
		for decoder.More() {
			item, err := d.readJSON(decoder, start)
			if err != nil {
				return nil, err
			}
			n.Content = append(n.Content, item)
		}
		_, err = decoder.Token()
	case nil:
		n.Value = "null"
	default:
		n.Value = fmt.Sprint(token)
	}
	return n, err
}

// index breaks lines where the YAML parser does.
func (d *document) index(start int) {
	d.lines = []int{0}
	for at, count := start, 0; ; count++ {
		if count%markEvery == 0 {
			d.marks = append(d.marks, at)
		}
		if at == len(d.text) {
			return
		}
		r, size := utf8.DecodeRune(d.text[at:])
		at += size
		if r == '\n' || r == '\u0085' || r == '\u2028' || r == '\u2029' || r == '\r' && !bytes.HasPrefix(d.text[at:], []byte("\n")) {
			d.lines = append(d.lines, count+1)
		}
	}
}

func (d *document) offset(n *yaml.Node) int {
	if d.json {
		return n.Column
	}
	// An empty value at the end of the text may be placed past it.
	if n.Line > len(d.lines) {
		return len(d.text)
	}
	count := d.lines[n.Line-1] + n.Column - 1
	if count/markEvery >= len(d.marks) {
		return len(d.text)
	}
	at := d.marks[count/markEvery]
	for range count % markEvery {
		_, size := utf8.DecodeRune(d.text[at:])
		at += size
	}
	return at
}
