package api

import (
	"encoding/json"
	"slices"

	"github.com/nacron/nacron/internal/tasklist/edit"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// MaxBackfill is how many instants one [Backfill] takes.
const MaxBackfill = 500

// Each action has an optional Seen, which is what its caller was shown. The action then does that, or is refused as a
// [Conflict].

// Trigger asks for a run now.
type Trigger struct {
	TaskID string `json:"taskId"`
	// Key names the run, so that repeating the call makes no other. Without one, every call is a new run.
	Key string `json:"key,omitempty"`
	// Params, if set, replace the task's.
	Params json.RawMessage `json:"params,omitempty"`
	// Only leaves out the steps that follow from the task.
	Only bool `json:"only,omitempty"`
	// Seen are the task's params.
	Seen json.RawMessage `json:"seen,omitempty"`
}

// Retry runs again those shards of a failed or cancelled run that did not succeed. For a run that was skipped for
// upstream, it asks for the one that takes its place, provided that its upstream runs now allow that or have yet to end.
type Retry struct {
	BatchID string `json:"batchId"`
	// Seen is the run's [Risk]. A run that has one is not retried without it.
	Seen protocol.Reason `json:"seen,omitempty"`
}

// Risk says why a retry of a run would or might repeat work: "partial", "unknown", or nothing.
func Risk(run wire.RunDetail) protocol.Reason {
	for _, reason := range []protocol.Reason{protocol.ReasonPartial, protocol.ReasonUnknown} {
		if slices.ContainsFunc(run.Shards, func(s wire.ShardDetail) bool { return endedAs(s) == reason }) {
			return reason
		}
	}
	return ""
}

// endedAs is why a shard has failed. For one that was cancelled it is how its last attempt ended, which is unknown if that
// was an agent's or a bridge's job at work.
func endedAs(s wire.ShardDetail) protocol.Reason {
	switch {
	case s.Outcome == protocol.Failed:
		return s.Reason
	case s.Outcome == protocol.Cancelled && len(s.Attempts) > 0:
		return s.Attempts[len(s.Attempts)-1].Failure
	}
	return ""
}

// Requested names a run that its ledger has stored.
type Requested struct {
	BatchID string `json:"batchId"`
	// Repeated says that an earlier call had stored it.
	Repeated bool `json:"repeated,omitempty"`
	// Follows are the steps that the request also runs, in dependency order.
	Follows []string `json:"follows,omitempty"`
}

// Backfill runs a task's past instants from From to To, both inclusive. If they are equal it is that instant, which
// needs Force if a schedule lacks it.
type Backfill struct {
	TaskID string `json:"taskId"`
	From   int64  `json:"from"`
	To     int64  `json:"to"`
	// Force runs instants that have succeeded too. It needs a Key, which names the runs.
	Force  bool            `json:"force,omitempty"`
	Key    string          `json:"key,omitempty"`
	Params json.RawMessage `json:"params,omitempty"`
	// Like is a run of the one instant, whose params and parent the new run keeps.
	Like string `json:"like,omitempty"`
	// Workflow takes every step of the task's workflow: its instants in the range, and the earlier upstream runs that
	// those wait for. It takes neither Params nor Like.
	Workflow bool `json:"workflow,omitempty"`
	// DryRun requests nothing.
	DryRun bool `json:"dryRun,omitempty"`
	// Seen, unless nil, has the batch ID of each instant that a dry run did not pass over. No other is run or answered.
	Seen []string `json:"seen,omitzero"`
}

// Backfilled has the range's first [MaxBackfill] instants, in order. Those of a workflow are in dependency order within
// each trigger time, and a trigger time is never divided between two answers.
type Backfilled struct {
	Instants []Instant `json:"instants"`
	// Next, if set, is the From with which to go on.
	Next int64 `json:"next,omitempty"`
}

// Instant is what a backfill does about one instant.
type Instant struct {
	// TaskID is set in a backfill of a workflow.
	TaskID      string `json:"taskId,omitempty"`
	TriggerTime int64  `json:"triggerTime"`
	// BatchID is the run that was requested, or the one for which the instant is passed over.
	BatchID string `json:"batchId"`
	// PassedOver is empty if this call has requested the run.
	PassedOver Pass `json:"passedOver,omitempty"`
}

// Pass is why a backfill requests nothing for an instant.
type Pass string

// What the instant's run is.
const (
	PassSucceeded   Pass = "succeeded"
	PassOpen        Pass = "open" // it has no outcome yet
	PassPartial     Pass = "partial"
	PassUnknown     Pass = "unknown"
	PassRescheduled Pass = "rescheduled" // a former schedule's, for the same period
	PassRequested   Pass = "requested"   // the very run that this call would make
	PassUpstream    Pass = "upstream"    // its upstream runs have ended, and its when is not met
	PassPaused      Pass = "paused"      // in a workflow, its task is paused
)

// Stop cancels the reruns and retries from From to To that have no outcome.
type Stop struct {
	TaskID string `json:"taskId"`
	From   int64  `json:"from"`
	To     int64  `json:"to"`
	// Workflow stops those of every step of the task's workflow.
	Workflow bool `json:"workflow,omitempty"`
	// Seen is the Now of a read. Runs that were asked for since are left alone.
	Seen int64 `json:"seen,omitempty"`
}

// Stopped has up to [MaxBackfill] runs, the latest first.
type Stopped struct {
	Runs []Cancelled `json:"runs"`
	// Next, if set, is the To with which to go on.
	Next int64 `json:"next,omitempty"`
}

// Cancelled has a run's outcome after a cancel. That is "failed" if one of its shards had failed before.
type Cancelled struct {
	BatchID string           `json:"batchId"`
	Outcome protocol.Outcome `json:"outcome"`
	// Already says that the run had its outcome before this call, which has changed nothing.
	Already bool `json:"already,omitempty"`
}

type (
	// ListText is a list as its source has it now.
	ListText = edit.ListText
	// Edit is a new text for a list.
	Edit = edit.Edit
	// Review is what an [Edit] would do.
	Review = edit.Review
	// Problem is a fault in a list, or a warning.
	Problem = edit.Problem
	// Change is a task that an edit touches.
	Change = edit.Preview
	// Published is a list after a write.
	Published = edit.Published
)
