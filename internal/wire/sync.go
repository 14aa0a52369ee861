package wire

import (
	"strings"

	"github.com/nacron/nacron/pkg/protocol"
)

// The limits of one [Sync].
const (
	MaxSyncTasks   = 200
	MaxSyncSources = 100
	MaxSyncRuns    = 1000 // named in Runs, Instants, Cancel, Requests, Withdraw and Done, of all its tasks together
)

// Sync tells the ledger about tasks and reads them back, on [SyncPath]. Its instants are by the ledger's clock.
type Sync struct {
	Env   string     `json:"env,omitempty"`
	Tasks []TaskSync `json:"tasks"`
	// Sources asks for the IDs of the tasks that each of these has scheduled.
	Sources []string `json:"sources,omitempty"`
	// Pending asks for the IDs of the tasks that have a [Pending].
	Pending bool `json:"pending,omitempty"`
	// Marks asks for the tasks whose runs have failed or been slow.
	Marks *MarksQuery `json:"trouble,omitempty"`
	// Ledger asks for the ledger's ID.
	Ledger bool `json:"ledger,omitempty"`
	// Service is the name by which the dispatcher has reached this executor. One that does not register itself in Nacos
	// learns from it whose timers it fires.
	Service string `json:"service,omitempty"`
}

// TaskSync is one task's part of a [Sync]. The writes are made first, then the reads.
type TaskSync struct {
	TaskID string  `json:"taskId"`
	Report *Report `json:"report,omitempty"`

	// Skip, Cancel, Withdraw and Pace take effect only with a Position of the current revision.
	Position *protocol.Position `json:"position,omitempty"`
	Skip     *Skip              `json:"skip,omitempty"`
	// Cancel names runs of a disabled task that get no further attempt. A live attempt is left to finish.
	Cancel   []int64      `json:"cancel,omitempty"`
	Withdraw []Withdrawal `json:"withdraw,omitempty"`
	Pace     *Pace        `json:"pace,omitempty"`

	// Requests are stored, unless their parts are already, or IfRevision is set and is not the task's. That voids Report too.
	Requests   []Request `json:"requests,omitempty"`
	IfRevision *int64    `json:"ifRevision,omitempty"`
	// Done are forgotten, if their runs have an outcome.
	Done []PendingKey `json:"done,omitempty"`

	// The scheduled runs to read: those in (After, Through], and those at the instants in Runs.
	After   int64   `json:"after,omitempty"`
	Through int64   `json:"through,omitempty"`
	Runs    []int64 `json:"runs,omitempty"`
	// Instants asks for every run at these trigger times, whatever its part, and for a skipped stretch that covers one.
	// Results asks for their results too.
	Instants []int64 `json:"instants,omitempty"`
	Results  bool    `json:"results,omitempty"`
	// Pending asks for the task's earliest [Pending] entries.
	Pending bool `json:"pending,omitempty"`
}

// Pace has the ledger set a fixed-delay task's next instant, unless the run at the present one has no outcome yet.
type Pace struct {
	DelayMs   int64 `json:"delayMs"`
	NotBefore int64 `json:"notBefore,omitempty"`
}

// Removed follows the key of a list that no longer has a task.
const Removed = "-"

// SameList reports whether two values of [Report.List] name one list.
func SameList(x, y string) bool {
	return strings.TrimSuffix(x, Removed) == strings.TrimSuffix(y, Removed)
}

