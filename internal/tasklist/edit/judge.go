package edit

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
)

// Change is a task that an edit touches.
type Change struct {
	// Kind is "added", "changed" or "removed".
	Kind string
	// Task is its new definition, or the last one of a task that is removed. It must not be changed.
	Task *task.Def
}

// The kinds of a [Change].
const (
	Added   = "added"
	Changed = "changed"
	Removed = "removed"
)

// verdict is what a dispatcher would make of a new text.
type verdict struct {
	parsed tasklist.List
	// faults includes those that the text would cause in other lists.
	faults, warnings []tasklist.Problem
	changes          []Change
}

func (e *Editor) judge(l *list, old, text []byte) verdict {
	inForce, present := e.inForce(), l.parse(old)
	v := verdict{parsed: present}
	if len(text) == 0 || !bytes.Equal(old, text) {
		v.parsed, _ = tasklist.Parse(l.Name, text) // the error is among its problems
	}
	link := func(own tasklist.List) []tasklist.List {
		lists := slices.Clone(inForce)
		lists[l.index] = own
		return tasklist.Link(lists, inForce)
	}

	linked, faulty := link(v.parsed), map[string]bool{}
	for _, p := range linked[l.index].Problems {
		if p.Warning {
			v.warnings = append(v.warnings, p)
		} else {
			v.faults, faulty[p.TaskID] = append(v.faults, p), true
		}
	}
	// What is wrong with another list already must not keep this one from being edited.
	if elsewhere := faultsBeside(linked, l.index); len(elsewhere) > 0 {
		known := map[string]bool{}
		for _, p := range faultsBeside(link(inForce[l.index]), l.index) {
			known[p.Error()] = true
		}
		v.faults = append(v.faults, slices.DeleteFunc(elsewhere, func(p tasklist.Problem) bool { return known[p.Error()] || faulty[p.TaskID] })...)
	}

	// A bad entry keeps its definition, so it is no removal.
	before := present.Keep(inForce[l.index].Tasks).Tasks
	v.changes = Compare(before, v.parsed.Keep(before).Tasks)
	return v
}

func faultsBeside(lists []tasklist.List, own int) (faults []tasklist.Problem) {
	for i, l := range lists {
		for _, p := range l.Problems {
			if i != own && !p.Warning {
				faults = append(faults, p)
			}
		}
	}
	return faults
}

// Compare returns the tasks that differ, each in its list's order. Removals come first, since they are
// what a reviewer most needs to see.
func Compare(before, after []task.Def) []Change {
	left := make(map[string]*task.Def, len(before))
	for i := range before {
		left[before[i].ID] = &before[i]
	}
	var gone, rest []Change
	calendars := map[[2]*task.Calendar]bool{}
	for i := range after {
		t := &after[i]
		if old := left[t.ID]; old == nil {
			rest = append(rest, Change{Added, t})
		} else if !same(*old.Task(), *t.Task(), calendars) {
			rest = append(rest, Change{Changed, t})
		}
		delete(left, t.ID)
	}
	for i := range before {
		if t := left[before[i].ID]; t != nil {
			gone = append(gone, Change{Removed, t})
		}
	}
	return append(gone, rest...)
}

// same compares a pair of calendars only once: many tasks share one, and it may be long.
func same(a, b task.Task, calendars map[[2]*task.Calendar]bool) bool {
	pair := [2]*task.Calendar{a.Calendar, b.Calendar}
	equal, known := calendars[pair]
	if !known {
		equal = reflect.DeepEqual(a.Calendar, b.Calendar)
		calendars[pair] = equal
	}
	a.Calendar, b.Calendar = nil, nil
	return equal && reflect.DeepEqual(&a, &b)
}
