package task

import (
	"cmp"
	"crypto/md5"
	"encoding/hex"
	"errors"
	"slices"
)

// List is a task list that was read: its good entries, and what is wrong with
// the others.
type List struct {
	// Source is the name that was given to Parse, such as a data ID.
	Source string
	// Tasks holds the good entries in the file's order, disabled ones included.
	Tasks []Task
	// Alerts is nil if the list has none. If they have a fault, Parse gives the channels that have none, and Link the
	// last good alerts if there are any.
	Alerts *Alerts
	// Problems holds every fault of every bad entry, calendar or channel, and the warnings, by line.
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
	// entries tells where each readable ID first is.
	entries map[string]entryID
	// badAlerts: there is a fault under "alerts".
	badAlerts bool
}

func newList(source string, data []byte) List {
	sum := md5.Sum(data)
	return List{Source: source, Checksum: hex.EncodeToString(sum[:]), rejected: map[string]bool{}, entries: map[string]entryID{}}
}

// Parse reads a task list in YAML or JSON. source names it in problems.
//
// A bad entry never stops the others: it goes to Problems and Rejected. Parse
// fails, with a Problem, only if the list as a whole is unusable. It then
// returns a Partial list with that Problem, no tasks and no Checksum.
//
// Children may be in other lists, so only Link checks them against other tasks.
func Parse(source string, data []byte) (List, error) {
	list := newList(source, data)
	err := list.parse(data)
	if p, ok := errors.AsType[Problem](err); ok {
		p.Source = source
		return List{Source: source, Problems: []Problem{p}, Partial: true}, p
	}
	for i := range list.Problems {
		list.Problems[i].Source = source
	}
	return list, err
}

// Warning returns a warning about one of the list's tasks, with the place of its entry.
func (l List) Warning(taskID, message string) Problem {
	e := l.entryOf(taskID)
	return Problem{Source: e.source, Line: e.line, TaskID: taskID, Message: message, Warning: true}
}

// entryOf has no lines for a task that was not parsed as part of the list.
func (l *List) entryOf(id string) entryID {
	e := l.entries[id]
	e.id, e.source = id, cmp.Or(e.source, l.Source)
	return e
}

func (l *List) reject(id string, disabled bool) {
	was, ok := l.rejected[id]
	if !ok {
		l.Rejected = append(l.Rejected, id)
	}
	l.rejected[id] = was || disabled
}

// Keep returns the list to run, given the tasks that ran before it. Each bad
// entry keeps its previous definition, if it had one, though "enabled: false" is
// obeyed. If the list is Partial, every previous task that it lacks is kept too,
// and added to Rejected. Kept tasks follow the good ones. l is not changed.
//
// Keep knows nothing of children or alerts. Link does the same, checks the one and keeps the other.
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

func (l *List) readTasks(entries []value, defaults *draft) error {
	l.Tasks, l.Problems = make([]Task, 0, len(entries)), append(l.Problems, defaults.calendars.problems...)
	duplicate := func(e, other entryID) {
		p := faultAt(e.line, "duplicate taskId, on lines %d and %d", min(e.line, other.line), max(e.line, other.line))
		p.TaskID = e.id
		l.Problems = append(l.Problems, p)
		l.reject(e.id, e.disabled)
	}

	repeated := map[string]bool{}
	paramsBytes := 0
	for _, entry := range entries {
		d := readEntry(entry, defaults)
		// Defaults multiply params as an alias does.
		if paramsBytes += len(d.Params); paramsBytes > MaxListBytes {
			return faultAt(entry.line, "the params of all tasks come to more than %d MiB", MaxListBytes>>20)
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
			if first, ok := l.entries[e.id]; ok {
				if !repeated[e.id] {
					duplicate(first, e)
				}
				duplicate(e, first)
				repeated[e.id] = true
				continue
			}
			e.childrenLine, e.modeLine = d.own["children"], d.own["mode"]
			l.entries[e.id] = e
			if bad {
				l.reject(e.id, e.disabled)
			}
		}
	}
	l.Tasks = slices.DeleteFunc(l.Tasks, func(t Task) bool { return repeated[t.ID] })
	slices.SortStableFunc(l.Problems, func(a, b Problem) int { return a.Line - b.Line })
	return nil
}
