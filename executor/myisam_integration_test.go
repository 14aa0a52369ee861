//go:build integration

package executor_test

import (
	"context"
	"errors"
	"testing"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestAWriteThatNoRollbackUndoesIsNotRepeated(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *database) {
		s := d.start(t)
		d.exec(t, "CREATE TABLE Journal (batch VARBINARY(400)) ENGINE = MyISAM", "CREATE TABLE entries (batch VARBINARY(400))",
			"CREATE TRIGGER copied AFTER INSERT ON entries FOR EACH ROW INSERT INTO Journal VALUES (NEW.batch)")
		for _, c := range []struct {
			name, table string
			then        func(context.Context, *gorm.DB) error
		}{
			{"a table that is new, and a trigger", "entries", func(context.Context, *gorm.DB) error { return errDeclined }},
			{"an error", "`Journal`", func(context.Context, *gorm.DB) error { return errDeclined }},
			{"a timeout", "Journal", func(ctx context.Context, _ *gorm.DB) error { <-ctx.Done(); return nil }},
			{"a deadlock", "Journal", func(_ context.Context, tx *gorm.DB) error {
				return d.deadlock(func() error { return lockAccount(tx, 2) })
			}},
		} {
			t.Run(c.name, func(t *testing.T) {
				run := s.handle(func(ctx context.Context, run executor.Run, tx *gorm.DB) error {
					return errors.Join(lockAndPay(tx, run), tx.Exec("INSERT INTO "+c.table+" VALUES (?)", run.BatchID).Error, c.then(ctx, tx))
				})
				if run.RetryCount = 2; c.name == "a timeout" {
					run.TimeoutMs = 2000
				}
				answer := s.follow(t, run)
				wantAnswer(t, answer, "failure failed partial")
				wantText(t, answer.Error, "MyISAM")
				wantEqual(t, "the journal", d.column(t, "SELECT batch FROM Journal WHERE batch = ?", run.BatchID), []string{run.BatchID})
				d.wantPayments(t, run)
			})
		}
	})
}

func TestAHandlerThatLeavesNothingInSuchATableIsRetried(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *database) {
		wantRolledBack(t, d, d.start(t), []misstep{{"a temporary table", func(_ context.Context, _ executor.Run, tx *gorm.DB) error {
			must(0, tx.Exec("CREATE TEMPORARY TABLE due (id INT) ENGINE = MEMORY").Error)
			return errors.Join(tx.Exec("INSERT INTO due VALUES (1)").Error, errDeclined)
		}, protocol.ReasonError, errDeclined.Error()}})

		d.exec(t, "CREATE TABLE rates (id INT) ENGINE = MyISAM")
		wantRolledBack(t, d, d.start(t), []misstep{
			{"a write that only reads it", executeAndPay("UPDATE accounts SET balance = (SELECT COUNT(*) FROM rates)", errDeclined),
				protocol.ReasonError, errDeclined.Error()},
			{"a read, and a timeout", func(ctx context.Context, _ executor.Run, tx *gorm.DB) error {
				tx.Raw("SELECT COUNT(*) FROM rates").Scan(new(int))
				<-ctx.Done()
				return nil
			}, protocol.ReasonTimeout, "timeoutMs"},
		})
	})
}
