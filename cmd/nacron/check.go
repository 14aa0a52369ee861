package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/pkg/task"
)

const maxSummaryTasks = 20

func newCheckCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Check a task list, and show when its tasks fire next",
		Long: "Check a task list, and show when its tasks fire next. FILE may be - for standard input.\n" +
			"Faults and warnings go to standard error with their lines. Only faults fail the check.",
		Example: "  nacron check schedule-tasks-prod.yaml",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one task list, or - for standard input: nacron check schedule-tasks-prod.yaml")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			source, data, err := readListArgument(cmd, args[0])
			if err != nil {
				return err
			}
			list, err := task.Parse(source, data)
			if err != nil {
				cmd.PrintErrln(err)
				return fmt.Errorf("%s cannot be used", source)
			}
			faults := 0
			for _, p := range list.Problems {
				cmd.PrintErrln(p)
				if !p.Warning {
					faults++
				}
			}
			if faults > 0 {
				return fmt.Errorf("%s has %s", source, counted(faults, "fault"))
			}
			if asJSON {
				return writeTasksJSON(cmd.OutOrStdout(), list.Tasks)
			}
			_, err = io.WriteString(cmd.OutOrStdout(), summarize(source, list, time.Now()))
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the tasks as JSON, with their defaults filled in")
	return cmd
}

// readListArgument reads just enough for Parse to tell that a list is too large.
// It gives up on a signal, which does not interrupt a read from a terminal.
func readListArgument(cmd *cobra.Command, path string) (source string, data []byte, err error) {
	source, input := "stdin", cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", nil, err
		}
		defer func() { _ = file.Close() }()
		source, input = path, file
	}
	var buffer bytes.Buffer
	done := make(chan error, 1)
	go func() {
		_, err := buffer.ReadFrom(io.LimitReader(input, task.MaxListBytes+1))
		done <- err
	}()
	select {
	case err := <-done:
		return source, buffer.Bytes(), err
	case <-cmd.Context().Done():
		return "", nil, errors.New("interrupted")
	}
}

func writeTasksJSON(w io.Writer, tasks []task.Task) error {
	data, err := json.MarshalIndent(task.Document(tasks), "", "  ")
	if err != nil {
		return err
	}
	// JSON lets DEL, the C1 controls and direction overrides through unescaped.
	out := make([]byte, 0, len(data)+1)
	for _, r := range string(data) {
		if r == '\n' || strconv.IsGraphic(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	_, err = w.Write(append(out, '\n'))
	return err
}

func summarize(source string, list task.List, now time.Time) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s, no faults, checksum %s\n", printable(source), counted(len(list.Tasks), "task"), list.Checksum)
	shown := list.Tasks[:min(len(list.Tasks), maxSummaryTasks)]
	for _, t := range shown {
		// The ID comes last, since wide characters would push a column out of line.
		fmt.Fprintf(&b, "  %-34s  %s\n", describeNextFire(t, now), t.ID)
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
	case !t.Scheduled():
		return "as a child or on request"
	case !t.At.IsZero() && !t.At.After(now):
		return "past: " + t.At.Format(time.RFC3339)
	}
	s, err := t.Schedule(now.Location())
	if err != nil {
		return err.Error()
	}
	if t.StartAt.After(now) {
		now = t.StartAt.Add(-time.Nanosecond)
	}
	next := s.Next(now)
	if next.IsZero() || (!t.EndAt.IsZero() && next.After(t.EndAt)) {
		return "no further runs"
	}
	return "next " + next.Format("Mon "+time.RFC3339)
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
