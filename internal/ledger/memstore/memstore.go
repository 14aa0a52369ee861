// Package memstore is a ledger in memory, for the simulation. It applies the rules of package rules to just the records
// that they ask for, as the real one does, and passes the same contract test. It reads no clock.
package memstore

import (
	"cmp"
	"maps"
	"slices"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Ledger is one environment's tables.
type Ledger struct {
	ID string
	// Tasks has all the records of each task.
	Tasks map[string]*rules.Records
	// Leases holds the end of each executor's lease.
	Leases map[string]int64
	// Evicted, if set, is told of each attempt whose connection a real ledger would end.
	Evicted func(rules.Attempt)
}

// New returns an empty ledger.
func New() *Ledger { return &Ledger{Tasks: map[string]*rules.Records{}, Leases: map[string]int64{}} }

// Copy returns the ledger as a replica or a snapshot has it.
func (l *Ledger) Copy() *Ledger {
	c := &Ledger{ID: l.ID, Tasks: map[string]*rules.Records{}, Leases: maps.Clone(l.Leases), Evicted: l.Evicted}
	for id, rec := range l.Tasks { // a record is replaced, and never changed
		c.Tasks[id] = &rules.Records{TaskID: id, Task: rec.Task, Attempts: slices.Clone(rec.Attempts), Outcomes: slices.Clone(rec.Outcomes),
			Requests: slices.Clone(rec.Requests), Pending: slices.Clone(rec.Pending), Reported: rec.Reported}
	}
	return c
}

// open returns a copy of a task's row.
func (l *Ledger) open(taskID string) *rules.Records {
	return &rules.Records{TaskID: taskID, Task: l.records(taskID).Task}
}

// records returns all that the ledger has of a task, which it does not create.
func (l *Ledger) records(taskID string) *rules.Records {
	if rec := l.Tasks[taskID]; rec != nil {
		return rec
	}
	return &rules.Records{TaskID: taskID}
}

// Entry returns the entry of the task's present definition, or nil.
func (l *Ledger) Entry(taskID string) *wire.Entry {
	if rec := l.records(taskID); rec.Task.EntryOf == rec.Task.Definition {
		return rec.Reported
	}
	return nil
}

// load copies the records in the ranges, and the requests with those parts.
func (l *Ledger) load(rec *rules.Records, wanted []rules.Range, parts []string) {
	all := l.records(rec.TaskID)
	within := func(part string, from, through int64) bool {
		return slices.ContainsFunc(wanted, func(r rules.Range) bool {
			return (r.Part == part || r.AnyPart && wire.KindOf(part) != wire.KindTimer) && from <= r.Through && through >= r.From
		})
	}
	for _, a := range all.Attempts {
		if within(a.Part, a.Time, a.Time) {
			loaded := *a
			loaded.LeaseUntil = l.Leases[a.Executor]
			rec.Attempts = append(rec.Attempts, &loaded)
		}
	}
	for _, o := range all.Outcomes {
		if within(o.Part, o.Time, o.Through) {
			rec.Outcomes = append(rec.Outcomes, o)
		}
	}
	for _, r := range all.Requests {
		if slices.Contains(parts, r.Part) || slices.Contains(wanted, rules.Range{From: r.TriggerTime, Through: r.TriggerTime, AnyPart: true}) {
			rec.Requests = append(rec.Requests, r)
		}
	}
}

// Apply makes one change.
func (l *Ledger) Apply(op rules.Op, m rules.Moment) {
	rec := l.open(op.Task())
	var parts []string
	if requester, ok := op.(rules.Requester); ok {
		parts = requester.Parts()
	}
	limit, reads := rules.LimitRow(op), op.Reads(rec.Task)
	rec.Count, reads = l.count(limit, rec, reads)
	l.load(rec, reads, parts)
	if op.Apply(rec, m); limit != "" {
		l.Tasks[limit] = &rules.Records{TaskID: limit, Task: rules.Task{Places: &rec.Count.Places}}
	}
	all := l.records(op.Task())
	l.Tasks[op.Task()], all.Task = all, rec.Task
	all.Reported = cmp.Or(rec.Reported, all.Reported)
	all.Attempts = append(all.Attempts, rec.Started...)
	all.Outcomes = append(all.Outcomes, rec.Decided...)
	all.Requests = append(all.Requests, rec.Requested...)
	all.Pending = append(all.Pending, rec.Queued...)
	slices.SortFunc(all.Pending, func(x, y wire.PendingKey) int {
		return cmp.Or(cmp.Compare(x.Child, y.Child), cmp.Compare(x.TriggerTime, y.TriggerTime), cmp.Compare(x.Part, y.Part))
	})
	all.Pending = slices.DeleteFunc(slices.Compact(all.Pending), func(k wire.PendingKey) bool { return slices.Contains(rec.Dequeued, k) })
	for _, failed := range rec.Failed {
		all.Attempts[slices.IndexFunc(all.Attempts, func(a *rules.Attempt) bool {
			return a.Key == failed.Key && a.Number == failed.Number
		})] = failed
	}
	for _, a := range rec.Evicted {
		if l.Evicted != nil {
			l.Evicted(*a)
		}
	}
}

// Commit is the end of a handler's transaction: it inserts the outcome, unless the unique key refuses that.
func (l *Ledger) Commit(taskID string, a rules.Attempt, result string, now int64) bool {
	all := l.Tasks[taskID]
	if slices.ContainsFunc(all.Outcomes, func(o *rules.Outcome) bool { return o.Key == a.Key }) {
		return false
	}
	all.Outcomes = append(all.Outcomes, &rules.Outcome{Key: a.Key, ShardTotal: a.ShardTotal, Attempt: a.Number,
		BatchID: a.BatchID, Through: a.Time, FinishedAt: now, Outcome: protocol.Succeeded, Result: result})
	return true
}

// Sync answers a sync request.
func (l *Ledger) Sync(s wire.Sync, m rules.Moment) wire.SyncAnswer {
	answer := wire.SyncAnswer{Now: m.Now, PrunedBefore: m.PrunedBefore, Tasks: []wire.TaskState{}, Workflows: true}
	for _, t := range s.Tasks {
		op := &rules.Noted{Sync: (*rules.Sync)(&t)}
		if op.Writes() {
			l.Apply(op, m)
		}
		rec, taken := l.open(t.TaskID), map[string]int{}
		for _, k := range l.records(t.TaskID).Pending {
			if taken[k.Child]++; t.Pending && taken[k.Child] <= wire.MaxPending {
				rec.Pending = append(rec.Pending, k)
			}
		}
		ranges, parts := op.Viewed(rec)
		l.load(rec, ranges, parts)
		state := op.View(rec, m)
		state.Decided = op.Decided
		answer.Tasks = append(answer.Tasks, state)
	}
	if len(s.Sources) > 0 {
		answer.Scheduled = map[string][]string{}
	}
	for _, id := range slices.Sorted(maps.Keys(l.Tasks)) {
		rec := l.Tasks[id]
		if source := rec.Task.Source; source != "" && slices.Contains(s.Sources, source) {
			answer.Scheduled[source] = append(answer.Scheduled[source], id)
		}
		if s.Pending && len(rec.Pending) > 0 {
			answer.Pending = append(answer.Pending, id)
		}
	}
	if s.Ledger {
		answer.Ledger = l.ID
	}
	if s.Marks != nil {
		answer.Marks = l.marks(*s.Marks, m)
	}
	return answer
}

func (l *Ledger) marks(q wire.MarksQuery, m rules.Moment) []wire.TaskMarks {
	until := func(rec *rules.Records) int64 { return rec.Task.Marks.ListedUntil() }
	listed := slices.DeleteFunc(slices.Collect(maps.Values(l.Tasks)), func(rec *rules.Records) bool { return until(rec) <= min(q.Since, m.Now) })
	slices.SortFunc(listed, func(x, y *rules.Records) int {
		return cmp.Or(cmp.Compare(until(y), until(x)), cmp.Compare(x.TaskID, y.TaskID))
	})
	listed = listed[:min(len(listed), wire.MaxMarkedTasks)]
	for _, rec := range rules.ToReview(listed, m) {
		l.Apply(&rules.Review{TaskID: rec.TaskID}, m)
	}
	return rules.ListMarks(listed, q, m)
}
