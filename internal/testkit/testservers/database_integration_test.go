//go:build integration

package testservers_test

import (
	"database/sql"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testservers"
)

func TestSchemaIsPrivateAndDropped(t *testing.T) {
	for _, server := range testservers.MySQLs(t) {
		t.Run(server.Name, func(t *testing.T) {
			open := func(dsn string) *sql.DB {
				db, err := sql.Open("mysql", dsn)
				if err != nil {
					t.Fatal(err)
				}
				db.SetMaxOpenConns(1)
				t.Cleanup(func() { _ = db.Close() })
				return db
			}
			var schema string
			t.Run("in use", func(t *testing.T) {
				db := open(server.Create(t))
				var charset string
				if err := db.QueryRow("SELECT DATABASE(), @@character_set_database").Scan(&schema, &charset); err != nil || charset != "utf8mb4" {
					t.Fatalf("character set %q, error %v", charset, err)
				}
				if _, err := open(server.Create(t)).Exec("CREATE TABLE " + schema + ".t (id INT)"); err == nil {
					t.Error("another test's account may write here")
				}
				// The transaction stays open, as a test that fails midway leaves it.
				for _, statement := range []string{"CREATE TABLE t (id INT)", "BEGIN", "INSERT INTO t VALUES (1)"} {
					if _, err := db.Exec(statement); err != nil {
						t.Fatal(err)
					}
				}
			})
			var left int
			err := open(server.AdminDSN).QueryRow("SELECT COUNT(*) FROM information_schema.schemata WHERE schema_name = ?", schema).Scan(&left)
			if err != nil || left != 0 {
				t.Errorf("%d schemas left, error %v", left, err)
			}
		})
	}
}
