package source

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/tasklist/edit"
)

// Change is a new version of a list in force.
type Change struct {
	Source Source
	List   tasklist.List
	// Confirmed is when the source last held it.
	Confirmed time.Duration
	// The IDs of the tasks that differ, each in its list's order.
	Added, Changed, Removed []string

	of *list
}

// link judges the lists together, and puts those in force whose result has changed: an edit of one may mend or spoil
// an entry of another. It needs k.mu.
func (k *keeper) link(ctx context.Context) {
	var latest []tasklist.List
	for _, l := range k.lists {
		latest = append(latest, l.latest)
	}
	var gains, losses []Change
	for i, linked := range tasklist.Link(latest, k.previous()) {
		l := k.lists[i]
		if l.origin == nowhere {
			continue
		}
		l.former, l.edits = l.formerServices(linked.Tasks), l.editsUpTo(linked)
		l.edits.Apply(&linked)
		if linked.FormerServices = l.former.Names(); !l.unsent && reflect.DeepEqual(linked, l.List) {
			continue
		}
		if l.origin == fromSource {
			l.spare = nil
		}
		c := l.replace(linked)
		if l.restamped {
			l.restamped = false
		} else if k.logReload(ctx, c); l.origin == fromSource {
			k.Listener.Reloaded(!slices.ContainsFunc(linked.Problems, func(p tasklist.Problem) bool { return !p.Warning }))
		}
		if len(c.Removed) == 0 {
			gains = append(gains, c)
		} else {
			losses = append(losses, c)
		}
	}
	// A task that moves must reach its new list first, or the planner would take it for removed.
	changes := slices.Concat(gains, losses)
	if len(changes) == 0 {
		return
	}
	k.Listener.Changed(ctx, changes, k.running())
	for _, c := range changes {
		if c.of.origin == fromSource {
			k.save(c.of)
		}
	}
}

func (k *keeper) running() (lists []tasklist.List) {
	for _, l := range k.lists {
		lists = append(lists, l.List)
	}
	return lists
}

func (l *list) replace(linked tasklist.List) Change {
	var before []task.Def
	if l.InForce {
		before = l.List.Tasks
	}
	l.List, l.InForce, l.unsent = linked, true, false
	ids := map[string][]string{}
	for _, c := range edit.Compare(before, linked.Tasks) {
		ids[c.Kind] = append(ids[c.Kind], c.Task.ID)
	}
	return Change{of: l, Source: l.Source, List: linked, Confirmed: l.confirmed, Added: ids[edit.Added], Changed: ids[edit.Changed], Removed: ids[edit.Removed]}
}
