package tasklist

import (
	"cmp"
	"slices"
	"sync"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/task"
)

// maxRounds keeps Link linear, however many faults come to light one behind another.
const maxRounds = 8

// refuseUnknown rejects the entries that name a task, in children or after, which no list has.
func (k *linker) refuseUnknown() {
	if slices.ContainsFunc(k.lists, func(l List) bool { return l.Partial }) {
		return
	}
	ids := sync.OnceValue(func() (ids []string) {
		for _, n := range k.nodes {
			ids = append(ids, n.id)
		}
		return ids
	})
	hints := map[string]string{}
	check := func(n *node, field string, named []string) {
		for _, id := range named {
			if _, known := k.index[id]; known || (n.fresh == nil && len(k.lists[n.claims[0]].Problems) >= manyProblems) {
				continue
			}
			if _, ok := hints[id]; !ok && len(hints) < maxSuggestions {
				hints[id] = nearestID(id, ids())
			}
			p := faultAt(0, "%q is in no task list", id)
			if meant := hints[id]; meant != "" && meant != n.id {
				p = faultAt(0, "%q is in no task list; did you mean %q?", id, meant)
			}
			p.UnknownChild = id
			k.refuse(n, field, p)
		}
	}
	for _, n := range k.nodes {
		if t := n.fresh; t != nil {
			check(n, "children", t.Children)
			check(n, "after", t.After)
		}
	}
}

// settleLinks checks more than once, since a rejected task has its old links, mode and schedule again, and those may
// clash with other edits.
func (k *linker) settleLinks() {
	for range maxRounds {
		if !k.checkLinks() && !k.checkAfter() {
			return
		}
	}
	// The links that are left after this are part of the previous result, which had no cycle and no broadcast child.
	wasChild := map[string]bool{}
	for _, n := range k.nodes {
		if n.old != nil {
			for _, child := range n.old.Children {
				wasChild[child] = true
			}
		}
	}
	held := faultAt(0, "this edit waits until the other faults about children and after are mended")
	for _, l := range k.links() {
		if l.added && l.owner.fresh != nil {
			k.refuse(l.owner, l.field, held)
		}
	}
	for _, n := range k.nodes {
		if n.fresh != nil && n.fresh.Mode == task.ModeBroadcast && wasChild[n.id] {
			k.refuse(n, "mode", held)
		}
	}
}

// link is an entry of a task's children or after. It leads from the task that runs first, and belongs to the one that
// spells it.
type link struct {
	from, to int
	field    string
	owner    *node
	// added: the owner's last good definition did not have it.
	added bool
}

func (k *linker) links() (links []link) {
	for i, n := range k.nodes {
		t := n.definition()
		if t == nil {
			continue
		}
		old := cmp.Or(n.old, noTask)
		for _, id := range t.Children {
			if child, ok := k.index[id]; ok {
				links = append(links, link{i, child, "children", n, !slices.Contains(old.Children, id)})
			}
		}
		for _, id := range t.After {
			if upstream, ok := k.index[id]; ok {
				links = append(links, link{upstream, i, "after", n, !slices.Contains(old.After, id)})
			}
		}
	}
	return links
}

var noTask = task.DefOf(task.Task{})

// checkLinks rejects the edits that make a cycle or a broadcast child, and reports whether there were any. A cycle may
// have links of both kinds: a child is a request, which runs the tasks that wait for it, and so on for ever.
func (k *linker) checkLinks() (found bool) {
	links := k.links()
	if len(links) == 0 {
		return false
	}
	g, broadcast := make(graph, len(k.nodes)), make([]bool, len(k.nodes))
	for _, l := range links {
		g[l.from] = append(g[l.from], l.to)
		if t := k.nodes[l.to].definition(); t != nil {
			broadcast[l.to] = t.Mode == task.ModeBroadcast
		}
	}
	components, cycles := g.components(), map[int]*cycle{}
	for _, l := range links {
		parent, child, component := k.nodes[l.from], k.nodes[l.to], components[l.from]
		toBroadcast := broadcast[l.to] && l.field == "children"
		if !toBroadcast && component != components[l.to] {
			continue
		}
		switch edit := l.added && l.owner.fresh != nil; {
		case edit && toBroadcast:
			k.refuse(parent, "children", faultAt(0, "%q has mode broadcast, which cannot be a child", child.id))
		case edit:
			if cycles[component] == nil {
				cycles[component] = k.name(g.cycleThrough(l.from, l.to, components))
			}
			k.refuse(l.owner, l.field, cycles[component].problem(k.index[l.owner.id]))
		case !l.added && toBroadcast && child.fresh != nil:
			k.refuse(child, "mode", faultAt(0, "a broadcast cannot be a child, and %q has it as one", parent.id))
		default:
			continue
		}
		found = true
	}
	return found
}

// cycle is one of the cycles among tasks that all lead to each other.
type cycle struct {
	members map[int]bool
	text    *phrase.Phrase
}

func (k *linker) name(path []int) *cycle {
	c := &cycle{members: map[int]bool{}}
	var names []string
	for i, member := range path {
		if c.members[member] = true; i < task.MostNamedInCycle {
			names = append(names, k.nodes[member].id)
		}
	}
	c.text = task.CycleText(names, len(path))
	return c
}

func (c *cycle) problem(member int) Problem {
	if c.members[member] {
		return faultAt(0, "they make a cycle, %v; remove one of its links", c.text)
	}
	return faultAt(0, "they lead back to this task, in a cycle that crosses %v; remove a link of each", c.text)
}
