package dispatcher

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/monitor"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
)

// change is a new version of a list in force.
type change struct {
	of        *list
	list      tasklist.List
	confirmed time.Duration
	// The IDs of the tasks that differ, each in its list's order.
	added, changed, removed []string
}

// link judges the lists together, and puts those in force whose result has changed: an edit of one may mend or spoil
// an entry of another. It needs k.mu.
func (k *keeper) link(ctx context.Context) {
	var latest []tasklist.List
	for _, l := range k.lists {
		latest = append(latest, l.latest)
	}
	var gains, losses []change
	for i, linked := range tasklist.Link(latest, k.previous()) {
		l := k.lists[i]
		if l.origin == nowhere {
			continue
		}
		l.former, l.edits = l.formerServices(linked.Tasks), l.editsUpTo(linked)
		l.edits.Apply(&linked)
		if linked.FormerServices = l.former.Names(); !l.unsent && reflect.DeepEqual(linked, l.running) {
			continue
		}
		if l.origin == fromSource {
			l.spare = nil
		}
		c := l.replace(linked)
		if l.restamped {
			l.restamped = false
		} else if k.logReload(ctx, c); l.origin == fromSource {
			k.meter.Reloaded(!slices.ContainsFunc(linked.Problems, func(p tasklist.Problem) bool { return !p.Warning }))
		}
		if len(c.removed) == 0 {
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
	k.meter.Listed(k.running())
	k.post(ctx, func() {
		for _, c := range changes {
			k.planner.SetList(c.of.name, c.list, c.confirmed)
		}
		for _, c := range changes {
			k.logChanges(c)
		}
	})
	for _, c := range changes {
		if c.of.origin == fromSource {
			k.save(c.of)
		}
	}
}

func (k *keeper) running() (lists []tasklist.List) {
	for _, l := range k.lists {
		lists = append(lists, l.running)
	}
	return lists
}

// advertise tells the other dispatchers which lists they may count on this one for, and their version.
func (k *keeper) advertise(checksum string) {
	self := monitor.Peer{Peer: k.self, Checksum: checksum}
	self.Lists = nil
	for _, l := range k.lists {
		if l.inForce && l.running.Checksum != "" {
			self.Lists = append(self.Lists, planner.ListKey(l.name))
		}
	}
	if checksum == k.advert.Checksum && slices.Equal(self.Lists, k.advert.Lists) {
		return
	}
	select {
	case <-k.adverts: // out of date before it was read
	default:
	}
	k.advert = self
	k.adverts <- self
}

func (l *list) replace(linked tasklist.List) change {
	c := change{of: l, list: linked, confirmed: l.confirmed}
	var before []task.Task
	if l.inForce {
		before = l.running.Tasks
	}
	l.running, l.inForce, l.unsent = linked, true, false

	left := make(map[string]*task.Task, len(before))
	for i := range before {
		left[before[i].ID] = &before[i]
	}
	for i, t := range linked.Tasks {
		if old := left[t.ID]; old == nil {
			c.added = append(c.added, t.ID)
		} else if !reflect.DeepEqual(old, &linked.Tasks[i]) {
			c.changed = append(c.changed, t.ID)
		}
		delete(left, t.ID)
	}
	for _, t := range before {
		if left[t.ID] != nil {
			c.removed = append(c.removed, t.ID)
		}
	}
	return c
}
