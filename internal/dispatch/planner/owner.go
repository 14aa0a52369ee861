package planner

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/wire"
)

// A task belongs to the list that reported it last, for as long as some dispatcher holds that list. So a file on a laptop
// does not take production's tasks over. Dispatchers say which lists they hold in the ledger itself, as the confirmation
// of a task that stands for the list, because they may share nothing else.

const (
	holdEvery = 10 * time.Second
	// heldFor is well inside the time after which runs misfire, for a task that moves to another list.
	heldFor = 30 * time.Second
	// maxRivals is how many other lists one sync asks about.
	maxRivals = 16
	// FileList begins the name of a list on disk. It gives way to one in Nacos.
	FileList = "file/"
	// fromFile begins the key of such a list in a ledger.
	fromFile = "file:"
)

// owners is what a service's ledger says of who holds which list.
type owners struct {
	holdAt time.Duration
	// rivals has when each list of another dispatcher's was last held, or none until that has been read.
	rivals map[string]int64
	// outranked has why the ledger keeps to another definition of each track's task.
	outranked map[*track]string
}

func listTask(key string) string { return "nacron:list:" + key }

// owner is the key of the list in a ledger.
func (l *list) owner() string {
	if strings.HasPrefix(l.name, FileList) {
		return fromFile + l.key
	}
	return l.key
}

func (j *job) owner() string {
	if j.def == nil {
		return j.list.owner() + wire.Removed
	}
	return j.list.owner()
}

// holdLists returns the part of a sync that says which lists this dispatcher holds, and asks about the rivals.
func (s *service) holdLists() (asks []wire.TaskSync) {
	if s.p.now < s.owners.holdAt || !s.known {
		return nil
	}
	s.owners.holdAt = s.p.now + holdEvery
	held, rivals := map[*list]bool{}, map[string]int64{}
	for t := range s.tracks {
		if held[t.job.list] = held[t.job.list] || t.cast == nil; t.rival() != "" {
			rivals[t.rival()] = none
			if at, read := s.owners.rivals[t.rival()]; read {
				rivals[t.rival()] = at
			}
		}
	}
	s.owners.rivals = rivals
	for _, l := range s.p.lists {
		if held[l] {
			asks = append(asks, wire.TaskSync{TaskID: listTask(l.owner()),
				Report: &wire.Report{Definition: off, Periods: []wire.Period{{ConfirmedAt: s.instant(s.p.now)}}}})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(rivals))[:min(len(rivals), maxRivals)] {
		asks = append(asks, wire.TaskSync{TaskID: listTask(key)})
	}
	return asks
}

// learnRivals takes in the answers to those.
func (s *service) learnRivals(states []wire.TaskState, now int64) {
	for key, before := range s.owners.rivals {
		if i := slices.IndexFunc(states, func(x wire.TaskState) bool { return x.TaskID == listTask(key) }); i >= 0 {
			if s.owners.rivals[key] = states[i].ConfirmedAt; now-states[i].ConfirmedAt > heldFor.Milliseconds() {
				s.owners.rivals[key] = 0
			}
			if before == none || s.owners.rivals[key] == 0 {
				s.touchAll()
			}
		}
	}
}

// rival returns the list that the ledger has the task from, if that still has it and is not this dispatcher's.
func (t *track) rival() string {
	if t.state == nil || strings.HasSuffix(t.state.List, wire.Removed) || slices.ContainsFunc(t.p.lists, func(l *list) bool { return l.owner() == t.state.List }) {
		return ""
	}
	return t.state.List
}

// contest takes the task from a rival if that is in order. It never leaves the track in agreement with the ledger.
func (t *track) contest(rival string) {
	heldAt, asked := t.svc.owners.rivals[rival]
	precedes := strings.HasPrefix(rival, fromFile) && !strings.HasPrefix(t.job.list.owner(), fromFile)
	switch {
	case t.job.def == nil:
		t.end()
	case (precedes || (asked && heldAt == 0)) && t.p.now-t.job.confirmedAt() < listFreshFor:
		t.intent.edit().report = t.svc.known
		t.ask(t.p.now)
	case !asked:
		t.svc.owners.rivals[rival], t.svc.owners.holdAt = none, t.p.now
		t.ask(t.p.now)
	default:
		if heldAt != none && heldAt != 0 {
			t.outrank("another dispatcher runs it from another list, and that is still held")
		}
		t.ask(t.askedAt + holdEvery/2)
	}
}

// outrank notes why this dispatcher does not fire the task.
func (t *track) outrank(why string) {
	if t.svc.owners.outranked[t] != why {
		t.svc.owners.outranked[t] = why
		t.p.notice(slog.LevelError, "outranked "+t.svc.name+why, "this dispatcher does not fire the task", "taskId", t.job.id, "service", t.svc.name, "reason", why)
	}
}

// outrankedNews is empty if the ledger has this dispatcher's definition of every task.
func (s *service) outrankedNews() string {
	var first *track
	for t := range s.owners.outranked {
		if first == nil || t.job.id < first.job.id {
			first = t
		}
	}
	switch n := len(s.owners.outranked); n {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("this dispatcher does not fire %s: %s", first.job.id, s.owners.outranked[first])
	default:
		return fmt.Sprintf("this dispatcher does not fire %d tasks, such as %s: %s", n, first.job.id, s.owners.outranked[first])
	}
}
