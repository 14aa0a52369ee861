package protocol

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nacron/nacron/pkg/task"
)

// The limits of one [Sync].
const (
	MaxSyncTasks = 200
	MaxSyncRuns  = 1000 // named in Runs and Cancel, of all its tasks together
)

// Sync tells the ledger about tasks and reads them back, on [SyncPath]. Its instants are by the ledger's clock.
type Sync struct {
	Env   string     `json:"env,omitempty"`
	Tasks []TaskSync `json:"tasks"`
	// Source asks for the IDs of the tasks that this source has scheduled.
	Source string `json:"source,omitempty"`
}

// TaskSync is one task's part of a [Sync]. The writes are made first, then the reads.
type TaskSync struct {
	TaskID string  `json:"taskId"`
	Report *Report `json:"report,omitempty"`

	// Skip and Cancel take effect only with a Position of the current revision.
	Position *Position `json:"position,omitempty"`
	Skip     *Skip     `json:"skip,omitempty"`
	// Cancel names runs of a disabled task that get no further attempt. A live attempt is left to finish.
	Cancel []int64 `json:"cancel,omitempty"`

	// The scheduled runs to read: those in (After, Through], and those at the instants in Runs.
	After   int64   `json:"after,omitempty"`
	Through int64   `json:"through,omitempty"`
	Runs    []int64 `json:"runs,omitempty"`
}

// Report is a task as a dispatcher knows it. Of two reports, the one that its source confirmed later wins.
type Report struct {
	Source string `json:"source"`
	// Definition is a checksum of the task's fields.
	Definition string `json:"definition"`
	// Periods are the schedules that the dispatcher has seen, oldest first. The last is in force.
	Periods []Period `json:"periods"`
	// StartAt lets the first schedule that the ledger ever hears of reach back.
	StartAt int64 `json:"startAt,omitempty"`
}

// Period is a stretch of time with one schedule: after Since, up to and including the next period's Since.
type Period struct {
	// Schedule means nothing to an executor, except that it is empty for a disabled or removed task.
	Schedule string `json:"schedule"`
	Since    int64  `json:"since"`
	// ConfirmedAt, in a report, is when the source was last seen to hold this schedule.
	ConfirmedAt int64 `json:"confirmedAt,omitempty"`
	// Lapsed, from the ledger, says that the schedule was changed at some unknown time in this period.
	Lapsed bool `json:"lapsed,omitempty"`
}

// Position is how far a dispatcher has come with a task.
type Position struct {
	// Revision is that of the [TaskState] on which the dispatcher acts.
	Revision    int64 `json:"revision"`
	ConfirmedAt int64 `json:"confirmedAt,omitempty"`
	// Settled: every scheduled run up to here has an outcome.
	Settled int64 `json:"settled,omitempty"`
	// Reached: every scheduled run up to here was delivered or is waiting its turn, and so is no misfire.
	Reached int64 `json:"reached,omitempty"`
}

// Skip records the scheduled runs from From to Through as skipped. It stops short of any run that the ledger knows.
type Skip struct {
	From    int64  `json:"from"`
	Through int64  `json:"through"`
	Reason  Reason `json:"reason"`
	// Undelivered makes the skip void if the ledger has reached From meanwhile.
	Undelivered bool `json:"undelivered,omitempty"`
}

// SyncAnswer answers a [Sync], with its tasks in the same order.
type SyncAnswer struct {
	Now          int64       `json:"now"`
	PrunedBefore int64       `json:"prunedBefore"`
	Tasks        []TaskState `json:"tasks"`
	Scheduled    []string    `json:"scheduled,omitempty"`
}

// TaskState is what the ledger holds of a task. Revision is 0 if it has had no report.
type TaskState struct {
	TaskID string `json:"taskId"`
	// Revision changes with the definition, the periods, and each Skip.
	Revision    int64    `json:"revision"`
	Definition  string   `json:"definition,omitempty"`
	ConfirmedAt int64    `json:"confirmedAt,omitempty"`
	Periods     []Period `json:"periods,omitempty"`
	Settled     int64    `json:"settled"`
	Reached     int64    `json:"reached"`
	// Latest: the ledger knows of no run after this instant.
	Latest int64      `json:"latest"`
	Runs   []RunState `json:"runs,omitempty"`
}

// RunState is a run that has an attempt or an outcome, or a stretch of skipped runs.
type RunState struct {
	TriggerTime int64   `json:"triggerTime"`
	Through     int64   `json:"through"`
	Outcome     Outcome `json:"outcome,omitempty"`
	Reason      Reason  `json:"reason,omitempty"`

	// Without an outcome: when the first attempt started, and whether one is live or else when the next may start.
	StartedAt int64 `json:"startedAt,omitempty"`
	Running   bool  `json:"running,omitempty"`
	RetryAt   int64 `json:"retryAt,omitempty"`
	// Followed says that a dispatcher started the run, and so dispatchers must see it to its outcome.
	Followed bool `json:"followed,omitempty"`
}

// ParseSync reads and checks a request body.
func ParseSync(body []byte) (Sync, error) {
	var s Sync
	if err := json.Unmarshal(body, &s); err != nil {
		return s, fmt.Errorf("the body is not a sync: %w", err)
	}
	runs := 0
	for _, t := range s.Tasks {
		if err := t.check(); err != nil {
			return s, fmt.Errorf("task %.80q: %w", t.TaskID, err)
		}
		runs += len(t.Runs) + len(t.Cancel)
	}
	if len(s.Tasks) > MaxSyncTasks || runs > MaxSyncRuns {
		return s, fmt.Errorf("a sync names at most %d tasks and %d runs", MaxSyncTasks, MaxSyncRuns)
	}
	return s, nil
}

func (t TaskSync) check() error {
	if r := t.Report; r != nil && (len(r.Periods) == 0 || len(r.Source) > 64 || len(r.Definition) > 64) {
		return errors.New("a report has at least one period, and a source and a definition of at most 64 bytes")
	}
	if t.Skip != nil {
		switch t.Skip.Reason {
		case ReasonMisfire, ReasonCatchUp, ReasonDisabled, ReasonRescheduled:
		default:
			return fmt.Errorf("%.40q is no reason to skip", t.Skip.Reason)
		}
	}
	return task.CheckID(t.TaskID)
}
