package main

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/xxljob/importer"
)

func newImportCommand() *cobra.Command {
	var o importOptions
	var startAt string
	cfg := &o.importer
	cmd := &cobra.Command{
		Use:   "xxl-job",
		Short: "Make a task list from an XXL-JOB admin's database",
		Long: "Read the jobs of XXL-JOB 1.9 to 3.5 from its MySQL database, without changing it, and print a task list.\n" +
			"A report on standard error names each job that changes or cannot move.\n" +
			"The tasks are disabled unless --start-at is given. NACRON_IMPORT_PASSWORD holds the database's password.",
		Example: "  nacron import xxl-job --dsn 'jdbc:mysql://db:3306/xxl_job' --username reader --zone Asia/Shanghai > tasks.yaml",
		Args:    needs(cobra.NoArgs, "expected: nacron import xxl-job --dsn 'DSN' --zone ZONE, with quotes round any value that has a space"),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := o.complete(); err != nil {
				return err
			}
			if cmd.Flags().Changed("start-at") {
				if cfg.StartAt, err = parseCutover(startAt, o.zone); err != nil {
					return err
				}
			}
			cfg.Now = time.Now()
			result, err := importer.Import(cmd.Context(), *cfg)
			if err != nil {
				return err
			}
			if _, err := io.WriteString(cmd.OutOrStdout(), result.List); err != nil {
				return err
			}
			_, err = io.WriteString(cmd.ErrOrStderr(), result.Report)
			return err
		},
	}
	o.addFlags(cmd, "import GLUE jobs too, and save their source in this `DIR`")
	f := cmd.Flags()
	f.StringVar(&startAt, "start-at", "", "enable the jobs that are running, from this `TIME`; without an offset it is read in --zone")
	f.StringArrayVar(&cfg.Apps, "app", nil, "import only the jobs of this app `NAME`; repeatable")
	return newParentCommand("import", "Make a task list from another scheduler's jobs", cmd.Args, cmd)
}

func parseCutover(text, zone string) (time.Time, error) {
	p, err := parsePeriod("--start-at", text, api.Schedule{Timezone: zone})
	at := time.UnixMilli(p.first)
	switch {
	case err != nil:
		return at, err
	case p.first != p.last:
		return at, fmt.Errorf("--start-at %q needs a time of day", text)
	case at.UTC().Year() > 2099:
		return at, fmt.Errorf("--start-at %q is too late: schedules end with 2099", text)
	}
	return at, nil
}
