package planner

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// maxDone bounds the pending entries that one sync says are done.
const maxDone = 100

// view is what the ledger last said of a task. It is only a cache: a write that rests on it carries its revision, and
// the ledger refuses one that is out of date.
type view struct {
	// state is nil before the ledger's first word.
	state *ledgerState
	// askedAt is when that word was asked for.
	askedAt time.Duration
	line    timeline
	pending lazy[pending]
}

// ledgerState is the part of a [wire.TaskState] that is kept for every task.
type ledgerState struct {
	Definition, List                                                string
	Revision, ConfirmedAt, StoredAt, Settled, Reached, Latest, Next int64
	// lacksEntry is also set if the executor that answered could not tell. stale says that the ledger has moved on since.
	lacksEntry, stale bool
}

// pending is what is known of the entries that the ledger keeps besides the schedule: runs that were requested, and runs
// whose children have yet to be. Dispatchers find them by polling, so they outlive the one that caused them.
type pending struct {
	// unread: the ledger may have had more since markedAt. left is how many entries it showed last.
	unread   bool
	markedAt time.Duration
	left     int
	// done are the entries that the ledger is to forget.
	done []wire.PendingKey
}

func (v *view) learn(j *job, s wire.TaskState, timers bool, askedAt time.Duration) {
	if s.Definition == j.definition {
		s.Definition = j.definition // one copy of the text
	}
	if s.List == j.list.key {
		s.List = j.list.key
	}
	v.state = &ledgerState{s.Definition, s.List, s.Revision, s.ConfirmedAt, s.StoredAt, s.Settled, s.Reached, s.Latest, s.Next, s.NoEntry || !timers, false}
	v.askedAt = askedAt
	for i := range v.line {
		v.line[i].pace = s.Next
	}
}

// delivered takes in the position of a trigger that the ledger has accepted.
func (v *view) delivered(p *protocol.Position) {
	if p != nil && p.Revision == v.state.Revision {
		v.state.Reached = max(v.state.Reached, cmp.Or(p.DueThrough, p.Reached))
	}
}

// rival returns the list that the ledger has the task from, if that still has it and is none of this dispatcher's.
func (v *view) rival(own []*list) string {
	if v.state == nil || strings.HasSuffix(v.state.List, wire.Removed) || slices.ContainsFunc(own, func(l *list) bool { return l.owner() == v.state.List }) {
		return ""
	}
	return v.state.List
}

// movedFrom says that the ledger has the task on another service. Nobody may ever look for a request here again.
func (v *view) movedFrom(service string) bool {
	p := v.line.current()
	return p != nil && p.text != "" && p.service != service
}

func (v *view) hasPending() bool { return v.pending.get().unread || v.pending.get().left > 0 }

// readPending has the task's pending entries read.
func (v *view) readPending(a *assignment) {
	p := v.pending.edit()
	p.unread, p.markedAt = true, a.now
	a.touch()
}

func (v *view) markDone(k wire.PendingKey) {
	if p := v.pending.edit(); !slices.Contains(p.done, k) {
		p.done = append(p.done, k)
	}
}

// tellPeriods tells of the ledger's periods that have ended. reported says that this very sync may have ended one, and
// so that nothing has come between the view and them.
func (v *view) tellPeriods(a *assignment, periods []wire.Period, reported bool) {
	if len(periods) == 0 || (!reported && a.rank != 0) {
		return
	}
	if reported && v.state != nil && v.state.Revision != 0 && len(v.line) == 0 { // a ledger keeps no period until it is first enabled
		a.noteSpan(wire.Span{State: wire.SpanOff, From: v.state.Revision, Until: periods[0].Since})
	}
	for i, p := range periods[:len(periods)-1] {
		a.noteSpan(SpanOf(p, periods[i+1].Since))
	}
}
