package wire

import (
	"encoding/json"

	"github.com/nacron/nacron/pkg/protocol"
)

// The limits of one [Timers].
const (
	// MaxTimerTasks is how many tasks are counted.
	MaxTimerTasks = 1000
	// MaxTimerCount is the highest [TimerCountsQuery.UpTo].
	MaxTimerCount = 1_000_000
	// MaxListedTimers is the size of the largest page, and MaxTimerRuns how many runs of one key are read.
	MaxListedTimers = 200
	MaxTimerRuns    = 20
	// MaxRetriedTimers is how many one [TimerRetry] takes. The caller repeats it for the rest.
	MaxRetriedTimers = 1000
)

// Timers reads and changes a ledger's timers, on [TimersPath]. Each part is optional. The changes are made first.
type Timers struct {
	Env    string            `json:"env,omitempty"`
	Change *TimerChange      `json:"change,omitempty"`
	Retry  *TimerRetry       `json:"retry,omitempty"`
	Counts *TimerCountsQuery `json:"counts,omitempty"`
	List   *TimerListQuery   `json:"list,omitempty"`
	Find   *TimerName        `json:"find,omitempty"`
}

// TimersAnswer answers a [Timers].
type TimersAnswer struct {
	// Ledger tells ledgers apart, since services may share one.
	Ledger string `json:"ledger"`
	Now    int64  `json:"now"`
	// Changed is how many timers the Change or the Retry has changed. Refused says why a Change has changed none.
	Changed int          `json:"changed,omitempty"`
	Refused TimerRefusal `json:"refused,omitempty"`
	// Counts are in the order of the task IDs, and leave out a task that has no timer.
	Counts []TimerCounts `json:"counts,omitempty"`
	// Timers is a page of a List, and Next the After of the next page, or empty after the last.
	Timers []Timer `json:"timers,omitempty"`
	Next   string  `json:"next,omitempty"`
	// Found is the timer that has the key of a Find, if any. Runs are the latest runs of that key, newest first.
	Found *Timer       `json:"found,omitempty"`
	Runs  []RunSummary `json:"runs,omitempty"`
}

// TimerName names a timer.
type TimerName struct {
	TaskID string `json:"taskId"`
	Key    string `json:"key"`
}

// TimerState is how a timer stands.
type TimerState string

// The states of a timer.
const (
	TimerWaiting TimerState = "waiting" // for its instant, for a retry, or for an executor
	TimerRunning TimerState = "running"
	TimerFailed  TimerState = "failed" // until somebody retries or cancels it
	// TimerChanged is stored and never shown. The timer was moved or cancelled after it had started, and its old run
	// has yet to be closed.
	TimerChanged TimerState = "changed"
)

// Timer is one that has neither succeeded nor been cancelled.
type Timer struct {
	TimerName
	// BatchID has At for its time.
	BatchID string     `json:"batchId"`
	At      int64      `json:"at"`
	State   TimerState `json:"state"`
	// Due is when its next attempt may start, or when it failed.
	Due int64 `json:"due"`
	// Started says that its run has had an attempt.
	Started bool `json:"started,omitempty"`
	// Params are left out of a list.
	Params json.RawMessage `json:"params,omitempty"`
	Reason protocol.Reason `json:"reason,omitempty"`
	Error  string          `json:"error,omitempty"`
}

// TimerCountsQuery counts the timers of one task, or with no TaskID of each that has any, listed or not.
type TimerCountsQuery struct {
	TaskID string `json:"taskId,omitempty"`
	// UpTo is where each count stops, which bounds its cost.
	UpTo int `json:"upTo"`
	// From and To, if set, count only the failed timers that a [TimerRetry] with the same bounds would take.
	From int64 `json:"from,omitempty"`
	To   int64 `json:"to,omitempty"`
}

// TimerCounts is how a task's timers stand. A count that has reached UpTo means at least that many.
type TimerCounts struct {
	TaskID string `json:"taskId"`
	// Waiting includes those that are Due.
	Waiting int `json:"waiting"`
	Due     int `json:"due"`
	Running int `json:"running"`
	Failed  int `json:"failed"`
	// FirstDue is the earliest Due of those that wait, and LastFailed the latest of those that have failed.
	FirstDue   int64 `json:"firstDue,omitempty"`
	LastFailed int64 `json:"lastFailed,omitempty"`
	// FirstRunning is the earliest Due of those that are Running.
	FirstRunning int64 `json:"firstRunning,omitempty"`
	// Service is that of the task's [Entry] in this ledger, or empty if it has none that is current.
	Service string `json:"service,omitempty"`
}

// TimerListQuery reads a task's timers in one state, by Due and then by key.
type TimerListQuery struct {
	TaskID string     `json:"taskId"`
	State  TimerState `json:"state"`
	// From and To, if set, bound Due, both inclusive.
	From  int64  `json:"from,omitempty"`
	To    int64  `json:"to,omitempty"`
	After string `json:"after,omitempty"`
	Limit int    `json:"limit"`
}

// TimerChange is an operator's change to one timer. One that has started gets a new run, which keeps its steps.
type TimerChange struct {
	TimerName
	// BatchID is the one that the operator saw. If the timer has another by now, nothing is changed.
	BatchID string      `json:"batchId"`
	Action  TimerAction `json:"action"`
	// At is for TimerMove.
	At int64 `json:"at,omitempty"`
	// Risk is the failure, partial or unknown, that the operator has confirmed. A timer that has failed so since it was
	// read keeps its BatchID, and without this would have its work repeated with nobody asked.
	Risk protocol.Reason `json:"risk,omitempty"`
}

// TimerAction is what a [TimerChange] does.
type TimerAction string

// The actions.
const (
	TimerFire   TimerAction = "fire" // now. An At that is still to come becomes now; for a failed timer this is the retry
	TimerMove   TimerAction = "move"
	TimerCancel TimerAction = "cancel" // for a failed timer this is the discarding
)

// TimerRefusal says why a [TimerChange] was not made.
type TimerRefusal string

// The refusals.
const (
	TimerIsGone    TimerRefusal = "gone"    // it has succeeded or was cancelled, or never was
	TimerIsAnother TimerRefusal = "another" // it has another batch ID
	TimerIsRunning TimerRefusal = "running" // only a cancel is taken then
	TimerIsLocked  TimerRefusal = "locked"  // a transaction that has changed it is still open
)

// TimerRetry fires the task's timers that failed from From to To, both inclusive. To is required, so that a timer
// which fails again is not taken by a repeat of the request.
type TimerRetry struct {
	TaskID string `json:"taskId"`
	From   int64  `json:"from,omitempty"`
	To     int64  `json:"to"`
}
