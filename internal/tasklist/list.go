// Package tasklist owns the reading of task lists and JSON configs: the spelling and the limits of each field, the
// checks across lists, and what becomes of a bad entry. A new field of a task starts in fields.go.
//
// Problem is public, as an alias in pkg/task. The package opens no file and reads no clock. Of this module it imports
// only task, base and pkg/schedule.
package tasklist

import (
	"cmp"
	"crypto/md5"
	"encoding/hex"
	"errors"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/task"
)

// MaxListBytes is the size of the largest list that Parse reads.
const MaxListBytes = 64 << 20

// List is a task list that was read: its good entries, and what is wrong with
// the others.
type List struct {
	// Source is the name that was given to Parse, such as a data ID.
	Source string
	// Tasks holds the good entries in the file's order, disabled ones included.
	Tasks []task.Def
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

	// The rest is for the list's source to fill in.

	// StoredAt is when Nacos stored this version, in epoch milliseconds by its own clock, or 0 if that is not known.
	// A list that is made of one config for each task has TaskStoredAt instead, by task ID.
	StoredAt     int64
	TaskStoredAt map[string]int64
	// FormerServices are services that earlier versions named and this one does not. They may still have open runs.
	FormerServices []string
	// Pauses has the recent stretches for which a task was disabled or absent, oldest first, by task ID.
	Pauses map[string][]Pause
	// Predecessors has, by task ID, the task that was removed just before it came, with the same handler and params.
	// It is empty if either was disabled then.
	Predecessors map[string]string

	// rejected has the IDs in Rejected, and whether the bad entry is disabled.
	rejected map[string]bool
	// entries tells where each readable ID first is.
	entries entryIndex
	// sources has the source of each entry, in a list that was combined of several.
	sources map[string]string
	// app is set for a list that is one JSON config.
	app string
	// badAlerts: there is a fault under "alerts".
	badAlerts bool
}

// Pause is in epoch milliseconds. Until is 0 while it lasts.
type Pause struct {
	From  int64 `json:"from"`
	Until int64 `json:"until,omitempty"`
}

// linkedFields are those that Link may find a fault in. "schedule" stands for whichever field gives one.
var linkedFields = [...]string{"children", "mode", "after", "limit", "schedule"}

// entryLines is kept for each task for as long as its list is, so it is small. A field's line is counted from the ID's,
// and is the ID's if the field is absent or too far away.
type entryLines struct {
	id     int32
	fields [len(linkedFields)]int16
}

func newEntryLines(idLine int, fields map[string]int) entryLines {
	e := entryLines{id: int32(idLine)}
	for i, name := range linkedFields {
		line := fields[name]
		if name == "schedule" {
			for _, kind := range scheduleFields {
				line = max(line, fields[kind])
			}
		}
		if offset := int16(line - idLine); line != 0 && int(offset) == line-idLine {
			e.fields[i] = offset
		}
	}
	return e
}

func (e entryLines) of(field string) int {
	return int(e.id) + int(e.fields[slices.Index(linkedFields[:], field)])
}

// entryIndex is in the order of the IDs. A map would take twice the room.
type entryIndex []indexedEntry

type indexedEntry struct {
	id    string
	lines entryLines
}

func newEntryIndex(entries map[string]entryLines) entryIndex {
	index := make(entryIndex, 0, len(entries))
	for id, lines := range entries {
		index = append(index, indexedEntry{id, lines})
	}
	slices.SortFunc(index, func(a, b indexedEntry) int { return strings.Compare(a.id, b.id) })
	return index
}

func (x entryIndex) find(id string) entryLines {
	if i, found := slices.BinarySearchFunc(x, id, func(e indexedEntry, id string) int { return strings.Compare(e.id, id) }); found {
		return x[i].lines
	}
	return entryLines{}
}

func newList(source string, data []byte) List {
	sum := md5.Sum(data)
	return List{Source: source, Checksum: hex.EncodeToString(sum[:]), rejected: map[string]bool{}}
}

// Parse reads a task list in YAML or JSON. source names it in problems.
//
// A bad entry never stops the others: it goes to Problems and Rejected. Parse
// fails, with a Problem, only if the list as a whole is unusable. It then
// returns a Partial list with that Problem, no tasks and no Checksum.
//
// Children and upstream tasks may be in other lists, so only Link checks them against other tasks.
func Parse(source string, data []byte) (List, error) {
	list := newList(source, data)
	err := list.parse(data)
	if err != nil {
		err = blameOddSpace(data, err)
	}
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
func (l List) Warning(taskID string, message error) Problem {
	e := l.entryOf(taskID)
	p := faultAt(e.line, "%v", message)
	p.Source, p.TaskID, p.Warning = e.source, taskID, true
	return p
}

// entryOf has no lines for a task that was not parsed as part of the list.
func (l *List) entryOf(id string) entryID {
	e := l.entries.find(id)
	return entryID{id: id, source: cmp.Or(l.sources[id], l.Source), line: int(e.id), lines: e}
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
// Keep knows nothing of links or alerts. Link does the same, checks the one and keeps the other.
func (l List) Keep(previous []task.Def) List {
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
