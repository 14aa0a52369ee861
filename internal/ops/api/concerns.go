package api

import (
	"time"

	"github.com/nacron/nacron/internal/wire"
)

// Gap says what an answer lacks, and why.
type Gap struct {
	// Service is empty if it is Nacos that is missing.
	Service string `json:"service,omitempty"`
	Cause   Cause  `json:"cause"`
	Error   string `json:"error,omitempty"`
}

// Cause says why a ledger cannot be read, or why a run has not happened.
type Cause string

// The causes of a [Gap], which may be those of a [Wait] too.
const (
	NoInstance  Cause = "no_instance" // the service has none
	Unreachable Cause = "unreachable" // its instances, or their database, do not answer
	NoLedger    Cause = "no_ledger"   // its executors keep no history
	Embedded    Cause = "embedded"    // only its own replicas can reach its ledger
)

// The further causes of a [Wait].
const (
	NotDue       Cause = "not_due"       // its instant is still to come
	NotScheduled Cause = "not_scheduled" // the task has no run at that instant, or was not in force then
	Paused       Cause = "paused"
	Blocked      Cause = "blocked"     // Detail says by what, such as tags that no instance has
	NoHandler    Cause = "no_handler"  // no instance has the task's executorMethod
	Queued       Cause = "queued"      // behind the run BatchID
	HeldUp       Cause = "stuck"       // the run BatchID, which may be this one, is stuck as Detail says
	Backoff      Cause = "backoff"     // the next attempt is due at Until
	Parent       Cause = "parent"      // it is a child that its parent has not handed over
	Pruned       Cause = "pruned"      // it is from before the ledger's retention
	Undelivered  Cause = "undelivered" // it is due, and no executor has started it yet
	Missed       Cause = "missed"      // of a [Concern] alone: it was skipped for being late
)

// The causes of a [Concern] of the kind [Ledger].
const (
	WentBack  Cause = "went_back" // it has lost its last commits, within the last hour
	Stray     Cause = "stray"     // some instances have another database
	Outranked Cause = "outranked" // it has tasks from another list than this dispatcher's, or from a newer version
	Rival     Cause = "rival"     // an XXL-JOB admin runs the jobs behind its bridge too
)

// The faults of a database that an executor has met. They are causes of a [Wait], and of any kind of [Concern] that
// has one.
const (
	DiskFull      Cause = "disk_full"
	ReadOnly      Cause = "read_only"
	PoolExhausted Cause = "pool_exhausted"
	BinlogFormat  Cause = "binlog_format"
)

// The further causes of a [Concern].
const (
	LedgerGone   Cause = "ledger_gone"   // the service had a ledger, and instances now have only the trigger route
	InstanceGone Cause = "instance_gone" // an instance has left within the last 10 minutes, and none has taken its place
	InstanceDown Cause = "instance_down" // an instance is listed, and does not answer
	Replaced     Cause = "replaced"      // each run is cancelled by the next
	Unending     Cause = "unending"      // a run has been at work for far longer than the task's others
	// CalendarEnding turns into [CalendarEnded] once the calendar's validUntil has passed.
	CalendarEnding Cause = "calendar_ending"
)

// TooMany is the cause of a [Gap] for a ledger that has more failing, slow or stuck tasks than it tells of.
const TooMany Cause = "too_many"

// HidesOutcome says that a run which shows no record for this cause may have happened.
func (c Cause) HidesOutcome() bool {
	return c == NoInstance || c == Unreachable || c == NoLedger || c == Embedded || c == Pruned
}

// Wait says why a run has neither an outcome nor a live attempt.
type Wait struct {
	Cause   Cause  `json:"cause"`
	Detail  string `json:"detail,omitempty"`
	BatchID string `json:"batchId,omitempty"`
	Until   int64  `json:"until,omitempty"`
	// Why, if set, is Detail as a phrase, which a page or an alert can word in its own language.
	Why error `json:"-"`
}

// Because returns a wait whose detail is a phrase.
func Because(cause Cause, why error) *Wait { return &Wait{Cause: cause, Detail: why.Error(), Why: why} }

// Concern returns a concern that has the wait's cause.
func (w *Wait) Concern(kind Kind) Concern {
	return Concern{Kind: kind, Cause: w.Cause, Detail: w.Detail, Why: w.Why}
}

// Kind is a kind of [Concern].
type Kind string

