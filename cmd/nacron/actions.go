package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/pkg/protocol"
)

func newCancelCommand() *cobra.Command {
	return remoteCommand(&cobra.Command{
		Use:               "cancel BATCH_ID",
		Short:             "Cancel a run that has no outcome yet",
		Long:              "Cancel a run that has no outcome yet, and roll back its attempt. It fails if another outcome came first.",
		Example:           "  nacron cancel settle@1798761600000",
		Args:              oneArgument("a batch ID"),
		ValidArgsFunction: completeIDs(true),
	}, func(ctx context.Context, r *remote, args []string) error {
		if !isBatchID(args[0]) {
			return r.askWhichRun(ctx, args[0])
		}
		id, _, err := r.resolveRun(ctx, args[0])
		if err != nil {
			return err
		}
		cancelled, err := r.Cancel(ctx, id.String())
		if err != nil {
			return err
		}
		switch id := singleLine(cancelled.BatchID); {
		case cancelled.Outcome == protocol.Cancelled && cancelled.Already:
			return r.answer(cancelled, id+" had been cancelled already\n")
		case cancelled.Outcome == protocol.Cancelled:
			return r.answer(cancelled, id+" is cancelled\n")
		case cancelled.Outcome == protocol.Failed && !cancelled.Already:
			return r.answer(cancelled, id+" is stopped, and counts as failed since a shard had failed before\n")
		}
		if err := r.answer(cancelled, ""); err != nil {
			return err
		}
		return fmt.Errorf("too late: the outcome of %s is %q", cancelled.BatchID, cancelled.Outcome)
	})
}

// askWhichRun names the candidates, and chooses none: by now the run that the user saw may have given way to the next.
func (r *remote) askWhichRun(ctx context.Context, taskID string) error {
	page, err := r.readRuns(ctx, api.RunQuery{TaskID: taskID}, 20)
	if err != nil {
		return err
	}
	var open []string
	for _, run := range page.Runs {
		if run.Outcome == "" {
			open = append(open, singleLine(run.BatchID+" is "+runState(run)))
		}
	}
	if len(page.Missing) > 0 {
		return fmt.Errorf("give a batch ID; the runs of %s cannot be read now", taskID)
	}
	if len(open) == 0 {
		return fmt.Errorf("give a batch ID; the latest runs of %s all have an outcome", taskID)
	}
	return fmt.Errorf("give a batch ID:\n  %s", strings.Join(open, "\n  "))
}

func newPauseCommand() *cobra.Command {
	return newSwitchCommand(false, "paused", &cobra.Command{
		Use:   "pause TASK",
		Short: "Stop a task's schedule, by setting enabled: false in its list",
		Long: "Stop a task's schedule, by setting enabled: false in its list. An attempt that is under way finishes, and\n" +
			"scheduled runs that wait are dropped. Requested runs go on: nacron backfill --cancel stops a backfill.",
		Example: "  nacron pause settle",
	})
}

func newResumeCommand() *cobra.Command {
	return newSwitchCommand(true, "enabled", &cobra.Command{
		Use:     "resume TASK",
		Short:   "Start a paused task's schedule again, from now on",
		Example: "  nacron resume settle",
	})
}

func newSwitchCommand(enabled bool, state string, cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = oneArgument("a task ID"), completeIDs(false)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		published, err := r.SetEnabled(ctx, args[0], enabled)
		if err != nil {
			return err
		}
		verb := "was already"
		if published.Changed {
			verb = "is now"
		}
		return r.answer(published, singleLine(fmt.Sprintf("%s %s %s in %s", args[0], verb, state, published.Name))+"\n")
	})
}
