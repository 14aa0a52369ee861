//go:build integration

package main

import (
	"database/sql"
	"os"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testservers"
)

func TestARehearsalsExitStatusSaysWhetherToGoOn(t *testing.T) {
	dsn := testservers.MySQL(t).Create(t)
	db, err := sql.Open("mysql", dsn+"&multiStatements=true")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	file := func(name string) string {
		text, err := os.ReadFile("../../internal/xxljob/importer/testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	t.Setenv(xxlTokenVariable, "")
	for _, step := range []struct {
		change, want string
		status       int
	}{
		{file("tables.sql"), "xxl_job_log", 1},
		{file("log.sql"), "It is safe to go on", 0},
		{"INSERT INTO xxl_job_info (id, trigger_status, glue_type) VALUES (1, 1, 'GLUE_\x1b[2J')", "job 1 is in use, and would stop", 2},
	} {
		if _, err := db.Exec(step.change); err != nil {
			t.Fatal(err)
		}
		out, _, err := runWithInput(t, "", "cutover", "rehearse", "--dsn", dsn, "--zone", "UTC")
		status := 0
		if err != nil {
			status, out = exitStatus(err), out+err.Error()
		}
		if status != step.status || !strings.Contains(out, step.want) || strings.Contains(out, "\x1b") {
			t.Errorf("got %d and %q, want %d and %q", status, out, step.status, step.want)
		}
	}
}
