// Command nacron runs a dispatcher, and checks task lists and cron expressions.
//
// It owns flags and terminal output, and may import any package of this module.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a clean stop; a second one ends the process.
	context.AfterFunc(ctx, stop)
	if err := newRootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "nacron:", printable(err.Error()))
		os.Exit(1)
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "nacron",
		Short:         "A job scheduler for teams that run Nacos",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(newDemoCommand())
	root.AddCommand(newServeCommand())
	root.AddCommand(newCheckCommand())
	root.AddCommand(newNextCommand())
	root.AddCommand(newAlertsCommand())
	root.AddCommand(newSchemaCommand())
	root.AddCommand(newVersionCommand())
	return root
}

// printable escapes whatever a terminal would obey rather than show, except
// for line ends and tabs.
func printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) || r == '\n' || r == '\t' {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}
