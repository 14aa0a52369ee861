// Package testservers hands integration tests a corner of their own on the real
// servers that scripts/servers starts, or that the NACRON_TEST_* variables name.
// A test whose server is not configured fails; none is skipped. Of this module
// it imports only pkg/nacos and internal/testkit/testproc.
package testservers

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	gormmysql "gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
)

const (
	howToRun     = "run the tests through scripts/test or scripts/servers exec (see docs/internals/testing.md)"
	adminTimeout = time.Minute
)

// Database is a SQL server.
type Database struct {
	Name     string // "mysql", "mariadb" or "postgres"
	AdminDSN string // an account that may create schemas and users
}

// Databases returns the servers of MySQLs, and then PostgreSQL.
func Databases(t testing.TB) []Database {
	t.Helper()
	return append(MySQLs(t), Postgres(t))
}

// MySQLs returns MySQL and MariaDB, those that are configured: at least one.
func MySQLs(t testing.TB) []Database {
	t.Helper()
	var found []Database
	for _, name := range []string{"mysql", "mariadb"} {
		if dsn := os.Getenv("NACRON_TEST_" + strings.ToUpper(name)); dsn != "" {
			found = append(found, Database{Name: name, AdminDSN: dsn})
		}
	}
	if len(found) == 0 {
		t.Fatal("neither NACRON_TEST_MYSQL nor NACRON_TEST_MARIADB is set: " + howToRun)
	}
	return found
}

// MySQL returns the first of MySQLs, for a test that needs only one.
func MySQL(t testing.TB) Database {
	t.Helper()
	return MySQLs(t)[0]
}

// Driver returns the name under which database/sql opens this server's DSNs.
func (d Database) Driver() string {
	if d.Name == postgresName {
		return "pgx"
	}
	return "mysql"
}

// Dialector returns what gorm.Open needs for one of this server's DSNs.
func (d Database) Dialector(dsn string) gorm.Dialector {
	if d.Name == postgresName {
		return postgres.Open(dsn)
	}
	return gormmysql.Open(dsn)
}

// Create makes an empty UTF-8 database and an account with rights on it alone,
// and drops both when the test ends. It returns that account's DSN.
func (d Database) Create(t testing.TB) (dsn string) {
	t.Helper()
	if d.Name == postgresName {
		return d.createPostgres(t)
	}
	admin, err := mysql.ParseDSN(d.AdminDSN)
	must(t, err)
	name, password := uniqueName(), rand.Text()
	t.Cleanup(func() { must(t, d.drop(name)) })
	must(t, d.exec(
		fmt.Sprintf("CREATE DATABASE %s CHARACTER SET utf8mb4", name),
		fmt.Sprintf("CREATE USER %s@'%%' IDENTIFIED BY '%s'", name, password),
		fmt.Sprintf("GRANT ALL ON %s.* TO %s@'%%'", name, name)))
	user := mysql.NewConfig()
	user.Net, user.Addr = "tcp", admin.Addr
	user.User, user.Passwd, user.DBName = name, password, name
	user.ParseTime = true
	return user.FormatDSN()
}

// drop first ends the account's sessions, since a transaction that a test left
// open would block it.
func (d Database) drop(name string) error {
	return d.administer(func(ctx context.Context, db *sql.DB) error {
		if err := execAll(ctx, db, fmt.Sprintf("DROP USER IF EXISTS %s@'%%'", name)); err != nil {
			return err
		}
		rows, err := db.QueryContext(ctx, "SELECT id FROM information_schema.processlist WHERE user = ?", name)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			var session int64
			if err := rows.Scan(&session); err != nil {
				return err
			}
			_ = execAll(ctx, db, fmt.Sprintf("KILL %d", session)) // it may have ended by itself
		}
		if err := rows.Err(); err != nil {
			return err
		}
		return execAll(ctx, db, "DROP DATABASE IF EXISTS "+name)
	})
}

// exec and queryRow run statements as the admin.
func (d Database) exec(statements ...string) error {
	return d.administer(func(ctx context.Context, db *sql.DB) error { return execAll(ctx, db, statements...) })
}

func (d Database) queryRow(query string, into ...any) error {
	return d.administer(func(ctx context.Context, db *sql.DB) error { return db.QueryRowContext(ctx, query).Scan(into...) })
}

func (d Database) administer(work func(context.Context, *sql.DB) error) error {
	db, err := sql.Open(d.Driver(), d.AdminDSN)
	if err != nil {
		return err
	}
	defer db.Close()
	ctx, cancel := context.WithTimeout(context.Background(), adminTimeout)
	defer cancel()
	return work(ctx, db)
}

func execAll(ctx context.Context, db *sql.DB, statements ...string) error {
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// uniqueName has no underscore, which GRANT would read as a wildcard.
func uniqueName() string { return "nacron" + strings.ToLower(rand.Text()[:12]) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t testing.TB, command ...string) {
	t.Helper()
	if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(command, " "), err, output)
	}
}

func writeFiles(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	must(t, os.MkdirAll(dir, 0o700))
	for name, content := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
}
