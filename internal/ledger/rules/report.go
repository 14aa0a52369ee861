package rules

import (
	"slices"

	"github.com/nacron/nacron/internal/wire"
)

// maxPeriods bounds a task's row. Periods go as they are settled, so only a task that is stuck while its schedule
// is edited this many times gets here; it then forgets the runs that its oldest schedule still owed.
const maxPeriods = 256

// report merges what a dispatcher has seen of a task into the ledger, unless the ledger's is more recent. So a dispatcher
// with an old list cannot bring an old schedule back. Any change is a new revision, which every dispatcher must read.
func (rec *Records) report(r wire.Report, m Moment) {
	t := &rec.Task
	latest := r.Periods[len(r.Periods)-1]
	confirmedAt := min(latest.ConfirmedAt, m.Now)
	if t.List == "" && t.Definition == r.Definition {
		t.List, t.StoredAt = r.List, r.StoredAt
	}
	if t.Revision != 0 && !t.yields(r, confirmedAt) {
		return
	}
	var periods []wire.Period
	if len(t.Periods) == 0 {
		periods = t.begin(r, m)
	} else {
		periods = t.extend(r, m)
	}
	periods = periods[max(0, len(periods)-maxPeriods):]
	if t.Revision == 0 || t.Definition != r.Definition || t.List != r.List || !slices.Equal(periods, t.Periods) {
		t.revise(m)
	}
	if n := len(periods); len(t.Periods) > 0 && t.Next > periods[n-1].Since && periods[n-1] != t.Periods[len(t.Periods)-1] {
		t.Next = 0 // it was set by a schedule that has ended before it
	}
	t.Periods, t.Definition, t.ConfirmedAt = periods, r.Definition, max(t.ConfirmedAt, confirmedAt)
	t.List, t.StoredAt = r.List, r.StoredAt
	if latest.Schedule != "" {
		t.Source = r.Source
	}
	t.dropSettled()
}

// takeEntry goes by the definition alone, since equal ones have equal entries, or entries that are all held. So even a
// report that has lost supplies what an earlier one lacked. One of another definition must not: timers fire while
// EntryOf is the ledger's definition, and a stale dispatcher would stop them.
func takeEntry(rec *Records, r wire.Report) {
	if r.Entry != nil && r.Definition == rec.Task.Definition {
		rec.Task.EntryOf, rec.Reported = r.Definition, r.Entry
	}
}

// yields goes by the versions where it can: a Nacos node that has lost its database goes on confirming an old one.
func (t *Task) yields(r wire.Report, confirmedAt int64) bool {
	switch {
	case r.Over != "" && r.Over == t.List:
		return true
	case r.StoredAt != 0 && t.StoredAt != 0 && r.StoredAt != t.StoredAt && wire.SameList(r.List, t.List):
		return r.StoredAt > t.StoredAt
	}
	return confirmedAt > t.ConfirmedAt
}

// dropSettled forgets the periods that owe no more runs. A task that is off keeps its source until then, so that a
// dispatcher which starts later finds it and settles the rest.
func (t *Task) dropSettled() {
	for len(t.Periods) > 1 && t.Periods[1].Since <= t.Settled {
		t.Periods = t.Periods[1:]
	}
	if len(t.Periods) == 1 && t.Periods[0].Schedule == "" {
		t.Source = ""
	}
}

// begin returns the periods of a task that has never had a schedule here. It owes nothing from before the first.
func (t *Task) begin(r wire.Report, m Moment) []wire.Period {
	var periods []wire.Period
	for _, p := range r.Periods {
		since := min(p.Since, m.Now)
		if len(periods) == 0 {
			if p.Schedule == "" {
				continue
			}
			if r.StartAt > 0 && p.Schedule == r.Periods[len(r.Periods)-1].Schedule {
				since = min(since, r.StartAt-1)
			}
			t.Settled, t.Reached = since, since
		}
		periods = follow(periods, wire.Period{Schedule: p.Schedule, Since: since})
	}
	return periods
}

// extend returns the ledger's periods, as far as they are certain, and the report's from there on. What a dispatcher has
// reached is never rewritten, or an edit that is heard of late would owe runs in the past, or drop those that were owed.
func (t *Task) extend(r wire.Report, m Moment) []wire.Period {
	current := t.Periods[len(t.Periods)-1]
	certain := max(t.ConfirmedAt, t.Reached, current.Since)
	periods := slices.Clone(t.Periods)
	watched := false
	for i, p := range r.Periods {
		outdated := p.ConfirmedAt <= t.ConfirmedAt && i < len(r.Periods)-1
		if outdated && p.Schedule != current.Schedule {
			continue
		}
		if !watched && p.Schedule != current.Schedule && current.Schedule != "" {
			periods = follow(periods, wire.Period{Schedule: current.Schedule, Since: certain, Lapsed: true})
		}
		watched = true
		periods = follow(periods, wire.Period{Schedule: p.Schedule, Since: max(certain, min(p.Since, m.Now))})
	}
	return periods
}

// follow appends p, leaving out periods that are empty or that only continue the one before.
func follow(periods []wire.Period, p wire.Period) []wire.Period {
	if n := len(periods); n > 0 && periods[n-1].Since >= p.Since {
		p.Since, periods = periods[n-1].Since, periods[:n-1]
	}
	if n := len(periods); n > 0 && periods[n-1].Schedule == p.Schedule && periods[n-1].Lapsed == p.Lapsed {
		return periods
	}
	return append(periods, p)
}
