//go:build integration

package executor_test

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"sync"
	"testing"

	"gorm.io/driver/postgres"
	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/pkg/protocol"
)

// inEachMode runs a test with each way in which gorm talks to PostgreSQL.
func inEachMode(t *testing.T, d *database, test func(*testing.T, *service)) {
	simple := *d
	simple.dial = func(dsn string) gorm.Dialector {
		return postgres.New(postgres.Config{DSN: dsn, PreferSimpleProtocol: true})
	}
	for name, db := range map[string]*gorm.DB{
		"default":              d.open(t),
		"PreferSimpleProtocol": simple.open(t),
		"PrepareStmt":          d.openWith(t, d.dsn, gorm.Config{PrepareStmt: true}),
	} {
		t.Run(name, func(t *testing.T) { test(t, d.start(t, using(db))) })
	}
}

// ignoring returns the rest of a handler that runs the statements, pays, and reports success whatever happened.
func ignoring(statements ...string) handlerFunc {
	return func(_ context.Context, run executor.Run, tx *gorm.DB) error {
		for _, statement := range statements {
			tx.Exec(strings.ReplaceAll(statement, "PAY", "INSERT INTO payments VALUES ('"+run.BatchID+"', 'stray')"))
		}
		_ = pay(tx, run, "after")
		return nil
	}
}

func TestWhatEndsATransactionOnPostgres(t *testing.T) {
	onPostgres(t, func(t *testing.T, d *database) {
		d.exec(t, "CREATE TABLE seats (id INT UNIQUE INITIALLY DEFERRED)", "CREATE PROCEDURE settle() LANGUAGE plpgsql AS 'BEGIN COMMIT; END'")
		const ended, duplicate, twoSeats = "ended under the handler", "INSERT INTO accounts VALUES (1, 0)", "INSERT INTO seats VALUES (1), (1)"
		inEachMode(t, d, func(t *testing.T, s *service) {
			wantOrdinaryUse(t, d, s)
			wantRolledBack(t, d, s, []misstep{
				{"a swallowed error", ignoring(duplicate), protocol.ReasonError, "tx.Transaction"},
				{"the statement after it", executeAndPay(duplicate, nil), protocol.ReasonError, "transaction is aborted"},
				{"a prepared statement after it", func(_ context.Context, _ executor.Run, tx *gorm.DB) error {
					tx = tx.Session(&gorm.Session{PrepareStmt: true})
					must(0, lockAccount(tx, 2))
					tx.Exec(duplicate)
					return lockAccount(tx, 2)
				}, protocol.ReasonError, "transaction is aborted"},
				{"a COMMIT after it", ignoring(duplicate, "COMMIT"), protocol.ReasonError, "went on"},
				{"a deferred constraint", executeAndPay(twoSeats, nil), protocol.ReasonError, "refused the COMMIT"},
				{"a COMMIT of its own that is refused", ignoring(twoSeats, "COMMIT"), protocol.ReasonError, ended},
				{"a procedure that commits", executeAndPay("CALL settle()", nil), protocol.ReasonError, "invalid transaction termination"},
				{"ABORT", ignoring("ABORT"), protocol.ReasonError, ended},
				{"ROLLBACK AND CHAIN", ignoring("ROLLBACK AND CHAIN"), protocol.ReasonError, ended},
				{"a transaction of its own", ignoring("ROLLBACK", "BEGIN READ WRITE", "PAY", "COMMIT"), protocol.ReasonError, ended},
				{"the same in one query", ignoring("ROLLBACK; BEGIN READ WRITE; PAY; COMMIT", duplicate), protocol.ReasonError, "went on"},
				{"a timeout", executeAndPay(d.endlessWrite(), nil), protocol.ReasonTimeout, "timeout"},
			})
			wantPartial(t, d, s, "END", ignoring("END"))
			wantPartial(t, d, s, "a lost connection", ignoring("COMMIT", "SELECT pg_terminate_backend(pg_backend_pid())"))
		})
	})
}

func TestDDLIsPartOfTheTransactionOnPostgres(t *testing.T) {
	onPostgres(t, func(t *testing.T, d *database) {
		s := d.start(t)
		run := s.handle(func(_ context.Context, run executor.Run, tx *gorm.DB) error {
			must(0, tx.Exec("CREATE TABLE archive AS TABLE accounts; TRUNCATE accounts; DO $$ BEGIN PERFORM 1; END $$").Error)
			if run.Attempt == 1 {
				return errDeclined
			}
			return nil
		})
		run.RetryCount = 1
		wantAnswer(t, s.follow(t, run), "success succeeded")
		d.wantAttempts(t, run, "error", "")
		wantEqual(t, "rows", d.column(t, "SELECT (SELECT COUNT(*) FROM archive) || ' ' || COUNT(*) FROM accounts"), []string{"2 0"})
	})
}

