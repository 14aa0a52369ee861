package tasklist

import (
	"slices"
	"sync"

	"github.com/nacron/nacron/internal/task"
)

// graphOf returns the workflows that the tasks would make with the definitions that pick gives them.
func (k *linker) graphOf(pick func(*node) *task.Def) *task.Graph {
	return task.NewGraph(func(yield func(*task.Def) bool) {
		for _, n := range k.nodes {
			if t := pick(n); t != nil && !yield(t) {
				return
			}
		}
	})
}

// checkAfter rejects the edits that leave a step unable to follow its upstream tasks, and reports whether there were
// any. That is the step's own edit if it changed what the step waits for, and otherwise those of the tasks above it: a
// workflow that was sound goes on as it was, whichever of its entries is spoilt.
func (k *linker) checkAfter() (found bool) {
	g := k.graphOf((*node).definition)
	before := sync.OnceValue(func() *task.Graph { return k.graphOf(func(n *node) *task.Def { return n.old }) })
	visited := map[string]bool{}
	for _, f := range g.Faults() {
		if f.Kind != task.FaultBroadcast && f.Kind != task.FaultChild && f.Kind != task.FaultInstants {
			continue // It is told of elsewhere, or at the task where it begins.
		}
		n := k.nodes[k.index[f.TaskID]]
		own := n.old == nil || (n.fresh != nil && !sameWait(n.fresh, n.old))
		blamed := !own && before().Fault(n.id) == nil && k.refuseUpstream(g, f, visited)
		if !blamed && n.fresh != nil {
			k.refuse(n, "after", faultAt(0, "%v", f))
			blamed = true
		}
		found = found || blamed
	}
	return found
}

func sameWait(a, b *task.Def) bool {
	return a.Scheduled() == b.Scheduled() && slices.Equal(a.After, b.After)
}

// refuseUpstream rejects the edits above a step that gave it its fault, and reports whether there are any. visited has
// the tasks that were looked at for an earlier fault, and whether an edit at or above each may be to blame.
func (k *linker) refuseUpstream(g *task.Graph, f *task.Fault, visited map[string]bool) (found bool) {
	var walked []string
	for stack := slices.Clone(f.Upstream); len(stack) > 0; {
		id := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		n, field := k.nodes[k.index[id]], ""
		if f.Kind == task.FaultInstants {
			if blamed, ok := visited[id]; ok {
				found = found || blamed
				continue
			}
			visited[id], walked = false, append(walked, id)
			if t := g.Task(id); !t.Scheduled() {
				stack = append(stack, t.After...)
			}
		}
		switch t := g.Task(id); {
		case n.old == nil || t == n.old:
		case f.Kind == task.FaultBroadcast:
			field = "mode"
		case f.Kind == task.FaultChild:
			field = "children"
		case !task.SameInstants(t.Task(), n.old.Task()):
			field = "schedule"
		case !t.Scheduled() && !sameWait(t, n.old):
			field = "after"
		}
		if field != "" && n.fresh != nil {
			k.refuse(n, field, faultAt(0, "with this edit, %q could not wait for it: %v", f.TaskID, f))
		}
		found = found || field != ""
	}
	for _, id := range walked {
		visited[id] = found
	}
	return found
}
