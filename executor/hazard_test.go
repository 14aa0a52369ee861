package executor_test

import (
	"context"
	"errors"
	"testing"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestAHandlerCannotEndItsTransaction(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		const advice = "return nil to commit"
		wantRolledBack(t, d, d.start(t), []misstep{
			{"Commit, returned", func(_ context.Context, _ executor.Run, tx *gorm.DB) error { return tx.Commit().Error },
				protocol.ReasonError, advice},
			{"Commit, ignored", func(_ context.Context, run executor.Run, tx *gorm.DB) error {
				tx.Commit()
				_ = pay(tx, run, "after") // gorm drops this, as tx now holds an error
				return nil
			}, protocol.ReasonError, advice},
			{"Rollback, ignored", func(_ context.Context, _ executor.Run, tx *gorm.DB) error { tx.Rollback(); return nil },
				protocol.ReasonError, advice},
			{"Rollback, then its own error", func(_ context.Context, _ executor.Run, tx *gorm.DB) error { tx.Rollback(); return errDeclined },
				protocol.ReasonError, errDeclined.Error()},
			{"Begin, returned", func(_ context.Context, _ executor.Run, tx *gorm.DB) error { return tx.Begin().Error },
				protocol.ReasonError, "transaction"},
			{"Begin, ignored", func(_ context.Context, run executor.Run, tx *gorm.DB) error {
				inner := tx.Begin()
				_ = pay(inner, run, "inner")
				inner.Commit()
				return nil
			}, protocol.ReasonError, advice},
		})
	})
}

// wantPartial checks that a run whose first payment was committed under it ends at once.
func wantPartial(t *testing.T, d *database, s *service, name string, then handlerFunc) {
	t.Run(name, func(t *testing.T) {
		run := s.handle(misstep{then: then}.handler)
		run.RetryCount = 3
		wantAnswer(t, s.send(t, run), "failure failed partial")
		wantAnswer(t, s.send(t, run), "duplicated failed partial")
		d.wantAttempts(t, run, "partial")
		d.wantPayments(t, run, "paid")
		d.wantNoLock(t)
	})
}

// executeAndPay returns the rest of a handler that ends with result.
func executeAndPay(statement string, result error) handlerFunc {
	return func(_ context.Context, run executor.Run, tx *gorm.DB) error {
		return errors.Join(tx.Exec(statement).Error, pay(tx, run, "after"), result)
	}
}

func TestAStatementThatCommitsMakesTheRunPartial(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		s := d.start(t)
		statements := []string{"COMMIT", "/* done */ commit"}
		if d.isPostgres() {
			statements = append(statements, "END", "COMMIT AND CHAIN", "COMMIT; BEGIN READ WRITE", "/* /* */ SELECT */ COMMIT")
		} else if !d.isSQLite() {
			d.exec(t, "CREATE TABLE scratch (id INT)", "CREATE PROCEDURE settle() COMMIT")
			statements = append(statements, "TRUNCATE TABLE scratch", "CREATE TABLE IF NOT EXISTS scratch (id INT)",
				"BEGIN", "CALL settle()", "/*!50000 COMMIT */", "-- done\nCOMMIT")
		}
		for _, statement := range statements {
			wantPartial(t, d, s, statement+", then succeeds", executeAndPay(statement, nil))
			wantPartial(t, d, s, statement+", then fails", executeAndPay(statement, errDeclined))
		}
		wantPartial(t, d, s, "COMMIT, then panics", func(_ context.Context, _ executor.Run, tx *gorm.DB) error {
			panic(tx.Exec("COMMIT").Error)
		})
		wantPartial(t, d, s, "COMMIT between comments", executeAndPay("/**/ COMMIT /* not a */ -- SELECT\n", nil))
		// gorm prepares a statement once, and takes it from its cache the second time.
		for _, name := range []string{"prepared COMMIT", "prepared COMMIT from the cache"} {
			wantPartial(t, d, s, name, func(_ context.Context, _ executor.Run, tx *gorm.DB) error {
				return tx.Session(&gorm.Session{PrepareStmt: true}).Exec("COMMIT").Error
			})
		}
	})
}

