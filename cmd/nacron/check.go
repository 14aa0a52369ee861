package main

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
)

const maxSummaryTasks = 20

func newCheckCommand() *cobra.Command {
	var asJSON bool
	var app, handlers string
	cmd := &cobra.Command{
		Use:   "check [FILE...] [--handlers FILE]",
		Short: "Check task lists or an agent's handlers, and show when tasks fire next",
		Long: "Check the task lists of one dispatcher together, and show when their tasks fire next.\n" +
			"A FILE is a list, or one task as a JSON config, or - for standard input.\n" +
			"Faults and warnings go to standard error with their lines. Only faults fail the check.",
		Example: "  nacron check schedule-tasks-prod.yaml billing-tasks.yaml\n  nacron check --app orders orderTimeoutTask.json\n" +
			"  nacron check --handlers handlers.yaml",
		Args: func(_ *cobra.Command, args []string) error {
			if handlers != "" && asJSON {
				return errors.New("--json prints task lists, and does not go with --handlers")
			}
			if len(args) == 0 && handlers == "" {
				return errors.New("give a task list, or - for standard input: nacron check schedule-tasks-prod.yaml")
			}
			seen := map[string]bool{}
			for _, path := range args {
				if seen[filepath.Clean(path)] {
					return fmt.Errorf("%s is given twice", path)
				}
				seen[filepath.Clean(path)] = true
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if handlers != "" {
				if err := checkHandlers(cmd, handlers); err != nil {
					return err
				}
			}
			lists, err := readLists(cmd, args, app)
			if err != nil {
				return err
			}
			now := time.Now()
			if err := reportProblems(cmd, lists, now); err != nil {
				return err
			}
			var tasks []task.Def
			var summary strings.Builder
			for _, list := range lists {
				tasks = append(tasks, list.Tasks...)
				summary.WriteString(summarize(list.Source, list, now))
			}
			if asJSON {
				return printSafeJSON(cmd.OutOrStdout(), tasklist.Document(tasks))
			}
			_, err = io.WriteString(cmd.OutOrStdout(), summary.String())
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print all the tasks as one list in JSON, with their defaults filled in")
	cmd.Flags().StringVar(&handlers, "handlers", "", "check an agent's handlers in `FILE`")
	cmd.Flags().StringVar(&app, "app", "", appFlagHelp)
	return cmd
}

// reportProblems prints the faults and warnings, and fails if there are faults.
func reportProblems(cmd *cobra.Command, lists []tasklist.List, now time.Time) error {
	var verdicts []string
	for _, list := range lists {
		faults := 0
		for _, p := range list.Problems {
			if p.UnknownChild != "" {
				p.Message += " (if it is in another list, pass the other lists too)"
			}
			if cmd.PrintErrln(p); !p.Warning {
				faults++
			}
		}
		if list.Checksum == "" {
			verdicts = append(verdicts, list.Source+" cannot be used")
		} else if faults > 0 {
			verdicts = append(verdicts, list.Source+" has "+phrase.Counted(faults, "fault"))
		}
		warned := map[*task.Calendar]bool{}
		for _, t := range list.Tasks {
			if warning := tasklist.MidnightWarning(t.Task(), now); warning != nil {
				cmd.PrintErrln(list.Warning(t.ID, warning))
			}
			if note := tasklist.WeekdayNote(t.Task()); note != nil {
				cmd.PrintErrln(asNote(list.Warning(t.ID, note)))
			}
			if warning := task.CalendarNotice(t.Task(), now); warning != nil && !warned[t.Calendar] {
				warned[t.Calendar] = true
				cmd.PrintErrln(list.Warning(t.ID, warning))
			}
		}
	}
	if len(verdicts) > 0 {
		return errors.New(strings.Join(verdicts, "; "))
	}
	return nil
}

// asNote is for what only says what a valid spelling means.
func asNote(p tasklist.Problem) tasklist.Problem {
	p.Message, p.Warning = "note: "+p.Message, false
	return p
}

func summarize(source string, list tasklist.List, now time.Time) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s, no faults, checksum %s\n", printable(source), phrase.Counted(len(list.Tasks), "task"), list.Checksum)
	shown := list.Tasks[:min(len(list.Tasks), maxSummaryTasks)]
	for _, t := range shown {
		// The ID comes last, since wide characters would push a column out of line.
		fmt.Fprintf(&b, "  %-34s  %s\n", describeNextFire(*t.Task(), now), t.ID)
	}
	if more := len(list.Tasks) - len(shown); more > 0 {
		fmt.Fprintf(&b, "  and %d more; --json prints them all\n", more)
	}
	return b.String()
}

// describeNextFire takes this machine's zone for a task that names none.
func describeNextFire(t task.Task, now time.Time) string {
	if !t.Enabled {
		return "disabled"
	}
	switch {
	case t.FixedDelay != 0 && (t.EndAt.IsZero() || t.EndAt.After(now)):
		return t.FixedDelay.String() + " after each run"
	case !t.Scheduled() && len(t.After) > 1:
		return "after " + phrase.Counted(len(t.After), "task")
	case !t.Scheduled() && len(t.After) == 1:
		return "after " + t.After[0]
	case !t.Scheduled():
		return "by timer, parent or request"
	case !t.At.IsZero() && !t.At.After(now):
		return "already past: " + t.At.Format(time.RFC3339)
	}
	s, err := t.Schedule(now.Location())
	if err != nil {
		return err.Error()
	}
	if t.StartAt.After(now) {
		now = t.StartAt.Add(-time.Nanosecond)
	}
	next := s.Next(time.UnixMilli(task.DueThrough(&t, now.Location(), now.UnixMilli())))
	if end := task.CalendarEnd(&t, now.Location()); !end.IsZero() && (!next.Before(end) || !s.Due(next).Before(end)) && (t.EndAt.IsZero() || !t.EndAt.Before(end)) {
		return "waits for its calendar"
	}
	if next.IsZero() || (!t.EndAt.IsZero() && next.After(t.EndAt)) {
		return "no further runs"
	}
	return "next " + s.Due(next).Format("Mon "+time.RFC3339)
}
