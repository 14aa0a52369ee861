// Package rules owns the ledger's rules: who may start an attempt, what a failure costs, which schedule is in force.
// It does no I/O and reads no clock. A store loads the part of a task's records that an [Op] asks for, applies the
// Op while it holds the task's lock, and writes the changes back. It imports only pkg/protocol, internal/wire and
// internal/task. The Spring starter has the same rules, and the vectors in testdata hold both to the same decisions.
//
// Above all, a shard of a run gets one outcome, which never changes. Any request may come late, twice, or from two
// dispatchers at once, so each rule goes by the records and not by what its caller believes.
package rules

import (
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// freeLosses is how many attempts at a run may be lost before each further one spends a retry. Without a
	// limit, a handler that kills its process would be tried for ever.
	freeLosses = 3
	// freeInterruptions is the same for attempts that were interrupted. With their pauses, they take 40 minutes.
	freeInterruptions = 100
)

// Key names a run within its task.
type Key struct {
	Time  int64
	Part  string
	Shard int
}

// KeyOf returns the key of the run that id names.
func KeyOf(id protocol.BatchID) Key { return Key{id.TriggerTime, id.Part, id.Shard} }

// whole drops the shard: the shards of a run count as one for overlap.
func (k Key) whole() Key { return Key{Time: k.Time, Part: k.Part} }

// Task is a row of nacron_task. sql/mysql.sql explains the fields of it and of the other rows.
type Task struct {
	Revision           int64
	Source, Definition string
	ConfirmedAt        int64
	Periods            []wire.Period
	Settled, Reached   int64
	Latest             int64
	SkippedThrough     int64
	Holder             Key
	Next, Ended        int64
	Marks              Marks  `json:"Trouble,omitzero"`
	StoredAt           int64  `json:",omitzero"`
	List               string `json:",omitzero"`
	EntryOf            string `json:",omitzero"`
	// Places is all that the row of a limit has.
	Places *Places `json:",omitzero"`
}

// Attempt is a row of nacron_attempt, with the lease of its executor: 0 if that has left.
type Attempt struct {
	Key
	Number, ShardTotal           int
	BatchID                      string
	Executor, Instance, Caller   string
	Followed                     bool
	StartedAt, FailedAt, RetryAt int64
	Failure                      protocol.Reason
	Error                        string
	LeaseUntil                   int64
}

// Outcome is a row of nacron_batch.
type Outcome struct {
	Key
	ShardTotal, Attempt int
	BatchID             string
	Through, FinishedAt int64
	Outcome             protocol.Outcome
	Reason              protocol.Reason
	Error, Result       string
}

// Moment is what the rules know of the world outside a task.
type Moment struct {
	Now, PrunedBefore int64
	// Grace extends every lease. It is set just after a stall, during which no executor could renew.
	Grace int64
	// Lag is how long before Now the records may have been read.
	Lag int64
}

// Range asks for the records of the runs with Part at the instants From to Through, and for a skipped stretch that
// covers From.
type Range struct {
	From, Through int64
	Part          string
	// First says that only the earliest attempt and the earliest outcome of a scheduled run are needed.
	First bool
	// AnyPart asks, at one instant, for the records and the requests of every run but a timer's. Only a view does.
	AnyPart bool
}

// An Op is one change to a task's records. It keeps its own result.
type Op interface {
	// Task returns the ID of the task.
	Task() string
	// Reads returns the records that Apply needs.
	Reads(Task) []Range
	// Apply may be called again, on a fresh Records, if the store could not commit.
	Apply(*Records, Moment)
}

// A Requester is an [Op] that needs stored requests too.
type Requester interface {
	// Parts names them.
	Parts() []string
}

// Records is a task's row and some of its records.
type Records struct {
	TaskID   string
	Task     Task
	Attempts []*Attempt
	Outcomes []*Outcome
	// Requests are rows of nacron_request, and Pending of nacron_pending. No Op reads the latter.
	Requests []wire.Request
	Pending  []wire.PendingKey
	// Timers are the rows of nacron_timer that the store has locked, by key. It writes those that an Op has changed.
	Timers map[string]*Timer

	// Count is that of the limit of the Op that is being applied, if it has one.
	Count *Count

	// Retention and PrunedBefore are for a store that prunes tasks apart. It gives an Op the later of the two horizons.
	Retention, PrunedBefore int64

	// What the store must write, besides Task.
	Started, Failed []*Attempt
	Decided         []*Outcome
	Requested       []wire.Request
	// Reported is the entry of the definition Task.EntryOf, if a report has brought one.
	Reported *wire.Entry
	// Queued entries are added to nacron_pending, if they are not there, and then Dequeued ones removed.
	Queued, Dequeued []wire.PendingKey
	// Evicted are attempts whose connections must be ended first, so that their locks go.
	Evicted []*Attempt
	// Retired are the last runs of timers that are over. Each takes over its timer's steps, which are then pruned with it.
	Retired []Key

	// paced says that Task.Next has moved on from the instant whose records were loaded.
	paced bool
}

