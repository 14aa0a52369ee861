package tasklist

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// yamlResolver converts the parser's tree. An alias shares its anchor's value,
// but is charged in full, since whoever reads the tree will visit it again.
type yamlResolver struct {
	anchors       map[*yaml.Node]anchored
	values, bytes int
	// linesAdded counts the lines that the parser has seen, and the list does not have.
	linesAdded int
}

func newYAMLResolver() *yamlResolver {
	return &yamlResolver{anchors: map[*yaml.Node]anchored{}}
}

type anchored struct {
	value         value
	values, bytes int
}

func (r *yamlResolver) resolve(n *yaml.Node, depth int) (value, error) {
	n.Line -= r.linesAdded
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
		if err := r.resolveInto(&v, n.Content, depth+1); err != nil {
			return v, err
		}
	}
	v = classify(n, v)
	n.Content = nil // Most of the memory that a long list takes is these nodes.
	if n.Anchor != "" {
		r.anchors[n] = anchored{v, r.values - values, r.bytes - size}
	}
	return v, nil
}

func (r *yamlResolver) resolveInto(v *value, nodes []*yaml.Node, depth int) error {
	v.items = slices.Grow(v.items, len(nodes))
	for _, n := range nodes {
		item, err := r.resolve(n, depth)
		if err != nil {
			return err
		}
		v.items = append(v.items, item)
	}
	return nil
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
	own, mergeLine := v.items[:0], 0
	for i := 0; i < len(v.items); i += 2 {
		key, val := v.items[i], v.items[i+1]
		switch {
		case key.kind == kindList || key.kind == kindMap:
			own = append(own, invalid(key.line, `a key must be text; put text that starts with "{" or "[" in quotes`), val)
		case n.Content[i].Tag != "!!merge":
			own = append(own, key, val)
		case mergeLine != 0: // Some parsers let the first win, and some the last.
			own = append(own, invalid(key.line, `duplicate key "<<", also on line %d; write one, as in "<<: [*a, *b]"`, mergeLine), val)
		case val.kind == kindList:
			sources, mergeLine = val.items, key.line
		default:
			sources, mergeLine = []value{val}, key.line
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
