//go:build integration

package executor_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/pkg/protocol"
)

// deadlock makes tx, which holds account 1, the victim of a real deadlock in statement.
func (d *database) deadlock(statement func() error) error {
	rival := d.observer.Begin()
	defer rival.Rollback()
	// InnoDB rolls the lighter transaction back, whichever of the two closes the cycle.
	if err := errors.Join(rival.Create(make([]payment, 100)).Error, lockAccount(rival, 2)); err != nil {
		panic(err)
	}
	rivalDone := make(chan error)
	go func() { rivalDone <- lockAccount(rival, 1) }()
	err := statement()
	if rivalErr := <-rivalDone; rivalErr != nil || err == nil {
		panic(fmt.Sprintf("the handler was to be the victim; it got %v, and its rival %v", err, rivalErr))
	}
	return err
}

func TestADeadlockIsRetried(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *database) {
		d.createAudit(t)
		const ended = "ended under the handler"
		swallow := func(statement func(*gorm.DB) error) handlerFunc {
			return func(_ context.Context, run executor.Run, tx *gorm.DB) error {
				_ = d.deadlock(func() error { return statement(tx) })
				return pay(tx, run, "after")
			}
		}
		second := func(tx *gorm.DB) error { return lockAccount(tx, 2) }
		wantRolledBack(t, d, d.start(t), []misstep{
			{"returned", func(_ context.Context, _ executor.Run, tx *gorm.DB) error {
				return d.deadlock(func() error { return second(tx) })
			}, protocol.ReasonError, "Deadlock"},
			{"swallowed", swallow(second), protocol.ReasonError, ended},
			{"swallowed, as the last statement", func(_ context.Context, _ executor.Run, tx *gorm.DB) error {
				_ = d.deadlock(func() error { return second(tx) })
				return nil
			}, protocol.ReasonError, ended},
			{"swallowed after a query", swallow(func(tx *gorm.DB) error {
				return errors.Join(tx.Raw("SELECT 1").Scan(new(int)).Error, second(tx))
			}), protocol.ReasonError, ended},
			{"swallowed in a nested transaction", func(_ context.Context, _ executor.Run, tx *gorm.DB) error {
				_ = d.deadlock(func() error { return tx.Transaction(second) })
				return nil
			}, protocol.ReasonError, ended},
			{"swallowed while rows stream", swallow(func(tx *gorm.DB) error {
				return tx.Raw("SELECT id FROM accounts ORDER BY id FOR UPDATE").Scan(new([]int)).Error
			}), protocol.ReasonError, ended},
			{"swallowed after a procedure", swallow(func(tx *gorm.DB) error {
				return errors.Join(tx.Exec("CALL audit()").Error, second(tx))
			}), protocol.ReasonError, ended},
		})
	})
}

func TestATimeoutInSQLFreesTheLocks(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		d.exec(t, "CREATE PROCEDURE dawdle() "+d.either("DO SLEEP(600)", "LANGUAGE SQL AS 'SELECT pg_sleep(600)'"))
		rival := d.observer.Begin()
		defer rival.Rollback()
		if err := lockAccount(rival, 2); err != nil {
			t.Fatal(err)
		}
		blocked := func(session gorm.Session) handlerFunc {
			return func(_ context.Context, _ executor.Run, tx *gorm.DB) error {
				return lockAccount(tx.Session(&session), 2)
			}
		}
		wantRolledBack(t, d, d.start(t), []misstep{
			{"on a row lock", blocked(gorm.Session{}), protocol.ReasonTimeout, "timeout"},
			{"with another context", blocked(gorm.Session{Context: context.Background()}), protocol.ReasonTimeout, "timeout"},
			{"prepared, with another context", blocked(gorm.Session{Context: context.Background(), PrepareStmt: true}),
				protocol.ReasonTimeout, "timeout"},
			{"in a procedure that does not commit", executeAndPay("CALL dawdle()", nil), protocol.ReasonTimeout, "timeout"},
		})
	})
}

