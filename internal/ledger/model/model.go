// Package model is a ledger in memory, for the simulation. It applies the rules of package book to just the records
// that they ask for, as the real one does, and passes the same contract test. It reads no clock.
package model

import (
	"maps"
	"slices"

	"github.com/nacron/nacron/internal/ledger/book"
	"github.com/nacron/nacron/pkg/protocol"
)

// Ledger is one environment's tables.
type Ledger struct {
	// Books has all the records of each task.
	Books map[string]*book.Book
	// Leases holds the end of each executor's lease.
	Leases map[string]int64
	// Evicted, if set, is told of each attempt whose connection a real ledger would end.
	Evicted func(book.Attempt)
}

// New returns an empty ledger.
func New() *Ledger { return &Ledger{Books: map[string]*book.Book{}, Leases: map[string]int64{}} }

// load returns a copy of a task's row and of the records in the ranges.
func (l *Ledger) load(taskID string, ranges func(book.Task) []book.Range) *book.Book {
	if l.Books[taskID] == nil {
		l.Books[taskID] = &book.Book{TaskID: taskID}
	}
	all := l.Books[taskID]
	b := &book.Book{TaskID: taskID, Task: all.Task}
	wanted := ranges(all.Task)
	within := func(from, through int64) bool {
		return slices.ContainsFunc(wanted, func(r book.Range) bool { return from <= r.Through && through >= r.From })
	}
	for _, a := range all.Attempts {
		if within(a.Time, a.Time) {
			loaded := *a
			loaded.LeaseUntil = l.Leases[a.Executor]
			b.Attempts = append(b.Attempts, &loaded)
		}
	}
	for _, o := range all.Outcomes {
		if within(o.Time, o.Through) {
			b.Outcomes = append(b.Outcomes, o)
		}
	}
	return b
}

// Apply makes one change.
func (l *Ledger) Apply(op book.Op, m book.Moment) {
	b := l.load(op.Task(), op.Reads)
	op.Apply(b, m)
	all := l.Books[op.Task()]
	all.Task = b.Task
	all.Attempts = append(all.Attempts, b.Started...)
	all.Outcomes = append(all.Outcomes, b.Decided...)
	for _, failed := range b.Failed {
		all.Attempts[slices.IndexFunc(all.Attempts, func(a *book.Attempt) bool {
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
func (l *Ledger) Commit(taskID string, a book.Attempt, now int64) bool {
	all := l.Books[taskID]
	if slices.ContainsFunc(all.Outcomes, func(o *book.Outcome) bool { return o.Key == a.Key }) {
		return false
	}
	all.Outcomes = append(all.Outcomes, &book.Outcome{Key: a.Key, ShardTotal: a.ShardTotal, Attempt: a.Number,
		BatchID: a.BatchID, Through: a.Time, FinishedAt: now, Outcome: protocol.Succeeded})
	return true
}

// Sync answers a sync request.
func (l *Ledger) Sync(s protocol.Sync, m book.Moment) protocol.SyncAnswer {
	answer := protocol.SyncAnswer{Now: m.Now, PrunedBefore: m.PrunedBefore, Tasks: []protocol.TaskState{}}
	for _, t := range s.Tasks {
		op := (*book.Sync)(&t)
		if op.Writes() {
			l.Apply(op, m)
		}
		answer.Tasks = append(answer.Tasks, l.load(t.TaskID, func(book.Task) []book.Range { return op.Viewed() }).View(m))
	}
	if s.Source != "" {
		for _, id := range slices.Sorted(maps.Keys(l.Books)) {
			if l.Books[id].Task.Source == s.Source {
				answer.Scheduled = append(answer.Scheduled, id)
			}
		}
	}
	return answer
}
