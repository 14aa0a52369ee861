package executor_test

import (
	"os"
	"sync"
	"testing"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/testcompat"
)

// restoreVersion1 gives the database the tables and rows that the first release has written.
func (d *database) restoreVersion1(t *testing.T) {
	testcompat.Restore(t, d.observer, string(must(os.ReadFile("../compat/v1/ledger."+d.observer.Name()+".sql"))))
}

func (d *database) wantVersions(t *testing.T, want ...string) {
	t.Helper()
	wantEqual(t, "schema versions", d.column(t, "SELECT version FROM nacron_schema WHERE compatible = 1 ORDER BY version"), want)
}

// shape lists the ledger's columns with their types.
func (d *database) shape(t *testing.T) []string {
	if d.isSQLite() {
		return d.column(t, `SELECT concat FROM (SELECT m.name || ' ' || c.name || ' ' || c.type || c."notnull" || COALESCE(c.dflt_value, '') AS concat `+
			"FROM sqlite_master m, pragma_table_info(m.name) c ORDER BY m.name, c.cid)")
	}
	return d.column(t, "SELECT CONCAT_WS(' ', table_name, column_name, data_type, character_maximum_length, collation_name, is_nullable, column_default) "+
		"FROM information_schema.columns WHERE table_schema = "+d.either("DATABASE()", "current_schema()")+" ORDER BY table_name, ordinal_position")
}

func TestExecutorsThatUpgradeALedgerAtOnce(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		d.restoreVersion1(t)
		var starts sync.WaitGroup
		for range 8 {
			cfg := d.config(t)
			starts.Go(func() {
				if _, err := executor.New(cfg); err != nil {
					t.Error(err)
				}
			})
		}
		starts.Wait()
		d.wantVersions(t, "1", "2")

		fresh := newDatabase(t, d.engine, d.create(t))
		fresh.exec(t, fresh.statements()...)
		fresh.wantVersions(t, "2")
		wantEqual(t, "the upgraded tables, against new ones", d.shape(t), fresh.shape(t))
	})
}

func TestAnUpgradeThatWasLeftHalfDoneIsFinished(t *testing.T) {
	for name, statement := range map[string]string{
		"a column without the version":    "ALTER TABLE nacron_task ADD COLUMN stored_at BIGINT NOT NULL DEFAULT 0",
		"the version without its columns": "INSERT INTO nacron_schema VALUES (2, 1)",
	} {
		t.Run(name, func(t *testing.T) {
			onEveryDatabase(t, func(t *testing.T, d *database) {
				d.restoreVersion1(t)
				d.exec(t, d.statements()...)
				d.wantVersions(t, "1")
				d.exec(t, statement)
				wantAnswer(t, d.start(t).send(t, newRun("pay")), "success succeeded")
				d.wantVersions(t, "1", "2")
			})
		})
	}
}
