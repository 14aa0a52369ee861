//go:build integration

package executor_test

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/go-sql-driver/mysql"
	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
)

// account returns a pool of a new account that has these rights on the tables that exist.
func (d *database) account(t *testing.T, rights string) *gorm.DB {
	admin := &database{engine: d.engine, dsn: d.adminDSN}
	admin.observer = admin.open(t)
	if d.isPostgres() {
		address := must(url.Parse(d.dsn))
		password, _ := address.User.Password()
		role := fmt.Sprint(address.User.Username(), "x", serial.Add(1))
		admin.exec(t, "CREATE ROLE "+role+" LOGIN PASSWORD '"+password+"'")
		t.Cleanup(func() { admin.exec(t, "DROP ROLE "+role) })
		revoke := []string{"REVOKE ALL ON DATABASE " + address.Path[1:] + " FROM " + role, "REVOKE ALL ON ALL TABLES IN SCHEMA public FROM " + role}
		t.Cleanup(func() { d.exec(t, revoke...) })
		d.exec(t, "REVOKE CREATE ON SCHEMA public FROM PUBLIC", "GRANT CONNECT ON DATABASE "+address.Path[1:]+" TO "+role,
			"GRANT "+rights+" ON ALL TABLES IN SCHEMA public TO "+role)
		address.User = url.UserPassword(role, password)
		return d.openWith(t, address.String(), gorm.Config{})
	}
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
		_, err := executor.New(d.config(t, using(d.account(t, dml))))
		wantText(t, err, d.either("sql/mysql.sql", "sql/postgres.sql"), grants, "denied")

		d.exec(t, d.statements()...)
		for _, rights := range []string{"SELECT", "SELECT, INSERT, UPDATE", "SELECT, INSERT, DELETE"} {
			_, err = executor.New(d.config(t, using(d.account(t, rights))))
			wantText(t, err, grants, "denied")
		}

		wantRolledBack(t, d, d.start(t, using(d.account(t, dml))), []misstep{{"timeout", executeAndPay(d.endlessWrite(), nil), "timeout", "timeout"}})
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
	onMySQL(t, func(t *testing.T, d *database) {
		_, err := executor.New(d.config(t, using(d.openWith(t, d.dsn+"&autocommit=0", gorm.Config{}))))
		wantText(t, err, "autocommit=1")
	})
}
