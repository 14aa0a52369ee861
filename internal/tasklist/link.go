package tasklist

import (
	"cmp"
	"maps"
	"slices"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/task"
)

// Link returns the lists to run, one for each of lists and in their order. lists holds all the lists of a dispatcher,
// each as it was last parsed, and previous is what Link returned last time, or what was saved of that. Lists are told
// apart by Source. One that is not loaded yet is List{Source: source, Partial: true}; Parse returns such a list with
// its error. No argument is changed, and the time taken is linear in their size. A list with nothing rejected
// shares its Tasks with its argument.
//
// Link adds the faults that no list can know alone: an ID in two lists, a child or an upstream task that is unknown or a
// broadcast, cycles, a step that could never line up with what it waits for, and a limit over two services. Of the
// tasks in such a fault it rejects those whose edit made it. Then it does what Keep does, so that each
// rejected entry has its last good definition. A duplicated ID keeps it in the list that had it before, and only that
// list can disable it. A list that is unusable, or has a fault under "alerts", keeps the Alerts that it had.
//
// In the result no ID is in the Tasks of two lists, no child is a broadcast, and there is no cycle. A child may still
// be missing: it may never have had a good definition, or a kept parent may name one that has been removed. So may an upstream
// task, and a kept step may have any other [task.Fault] but a cycle.
func Link(lists, previous []List) []List {
	k := newLinker(slices.Clone(lists), lists)
	for i := range k.lists {
		l := &k.lists[i]
		l.Problems, l.Rejected, l.rejected = slices.Clone(l.Problems), slices.Clip(l.Rejected), maps.Clone(l.rejected)
		if l.rejected == nil {
			l.rejected = map[string]bool{}
		}
		for _, id := range l.Rejected {
			if !l.rejected[id] {
				l.rejected[id] = false // A caller may have added it.
			}
			k.claim(id, i)
		}
		for j := range l.Tasks {
			k.claim(l.Tasks[j].ID, i).fresh = &l.Tasks[j]
		}
	}
	k.recall(previous)
	k.refuseDuplicates()
	k.refuseUnknown()
	k.settleLimits()
	k.settleLinks()
	return k.result()
}

type linker struct {
	// lists become the result. Until then their Tasks are those that were parsed.
	lists []List
	nodes []*node
	index map[string]int
}

// newLinker has room for the tasks of sized.
func newLinker(lists, sized []List) *linker {
	count := 0
	for _, l := range sized {
		count += len(l.Tasks)
	}
	return &linker{lists: lists, nodes: make([]*node, 0, count), index: make(map[string]int, count)}
}

// node is one task ID.
type node struct {
	id string
	// claims are the lists that have the ID, or may have. The first one gets the task.
	claims []int
	// fresh is nil once the entry is rejected, and old is the last good definition, if any.
	fresh, old *task.Def
}

func (n *node) definition() *task.Def { return cmp.Or(n.fresh, n.old) }

func (k *linker) claim(id string, list int) *node {
	i, ok := k.index[id]
	if !ok {
		i = len(k.nodes)
		k.index[id], k.nodes = i, append(k.nodes, &node{id: id})
	}
	n := k.nodes[i]
	if !slices.Contains(n.claims, list) {
		n.claims = append(n.claims, list)
	}
	return n
}

