package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/ops/alert"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/tasklist/source"
)

func newAlertsCommand() *cobra.Command {
	var o connectOptions
	var only []string
	test := &cobra.Command{
		Use:   "test [FILE]",
		Short: "Send a test message to each alert channel",
		Long: "Send a test message to each channel under a task list's alerts, with this machine's NACRON_ALERT_ variables.\n" +
			"The list is FILE, - for standard input, or with --nacos the environment's list and each --data-id.",
		Example: "  nacron alerts test schedule-tasks-prod.yaml\n  nacron alerts test --nacos 127.0.0.1:8848 --env prod --channel ops",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				if o.dispatcher.TaskFile != "" {
					return errors.New("FILE and --tasks are both given: choose one")
				}
				o.dispatcher.TaskFile = args[0]
			}
			if o.dispatcher.TaskFile != "" {
				o.dispatcher.Env = cmp.Or(o.dispatcher.Env, "test")
			} else if o.nacos.Addr == "" {
				return errors.New("give a task list, or --nacos and --env: nacron alerts test schedule-tasks-prod.yaml")
			}
			lists, err := readAlertLists(cmd, &o)
			if err != nil {
				return err
			}
			return tryChannels(cmd, o.dispatcher.Env, lists, only)
		},
	}
	o.addListFlags(test)
	test.Flags().StringArrayVar(&only, "channel", nil, "try only the channel with this `NAME`; repeatable")
	return newParentCommand("alerts", "Try the alert channels", cobra.NoArgs, test)
}

// readAlertLists passes over --app, since a task's own config has no alerts.
func readAlertLists(cmd *cobra.Command, o *connectOptions) (lists []tasklist.List, err error) {
	if err := o.completeLists(); err != nil {
		return nil, err
	}
	d := &o.dispatcher
	add := func(name string, data []byte, err error) error {
		if err != nil {
			return err
		}
		list, err := tasklist.Parse(name, data)
		lists = append(lists, list)
		return err
	}
	dataIDs := d.DataIDs
	if d.TaskFile == "" {
		dataIDs = append(dataIDs, source.OwnDataID(d.Env))
	} else if err := add(readListArgument(cmd, d.TaskFile)); err != nil {
		return nil, err
	}
	disconnect, err := o.connect(cmd.Context())
	if err != nil {
		return nil, err
	}
	defer disconnect()
	for _, dataID := range slices.Compact(slices.Sorted(slices.Values(dataIDs))) {
		data, err := d.Nacos.ReadConfig(cmd.Context(), d.Group, dataID)
		if err := add(dataID, data, err); err != nil {
			return nil, err
		}
	}
	return lists, nil
}

// tryChannels goes on past a channel with a fault, which counts as one that failed.
func tryChannels(cmd *cobra.Command, env string, lists []tasklist.List, only []string) error {
	type trial struct {
		list    tasklist.List
		channel tasklist.Channel
	}
	var trials []trial
	faults := 0
	for _, list := range lists {
		for _, p := range list.Problems {
			if p.TaskID == "" && strings.HasPrefix(p.Message, "alerts: ") {
				faults++
				cmd.PrintErrln(p)
			}
		}
		for _, c := range cmp.Or(list.Alerts, &tasklist.Alerts{}).Channels {
			if len(only) == 0 || slices.Contains(only, c.Name) {
				trials = append(trials, trial{list, c})
			}
		}
	}
	for _, name := range only {
		if !slices.ContainsFunc(trials, func(t trial) bool { return t.channel.Name == name }) {
			return fmt.Errorf("there is no usable channel %q", name)
		}
	}
	if len(trials)+faults == 0 {
		return errors.New(`there is no channel to try: add one under the list's "alerts"`)
	}

	failed := 0
	for _, t := range trials {
		verdict, line := "sent", fmt.Sprintf("%s (%s)", t.channel.Name, t.channel.Type)
		if len(lists) > 1 {
			line += " in " + t.list.Source
		}
		if err := alert.Try(cmd.Context(), env, t.list.Alerts, t.channel); err != nil {
			verdict, line, failed = "FAILED", line+": "+err.Error(), failed+1
		}
		if _, err := fmt.Fprintf(cmd.OutOrStdout(), "%-6s  %s\n", verdict, printable(line)); err != nil {
			return err
		}
	}
	switch {
	case failed > 0:
		return fmt.Errorf("%d of %s failed", failed, phrase.Counted(len(trials), "channel"))
	case faults > 0:
		return fmt.Errorf("the alerts have %s", phrase.Counted(faults, "fault"))
	}
	return nil
}
