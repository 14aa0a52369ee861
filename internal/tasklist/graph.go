package tasklist

import "slices"

// graph holds the children of each task, by number. Its methods do not recurse, since a chain may be as long as a list.
type graph [][]int

// components gives two tasks the same number if each leads to the other. It is Kosaraju's algorithm.
func (g graph) components() []int {
	parents := make(graph, len(g))
	for parent, children := range g {
		for _, child := range children {
			parents[child] = append(parents[child], parent)
		}
	}
	components := make([]int, len(g))
	var stack []int
	for number, root := range slices.Backward(g.postorder()) {
		for stack = append(stack, root); len(stack) > 0; {
			top := stack[len(stack)-1]
			if stack = stack[:len(stack)-1]; components[top] == 0 {
				components[top], stack = number+1, append(stack, parents[top]...)
			}
		}
	}
	return components
}

func (g graph) postorder() []int {
	order, seen, done := make([]int, 0, len(g)), make([]bool, len(g)), make([]int, len(g))
	var stack []int
	visit := func(n int) {
		if !seen[n] {
			seen[n], stack = true, append(stack, n)
		}
	}
	for root := range g {
		for visit(root); len(stack) > 0; {
			if top := stack[len(stack)-1]; done[top] < len(g[top]) {
				done[top]++
				visit(g[top][done[top]-1])
			} else {
				order, stack = append(order, top), stack[:len(stack)-1]
			}
		}
	}
	return order
}

// cycleThrough returns a shortest cycle that starts with parent and child, which are in one component.
func (g graph) cycleThrough(parent, child int, components []int) []int {
	from := map[int]int{child: parent}
	for queue := []int{child}; queue[0] != parent; queue = queue[1:] {
		for _, next := range g[queue[0]] {
			if _, seen := from[next]; !seen && components[next] == components[parent] {
				from[next], queue = queue[0], append(queue, next)
			}
		}
	}
	var path []int
	for n := from[parent]; n != parent; n = from[n] {
		path = append(path, n)
	}
	path = append(path, parent)
	slices.Reverse(path)
	return path
}
