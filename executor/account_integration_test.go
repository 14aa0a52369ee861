//go:build integration

package executor_test

import (
	"fmt"
	"testing"

	"github.com/go-sql-driver/mysql"
	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
)

// account returns a pool of a new account that has these rights on the database.
func (d *database) account(t *testing.T, rights string) *gorm.DB {
	admin := &database{engine: d.engine, dsn: d.adminDSN}
	admin.observer = admin.open(t)
	cfg := must(mysql.ParseDSN(d.dsn))
	cfg.User = fmt.Sprint(cfg.User, "x", serial.Add(1))
	user := cfg.User + "@'%'"
	admin.exec(t, "CREATE USER "+user+" IDENTIFIED BY '"+cfg.Passwd+"'")
	t.Cleanup(func() { admin.exec(t, "DROP USER "+user) })
	admin.exec(t, "GRANT "+rights+" ON "+cfg.DBName+".* TO "+user)
	return d.openWith(t, cfg.FormatDSN(), gorm.Config{})
}

const dml = "SELECT, INSERT, UPDATE, DELETE"

func TestAnAccountWithFewRights(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		const grants = "SELECT, INSERT, UPDATE and DELETE"
		db := d.account(t, dml)
		_, err := executor.New(d.config(t, using(db)))
		wantText(t, err, "sql/mysql.sql", grants, "denied")

		d.exec(t, d.statements()...)
		for _, rights := range []string{"SELECT", "SELECT, INSERT, UPDATE", "SELECT, INSERT, DELETE"} {
			_, err = executor.New(d.config(t, using(d.account(t, rights))))
			wantText(t, err, grants, "denied")
		}

		wantRolledBack(t, d, d.start(t, using(db)), []misstep{{"timeout", executeAndPay(d.endlessWrite(), nil), "timeout", "timeout"}})
	})
}

// Without the right to end each other's connections, only the outcome's unique row stops the handler.
func TestExecutorsWithTwoAccounts(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		here, g := d.start(t), newGate(t)
		there := d.start(t, using(d.account(t, dml)))
		run := here.handle(g.payAndWait)
		answer := here.sendAsync(t, run)
		g.awaitArrival(t)
		wantAnswer(t, there.cancel(t, run), "success cancelled requested")
		g.open()
		wantAnswer(t, answer(), "failure cancelled requested")
		d.wantPayments(t, run)
		wantText(t, there.log, "one database account")
	})
}

func TestAPoolWithoutAutocommitIsRefused(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		_, err := executor.New(d.config(t, using(d.openWith(t, d.dsn+"&autocommit=0", gorm.Config{}))))
		wantText(t, err, "autocommit=1")
	})
}
