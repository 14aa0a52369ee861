package api

import "github.com/nacron/nacron/internal/wire"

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
)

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
}

// Kind is a kind of [Concern].
type Kind string

// The kinds.
const (
	Failed   Kind = "failed"   // a run's outcome is failed
	Slow     Kind = "slow"     // an attempt outlasted the task's warnAfter
	Stuck    Kind = "stuck"    // a handler has outlasted its attempt, or a run's attempts keep being interrupted
	Overdue  Kind = "overdue"  // a run or its next attempt has not started a minute after its time, or nobody can tell
	Waiting  Kind = "waiting"  // no executor can take the task's runs, whether or not one is due
	Ledger   Kind = "ledger"   // a service's ledger is not as its dispatchers know it; it has no task, and a Cause
	Rejected Kind = "rejected" // an entry, or a whole list, is not in force as it is written
	Nacos    Kind = "nacos"    // Nacos refuses this dispatcher's password, or gives it a beta release or an old version of a list
)

// OfList says that a kind is about a task list, and that no service has a part in it.
func (k Kind) OfList() bool { return k == Rejected || k == Nacos }

// Concern is something that needs attention. Its Kind, List and TaskID name it.
type Concern struct {
	Kind Kind   `json:"kind"`
	List string `json:"list"`
	// TaskID is empty for the faults of a list that belong to no task, and for those of a ledger.
	TaskID  string `json:"taskId,omitempty"`
	Name    string `json:"name,omitempty"`
	Owner   string `json:"owner,omitempty"`
	Service string `json:"service,omitempty"`
	// BatchID is the latest run that failed or was slow, the one that is stuck, or the earliest that is overdue.
	BatchID string `json:"batchId,omitempty"`
	// At is when that run failed, became slow or stuck, or was due; or when the concern was first seen.
	At int64 `json:"at"`
	// Cause is why a task is overdue or waiting, or what is wrong with a ledger.
	Cause Cause `json:"cause,omitempty"`
	// Detail is the run's error, or the cause in English. That of a rejected edit names its line.
	Detail string `json:"detail,omitempty"`
	// For failed and slow: Count goes up with each such run, and Over says that a good one has followed. Only
	// alerts hear of those that are over.
	Count int64 `json:"count,omitempty"`
	Over  bool  `json:"-"`
	// SeenOn is the service whose ledger tells of it, if that is not Service.
	SeenOn string `json:"-"`
}

// Subject tells the concern from others of its kind and list.
func (c Concern) Subject() string {
	if c.Kind == Ledger {
		return c.Service + " " + string(c.Cause)
	}
	return c.TaskID
}

// Overview is the state of an environment.
type Overview struct {
	Env string `json:"env"`
	Now int64  `json:"now"`
	// Concerns has up to 200, the gravest and latest first. Counts has how many there are of each kind.
	Concerns []Concern    `json:"concerns"`
	Counts   map[Kind]int `json:"counts"`
	Tasks    int          `json:"tasks"`
	Paused   int          `json:"paused"`
	// Notes are the latest actions, newest first.
	Notes   []wire.Note `json:"notes"`
	Missing []Gap       `json:"missing,omitempty"`
}
