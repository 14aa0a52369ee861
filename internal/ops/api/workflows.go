package api

import "github.com/nacron/nacron/internal/wire"

// MaxSteps is how many steps one [Workflow] has, and how many a backfill of a workflow takes.
const MaxSteps = 500

// MaxHeldUp is how many steps a [Concern] or a [RunDetail] names as held up.
const MaxHeldUp = 200

// WorkflowQuery asks for the workflow of a task, at the instant or request that one of its runs belongs to.
type WorkflowQuery struct {
	TaskID string
	// BatchID is a run of any of the steps, whether or not it has happened. The default is the first of [Workflow.Recent].
	BatchID string
}

// Workflow is the tasks that "after" connects with one task, and how they stand at one instant. A task that is in no
// workflow is its only step.
type Workflow struct {
	TaskID string `json:"taskId"`
	Now    int64  `json:"now"`
	// BatchID is the run that was asked for. It is empty if the task has had none, and then every step is [StepNone].
	BatchID string `json:"batchId,omitempty"`
	// Steps are in dependency order. If there are over [MaxSteps], they are the nearest to the task, and More counts the rest.
	Steps []Step `json:"steps"`
	More  int    `json:"more,omitempty"`
	// CriticalPath has the IDs of the steps that decide when the whole ends, in order: each is what the next waited for last.
	CriticalPath []string `json:"criticalPath"`
	// Recent has the task's latest instants and requests, newest first.
	Recent  []StepRun `json:"recent"`
	Missing []Gap     `json:"missing,omitempty"`
}

// Step is a task in a workflow, and its run at one instant.
type Step struct {
	StepRun
	Name    string `json:"name,omitempty"`
	Owner   string `json:"owner,omitempty"`
	List    string `json:"list"`
	Service string `json:"executorService"`
	Enabled bool   `json:"enabled"`
	// Schedule is the step's own, and so is empty for one that has the instants of another.
	Schedule Schedule `json:"schedule"`
	Needs
	// ReadyAt is when it could have started: at its instant or its request, or when its last upstream run ended. It is 0
	// while it waits for one.
	ReadyAt int64 `json:"readyAt,omitempty"`
	// Late says that it had no outcome within its expectWithin.
	Late bool `json:"late,omitempty"`
	// Wait is set if its state is [StepNotDue], [StepWaiting], [StepPending], [StepAbsent] or [StepUnknown], and
	// for [StepNone] if its after has a fault.
	Wait *Wait `json:"wait,omitempty"`
	// Root is the run at the bottom of what keeps a step that is [StepWaiting] or [StepHeld] from running.
	Root *StepRun `json:"root,omitempty"`
}

// Needs is what a task waits for besides its time.
type Needs struct {
	// After may name tasks that are in no list. When is set if After is.
	After []string `json:"after,omitempty"`
	When  string   `json:"when,omitempty"`
	// InstantsOf is the task whose schedule gives this one its instants, if it has no schedule itself.
	InstantsOf     string `json:"instantsOf,omitempty"`
	ExpectWithinMs int64  `json:"expectWithinMs,omitempty"`
	// Limit names the limit that it shares, which lets LimitSize attempts run at once.
	Limit     string `json:"limit,omitempty"`
	LimitSize int    `json:"limitSize,omitempty"`
}

// StepRun is how one task stands at one instant or request.
type StepRun struct {
	TaskID string    `json:"taskId"`
	State  StepState `json:"state"`
	// BatchID is the run that counts: after a retry, or when a run has taken a skipped one's place, it is the new one. It
	// and TriggerTime are empty for [StepNone].
	BatchID     string `json:"batchId,omitempty"`
	TriggerTime int64  `json:"triggerTime,omitempty"`
	// Run is nil while the ledger has nothing of it.
	Run *wire.RunSummary `json:"run,omitempty"`
}

// StepState is the one word for a [StepRun].
type StepState string

// The states of a step.
const (
	StepNone      StepState = "none" // it has no part in this instant or request
	StepNotDue    StepState = "not_due"
	StepWaiting   StepState = "waiting" // for an upstream run
	StepPending   StepState = "pending" // for anything else: an executor, a place under its limit, or its next attempt
	StepRunning   StepState = "running"
	StepSucceeded StepState = "succeeded"
	StepFailed    StepState = "failed"
	StepCancelled StepState = "cancelled"
	StepSkipped   StepState = "skipped"    // for a reason of its own, such as a misfire
	StepHeld      StepState = "held"       // skipped, because an upstream run did not succeed or came too late
	StepNotNeeded StepState = "not_needed" // skipped, because it is for a failure and there was none. This is no trouble.
	StepAbsent    StepState = "absent"     // it has no run and will get none, as when its task is paused
	StepUnknown   StepState = "unknown"    // its ledger cannot be read
)

// Ended says that nothing more will happen to the step unless somebody asks for it.
func (s StepState) Ended() bool {
	return s != StepNotDue && s != StepWaiting && s != StepPending && s != StepRunning && s != StepUnknown
}

// The causes that come of workflows and limits.
const (
	Upstream    Cause = "upstream"     // it waits for the upstream run BatchID
	AtLimit     Cause = "limit"        // every place under its limit is taken
	NoWorkflows Cause = "no_workflows" // its executors are of a release without after, limit and calendarShift
	BadWorkflow Cause = "bad_workflow" // its after cannot be followed, as Detail says
	// These are of a [Concern] of the kind [Held] alone.
	UpstreamAbsent Cause = "upstream_absent" // an upstream run will never exist
	UpstreamLate   Cause = "upstream_late"   // catchUp has ended its wait
	// Unfinished is of a [Concern] of the kind [Late] whose run is at work.
	Unfinished Cause = "unfinished"
)
