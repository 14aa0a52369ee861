package task

import (
	"cmp"
	"iter"
	"maps"
	"slices"
)

// Graph is the workflows among a set of tasks: those that have After, and those that they name. It is immutable, and
// does not depend on the order of the tasks. The nil Graph has no workflows. The slices that its methods return are
// shared, so they must not be changed.
type Graph struct {
	steps  map[string]*step
	order  []string
	faults []*Fault
}

type step struct {
	*Def
	downstream []string
	// source is nil if a fault hides it.
	source   *Def
	workflow *workflow
	fault    *Fault
	// place is the step's index in Graph.order.
	place int
}

type workflow struct {
	key   string
	order []string
}

// GraphOf is [NewGraph] for the tasks of some lists.
func GraphOf(lists ...[]Def) *Graph {
	return NewGraph(func(yield func(*Def) bool) {
		for _, tasks := range lists {
			for i := range tasks {
				if !yield(&tasks[i]) {
					return
				}
			}
		}
	})
}

// NewGraph returns the graph of all the tasks that a dispatcher holds, paused or not, or nil if none has After. It
// ranges over them twice, and keeps pointers to those that take part.
func NewGraph(tasks iter.Seq[*Def]) *Graph {
	var named map[string]bool
	for t := range tasks {
		for _, id := range t.After {
			if named == nil {
				named = map[string]bool{}
			}
			named[id] = true
		}
	}
	if named == nil {
		return nil
	}
	g := &Graph{steps: make(map[string]*step, len(named))}
	for t := range tasks {
		if len(t.After) > 0 || named[t.ID] {
			g.steps[t.ID] = &step{Def: t}
		}
	}
	ids := slices.Sorted(maps.Keys(g.steps))
	for _, id := range ids {
		for _, up := range g.steps[id].After {
			if s := g.steps[up]; s != nil {
				s.downstream = append(s.downstream, id)
			}
		}
	}
	g.sort(ids)
	g.group(ids)
	for _, id := range g.order {
		if s := g.steps[id]; g.settle(s) != nil {
			g.faults = append(g.faults, s.fault)
		}
	}
	return g
}

// sort puts each step after its upstream tasks, and gives a fault to the steps of each cycle that it meets. It does
// not recurse, since a chain may be as long as a list.
func (g *Graph) sort(ids []string) {
	var path []*step
	seen, depth := make(map[*step]int, len(ids)), map[*step]int{}
	enter := func(s *step) {
		if _, ok := seen[s]; !ok {
			seen[s], depth[s], path = 0, len(path), append(path, s)
		}
	}
	for _, id := range ids {
		for enter(g.steps[id]); len(path) > 0; {
			top := path[len(path)-1]
			if seen[top] == len(top.After) {
				top.place, g.order, path = len(g.order), append(g.order, top.ID), path[:len(path)-1]
				delete(depth, top)
				continue
			}
			up := g.steps[top.After[seen[top]]]
			seen[top]++
			if at, open := depth[up]; open {
				markCycle(path[at:])
			} else if up != nil {
				enter(up)
			}
		}
	}
}

// group finds the workflows. ids are sorted, so that each is named after its least task ID.
func (g *Graph) group(ids []string) {
	for _, id := range ids {
		if g.steps[id].workflow != nil {
			continue
		}
		w := &workflow{key: id}
		for stack := []string{id}; len(stack) > 0; {
			s := g.steps[stack[len(stack)-1]]
			if stack = stack[:len(stack)-1]; s != nil && s.workflow == nil {
				s.workflow, stack = w, append(append(stack, s.After...), s.downstream...)
			}
		}
	}
	for _, id := range g.order {
		w := g.steps[id].workflow
		w.order = append(w.order, id)
	}
}

var noStep = step{workflow: &workflow{}}

func (g *Graph) step(id string) *step {
	if g == nil {
		return &noStep
	}
	return cmp.Or(g.steps[id], &noStep)
}

// Task returns the task of that ID, or nil if it is in no workflow.
func (g *Graph) Task(id string) *Def { return g.step(id).Def }

// Upstream returns the IDs that the task waits for. One of them may be in no list, which is a [Fault].
func (g *Graph) Upstream(id string) []string {
	if t := g.Task(id); t != nil {
		return t.After
	}
	return nil
}

// Downstream returns the tasks that name this one in After, by ID.
func (g *Graph) Downstream(id string) []string { return g.step(id).downstream }

// Order returns all the tasks that take part, each after those that it waits for, except within a cycle.
func (g *Graph) Order() []string {
	if g == nil {
		return nil
	}
	return g.order
}

// Key names the task's workflow, which is all that it is connected with in either direction, by the least of their
// IDs. It is empty for a task that is in none.
func (g *Graph) Key(id string) string { return g.step(id).workflow.key }

// Workflow returns the tasks that share this one's Key, in the order of [Graph.Order].
func (g *Graph) Workflow(id string) []string { return g.step(id).workflow.order }

// Source returns the task whose schedule gives this one its instants: the task itself if it has a schedule or waits
// for nothing, and otherwise the source of its upstream tasks. Where they have several, those have the same instants,
// and it is the one with the least ID. A source may have a FixedDelay, or no schedule at all; it is then the only one.
// Source is nil for a task in no workflow, and for one that has a fault and no schedule.
func (g *Graph) Source(id string) *Def { return g.step(id).source }

// Follows returns what follows from the task alone, in the order of [Graph.Order]: each task without a schedule or a
// fault whose every upstream task is this one, or follows from it.
func (g *Graph) Follows(id string) []string {
	reached, met := []string{id}, map[string]int{}
	for i := 0; i < len(reached); i++ {
		for _, down := range g.Downstream(reached[i]) {
			met[down]++
			if s := g.steps[down]; met[down] == len(s.After) && !s.Scheduled() && s.fault == nil && down != id {
				reached = append(reached, down)
			}
		}
	}
	if reached = reached[1:]; len(reached) == 0 {
		return nil
	}
	slices.SortFunc(reached, func(a, b string) int { return g.steps[a].place - g.steps[b].place })
	return reached
}

// Fault returns why the task's runs cannot be judged, or nil. Such a task must wait, and never run without its gate.
func (g *Graph) Fault(id string) *Fault { return g.step(id).fault }

// Faults returns the fault of each task that has one, in the order of [Graph.Order].
func (g *Graph) Faults() []*Fault {
	if g == nil {
		return nil
	}
	return g.faults
}
