package wire

import (
	"encoding/json"

	"github.com/nacron/nacron/pkg/protocol"
)

// The most that one [History] reads.
const (
	MaxHistoryRuns  = 1000
	MaxRecentTasks  = 200
	MaxRecentRuns   = 20
	MaxChartBuckets = 200
	// MaxNotes is also the most that one [Notes] stores.
	MaxNotes = 200
	// MaxAttempts is how many of a shard's latest attempts a [RunDetail] has, besides the first.
	MaxAttempts = 120
)

// History asks a ledger what has happened. Each part is optional, and has its like in the [HistoryAnswer].
type History struct {
	Env    string       `json:"env,omitempty"`
	Runs   *RunsQuery   `json:"runs,omitempty"`
	Recent *RecentQuery `json:"recent,omitempty"`
	// Run is a batch ID. The logs are those of the shard that it names, or else of shard 0.
	Run   string      `json:"run,omitempty"`
	Chart *ChartQuery `json:"chart,omitempty"`
	Notes *NotesQuery `json:"notes,omitempty"`
}

// HistoryAnswer answers a [History].
type HistoryAnswer struct {
	// Ledger tells ledgers apart, since services may share one.
	Ledger       string `json:"ledger"`
	Now          int64  `json:"now"`
	PrunedBefore int64  `json:"prunedBefore"`

	Runs []RunSummary `json:"runs,omitempty"`
	// Next is the Before of the next page, or empty after the last. A page may be short, or empty, and have a next.
	Next string `json:"next,omitempty"`
	// Recent has each task's latest runs, newest first.
	Recent map[string][]RunSummary `json:"recent,omitempty"`
	// Run is nil if the ledger has no record of it. For an instant within a stretch of skipped runs it is the stretch.
	Run   *RunDetail `json:"run,omitempty"`
	Chart []Bucket   `json:"chart,omitempty"`
	// ChartFrom, if set, says that there were too many runs to count, and the chart has none from before this instant.
	ChartFrom int64 `json:"chartFrom,omitempty"`
	// Stretches are the latest first, and then by task.
	Stretches []Stretch `json:"stretches,omitempty"`
	Notes     []Note    `json:"notes,omitempty"`
}

// RunsQuery reads a task's runs, scheduled or requested, by descending trigger time and part.
type RunsQuery struct {
	TaskID string `json:"taskId"`
	// From and To, if set, bound the trigger time, both inclusive. A stretch is read if any of it is within them.
	From int64 `json:"from,omitempty"`
	To   int64 `json:"to,omitempty"`
	// Outcome, if set, keeps only the runs that have it.
	Outcome protocol.Outcome `json:"outcome,omitempty"`
	Before  string           `json:"before,omitempty"`
	Limit   int              `json:"limit"`
	// Timers adds the runs of the task's timers, which cost more to find, and may be millions.
	Timers bool `json:"timers,omitempty"`
}

// RecentQuery reads the latest Count runs of each task. Where runs have many shards it reads fewer, but at least one.
type RecentQuery struct {
	TaskIDs []string `json:"taskIds"`
	Count   int      `json:"count"`
	// Timers adds the runs of timers. Of a task that has had thousands and few of them lately, it adds a sample.
	Timers bool `json:"timers,omitempty"`
}

// RunSummary is a run with its shards taken together, or a stretch of skipped runs. A stored request is a run even
// before it has started. In a list, its Error is cut to 512 bytes.
type RunSummary struct {
	// BatchID names no shard.
	BatchID string `json:"batchId"`
	// TriggerTime is that of the run's records. For a timer it is when that fired, and may not be its batch ID's.
	TriggerTime int64 `json:"triggerTime"`
	// Key is a timer's.
	Key string `json:"key,omitempty"`
	// Through is the last instant of a stretch, and otherwise 0.
	Through int64 `json:"through,omitempty"`

	// Outcome is as in [RunState]. Reason and Error go with it, or else with the last attempt that failed.
	Outcome protocol.Outcome `json:"outcome,omitempty"`
	Reason  protocol.Reason  `json:"reason,omitempty"`
	Error   string           `json:"error,omitempty"`
	// Without an outcome: whether an attempt is live, or else when the next may start.
	Running bool  `json:"running,omitempty"`
	RetryAt int64 `json:"retryAt,omitempty"`

	// DueAt is the trigger time, or for a run outside the schedule when it was asked for.
	DueAt      int64 `json:"dueAt"`
	StartedAt  int64 `json:"startedAt,omitempty"`
	FinishedAt int64 `json:"finishedAt,omitempty"`
	// Attempts counts those of all shards, and Instance is where the last was made.
	Attempts int    `json:"attempts"`
	Instance string `json:"instance,omitempty"`

	ShardTotal      int `json:"shardTotal,omitempty"`
	ShardsSucceeded int `json:"shardsSucceeded,omitempty"`
}

// Missed says that a scheduled run was skipped because it had not started in time. Its reason tells only why it was not
// made up.
func (r RunSummary) Missed() bool {
	return r.Outcome == protocol.Skipped && r.Reason != protocol.ReasonOverlap && !r.Held() && r.Kind() == KindScheduled
}

// Held says that a run was skipped on account of its upstream runs. Its Error is then a [Cause].
func (r RunSummary) Held() bool {
	_, fate := Cause(r.Error).Root()
	return r.Outcome == protocol.Skipped && (r.Reason == protocol.ReasonUpstream || (r.Reason == protocol.ReasonCatchUp && fate != ""))
}

