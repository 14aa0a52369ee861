package console

import (
	"math/big"
	"slices"
)

// A graph past either limit would take the browser seconds to arrange, and could not be read.
const maxDrawnSteps, maxDrawnEdges = 150, 1500

// manyEdges is the most that all get a lane of their own. Each lane costs the layout time.
const manyEdges = 80

// diagram is what assets/workflow.js arranges.
type diagram struct {
	// Nodes are in dependency order.
	Nodes []node
	Edges []edge
}

type node struct {
	*step
	// Beyond counts its neighbours that are not drawn.
	Beyond int
}

// edge has the indexes of two nodes.
type edge struct {
	From, To int
	// When is that of the step that it leads to.
	When     string
	Critical bool
	// Implied says that a longer way joins the same two steps, so that the layout of [manyEdges] can do without it.
	Implied bool
}

// newDiagram takes the steps in dependency order.
func newDiagram(steps []*step, centre *step) (d diagram) {
	neighbours := map[string][]string{}
	for _, s := range steps {
		neighbours[s.TaskID] = slices.Clone(s.After)
	}
	for _, s := range steps {
		for _, id := range s.After {
			if others, known := neighbours[id]; known {
				neighbours[id] = append(others, s.TaskID)
			}
		}
	}
	drawn, index := nearest(neighbours, centre.TaskID), map[string]int{}
	var ancestors []*big.Int // for each node, a bit for each node above it
	lastCritical := -1
	for _, s := range steps {
		if !drawn[s.TaskID] {
			continue
		}
		n, to, above, further := node{step: s}, len(d.Nodes), new(big.Int), new(big.Int)
		for _, id := range neighbours[s.TaskID] {
			if _, known := neighbours[id]; known && !drawn[id] {
				n.Beyond++
			}
		}
		// In a cycle, which a faulty list may have, the step that comes later has no index yet. So none is drawn.
		var parents []int
		for _, id := range s.After {
			if from, ok := index[id]; ok {
				parents = append(parents, from)
				further.Or(further, ancestors[from])
				above.SetBit(above, from, 1)
			}
		}
		for _, from := range parents {
			d.Edges = append(d.Edges, edge{From: from, To: to, When: s.When, Critical: s.Critical && from == lastCritical, Implied: further.Bit(from) == 1})
		}
		if s.Critical {
			lastCritical = to
		}
		index[s.TaskID], d.Nodes, ancestors = to, append(d.Nodes, n), append(ancestors, above.Or(above, further))
	}
	for i := range d.Edges {
		d.Edges[i].Implied = d.Edges[i].Implied && len(d.Edges) > manyEdges
	}
	return d
}

// nearest returns the tasks that are fewest edges away from one, as far as the limits allow.
func nearest(neighbours map[string][]string, centre string) map[string]bool {
	taken, edges := map[string]bool{}, 0
	for queue := []string{centre}; len(queue) > 0 && len(taken) < maxDrawnSteps; queue = queue[1:] {
		others, known := neighbours[queue[0]]
		if !known || taken[queue[0]] {
			continue
		}
		for _, id := range others {
			if taken[id] {
				edges++
			}
		}
		if edges > maxDrawnEdges {
			break
		}
		taken[queue[0]], queue = true, append(queue, others...)
	}
	return taken
}
