package task

import (
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/base/phrase"
)

// Fault says why a task's After cannot be followed, and what to write instead.
type Fault struct {
	TaskID string
	Kind   FaultKind
	// Upstream are the IDs in After that the fault is about.
	Upstream []string
	words    *phrase.Phrase
}

// FaultKind sorts the faults of a graph.
type FaultKind int

// The kinds of fault.
const (
	FaultUnknown   FaultKind = iota + 1 // an upstream task is in no list
	FaultCycle                          // the task waits for itself
	FaultBroadcast                      // an upstream task is a broadcast
	FaultChild                          // an upstream task also has it as a child
	FaultInstants                       // its runs could never line up with those that it waits for
	FaultInherited                      // the fault of an upstream task hides that task's instants
)

// Error returns the English.
func (f *Fault) Error() string { return f.words.Error() }

// Phrase makes a fault a [phrase.Carrier].
func (f *Fault) Phrase() *phrase.Phrase { return f.words }

func (s *step) refuse(kind FaultKind, words *phrase.Phrase, upstream ...string) *Fault {
	s.fault = &Fault{TaskID: s.ID, Kind: kind, Upstream: upstream, words: words}
	return s.fault
}

// MostNamedInCycle is how many of a cycle's tasks a message names.
const MostNamedInCycle = 10

// CycleText names a cycle of length tasks by the first of them, each of which leads to the next.
func CycleText(first []string, length int) *phrase.Phrase {
	if length > len(first) {
		return phrase.New("%s -> (%d more) -> %s", strings.Join(first, " -> "), length-len(first), first[0])
	}
	return phrase.New("%s -> %s", strings.Join(first, " -> "), first[0])
}

// markCycle is given steps that each wait for the next, and the last for the first. It stops at one that has its fault
// already, or many cycles over one long chain would take quadratic time.
func markCycle(cycle []*step) {
	var names []string
	for i := len(cycle) - 1; i >= 0 && len(names) < MostNamedInCycle; i-- {
		names = append(names, cycle[i].ID)
	}
	words := phrase.New("they make a cycle, %v; remove one of its links", CycleText(names, len(cycle)))
	for i := len(cycle) - 1; i >= 0 && cycle[i].fault == nil; i-- {
		_ = cycle[i].refuse(FaultCycle, words, cycle[(i+1)%len(cycle)].ID)
	}
}

// settle finds a step's source and its fault. Those of its upstream tasks are known, unless it is in a cycle.
func (g *Graph) settle(s *step) *Fault {
	if s.Scheduled() || len(s.After) == 0 {
		s.source = s.Def
	}
	if s.fault != nil || len(s.After) == 0 {
		return s.fault
	}
	for _, id := range s.After {
		switch up := g.steps[id]; {
		case up == nil:
			return s.refuse(FaultUnknown, phrase.New("%q is in no task list, or has not yet had an entry without a fault", id), id)
		case up.Mode == ModeBroadcast:
			return s.refuse(FaultBroadcast, phrase.New("%q has mode broadcast, so its runs have no outcome to wait for; remove it here, or remove its mode", id), id)
		case slices.Contains(up.Children, s.ID):
			return s.refuse(FaultChild, phrase.New("%q also has this task among its children, which would run it twice; remove it from those children", id), id)
		}
	}
	for _, id := range s.After {
		if g.steps[id].source == nil {
			return s.refuse(FaultInherited, phrase.New("%q has no instants until the fault in what it waits for is mended", id), id)
		}
	}
	if s.Scheduled() {
		return g.settleScheduled(s)
	}
	return g.settleJoin(s)
}

// settleScheduled checks that each upstream task has a latest instant that its schedule alone can tell.
func (g *Graph) settleScheduled(s *step) *Fault {
	for _, id := range s.After {
		switch source := g.steps[id].source; {
		case source.FixedDelay != 0:
			return s.refuse(FaultInstants, misplacedDelay(source), id)
		case !source.Scheduled():
			return s.refuse(FaultInstants, phrase.New("%q has no schedule, so it has no run for this task's schedule to wait for; "+
				"move the schedule to %q", id, source.ID), id)
		}
	}
	return nil
}

// settleJoin gives a step without a schedule the one source of its upstream tasks.
func (g *Graph) settleJoin(s *step) *Fault {
	via := s.After[0]
	source := g.steps[via].source
	for _, id := range s.After[1:] {
		switch other := g.steps[id].source; {
		case other == source:
		case source.FixedDelay != 0:
			return s.refuse(FaultInstants, misplacedDelay(source), via, id)
		case other.FixedDelay != 0:
			return s.refuse(FaultInstants, misplacedDelay(other), via, id)
		case !source.Scheduled() || !other.Scheduled():
			bare, rest := source, other
			if source.Scheduled() {
				bare, rest = other, source
			}
			return s.refuse(FaultInstants, phrase.New("%q and %q never run for the same instant, since %q has no schedule; "+
				"give it \"after: [%s]\", or give both the same schedule", via, id, bare.ID, rest.ID), via, id)
		case !SameInstants(source.Task(), other.Task()):
			return s.refuse(FaultInstants, phrase.New("%q and %q have different schedules, so this task cannot take its instants from them; "+
				"give it a cron of its own, and each run then waits for the latest run of each", via, id), via, id)
		case other.ID < source.ID:
			via, source = id, other
		}
	}
	s.source = source
	return nil
}

func misplacedDelay(t *Def) *phrase.Phrase {
	return phrase.New("%q has a fixedDelay, so only tasks that have no schedule and follow from it alone can wait for it; "+
		"give it \"every\" or a cron instead", t.ID)
}
