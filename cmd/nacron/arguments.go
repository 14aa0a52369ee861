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
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/pkg/protocol"
)

// oneArgument says in the command's own terms what is wanted.
func oneArgument(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 || args[0] == "" {
			example, _, _ := strings.Cut(strings.TrimSpace(cmd.Example), "\n")
			return fmt.Errorf("give %s: %s", what, example)
		}
		return nil
	}
}

// needs says in the command's own words what is wanted. It does not quote the arguments as cobra would, since a stray
// one may be a token or a DSN.
func needs(check cobra.PositionalArgs, usage string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if check(cmd, args) != nil {
			return errors.New(usage)
		}
		return nil
	}
}

// isBatchID tells a batch ID from a task ID, which cannot hold an "@".
func isBatchID(arg string) bool { return strings.Contains(arg, "@") }

// completeIDs completes a task's ID, and if withRuns is set, after "TASK@" those of its latest runs.
func completeIDs(withRuns bool) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
		r, err := newRemote(cmd)
		if err != nil || len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
		defer cancel()
		// A shell gets only what has the form of an ID. It has no place for an error.
		if taskID, _, ok := strings.Cut(typed, "@"); ok && withRuns {
			page, _ := r.Runs(ctx, api.RunQuery{TaskID: taskID, Limit: 20})
			for _, run := range page.Runs {
				if _, err := protocol.ParseBatchID(run.BatchID); err == nil {
					ids = append(ids, cobra.CompletionWithDesc(run.BatchID, singleLine(runState(run))))
				}
			}
		} else {
			page, _ := r.Tasks(ctx, api.TaskQuery{Search: typed, Limit: maxTaskPage})
			for _, t := range page.Tasks {
				if task.CheckID(t.ID) == nil {
					ids = append(ids, cobra.CompletionWithDesc(t.ID, clipped(singleLine(cmp.Or(t.Name, t.Method)), 60)))
				}
			}
		}
		ids = slices.DeleteFunc(ids, func(id string) bool { return !strings.HasPrefix(id, typed) })
		return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

func completeChoices(cmd *cobra.Command, flag string, choices []string) {
	// It fails only for a flag that does not exist, which the tests would show.
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

func checkChoice(flag, value string, choices []string) error {
	if value != "" && !slices.Contains(choices, value) {
		return fmt.Errorf("--%s %q is not one of %s", flag, value, strings.Join(choices, ", "))
	}
	return nil
}
