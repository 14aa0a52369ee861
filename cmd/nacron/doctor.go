package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/tools/doctor"
)

func newDoctorCommand() *cobra.Command {
	var o connectOptions
	var asJSON bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "doctor --env ENV (--nacos ADDR | --tasks FILE)",
		Short: "Check the path from the task list to the ledger, and name the fixes",
		Long: "Check Nacos, the task lists, the dispatchers, and each service's instances, secret, handlers, ledger and clocks.\n" +
			"Give it the flags of serve, and the same " + secretVariable + " and " + passwordVariable + ". It needs no dispatcher,\n" +
			"changes nothing and runs no task. It exits with 1 if a check fails; warnings do not count.",
		Example: "  nacron doctor --env prod --nacos 127.0.0.1:8848",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.completeAll(); err != nil {
				return err
			}
			if timeout < 100*time.Millisecond || timeout > time.Minute {
				return errors.New("--timeout must be from 100ms to 1m")
			}
			report, err := doctor.Examine(cmd.Context(), doctor.Config{Dispatcher: o.dispatcher, Nacos: o.nacos.Config,
				Timeout: timeout, Now: time.Now, Getenv: os.Getenv})
			switch {
			case err != nil:
				return err
			case cmd.Context().Err() != nil:
				return errors.New("interrupted")
			}
			if err = printResult(cmd, asJSON, report, describeReport(report)); err == nil && report.Failed > 0 {
				err = errors.New(phrase.Counted(report.Failed, "check") + " failed")
			}
			return err
		},
	}
	o.addFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the findings as JSON")
	cmd.Flags().DurationVar(&timeout, "timeout", 5*time.Second, "wait this `LONG` for each step")
	return cmd
}

// describeReport keeps each text on one line, so that a server's words cannot pass for a finding.
func describeReport(report doctor.Report) string {
	var b strings.Builder
	line := func(status doctor.Status, check, text string) {
		fmt.Fprintf(&b, "%-7s  %-11s  %s\n", status, check, singleLine(text))
	}
	for _, f := range report.Findings {
		if f.Subject != "" {
			f.Message = f.Subject + ": " + f.Message
		}
		line(f.Status, f.Check, f.Message)
		for _, detail := range f.Details {
			line("", "", "- "+detail)
		}
		if f.Fix != "" {
			line("", "", "Fix: "+f.Fix)
		}
	}
	fmt.Fprintf(&b, "\n%d ok, %s, %d failed\n", len(report.Findings)-report.Warnings-report.Failed, phrase.Counted(report.Warnings, "warning"), report.Failed)
	return b.String()
}
