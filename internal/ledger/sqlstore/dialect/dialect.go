// Package dialect owns all that differs between MySQL, PostgreSQL and SQLite: their statements, their errors, and which
// of a handler's statements may end its transaction. It imports gorm, base and package rules, and no driver.
package dialect

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"regexp"
	"strings"

	"github.com/nacron/nacron/internal/base/pattern"
	"github.com/nacron/nacron/internal/ledger/rules"
)

// Dialect is one database's ways. A statement that a database has no need of is empty.
type Dialect struct {
	SchemaFile, Grants string
	// OneWriter: the database has a single write lock, no row locks, and no way to end another's connection.
	OneWriter bool
	// ErrorsAbort: after a statement has failed, its transaction takes nothing but a rollback.
	ErrorsAbort bool
	// StrictText: a string must be UTF-8 without NUL.
	StrictText bool
	Isolation  sql.IsolationLevel

	// Requirement is a query that must be true at the start, and Unmet says what to do if it is not.
	Requirement, Unmet string
	// BeforeScript is set where a script is one query and one transaction, and ImpatientDDL where it is not. Both
	// shorten the wait for a table, whose end GaveUpWaiting recognizes.
	BeforeScript, ImpatientDDL string
	GaveUpWaiting              func(error) bool
	// Home is a query for the schema of the tables and a dot.
	Home string
	// Session sets up the writer's own connection.
	Session []string

	// Hold comes before a handler's transaction, and takes the attempt's named lock. Release undoes it, and Arming too.
	// Kill ends the connection that has the lock, and Held asks whether one has. In all four, ? is the lock's name.
	Hold, Release, Kill, Held string
	// Swap is a Release and a Hold in one round trip. armed says that Arming was sent under the old lock.
	Swap func(old string, armed bool, lock string) string
	// Chain commits a handler's transaction and begins the next one, which needs no Opening. Or else Resume begins that,
	// when its attempt comes, in one round trip with the Opening.
	Chain, Resume string
	// NotOwner recognizes the refusal to kill a connection of another account.
	NotOwner func(error) bool
	// Opening are the first statements of a handler's transaction. They set the savepoint "nacron", unless Arming does,
	// and take the lock, unless Hold does.
	Opening []string
	// Arming is left until the transaction might end under the handler, or just have. If it has, no savepoint results.
	Arming []string
	// Where autocommit cannot be turned off, InTransaction fails once the transaction has ended under the handler, and
	// Reopening begins one in which nothing can be written.
	InTransaction, Reopening string
	// ProbeLock takes a named lock and changes nothing else. If the lock outlasts a transaction, ProbeUnlock frees it
	// and OwnsLock asks whether this session has it.
	ProbeLock, ProbeUnlock, OwnsLock string

	// Now is the database's clock in epoch milliseconds, whatever the session's time zone.
	Now string
	// ByteLength is a format for the size of a column.
	ByteLength                  string
	Begin, LockRows, SkipLocked string
	// InsertIfAbsent and IfAbsent are the two ends of an INSERT that passes over a duplicate key.
	InsertIfAbsent, IfAbsent string

	// Inline, where it is set and can, returns the statement with its arguments written in.
	Inline      func(query string, args []any) (inlined string, ok bool)
	Rebind      func(query string) string
	OnDuplicate func(key string, columns []string) string
	// ByTask and ByKey are hints to use a table's index by task, and its unique key, whatever that is called.
	ByTask, ByKey func(table string) string
	// ByPrimaryKey follows a table, and HistorySettings begin a transaction. They keep the database to the plans that the
	// history's reads are written for.
	ByPrimaryKey, HistorySettings string
	// RowPlace is the column that says where a row is stored, where the planner takes no hints and may filter by a list
	// of keys instead of looking each up. Such a database can also write in a WITH.
	RowPlace string
	// CheckDeferred makes the checks that would otherwise wait for the COMMIT.
	CheckDeferred string
	// DeleteSome deletes up to limit rows. where has a bound on the column age.
	DeleteSome func(table, where, age string, limit int) string

	// MyISAMTables is a query for the names of the tables that no rollback reaches.
	MyISAMTables string
	// keepsTransaction matches the statements that cannot commit the transaction that they run in.
	keepsTransaction func() *regexp.Regexp
}

// All are by the name of gorm's driver.
var All = map[string]*Dialect{"mysql": &mysqlDialect, "postgres": &postgresDialect, "sqlite": &sqliteDialect}

const tableGrants = "SELECT, INSERT, UPDATE and DELETE on the nacron_* tables"

// Leading skips the space, comments and brackets before a statement's first word. MySQL runs what is in
// "/*!" and "/*M!", so those are no comments.
const Leading = `(?is)^(?:[\s(]|/\*(?:[^!M*][^*]*)?\*+(?:[^/*][^*]*\*+)*/|(?:--|#)[^\n]*\n)*`

var rollsBack = pattern.Lazy(Leading + `(?:ROLLBACK|ABORT)\b(\s+TO\b)?`)

func noHint(string) string { return "" }

func onConflict(key string, columns []string) string {
	return " ON CONFLICT (" + key + ") DO UPDATE SET " + assignments(columns, "excluded.", "")
}

func assignments(columns []string, before, after string) string {
	parts := make([]string, len(columns))
	for i, column := range columns {
		parts[i] = column + " = " + before + column + after
	}
	return strings.Join(parts, ", ")
}

// MayCommit errs towards yes: a semicolon inside a literal makes it read what follows as a statement.
func (d *Dialect) MayCommit(query string) bool {
	for statement := range strings.SplitSeq(query, ";") {
		if strings.TrimSpace(statement) != "" && !d.keepsTransaction().MatchString(statement) {
			return true
		}
	}
	return false
}

// MayEnd reports whether the query might leave its session outside the transaction.
func (d *Dialect) MayEnd(query string) bool {
	for statement := range strings.SplitSeq(query, ";") {
		if m := rollsBack().FindStringSubmatch(statement); m != nil && m[1] == "" {
			return true
		}
	}
	return d.MayCommit(query)
}

// OnPrimary returns a query for one value that no proxy sends to a replica. The clause does not reach into the
// brackets, so it locks nothing.
func (d *Dialect) OnPrimary(query string) string { return "SELECT (" + query + ")" + d.LockRows }

// GoesPastRollback reports whether a query rolls the witness back and then has a statement that could commit.
// After a rollback of the whole transaction, any could.
func (d *Dialect) GoesPastRollback(query string) bool {
	for statement, rest, _ := strings.Cut(query, ";"); strings.Trim(rest, "; \t\r\n") != ""; statement, rest, _ = strings.Cut(rest, ";") {
		if m := rollsBack().FindStringSubmatch(statement); m != nil && (m[1] == "" || d.MayCommit(rest)) {
			return true
		}
	}
	return false
}

// ExecError is the result of a statement that returned err. The SQLite driver may pass over one whose context has
// ended, and return nil.
func (d *Dialect) ExecError(ctx context.Context, err error) error {
	if err == nil && d.OneWriter {
		return ctx.Err()
	}
	return err
}

// LockName is the named lock that an attempt's connection holds, by which others can find that connection. A stored
// connection ID would not do, as the pool reuses the connection. Names are server-wide and at most 64 characters.
func LockName(a *rules.Attempt) string {
	return fmt.Sprintf("nacron:%.24x", sha256.Sum256(fmt.Appendf(nil, "%s %s %d", a.Executor, a.BatchID, a.Number)))
}

// WithLock writes the name into the statement, since not every statement can be prepared.
func WithLock(statement, lock string) string { return strings.ReplaceAll(statement, "?", "'"+lock+"'") }
