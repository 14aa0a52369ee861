package inspect

import (
	"maps"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/task"
)

// catalog is the tasks in force, arranged for looking up. It never changes.
type catalog struct {
	lists []List
	// entries are in the order of their IDs, and so are those of each service.
	entries   []*entry
	byService map[string][]*entry
	parents   map[string][]string
	// services and owners are sorted.
	services, owners []string
	paused           int
}

type entry struct {
	*task.Task
	list *List
}

func newCatalog(lists []List) *catalog {
	c := &catalog{lists: lists, byService: map[string][]*entry{}, parents: map[string][]string{}}
	for i := range lists {
		for j := range lists[i].Tasks {
			c.entries = append(c.entries, &entry{&lists[i].Tasks[j], &lists[i]})
		}
	}
	slices.SortFunc(c.entries, func(x, y *entry) int { return strings.Compare(x.ID, y.ID) })
	owners := map[string]bool{}
	for _, e := range c.entries {
		c.byService[e.ExecutorService] = append(c.byService[e.ExecutorService], e)
		for _, child := range e.Children {
			c.parents[child] = append(c.parents[child], e.ID)
		}
		if e.Owner != "" {
			owners[e.Owner] = true
		}
		if !e.Enabled {
			c.paused++
		}
	}
	c.services, c.owners = slices.Sorted(maps.Keys(c.byService)), slices.Sorted(maps.Keys(owners))
	return c
}

// find returns nil for a task that is in no list.
func (c *catalog) find(id string) *entry {
	if i, found := slices.BinarySearchFunc(c.entries, id, func(e *entry, id string) int { return strings.Compare(e.ID, id) }); found {
		return c.entries[i]
	}
	return nil
}

// matches takes its text in lower case.
func (e *entry) matches(text string) bool {
	has := func(field string) bool { return strings.Contains(strings.ToLower(field), text) }
	return text == "" || has(e.ID) || has(e.Name) || has(e.ExecutorMethod)
}
