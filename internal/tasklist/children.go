package tasklist

import (
	"slices"
	"sync"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/task"
)

// maxRounds keeps Link linear, however many faults come to light one behind another.
const maxRounds = 8

func (k *linker) refuseUnknownChildren() {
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
	for _, n := range k.nodes {
		if n.fresh == nil {
			continue
		}
		for _, child := range n.fresh.Children {
			if _, known := k.index[child]; known || (n.fresh == nil && len(k.lists[n.claims[0]].Problems) >= manyProblems) {
				continue
			}
			if _, ok := hints[child]; !ok && len(hints) < maxSuggestions {
				hints[child] = nearestID(child, ids())
			}
			p := faultAt(0, "%q is in no task list", child)
			if meant := hints[child]; meant != "" && meant != n.id {
				p = faultAt(0, "%q is in no task list; did you mean %q?", child, meant)
			}
			p.UnknownChild = child
			k.refuse(n, "children", p)
		}
	}
}

// settleChildren checks more than once, since a rejected task has its old children and mode again, and those may
// clash with other edits.
func (k *linker) settleChildren() {
	for range maxRounds {
		if !k.checkChildren() {
			return
		}
	}
	// What is left after this is part of the previous result, which had no fault.
	wasChild := map[string]bool{}
	for _, n := range k.nodes {
		if n.old != nil {
			for _, child := range n.old.Children {
				wasChild[child] = true
			}
		}
	}
	held := faultAt(0, "this edit waits until the other faults about children are mended")
	for _, n := range k.nodes {
		switch {
		case n.fresh == nil:
		case slices.ContainsFunc(n.fresh.Children, n.adds):
			k.refuse(n, "children", held)
		case n.fresh.Mode == task.ModeBroadcast && wasChild[n.id]:
			k.refuse(n, "mode", held)
		}
	}
}

// adds reports whether one of the task's children is new to it.
func (n *node) adds(child string) bool {
	return n.old == nil || !slices.Contains(n.old.Children, child)
}

// checkChildren rejects the edits that make a cycle or a broadcast child, and reports whether there were any.
func (k *linker) checkChildren() (found bool) {
	if !slices.ContainsFunc(k.nodes, func(n *node) bool { return n.definition() != nil && len(n.definition().Children) > 0 }) {
		return false
	}
	g, broadcast := make(graph, len(k.nodes)), make([]bool, len(k.nodes))
	for i, n := range k.nodes {
		if t := n.definition(); t != nil {
			broadcast[i] = t.Mode == task.ModeBroadcast
			for _, id := range t.Children {
				if child, ok := k.index[id]; ok {
					g[i] = append(g[i], child)
				}
			}
		}
	}
	components, cycles := g.components(), map[int]*cycle{}
	for i, parent := range k.nodes {
		for _, j := range g[i] {
			child := k.nodes[j]
			if !broadcast[j] && components[i] != components[j] {
				continue
			}
			switch added := parent.adds(child.id); {
			case added && parent.fresh != nil && broadcast[j]:
				k.refuse(parent, "children", faultAt(0, "%q has mode broadcast, which cannot be a child", child.id))
			case added && parent.fresh != nil:
				if cycles[components[i]] == nil {
					cycles[components[i]] = k.name(g.cycleThrough(i, j, components))
				}
				k.refuse(parent, "children", cycles[components[i]].problem(i))
			case !added && broadcast[j] && child.fresh != nil:
				k.refuse(child, "mode", faultAt(0, "a broadcast cannot be a child, and %q has it as one", parent.id))
			default:
				continue
			}
			found = true
		}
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
