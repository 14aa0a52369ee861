package book

import (
	"cmp"
	"slices"

	"github.com/nacron/nacron/pkg/protocol"
)

// Sync makes the writes of one task's part of a sync request.
type Sync protocol.TaskSync

// Writes reports whether there is anything to apply.
func (s *Sync) Writes() bool { return s.Report != nil || s.Position != nil }

// Task implements [Op].
func (s *Sync) Task() string { return s.TaskID }

// Reads implements [Op].
func (s *Sync) Reads(Task) []Range {
	var ranges []Range
	if s.Skip != nil {
		ranges = append(ranges, Range{From: s.Skip.From, Through: s.Skip.Through, First: true})
	}
	for _, instant := range s.Cancel {
		ranges = append(ranges, at(instant))
	}
	return ranges
}

// Apply implements [Op].
func (s *Sync) Apply(b *Book, m Moment) {
	if s.Position != nil && b.advance(*s.Position, m) {
		for _, instant := range s.Cancel {
			for _, a := range b.unfinished(Key{Time: instant}) {
				if !a.live(m) {
					b.cancel(a, protocol.ReasonDisabled, m)
				}
			}
		}
		if s.Skip != nil {
			b.skip(*s.Skip, m)
		}
	}
	if s.Report != nil {
		b.report(*s.Report, m)
	}
}

// advance takes over a dispatcher's position, and reports whether that is of the current revision.
func (b *Book) advance(p protocol.Position, m Moment) bool {
	t := &b.Task
	if t.Revision == 0 || p.Revision != t.Revision {
		return false
	}
	t.ConfirmedAt = max(t.ConfirmedAt, min(p.ConfirmedAt, m.Now))
	if len(t.Periods) > 0 {
		t.Settled = max(t.Settled, min(p.Settled, m.Now))
		t.Reached = max(t.Reached, t.Settled, min(p.Reached, m.Now))
	}
	t.dropSettled()
	return true
}

func (b *Book) skip(s protocol.Skip, m Moment) {
	t := &b.Task
	if s.Undelivered && s.From <= t.Reached {
		return
	}
	through := min(s.Through, m.Now)
	reached := through
	stopAt := func(first Key, last int64) {
		if first.Part == "" && last >= s.From && first.Time <= through {
			through, reached = first.Time-1, last
		}
	}
	for _, a := range b.Attempts {
		stopAt(a.Key, a.Time)
	}
	for _, o := range b.Outcomes {
		stopAt(o.Key, o.Through)
	}
	t.Reached = max(t.Reached, reached)
	if from := max(s.From, m.PrunedBefore); from <= through {
		b.decide(Outcome{Key: Key{Time: from}, Through: through, ShardTotal: 1, Outcome: protocol.Skipped, Reason: s.Reason,
			BatchID: protocol.BatchID{TaskID: b.TaskID, TriggerTime: from}.String()}, m)
		t.SkippedThrough = max(t.SkippedThrough, through)
		t.revise(m)
	}
}

// revise counts by the clock, so that a ledger that was emptied does not repeat a revision.
func (t *Task) revise(m Moment) { t.Revision = max(t.Revision+1, m.Now) }

// Viewed returns the records that [Book.View] needs.
func (s *Sync) Viewed() []Range {
	var ranges []Range
	if s.Through > s.After {
		ranges = append(ranges, Range{From: s.After + 1, Through: s.Through})
	}
	for _, instant := range s.Runs {
		ranges = append(ranges, at(instant))
	}
	return ranges
}

// View returns the task and the scheduled runs that are loaded, in order of time.
func (b *Book) View(m Moment) protocol.TaskState {
	t := b.Task
	runs := map[int64]protocol.RunState{}
	for _, o := range b.Outcomes {
		if o.Part == "" {
			runs[o.Time] = protocol.RunState{TriggerTime: o.Time, Through: o.Through, Outcome: o.Outcome, Reason: o.Reason}
		}
	}
	for _, a := range b.Attempts {
		if _, decided := runs[a.Time]; decided || a.Part != "" || a.Number != 1 {
			continue
		}
		attempts := b.attempts(a.Key)
		last := attempts[len(attempts)-1]
		runs[a.Time] = protocol.RunState{TriggerTime: a.Time, Through: a.Time,
			StartedAt: a.StartedAt, Running: last.live(m), RetryAt: last.RetryAt, Followed: last.Followed}
	}
	state := protocol.TaskState{TaskID: b.TaskID, Revision: t.Revision, Definition: t.Definition, ConfirmedAt: t.ConfirmedAt,
		Periods: t.Periods, Settled: t.Settled, Reached: t.Reached, Latest: t.Latest}
	for _, run := range runs {
		state.Runs = append(state.Runs, run)
	}
	slices.SortFunc(state.Runs, func(x, y protocol.RunState) int { return cmp.Compare(x.TriggerTime, y.TriggerTime) })
	return state
}
