package tasklist

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nacron/nacron/internal/testkit/testinput"
)

// cutSamples tell whether each list can be read with a cut before every task.
var cutSamples = map[string]bool{
	longList(4): true,
	"---\nx-a: &a {b: 1}\ntasks: # all\n\n# one\n- <<: *a\n  c: &c [1]\n-\n  d: *c\n- |+\n  e\n\n- *c\n- - 1\n  - 2\ndefaults: *a\n...\n": true,
	"tasks:\n  - a\n    b\n  - &x {c: 1}\n  - 2\n  - 3\n  - {<<: *x}\n<<: {defaults: *x}\n---\n":                                          true,
	"tasks:\n- 1\n- &x 2\n- 3\n- 4\n- 5\n- a: *x\n  b: * *\n- 6\n":                                                                        true,
	"tasks:\n- 1\n- 2\n- 3\n- 4\n- \"a\n- 5\n- 6\n":                                                                                       true,
	"tasks:\n- 1\n- 2\n- 3\n- 4\n---\ntasks: []\n":                                                                                        true,
	"tasks:\n- 1\n- 2\n- \"a\n- b\"\n- 3\n":                                                                                               false,
	"x-a: '\ntasks:\n- 1\n- 2'\ntasks: []\n":                                                                                              false,
	"&r\ntasks:\n- 1\n- *r\n":                                                                                                             false,
}

// whole puts the packed tasks back in the tree.
func (d document) whole() string {
	for i := 0; i < len(d.root.items) && d.moreTasks.count > 0; i += 2 {
		if d.root.items[i].text == "tasks" && d.root.items[i+1].kind == kindList {
			d.root.items[i+1].items = slices.AppendSeq(d.root.items[i+1].items, d.moreTasks.all)
			break
		}
	}
	return d.root.dump()
}

func (v value) dump() string {
	text := fmt.Sprintf("{%d %d %q %v", v.kind, v.line, v.text, v.why)
	for _, item := range v.items {
		text += item.dump()
	}
	return text + "}"
}

func TestWhichListsAreReadInPieces(t *testing.T) {
	for text, want := range cutSamples {
		p := cutList([]byte(text), 1)
		if _, err := p.read(); len(p.texts) < 2 || errors.Is(err, errBadCut) == want {
			t.Errorf("%q: %d pieces, %v", text, len(p.texts), err)
		}
	}
}

// Where a list is cut changes neither its tree nor its fault.
func FuzzPieces(f *testing.F) {
	for sample := range cutSamples {
		for _, text := range testinput.Mutants(200, sample) {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, data string) {
		text, err := readText([]byte(data))
		if err != nil {
			return
		}
		want, wantErr := readWhole(text)
		got, err := readYAML(text, 1)
		if fmt.Sprint(err) != fmt.Sprint(wantErr) {
			t.Fatalf("%q:\n got %v\nwant %v", text, err, wantErr)
		}
		if err == nil && got.whole() != want.whole() {
			t.Fatalf("%q:\n got %v\nwant %v", text, got.whole(), want.whole())
		}
	})
}

// plain returns what encoding/json would make of v.
func (v value) plain() any {
	switch v.kind {
	case kindBool:
		return v.text == "true"
	case kindText:
		return v.text
	case kindPlain:
		return json.Number(v.text)
	case kindList:
		items := []any{}
		for _, item := range v.items {
			items = append(items, item.plain())
		}
		return items
	case kindMap:
		members := map[string]any{}
		for key, val := range v.pairs {
			members[key.text] = val.plain()
		}
		return members
	}
	return nil
}

func FuzzJSON(f *testing.F) {
	for _, text := range testinput.Mutants(300, `{"tasks": [{"a\"\\": -1.5e3, "b": [true,false,null]}, "\ud83d\ude00长", 7],`+"\n\t"+`"": {}}`, "12") {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, data string) {
		text, err := readText([]byte(data))
		if err != nil || !json.Valid(text) {
			return
		}
		var want any
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		got, err := readJSON(text, nil)
		if decoder.Decode(&want) != nil || (err != nil && strings.Contains(err.Error(), "levels deep")) {
			return
		}
		if diff := cmp.Diff(want, got.plain()); diff != "" || err != nil {
			t.Fatalf("%q: %v (-want +got):\n%s", text, err, diff)
		}
	})
}
