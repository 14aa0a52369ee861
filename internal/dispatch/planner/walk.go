package planner

import (
	"slices"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
)

// walk moves the cursor over the instants that are due, and opens a run for each that the ledger does not have.
func (t *track) walk() {
	for t.intent.get().skip == nil {
		next, period := t.line.next(t.cursor)
		if next > t.horizon() {
			next = none
		}
		if len(t.ahead) > 0 && t.ahead[0].TriggerTime <= next {
			t.pass(next)
			continue
		}
		switch unread := min(next, t.state.Latest, t.horizon()); {
		case max(t.read, t.cursor) < unread:
			t.ask(t.svc.when(unread))
		case next == none:
			t.conclude()
			t.pace()
		case !t.due(t.svc.when(next) + t.delay()):
		case t.svc.level == Full && t.delay() > 0 && (next > t.read || t.askedAt < t.svc.when(next)+t.delay()):
			t.ask(t.p.now)
		case t.excuse(next, period):
			if t.svc.level == Minimal && t.cursor >= next {
				continue
			}
		case t.mayOpen(next):
			if t.overruns++; len(t.open) == 0 {
				t.overruns = 0
			}
			r := &run{time: next}
			t.cursor, t.open = next, append(t.open, r)
			t.tend(r)
			continue
		default:
			t.hurry(next)
		}
		return
	}
}

// pass moves the cursor over the first record that was read ahead. next is the first instant after the cursor.
func (t *track) pass(next int64) {
	record := t.ahead[0]
	t.ahead = t.ahead[1:]
	if record.Through <= t.cursor {
		return
	}
	t.cursor = record.Through
	if record.Outcome != "" {
		t.sawEndAt(record.Through)
	} else if record.Followed || record.TriggerTime == next {
		r := &run{time: record.TriggerTime}
		t.open = append(t.open, r)
		t.observe(r, &record, t.askedAt)
		t.tend(r)
	}
}

// mayOpen applies the order that the overlap policy calls for. The ledger applies the policy itself.
func (t *track) mayOpen(next int64) bool {
	unstarted := 0
	for _, r := range t.open {
		if r.startedAt == 0 && (!r.flying() || t.svc.level == Full) {
			unstarted++
		}
	}
	switch {
	case len(t.requested) > 0 && t.overlapOf(t.requested[0]) == task.OverlapQueue && t.turnOf(t.requested[0]) < next:
		return false // or a task that is never idle would starve its requests
	case len(t.open) == 0:
		return true
	case len(t.open) >= maxOpen:
		return false
	case t.svc.level == Minimal || t.def.Overlap == task.OverlapAllow:
		return unstarted < maxUnstarted
	case t.def.Overlap == task.OverlapQueue:
		return false
	}
	// Skip and replace act on a run that has started. Sent any sooner, this run could overtake that one.
	previous := t.open[len(t.open)-1]
	if unstarted > 0 {
		if i := slices.IndexFunc(previous.shards, func(s *shard) bool { return s.flight != nil }); i >= 0 {
			t.ask(max(t.askedAt, previous.shards[i].flight.sentAt) + 200*time.Millisecond)
		}
		return false
	}
	// A late run gets the period that it would have had, so that catching up is not taken for overlap. After two
	// in a row have used theirs up it is overlap, and giving more would keep the task late for ever.
	successor, _ := t.line.next(previous.time)
	return t.overruns >= 2 || t.due(t.svc.when(previous.startedAt+successor-previous.time))
}

// pace has the ledger set a fixed-delay schedule's next instant, once the run at the last one has its outcome.
func (t *track) pace() {
	if t.horizon() != none || len(t.open) > 0 || len(t.line) == 0 {
		return
	}
	if p := t.line[len(t.line)-1]; p.delay > 0 && p.pace <= max(t.cursor, p.since) {
		t.cursor, t.intent.edit().pace = max(t.cursor, p.since), &wire.Pace{DelayMs: p.delay, NotBefore: p.startAt}
		t.ask(t.p.now)
	}
}
