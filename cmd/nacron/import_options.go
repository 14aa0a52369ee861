package main

import (
	"cmp"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/internal/xxljob/importer"
	"github.com/nacron/nacron/pkg/schedule"
)

// importOptions are those of a command that reads an XXL-JOB admin's jobs.
type importOptions struct {
	importer importer.Config
	zone     string
}

// addFlags is given the help for --glue-dir, since only the import writes there.
func (o *importOptions) addFlags(cmd *cobra.Command, glueDir string) {
	f, cfg := cmd.Flags(), &o.importer
	f.StringVar(&cfg.DSN, "dsn", "", "the admin's database, as a JDBC URL or a Go `DSN` (default $NACRON_IMPORT_DSN)")
	f.StringVar(&cfg.Username, "username", "", "the database account's `NAME`, in place of the DSN's")
	f.StringVar(&o.zone, "zone", "", "the admin's IANA time `ZONE`, such as Asia/Shanghai (required)")
	f.StringVar(&cfg.Group, "group", "XXL_JOB", "the Nacos `GROUP` in which the bridge registers")
	f.StringVar(&cfg.GlueDir, "glue-dir", "", glueDir)
}

func (o *importOptions) complete() (err error) {
	cfg := &o.importer
	cfg.DSN, cfg.Password = cmp.Or(cfg.DSN, os.Getenv("NACRON_IMPORT_DSN")), os.Getenv("NACRON_IMPORT_PASSWORD")
	if cfg.DSN == "" {
		return errors.New("give --dsn, or NACRON_IMPORT_DSN: the admin's spring.datasource.url will do")
	}
	if o.zone == "" {
		return errors.New("give --zone, such as Asia/Shanghai: the time zone of the admin's JVM, which its tables do not hold")
	}
	cfg.Zone, err = schedule.Zone(o.zone)
	return err
}
