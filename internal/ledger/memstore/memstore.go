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
	// Books has all the records of each task.
	Books map[string]*rules.Book
	// Leases holds the end of each executor's lease.
	Leases map[string]int64
	// Evicted, if set, is told of each attempt whose connection a real ledger would end.
	Evicted func(rules.Attempt)
}

// New returns an empty ledger.
func New() *Ledger { return &Ledger{Books: map[string]*rules.Book{}, Leases: map[string]int64{}} }

// Copy returns the ledger as a replica or a snapshot has it.
func (l *Ledger) Copy() *Ledger {
	c := &Ledger{ID: l.ID, Books: map[string]*rules.Book{}, Leases: maps.Clone(l.Leases), Evicted: l.Evicted}
	for id, b := range l.Books { // a record is replaced, and never changed
		c.Books[id] = &rules.Book{TaskID: id, Task: b.Task, Attempts: slices.Clone(b.Attempts), Outcomes: slices.Clone(b.Outcomes),
			Requests: slices.Clone(b.Requests), Pending: slices.Clone(b.Pending)}
	}
	return c
}

// open returns a copy of a task's row.
func (l *Ledger) open(taskID string) *rules.Book {
	return &rules.Book{TaskID: taskID, Task: l.records(taskID).Task}
}

// records returns all that the ledger has of a task, which it does not create.
func (l *Ledger) records(taskID string) *rules.Book {
	if b := l.Books[taskID]; b != nil {
		return b
	}
	return &rules.Book{TaskID: taskID}
}

// load copies the records in the ranges, and the requests with those parts.
func (l *Ledger) load(b *rules.Book, wanted []rules.Range, parts []string) {
	all := l.records(b.TaskID)
	within := func(part string, from, through int64) bool {
		return slices.ContainsFunc(wanted, func(r rules.Range) bool { return r.Part == part && from <= r.Through && through >= r.From })
	}
	for _, a := range all.Attempts {
		if within(a.Part, a.Time, a.Time) {
			loaded := *a
			loaded.LeaseUntil = l.Leases[a.Executor]
			b.Attempts = append(b.Attempts, &loaded)
		}
	}
	for _, o := range all.Outcomes {
		if within(o.Part, o.Time, o.Through) {
			b.Outcomes = append(b.Outcomes, o)
		}
	}
	for _, r := range all.Requests {
		if slices.Contains(parts, r.Part) {
			b.Requests = append(b.Requests, r)
		}
	}
}

// Apply makes one change.
func (l *Ledger) Apply(op rules.Op, m rules.Moment) {
	b := l.open(op.Task())
	var parts []string
	if requester, ok := op.(rules.Requester); ok {
		parts = requester.Parts()
	}
	l.load(b, op.Reads(b.Task), parts)
	op.Apply(b, m)
	all := l.records(op.Task())
	l.Books[op.Task()], all.Task = all, b.Task
	all.Attempts = append(all.Attempts, b.Started...)
	all.Outcomes = append(all.Outcomes, b.Decided...)
	all.Requests = append(all.Requests, b.Requested...)
	all.Pending = append(all.Pending, b.Queued...)
	slices.SortFunc(all.Pending, func(x, y wire.PendingKey) int {
		return cmp.Or(cmp.Compare(x.Child, y.Child), cmp.Compare(x.TriggerTime, y.TriggerTime), cmp.Compare(x.Part, y.Part))
	})
	all.Pending = slices.DeleteFunc(slices.Compact(all.Pending), func(k wire.PendingKey) bool { return slices.Contains(b.Dequeued, k) })
	for _, failed := range b.Failed {
		all.Attempts[slices.IndexFunc(all.Attempts, func(a *rules.Attempt) bool {
			return a.Key == failed.Key && a.Number == failed.Number
		})] = failed
	}
	for _, a := range b.Evicted {
		if l.Evicted != nil {
			l.Evicted(*a)
		}
	}
}

// Commit is the end of a handler's transaction: it inserts the outcome, unless the unique key refuses that.
func (l *Ledger) Commit(taskID string, a rules.Attempt, result string, now int64) bool {
	all := l.Books[taskID]
	if slices.ContainsFunc(all.Outcomes, func(o *rules.Outcome) bool { return o.Key == a.Key }) {
		return false
	}
	all.Outcomes = append(all.Outcomes, &rules.Outcome{Key: a.Key, ShardTotal: a.ShardTotal, Attempt: a.Number,
		BatchID: a.BatchID, Through: a.Time, FinishedAt: now, Outcome: protocol.Succeeded, Result: result})
	return true
}

// Sync answers a sync request.
func (l *Ledger) Sync(s wire.Sync, m rules.Moment) wire.SyncAnswer {
	answer := wire.SyncAnswer{Now: m.Now, PrunedBefore: m.PrunedBefore, Tasks: []wire.TaskState{}}
	for _, t := range s.Tasks {
		op := &rules.Noted{Sync: (*rules.Sync)(&t)}
		if op.Writes() {
			l.Apply(op, m)
		}
		b, taken := l.open(t.TaskID), map[string]int{}
		for _, k := range l.records(t.TaskID).Pending {
			if taken[k.Child]++; t.Pending && taken[k.Child] <= wire.MaxPending {
				b.Pending = append(b.Pending, k)
			}
		}
		ranges, parts := op.Viewed(b)
		l.load(b, ranges, parts)
		state := op.View(b, m)
		state.Decided = op.Decided
		answer.Tasks = append(answer.Tasks, state)
	}
	if len(s.Sources) > 0 {
		answer.Scheduled = map[string][]string{}
	}
	for _, id := range slices.Sorted(maps.Keys(l.Books)) {
		b := l.Books[id]
		if source := b.Task.Source; source != "" && slices.Contains(s.Sources, source) {
			answer.Scheduled[source] = append(answer.Scheduled[source], id)
		}
		if s.Pending && len(b.Pending) > 0 {
			answer.Pending = append(answer.Pending, id)
		}
	}
	if s.Ledger {
		answer.Ledger = l.ID
	}
	if s.Trouble != nil {
		answer.Trouble = l.troubles(*s.Trouble, m)
	}
	return answer
}

func (l *Ledger) troubles(q wire.TroubleQuery, m rules.Moment) []wire.Trouble {
	until := func(b *rules.Book) int64 { return b.Task.Trouble.ListedUntil() }
	listed := slices.DeleteFunc(slices.Collect(maps.Values(l.Books)), func(b *rules.Book) bool { return until(b) <= min(q.Since, m.Now) })
	slices.SortFunc(listed, func(x, y *rules.Book) int {
		return cmp.Or(cmp.Compare(until(y), until(x)), cmp.Compare(x.TaskID, y.TaskID))
	})
	listed = listed[:min(len(listed), wire.MaxTroubles)]
	for _, b := range rules.ToReview(listed, m) {
		l.Apply(&rules.Review{TaskID: b.TaskID}, m)
	}
	return rules.Troubles(listed, q, m)
}
