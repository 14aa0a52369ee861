// Command nacron runs a dispatcher, operates one through its console's API, and checks task lists.
// docs/reference/cli.md describes it.
//
// It owns flags and terminal output, and may import any package of this module.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a clean stop; a second one ends the process.
	context.AfterFunc(ctx, stop)
	boundGarbage()
	if err := newRootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "nacron:", printable(err.Error()))
		os.Exit(exitStatus(err))
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "nacron",
		Short:         "A job scheduler for teams that run Nacos",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	addCommandGroup(root, "See what has run:", newTasksCommand(), newRunsCommand(), newLogsCommand(), newTimersCommand())
	addCommandGroup(root, "Act:", newRunCommand(), newBackfillCommand(), newCancelCommand(), newPauseCommand(), newResumeCommand(),
		newPublishCommand())
	addCommandGroup(root, "Write a task list:", newCheckCommand(), newNextCommand(), newGraphCommand())
	addCommandGroup(root, "Leave XXL-JOB:", newImportCommand(), newBridgeCommand(), newCutoverCommand())
	addCommandGroup(root, "Set up:", newDemoCommand(), newServeCommand(), newDoctorCommand(), newSchemaCommand(), newAlertsCommand(),
		newAgentCommand(), newConformanceCommand())
	root.AddCommand(newVersionCommand())
	return root
}

func addCommandGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// newParentCommand only leads to its children.
func newParentCommand(use, short string, args cobra.PositionalArgs, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(children...)
	return cmd
}
