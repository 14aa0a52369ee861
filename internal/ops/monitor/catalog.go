package monitor

import (
	"iter"
	"maps"
	"slices"
	"strings"
)

// Catalog is the tasks in force, arranged for looking up. It never changes.
type Catalog struct {
	lists []List
	// entries are in the order of their IDs, and so are those of each service.
	entries   []*Entry
	byService map[string][]*Entry
	parents   map[string][]string
	// services and owners are sorted.
	services, owners []string
	paused           int
}

func newCatalog(lists []List) *Catalog {
	c := &Catalog{lists: lists, byService: map[string][]*Entry{}, parents: map[string][]string{}}
	for i := range lists {
		for j := range lists[i].Tasks {
			c.entries = append(c.entries, &Entry{&lists[i].Tasks[j], &lists[i]})
		}
	}
	slices.SortFunc(c.entries, func(x, y *Entry) int { return strings.Compare(x.ID, y.ID) })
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

// Find returns nil for a task that is in no list.
func (c *Catalog) Find(id string) *Entry {
	if i, found := slices.BinarySearchFunc(c.entries, id, func(e *Entry, id string) int { return strings.Compare(e.ID, id) }); found {
		return c.entries[i]
	}
	return nil
}

// Has says that the named list is in force with this checksum.
func (c *Catalog) Has(name, checksum string) bool {
	return slices.ContainsFunc(c.lists, func(l List) bool { return l.Name == name && l.Checksum == checksum })
}

// Entries returns the tasks in the order of their IDs.
func (c *Catalog) Entries() iter.Seq[*Entry] { return slices.Values(c.entries) }

// Services returns the names of the tasks' services, in order.
func (c *Catalog) Services() []string { return c.services }
