package tasklist

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist/schema"
)

var editorSchema = sync.OnceValue(func() *jsonschema.Schema {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(schema.JSON))
	if err != nil {
		panic(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("urn:tasks", document); err != nil {
		panic(err)
	}
	return compiler.MustCompile("urn:tasks")
})

// schemaVerdict reads YAML as an editor does: a date is text, and so is any key.
func schemaVerdict(t *testing.T, text string) error {
	t.Helper()
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(text), &root); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	var retag func(n *yaml.Node, isKey bool)
	retag = func(n *yaml.Node, isKey bool) {
		if tag := n.ShortTag(); n.Kind == yaml.ScalarNode && (tag == "!!timestamp" || (isKey && tag != "!!merge")) {
			n.Tag = "!!str"
		}
		for i, child := range n.Content {
			retag(child, n.Kind == yaml.MappingNode && i%2 == 0)
		}
	}
	retag(&root, false)
	var document any
	if err := root.Decode(&document); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return editorSchema().Validate(document)
}

func parserVerdict(text string) error {
	list, _ := Parse("list", []byte(text)) // the error is among its problems
	for _, p := range list.Problems {
		if !p.Warning {
			return p
		}
	}
	return nil
}

// A place is a kind of mapping in a list: its schema, and a list with %s where its keys go.
type place struct {
	properties map[string]property
	template   string
}

type property struct {
	Description string
	Default     any
	Enum        []string
	AnyOf       []property
}

func (p property) options() []string {
	options := p.Enum
	for _, other := range p.AnyOf {
		options = append(options, other.options()...)
	}
	return options
}

func schemaPlaces(t *testing.T) map[string]place {
	type object struct{ Properties map[string]property }
	var root struct {
		object
		Definitions map[string]object
	}
	if err := json.Unmarshal(schema.JSON, &root); err != nil {
		t.Fatal(err)
	}
	const base = "x-task: &task {taskId: a, executorService: s, executorMethod: m, timezone: UTC, shards: 2}\n" +
		"x-daily: &daily {<<: *task, cron: '@daily'}\nx-channel: &channel {env: NACRON_ALERT_A}\n"
	of := func(name, template string) place { return place{root.Definitions[name].Properties, base + template} }
	return map[string]place{
		"top":      {root.Properties, "{<<: {tasks: []}, %s}"},
		"task":     of("task", "tasks: [{<<: *task, %s}]"),
		"daily":    of("task", "calendars: {abc: {}, 5: {}}\ntasks: [{<<: *daily, shards: null, %s}]"),
		"defaults": of("task", "tasks: []\ndefaults: {%s}"),
		"calendar": of("calendar", "tasks: []\ncalendars: {c: {%s}}"),
		"alerts":   of("alerts", "tasks: []\nalerts: {<<: {channels: {}}, %s}"),
		"chat":     of("channel", "tasks: []\nalerts: {channels: {c: {<<: [*channel, {type: lark}], %s}}}"),
		"mail":     of("channel", "tasks: []\nalerts: {channels: {c: {<<: [*channel, {type: mail, to: a@b}], %s}}}"),
	}
}

// offered returns the names that the parser lists when it refuses a text.
func offered(text string) []string {
	_, rest, _ := strings.Cut(fmt.Sprint(parserVerdict(text)), `["`)
	names, _, found := strings.Cut(rest, `"]`)
	if !found {
		return nil
	}
	return strings.Split(names, `" "`)
}

func TestSchemaHasTheParsersKeys(t *testing.T) {
	var taskKeys []string
	for _, f := range fields {
		taskKeys = append(taskKeys, f.name)
	}
	places := schemaPlaces(t)
	for name, keys := range map[string][]string{
		"task": taskKeys, "calendar": calendarKeys,
		"alerts": offered("{tasks: [], alerts: 1}"), "chat": offered("{tasks: [], alerts: {channels: {c: 1}}}"),
	} {
		if got, want := slices.Sorted(maps.Keys(places[name].properties)), slices.Sorted(slices.Values(keys)); !slices.Equal(got, want) {
			t.Errorf("%s: the schema has %q, and the parser %q", name, got, want)
		}
	}
}

func TestSchemaHasTheParsersChoicesAndDefaults(t *testing.T) {
	places := schemaPlaces(t)
	for _, place := range places {
		for key, p := range place.properties {
			if p.Description == "" {
				t.Errorf("%s has no description", key)
			}
			want := offered(fmt.Sprintf(place.template, key+": nonsense"))
			if key == "shards" {
				want = []string{task.PerInstanceWord}
			}
			if got := slices.Compact(slices.Sorted(slices.Values(p.options()))); key != "alerts" && key != "channels" &&
				!slices.Equal(got, slices.Sorted(slices.Values(want))) {
				t.Errorf("%s: the schema offers %q, and the parser %q", key, got, want)
			}
		}
	}
	for _, f := range fields {
		if got, want := places["task"].properties[f.name].Default, defaultOf(f.name); fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%s: the schema's default is %v, and the parser's %v", f.name, got, want)
		}
	}
}

func TestSchemaAdmitsEverySample(t *testing.T) {
	isList, block := regexp.MustCompile(`(?m)^tasks:`), regexp.MustCompile("(?s)```yaml\n(.*?)```")
	count := 0
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		var samples []string
		switch ext := filepath.Ext(path); {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case ext == ".yaml" || ext == ".yml":
			samples = []string{readFile(t, path)}
		case ext == ".md":
			for _, match := range block.FindAllStringSubmatch(readFile(t, path), -1) {
				samples = append(samples, match[1])
			}
		}
		for _, sample := range slices.DeleteFunc(samples, func(s string) bool { return !isList.MatchString(s) }) {
			count++
			if err := schemaVerdict(t, sample); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
		return nil
	})
	if err != nil || count < 10 {
		t.Errorf("found %d samples: %v", count, err)
	}
}
