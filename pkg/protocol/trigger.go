package protocol

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/task"
)

const (
	maxCallerBytes = 255
	// maxRetries leaves room for the attempt that a task in sharding mode gets after its retries.
	maxRetries = limits.MaxRetryCount + 1
)

// Parent is the run that a child's run follows.
type Parent struct {
	BatchID string `json:"batchId"`
	// Results has an entry for each of the parent's shards, which is null if that left none.
	Results []json.RawMessage `json:"results"`
}

func (p *Parent) check() error {
	if p == nil {
		return nil
	}
	_, err := ParseBatchID(p.BatchID)
	return cmp.Or(limits.CheckResults(p.Results), err)
}

// Trigger asks an executor, on [TriggerPath], to make the next attempt at a run.
type Trigger struct {
	BatchID        string `json:"batchId"`
	TaskID         string `json:"taskId"`
	ExecutorMethod string `json:"executorMethod"`
	TriggerTime    int64  `json:"triggerTime"`

	Env             string          `json:"env,omitempty"`
	RetryCount      int             `json:"retryCount"`
	RetryDelayMs    int64           `json:"retryDelayMs"`
	RetryMaxDelayMs int64           `json:"retryMaxDelayMs"`
	TimeoutMs       int64           `json:"timeoutMs"`
	WarnAfterMs     int64           `json:"warnAfterMs,omitempty"`
	Overlap         task.Overlap    `json:"overlap"`
	Params          json.RawMessage `json:"params"`
	ShardIndex      int             `json:"shardIndex"`
	ShardTotal      int             `json:"shardTotal"`
	MaxParallel     int             `json:"maxParallel,omitempty"`
	Parent          *Parent         `json:"parent,omitempty"`
	// Upstream has the run of each task that this one has waited for.
	Upstream []Upstream `json:"upstream,omitempty"`
	Limit    *Limit     `json:"limit,omitempty"`
	// DueAt, if set, is when the run may start in place of TriggerTime, because a calendar has shifted it.
	DueAt int64 `json:"dueAt,omitempty"`
	// Children, with a Position, has the ledger remember each, from the run's first attempt on.
	Children []string `json:"children,omitempty"`
	// Broadcast asks this instance to run its own copy, retries included, with no ledger.
	Broadcast bool `json:"broadcast,omitempty"`

	// Caller names the sender in the ledger.
	Caller string `json:"caller,omitempty"`
	// Elsewhere says that the sender has another instance to try, so the one that failed last should not retry.
	Elsewhere bool `json:"elsewhere,omitempty"`
	// Wait asks to be held, not told "running", when the attempt is already under way on this instance.
	Wait bool `json:"wait,omitempty"`
	// Position comes from a dispatcher that follows the run until it has an outcome.
	Position *Position `json:"position,omitempty"`
	// Placement goes only to a bridge.
	Placement *Placement `json:"placement,omitempty"`
	// InDoubt tells a bridge or an agent that its ledger has gone back, and may have lost the record of an attempt at this run.
	InDoubt bool `json:"inDoubt,omitempty"`
}

// Position is how far a dispatcher has come with a task.
type Position struct {
	// Revision is that of the ledger's state of the task, on which the dispatcher acts.
	Revision    int64 `json:"revision"`
	ConfirmedAt int64 `json:"confirmedAt,omitempty"`
	// Settled: every scheduled run up to here has an outcome.
	Settled int64 `json:"settled,omitempty"`
	// Reached: every scheduled run up to here was delivered or is waiting its turn, and so is no misfire.
	Reached int64 `json:"reached,omitempty"`
	// Seen is how far the ledger was settled when the dispatcher last read it, and Ended the scheduled run whose outcome
	// it learnt of last. A ledger that lacks either has gone back, and takes nothing from this position.
	Seen  int64 `json:"seen,omitempty"`
	Ended int64 `json:"ended,omitempty"`
	// Next is the instant of a fixed-delay schedule. A ledger that has another, and no outcome at this one, has gone back too.
	Next int64 `json:"next,omitempty"`
	// Latest is the last scheduled run that the dispatcher knows to have started. A ledger that is short of it has gone back too.
	Latest int64 `json:"latest,omitempty"`
	// DueThrough is set for a schedule that a calendar shifts, and says that the instants up to here are due. It takes the
	// place of a Reached that is set, and of the clock as the end of a skip.
	DueThrough int64 `json:"dueThrough,omitempty"`
	// DeferredTo says that the run at the instant after DueThrough waits until then, and must not be pruned meanwhile.
	DeferredTo int64 `json:"deferredTo,omitempty"`
}

// Placement tells a bridge how to choose among the instances behind it, as a dispatcher would among its own.
type Placement struct {
	Route task.Route `json:"route"`
	// Key is what "hash" hashes, and decides where "round-robin" starts. Turn is how far that has gone.
	Key  string `json:"key"`
	Turn uint64 `json:"turn"`
}

// NewTrigger returns the request for the run of t that is scheduled at triggerTime.
func NewTrigger(t task.Task, triggerTime int64) Trigger {
	params := t.Params
	if len(params) == 0 {
		params = json.RawMessage("{}")
	}
	return Trigger{
		BatchID: BatchID{TaskID: t.ID, TriggerTime: triggerTime}.String(), TaskID: t.ID,
		ExecutorMethod: t.ExecutorMethod, TriggerTime: triggerTime,
		RetryCount: t.RetryCount, RetryDelayMs: t.RetryDelay.Milliseconds(), RetryMaxDelayMs: t.RetryMaxDelay.Milliseconds(),
		TimeoutMs: t.Timeout.Milliseconds(), WarnAfterMs: t.WarnAfter.Milliseconds(), Overlap: t.Overlap, Params: params, ShardTotal: 1,
		MaxParallel: t.MaxParallel, Children: t.Children, Limit: limitOf(&t), Broadcast: t.Mode == task.ModeBroadcast,
	}
}

