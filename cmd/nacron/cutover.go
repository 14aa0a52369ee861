package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/xxljob/cutover"
)

// findings ends the process with the status 2: the command has worked, and has found something for a person to see to.
type findings string

func (f findings) Error() string { return string(f) }

type cutoverOptions struct {
	importOptions
	cutover.Config
}

const cutoverVariables = "\n\nNACRON_IMPORT_PASSWORD holds the database's password, and " + xxlTokenVariable + " the executors' access token."

const cutoverGlueDir = "take in GLUE jobs too, whose source nacron import xxl-job has saved in this `DIR`"

func newCutoverCommand() *cobra.Command {
	return newParentCommand("cutover", "Move an XXL-JOB admin's jobs to Nacron, or back",
		needs(cobra.NoArgs, "expected: nacron cutover rehearse, start or undo"), newRehearseCommand(), newCutoverStartCommand(), newCutoverUndoCommand())
}

func newRehearseCommand() *cobra.Command {
	var o cutoverOptions
	cmd := &cobra.Command{
		Use:   "rehearse --zone ZONE",
		Short: "Compare what an XXL-JOB admin has fired with its imported list",
		Long: "Compare, job by job, what the admin has fired in the last days with what the imported list would have fired, and\n" +
			"ask each executor whether it takes the token. It only reads, and sends no job. Run it where the bridge will be.\n" +
			"The exit status is 0 if it is safe to go on, 2 if it is not, and 1 if that could not be told." + cutoverVariables,
		Example: "  nacron cutover rehearse --zone Asia/Shanghai",
		Args:    needs(cobra.NoArgs, "expected: nacron cutover rehearse --zone ZONE, with flags alone"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := o.call(cmd, cutover.Rehearse)
			if err != nil {
				return err
			}
			var jobs textTable
			jobs.add("JOB", "TASK", "SINCE", "ADMIN", "LIST", "RESULT")
			for _, c := range report.Jobs {
				jobs.add(strconv.FormatInt(c.JobID, 10), c.TaskID, formatTime(c.From.UnixMilli(), o.Import.Zone), strconv.Itoa(c.Fired), strconv.Itoa(c.Would), c.Verdict)
			}
			text := jobs.String() + describeLeft(report.Left)
			if len(report.Left) == 0 {
				text += "\nIt is safe to go on, with nacron cutover start.\n"
			}
			return errors.Join(printResult(cmd, false, nil, text), found(report, "it is not safe to go on: see the %s above"))
		},
	}
	o.addFlags(cmd, cutoverGlueDir)
	o.addDays(cmd)
	return cmd
}

func newCutoverStartCommand() *cobra.Command {
	var o cutoverOptions
	cmd := o.command(&cobra.Command{
		Use:   "start --zone ZONE",
		Short: "Take the jobs over from an XXL-JOB admin, which you stop when told to",
		Long: "Rehearse, tell you when to stop the admin, and put its jobs in force from where it has stopped. Then make up the runs\n" +
			"that were due meanwhile, and start the children and retries of the admin's last runs. It does not write to the\n" +
			"admin's database, and can be repeated. The exit status is 2 if it has listed something for you to see to.",
		Example: "  nacron cutover start --zone Asia/Shanghai",
	}, cutover.Start, "Nacron runs the jobs now. Keep the admin from starting again.")
	o.addDays(cmd)
	cmd.Flags().BoolVar(&o.Force, "force", false, "go on in spite of what the rehearsal finds, and without executors that have not come")
	cmd.Flags().BoolVar(&o.AdminStopped, "admin-stopped", false, "do not wait to see that the admin has stopped; it must have exited on every node")
	return cmd
}

func newCutoverUndoCommand() *cobra.Command {
	var o cutoverOptions
	cmd := o.command(&cobra.Command{
		Use:   "undo --zone ZONE",
		Short: "Give the jobs back to the XXL-JOB admin, which you start when told to",
		Long: "Pause the tasks, wait for their runs, and write to the admin's tables where Nacron has stopped and which executors\n" +
			"there are. Then tell you to start the admin, and list the runs that were due before it was at work again.\n" +
			"It can be repeated. The exit status is 2 if it has listed something for you to see to.",
		Example: "  nacron cutover undo --zone Asia/Shanghai --username xxl_job",
	}, cutover.Undo, "The admin runs the jobs now.")
	cmd.Flags().BoolVar(&o.Force, "force", false, "go on although Nacron cannot be reached; its dispatchers must be stopped")
	return cmd
}

// command completes one that moves the jobs.
func (o *cutoverOptions) command(cmd *cobra.Command, move func(context.Context, cutover.Config) (cutover.Report, error), done string) *cobra.Command {
	cmd.Long += cutoverVariables
	cmd.Args = needs(cobra.NoArgs, "expected: nacron cutover "+cmd.Use+", with flags alone")
	o.addFlags(cmd, cutoverGlueDir)
	cmd.Flags().StringVar(&o.ListName, "list", "", "the `NAME` of the list that has the jobs: its data ID or path (default the environment's own)")
	return remoteCommand(cmd, func(_ context.Context, r *remote, _ []string) error {
		o.Console = r.Client
		report, err := o.call(cmd, move)
		text := describeLeft(report.Left)
		switch {
		case errors.Is(err, cutover.ErrUnsafe):
			err = findings(err.Error())
		case err == nil:
			text, err = text+"\n"+done+"\n", found(report, "that is done, but for the %s above")
		}
		return errors.Join(r.answer(map[string][]cutover.Item{"left": append([]cutover.Item{}, report.Left...)}, text), err)
	})
}

func (o *cutoverOptions) addDays(cmd *cobra.Command) {
	cmd.Flags().IntVar(&o.Days, "days", 7, "compare the last `N` days of the admin's log, up to 30")
}

func (o *cutoverOptions) call(cmd *cobra.Command, do func(context.Context, cutover.Config) (cutover.Report, error)) (cutover.Report, error) {
	if err := o.complete(); err != nil {
		return cutover.Report{}, err
	}
	if cmd.Flags().Changed("days") && (o.Days < 1 || o.Days > 30) {
		return cutover.Report{}, errors.New("--days must be from 1 to 30")
	}
	o.Import, o.Token = o.importer, os.Getenv(xxlTokenVariable)
	if err := checkXXLToken(o.Token); err != nil {
		return cutover.Report{}, err
	}
	var mu sync.Mutex
	o.Say = func(format string, args ...any) {
		mu.Lock()
		defer mu.Unlock()
		cmd.PrintErrln(singleLine(fmt.Sprintf(format, args...)))
	}
	return do(cmd.Context(), o.Config)
}

func describeLeft(items []cutover.Item) string {
	var b strings.Builder
	for _, item := range items {
		fmt.Fprintf(&b, "\n- %s\n", singleLine(item.Subject+": "+item.Text))
		if item.Command != "" {
			fmt.Fprintf(&b, "    %s\n", singleLine(item.Command))
		}
	}
	return b.String()
}

func found(report cutover.Report, format string) error {
	if len(report.Left) == 0 {
		return nil
	}
	return findings(fmt.Sprintf(format, phrase.Counted(len(report.Left), "point")))
}
