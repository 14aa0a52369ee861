package ledger

import (
	"fmt"
	"regexp"
	"strings"
)

var sqliteDialect = dialect{
	schemaFile: "sqlite.sql", grants: tableGrants,
	oneWriter:     true,
	gaveUpWaiting: func(err error) bool { return strings.Contains(err.Error(), "database is locked") },

	// Take the write lock at once, whatever the DSN says: a transaction that has only read cannot wait for it.
	opening: []string{"DELETE FROM nacron_schema WHERE version IS NULL", "SAVEPOINT nacron"},

	now:        "CAST(ROUND((julianday('now') - 2440587.5) * 86400000) AS INTEGER)",
	byteLength: "LENGTH(CAST(%s AS BLOB))",
	begin:      "BEGIN IMMEDIATE", insertIfAbsent: "INSERT OR IGNORE",
	onDuplicate: onConflict,
	byTask:      noHint,
	byKey:       noHint,
	deleteSome: func(table, where, _ string, limit int) string {
		return fmt.Sprintf("DELETE FROM %[1]s WHERE rowid IN (SELECT rowid FROM %[1]s WHERE %s LIMIT %d)", table, where, limit)
	},
	keepsTransaction: regexp.MustCompile(leading + `(?:(?:SELECT|INSERT|UPDATE|DELETE|REPLACE|WITH|PRAGMA|EXPLAIN|` +
		`SAVEPOINT|RELEASE|CREATE|DROP|ALTER)\b|ROLLBACK\s+TO\b)`),
}
