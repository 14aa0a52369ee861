package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
)

const (
	maxTaskPage = 200
	maxRows     = 100_000
)

var taskStates = []string{string(api.StateOK), string(api.StatePaused), string(api.StateUnknown), string(api.Failed), string(api.Slow),
	string(api.Stuck), string(api.Overdue), string(api.Held), string(api.Late), string(api.Waiting), string(api.Calendar), string(api.Rejected)}

func newTasksCommand() *cobra.Command {
	var q api.TaskQuery
	cmd := remoteCommand(&cobra.Command{
		Use:               "tasks [TASK]",
		Short:             "List the tasks in force, or show one",
		Example:           "  nacron tasks --state failed\n  nacron tasks order_timeout_close",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeIDs(false),
	}, func(ctx context.Context, r *remote, args []string) error {
		if len(args) == 0 {
			return r.listTasks(ctx, q)
		}
		if err := refuseFlags(r.cmd, "one task", "search", "service", "owner", "state", "limit"); err != nil {
			return err
		}
		return r.showTask(ctx, args[0])
	})
	f := cmd.Flags()
	f.StringVar(&q.Search, "search", "", "only tasks with this `TEXT` in their ID, name or handler")
	f.StringVar(&q.Service, "service", "", "only tasks of this executor `SERVICE`")
	f.StringVar(&q.Owner, "owner", "", "only tasks of this `OWNER`")
	f.StringVar((*string)(&q.State), "state", "", "only tasks in this `STATE`: "+strings.Join(taskStates, ", "))
	f.IntVar(&q.Limit, "limit", maxTaskPage, "list at most `N` tasks")
	completeChoices(cmd, "state", taskStates)
	return cmd
}

// refuseFlags fails if any of the flags was given, as it would have no effect.
func refuseFlags(cmd *cobra.Command, with string, flags ...string) error {
	for _, flag := range flags {
		if cmd.Flags().Changed(flag) {
			return fmt.Errorf("--%s does not go with %s", flag, with)
		}
	}
	return nil
}

func checkLimit(limit int) error {
	if limit < 1 || limit > maxRows {
		return fmt.Errorf("--limit %d is not between 1 and %d", limit, maxRows)
	}
	return nil
}

func (r *remote) listTasks(ctx context.Context, q api.TaskQuery) error {
	if err := errors.Join(checkLimit(q.Limit), checkChoice("state", string(q.State), taskStates)); err != nil {
		return err
	}
	all := api.TaskPage{Tasks: []api.Task{}}
	for limit := q.Limit; ; {
		q.Offset, q.Limit = len(all.Tasks), min(limit-len(all.Tasks), maxTaskPage)
		page, err := r.Tasks(ctx, q)
		if err != nil {
			return err
		}
		r.warn(page.Missing)
		last := len(page.Tasks) == 0
		page.Tasks, page.Missing = append(all.Tasks, page.Tasks...), mergeGaps(all.Missing, page.Missing)
		if all = page; last || len(all.Tasks) >= min(limit, all.Total) {
			break
		}
	}

	var table textTable
	table.add("TASK", "STATE", "SCHEDULE", "NEXT", "LAST RUN", "SERVICE", "NAME")
	for _, t := range all.Tasks {
		next, last := "-", "-"
		if t.Enabled && len(t.Next) > 0 {
			next = formatTime(t.Next[0], zoneOf(t.Schedule))
		} else if t.Enabled && t.Timers != nil && t.Timers.FirstDue != 0 {
			next = formatTime(t.Timers.FirstDue, zoneOf(t.Schedule))
		}
		if len(t.Recent) > 0 {
			last = runState(t.Recent[0])
		}
		table.add(t.ID, states(t), clipped(describeSchedule(t), 48), next, last, t.Service, clipped(singleLine(t.Name), 40))
	}
	err := r.answer(all, table.String())
	if len(all.Tasks) < all.Total {
		r.note("%d of %d tasks; raise --limit, or filter them", len(all.Tasks), all.Total)
	}
	return err
}

// states returns a task's state, and after it the kinds of its other concerns.
func states(t api.Task) string {
	text := string(t.State)
	for _, kind := range t.Kinds {
		if api.State(kind) != t.State {
			text += "," + string(kind)
		}
	}
	return text
}

// mergeGaps adds the gaps of a further page, one a service.
func mergeGaps(gaps, more []api.Gap) []api.Gap {
	return append(gaps, slices.DeleteFunc(more, func(gap api.Gap) bool {
		return slices.ContainsFunc(gaps, func(known api.Gap) bool { return known.Service == gap.Service })
	})...)
}

func (r *remote) showTask(ctx context.Context, id string) error {
	t, err := r.Task(ctx, id)
	if err != nil {
		return err
	}
	r.warn(t.Missing)
	zone := zoneOf(t.Schedule)
	var next []string
	if t.Enabled {
		for _, at := range t.Next[:min(len(t.Next), 3)] {
			next = append(next, formatTime(at, zone))
		}
	}
	var facts, concerns textTable
	facts.field("Task", t.ID)
	facts.field("Name", t.Name)
	facts.field("Owner", t.Owner)
	facts.field("State", states(t.Task))
	facts.field("Schedule", describeSchedule(t.Task))
	facts.field("Timers", describeTally(t.Timers))
	facts.field("Next", strings.Join(next, ", "))
	facts.field("Handler", t.Method+" on "+t.Service)
	describeNeeds(&facts, t.Needs)
	facts.field("Downstream", strings.Join(t.Downstream, ", "))
	facts.field("Parents", strings.Join(t.Parents, ", "))
	facts.field("Children", strings.Join(t.Children, ", "))
	facts.field("List", t.List)
	concerns.add("CONCERN", "WHEN", "RUN", "DETAIL")
	for _, c := range t.Concerns {
		if len(c.HeldUp) > 0 {
			c.Detail += "; it holds up " + strings.Join(c.HeldUp, ", ")
		}
		concerns.add(string(c.Kind), formatTime(c.At, zone), cmp.Or(c.BatchID, "-"), wire.Abridge(singleLine(c.Detail), 400))
	}
	var causes api.RunPage
	if slices.ContainsFunc(t.Recent, wire.RunSummary.Missed) { // the task is worth showing even if they cannot be read
		causes, _ = r.Runs(ctx, api.RunQuery{TaskID: id, Limit: len(t.Recent)})
	}
	text := facts.String() + concerns.section() + runsTable(t.Recent, causes.Past, t.Now, zone).section() + notesTable(t.Notes, zone).section()
	if definition := new(bytes.Buffer); json.Indent(definition, t.Definition, "", "  ") == nil {
		text += "\nDefinition:\n" + indented(definition.String())
	}
	return r.answer(t, text)
}
