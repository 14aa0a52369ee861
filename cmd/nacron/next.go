package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/pkg/schedule"
)

const maxNextCount = 100_000

func newNextCommand() *cobra.Command {
	var zone, after string
	var count int
	var lists []string
	cmd := &cobra.Command{
		Use:   "next EXPR | next TASK --list FILE",
		Short: "Print the next times at which a cron expression or a task fires",
		Long: "Print the next times at which a cron expression fires, one RFC 3339 instant a line.\n" +
			"With --list, print those of a task, as its calendar drops or shifts them.\n" +
			"Nothing is printed on standard output if it never fires.",
		Example: `  nacron next "0 0 9 ? * MON-FRI" --zone Asia/Shanghai --count 3` + "\n  nacron next payroll --list schedule-tasks-prod.yaml",
		Args:    needs(cobra.ExactArgs(1), `give one cron expression, in quotes: nacron next "0 0/5 * * * ?"`),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if count < 1 || count > maxNextCount {
				return fmt.Errorf("--count %d is not between 1 and %d", count, maxNextCount)
			}
			location, from := time.Local, time.Now()
			if cmd.Flags().Changed("zone") {
				if location, err = schedule.Zone(zone); err != nil {
					return err
				}
			}
			if cmd.Flags().Changed("after") {
				if from, err = time.Parse(time.RFC3339, after); err != nil {
					return fmt.Errorf(`--after %q is not a time with an offset, such as "2027-01-31T09:00:00+08:00"`, after)
				}
			}
			if len(lists) > 0 {
				return printNextOfTask(cmd, lists, args[0], from.In(location), count)
			}
			t, err := tasklist.ParseCron(args[0])
			if err != nil {
				return err
			}
			if zone != "" && t.Timezone != "" && t.Timezone != zone {
				return fmt.Errorf("--zone is %q, but the expression names the zone %q; remove one", zone, t.Timezone)
			}
			s, err := t.Schedule(location)
			if err != nil {
				return err
			}
			if note := tasklist.WeekdayNote(&t); note != nil {
				cmd.PrintErrln("note:", note)
			}
			if warning := tasklist.MidnightWarning(&t, from.In(location)); warning != nil {
				cmd.PrintErrln("warning:", warning)
			}
			return printNext(cmd, s, from, count)
		},
	}
	cmd.Flags().StringVar(&zone, "zone", "", "IANA time zone, such as Asia/Shanghai (default: this machine's)")
	cmd.Flags().StringVar(&after, "after", "", "print only times later than this RFC 3339 instant (default: now)")
	cmd.Flags().IntVar(&count, "count", 5, "how many times to print")
	cmd.Flags().StringArrayVar(&lists, "list", nil, "take the argument for the ID of a task in this `FILE`; repeatable")
	return cmd
}

// printNextOfTask takes the zone of after for a task that names none. A step has the times of the task that it follows.
func printNextOfTask(cmd *cobra.Command, lists []string, id string, after time.Time, count int) error {
	tasks, err := readTasks(cmd, lists, "")
	if err != nil {
		return err
	}
	t, err := findTask(tasks, id)
	if err != nil {
		return err
	}
	t = cmp.Or(task.GraphOf(tasks).Source(id), t)
	times, zone := task.FireTimes(t.Task(), after.Location(), after.UnixMilli(), count), task.ZoneOf(t.Task(), after.Location())
	switch end := task.CalendarEnd(t.Task(), zone); {
	case len(times) < count && !end.IsZero() && (t.EndAt.IsZero() || !t.EndAt.Before(end)):
		cmd.PrintErrln("note: its calendar does not tell of the runs from", end.Format(time.DateOnly), "on")
	case len(times) == 0:
		cmd.PrintErrln("its schedule has no fixed time after", after.Format(time.RFC3339))
	}
	var out []byte
	for _, at := range times {
		out = append(time.UnixMilli(at).In(zone).AppendFormat(out, time.RFC3339Nano), '\n')
	}
	_, err = cmd.OutOrStdout().Write(out)
	return err
}

func printNext(cmd *cobra.Command, s schedule.Schedule, after time.Time, count int) error {
	for _, warning := range s.Warnings() {
		cmd.PrintErrln("warning:", warning)
	}
	at := s.Next(after)
	if at.IsZero() {
		cmd.PrintErrln("it never fires after", after.Format(time.RFC3339))
	}
	var out []byte
	for ; count > 0 && !at.IsZero(); count-- {
		out = append(at.AppendFormat(out, time.RFC3339Nano), '\n')
		at = s.Next(at)
	}
	_, err := cmd.OutOrStdout().Write(out)
	return err
}