func TestAStatementThatRollsBackIsNoSuccess(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		statement := "ROLLBACK"
		if d.isSQLite() {
			statement = "INSERT OR ROLLBACK INTO accounts VALUES (1, 0)"
		}
		wantRolledBack(t, d, d.start(t), []misstep{{"swallowed", func(_ context.Context, run executor.Run, tx *gorm.DB) error {
			tx.Exec(statement)
			return pay(tx, run, "after")
		}, protocol.ReasonError, "ended under the handler"},
			{"with more in one query", executeAndPay("ROLLBACK; BEGIN; UPDATE accounts SET balance = 7; COMMIT", nil),
				protocol.ReasonError, "after a ROLLBACK"}})
	})
}

// wantOrdinaryUse checks what handlers do every day, on the service's way of talking to its database.
func wantOrdinaryUse(t *testing.T, d *database, s *service) {
	uses := map[string]handlerFunc{
		"nested transactions": func(_ context.Context, run executor.Run, tx *gorm.DB) error {
			_ = tx.Transaction(func(tx *gorm.DB) error { return errors.Join(pay(tx, run, "undone"), errDeclined) })
			return tx.Transaction(func(tx *gorm.DB) error { return pay(tx, run, "second") })
		},
		"a swallowed statement error": func(_ context.Context, run executor.Run, tx *gorm.DB) error {
			tx.Exec("INSERT INTO accounts VALUES (1, 0)")
			return pay(tx, run, "second")
		},
		"batches": func(_ context.Context, run executor.Run, tx *gorm.DB) error {
			return tx.CreateInBatches([]payment{{run.BatchID, "second"}, {"another", ""}}, 1).Error
		},
		"reading its own write": func(_ context.Context, run executor.Run, tx *gorm.DB) error {
			var own payment
			var n int
			return errors.Join(tx.Take(&own, "batch = ?", run.BatchID).Error, tx.Raw("SELECT 1").Row().Scan(&n),
				tx.Create(&payment{own.Batch, "second"}).Error)
		},
		"rows left open": func(_ context.Context, run executor.Run, tx *gorm.DB) error {
			err := pay(tx, run, "second")
			must(tx.Table("accounts").Rows()).Next()
			return err
		},
		"a row left unscanned": func(_ context.Context, run executor.Run, tx *gorm.DB) error {
			return errors.Join(pay(tx, run, "second"), tx.Table("accounts").Row().Err())
		},
		"a session with PrepareStmt": func(_ context.Context, run executor.Run, tx *gorm.DB) error {
			return tx.Session(&gorm.Session{PrepareStmt: true}).Transaction(func(tx *gorm.DB) error { return pay(tx, run, "second") })
		},
	}
	if d.isPostgres() {
		uses["a swallowed statement error"] = func(_ context.Context, run executor.Run, tx *gorm.DB) error {
			_ = tx.Transaction(func(tx *gorm.DB) error { return tx.Exec("INSERT INTO accounts VALUES (1, 0)").Error })
			return pay(tx, run, "second")
		}
	}
	for name, use := range uses {
		t.Run(name, func(t *testing.T) {
			run := s.handle(func(ctx context.Context, run executor.Run, tx *gorm.DB) error {
				if err := (misstep{then: use}).handler(ctx, run, tx); err != nil || run.Attempt > 1 {
					return err
				}
				return errDeclined
			})
			run.RetryCount = 1
			first := s.send(t, run)
			wantAnswer(t, first, "failure error")
			wantEqual(t, "error", first.Error, errDeclined.Error())
			d.wantPayments(t, run)
			wantAnswer(t, s.send(t, run), "success succeeded")
			d.wantPayments(t, run, "paid", "second")
			d.wantNoLock(t)
		})
	}
}

func TestOrdinaryUseOfGorm(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		for name, db := range map[string]*gorm.DB{
			"default":        d.open(t),
			"PrepareStmt":    d.openWith(t, d.dsn, gorm.Config{PrepareStmt: true}),
			"TranslateError": d.openWith(t, d.dsn, gorm.Config{TranslateError: true, DefaultContextTimeout: patience}),
		} {
			t.Run(name, func(t *testing.T) { wantOrdinaryUse(t, d, d.start(t, using(db))) })
		}
	})
}
