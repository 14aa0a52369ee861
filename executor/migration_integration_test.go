//go:build integration

package executor_test

import (
	"context"
	"regexp"
	"testing"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/ledger/sqlstore"
	"github.com/nacron/nacron/internal/testkit/testcompat"
	"github.com/nacron/nacron/internal/testkit/testproc"
)

func TestAnAccountThatMayNotUpgradeIsToldWhatToRun(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		d.restoreVersion1(t)
		limited := using(d.account(t, dml))
		_, err := executor.New(d.config(t, limited))
		wantText(t, err, "schema version 1", `"nacron schema `+d.observer.Name()+` --from 1"`)
		d.wantVersions(t, "1")

		script := must(sqlstore.Migrations(d.observer.Name()+".sql", 1))
		if d.observer.Name() == "postgres" { // it has a block with semicolons inside
			must(d.observer.ConnPool.ExecContext(t.Context(), script))
		} else {
			testcompat.Restore(t, d.observer, regexp.MustCompile(`--.*`).ReplaceAllString(script, ""))
		}
		wantAnswer(t, d.start(t, limited).send(t, newRun("pay")), "success succeeded")
	})
}

func TestAnUpgradeThatWaitsForATableLetsOthersUseIt(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		d.restoreVersion1(t)
		backup := d.observer.Begin()
		defer backup.Rollback()
		must(0, backup.Exec("SELECT env FROM nacron_task").Error)

		cfg, started := d.config(t), make(chan error, 1)
		go func() {
			_, err := executor.New(cfg)
			started <- err
		}()
		eventually(t, "the upgrade to wait", func() bool {
			return len(d.column(t, d.either("SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'ALTER%'",
				"SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'"))) > 0
		})
		ctx, cancel := context.WithTimeout(t.Context(), patience/2)
		defer cancel()
		if err := d.observer.WithContext(ctx).Exec("UPDATE nacron_task SET revision = revision + 1").Error; err != nil {
			t.Errorf("a write behind the upgrade: %v", err)
		}
		d.wantVersions(t, "1")

		backup.Rollback()
		if err := testproc.Receive(t, "the start", started); err != nil {
			t.Error(err)
		}
		d.wantVersions(t, "1", "2")
	})
}
