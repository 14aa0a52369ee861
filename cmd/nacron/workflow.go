package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

var stepWords = map[api.StepState]string{
	api.StepNone:      "-",
	api.StepNotDue:    "not due",
	api.StepWaiting:   "waiting for upstream",
	api.StepPending:   "waiting",
	api.StepHeld:      "skipped (upstream)",
	api.StepNotNeeded: "not needed",
	api.StepAbsent:    "no run",
}

func stepState(step api.StepRun) string {
	if step.Run != nil && step.State != api.StepWaiting {
		return runState(*step.Run)
	}
	return cmp.Or(stepWords[step.State], string(step.State))
}

// describeRoot is given why the run has not happened, if that is known.
func describeRoot(root api.StepRun, wait *api.Wait, zone *time.Location) string {
	text := cmp.Or(root.BatchID, root.TaskID) + ": " + stepState(root)
	switch {
	case wait != nil:
		return text + ", as " + describeWait(*wait, zone)
	case root.Run != nil && !root.Run.Held():
		return withDetail(text, clipped(singleLine(root.Run.Error), 200))
	}
	return text
}

func describeNeeds(facts *textTable, n api.Needs) {
	if len(n.After) > 0 {
		facts.field("After", strings.Join(n.After, ", ")+" (when: "+n.When+")")
	}
	if n.ExpectWithinMs > 0 {
		facts.field("Expected within", (time.Duration(n.ExpectWithinMs) * time.Millisecond).String())
	}
	if n.Limit != "" {
		facts.field("Limit", fmt.Sprintf("%s (%d at once)", n.Limit, n.LimitSize))
	}
}

func upstreamTable(upstream []api.StepRun) textTable {
	var t textTable
	t.add("UPSTREAM", "STATE")
	for _, step := range upstream {
		t.add(cmp.Or(step.BatchID, step.TaskID), stepState(step))
	}
	return t
}

// stepsTable has a row for each step that has a part in the instant.
func stepsTable(w api.Workflow, zone *time.Location) textTable {
	var t textTable
	t.add("STEP", "STATE", "STARTED", "TOOK", "BATCH ID", "DETAIL")
	for _, step := range w.Steps {
		if step.State == api.StepNone {
			continue
		}
		started, took := "-", "-"
		if run := step.Run; run != nil && run.StartedAt != 0 {
			started, took = formatTime(run.StartedAt, zone), span(run.StartedAt, cmp.Or(run.FinishedAt, w.Now))
		}
		t.add(step.TaskID, stepState(step.StepRun), started, took, step.BatchID, clipped(singleLine(stepDetail(step, zone)), 120))
	}
	return t
}

func stepDetail(step api.Step, zone *time.Location) (text string) {
	switch {
	case step.Root != nil:
		text = "because of " + describeRoot(*step.Root, nil, zone)
	case step.Wait != nil && step.State != api.StepNotDue:
		text = describeWait(*step.Wait, zone)
	case step.Run != nil && step.State != api.StepNotNeeded:
		text = step.Run.Error
	}
	if step.Late {
		return withDetail("late", text)
	}
	return text
}

// awaitSteps waits for a request's run and the steps that follow from it, and fails with the gravest of their outcomes.
func (r *remote) awaitSteps(ctx context.Context, taskID string, requested requestedRun, zone *time.Location) error {
	var w api.Workflow
	start, said := time.Now(), ""
	err := r.poll(ctx, func() (done bool, err error) {
		if w, err = r.Workflow(ctx, api.WorkflowQuery{TaskID: taskID, BatchID: requested.BatchID}); err != nil {
			return false, err
		}
		r.warn(w.Missing)
		w.Steps = slices.DeleteFunc(w.Steps, func(s api.Step) bool { return s.TaskID != taskID && !slices.Contains(requested.Follows, s.TaskID) })
		i := slices.IndexFunc(w.Steps, func(s api.Step) bool { return !s.State.Ended() })
		if i < 0 || w.Steps[i].Wait == nil {
			return i < 0, nil
		}
		why := w.Steps[i].BatchID + ": waiting: " + describeWait(*w.Steps[i].Wait, zone)
		if hopeless(w.Steps[i].Wait.Cause) {
			return true, fmt.Errorf("it cannot be followed: %s", singleLine(why))
		}
		if why != said && time.Since(start) >= explainAfter {
			said = why
			r.note("%s", why)
		}
		return false, nil
	})
	if err != nil { // a script must not ask for a second run
		return fmt.Errorf("%w\nthe run is stored: see nacron graph %s", err, singleLine(requested.BatchID))
	}
	if err := r.answer(w, stepsTable(w, zone).String()); err != nil {
		return err
	}
	bad := slices.DeleteFunc(slices.Clone(w.Steps), func(s api.Step) bool {
		return s.State == api.StepSucceeded || s.State == api.StepNotNeeded
	})
	for _, outcome := range badOutcomes {
		if slices.ContainsFunc(bad, func(s api.Step) bool {
			return cmp.Or(s.Run, &wire.RunSummary{Outcome: protocol.Skipped}).Outcome == outcome
		}) {
			return outcomeError{outcome, fmt.Sprintf("%d of %s did not succeed", len(bad), phrase.Counted(len(w.Steps), "step"))}
		}
	}
	return nil
}
