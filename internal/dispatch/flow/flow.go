// Package flow owns the one answer to what a step of a workflow waits for, and to whether it runs. The planner acts on
// that answer, and the console, the alerts and backfills explain and preview by it.
//
// It does no I/O and reads no clock. It may import the task and the messages, and not the planner.
//
// For a step's run, [Runs.LineOf] says which pass through the workflow it belongs to, and [UpstreamInstant] where to look
// in each upstream task. [Runs.In] picks that pass out of what is found there, and [Judge] decides.
package flow

import (
	"cmp"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Input is what a step has found of one of its upstream tasks.
type Input struct {
	Lineage
	// Owed says that a lineage which is empty may yet get a run. Otherwise it counts as skipped.
	Owed bool
}

// Open reports whether the step has to wait for it.
func (in Input) Open() bool {
	run, found := in.Decisive()
	return run.Outcome == "" && (found || in.Owed)
}

// Cause is why a step that needs it to succeed does not run, or for one that has succeeded, why a step that needs it to
// fail does not. It is the root's, and so passes down the graph unchanged.
func (in Input) Cause() wire.Cause {
	run, found := in.Decisive()
	switch _, fate := run.Cause.Root(); {
	case in.Open():
		return wire.NewCause(cmp.Or(in.BatchID(run), in.TaskID), wire.FateLate)
	case !found:
		return wire.NewCause(cmp.Or(in.BatchID(run), in.TaskID), wire.FateAbsent)
	case fate != "":
		return run.Cause
	}
	return wire.NewCause(in.BatchID(run), wire.Fate(run.Outcome))
}

// Upstream is what a handler is told of it. A run that has started is not judged again, so it may meet a retry that has
// no outcome yet, and is then told of the run before.
func (in Input) Upstream() protocol.Upstream {
	run, _ := in.Decisive()
	if run.Outcome == "" {
		run, _ = in.ended().Decisive()
	}
	return protocol.Upstream{TaskID: in.TaskID, BatchID: in.BatchID(run), Outcome: cmp.Or(run.Outcome, protocol.Skipped), Results: run.Results}
}

// Decision is what becomes of a step's run.
type Decision int

// The decisions.
const (
	Wait Decision = iota
	Run
	Skip
)

// Verdict is a decision and its grounds.
type Verdict struct {
	Decision Decision
	// By is the index of the input that it waits for, that has it skipped, or that was the last to end.
	By int
	// Cause is what to record with a skip, or for a run that waits, if catchUp ends the wait.
	Cause wire.Cause
	// ReadyAt, unless it waits, is when the last of the inputs ended.
	ReadyAt int64
}

// Judge decides nothing until every input has an outcome, even where one would settle it. Otherwise the cause that
// passes down, and so whether a step with "when: failed" runs, would depend on which of them had ended first.
func Judge(when task.When, inputs []Input) (v Verdict) {
	failure, other := -1, -1
	for i, in := range inputs {
		run, _ := in.Decisive()
		switch {
		case in.Open():
			return Verdict{Decision: Wait, By: i, Cause: in.Cause()}
		case run.Outcome == protocol.Succeeded:
		case failure < 0 && in.Cause().Failure():
			failure = i
		case other < 0:
			other = i
		}
		if run.FinishedAt > v.ReadyAt {
			v.By, v.ReadyAt = i, run.FinishedAt
		}
	}
	switch {
	case len(inputs) == 0, when == task.WhenDone, when == task.WhenFailed && failure >= 0, when != task.WhenFailed && max(failure, other) < 0:
		v.Decision = Run
		return v
	case failure >= 0:
		v.By = failure
	case other >= 0:
		v.By = other
	}
	v.Decision, v.Cause = Skip, inputs[v.By].Cause()
	return v
}
