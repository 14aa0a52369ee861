package main

import (
	"os"
	"strings"
	"testing"
)

func TestSchemaPrintsTheCommittedFiles(t *testing.T) {
	for name, path := range map[string]string{"mysql": "sql/mysql.sql", "postgres": "sql/postgres.sql", "sqlite": "sql/sqlite.sql",
		"mysql --from 1": "sql/migrations/2/mysql.sql", "postgres --bridge": "sql/bridge/postgres.sql", "tasks": "internal/tasklist/schema/tasks.schema.json"} {
		want, err := os.ReadFile("../../" + path)
		if err != nil {
			t.Fatal(err)
		}
		if stdout, _, err := runWithInput(t, "", append([]string{"schema"}, strings.Fields(name)...)...); err != nil || stdout != string(want) {
			t.Errorf("%s: got %.80q, %v", name, stdout, err)
		}
	}
	for args, want := range map[string]string{"mysql --from 0": "versions 1 to", "mysql --from 99": "versions 1 to", "tasks --from 1": "--from goes with"} {
		if stdout, _, err := runWithInput(t, "", strings.Fields("schema "+args)...); err == nil || !strings.Contains(err.Error(), want) || stdout != "" {
			t.Errorf("%s: got %.80q, %v", args, stdout, err)
		}
	}
	for _, args := range [][]string{{"schema"}, {"schema", "oracle"}, {"schema", "mysql", "tasks"}} {
		if stdout, _, err := runWithInput(t, "", args...); err == nil || !strings.Contains(err.Error(), "postgres, sqlite and tasks") || stdout != "" {
			t.Errorf("%q: got %.80q, %v", args, stdout, err)
		}
	}
}
