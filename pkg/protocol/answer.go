package protocol

// Answer is what became of a [Trigger]. One with an Outcome is final.
type Answer struct {
	Status       Status  `json:"status"`
	Outcome      Outcome `json:"outcome,omitempty"`
	Reason       Reason  `json:"reason,omitempty"`
	Error        string  `json:"error,omitempty"`
	Attempt      int     `json:"attempt,omitempty"`
	DurationMs   int64   `json:"durationMs"`
	RetryAfterMs int64   `json:"retryAfterMs,omitempty"`
	// Failures, in an answer that calls for a retry, is how many tries the run has used up.
	Failures int `json:"failures,omitempty"`
	// StartedAt is when the attempt that this answer ends began, by the ledger's clock as the trigger's Position gives
	// it. It is 0 without a Position, and in an answer that only repeats what the ledger holds.
	StartedAt int64 `json:"startedAt,omitempty"`
	// Repeated, with the status "skipped", says that the run had been skipped before this request.
	Repeated bool `json:"repeated,omitempty"`
}

// Status says what one request did.
type Status string

// The statuses of an [Answer].
const (
	StatusSuccess    Status = "success"    // this request's attempt committed
	StatusDuplicated Status = "duplicated" // the run had its outcome already
	StatusFailure    Status = "failure"    // this request's attempt failed and was rolled back
	StatusRunning    Status = "running"    // an attempt is under way, or its COMMIT is in doubt
	StatusBusy       Status = "busy"       // nothing was started
	StatusSkipped    Status = "skipped"    // the run is recorded as skipped
)

// Outcome is the final state of a run.
type Outcome string

// The outcomes of a run.
const (
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"
	Skipped   Outcome = "skipped"
	Cancelled Outcome = "cancelled"
)

// Reason explains a busy answer, a failed attempt, or an outcome other than success.
type Reason string

// Why an executor is busy.
const (
	ReasonStarting  Reason = "starting"
	ReasonDraining  Reason = "draining"
	ReasonFull      Reason = "full"
	ReasonDatabase  Reason = "database"
	ReasonQueued    Reason = "queued"
	ReasonLimit     Reason = "limit" // its limit has no place free, or older runs wait for those that are
	ReasonBackoff   Reason = "backoff"
	ReasonEarly     Reason = "early"
	ReasonElsewhere Reason = "elsewhere"
)

// Why an attempt, or after its last attempt a run, failed.
const (
	ReasonError       Reason = "error"
	ReasonPanic       Reason = "panic"
	ReasonTimeout     Reason = "timeout"
	ReasonPartial     Reason = "partial"     // part of the work may be committed, so there is no retry
	ReasonLost        Reason = "lost"        // its process died or froze, or lost the database
	ReasonUnknown     Reason = "unknown"     // a bridge or an agent did not see its end, so it may have done its work
	ReasonInterrupted Reason = "interrupted" // by a shutdown, or before the handler started; spends no retry
	ReasonSuperseded  Reason = "superseded"  // the run got its outcome from elsewhere meanwhile
)

// Why a run was skipped or cancelled.
const (
	ReasonOverlap     Reason = "overlap"
	ReasonMisfire     Reason = "misfire"
	ReasonCatchUp     Reason = "catch_up"
	ReasonDisabled    Reason = "disabled"
	ReasonRescheduled Reason = "rescheduled"
	ReasonReplaced    Reason = "replaced"
	ReasonRequested   Reason = "requested"
	ReasonAbandoned   Reason = "abandoned"
	ReasonUpstream    Reason = "upstream" // the runs that it waited for did not end as its task requires
)

// ReasonCarried marks a shard that succeeded in the run which this one retries, and so was not run again.
const ReasonCarried Reason = "carried"
