package tasklist

import (
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/task"
)

func (l *List) parse(data []byte) error {
	d, err := readDocument(data)
	if err != nil {
		return err
	}
	return l.read(&d)
}

func (l *List) read(d *document) error {
	root := d.root
	top, err := readTopLevel(root)
	if err != nil {
		return err
	}
	calendars, err := readCalendars(top["calendars"])
	if err != nil {
		return err
	}
	limits, err := readLimits(top["limits"])
	if err != nil {
		return err
	}
	defaults, err := readDefaults(top["defaults"], calendars, limits)
	if err != nil {
		return err
	}
	stopAll := phrase.New(`to stop every task, write "tasks: []"`)
	switch tasks, ok := top["tasks"]; {
	case root.kind == kindNull:
		return faultAt(1, "the list is empty; %v", stopAll)
	case !ok:
		return faultAt(root.line, `there is no "tasks" key; %v`, stopAll)
	case tasks.kind == kindNull:
		return faultAt(tasks.line, `"tasks" has no value; %v`, stopAll)
	case tasks.kind != kindList:
		return faultAt(tasks.line, `expected a list under "tasks", each task starting with "- ", but found %s`, tasks.describe())
	}
	count := len(top["tasks"].items) + d.moreTasks.count
	entries := func(yield func(value) bool) {
		if !slices.ContainsFunc(top["tasks"].items, func(entry value) bool { return !yield(entry) }) {
			d.moreTasks.all(yield)
		}
	}
	if left := maxTasks; count > maxTasks {
		for entry := range entries {
			if left--; left < 0 {
				return faultAt(entry.line, "the list has %d tasks; the limit is %d", count, maxTasks)
			}
		}
	}
	l.readAlerts(top["alerts"])
	l.Problems, defaults.problems = slices.Concat(l.Problems, calendars.problems, limits.problems, defaults.problems), nil
	return l.readTasks(entries, count, defaults)
}

func readTopLevel(root value) (map[string]value, error) {
	if root.kind != kindMap && root.kind != kindNull {
		return nil, faultAt(root.line, `expected "tasks:" at the top level, but found %s`, root.describe())
	}
	known := []string{"tasks", "defaults", "calendars", "limits", "alerts"}
	top, lines := map[string]value{}, map[string]int{}
	for key, val := range root.pairs {
		switch name := key.text; {
		case key.kind == kindInvalid:
			return nil, faultAt(key.line, "%v", key.why)
		case strings.HasPrefix(name, "x-"):
		case slices.ContainsFunc(fields, func(f field) bool { return f.name == name }) && (name != "limit" || val.kind != kindMap):
			return nil, faultAt(key.line, `unknown top-level key %q; it belongs in a task under "tasks", or under "defaults"`, name)
		case name == "handlers":
			return nil, faultAt(key.line, `"handlers" belongs in an agent's own file, which "nacron check --handlers FILE" checks`)
		case !slices.Contains(known, name):
			return nil, faultAt(key.line, "unknown top-level key %s%s", quote(name), suggest(name, nearest(name, known)))
		case lines[name] != 0:
			return nil, faultAt(key.line, "duplicate key %q, also on line %d; merge the two", name, lines[name])
		default:
			top[name], lines[name] = val, key.line
		}
	}
	return top, nil
}

func readDefaults(v value, calendars *calendars, limits *namedLimits) (*draft, error) {
	d := &draft{Task: task.Default(), calendars: calendars, limits: limits, lines: map[string]int{}, own: map[string]int{}}
	if v.kind != kindMap && v.kind != kindNull {
		return nil, faultAt(v.line, "defaults: expected a task's fields, but found %s", v.describe())
	}
	d.readFields(v)
	if line := d.lines["taskId"]; line != 0 {
		d.fault(line, "taskId cannot have a default, since each task needs its own")
	}
	for _, p := range d.problems {
		if !p.Warning {
			return nil, faultAt(p.Line, "defaults: %s", Cause(p))
		}
	}
	return d, nil
}