// Report is a task as a dispatcher knows it. Of two reports from one list, the one from the newer version wins, and
// otherwise the one that its source confirmed later.
type Report struct {
	Source string `json:"source"`
	// List is the key of the task's list, and StoredAt when Nacos stored that version of it, if that is known.
	List     string `json:"list,omitempty"`
	StoredAt int64  `json:"storedAt,omitempty"`
	// Over, if it is the ledger's List, has the report win whenever it was confirmed.
	Over string `json:"over,omitempty"`
	// Definition is a checksum of the task's fields.
	Definition string `json:"definition"`
	// Periods are the schedules that the dispatcher has seen, oldest first. The last is in force.
	Periods []Period `json:"periods"`
	// StartAt lets the first schedule that the ledger ever hears of reach back.
	StartAt int64 `json:"startAt,omitempty"`
	// Entry is nil for a task that its list no longer has.
	Entry *Entry `json:"entry,omitempty"`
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

// Skip records the scheduled runs from From to Through as skipped. It stops short of any run that the ledger knows.
type Skip struct {
	From    int64           `json:"from"`
	Through int64           `json:"through"`
	Reason  protocol.Reason `json:"reason"`
	Cause   Cause           `json:"cause,omitempty"`
	// Undelivered makes the skip void if the ledger has reached From meanwhile.
	Undelivered bool `json:"undelivered,omitempty"`
}

// SyncAnswer answers a [Sync], with its tasks in the same order.
type SyncAnswer struct {
	Now          int64               `json:"now"`
	PrunedBefore int64               `json:"prunedBefore"`
	Tasks        []TaskState         `json:"tasks"`
	Scheduled    map[string][]string `json:"scheduled,omitempty"`
	Pending      []string            `json:"pending,omitempty"`
	Marks        []TaskMarks         `json:"trouble,omitempty"`
	Ledger       string              `json:"ledger,omitempty"`
	// Instances, from a bridge, is how many instances it stands for: at least 1. Its triggers then get a [protocol.Placement].
	Instances int `json:"instances,omitempty"`
	// AtMostOnce, from an agent, says that its work is not undone when its ledger goes back. Its triggers may then have
	// InDoubt, as a bridge's may.
	AtMostOnce bool `json:"atMostOnce,omitempty"`
	// Timers says that this executor can fire timers, and so stores each [Report.Entry].
	Timers bool `json:"timers,omitempty"`
	// Workflows says that it reads [TaskSync.Instants], stores causes, and heeds a trigger's Upstream, Limit and DueAt.
	Workflows bool `json:"workflows,omitempty"`
}

// TaskState is what the ledger holds of a task. Revision is 0 if it has had no report.
type TaskState struct {
	TaskID string `json:"taskId"`
	// Revision changes with the definition, the periods, and each Skip.
	Revision    int64    `json:"revision"`
	Definition  string   `json:"definition,omitempty"`
	ConfirmedAt int64    `json:"confirmedAt,omitempty"`
	List        string   `json:"list,omitempty"`
	StoredAt    int64    `json:"storedAt,omitempty"`
	Periods     []Period `json:"periods,omitempty"`
	Settled     int64    `json:"settled"`
	Reached     int64    `json:"reached"`
	// NoEntry says that the ledger has no [Entry] of this Definition, as after a report to an executor of version 1.
	NoEntry bool `json:"noEntry,omitempty"`
	// Latest: the ledger knows of no scheduled run after this instant.
	Latest int64 `json:"latest"`
	// Next is the one instant of a fixed-delay schedule, or 0 until a [Pace] has set it.
	Next int64      `json:"next,omitempty"`
	Runs []RunState `json:"runs,omitempty"`
	// AtInstants answers [TaskSync.Instants], in the order of trigger times and then of parts.
	AtInstants []InstantRun `json:"atInstants,omitempty"`
	// Limit is set for a [LimitTask] for which somebody waits.
	Limit *LimitState `json:"limit,omitempty"`
	// Stored has the trigger time of each of the sync's requests that the ledger holds, by part. One whose [Twin] it
	// holds is there under that part.
	Stored map[string]int64 `json:"stored,omitempty"`
	// Refused says, by part, why a retry among them cannot be stored.
	Refused map[string]string `json:"refused,omitempty"`
	Pending []Pending         `json:"pending,omitempty"`
	// Decided are the outcomes that this very sync has recorded. Others that ask for the same are told of none.
	Decided []Decision `json:"decided,omitempty"`
}

// Decision is a shard that was cancelled, or a run or a stretch of runs that was skipped.
type Decision struct {
	From    int64            `json:"from"`
	Through int64            `json:"through"`
	Outcome protocol.Outcome `json:"outcome"`
	Reason  protocol.Reason  `json:"reason"`
}
