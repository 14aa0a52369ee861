package task

import (
	"crypto/md5"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
)

// List is a task list that was read: its good entries, and what is wrong with
// the others.
type List struct {
	// Tasks holds the good entries in the file's order, disabled ones included.
	Tasks []Task
	// Problems holds every fault of every bad entry or calendar, and the warnings, by line.
	Problems []Problem
	// Rejected holds the IDs of the bad entries, each once.
	Rejected []string
	// Partial is set if a bad entry has no readable ID, so that a task that is
	// missing from the list may not have been removed.
	Partial bool
	// Checksum is the hex MD5 of the list's bytes, as Nacos shows it.
	Checksum string

	// rejected has the IDs in Rejected, and whether the bad entry is disabled.
	rejected map[string]bool
}

// Parse reads a task list in YAML or JSON. source names it in problems.
//
// A bad entry never stops the others: it goes to Problems and Rejected. Parse
// fails, with a Problem, only if the list as a whole is unusable.
func Parse(source string, data []byte) (List, error) {
	list, err := parse(data)
	if p, ok := errors.AsType[Problem](err); ok {
		p.Source = source
		return List{}, p
	}
	for i := range list.Problems {
		list.Problems[i].Source = source
	}
	sum := md5.Sum(data)
	list.Checksum = hex.EncodeToString(sum[:])
	return list, err
}

// Keep returns the list to run, given the tasks that ran before it. Each bad
// entry keeps its previous definition, if it had one, though "enabled: false" is
// obeyed. If the list is Partial, every previous task that it lacks is kept too,
// and added to Rejected. Kept tasks follow the good ones. l is not changed.
func (l List) Keep(previous []Task) List {
	if len(l.Rejected) == 0 && !l.Partial {
		return l
	}
	present := make(map[string]bool, len(l.Tasks))
	for i := range l.Tasks {
		present[l.Tasks[i].ID] = true
	}
	l.Tasks, l.Rejected = slices.Clip(l.Tasks), slices.Clip(l.Rejected)
	for _, t := range previous {
		disabled, rejected := l.rejected[t.ID]
		if present[t.ID] || (!rejected && !l.Partial) {
			continue
		}
		if !rejected {
			l.Rejected = append(l.Rejected, t.ID)
		}
		t.Enabled = t.Enabled && !disabled
		l.Tasks = append(l.Tasks, t)
		present[t.ID] = true
	}
	return l
}

func parse(data []byte) (List, error) {
	root, err := readDocument(data)
	if err != nil {
		return List{}, err
	}
	top, err := readTopLevel(root)
	if err != nil {
		return List{}, err
	}
	calendars, err := readCalendars(top["calendars"])
	if err != nil {
		return List{}, err
	}
	defaults, err := readDefaults(top["defaults"], calendars)
	if err != nil {
		return List{}, err
	}
	const stopAll = `; to stop every task, write "tasks: []"`
	switch tasks, ok := top["tasks"]; {
	case root.kind == kindNull:
		return List{}, faultAt(1, "the list is empty"+stopAll)
	case !ok:
		return List{}, faultAt(root.line, `there is no "tasks" key`+stopAll)
	case tasks.kind == kindNull:
		return List{}, faultAt(tasks.line, `"tasks" has no value`+stopAll)
	case tasks.kind != kindList:
		return List{}, faultAt(tasks.line, `expected a list under "tasks", each task starting with "- ", but found %s`, tasks.describe())
	case len(tasks.items) > maxTasks:
		return List{}, faultAt(tasks.items[maxTasks].line, "the list has %d tasks; the limit is %d", len(tasks.items), maxTasks)
	default:
		return readTasks(tasks.items, defaults)
	}
}

func readTopLevel(root value) (map[string]value, error) {
	if root.kind != kindMap && root.kind != kindNull {
		return nil, faultAt(root.line, `expected "tasks:" at the top level, but found %s`, root.describe())
	}
	known := []string{"tasks", "defaults", "calendars"}
	reserved := []string{"alerts"}
	top, lines := map[string]value{}, map[string]int{}
	for key, val := range root.pairs {
		switch name := key.text; {
		case key.kind == kindInvalid:
			return nil, faultAt(key.line, "%s", key.text)
		case strings.HasPrefix(name, "x-"):
		case slices.Contains(reserved, name):
			return nil, faultAt(key.line, "top-level key %q is not supported in this version", name)
		case slices.ContainsFunc(fields, func(f field) bool { return f.name == name }):
			return nil, faultAt(key.line, `unknown top-level key %q; it belongs in a task under "tasks", or under "defaults"`, name)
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

func readDefaults(v value, calendars *calendars) (*draft, error) {
	d := &draft{Task: Default(), calendars: calendars, lines: map[string]int{}}
	if v.kind != kindMap && v.kind != kindNull {
		return nil, faultAt(v.line, "defaults: expected a task's fields, but found %s", v.describe())
	}
	d.readFields(v)
	if line := d.lines["taskId"]; line != 0 {
		d.fault(line, "taskId cannot have a default, since each task needs its own")
	}
	if d.bad() {
		return nil, faultAt(d.problems[0].Line, "defaults: %s", d.problems[0].Message)
	}
	return d, nil
}

func readTasks(entries []value, defaults *draft) (List, error) {
	l := List{Tasks: make([]Task, 0, len(entries)), Problems: defaults.calendars.problems, rejected: map[string]bool{}}
	reject := func(e entryID) {
		disabled, ok := l.rejected[e.id]
		if !ok {
			l.Rejected = append(l.Rejected, e.id)
		}
		l.rejected[e.id] = disabled || e.disabled
	}
	duplicate := func(e, other entryID) {
		p := faultAt(e.line, "duplicate taskId, on lines %d and %d", min(e.line, other.line), max(e.line, other.line))
		p.TaskID = e.id
		l.Problems = append(l.Problems, p)
		reject(e)
	}

	firsts, repeated := make(map[string]entryID, len(entries)), map[string]bool{}
	paramsBytes := 0
	for _, entry := range entries {
		d := readEntry(entry, defaults)
		// Defaults multiply params as an alias does.
		if paramsBytes += len(d.Params); paramsBytes > MaxListBytes {
			return List{}, faultAt(entry.line, "the params of all tasks come to more than %d MiB", MaxListBytes>>20)
		}
		for _, p := range d.problems {
			p.TaskID = d.ID
			l.Problems = append(l.Problems, p)
		}
		bad := d.bad()
		if !bad {
			l.Tasks = append(l.Tasks, d.Task)
		}
		l.Partial = l.Partial || len(d.ids) == 0 || slices.Contains(d.broken, "taskId")
		for _, e := range d.ids {
			if first, ok := firsts[e.id]; ok {
				if !repeated[e.id] {
					duplicate(first, e)
				}
				duplicate(e, first)
				repeated[e.id] = true
				continue
			}
			firsts[e.id] = e
			if bad {
				reject(e)
			}
		}
	}
	l.Tasks = slices.DeleteFunc(l.Tasks, func(t Task) bool { return repeated[t.ID] })
	slices.SortStableFunc(l.Problems, func(a, b Problem) int { return a.Line - b.Line })
	return l, nil
}
