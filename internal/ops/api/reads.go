package api

import (
	"encoding/json"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// ChartQuery asks for the last WindowMs, an hour by default, of one task or of all.
type ChartQuery struct {
	TaskID   string
	WindowMs int64
}

// Chart has 60 buckets, oldest first.
type Chart struct {
	StepMs  int64         `json:"stepMs"`
	Buckets []wire.Bucket `json:"buckets"`
	// CountedFrom, if set, says that there were too many runs to count, and those before this instant are left out.
	CountedFrom int64 `json:"countedFrom,omitempty"`
	Missing     []Gap `json:"missing,omitempty"`
}

// State is the gravest [Kind] of an enabled task's concerns, or else one of these.
type State string

// The states that are no [Kind].
const (
	StateOK      State = "ok"
	StatePaused  State = "paused"
	StateUnknown State = "unknown" // its ledger has not been read
)

// TaskQuery filters the tasks. Search matches part of an ID, name or handler, in any case.
type TaskQuery struct {
	Search, Service, Owner string
	// State, if it is a [Kind], takes every task that has such a concern.
	State State
	// Limit is 50 by default, and at most 200.
	Offset, Limit int
}

// TaskPage has the tasks by ID.
type TaskPage struct {
	Now   int64  `json:"now"`
	Tasks []Task `json:"tasks"`
	// Total counts the tasks that match. Services and Owners have up to 200 values each to filter by.
	Total    int      `json:"total"`
	Services []string `json:"services"`
	Owners   []string `json:"owners"`
	Missing  []Gap    `json:"missing,omitempty"`
}

// Task is a task in force.
type Task struct {
	ID      string `json:"taskId"`
	Name    string `json:"name,omitempty"`
	Owner   string `json:"owner,omitempty"`
	List    string `json:"list"`
	Service string `json:"executorService"`
	Method  string `json:"executorMethod"`
	Enabled bool   `json:"enabled"`
	State   State  `json:"state"`
	// Kinds are those of its concerns, the gravest first.
	Kinds []Kind `json:"kinds,omitempty"`
	// Schedule is that of InstantsOf, if that is set and has no fixed delay.
	Schedule Schedule `json:"schedule"`
	Needs
	// Next has its next few instants, and Recent its latest runs, newest first.
	Next   []int64           `json:"next"`
	Recent []wire.RunSummary `json:"recent"`
	// Timers is nil if it has none. It is a few seconds old.
	Timers *TimerTally `json:"timers,omitempty"`
}

// Schedule says when a task runs.
type Schedule = task.Schedule

// TaskDetail is a task and what is around it.
type TaskDetail struct {
	Task
	Now int64 `json:"now"`
	// Definition is its entry, under the list's field names and with the defaults filled in.
	Definition json.RawMessage `json:"definition"`
	Parents    []string        `json:"parents"`
	Children   []string        `json:"children"`
	// Downstream are the tasks whose after names it, and Follows those that a request for it also runs, in order.
	Downstream []string    `json:"downstream,omitempty"`
	Follows    []string    `json:"follows,omitempty"`
	Concerns   []Concern   `json:"concerns"`
	Notes      []wire.Note `json:"notes"`
	Missing    []Gap       `json:"missing,omitempty"`
}

// RunQuery is as a [wire.RunsQuery] that includes timers' runs. Limit is 50 by default.
type RunQuery struct {
	TaskID   string
	From, To int64
	Outcome  protocol.Outcome
	Before   string
	Limit    int
}

// RunPage has a task's runs, newest first.
type RunPage struct {
	Now  int64             `json:"now"`
	Runs []wire.RunSummary `json:"runs"`
	// Next is the Before of the next page, or empty after the last.
	Next string `json:"next,omitempty"`
	// Past has, by batch ID, what kept skipped runs from being delivered, where that was recorded.
	Past    map[string]Past `json:"past,omitempty"`
	Missing []Gap           `json:"missing,omitempty"`
}

// RunDetail is a run of a known task, whether or not it has happened.
type RunDetail struct {
	wire.RunDetail
	TaskID string `json:"taskId"`
	Now    int64  `json:"now"`
	// Service, for a timer's run, is the one whose ledger has it. Its task may be on another, or in no list.
	Service string `json:"service,omitempty"`
	// Timer is set while this is the run of the timer that has its Key.
	Timer *wire.Timer `json:"timer,omitempty"`
	// Wait is set unless the run has an outcome or a live attempt.
	Wait *Wait `json:"wait,omitempty"`
	// Past is set for a past instant that did not run and will not, unless the reason is overlap.
	Past *Past `json:"past,omitempty"`
	// Nearest is set for an instant that has no run and is owed none.
	Nearest *Nearest `json:"nearest,omitempty"`
	// Children are the runs that follow when it has succeeded.
	Children []Child `json:"children,omitempty"`
	// Upstream has the run of each task that its task's after names.
	Upstream []StepRun `json:"upstream,omitempty"`
	// HeldBy is set if it waits for an upstream run, or was skipped for one that went wrong. It has that run, then the
	// one that held that up, and so on. The last is the root cause, and RootWait is why that has not run, if it has not.
	HeldBy   []StepRun `json:"heldBy,omitempty"`
	RootWait *Wait     `json:"rootWait,omitempty"`
	// HeldUp has the steps that were skipped because this run failed or was cancelled, and that its retry resumes.
	HeldUp []string `json:"heldUp,omitempty"`
	// RetriedAs is the run that [Service.Retry] has made of it, or that has taken its place after a skip for upstream.
	RetriedAs string `json:"retriedAs,omitempty"`
	// SameInstant has up to 50 of the task's other runs with this trigger time, such as retries and backfills.
	SameInstant []wire.RunSummary `json:"sameInstant,omitempty"`
	Notes       []wire.Note       `json:"notes,omitempty"`
	Missing     []Gap             `json:"missing,omitempty"`
}

// Child is a run that another one leads to.
type Child struct {
	TaskID  string `json:"taskId"`
	BatchID string `json:"batchId"`
	// Run is nil until it has been requested, or if Unknown says that its ledger cannot be read.
	Run     *wire.RunSummary `json:"run,omitempty"`
	Unknown bool             `json:"unknown,omitempty"`
}
