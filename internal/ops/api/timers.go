package api

import (
	"strconv"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Timers stay in the ledger where they were set. So each request about them has an optional Service, which names the
// service whose ledger is meant. By default that is the task's own, and for a task in no list the one that has its timers.

// DefaultTimerCount is where a count of timers stops, unless the query says otherwise.
const DefaultTimerCount = 10_000

// The causes for which timers wait, besides those that hold any run back.
const (
	UnknownTask Cause = "unknown_task" // their task is in no list
	Elsewhere   Cause = "elsewhere"    // their task belongs to a service with another ledger
	Unfit       Cause = "unfit"        // their task is sharded or a broadcast
	NoTimers    Cause = "no_timers"    // no instance can fire timers. It is also the cause of a [Gap].
	// TimerGone is why a timer's batch ID has no run: the timer was moved or cancelled, or its records were pruned.
	TimerGone Cause = "timer_gone"
)

// Count is a number of timers. Capped says that the counting stopped there, so there may be more.
type Count struct {
	N      int  `json:"count"`
	Capped bool `json:"capped,omitempty"`
}

// String has a "+" after a count that is capped.
func (c Count) String() string {
	if c.Capped {
		return strconv.Itoa(c.N) + "+"
	}
	return strconv.Itoa(c.N)
}

// Plus returns the sum.
func (c Count) Plus(other Count) Count { return Count{c.N + other.N, c.Capped || other.Capped} }

// TimerTally is how some timers stand.
type TimerTally struct {
	// Waiting includes those that are Overdue, which is to say that their time has come and they have not started.
	Waiting Count `json:"waiting"`
	Overdue Count `json:"overdue"`
	Running Count `json:"running"`
	Failed  Count `json:"failed"`
	// OverdueMs is by how much the earliest is overdue. FirstDue is when that one, or else the next, is due.
	OverdueMs  int64 `json:"overdueMs,omitempty"`
	FirstDue   int64 `json:"firstDue,omitempty"`
	LastFailed int64 `json:"lastFailed,omitempty"`
}

// Add takes in further timers.
func (t *TimerTally) Add(other TimerTally) {
	t.Waiting, t.Overdue = t.Waiting.Plus(other.Waiting), t.Overdue.Plus(other.Overdue)
	t.Running, t.Failed = t.Running.Plus(other.Running), t.Failed.Plus(other.Failed)
	t.OverdueMs, t.LastFailed = max(t.OverdueMs, other.OverdueMs), max(t.LastFailed, other.LastFailed)
	if t.FirstDue == 0 || (other.FirstDue != 0 && other.FirstDue < t.FirstDue) {
		t.FirstDue = other.FirstDue
	}
}

// TimerCountsQuery counts the timers of one task or of all, in one service's ledger or in every one.
type TimerCountsQuery struct {
	TaskID, Service string
	// UpTo is where each count stops: at [DefaultTimerCount] by default, and at most at [wire.MaxTimerCount].
	UpTo int
}

// TimerCounts has an entry for each task that has timers, and a further one for each further ledger that has some of them.
type TimerCounts struct {
	Now     int64        `json:"now"`
	Total   TimerTally   `json:"total"`
	Tasks   []TaskTimers `json:"tasks"`
	Missing []Gap        `json:"missing,omitempty"`
}

// TaskTimers is how a task's timers stand in one ledger.
type TaskTimers struct {
	TaskID string `json:"taskId"`
	// Service is the one through which they are reached.
	Service string `json:"service"`
	// Listed says that the task is in this dispatcher's lists. Otherwise it has no Name, Owner or page.
	Listed bool   `json:"listed"`
	Name   string `json:"name,omitempty"`
	Owner  string `json:"owner,omitempty"`
	TimerTally
	// Wait is why none of them can fire, if that is so.
	Wait *Wait `json:"wait,omitempty"`
}

// TimerQuery reads a task's timers in one state, which is waiting by default, in the order of when they are due or failed.
type TimerQuery struct {
	TaskID, Service string
	State           wire.TimerState
	// From and To, if set, bound that instant, both inclusive.
	From, To int64
	After    string
	// Limit is 50 by default, and at most 200.
	Limit int
}

// TimerPage has timers without their params.
type TimerPage struct {
	Now     int64        `json:"now"`
	Service string       `json:"service"`
	Timers  []wire.Timer `json:"timers"`
	// Next is the After of the next page, or empty after the last.
	Next    string `json:"next,omitempty"`
	Missing []Gap  `json:"missing,omitempty"`
}

// TimerKey names a timer.
type TimerKey struct {
	TaskID  string `json:"taskId"`
	Service string `json:"service,omitempty"`
	Key     string `json:"key"`
}

// TimerDetail is all that a ledger has of a key.
type TimerDetail struct {
	TimerKey
	Now int64 `json:"now"`
	// Timer is nil unless the key has one that waits, runs or has failed. Wait is why that cannot fire, if it cannot.
	Timer *wire.Timer `json:"timer,omitempty"`
	Wait  *Wait       `json:"wait,omitempty"`
	// Runs are the latest of the key's timers, newest first.
	Runs    []wire.RunSummary `json:"runs"`
	Missing []Gap             `json:"missing,omitempty"`
}

// TimerChange fires a timer now, moves it to At, or cancels it. For one that has failed, firing is the retry.
type TimerChange struct {
	TimerKey
	Action wire.TimerAction `json:"action"`
	At     int64            `json:"at,omitempty"`
	// Seen is the timer's batch ID.
	Seen string `json:"seen,omitempty"`
	// Risk is the timer's [TimerRisk]. One that has a risk is not fired or moved without it.
	Risk protocol.Reason `json:"risk,omitempty"`
}

// TimerRisk is as [Risk], for a timer.
func TimerRisk(t wire.Timer) protocol.Reason {
	if t.State == wire.TimerFailed && (t.Reason == protocol.ReasonPartial || t.Reason == protocol.ReasonUnknown) {
		return t.Reason
	}
	return ""
}

// TimerChanged is a timer after a [TimerChange].
type TimerChanged struct {
	// BatchID is that of the run to come, or of the one that was cancelled.
	BatchID string `json:"batchId"`
	// Wait is why it cannot fire, if it cannot.
	Wait *Wait `json:"wait,omitempty"`
	// WasRunning says that an attempt was at work. A handler without a transaction may then still finish.
	WasRunning bool `json:"wasRunning,omitempty"`
}

// TimerRetry fires a task's timers that failed from From to To, both inclusive, except those that have a [TimerRisk].
type TimerRetry struct {
	TaskID  string `json:"taskId"`
	Service string `json:"service,omitempty"`
	From    int64  `json:"from,omitempty"`
	// To is now by default, and at the latest.
	To int64 `json:"to,omitempty"`
	// DryRun only counts them.
	DryRun bool `json:"dryRun,omitempty"`
	// Seen is the Left of a dry run. If the range has more by now, none is retried.
	Seen int `json:"seen,omitempty"`
}

// TimersRetried says how far a [TimerRetry] has got.
type TimersRetried struct {
	Retried int `json:"retried"`
	// Left counts those that are still to be retried. To is the end of the range, with which to go on.
	Left Count `json:"left"`
	To   int64 `json:"to"`
	// Wait is why they cannot fire, if they cannot.
	Wait *Wait `json:"wait,omitempty"`
}

// The actions of the notes about timers.
const (
	NoteTimerFire   = "timer_fire"
	NoteTimerMove   = "timer_move"
	NoteTimerCancel = "timer_cancel"
	NoteTimerRetry  = "timer_retry"
)

// MoveDetail is the detail of a move's note. That of a firing or a cancel is the key alone.
func MoveDetail(key string, to time.Time) string { return key + " → " + to.Format(time.RFC3339Nano) }

// RetryDetail is the detail of a retry's note: how many, and the range in which they had failed.
func RetryDetail(retried int, from, to int64, zone *time.Location) string {
	format := func(instant int64) string { return time.UnixMilli(instant).In(zone).Format(time.RFC3339) }
	if from == 0 {
		return strconv.Itoa(retried) + " (≤ " + format(to) + ")"
	}
	return strconv.Itoa(retried) + " (" + format(from) + " – " + format(to) + ")"
}

// ParseTimerNote returns the key of a note about one timer, and for a move its new instant.
func ParseTimerNote(n wire.Note) (key string, to int64, ok bool) {
	if i := strings.LastIndex(n.Detail, " → "); n.Action == NoteTimerMove && i >= 0 {
		at, err := time.Parse(time.RFC3339, n.Detail[i+len(" → "):])
		return n.Detail[:i], at.UnixMilli(), err == nil
	}
	return n.Detail, 0, n.Action == NoteTimerFire || n.Action == NoteTimerCancel
}