func TestACommitIsNoticedWhateverFollows(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *database) {
		s := d.start(t, using(d.openWith(t, d.dsn+"&multiStatements=true", gorm.Config{})))
		wantPartial(t, d, s, "second of two statements", executeAndPay("SELECT 1; COMMIT", nil))
		wantPartial(t, d, s, "a lost connection", func(_ context.Context, _ executor.Run, tx *gorm.DB) error {
			return errors.Join(tx.Exec("COMMIT").Error, tx.Exec("KILL CONNECTION_ID()").Error)
		})
		wantPartial(t, d, s, "autocommit among variables", func(_ context.Context, _ executor.Run, tx *gorm.DB) error {
			_, err := tx.Statement.ConnPool.ExecContext(context.Background(), "SET @a = 1, autocommit = 1")
			return err
		})
		wantPartial(t, d, s, "DDL with two comments", executeAndPay("/* a */ CREATE TABLE copy /* b */ SELECT 1 AS id", nil))
		wantPartial(t, d, s, "LOCK TABLES", func(_ context.Context, _ executor.Run, tx *gorm.DB) error {
			return tx.Exec("LOCK TABLES accounts WRITE").Error
		})
	})
}

func TestAStatementBesideOpenRowsIsTheHandlersError(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		wantRolledBack(t, d, d.start(t), []misstep{{"update in a loop over rows", func(_ context.Context, run executor.Run, tx *gorm.DB) error {
			rows := must(tx.Table("accounts").Rows())
			defer rows.Close()
			rows.Next()
			return pay(tx, run, "beside")
		}, protocol.ReasonError, "rows"}})
	})
}

func TestOrdinaryUseWithOtherDSNs(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		for _, options := range []string{
			d.either("interpolateParams=true", "default_query_exec_mode=exec"),
			d.either("clientFoundRows=true&charset=latin1&time_zone=%27%2B08%3A00%27&sql_mode=%27ANSI%27",
				"TimeZone=Asia/Shanghai&default_transaction_isolation=serializable"),
		} {
			t.Run(options, func(t *testing.T) {
				s := d.start(t, using(d.openWith(t, d.with(options), gorm.Config{})))
				wantOrdinaryUse(t, d, s)
				run := runOf("订单"+fmt.Sprint(serial.Add(1)), "pay", newRun("").TriggerTime)
				wantAnswer(t, s.send(t, run), "success succeeded")
				wantAnswer(t, s.send(t, run), "duplicated succeeded")
			})
		}
	})
}

// sessions describes each connection of a pool. It takes them all at once, so that none is seen twice.
func sessions(t *testing.T, d *database, db *gorm.DB) []string {
	isolation := map[string]string{"mysql": "@@transaction_isolation", "mariadb": "@@tx_isolation"}[d.name]
	query := d.either("SELECT CONCAT_WS(' ', @@autocommit, @@wait_timeout, @@net_write_timeout, @@innodb_lock_wait_timeout, "+isolation+", RELEASE_ALL_LOCKS())",
		"SELECT CONCAT_WS(' ', (SELECT string_agg(name || '=' || setting, ' ') FROM pg_settings WHERE setting <> reset_val), "+
			"(SELECT COUNT(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()), pg_my_temp_schema())")
	pool := must(db.DB())
	var found []string
	for range pool.Stats().Idle + 1 {
		conn := must(pool.Conn(t.Context()))
		defer conn.Close()
		var session string
		if err := conn.QueryRowContext(t.Context(), query).Scan(&session); err != nil {
			t.Fatal(err)
		}
		found = append(found, session)
	}
	return found
}

func TestNoSessionStateLeaksIntoThePool(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		db := d.open(t)
		must(db.DB()).SetMaxIdleConns(20)
		fresh := sessions(t, d, db)[0]
		wantFresh := func(after string) {
			t.Helper()
			for _, session := range sessions(t, d, db) {
				wantEqual(t, "a session after "+after, session, fresh)
			}
		}
		s := d.start(t, using(db))
		wantFresh("the start")
		wantAnswer(t, s.send(t, newRun("pay")), "success succeeded")
		wantFresh("a success")

		// A handler that fails has had no chance to tidy up.
		run := s.handle(func(_ context.Context, _ executor.Run, tx *gorm.DB) error {
			must(0, tx.Exec(d.either("DO GET_LOCK(DATABASE(), 0)", "SELECT pg_advisory_lock(1)")).Error)
			must(0, tx.Exec("CREATE TEMPORARY TABLE due (id INT)").Error)
			return errDeclined
		})
		run.RetryCount = 1
		wantAnswer(t, s.follow(t, run), "failure failed error")
		wantFresh("a failure")

		run = s.handle(executeAndPay(d.endlessWrite(), nil))
		run.TimeoutMs = shortTimeoutMs
		wantAnswer(t, s.send(t, run), "failure failed timeout")
		wantFresh("a timeout")

		s.stop()
		wantFresh("the shutdown")
		eventually(t, "every connection to be given back", func() bool { return must(db.DB()).Stats().InUse == 0 })
	})
}