// Kind says why the run exists.
func (r RunSummary) Kind() Kind { return KindOfRun(r.BatchID) }

// RunDetail is all that a ledger has of a run.
type RunDetail struct {
	RunSummary
	// Request is set for a run outside the schedule.
	Request *Request `json:"request,omitempty"`
	// Shards has each that has an attempt or an outcome, in order.
	Shards []ShardDetail `json:"shards,omitempty"`
}

// ShardDetail is one shard of a run.
type ShardDetail struct {
	Index      int              `json:"index"`
	Outcome    protocol.Outcome `json:"outcome,omitempty"`
	Reason     protocol.Reason  `json:"reason,omitempty"`
	Error      string           `json:"error,omitempty"`
	Result     json.RawMessage  `json:"result,omitempty"`
	FinishedAt int64            `json:"finishedAt,omitempty"`
	// Steps counts the handler's committed steps.
	Steps int `json:"steps,omitempty"`
	// Attempts are in order. Of the shards whose logs are not read, only the last attempt is given, and errors are cut
	// as in a list.
	Attempts []AttemptDetail `json:"attempts,omitempty"`
}

// AttemptDetail is one try at a shard.
type AttemptDetail struct {
	Number   int    `json:"number"`
	Instance string `json:"instance"`
	Caller   string `json:"caller,omitempty"`
	// DueAt is the run's for the first attempt, and for a later one the end of the backoff.
	DueAt     int64 `json:"dueAt"`
	StartedAt int64 `json:"startedAt"`
	EndedAt   int64 `json:"endedAt,omitempty"`
	Running   bool  `json:"running,omitempty"`
	// Failure is empty for an attempt that is running or has succeeded. One whose lease has run out is lost, and has no
	// EndedAt until it is taken over.
	Failure protocol.Reason `json:"failure,omitempty"`
	Error   string          `json:"error,omitempty"`
	Log     string          `json:"log,omitempty"`
}

// ChartQuery counts the outcomes of one task, or with no TaskID of all, in Buckets spans of StepMs from From on. It goes
// by trigger time.
type ChartQuery struct {
	TaskID  string `json:"taskId,omitempty"`
	From    int64  `json:"from"`
	StepMs  int64  `json:"stepMs"`
	Buckets int    `json:"buckets"`
	// Stretches asks for those that reach into the chart, since a bucket counts each as one run.
	Stretches bool `json:"stretches,omitempty"`
}

// MaxStretches is how many one chart tells of.
const MaxStretches = 10_000

// Stretch is a record of several scheduled runs that were skipped.
type Stretch struct {
	TaskID  string          `json:"taskId"`
	From    int64           `json:"from"`
	Through int64           `json:"through"`
	Reason  protocol.Reason `json:"reason"`
}

// Bucket is one span of a chart. Each shard counts as a run. So does a stretch of skipped runs, until a dispatcher adds its further instants. A shard that a retry
// has carried over does not.
type Bucket struct {
	From      int64 `json:"from"`
	Succeeded int   `json:"succeeded"`
	Failed    int   `json:"failed"`
	Skipped   int   `json:"skipped"`
	Cancelled int   `json:"cancelled"`
	// Lateness is from when a run was due to its first attempt. Duration is that of the attempt that ended it.
	Lateness Spread `json:"lateness"`
	Duration Spread `json:"duration"`
}

// Spread sums up some lengths of time, in a form that can be added to another's.
type Spread struct {
	Count int   `json:"count"`
	SumMs int64 `json:"sumMs"`
	MaxMs int64 `json:"maxMs"`
}

// Add takes in another's lengths.
func (s *Spread) Add(other Spread) {
	s.Count, s.SumMs, s.MaxMs = s.Count+other.Count, s.SumMs+other.SumMs, max(s.MaxMs, other.MaxMs)
}

// Observe takes in one length. It counts a negative one, which a clock that was set back leaves, as 0.
func (s *Spread) Observe(ms int64) { s.Add(Spread{Count: 1, SumMs: max(ms, 0), MaxMs: ms}) }

// NotesQuery reads the latest notes of one task, or with no TaskID of all.
type NotesQuery struct {
	TaskID string `json:"taskId,omitempty"`
	Limit  int    `json:"limit"`
	// BatchID, if set, keeps only the notes of that run of the task.
	BatchID string `json:"batchId,omitempty"`
	// From, if set, reads the earliest notes from that instant on, oldest first.
	From int64 `json:"from,omitempty"`
	// Spans reads the task's notes that hold a [Span], and no others.
	Spans bool `json:"spans,omitempty"`
}

// Note says who did what to a task. The ledger cuts User to 255 bytes, and Detail to 2,048.
type Note struct {
	TaskID string `json:"taskId"`
	// Key, of 1 to 200 bytes, names the note within its task, so that storing it again changes nothing.
	Key string `json:"key"`
	// At is when it was done, by the ledger's clock. For a note that has none, or a later one, the ledger takes its own time.
	At   int64  `json:"at,omitempty"`
	User string `json:"user"`
	// Action is run, backfill, retry, cancel, pause, resume or publish.
	Action  string `json:"action"`
	BatchID string `json:"batchId,omitempty"`
	Detail  string `json:"detail,omitempty"`
}

// Notes is the body of a request to [NotesPath], which stores them and answers {}.
type Notes struct {
	Env   string `json:"env,omitempty"`
	Notes []Note `json:"notes"`
}