// Narrow makes the request one for a shard of the run with that part.
func (t *Trigger) Narrow(part string, shard, total int) {
	t.BatchID = BatchID{TaskID: t.TaskID, TriggerTime: t.TriggerTime, Part: part, Shard: shard, Sharded: total > 1}.String()
	t.ShardIndex, t.ShardTotal = shard, total
}

// ParseTrigger reads and checks a request body. Absent fields default as in the task list.
func ParseTrigger(body []byte) (Trigger, BatchID, error) {
	t := NewTrigger(task.Default(), 0)
	t.BatchID = ""
	if lists := limits.Outline[struct {
		Children limits.Counted
		Parent   struct{ Results limits.Counted }
	}](body); len(lists.Children) > limits.MaxChildren+1 || len(lists.Parent.Results) > limits.MaxShards {
		return t, BatchID{}, fmt.Errorf("a trigger has at most %d children, and its parent %d results", limits.MaxChildren, limits.MaxShards)
	}
	if tooManyUpstream(body) {
		return t, BatchID{}, errManyUpstream
	}
	if err := json.Unmarshal(body, &t); err != nil {
		return t, BatchID{}, fmt.Errorf("the body is not a trigger: %w", err)
	}
	id, err := t.Check()
	return t, id, err
}

// Check returns the run's batch ID, or why an executor would refuse the trigger as malformed. It replaces params that
// are null, as encoders write an absent value, by {}.
func (t *Trigger) Check() (BatchID, error) {
	if string(t.Params) == "null" {
		t.Params = json.RawMessage("{}")
	}
	if t.BatchID == "" || t.TaskID == "" || t.ExecutorMethod == "" || t.TriggerTime == 0 {
		return BatchID{}, errors.New("batchId, taskId, executorMethod and triggerTime are all required")
	}
	id, err := ParseBatchID(t.BatchID)
	if err != nil {
		return id, err
	}
	return id, t.check(id)
}

func (t Trigger) check(id BatchID) error {
	overlaps := []task.Overlap{task.OverlapQueue, task.OverlapSkip, task.OverlapReplace, task.OverlapAllow}
	children := len(t.Children)
	if slices.Contains(t.Children, limits.AfterChild) {
		children--
	}
	switch {
	case id.TaskID != t.TaskID || id.TriggerTime != t.TriggerTime:
		return fmt.Errorf("batchId %q does not start with this request's <taskId>@<triggerTime>", t.BatchID)
	case t.ShardTotal < 1 || t.ShardTotal > limits.MaxShards || t.ShardIndex < 0 || t.ShardIndex >= t.ShardTotal:
		return fmt.Errorf("shardTotal must be 1 to %d, and shardIndex 0 to shardTotal - 1", limits.MaxShards)
	case id.Shard != t.ShardIndex || (t.ShardTotal > 1 && !id.Sharded):
		return fmt.Errorf("batchId %q must end in #shard-%d", t.BatchID, t.ShardIndex)
	case t.RetryCount < 0 || t.RetryCount > maxRetries:
		return fmt.Errorf("retryCount must be 0 to %d", maxRetries)
	case t.MaxParallel < 0 || children > limits.MaxChildren:
		return fmt.Errorf("maxParallel must not be negative, and there are at most %d children", limits.MaxChildren)
	case t.Broadcast && (id.Part != "" || id.Sharded):
		return errors.New("a broadcast has no parts or shards")
	case t.Broadcast && t.Limit != nil:
		return errors.New("a broadcast has no ledger, and so no limit")
	case t.DueAt < 0:
		return errors.New("dueAt must not be negative")
	case min(t.TimeoutMs, t.RetryDelayMs, t.RetryMaxDelayMs) < 0 || max(t.TimeoutMs, t.RetryDelayMs, t.RetryMaxDelayMs) > limits.MaxMillis:
		return fmt.Errorf("timeoutMs, retryDelayMs and retryMaxDelayMs must be 0 to %d", limits.MaxMillis)
	case t.WarnAfterMs < 0 || t.WarnAfterMs > limits.MaxMillis:
		return fmt.Errorf("warnAfterMs must be 0 to %d", limits.MaxMillis)
	case !slices.Contains(overlaps, t.Overlap):
		return fmt.Errorf("overlap must be one of %v", overlaps)
	case len(t.Params) > limits.MaxParamsBytes:
		return fmt.Errorf("params are over the limit of %d bytes", limits.MaxParamsBytes)
	case len(t.Caller) > maxCallerBytes:
		return fmt.Errorf("caller is over the limit of %d bytes", maxCallerBytes)
	}
	for _, child := range t.Children {
		if err := task.CheckID(child); err != nil {
			return fmt.Errorf("children: %w", err)
		}
	}
	return cmp.Or(t.Parent.check(), t.Limit.check(), checkUpstream(t.Upstream))
}

// BackoffMs is the wait after a run's nth failure: it doubles from RetryDelayMs up to RetryMaxDelayMs.
func (t Trigger) BackoffMs(n int) int64 {
	limit := max(t.RetryDelayMs, t.RetryMaxDelayMs)
	delay := t.RetryDelayMs
	for ; n > 1 && delay < limit; n-- {
		delay *= 2
	}
	return min(delay, limit)
}
