package wire

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/pkg/protocol"
)

// MaxPending is how many of a task's [Pending] entries one sync reads: of its own runs, and for each child.
const MaxPending = 32

// Request is a run outside the schedule: a child's, or one that somebody asked for. Its part names it within its task
// for as long as the ledger keeps it, so storing it again changes nothing.
type Request struct {
	Part string `json:"part"`
	// TriggerTime, and Since, from which catchUp counts, default to the time at which the request is stored.
	TriggerTime int64 `json:"triggerTime,omitempty"`
	Since       int64 `json:"since,omitempty"`
	// Params, if set, replace the task's.
	Params json.RawMessage  `json:"params,omitempty"`
	Parent *protocol.Parent `json:"parent,omitempty"`
	// Retries, if set, is the batch ID of a run of the same task and instant that has failed or was cancelled. This run
	// takes over its shard total, its shards that succeeded and its steps. The part must be the [RetryPart] of that ID.
	Retries string `json:"retries,omitempty"`
	// ShardTotal is set by the ledger, for a retry of a run that had started.
	ShardTotal int `json:"shardTotal,omitempty"`
}

// Check reports why an executor would refuse the request.
func (r Request) Check() error {
	if len(r.Params) > limits.MaxParamsBytes {
		return fmt.Errorf("params are over the limit of %d bytes", limits.MaxParamsBytes)
	}
	if err := checkPart(r.Part, max(r.TriggerTime, 1)); err != nil {
		return err
	}
	if err := r.checkRetry(); err != nil {
		return err
	}
	if r.Parent == nil {
		return nil
	}
	_, err := protocol.ParseBatchID(r.Parent.BatchID)
	return cmp.Or(limits.CheckResults(r.Parent.Results), err)
}

func (r Request) checkRetry() error {
	if r.Retries == "" && KindOf(r.Part) != KindRetry {
		return nil
	}
	switch id, err := protocol.ParseBatchID(r.Retries); {
	case err != nil:
		return fmt.Errorf("the run to retry: %w", err)
	case KindOf(id.Part) == KindTimer:
		return ErrTimerPart
	case id.Sharded:
		return fmt.Errorf("a retry is of a whole run, and %q names a shard", r.Retries)
	case r.Part != RetryPart(r.Retries) || r.TriggerTime != id.TriggerTime:
		return fmt.Errorf("a retry of %q has the part %s and the trigger time %d", r.Retries, RetryPart(r.Retries), id.TriggerTime)
	}
	return nil
}

func checkPart(part string, triggerTime int64) error {
	id, err := protocol.ParseBatchID(protocol.BatchID{TaskID: "t", TriggerTime: triggerTime, Part: part}.String())
	if err != nil || part == "" || id.Part != part {
		return fmt.Errorf(`%.80q at %d is not a part: "#", then at most %d ASCII letters, digits and "_-.:"`, part, triggerTime, limits.MaxPartBytes-1)
	}
	if KindOf(part) == KindTimer {
		return ErrTimerPart
	}
	return nil
}

// PendingKey names a [Pending] within its task.
type PendingKey struct {
	TriggerTime int64  `json:"triggerTime"`
	Part        string `json:"part,omitempty"`
	Child       string `json:"child,omitempty"`
}

// Pending is work that no schedule tells of, which the ledger keeps until a dispatcher says that it is done. With no
// Child it is a stored [Request], to be run. With one it is a run whose child is to be requested, if it succeeds.
type Pending struct {
	PendingKey
	// BatchID is set for a timer's run, whose ID does not follow from the key.
	BatchID string `json:"batchId,omitempty"`
	// Run is nil until the run has an attempt or an outcome.
	Run     *RunState `json:"run,omitempty"`
	Request *Request  `json:"request,omitempty"`
	// Results are those of a run that has succeeded, for its child.
	Results []json.RawMessage `json:"results,omitempty"`
}

// Withdrawal gives a stored [Request] up. One that has not started is skipped. If the reason is "disabled", one that
// has started gets no further attempt.
type Withdrawal struct {
	TriggerTime int64           `json:"triggerTime"`
	Part        string          `json:"part"`
	Reason      protocol.Reason `json:"reason"`
	Cause       Cause           `json:"cause,omitempty"`
}

// ChildRequest is the one request for a child of the run parent, which has succeeded with these results.
func ChildRequest(parent string, triggerTime, finishedAt int64, results []json.RawMessage) Request {
	return Request{Part: ChildPartOf(parent, triggerTime), TriggerTime: triggerTime, Since: finishedAt, Parent: &protocol.Parent{BatchID: parent, Results: results}}
}
