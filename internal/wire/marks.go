package wire

import "github.com/nacron/nacron/pkg/protocol"

// MaxMarkedTasks is how many tasks one sync reports as marked.
const MaxMarkedTasks = 1000

// MarksQuery is the part of a [Sync] that asks for the tasks that are failing or slow, and for those that were at any
// time after Since.
type MarksQuery struct {
	Since int64 `json:"since"`
}

// TaskMarks is what has gone wrong with a task's runs.
type TaskMarks struct {
	TaskID string `json:"taskId"`
	// Failed is about runs whose outcome is failed, and Slow about those with an attempt that outlasted warnAfter.
	Failed *Mark `json:"failed,omitempty"`
	Slow   *Mark `json:"slow,omitempty"`
	// Stuck is about a run whose handler has outlasted its attempt, or whose attempts keep being interrupted.
	Stuck *Mark `json:"stuck,omitempty"`
}

// Mark is the latest of a task's runs that went wrong in one way.
type Mark struct {
	// Count is how many of the task's runs have done so. It never goes down while the ledger has the task.
	Count int64 `json:"count"`
	At    int64 `json:"at"`
	// BatchID names no shard. Reason and Error are those of the first shard that failed.
	BatchID string          `json:"batchId"`
	Reason  protocol.Reason `json:"reason,omitempty"`
	Error   string          `json:"error,omitempty"`
	// Over says that a run which started after At has succeeded, and for Slow that it did so in time. For Stuck it
	// says that the run no longer is.
	Over bool `json:"over,omitempty"`
}
