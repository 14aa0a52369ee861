package ledger

import (
	"database/sql"
	"errors"
	"regexp"
	"strings"

	"gorm.io/gorm"
)

// dialect is all that differs between the databases.
type dialect struct {
	schemaFile string
	// oneWriter: the database has a single write lock, no row locks, and no way to end another's connection.
	oneWriter bool
	isolation sql.IsolationLevel
	// now is the database's clock in epoch milliseconds, whatever the session's time zone.
	now string
	// session sets up the writer's own connection.
	session []string

	begin, lockRows, skipLocked, insertIfAbsent string

	onDuplicate func(key string, columns []string) string
	byTask      func(table string) string
	deleteSome  func(table, where string) string

	// keepsTransaction matches the statements that cannot commit the transaction that they run in.
	keepsTransaction *regexp.Regexp
}

// leading skips the space, comments and brackets before a statement's first word. The server runs what is in
// "/*!" and "/*M!", so those are no comments.
const leading = `(?is)^(?:[\s(]|/\*(?:[^!M*][^*]*)?\*+(?:[^/*][^*]*\*+)*/|(?:--|#)[^\n]*\n)*`

var dialects = map[string]dialect{
	"mysql": {
		schemaFile: "mysql.sql",
		isolation:  sql.LevelReadCommitted,
		now:        "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000)",
		// wait_timeout makes the server drop a frozen writer, and its locks. A live one renews its lease sooner.
		session: []string{
			"SET SESSION autocommit = 1, wait_timeout = 5, innodb_lock_wait_timeout = 1",
			"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
		},
		begin: "BEGIN", lockRows: " FOR UPDATE", skipLocked: " SKIP LOCKED", insertIfAbsent: "INSERT IGNORE",
		onDuplicate: func(_ string, columns []string) string {
			return " ON DUPLICATE KEY UPDATE " + assignments(columns, "VALUES(", ")")
		},
		byTask:     func(table string) string { return " FORCE INDEX (" + table + "_by_task)" },
		deleteSome: func(table, where string) string { return "DELETE FROM " + table + " WHERE " + where + " LIMIT ?" },
		keepsTransaction: regexp.MustCompile(leading + `(?:(?:SELECT|INSERT|UPDATE|DELETE|REPLACE|WITH|SHOW|DO|EXPLAIN|` +
			`SAVEPOINT|RELEASE|ROLLBACK|(?:CREATE|DROP)\s+TEMPORARY)\b|SET\s+@\w[^,]*$)`),
	},
	"sqlite": {
		schemaFile: "sqlite.sql",
		oneWriter:  true,
		now:        "CAST(ROUND((julianday('now') - 2440587.5) * 86400000) AS INTEGER)",
		begin:      "BEGIN IMMEDIATE", insertIfAbsent: "INSERT OR IGNORE",
		onDuplicate: func(key string, columns []string) string {
			return " ON CONFLICT (" + key + ") DO UPDATE SET " + assignments(columns, "excluded.", "")
		},
		byTask: func(string) string { return "" },
		deleteSome: func(table, where string) string {
			return "DELETE FROM " + table + " WHERE rowid IN (SELECT rowid FROM " + table + " WHERE " + where + " LIMIT ?)"
		},
		keepsTransaction: regexp.MustCompile(leading + `(?:(?:SELECT|INSERT|UPDATE|DELETE|REPLACE|WITH|PRAGMA|EXPLAIN|` +
			`SAVEPOINT|RELEASE|CREATE|DROP|ALTER)\b|ROLLBACK\s+TO\b)`),
	},
}

func assignments(columns []string, before, after string) string {
	parts := make([]string, len(columns))
	for i, column := range columns {
		parts[i] = column + " = " + before + column + after
	}
	return strings.Join(parts, ", ")
}

// mayCommit errs towards yes: a semicolon inside a literal makes it read what follows as a statement.
func (d dialect) mayCommit(query string) bool {
	for statement := range strings.SplitSeq(query, ";") {
		if strings.TrimSpace(statement) != "" && !d.keepsTransaction.MatchString(statement) {
			return true
		}
	}
	return false
}

// isDuplicate asks the host's driver, which this package must not import.
func (l *Ledger) isDuplicate(err error) bool {
	translator, ok := l.DB.Dialector.(gorm.ErrorTranslator)
	return ok && err != nil && errors.Is(translator.Translate(err), gorm.ErrDuplicatedKey)
}
