package demo

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"maps"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/ops/api"
)

const workflowRoot = "close_day"

// settle is every step of the workflow. It records which runs it has waited for.
func settle(name string) func(context.Context, executor.Run, *gorm.DB) error {
	return func(_ context.Context, run executor.Run, tx *gorm.DB) error {
		var params struct{ FailUntilRetried bool }
		if err := json.Unmarshal(run.Params, &params); err != nil {
			return err
		}
		if params.FailUntilRetried && !strings.Contains(run.BatchID, "#retry-") {
			return errors.New("the bank is closed, on purpose")
		}
		step, joint := run.TaskID, ", after "
		for _, id := range slices.Sorted(maps.Keys(run.Upstream)) {
			step, joint = step+joint+id+" ("+string(run.Upstream[id].Outcome)+")", " and "
		}
		return tx.Create(&closing{BatchID: run.BatchID, Executor: name, Attempt: run.Attempt, Step: step}).Error
	}
}

// operate runs the workflow once, and retries its failure as somebody at the console would. The task file is the user's
// to edit, so the demo goes on whatever comes of that.
func operate(ctx context.Context, say *log.Logger, d *dispatcher.Dispatcher, consoleURL string) {
	tick := time.Tick(2 * time.Second)
	if !idle.Until(ctx, tick) {
		return
	}
	client, err := api.NewClient(api.ClientConfig{URL: consoleURL, Name: "the demo"})
	query := api.WorkflowQuery{TaskID: workflowRoot}
	if err == nil {
		say.Printf("operator    runs the workflow %s, which is drawn at %s/workflow?task=%[1]s", workflowRoot, consoleURL)
		query.BatchID, err = d.Trigger(ctx, dispatcher.Request{TaskID: workflowRoot})
	}
	for err == nil && idle.Until(ctx, tick) {
		var w api.Workflow
		if w, err = client.Workflow(ctx, query); err != nil || slices.ContainsFunc(w.Steps, func(s api.Step) bool { return !s.State.Ended() }) {
			continue
		}
		if i := slices.IndexFunc(w.Steps, func(s api.Step) bool { return s.State == api.StepFailed }); i >= 0 {
			say.Printf("operator    retries %s, which resumes what its failure has held up", w.Steps[i].TaskID)
			_, err = client.Retry(ctx, api.Retry{BatchID: w.Steps[i].BatchID})
		}
		break
	}
	if err != nil && ctx.Err() == nil {
		say.Printf("operator    leaves the workflow: %v", err)
	}
}
