package lastgood

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
)

const (
	// An edit is remembered for editsFor, and a task that is added within renameWithin of a removal may be its new name.
	editsFor     = 7 * 24 * time.Hour
	renameWithin = time.Hour
	// maxPauses is for one task, and maxEdited is the tasks that have any.
	maxPauses = 16
	maxEdited = 20_000
)

// Edits is what the versions of a list tell only together. A ledger hears of each edit from the dispatcher that sees it,
// unless its service is down and that dispatcher stops first.
type Edits struct {
	Pauses map[string][]tasklist.Pause `json:"pauses,omitempty"`
	// Removed has the last task to be removed with each handler and params, and Renamed has them by their new IDs.
	Removed map[string]Removal `json:"removed,omitempty"`
	Renamed map[string]Removal `json:"renamed,omitempty"`
}

// Removal is a task that left the list at an instant.
type Removal struct {
	TaskID string `json:"taskId"`
	At     int64  `json:"at"`
	// Paused: it was disabled, or its new entry is. The time in between is then owed by neither.
	Paused bool `json:"paused,omitempty"`
}

// Apply gives the list what the planner needs of the edits.
func (e Edits) Apply(l *tasklist.List) {
	l.Pauses, l.Predecessors = e.Pauses, nil
	for id, r := range e.Renamed {
		if l.Predecessors = with(l.Predecessors, id, r.TaskID); r.Paused {
			l.Predecessors[id] = ""
		}
	}
}

// After returns the edits once the list that had e and the tasks before has become next. It does not change e.
func (e Edits) After(before []task.Def, next tasklist.List, now time.Time) Edits {
	at := func(id string) int64 { return cmp.Or(next.StoredAt, next.TaskStoredAt[id], now.UnixMilli()) }
	old, listed := byID(before), byID(next.Tasks)
	e = Edits{maps.Clone(e.Pauses), maps.Clone(e.Removed), maps.Clone(e.Renamed)}
	for _, t := range before {
		if t.Enabled && (listed[t.ID] == nil || !listed[t.ID].Enabled) && len(e.Pauses) < maxEdited {
			e.Pauses = with(e.Pauses, t.ID, joined(e.Pauses[t.ID], []tasklist.Pause{{From: at(t.ID)}}))
		}
		if listed[t.ID] == nil && len(e.Removed) < maxEdited {
			e.Removed = with(e.Removed, work(&t), Removal{t.ID, at(t.ID), !t.Enabled})
		}
	}
	for i := range next.Tasks {
		t := &next.Tasks[i]
		if pauses := e.Pauses[t.ID]; t.Enabled && len(pauses) > 0 && pauses[len(pauses)-1].Until == 0 {
			from := pauses[len(pauses)-1].From
			e.Pauses[t.ID] = joined(pauses, []tasklist.Pause{{From: from, Until: max(from, at(t.ID))}})
		}
		if old[t.ID] != nil || t.StartAt.IsZero() || len(e.Removed) == 0 {
			continue
		}
		if r, found := e.Removed[work(t)]; found && listed[r.TaskID] == nil && at(t.ID)-r.At <= renameWithin.Milliseconds() {
			r.Paused = r.Paused || !t.Enabled
			e.Renamed = with(e.Renamed, t.ID, r)
		}
	}
	return e.since(now)
}

// With returns what either knows. Dispatchers that have seen the same edit give it the same time, if Nacos told that.
func (e Edits) With(other Edits, now time.Time) Edits {
	e = Edits{maps.Clone(e.Pauses), maps.Clone(e.Removed), maps.Clone(e.Renamed)}
	for id, pauses := range other.Pauses {
		e.Pauses = with(e.Pauses, id, joined(e.Pauses[id], pauses))
	}
	for key, r := range other.Removed {
		if r.At > e.Removed[key].At {
			e.Removed = with(e.Removed, key, r)
		}
	}
	for id, r := range other.Renamed {
		if r.At > e.Renamed[id].At {
			e.Renamed = with(e.Renamed, id, r)
		}
	}
	return e.since(now)
}

// since drops what is too old to matter. It changes e's maps.
func (e Edits) since(now time.Time) Edits {
	maps.DeleteFunc(e.Pauses, func(_ string, pauses []tasklist.Pause) bool {
		return len(pauses) == 0 || now.UnixMilli()-max(pauses[len(pauses)-1].From, pauses[len(pauses)-1].Until) > editsFor.Milliseconds()
	})
	maps.DeleteFunc(e.Removed, func(_ string, r Removal) bool { return now.UnixMilli()-r.At > editsFor.Milliseconds() })
	maps.DeleteFunc(e.Renamed, func(_ string, r Removal) bool { return now.UnixMilli()-r.At > editsFor.Milliseconds() })
	return e
}

// joined returns the pauses of both, in order. Those that overlap become one, and a known end counts for more than none.
func joined(x, y []tasklist.Pause) (all []tasklist.Pause) {
	for _, p := range slices.SortedFunc(slices.Values(slices.Concat(x, y)), func(a, b tasklist.Pause) int { return cmp.Compare(a.From, b.From) }) {
		if n := len(all) - 1; n >= 0 && (all[n].Until == 0 || p.From < all[n].Until) {
			all[n].Until = max(all[n].Until, p.Until)
		} else {
			all = append(all, p)
		}
	}
	return all[max(0, len(all)-maxPauses):]
}

// work is the same for tasks that call one handler with the same params.
func work(t *task.Def) string {
	return strconv.FormatUint(xxhash.Sum64String(t.ExecutorService+"\x00"+t.ExecutorMethod+"\x00"+string(t.Params)), 36)
}

func byID(tasks []task.Def) map[string]*task.Def {
	index := make(map[string]*task.Def, len(tasks))
	for i := range tasks {
		index[tasks[i].ID] = &tasks[i]
	}
	return index
}

func with[V any](m map[string]V, key string, value V) map[string]V {
	if m == nil {
		m = map[string]V{}
	}
	m[key] = value
	return m
}
