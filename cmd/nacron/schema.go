package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/internal/ledger/sqlstore"
	"github.com/nacron/nacron/internal/tasklist/schema"
	"github.com/nacron/nacron/sql"
)

func newSchemaCommand() *cobra.Command {
	var bridge bool
	var from int
	cmd := &cobra.Command{
		Use:   "schema mysql|postgres|sqlite|tasks",
		Short: "Print the ledger's SQL, or the task list's JSON Schema",
		Long: "Print the SQL that creates the ledger's tables, for a DBA. mysql serves MariaDB too.\n" +
			"With tasks, print the JSON Schema of the task list, for an editor.",
		Example:   "  nacron schema mysql > nacron.sql\n  nacron schema mysql --from 1 > upgrade.sql\n  nacron schema tasks > tasks.schema.json",
		ValidArgs: []string{"mysql", "postgres", "sqlite", "tasks"},
		Args:      needs(cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs), "give one of mysql (for MariaDB too), postgres, sqlite and tasks"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			content := schema.JSON
			switch {
			case args[0] == "tasks" && bridge:
				err = errors.New("--bridge goes with mysql, postgres or sqlite")
			case cmd.Flags().Changed("from") && (bridge || args[0] == "tasks"):
				err = errors.New("--from goes with mysql, postgres or sqlite, and without --bridge")
			case cmd.Flags().Changed("from"):
				var script string
				script, err = sqlstore.Migrations(args[0]+".sql", from)
				content = []byte(script)
			case bridge:
				content, err = sql.Files.ReadFile("bridge/" + args[0] + ".sql")
			case args[0] != "tasks":
				content, err = sql.Files.ReadFile(args[0] + ".sql")
			}
			if err != nil {
				return err
			}
			_, err = cmd.OutOrStdout().Write(content)
			return err
		},
	}
	cmd.Flags().BoolVar(&bridge, "bridge", false, "print the further tables that nacron bridge needs")
	cmd.Flags().IntVar(&from, "from", 0, "print what upgrades a ledger of this schema `version`")
	return cmd
}
