package rules

import (
	"slices"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Sync makes the writes of one task's part of a sync request.
type Sync wire.TaskSync

// Writes reports whether there is anything to apply.
func (s *Sync) Writes() bool {
	return s.Report != nil || s.Position != nil || len(s.Requests)+len(s.Done) > 0
}

// Task implements [Op].
func (s *Sync) Task() string { return s.TaskID }

// Reads implements [Op].
func (s *Sync) Reads(t Task) []Range {
	ranges := append(s.retried(), t.vouched(s.Position)...)
	if s.Skip != nil {
		ranges = append(ranges, Range{From: s.Skip.From, Through: s.Skip.Through, First: true})
	}
	for _, instant := range s.Cancel {
		ranges = append(ranges, Key{Time: instant}.Range())
	}
	for _, w := range s.Withdraw {
		ranges = append(ranges, Key{Time: w.TriggerTime, Part: w.Part}.Range())
	}
	for _, k := range s.Done {
		ranges = append(ranges, Key{Time: k.TriggerTime, Part: k.Part}.Range())
	}
	if s.Pace != nil {
		ranges = append(ranges, Key{Time: t.Next}.Range())
	}
	return ranges
}

// Parts implements [Requester].
func (s *Sync) Parts() []string {
	var parts []string
	for _, r := range s.Requests {
		parts = append(append(parts, r.Part), retryParts(original(r).Part)...)
	}
	for _, w := range s.Withdraw {
		parts = append(parts, retryParts(w.Part)...)
	}
	return parts
}

// Apply implements [Op].
func (s *Sync) Apply(b *Book, m Moment) {
	if s.Position != nil && b.advance(*s.Position, m) {
		for _, instant := range s.Cancel {
			b.halt(b.run(Key{Time: instant}), m)
		}
		for _, w := range s.Withdraw {
			b.withdraw(w, m)
		}
		if s.Pace != nil {
			b.pace(*s.Pace, m)
		}
		if s.Skip != nil {
			b.skip(*s.Skip, m)
		}
	}
	current := s.IfRevision == nil || *s.IfRevision == b.Task.Revision
	for _, r := range s.Requests {
		if current {
			b.request(r, m)
		}
	}
	for _, k := range s.Done {
		b.dequeue(k, m)
	}
	if s.Report != nil && current {
		b.report(*s.Report, m)
	}
}

// advance takes over a dispatcher's position, and reports whether that is of the current revision.
func (b *Book) advance(p protocol.Position, m Moment) bool {
	t := &b.Task
	if t.Revision == 0 || p.Revision != t.Revision {
		return false
	}
	if b.wentBack(p, m) {
		t.revise(m) // so every dispatcher drops what it remembers of the task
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

// vouched returns the runs that must have ended if the ledger still has all that a position's dispatcher has seen.
func (t Task) vouched(p *protocol.Position) (runs []Range) {
	if p != nil && p.Ended > t.Settled {
		runs = append(runs, Key{Time: p.Ended}.Range())
	}
	if p != nil && p.Next != 0 && p.Next != t.Next {
		runs = append(runs, Key{Time: p.Next}.Range())
	}
	return runs
}

// wentBack reports whether the dispatcher has seen more than the ledger has, as after a failover to a replica that lags.
// Its position would then settle runs that are gone. Commits are lost from the last one back, so one outcome tells.
func (b *Book) wentBack(p protocol.Position, m Moment) bool {
	return p.Seen > b.Task.Settled || p.Latest > b.Task.Latest || slices.ContainsFunc(b.Task.vouched(&p), func(r Range) bool {
		o, _ := b.run(Key{Time: r.From}).overall()
		return o == nil && r.From >= m.PrunedBefore
	})
}

func (b *Book) skip(s wire.Skip, m Moment) {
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
		b.skipRun(Key{Time: from}, through, s.Reason, m)
		t.SkippedThrough = max(t.SkippedThrough, through)
		t.revise(m)
	}
}

// pace moves a fixed-delay schedule on to its next instant.
func (b *Book) pace(p wire.Pace, m Moment) {
	t := &b.Task
	if len(t.Periods) == 0 || b.paced {
		return
	}
	r := b.run(Key{Time: t.Next})
	earliest := m.Now
	switch o, finishedAt := r.overall(); {
	case o != nil:
		t.Ended, earliest = finishedAt, t.Next+1
	case t.Next >= m.PrunedBefore && (r.total > 0 || t.Next > t.Settled):
		return
	}
	t.Next = max(t.Ended+p.DelayMs, earliest, p.NotBefore, t.Settled+1, t.Periods[len(t.Periods)-1].Since+1)
	b.paced = true
}

// revise counts by the clock, so that a ledger that was emptied does not repeat a revision.
func (t *Task) revise(m Moment) { t.Revision = max(t.Revision+1, m.Now) }
