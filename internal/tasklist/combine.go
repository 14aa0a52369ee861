package tasklist

import (
	"cmp"
	"slices"

	"github.com/nacron/nacron/internal/task"
)

// Combine makes one list, named source, of the lists that ParseConfig returned. Their order makes no difference.
// Problems keep the source that they had, and Checksum changes with any of the configs. Each one's StoredAt goes
// into TaskStoredAt.
func Combine(source string, configs []List) List {
	configs = slices.SortedStableFunc(slices.Values(configs), func(a, b List) int { return cmp.Compare(a.Source, b.Source) })
	var sums []byte
	for _, c := range configs {
		sums = append(sums, c.Source+" "+c.Checksum+"\n"...)
	}
	all, repeated := newList(source, sums), map[string]bool{}
	all.sources = make(map[string]string, len(configs))
	seen := make(map[string]entryLines, len(configs))
	for _, c := range configs {
		all.Tasks, all.Problems = append(all.Tasks, c.Tasks...), append(all.Problems, c.Problems...)
		all.Partial = all.Partial || c.Partial
		for _, id := range c.Rejected {
			all.reject(id, c.rejected[id])
		}
		for _, entry := range c.entries {
			id := entry.id
			if c.StoredAt != 0 {
				if all.TaskStoredAt == nil {
					all.TaskStoredAt = make(map[string]int64, len(configs))
				}
				all.TaskStoredAt[id] = max(all.TaskStoredAt[id], c.StoredAt)
			}
			e := c.entryOf(id)
			if lines, ok := seen[id]; ok {
				first := entryID{id: id, source: all.sources[id], line: int(lines.id)}
				all.Problems, repeated[id] = append(all.Problems, duplicateIn(e, first, e)), true
			} else {
				seen[id], all.sources[id] = entry.lines, e.source
			}
		}
	}
	all.entries = newEntryIndex(seen)
	all.Tasks = slices.DeleteFunc(all.Tasks, func(t task.Def) bool {
		if repeated[t.ID] {
			all.reject(t.ID, !t.Enabled)
		}
		return repeated[t.ID]
	})
	return all
}
