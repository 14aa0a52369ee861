package dialect

import (
	"fmt"
	"strings"

	"github.com/nacron/nacron/internal/base/pattern"
)

var sqliteDialect = Dialect{
	SchemaFile: "sqlite.sql", Grants: tableGrants,
	OneWriter:     true,
	GaveUpWaiting: func(err error) bool { return strings.Contains(err.Error(), "database is locked") },

	// Take the write lock at once, whatever the DSN says: a transaction that has only read cannot wait for it.
	Opening: []string{"DELETE FROM nacron_schema WHERE version IS NULL", "SAVEPOINT nacron"},

	Now:        "CAST(ROUND((julianday('now') - 2440587.5) * 86400000) AS INTEGER)",
	ByteLength: "LENGTH(CAST(%s AS BLOB))",
	Begin:      "BEGIN IMMEDIATE", InsertIfAbsent: "INSERT OR IGNORE",
	OnDuplicate: onConflict,
	ByTask:      noHint,
	ByKey:       noHint,
	DeleteSome: func(table, where, _ string, limit int) string {
		return fmt.Sprintf("DELETE FROM %[1]s WHERE rowid IN (SELECT rowid FROM %[1]s WHERE %s LIMIT %d)", table, where, limit)
	},
	keepsTransaction: pattern.Lazy(Leading + `(?:(?:SELECT|INSERT|UPDATE|DELETE|REPLACE|WITH|PRAGMA|EXPLAIN|` +
		`SAVEPOINT|RELEASE|CREATE|DROP|ALTER)\b|ROLLBACK\s+TO\b)`),
}
