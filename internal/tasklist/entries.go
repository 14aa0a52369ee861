package tasklist

import (
	"encoding/json"
	"iter"
	"maps"
	"slices"

	"github.com/nacron/nacron/internal/task"
)

func (l *List) readTasks(entries iter.Seq[value], count int, defaults *draft) error {
	l.Tasks = make([]task.Def, 0, count)
	seen := make(map[string]entryLines, count)
	duplicate := func(e, other entryID) {
		p := faultAt(e.line, "duplicate taskId, on lines %d and %d", min(e.line, other.line), max(e.line, other.line))
		p.TaskID = e.id
		if _, told := l.rejected[e.id]; !told || len(l.Problems) < manyProblems {
			l.Problems = append(l.Problems, p)
		}
		l.reject(e.id, e.disabled)
	}

	repeated, disabled := map[string]bool{}, map[string]bool{}
	paramsBytes := 0
	shared := sharedValues{params: map[string]json.RawMessage{}, metadata: map[string]map[string]string{}}
	d := new(draft)
	for entry := range entries {
		defaults.terse = len(l.Problems) >= manyProblems
		d.readEntry(entry, defaults)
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
			l.Tasks = append(l.Tasks, shared.def(&d.Task))
		}
		l.Partial = l.Partial || len(d.ids) == 0 || slices.Contains(d.broken, "taskId")
		for _, e := range d.ids {
			if lines, ok := seen[e.id]; ok {
				first := entryID{id: e.id, line: int(lines.id), disabled: disabled[e.id]}
				if !repeated[e.id] {
					duplicate(first, e)
				}
				duplicate(e, first)
				repeated[e.id] = true
				continue
			}
			if seen[e.id] = newEntryLines(e.line, d.own); e.disabled {
				disabled[e.id] = true
			}
			if bad {
				l.reject(e.id, e.disabled)
			}
		}
	}
	l.entries = newEntryIndex(seen)
	l.Tasks = slices.DeleteFunc(l.Tasks, func(t task.Def) bool { return repeated[t.ID] })
	slices.SortStableFunc(l.Problems, func(a, b Problem) int { return a.Line - b.Line })
	return nil
}

// sharedValues lets tasks with equal params, tags, prefer or other fields hold them once.
type sharedValues struct {
	params   map[string]json.RawMessage
	metadata map[string]map[string]string
	rest     task.Sharing
}

func (s *sharedValues) def(t *task.Task) task.Def {
	if same, ok := s.params[string(t.Params)]; ok {
		t.Params = same
	} else if t.Params != nil {
		t.Params = slices.Clip(slices.Clone(t.Params))
		s.params[string(t.Params)] = t.Params
	}
	t.Tags, t.Prefer = s.share(t.Tags), s.share(t.Prefer)
	return s.rest.Def(t)
}

func (s *sharedValues) share(pairs map[string]string) map[string]string {
	if pairs == nil {
		return nil
	}
	var key []byte
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		key = append(append(append(append(key, name...), 0xff), pairs[name]...), 0xff) // a byte that UTF-8 does not have
	}
	if same, ok := s.metadata[string(key)]; ok {
		return same
	}
	s.metadata[string(key)] = pairs
	return pairs
}
