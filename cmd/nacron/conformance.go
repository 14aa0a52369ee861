package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/internal/tools/conformance"
)

func newConformanceCommand() *cobra.Command {
	var cfg conformance.Config
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "conformance URL",
		Short: "Check an executor, in any language, against the protocol",
		Long: "Check the executor at URL, which ends with its path prefix if it has one, rule by rule. It must carry the test\n" +
			"handlers of docs/reference/conformance.md, and its secret comes from " + secretVariable + ". The check writes to the executor's\n" +
			"database, under task IDs of its own. It exits with 1 if a rule of the demanded level fails.",
		Example: "  nacron conformance http://127.0.0.1:8080\n  nacron conformance http://127.0.0.1:8080/orders --level minimal",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cfg.URL, cfg.Secret = args[0], os.Getenv(secretVariable); cfg.Secret == "" {
				return errors.New(secretVariable + " is not set: set it to the executor's secret")
			}
			report, err := conformance.Check(cmd.Context(), cfg)
			if err != nil {
				return err
			}
			return errors.Join(printResult(cmd, asJSON, report, describeConformance(report)), report.Err())
		},
	}
	f := cmd.Flags()
	f.StringVar((*string)(&cfg.Level), "level", string(conformance.Full), "the `LEVEL` that must be reached: minimal or full")
	f.StringSliceVar(&cfg.Rules, "rule", nil, "check only this `RULE` or subject, such as overlap.skip or overlap; repeatable")
	f.BoolVar(&asJSON, "json", false, "print the results as JSON")
	return cmd
}

// describeConformance keeps each text on one line, so that an executor's words cannot pass for a result.
func describeConformance(report conformance.Report) string {
	var b strings.Builder
	for _, level := range []conformance.Level{conformance.Minimal, conformance.Full} {
		fmt.Fprintf(&b, "The %s level\n", level)
		counts := map[conformance.Status]int{}
		for _, r := range report.Results {
			if r.Level != level {
				continue
			}
			switch counts[r.Status]++; r.Status {
			case conformance.Passed:
				fmt.Fprintf(&b, "  pass  %-18s  %s\n", r.Rule, r.Text)
			case conformance.Failed:
				fmt.Fprintf(&b, "  FAIL  %-18s  %s\n", r.Rule, r.Text)
				fmt.Fprintf(&b, "        sent:      %s\n        expected:  %s\n        got:       %s\n",
					singleLine(r.Failure.Sent), singleLine(r.Failure.Expected), singleLine(r.Failure.Got))
			}
		}
		fmt.Fprintf(&b, "  %d passed, %d failed", counts[conformance.Passed], counts[conformance.Failed])
		if n := counts[conformance.Skipped]; n > 0 {
			fmt.Fprintf(&b, ", %d not checked after that failure", n)
		}
		b.WriteString("\n\n")
	}
	if report.Reached == "" {
		return b.String() + "Only some rules were checked, so no level is claimed.\n"
	}
	return b.String() + fmt.Sprintf("Level reached: %s\n", report.Reached)
}
