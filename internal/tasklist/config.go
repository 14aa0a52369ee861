package tasklist

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/task"
)

const (
	// ConfigGroup is the Nacos group of the tasks that are one config each.
	ConfigGroup = "SCHEDULER_GROUP"
	// ConfigPrefix starts their data IDs: scheduler.<appName>.<taskName>.
	ConfigPrefix = "scheduler."
	// FilePrefix starts the name, among dispatchers, of a list on disk.
	FilePrefix = "file/"

	maxConfigBytes = 1 << 20
)

var configAliases = map[string]string{"handler": "executorMethod", "enable": "enabled", "retryTimes": "retryCount", "desc": "name"}

// ParseConfig reads one task of app from the JSON config with the data ID scheduler.<app>.<taskName>. The task's ID
// is <app>.<taskName>, and the list's Source is dataID.
//
// Whatever is wrong with data, even that there is none, puts the ID in Rejected, so that the task keeps its last good
// definition. ParseConfig fails only if dataID names no task of app; the list then has that Problem and no ID.
func ParseConfig(app, dataID string, data []byte) (List, error) {
	list := newList(dataID, data)
	id := strings.TrimPrefix(dataID, ConfigPrefix)
	name, ok := strings.CutPrefix(dataID, ConfigPrefix+app+".")
	var wrong Problem
	if !ok || app == "" || name == "" {
		wrong = faultAt(0, "the data ID is not %s", quote(ConfigPrefix+app+".<taskName>"))
	} else if err := task.CheckID(id); err != nil {
		wrong = faultAt(0, "the data ID gives the task ID %s, but %v", quote(id), err)
	}
	if wrong.Message != "" {
		wrong.Source = dataID
		list.Problems = []Problem{wrong}
		return list, wrong
	}

	list.app = app
	d := readConfig(app, name, data)
	for _, p := range d.problems {
		p.Source, p.TaskID = dataID, id
		list.Problems = append(list.Problems, p)
	}
	slices.SortStableFunc(list.Problems, func(a, b Problem) int { return a.Line - b.Line })
	list.entries = entryIndex{{id, newEntryLines(1, d.lines)}}
	if d.bad() {
		list.reject(id, len(d.ids) > 0 && d.ids[0].disabled)
	} else {
		list.Tasks = []task.Def{*task.DefOf(d.Task)}
	}
	return list, nil
}

// ConfigName reports whether data is a config for ParseConfig, and not a list: an object with "taskName" or "handler",
// and no "tasks". name is its taskName, if it has one.
func ConfigName(data []byte) (name string, ok bool) {
	if len(data) > maxConfigBytes {
		return "", false
	}
	d, err := readDocument(data)
	if err != nil || d.root.kind != kindMap {
		return "", false
	}
	for key, val := range d.root.pairs {
		switch key.text {
		case "tasks":
			return "", false
		case "taskName":
			name, _ = val.scalar()
			ok = true
		case "handler":
			ok = true
		}
	}
	return name, ok
}

// readConfigDocument takes no YAML, where a comment or a lost comma could pass for a key of the params.
func readConfigDocument(data []byte) (value, error) {
	if len(data) > maxConfigBytes {
		return value{}, faultAt(0, "the config is larger than %d MiB", maxConfigBytes>>20)
	}
	text, err := readText(data)
	if err != nil {
		return value{}, err
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return value{}, faultAt(1, `the config is empty; to stop the task, delete the config or set "enable": false`)
	}
	if err := checkJSON(text); err != nil {
		return value{}, err
	}
	root, err := readJSON(text, nil)
	if err == nil && root.kind != kindMap {
		err = faultAt(root.line, "expected a JSON object, but found %s", root.describe())
	}
	return root, err
}

func readConfig(app, name string, data []byte) *draft {
	defaults := &draft{Task: task.Default(), aliases: configAliases, lines: map[string]int{"executorService": 1}}
	defaults.ExecutorService = app
	defaults.calendars, _ = readCalendars(value{})
	root, err := readConfigDocument(data)
	if p, ok := errors.AsType[Problem](err); ok {
		return &draft{problems: []Problem{p}}
	}

	// sorted gathers the faults of sorting the keys into the entry's and the extra ones.
	sorted, id, named := &draft{}, app+"."+name, false
	word := func(text string) value { return value{kind: kindText, line: root.line, text: text} }
	entry := value{kind: kindMap, line: root.line, items: []value{word("taskId"), word(id)}}
	var extra []value
	for key, val := range root.pairs {
		switch k := key.text; {
		case k == "taskName" || k == "taskId":
			want := map[string]string{"taskName": name, "taskId": id}[k]
			if got, _ := val.scalar(); got != want {
				sorted.fault(key.line, "%s is %s, but the data ID says %q; make them agree", k, val.describe(), want)
			}
			named = true
		case k == "alerts":
			sorted.fault(key.line, "%q belongs at the top level of a task list; a config's alerts follow those of the environment's list", k)
		case k == "nacron" && val.kind == kindMap:
			sorted.addNested(&entry, val)
		case slices.Contains(configKeys, k):
			entry.items = append(entry.items, key, val)
		default:
			if !sorted.full() {
				sorted.judgeExtraKey(key)
			}
			extra = append(extra, key, val)
		}
	}
	// The configs of the app "shop.eu" also start with the prefix of the app "shop".
	if !named && strings.Contains(name, ".") {
		sorted.fault(root.line, `the data ID could be another app's; if this task is %q of %q, add that "taskName"`, name, app)
	}
	sorted.addParams(&entry, extra)

	d := new(draft)
	d.readEntry(entry, defaults)
	d.problems = append(sorted.problems, d.problems...)
	return d
}

// addNested puts the fields of the object "nacron" into the entry.
func (d *draft) addNested(entry *value, nested value) {
	for key, val := range nested.pairs {
		if slices.Contains(nestedFields, key.text) {
			entry.items = append(entry.items, key, val)
		} else {
			d.fault(key.line, `"nacron" cannot have %s; it takes only %q`, quote(key.text), nestedFields)
		}
	}
}

// addParams puts the extra keys and values into the entry's params.
func (d *draft) addParams(entry *value, extra []value) {
	if len(extra) == 0 {
		return
	}
	for i := 0; i < len(entry.items); i += 2 {
		if entry.items[i].text != "params" {
			continue
		}
		// A key that is in both is then refused as any duplicate is.
		if params := &entry.items[i+1]; params.kind == kindMap || params.kind == kindNull {
			params.kind, params.items = kindMap, slices.Concat(params.items, extra)
		} else {
			d.fault(extra[0].line, "%s goes into params, so params must be an object, and not %s", quote(extra[0].text), params.describe())
		}
		return
	}
	line := extra[0].line
	entry.items = append(entry.items, value{kind: kindText, line: line, text: "params"}, value{kind: kindMap, line: line, items: extra})
}
