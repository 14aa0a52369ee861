package protocol

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/task"
)

// Upstream is the run of one of the tasks that a run has waited for.
type Upstream struct {
	TaskID string `json:"taskId"`
	// BatchID names no shard. It is empty if the task has had no instant yet, which counts as skipped.
	BatchID string  `json:"batchId,omitempty"`
	Outcome Outcome `json:"outcome"`
	// Results has an entry for each shard of a run that has succeeded, which is null if that left none.
	Results []json.RawMessage `json:"results,omitempty"`
}

var errManyUpstream = fmt.Errorf("a trigger has at most %d upstream runs, each with %d results", limits.MaxUpstream, limits.MaxShards)

// checkUpstream refuses results that are too large as a whole. A handler that got some of them would take those for all.
func checkUpstream(runs []Upstream) error {
	if len(runs) > limits.MaxUpstream {
		return errManyUpstream
	}
	size := 0
	for i, u := range runs {
		if err := u.check(); err != nil {
			return fmt.Errorf("upstream %.80q: %w", u.TaskID, err)
		}
		if slices.ContainsFunc(runs[:i], func(other Upstream) bool { return other.TaskID == u.TaskID }) {
			return fmt.Errorf("upstream %q is named twice", u.TaskID)
		}
		for _, result := range u.Results {
			size += len(result)
		}
	}
	if size > limits.MaxUpstreamResultsBytes {
		return fmt.Errorf("the results of the upstream runs have %d bytes, and the limit is %d; keep large results in the database",
			size, limits.MaxUpstreamResultsBytes)
	}
	return nil
}

func (u Upstream) check() error {
	if err := task.CheckID(u.TaskID); err != nil {
		return err
	}
	if id, err := ParseBatchID(u.BatchID); u.BatchID != "" && (err != nil || id.TaskID != u.TaskID) {
		return fmt.Errorf("%.80q is no batch ID of that task", u.BatchID)
	}
	if outcomes := []Outcome{Succeeded, Failed, Skipped, Cancelled}; !slices.Contains(outcomes, u.Outcome) {
		return fmt.Errorf("outcome must be one of %v", outcomes)
	}
	if limits.CheckResults(u.Results) != nil {
		return fmt.Errorf("its results are over the limit of %d bytes or %d shards", limits.MaxResultsBytes, limits.MaxShards)
	}
	return nil
}

// tooManyUpstream counts the lists of a large body before they are decoded.
func tooManyUpstream(body []byte) bool {
	type lists struct{ Results limits.Counted }
	return len(limits.Outline[struct{ Upstream limits.Counted }](body).Upstream) > limits.MaxUpstream ||
		slices.ContainsFunc(limits.Outline[struct{ Upstream []lists }](body).Upstream, func(u lists) bool { return len(u.Results) > limits.MaxShards })
}
