package ledger

import (
	"context"
	"database/sql"
	"errors"
	"reflect"
	"regexp"
	"strings"

	"gorm.io/gorm"
)

// dialect is all that differs between the databases. A statement that a database has no need of is empty.
type dialect struct {
	schemaFile, grants string
	// oneWriter: the database has a single write lock, no row locks, and no way to end another's connection.
	oneWriter bool
	// errorsAbort: after a statement has failed, its transaction takes nothing but a rollback.
	errorsAbort bool
	// strictText: a string must be UTF-8 without NUL.
	strictText bool
	isolation  sql.IsolationLevel

	// requirement is a query that must be true at the start, and unmet says what to do if it is not.
	requirement, unmet string
	// beforeScript is set where a script is one query and one transaction, and impatientDDL where it is not. Both
	// shorten the wait for a table, whose end gaveUpWaiting recognizes.
	beforeScript, impatientDDL string
	gaveUpWaiting              func(error) bool
	// home is a query for [Ledger.home].
	home string
	// session sets up the writer's own connection.
	session []string

	// hold comes before a handler's transaction, and takes the attempt's named lock. release undoes it, and arming too.
	// kill ends the connection that has the lock, and held asks whether one has. In all four, ? is the lock's name.
	hold, release, kill, held string
	// swap is a release and a hold in one round trip.
	swap func(old session, lock string) string
	// notOwner recognizes the refusal to kill a connection of another account.
	notOwner func(error) bool
	// opening are the first statements of a handler's transaction. They set the savepoint "nacron", unless arming does,
	// and take the lock, unless hold does.
	opening []string
	// arming is left until the transaction might end under the handler, or just have. If it has, no savepoint results.
	arming []string
	// Where autocommit cannot be turned off, inTransaction fails once the transaction has ended under the handler, and
	// reopening begins one in which nothing can be written.
	inTransaction, reopening string
	// probeLock takes a named lock and changes nothing else. If the lock outlasts a transaction, probeUnlock frees it
	// and ownsLock asks whether this session has it.
	probeLock, probeUnlock, ownsLock string

	// now is the database's clock in epoch milliseconds, whatever the session's time zone.
	now string
	// byteLength is a format for the size of a column.
	byteLength                  string
	begin, lockRows, skipLocked string
	// insertIfAbsent and ifAbsent are the two ends of an INSERT that passes over a duplicate key.
	insertIfAbsent, ifAbsent string

	rebind      func(query string) string
	onDuplicate func(key string, columns []string) string
	// byTask and byKey are hints to use a table's index by task, and its unique key, whatever that is called.
	byTask, byKey func(table string) string
	// deleteSome deletes up to limit rows. where has a bound on the column age.
	deleteSome func(table, where, age string, limit int) string

	// myisamTables is a query for the names of the tables that no rollback reaches.
	myisamTables string
	// keepsTransaction matches the statements that cannot commit the transaction that they run in.
	keepsTransaction *regexp.Regexp
}

// dialects are by the name of gorm's driver.
var dialects = map[string]dialect{"mysql": mysqlDialect, "postgres": postgresDialect, "sqlite": sqliteDialect}

const tableGrants = "SELECT, INSERT, UPDATE and DELETE on the nacron_* tables"

// leading skips the space, comments and brackets before a statement's first word. MySQL runs what is in
// "/*!" and "/*M!", so those are no comments.
const leading = `(?is)^(?:[\s(]|/\*(?:[^!M*][^*]*)?\*+(?:[^/*][^*]*\*+)*/|(?:--|#)[^\n]*\n)*`

// plainWrite matches a statement that cannot end its transaction without an error.
var plainWrite = regexp.MustCompile(leading + `(?:INSERT|UPDATE|DELETE|REPLACE)\b`)

// looksBack matches a statement that asks about the one before it.
var looksBack = regexp.MustCompile(leading + `(?:SELECT|SHOW|SET)\b[^;]*\b(?:ROW_COUNT|WARNINGS|WARNING_COUNT)\b[^;]*[;\s]*$`)

var rollsBack = regexp.MustCompile(leading + `(?:ROLLBACK|ABORT)\b(\s+TO\b)?`)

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

// mayCommit errs towards yes: a semicolon inside a literal makes it read what follows as a statement.
func (d dialect) mayCommit(query string) bool {
	for statement := range strings.SplitSeq(query, ";") {
		if strings.TrimSpace(statement) != "" && !d.keepsTransaction.MatchString(statement) {
			return true
		}
	}
	return false
}

// mayEnd reports whether the query might leave its session outside the transaction.
func (d dialect) mayEnd(query string) bool {
	for statement := range strings.SplitSeq(query, ";") {
		if m := rollsBack.FindStringSubmatch(statement); m != nil && m[1] == "" {
			return true
		}
	}
	return d.mayCommit(query)
}

// onPrimary returns a query for one value that no proxy sends to a replica. The clause does not reach into the
// brackets, so it locks nothing.
func (d dialect) onPrimary(query string) string { return "SELECT (" + query + ")" + d.lockRows }

// goesPastRollback reports whether a query rolls the witness back and then has a statement that could commit.
// After a rollback of the whole transaction, any could.
func (d dialect) goesPastRollback(query string) bool {
	for statement, rest, _ := strings.Cut(query, ";"); strings.Trim(rest, "; \t\r\n") != ""; statement, rest, _ = strings.Cut(rest, ";") {
		if m := rollsBack.FindStringSubmatch(statement); m != nil && (m[1] == "" || d.mayCommit(rest)) {
			return true
		}
	}
	return false
}

// execError is the result of a statement that returned err. The SQLite driver may pass over one whose context has
// ended, and return nil.
func (d dialect) execError(ctx context.Context, err error) error {
	if err == nil && d.oneWriter {
		return ctx.Err()
	}
	return err
}

// isDuplicate asks the host's driver, which this package must not import. A plugin such as gorm.io/sharding wraps
// the driver in a struct that embeds gorm.Dialector, and so hides its other methods.
func (l *Ledger) isDuplicate(err error) bool {
	for driver := reflect.ValueOf(l.DB.Dialector); err != nil && driver.IsValid() && driver.CanInterface(); {
		if translator, ok := driver.Interface().(gorm.ErrorTranslator); ok {
			return errors.Is(translator.Translate(err), gorm.ErrDuplicatedKey)
		}
		if driver = reflect.Indirect(reflect.ValueOf(driver.Interface())); driver.Kind() != reflect.Struct {
			break
		}
		driver = driver.FieldByName("Dialector")
	}
	return false
}

// sqlState returns the code of an error that a PostgreSQL server sent, and nothing for any other.
func sqlState(err error) string {
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) {
		return coded.SQLState()
	}
	return ""
}
