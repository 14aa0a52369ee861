//go:build integration

package main

import (
	"database/sql"
	"os"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/nacron/nacron/internal/testkit/testservers"
)

func TestImportFromAJDBCURLPassesCheck(t *testing.T) {
	dsn := testservers.MySQL(t).Create(t)
	db, err := sql.Open("mysql", dsn+"&multiStatements=true")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for _, name := range []string{"tables.sql", "jobs.sql"} {
		statements, err := os.ReadFile("../../internal/xxljob/importer/testdata/" + name)
		if err == nil {
			_, err = db.Exec(string(statements))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	account, _ := mysql.ParseDSN(dsn)
	t.Setenv("NACRON_IMPORT_DSN", "jdbc:mysql://"+account.Addr+"/"+account.DBName+"?useUnicode=true&characterEncoding=UTF-8&serverTimezone=UTC")
	t.Setenv("NACRON_IMPORT_PASSWORD", account.Passwd)
	list, report, err := runWithInput(t, "", "import", "xxl-job", "--username", account.User, "--zone", "Asia/Shanghai",
		"--start-at", "2090-01-31 01:00", "--group", "OLD")
	if err != nil || !strings.Contains(report, "Imported 21 of 29 jobs") ||
		!strings.Contains(list, "startAt: 2090-01-31T01:00:00+08:00\n    executorService: OLD@@billing\n") {
		t.Fatal(err, list, report)
	}
	if stdout, stderr, err := runWithInput(t, list, "check", "-"); err != nil || !strings.Contains(stdout, "2090-01-31T02:00:00+08:00  billing.settle\n") {
		t.Error(err, stdout, stderr)
	}
}
