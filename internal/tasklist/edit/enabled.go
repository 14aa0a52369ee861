package edit

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nacron/nacron/internal/base/phrase"
)

// entry is the part of a mapping that defines one task: all of it, unless a "-" was forgotten between two.
type entry struct {
	mapping *yaml.Node
	id      string
	// name is the key that names the task, if it is the mapping's own. switches are its own "enabled" keys.
	name     *pair
	switches []pair
}

type pair struct{ key, value *yaml.Node }

// setEnabled returns text with a task's "enabled" set. With config, text is one of an app's JSON configs. The result is
// a proposal, for prove to judge.
func setEnabled(text []byte, id string, enabled, config bool) ([]byte, error) {
	d, err := readDocument(text)
	if err != nil {
		return nil, err
	}
	if config {
		if !d.json || d.root.Kind != yaml.MappingNode || len(d.root.Content) == 0 {
			return nil, phrase.Errorf("it is not a JSON object with a task's fields")
		}
		d.key = "enable"
		return d.apply(d.set(configEntry(d.root), enabled, enabled, false))
	}

	var all []entry
	if tasks := (&inheritance{key: "tasks"}).of(d.root); tasks != nil {
		for _, item := range tasks.Content {
			all = append(all, entriesOf(resolve(item))...)
		}
	}
	// Where other entries spell the value out in the same place, that is the list's style.
	spelt := slices.ContainsFunc(all, func(e entry) bool {
		return e.id != id && e.spells(enabled) && e.mapping.Anchor == "" && !merges(e.mapping)
	})

	byDefault := (&inheritance{key: "enabled"}).of((&inheritance{key: "defaults"}).of(d.root))
	inherits := func(h *inheritance, e entry) bool {
		if value := h.merged(e.mapping); value != nil {
			return !isOff(value)
		}
		return byDefault == nil || !isOff(byDefault)
	}
	// An anchor comes before its aliases, so one pass finds each entry that an edit above it would drag along. That is
	// pinned to the value that it had, and unpinned when the anchor agrees with it again.
	var splices []splice
	before, after := &inheritance{key: "enabled"}, &inheritance{key: "enabled", known: map[*yaml.Node]*yaml.Node{}}
	for _, e := range all {
		was, is := inherits(before, e), inherits(after, e)
		want := was
		switch {
		case e.id == id:
			want = enabled
		case was == is:
			continue
		case len(e.switches) > 0:
			if want = is; !e.spells(is) || !d.removable(e) {
				continue
			}
		}
		splices = append(splices, d.set(e, want, is == want, e.id == id && spelt && !merges(e.mapping))...)
		if after.known[e.mapping] = word(want); is == want && (len(e.switches) == 0 || splices[len(splices)-1].text == "") {
			after.known[e.mapping] = after.merged(e.mapping)
		}
	}
	return d.apply(splices)
}

func entriesOf(mapping *yaml.Node) []entry {
	if mapping.Kind != yaml.MappingNode || len(mapping.Content) == 0 {
		return nil
	}
	all := []entry{{mapping: mapping}}
	for _, p := range pairs(mapping) {
		switch last := &all[len(all)-1]; resolve(p.key).Value {
		case "taskId":
			if last.name != nil {
				all = append(all, entry{mapping: mapping})
				last = &all[len(all)-1]
			}
			last.name, last.id = &p, strings.TrimSpace(resolve(p.value).Value)
		case "enabled":
			last.switches = append(last.switches, p)
		}
	}
	if all[0].name == nil {
		if id := (&inheritance{key: "taskId"}).of(mapping); id != nil {
			all[0].id = strings.TrimSpace(id.Value)
		}
	}
	return all
}

func configEntry(root *yaml.Node) entry {
	e := entry{mapping: root}
	for _, p := range pairs(root) {
		switch p.key.Value {
		case "taskName", "taskId", "handler":
			if e.name == nil {
				e.name = &p
			}
		case "enable", "enabled":
			e.switches = append(e.switches, p)
		}
	}
	return e
}

// spells reports whether the entry has one "enabled", with this value, where a pause would have put it.
func (e entry) spells(enabled bool) bool {
	if len(e.switches) != 1 || e.switches[0].value.Value != word(enabled).Value {
		return false
	}
	at := slices.Index(e.mapping.Content, e.switches[0].key)
	return at == 0 || e.name != nil && e.mapping.Content[at-2] == e.name.key
}

// inheritance finds a key's value in mappings as the list's parser does: their own, or else the first merged one's.
type inheritance struct {
	key   string
	known map[*yaml.Node]*yaml.Node
}

func (h *inheritance) of(mapping *yaml.Node) *yaml.Node {
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return nil
	}
	if value, ok := h.known[mapping]; ok {
		return value
	}
	for _, p := range pairs(mapping) {
		if resolve(p.key).Value == h.key {
			return resolve(p.value)
		}
	}
	if h.known == nil {
		h.known = map[*yaml.Node]*yaml.Node{}
	}
	h.known[mapping] = nil // for a mapping that merges itself
	h.known[mapping] = h.merged(mapping)
	return h.known[mapping]
}

func (h *inheritance) merged(mapping *yaml.Node) *yaml.Node {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Tag != "!!merge" {
			continue
		}
		sources := mapping.Content[i+1 : i+2]
		if list := resolve(sources[0]); list.Kind == yaml.SequenceNode {
			sources = list.Content
		}
		for _, source := range sources {
			if value := h.of(resolve(source)); value != nil {
				return value
			}
		}
	}
	return nil
}

func merges(mapping *yaml.Node) bool {
	return slices.ContainsFunc(mapping.Content, func(n *yaml.Node) bool { return n.Tag == "!!merge" })
}

func pairs(mapping *yaml.Node) []pair {
	all := make([]pair, len(mapping.Content)/2)
	for i := range all {
		all[i] = pair{mapping.Content[2*i], mapping.Content[2*i+1]}
	}
	return all
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}
