package importer

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nacron/nacron/internal/base/limits"
)

// childItems yields each item of child_jobid, and the job that it names or nil. As in XXL-JOB, a number with a space
// beside it names none.
func (e *entry) childItems(byID map[int64]*entry, yield func(item string, child *entry)) {
	for item := range strings.SplitSeq(e.children, ",") {
		if id, err := strconv.ParseInt(item, 10, 64); err == nil {
			yield(item, byID[id])
		} else if strings.TrimSpace(item) != "" {
			yield(item, nil)
		}
	}
}

func markChildren(all []*entry, byID map[int64]*entry) {
	for _, e := range all {
		e.childItems(byID, func(_ string, child *entry) {
			if child != nil && child != e {
				child.child = true
			}
		})
	}
}

// linkChildren keeps every link that a task list can have, and notes each of the others.
func (c *conversion) linkChildren(all []*entry, byID map[int64]*entry) {
	const onPath, done = 1, 2
	state := map[*entry]int{}
	var visit func(*entry)
	visit = func(e *entry) {
		state[e] = onPath
		e.childItems(byID, func(item string, child *entry) {
			switch {
			case child == nil:
				e.note(childMissing, "child "+quote(item))
			case e.left:
				child.note(parentLeft, "its parent is "+e.mention())
			case child.left:
				e.note(childLeft, "its child is "+child.mention())
			case state[child] == onPath:
				e.note(childCycle, "it no longer starts "+child.mention())
			case slices.Contains(e.task.Children, child.task.ID):
				e.note(valueChanged, "it names "+child.mention()+" again, which now runs once")
			case len(e.task.Children) == limits.MaxChildren:
				e.note(valueChanged, fmt.Sprintf("it no longer starts %s, since %d children are the limit", child.mention(), limits.MaxChildren))
			default:
				c.link(e, child)
				if state[child] == 0 {
					visit(child)
				}
			}
		})
		if state[e] = done; e.task.Shards != 0 && len(e.task.Children) > 0 {
			e.note(childOfShards, "")
		}
	}
	// A cycle is cut where it comes back to the job by which it was entered, so those that start work go first.
	for _, first := range []func(*entry) bool{
		func(e *entry) bool { return e.running() && e.task.Scheduled() },
		func(e *entry) bool { return !e.child },
		func(*entry) bool { return true },
	} {
		for _, e := range all {
			if state[e] == 0 && first(e) {
				visit(e)
			}
		}
	}
}

func (c *conversion) link(parent, child *entry) {
	parent.task.Children = append(parent.task.Children, child.task.ID)
	if !c.wants(child) {
		parent.note(childElsewhere, "its child is "+child.mention()+" of "+quote(child.app()))
	}
	if !c.wants(parent) {
		child.note(childElsewhere, "its parent is "+parent.mention()+" of "+quote(parent.app()))
	}
}

func (e *entry) mention() string { return "job " + strconv.FormatInt(e.id, 10) }
