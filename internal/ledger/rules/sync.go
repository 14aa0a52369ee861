package rules

import (
	"cmp"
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
		if twin := wire.Twin(r.Part); twin != "" {
			parts = append(parts, twin)
		}
	}
	for _, w := range s.Withdraw {
		parts = append(parts, retryParts(w.Part)...)
	}
	return parts
}

// Apply skips, cancels and paces only for a position of the current revision. A dispatcher that was frozen through an
// edit would otherwise give up runs by a schedule that is no longer in force.
func (s *Sync) Apply(rec *Records, m Moment) {
	if s.Position != nil && rec.advance(*s.Position, m) {
		for _, instant := range s.Cancel {
			rec.halt(rec.run(Key{Time: instant}), m)
		}
		for _, w := range s.Withdraw {
			rec.withdraw(w, m)
		}
		if s.Pace != nil {
			rec.pace(*s.Pace, m)
		}
		if s.Skip != nil {
			rec.skip(*s.Skip, cmp.Or(s.Position.DueThrough, m.Now), m)
		}
	}
	current := s.IfRevision == nil || *s.IfRevision == rec.Task.Revision
	for _, r := range s.Requests {
		if current {
			rec.request(r, m)
		}
	}
	for _, k := range s.Done {
		rec.dequeue(k, m)
	}
	if s.Report != nil && current {
		rec.report(*s.Report, m)
		takeEntry(rec, *s.Report)
	}
}

// advance takes over a dispatcher's position, and reports whether that is of the current revision. A position only
// moves forward, and never past what is due, so a late or fast dispatcher neither reopens nor settles a run.
func (rec *Records) advance(p protocol.Position, m Moment) bool {
	t := &rec.Task
	if t.Revision == 0 || p.Revision != t.Revision {
		return false
	}
	if rec.wentBack(p, m) {
		t.revise(m) // so every dispatcher drops what it remembers of the task
		return false
	}
	t.ConfirmedAt = max(t.ConfirmedAt, min(p.ConfirmedAt, m.Now))
	if len(t.Periods) > 0 {
		t.Settled = max(t.Settled, min(p.Settled, m.Now))
		t.Reached = max(t.Reached, t.Settled, reachedBy(p, m))
		t.takeDeferral(p)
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
func (rec *Records) wentBack(p protocol.Position, m Moment) bool {
	return p.Seen > rec.Task.Settled || p.Latest > rec.Task.Latest || slices.ContainsFunc(rec.Task.vouched(&p), func(r Range) bool {
		o, _ := rec.run(Key{Time: r.From}).overall()
		return o == nil && r.From >= m.PrunedBefore
	})
}

// skip records a stretch of instants as skipped. It ends before the first run that has a record: another dispatcher may
// have started that one meanwhile, and it would have two outcomes. The stores' reads rely on this too.
func (rec *Records) skip(s wire.Skip, dueThrough int64, m Moment) {
	t := &rec.Task
	if s.Undelivered && s.From <= t.Reached {
		return
	}
	through := min(s.Through, dueThrough)
	reached := through
	stopAt := func(first Key, last int64) {
		if first.Part == "" && last >= s.From && first.Time <= through {
			through, reached = first.Time-1, last
		}
	}
	for _, a := range rec.Attempts {
		stopAt(a.Key, a.Time)
	}
	for _, o := range rec.Outcomes {
		stopAt(o.Key, o.Through)
	}
	t.Reached = max(t.Reached, reached)
	if from := max(s.From, m.PrunedBefore); from <= through {
		rec.skipRun(Key{Time: from}, through, s.Reason, m).Error = string(s.Cause)
		t.SkippedThrough = max(t.SkippedThrough, through)
		t.revise(m)
	}
}

// pace moves a fixed-delay schedule on to its next instant, once the run at the last has ended. The ledger does it, since
// two dispatchers that each worked the instant out would start two runs.
func (rec *Records) pace(p wire.Pace, m Moment) {
	t := &rec.Task
	if len(t.Periods) == 0 || rec.paced {
		return
	}
	r := rec.run(Key{Time: t.Next})
	earliest := m.Now
	switch o, finishedAt := r.overall(); {
	case o != nil:
		t.Ended, earliest = finishedAt, t.Next+1
	case t.Next >= m.PrunedBefore && (r.total > 0 || t.Next > t.Settled):
		return
	}
	t.Next = max(t.Ended+p.DelayMs, earliest, p.NotBefore, t.Settled+1, t.Periods[len(t.Periods)-1].Since+1)
	rec.paced = true
}

// revise counts by the clock, so that a ledger that was emptied does not repeat a revision.
func (t *Task) revise(m Moment) { t.Revision = max(t.Revision+1, m.Now) }

// Noted is a [Sync] that notes the outcomes which it records. They hold once the store has committed it.
type Noted struct {
	*Sync
	Decided []wire.Decision
}

// Apply implements [Op].
func (n *Noted) Apply(rec *Records, m Moment) {
	earlier := len(rec.Decided)
	n.Sync.Apply(rec, m)
	n.Decided = nil
	for _, o := range rec.Decided[earlier:] {
		if o.Outcome != protocol.Succeeded { // a retry takes over the shards that had
			n.Decided = append(n.Decided, wire.Decision{From: o.Time, Through: o.Through, Outcome: o.Outcome, Reason: o.Reason})
		}
	}
}