// recall finds the last good definitions and alerts, and lets a Partial list hold on to the tasks that it had.
func (k *linker) recall(previous []List) {
	places := make(map[string]int, len(k.lists))
	for i, l := range k.lists {
		places[l.Source] = i
	}
	for _, l := range previous {
		i, ok := places[l.Source]
		if !ok {
			continue
		}
		now := &k.lists[i]
		if unusable := now.Partial && now.Checksum == ""; unusable || now.badAlerts {
			now.Alerts = cmp.Or(l.Alerts, now.Alerts)
		}
		if now.Checksum == "" {
			now.Checksum, now.StoredAt, now.TaskStoredAt, now.FormerServices = l.Checksum, l.StoredAt, l.TaskStoredAt, l.FormerServices
		}
	}
	for _, before := range consistent(previous) {
		list, listed := places[previous[before.claims[0]].Source]
		if listed && k.lists[list].Partial {
			if n := k.claim(before.id, list); n.fresh == nil {
				k.lists[list].reject(n.id, false)
			}
		}
		if i, ok := k.index[before.id]; ok {
			n := k.nodes[i]
			n.old = before.fresh
			if at := slices.Index(n.claims, list); listed && at > 0 {
				n.claims[0], n.claims[at] = n.claims[at], n.claims[0]
			}
		}
	}
}

// consistent returns the tasks of previous as fresh nodes. Lists that were saved at different times may disagree,
// so it leaves out whatever Link would not have returned.
func consistent(previous []List) []*node {
	k := newLinker(make([]List, len(previous)), previous)
	for i, l := range previous {
		k.lists[i].rejected = map[string]bool{}
		for j := range l.Tasks {
			n := k.claim(l.Tasks[j].ID, i)
			n.fresh = cmp.Or(n.fresh, &l.Tasks[j])
		}
	}
	k.checkLinks()
	return slices.DeleteFunc(k.nodes, func(n *node) bool { return n.fresh == nil })
}

func (k *linker) refuseDuplicates() {
	for _, n := range k.nodes {
		if len(n.claims) == 1 {
			continue
		}
		n.fresh = nil
		for i, list := range n.claims {
			l := &k.lists[list]
			l.reject(n.id, false)
			first, second := k.lists[n.claims[0]].entryOf(n.id), k.lists[n.claims[max(i, 1)]].entryOf(n.id)
			l.Problems = append(l.Problems, duplicateIn(l.entryOf(n.id), first, second))
		}
	}
}

func duplicateIn(own, first, second entryID) Problem {
	p := faultAt(own.line, "duplicate taskId, in %s and in %s; remove or rename one", first.place(), second.place())
	p.Source, p.TaskID = own.source, own.id
	return p
}

func (e entryID) place() *phrase.Phrase {
	if e.line == 0 {
		return phrase.New("the last good version of %s", e.source)
	}
	return phrase.New("%s:%d", e.source, e.line)
}

// refuse rejects a fresh entry for one of the linkedFields.
func (k *linker) refuse(n *node, field string, p Problem) {
	l := &k.lists[n.claims[0]]
	e := l.entryOf(n.id)
	p.Source, p.Line, p.TaskID = e.source, e.lines.of(field), n.id
	if field != "schedule" { // which is no key
		p.words = phrase.New("%s: %v", field, Cause(p))
		p.Message = p.words.Error()
	}
	l.Problems, n.fresh = append(l.Problems, p), nil
	l.reject(n.id, false)
}

func (k *linker) result() []List {
	for i := range k.lists {
		l := &k.lists[i]
		slices.SortStableFunc(l.Problems, func(a, b Problem) int {
			return cmp.Or(cmp.Compare(a.Source, b.Source), a.Line-b.Line)
		})
		if len(l.Rejected) == 0 && l.Tasks != nil {
			l.Tasks = slices.Clip(l.Tasks)
			continue
		}
		tasks := make([]task.Def, 0, len(l.Tasks))
		for _, t := range l.Tasks {
			if k.nodes[k.index[t.ID]].fresh != nil {
				tasks = append(tasks, t)
			} else {
				l.reject(t.ID, !t.Enabled)
			}
		}
		for _, id := range l.Rejected {
			if n := k.nodes[k.index[id]]; n.fresh == nil && n.old != nil && n.claims[0] == i {
				kept := *n.old
				kept.Enabled = kept.Enabled && !l.rejected[id]
				tasks = append(tasks, kept)
			}
		}
		l.Tasks = tasks
	}
	return k.lists
}
