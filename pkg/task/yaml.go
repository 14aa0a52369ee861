package task

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

func readYAML(text []byte) (value, error) {
	// The parser builds its whole tree before anything can be counted in it.
	if countSeparators(text) > maxValues/2 {
		return value{}, faultAt(0, "the list has more than %d fields and items; split it", maxValues/2)
	}
	input := &lineReader{text: text}
	documents, err := decodeYAML(input)
	switch {
	case err != nil:
		return value{}, explainSyntax(text[:input.offset], err)
	case len(documents) == 0:
		return value{}, nil
	case len(documents) > 1:
		return value{}, faultAt(documents[1].Line, `a second YAML document starts here; `+
			`remove the "---" and put all tasks under one "tasks" key`)
	}
	r := yamlResolver{anchors: map[*yaml.Node]anchored{}}
	return r.resolve(documents[0].Content[0], 0)
}

// countSeparators counts the marks that can start a field or an item. Each
// gives at most a key and a value.
func countSeparators(text []byte) int {
	n := 0
	for i, c := range text {
		switch c {
		case ',', '[', '{':
			n++
		case ':', '-', '?':
			if i+1 < len(text) && text[i+1] <= ' ' {
				n++
			}
		}
	}
	return n
}

// decodeYAML returns the first two documents that are not empty.
func decodeYAML(r io.Reader) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(r); len(documents) < 2; {
		document := new(yaml.Node)
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if len(document.Content) > 0 && document.Content[0].ShortTag() != "!!null" {
			documents = append(documents, document)
		}
	}
	return documents, nil
}

// lineReader hands out at most a line at a time, so that after a syntax error
// offset tells how far the parser had come.
type lineReader struct {
	text   []byte
	offset int
}

func (r *lineReader) Read(p []byte) (int, error) {
	if r.offset == len(r.text) {
		return 0, io.EOF
	}
	n := copy(p, r.text[r.offset:])
	if i := bytes.IndexByte(p[:n], '\n'); i >= 0 {
		n = i + 1
	}
	r.offset += n
	return n, nil
}

// yamlResolver converts the parser's tree. An alias shares its anchor's value,
// but is charged in full, since whoever reads the tree will visit it again.
type yamlResolver struct {
	anchors       map[*yaml.Node]anchored
	values, bytes int
}

type anchored struct {
	value         value
	values, bytes int
}

func (r *yamlResolver) resolve(n *yaml.Node, depth int) (value, error) {
	if n.Kind == yaml.AliasNode {
		a, ok := r.anchors[n.Alias]
		if !ok {
			return invalid(n.Line, "the alias *%s is inside its own anchor", n.Value), nil
		}
		r.values, r.bytes = r.values+a.values, r.bytes+a.bytes
		if r.values > maxValues || r.bytes > MaxListBytes {
			return value{}, faultAt(n.Line, "aliases expand the list to more than %d values or %d MiB",
				maxValues, MaxListBytes>>20)
		}
		a.value.line = n.Line
		return a.value, nil
	}

	values, size := r.values, r.bytes
	r.values, r.bytes = values+1, size+len(n.Value)
	v := value{line: n.Line, text: n.Value}
	if n.Kind != yaml.ScalarNode {
		if depth == maxDepth {
			return v, tooDeep(n.Line)
		}
		v.items = make([]value, len(n.Content))
		for i, child := range n.Content {
			var err error
			if v.items[i], err = r.resolve(child, depth+1); err != nil {
				return v, err
			}
		}
	}
	v = classify(n, v)
	n.Content = nil // Most of the memory that a long list takes is these nodes.
	if n.Anchor != "" {
		r.anchors[n] = anchored{v, r.values - values, r.bytes - size}
	}
	return v, nil
}

// classify gives v the kind of the node that it was made from.
func classify(n *yaml.Node, v value) value {
	tag, scalar := n.ShortTag(), n.Kind == yaml.ScalarNode
	switch {
	case n.Kind == yaml.MappingNode && tag == "!!map":
		return merge(n, v)
	case n.Kind == yaml.SequenceNode && tag == "!!seq":
		v.kind = kindList
	case scalar && tag == "!!null":
		v.kind = kindNull
	case scalar && tag == "!!bool" && (strings.EqualFold(v.text, "true") || strings.EqualFold(v.text, "false")):
		v.kind = kindBool
	case scalar && (n.Style == 0 || tag == "!!int" || tag == "!!float"):
		v.kind = kindPlain
	case scalar && (tag == "!!str" || tag == "!!timestamp"):
		v.kind = kindText
	default:
		return invalid(n.Line, `the YAML tag %s is not supported here; put text that starts with "!" in quotes`, quote(tag))
	}
	return v
}

// merge applies a mapping's "<<" keys: its own keys win, then earlier sources.
func merge(n *yaml.Node, v value) value {
	v.kind = kindMap
	var sources []value
	own := v.items[:0]
	for i := 0; i < len(v.items); i += 2 {
		key, val := v.items[i], v.items[i+1]
		switch {
		case key.kind == kindList || key.kind == kindMap:
			own = append(own, invalid(key.line, `a key must be text; put text that starts with "{" or "[" in quotes`), val)
		case n.Content[i].Tag != "!!merge":
			own = append(own, key, val)
		case val.kind == kindList:
			sources = append(sources, val.items...)
		default:
			sources = append(sources, val)
		}
	}
	v.items = own
	if len(sources) == 0 {
		return v
	}

	taken, noted := map[string]bool{}, 0
	for _, source := range sources {
		if source.kind != kindMap {
			v.items = append(v.items, invalid(source.line, `"<<" needs a mapping, but found %s`, source.describe()), value{})
			continue
		}
		for ; noted < len(v.items); noted += 2 {
			taken[v.items[noted].text] = true
		}
		for key, val := range source.pairs {
			if !taken[key.text] {
				v.items = append(v.items, key, val)
			}
		}
	}
	return v
}
