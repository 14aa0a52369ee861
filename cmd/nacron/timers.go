package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/crontext"
	"github.com/nacron/nacron/internal/wire"
)

var timerStates = []string{string(wire.TimerWaiting), string(wire.TimerRunning), string(wire.TimerFailed)}

func newTimersCommand() *cobra.Command {
	return newParentCommand("timers", "Count, find and change timers", cobra.NoArgs, newTimersCountCommand(), newTimersListCommand(), newTimersShowCommand(),
		newTimersFireCommand(), newTimersMoveCommand(), newTimersCancelCommand(), newTimersRetryCommand())
}

// timersCommand completes a subcommand. Its arguments, a task and then a key, come to run with the flag --service.
func timersCommand(cmd *cobra.Command, run func(ctx context.Context, r *remote, k api.TimerKey) error) *cobra.Command {
	var k api.TimerKey
	cmd.ValidArgsFunction = completeIDs(false)
	cmd.Flags().StringVar(&k.Service, "service", "", "the `SERVICE` in whose ledger the timers are, if that is not the task's own")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		if err := refuseEmpty(r.cmd, "service", "from", "to", "batch-id"); err != nil {
			return err
		}
		args = append(slices.Clip(args), "", "")
		k.TaskID, k.Key = args[0], args[1]
		return run(ctx, r, k)
	})
}

func taskAndKey(cmd *cobra.Command, args []string) error {
	if len(args) != 2 || slices.Contains(args, "") {
		example, _, _ := strings.Cut(strings.TrimSpace(cmd.Example), "\n")
		return fmt.Errorf("give a task ID and a timer's key: %s", example)
	}
	return nil
}

// scheduleOf is for the zone of a task, which may be in no list and have timers all the same.
func (r *remote) scheduleOf(ctx context.Context, taskID string) (api.Schedule, error) {
	t, err := r.Task(ctx, taskID)
	if hasCode(err, api.NotFound) {
		err = nil
	}
	return t.Schedule, err
}

func newTimersCountCommand() *cobra.Command {
	var upTo int
	cmd := timersCommand(&cobra.Command{
		Use:     "count [TASK]",
		Short:   "Count the timers that wait, are overdue, run or have failed",
		Example: "  nacron timers count\n  nacron timers count close_order --up-to 1000000",
		Args:    cobra.MaximumNArgs(1),
	}, func(ctx context.Context, r *remote, k api.TimerKey) error {
		if upTo < 1 || upTo > wire.MaxTimerCount {
			return fmt.Errorf("--up-to %d is not between 1 and %d", upTo, wire.MaxTimerCount)
		}
		counts, err := r.TimerCounts(ctx, api.TimerCountsQuery{TaskID: k.TaskID, Service: k.Service, UpTo: upTo})
		if err != nil {
			return err
		}
		r.warn(counts.Missing)
		var table textTable
		table.add("TASK", "SERVICE", "WAITING", "OVERDUE", "BY", "RUNNING", "FAILED", "HELD BECAUSE")
		add := func(task, service string, t api.TimerTally, why string) {
			table.add(task, service, t.Waiting.String(), t.Overdue.String(), overdueBy(t), t.Running.String(), t.Failed.String(), why)
		}
		for _, t := range counts.Tasks {
			add(t.TaskID, t.Service, t.TimerTally, whyHeld(t.Wait))
		}
		if len(counts.Tasks) > 1 {
			add("(all)", "", counts.Total, "")
		}
		err = r.answer(counts, table.String())
		if all := counts.Total; all.Waiting.Plus(all.Running).Plus(all.Failed).Capped {
			r.note("a count with + has stopped at --up-to")
		}
		return err
	})
	cmd.Flags().IntVar(&upTo, "up-to", api.DefaultTimerCount, "stop each count at `N`, which is at most 1000000")
	return cmd
}

func overdueBy(t api.TimerTally) string {
	if t.Overdue.N == 0 {
		return "-"
	}
	return span(t.FirstDue, t.FirstDue+t.OverdueMs)
}

func whyHeld(wait *api.Wait) string {
	if wait == nil {
		return ""
	}
	return cmp.Or(wait.Detail, causeWords[wait.Cause], string(wait.Cause))
}

// describeTally is empty for a task that has no timers.
func describeTally(t *api.TimerTally) string {
	if t == nil {
		return ""
	}
	text := t.Waiting.String() + " waiting"
	if t.Overdue.N > 0 {
		text += fmt.Sprintf(" (%v overdue, by %s)", t.Overdue, overdueBy(*t))
	}
	return text + fmt.Sprintf(", %v running, %v failed", t.Running, t.Failed)
}

