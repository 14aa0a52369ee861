package main

import (
	"context"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
)

// showWorkflow prints a workflow as a dispatcher has it, at the task's latest instant or at that of one run.
func (r *remote) showWorkflow(ctx context.Context, arg string, mermaid bool) error {
	q, zone, err := r.resolveWorkflow(ctx, arg)
	if err != nil {
		return err
	}
	w, err := r.Workflow(ctx, q)
	if err != nil {
		return err
	}
	if r.warn(w.Missing); w.More > 0 {
		r.note("the workflow has %d more steps, which are further from %s", w.More, w.TaskID)
	}
	// The text has the states in a table of their own, with their causes.
	drawn := make([]api.Step, len(w.Steps))
	for i, step := range w.Steps {
		if drawn[i] = step; !mermaid || step.State == api.StepNone {
			drawn[i].State = ""
		}
	}
	text := drawWorkflows([][]api.Step{drawn}, mermaid)
	if !mermaid {
		text += stepsTable(w, zone).section()
		if len(w.CriticalPath) > 1 {
			text += "\nCritical path: " + singleLine(strings.Join(w.CriticalPath, " -> ")) + "\n"
		}
	}
	return r.answer(w, text)
}

func (r *remote) resolveWorkflow(ctx context.Context, arg string) (api.WorkflowQuery, *time.Location, error) {
	if isBatchID(arg) {
		id, zone, err := r.resolveRun(ctx, arg)
		return api.WorkflowQuery{TaskID: id.TaskID, BatchID: id.String()}, zone, err
	}
	t, err := r.Task(ctx, arg)
	return api.WorkflowQuery{TaskID: arg}, zoneOf(t.Schedule), err
}
