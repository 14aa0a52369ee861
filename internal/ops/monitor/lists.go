package monitor

import (
	"sync"
	"time"

	"github.com/nacron/nacron/internal/tasklist"
)

// List is one of the dispatcher's task lists.
type List struct {
	tasklist.List
	// Name is for people, and Key is the list's among dispatchers.
	Name, Key string
	Editable  bool
	// Error is why its source's content is not in force. Fault is the last such error that was no outage.
	Error string
	Fault string
	// Why, if set, is Fault as a phrase.
	Why error
	// NacosFault is what is wrong between Nacos and this dispatcher. It may be the Fault.
	NacosFault string

	zones *zones
}

// Lists owns the lists in force, and the zones of their tasks.
type Lists struct {
	zones zones

	mu    sync.Mutex
	lists []List
	// catalog is built when it is first needed, so a dispatcher that nobody watches never pays for it.
	catalog func() *Catalog
}

// zones has the zone of each task that names none and is not in the dispatcher's own.
type zones struct {
	own    *time.Location
	byTask sync.Map
}

func (z *zones) of(taskID string) *time.Location {
	if zone, ok := z.byTask.Load(taskID); ok {
		return zone.(*time.Location)
	}
	return z.own
}

// SetZone says which zone a task that names none is in.
func (l *Lists) SetZone(taskID string, zone *time.Location) {
	if zone == l.zones.own {
		l.zones.byTask.Delete(taskID)
	} else {
		l.zones.byTask.Store(taskID, zone)
	}
}

func (l *Lists) set(lists []List) {
	for i := range lists {
		lists[i].zones = &l.zones
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lists, l.catalog = lists, sync.OnceValue(func() *Catalog { return newCatalog(lists) })
}

// All returns the lists, of which the environment's own is the first.
func (l *Lists) All() []List {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lists
}

// Catalog returns the tasks of all the lists.
func (l *Lists) Catalog() *Catalog {
	l.mu.Lock()
	build := l.catalog
	l.mu.Unlock()
	return build()
}
