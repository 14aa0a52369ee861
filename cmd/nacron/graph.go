package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/task"
)

func newGraphCommand() *cobra.Command {
	var mermaid bool
	var app string
	cmd := remoteCommand(&cobra.Command{
		Use:   "graph (TASK | BATCH_ID | [TASK] FILE...)",
		Short: "Print a workflow and how its steps stand, as text or as a Mermaid diagram",
		Long: "Print the tasks that wait for each other, each after those that it waits for. With a TASK, print only its workflow.\n" +
			"A FILE is a list, or one task as a JSON config, or - for standard input. With no FILE, ask a dispatcher, and also\n" +
			"print how each step stands at the task's latest instant, or at that of a batch ID or TASK@TIME.",
		Example: "  nacron graph report\n  nacron graph report@2027-01-01T02:00\n" +
			"  nacron graph schedule-tasks-prod.yaml\n  nacron graph report schedule-tasks-prod.yaml --mermaid",
	}, func(ctx context.Context, r *remote, args []string) error {
		if err := refuseFlags(r.cmd, "a task and no file", "app"); err != nil {
			return err
		}
		return r.showWorkflow(ctx, args[0], mermaid)
	})
	fromDispatcher := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id, files := splitTaskAndFiles(args)
		switch {
		case len(args) == 0:
			return errors.New("give a task, a batch ID, a task list, or - for standard input: nacron graph schedule-tasks-prod.yaml")
		case len(files) == 0 || (len(args) == 1 && isBatchID(args[0]) && !isListName(args[0])):
			return fromDispatcher(cmd, args)
		}
		if err := refuseFlags(cmd, "a file", "url", "json"); err != nil {
			return err
		}
		tasks, err := readTasks(cmd, files, app)
		if err != nil {
			return err
		}
		workflows, err := workflowsOf(tasks, id)
		if err != nil {
			return err
		}
		if len(workflows) == 0 {
			cmd.PrintErrln(`no task has "after", so there is no workflow`)
			return nil
		}
		_, err = io.WriteString(cmd.OutOrStdout(), drawWorkflows(workflows, mermaid))
		return err
	}
	cmd.Flags().BoolVar(&mermaid, "mermaid", false, "print a Mermaid flowchart, for a wiki or a README")
	cmd.Flags().StringVar(&app, "app", "", appFlagHelp)
	return cmd
}

// splitTaskAndFiles takes the first argument for a task's ID if it can be one, and does not look like a list's name.
func splitTaskAndFiles(args []string) (id string, files []string) {
	if len(args) == 0 || args[0] == "-" || task.CheckID(args[0]) != nil || isListName(args[0]) {
		return "", args
	}
	return args[0], args[1:]
}

func isListName(arg string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(arg)) || filepath.Base(arg) != arg
}

func findTask(tasks []task.Def, id string) (*task.Def, error) {
	i := slices.IndexFunc(tasks, func(t task.Def) bool { return t.ID == id })
	if i < 0 {
		return nil, fmt.Errorf("no task in these lists has the ID %q", id)
	}
	return &tasks[i], nil
}

// workflowsOf returns the steps of each workflow, or only of the task with that ID. One that is in none is its only step.
func workflowsOf(tasks []task.Def, id string) (workflows [][]api.Step, err error) {
	g := task.GraphOf(tasks)
	if id != "" && g.Task(id) == nil {
		t, err := findTask(tasks, id)
		if err != nil {
			return nil, err
		}
		return [][]api.Step{{stepOf(t)}}, nil
	}
	for _, key := range g.Order() {
		if key != g.Key(key) || (id != "" && key != g.Key(id)) {
			continue
		}
		var steps []api.Step
		for _, step := range g.Workflow(key) {
			steps = append(steps, stepOf(g.Task(step)))
		}
		workflows = append(workflows, steps)
	}
	return workflows, nil
}

func stepOf(t *task.Def) api.Step {
	return api.Step{StepRun: api.StepRun{TaskID: t.ID}, Name: t.Name, Service: t.ExecutorService, Enabled: t.Enabled, Schedule: task.ScheduleOf(t.Task()),
		Needs: api.Needs{After: t.After, When: t.When.String(), ExpectWithinMs: t.ExpectWithin.Milliseconds(), Limit: t.Limit, LimitSize: t.LimitSize}}
}