func TestADeadlockIsRetriedOnPostgres(t *testing.T) {
	onPostgres(t, func(t *testing.T, d *database) {
		// The victim is whoever looks for the cycle first. Only a superuser may put that off.
		address := must(url.Parse(d.with("deadlock_timeout=1h")))
		address.User = must(url.Parse(d.adminDSN)).User
		patient := d.openWith(t, address.String(), gorm.Config{})
		s := d.start(t)
		var rivals sync.WaitGroup
		wantRolledBack(t, d, s, []misstep{{"swallowed", func(_ context.Context, _ executor.Run, tx *gorm.DB) error {
			rival := patient.Begin()
			must(0, lockAccount(rival, 2))
			rivals.Go(func() { _ = lockAccount(rival, 1); rival.Rollback() })
			eventually(t, "the rival to wait", func() bool {
				return len(d.column(t, "SELECT pid FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE datname = current_database() AND NOT granted")) > 0
			})
			wantText(t, lockAccount(tx, 2), "deadlock")
			rivals.Wait() // the error has freed account 1
			return nil
		}, protocol.ReasonError, "went on"}})
	})
}

func TestAStricterDefaultIsolation(t *testing.T) {
	for _, level := range []string{"repeatable read", "serializable"} {
		t.Run(level, func(t *testing.T) {
			onPostgres(t, func(t *testing.T, d *database) {
				d.exec(t, "ALTER ROLE CURRENT_USER SET default_transaction_isolation = '"+level+"'")
				services := []*service{d.start(t), d.start(t)}
				var senders sync.WaitGroup
				for range 20 {
					run := newRun("pay")
					for _, s := range services {
						senders.Go(func() {
							for range 3 {
								if answer := s.send(t, run); answer.Reason == protocol.ReasonDatabase || answer.Status == protocol.StatusFailure {
									t.Errorf("got the answer %+v", answer)
								}
							}
						})
					}
					defer func() {
						wantEqual(t, "outcome", services[0].follow(t, run).Outcome, protocol.Succeeded)
						d.wantPayments(t, run, "paid")
					}()
				}
				senders.Wait()
				own := services[0].handle(func(_ context.Context, _ executor.Run, tx *gorm.DB) error {
					var got string
					return errors.Join(tx.Raw("SHOW transaction_isolation").Scan(&got).Error, errors.New(got))
				})
				wantEqual(t, "the handler's isolation", services[0].send(t, own).Error, level)
			})
		})
	}
}

func TestASerializationFailureSpendsARetry(t *testing.T) {
	onPostgres(t, func(t *testing.T, d *database) {
		// A deferred trigger puts the write that conflicts into the COMMIT.
		d.exec(t, "CREATE FUNCTION debit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE accounts SET balance = 0 WHERE id = 2; RETURN NULL; END'",
			"CREATE CONSTRAINT TRIGGER debit AFTER INSERT ON payments INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.note = 'after') EXECUTE FUNCTION debit()")
		s := d.start(t, using(d.openWith(t, d.with("default_transaction_isolation=serializable"), gorm.Config{})))
		wantRolledBack(t, d, s, []misstep{{"at the COMMIT", func(_ context.Context, run executor.Run, tx *gorm.DB) error {
			return errors.Join(lockAccount(d.observer, 2), pay(tx, run, "after"))
		}, protocol.ReasonError, "refused the COMMIT: ERROR: could not serialize"}})
	})
}

func TestALedgerOutsideThePublicSchema(t *testing.T) {
	onPostgres(t, func(t *testing.T, d *database) {
		d.exec(t, `CREATE SCHEMA "Jobs"`, "CREATE SCHEMA tenant")
		s := d.start(t, using(d.openWith(t, d.with("search_path=%22Jobs%22,public"), gorm.Config{})))
		run := s.handle(executeAndPay("SET LOCAL search_path = tenant, public", nil))
		wantAnswer(t, s.send(t, run), "success succeeded")
		wantAnswer(t, s.send(t, run), "duplicated succeeded")
		wantEqual(t, "outcomes", d.column(t, `SELECT batch_id FROM "Jobs".nacron_batch`), []string{run.BatchID})
	})
}

func TestAnotherEncodingIsRefused(t *testing.T) {
	onPostgres(t, func(t *testing.T, d *database) {
		_, err := executor.New(d.config(t, using(d.openWith(t, d.with("client_encoding=GBK"), gorm.Config{}))))
		wantText(t, err, "client_encoding is UTF8")
	})
}