// describeSchedule does not say of a task that lives by its timers that it runs only on request.
func describeSchedule(t api.Task) string {
	text := crontext.Schedule(t.Schedule, crontext.English)
	if len(t.After) > 0 {
		after := "After " + strings.Join(t.After, ", ")
		if t.InstantsOf != "" || text == crontext.Schedule(api.Schedule{Timezone: t.Schedule.Timezone}, crontext.English) {
			return after
		}
		return text + ". " + after
	}
	timers := t.Timers != nil || slices.ContainsFunc(t.Recent, func(run wire.RunSummary) bool { return run.Kind() == wire.KindTimer })
	if timers && text == crontext.Schedule(api.Schedule{Timezone: t.Schedule.Timezone}, crontext.English) {
		return "By timers"
	}
	return text
}

func newTimersListCommand() *cobra.Command {
	var state, from, to string
	var limit int
	cmd := timersCommand(&cobra.Command{
		Use:     "list TASK",
		Short:   "List a task's timers, earliest first",
		Example: "  nacron timers list close_order --state failed",
		Args:    oneArgument("a task ID"),
	}, func(ctx context.Context, r *remote, k api.TimerKey) error {
		if err := errors.Join(checkLimit(limit), checkChoice("state", state, timerStates)); err != nil {
			return err
		}
		schedule, err := r.scheduleOf(ctx, k.TaskID)
		if err != nil {
			return err
		}
		q := api.TimerQuery{TaskID: k.TaskID, Service: k.Service, State: wire.TimerState(state)}
		if q.From, q.To, err = parseRange(from, to, schedule); err != nil {
			return err
		}
		all := api.TimerPage{Timers: []wire.Timer{}}
		for more := true; more; more = all.Next != "" && len(all.Timers) < limit {
			q.After, q.Limit = all.Next, min(limit-len(all.Timers), wire.MaxListedTimers)
			page, err := r.Timers(ctx, q)
			if err != nil {
				return err
			}
			r.warn(page.Missing)
			page.Timers = append(all.Timers, page.Timers...)
			all, q.Service = page, page.Service
		}
		var table textTable
		table.add("KEY", "AT", dueLabel(q.State, "DUE", "FAILED"), "BATCH ID", "ERROR")
		for _, t := range all.Timers {
			table.add(t.Key, formatTime(t.At, zoneOf(schedule)), formatTime(t.Due, zoneOf(schedule)), t.BatchID, clipped(singleLine(t.Error), 60))
		}
		err = r.answer(all, table.String())
		if all.Next != "" {
			r.note("there may be later timers; raise --limit, or give --from")
		}
		return err
	})
	f := cmd.Flags()
	f.StringVar(&state, "state", string(wire.TimerWaiting), "only timers in this `STATE`: "+strings.Join(timerStates, ", "))
	f.StringVar(&from, "from", "", "only timers that are due, or have failed, at this `TIME` or later")
	f.StringVar(&to, "to", "", "only timers that are due, or have failed, at this `TIME` or earlier")
	f.IntVar(&limit, "limit", 20, "list at most `N` timers")
	completeChoices(cmd, "state", timerStates)
	return cmd
}

// dueLabel chooses the word for a timer's Due, which for a failed one is when it failed.
func dueLabel(state wire.TimerState, due, failed string) string {
	if state == wire.TimerFailed {
		return failed
	}
	return due
}

func newTimersShowCommand() *cobra.Command {
	return timersCommand(&cobra.Command{
		Use:     "show TASK KEY",
		Short:   "Show the timer that has a key, and the latest runs of that key",
		Example: "  nacron timers show close_order A1001",
		Args:    taskAndKey,
	}, func(ctx context.Context, r *remote, k api.TimerKey) error {
		schedule, err := r.scheduleOf(ctx, k.TaskID)
		if err != nil {
			return err
		}
		d, err := r.Timer(ctx, k)
		if err != nil {
			return err
		}
		r.warn(d.Missing)
		return r.answer(d, describeTimer(d, zoneOf(schedule)))
	})
}

func describeTimer(d api.TimerDetail, zone *time.Location) string {
	var facts textTable
	facts.field("Task", d.TaskID)
	facts.field("Key", d.Key)
	failure := ""
	switch t := d.Timer; {
	case t != nil:
		facts.field("State", string(t.State))
		facts.field("Reason", string(t.Reason))
		facts.field("At", formatInstant(t.At, zone))
		if t.Due != t.At {
			facts.field(dueLabel(t.State, "Due", "Failed"), formatTime(t.Due, zone))
		}
		facts.field("Held because", whyHeld(d.Wait))
		facts.field("Run", t.BatchID)
		facts.field("Params", string(t.Params))
		if t.Error != "" {
			failure = "\nError:\n" + indented(t.Error)
		}
	case d.Missing != nil:
		facts.field("State", "unknown")
	case len(d.Runs) == 0:
		facts.field("State", "no timer; none was set, it was cancelled before it started, or its run has been pruned")
	default:
		facts.field("State", "no timer; its last run is "+runState(d.Runs[0]))
	}
	return facts.String() + failure + runsTable(d.Runs, nil, d.Now, zone).section()
}