func (a *Attempt) leased(m Moment) bool { return a.LeaseUntil+m.Grace >= m.Now }

func (a *Attempt) live(m Moment) bool { return a.Failure == "" && a.leased(m) }

func (rec *Records) fail(a *Attempt, failure protocol.Reason, message string, m Moment) {
	a.Failure, a.Error, a.FailedAt, a.RetryAt = failure, wire.Abridge(message, wire.MaxErrorBytes), m.Now, m.Now
	rec.Failed = append(rec.Failed, a)
}

// lose ends an attempt whose lease has run out. It returns the run's outcome, if that gives it one.
func (a *Attempt) lose(rec *Records, m Moment) *Outcome {
	rec.Evicted = append(rec.Evicted, a)
	return a.unseen(rec, "the executor at "+a.Instance+" stopped renewing its lease", m)
}

func (rec *Records) decide(o Outcome, m Moment) *Outcome {
	o.Through, o.FinishedAt = max(o.Through, o.Time), m.Now
	if o.Part == "" {
		rec.Task.Latest = max(rec.Task.Latest, o.Through)
	}
	rec.Outcomes = append(rec.Outcomes, &o)
	rec.Decided = append(rec.Decided, &o)
	return &o
}

// conclude gives the run of a, its last attempt, an outcome.
func (rec *Records) conclude(a *Attempt, outcome protocol.Outcome, reason protocol.Reason, m Moment) *Outcome {
	if outcome == protocol.Failed && wire.KindOf(a.Part) != wire.KindTimer { // a failed timer's own row tells of it
		rec.markFailed(a, reason, m)
	}
	return rec.decide(Outcome{Key: a.Key, ShardTotal: a.ShardTotal, Attempt: a.Number, BatchID: a.BatchID,
		Outcome: outcome, Reason: reason, Error: a.Error}, m)
}

// cancel ends a shard that has no outcome. Once that is in, its attempt cannot commit.
func (rec *Records) cancel(r run, shard int, reason protocol.Reason, m Moment) *Outcome {
	a := r.last(shard)
	if a == nil {
		id := protocol.BatchID{TaskID: rec.TaskID, TriggerTime: r.Time, Part: r.Part, Shard: shard, Sharded: r.total > 1}
		return rec.decide(Outcome{Key: KeyOf(id), ShardTotal: max(r.total, 1), BatchID: id.String(),
			Outcome: protocol.Cancelled, Reason: reason}, m)
	}
	if a.Failure == "" {
		goesOn := (a.FailedAt == withoutTx || a.FailedAt == once) && a.leased(m)
		switch {
		case a.FailedAt != once && a.Executor != HandedOver:
			rec.fail(a, protocol.ReasonSuperseded, "", m)
		case goesOn || a.Executor == HandedOver: // an agent may have died a moment ago, and neither a hang-up nor a kill undoes work
			rec.fail(a, protocol.ReasonUnknown, stoppedAtWork, m)
		default:
			return a.lose(rec, m)
		}
		rec.setReturned(a, !goesOn, m)
		rec.Evicted = append(rec.Evicted, a)
	}
	return rec.conclude(a, protocol.Cancelled, reason, m)
}

// halt cancels the shards of a disabled task's run that are not at work. A pause must not roll back a handler.
func (rec *Records) halt(r run, m Moment) {
	for _, shard := range r.unfinished() {
		if a := r.last(shard); a == nil || !a.live(m) {
			rec.cancel(r, shard, protocol.ReasonDisabled, m)
		}
	}
}

// skipRun records a run that has not started as skipped, all its shards in one.
func (rec *Records) skipRun(k Key, through int64, reason protocol.Reason, m Moment) *Outcome {
	return rec.decide(Outcome{Key: k.whole(), Through: through, ShardTotal: 1, Outcome: protocol.Skipped, Reason: reason,
		BatchID: rec.batchID(k)}, m)
}

// spent counts the attempts that have used up a try. Only the handler's own failures count at once, or a deploy or a
// crash would fail a run that has no retries.
func spent(attempts []*Attempt) int {
	failures, losses, interruptions := 0, 0, 0
	for _, a := range attempts {
		switch a.Failure {
		case "", protocol.ReasonSuperseded:
		case protocol.ReasonInterrupted:
			interruptions++
		case protocol.ReasonLost:
			losses++
		default:
			failures++
		}
	}
	return failures + max(0, losses-freeLosses) + max(0, interruptions-freeInterruptions)
}

func (o *Outcome) answer(status protocol.Status) protocol.Answer {
	if o.Outcome == protocol.Skipped {
		status = protocol.StatusSkipped
	}
	return protocol.Answer{Status: status, Outcome: o.Outcome, Reason: o.Reason, Error: o.Error, Attempt: o.Attempt}
}

// batchID names a run without its shard.
func (rec *Records) batchID(k Key) string {
	return protocol.BatchID{TaskID: rec.TaskID, TriggerTime: k.Time, Part: k.Part}.String()
}

// Range returns what holds the records of all the run's shards.
func (k Key) Range() Range { return Range{From: k.Time, Through: k.Time, Part: k.Part} }