// The kinds.
const (
	Failed   Kind = "failed"   // a run's outcome is failed
	Slow     Kind = "slow"     // an attempt outlasted the task's warnAfter
	Stuck    Kind = "stuck"    // a handler has outlasted its attempt, or the task's runs do not come to an end
	Overdue  Kind = "overdue"  // a run or its next attempt has not started a minute after its time, or nobody can tell
	Late     Kind = "late"     // a run has no outcome within the task's expectWithin
	Held     Kind = "held"     // a step has not run, or will not, for a cause upstream that is no failure
	Waiting  Kind = "waiting"  // no executor can take the task's runs, whether or not one is due
	Ledger   Kind = "ledger"   // a service's ledger cannot be written, or is not as its dispatchers know it
	Degraded Kind = "degraded" // a service takes runs, but one of its instances has gone or takes none
	Calendar Kind = "calendar" // the task's calendar has run out, or will within 30 days
	Rejected Kind = "rejected" // an entry, or a whole list, is not in force as it is written
	Nacos    Kind = "nacos"    // Nacos refuses this dispatcher's password, or gives it a beta release or an old version of a list
)

// OfList says that a kind is about a task list, and that no service has a part in it.
func (k Kind) OfList() bool { return k == Rejected || k == Nacos }

// OfService says that a kind is about a service and none of its tasks. Such a concern has a Cause.
func (k Kind) OfService() bool { return k == Ledger || k == Degraded }

// Concern is something that needs attention. Its Kind, List and [Concern.Subject] name it.
type Concern struct {
	Kind Kind   `json:"kind"`
	List string `json:"list"`
	// TaskID is empty for the faults of a list that belong to no task, and for those of a service.
	TaskID  string `json:"taskId,omitempty"`
	Name    string `json:"name,omitempty"`
	Owner   string `json:"owner,omitempty"`
	Service string `json:"service,omitempty"`
	// BatchID is the latest run that failed or was slow, the one that is stuck, or the earliest that is overdue.
	BatchID string `json:"batchId,omitempty"`
	// At is when that run failed, became slow or stuck, or was due; or when the concern was first seen.
	At int64 `json:"at"`
	// Cause is why a task is overdue, waiting or stuck, how its calendar stands, or what is wrong with a service.
	Cause Cause `json:"cause,omitempty"`
	// Detail is the run's error, or the cause in English. That of a rejected edit names its line.
	Detail string `json:"detail,omitempty"`
	// HeldUp has up to [MaxHeldUp] of the steps that cannot run until that run has succeeded, in dependency order.
	HeldUp []string `json:"heldUp,omitempty"`
	// For failed and slow: Count goes up with each such run, and Over says that a good one has followed. Only
	// alerts hear of those that are over.
	Count int64 `json:"count,omitempty"`
	Over  bool  `json:"-"`
	// Timers says that it is about the task's timers in the ledger of Service, whose ID is Ledger. The task may be in no
	// list. Count is then how many have failed, are overdue, or are stuck because they cannot fire.
	Timers bool   `json:"timers,omitempty"`
	Ledger string `json:"-"`
	// SeenOn is the service whose ledger tells of it, if that is not Service.
	SeenOn string `json:"-"`
	// Own says that the other dispatchers may not see it.
	Own bool `json:"-"`
	// Why is as in a [Wait]. Zone is that of the task's schedule.
	Why  error          `json:"-"`
	Zone *time.Location `json:"-"`
}

// Subject tells the concern from others of its kind and list.
func (c Concern) Subject() string {
	switch {
	case c.Kind.OfService():
		return c.Service + " " + string(c.Cause)
	case c.Timers:
		return c.TaskID + " timers " + c.Ledger
	}
	return c.TaskID
}

// Overview is the state of an environment.
type Overview struct {
	Env string `json:"env"`
	Now int64  `json:"now"`
	// Concerns has up to 200 of each kind, the gravest and latest first. Counts has how many there are of each kind.
	Concerns []Concern    `json:"concerns"`
	Counts   map[Kind]int `json:"counts"`
	Tasks    int          `json:"tasks"`
	Paused   int          `json:"paused"`
	// Timers is nil if no task has any. It is a few seconds old.
	Timers *TimerTally `json:"timers,omitempty"`
	// Notes are the latest actions, newest first.
	Notes   []wire.Note `json:"notes"`
	Missing []Gap       `json:"missing,omitempty"`
}
