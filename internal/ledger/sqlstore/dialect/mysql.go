package dialect

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/base/pattern"
)

// A handler may send nothing, or read no row, for as long as a call to another service takes. So the server's limits on
// silence are lifted while it has the connection: its timeout and its executor's lease bound it. The number is the
// highest that every platform takes, and only MariaDB reads what is in /*M! */.
const (
	mysqlPatient = ", @nacron_wait = @@wait_timeout, wait_timeout = 2147483, @nacron_write = @@net_write_timeout, net_write_timeout = 2147483 " +
		"/*M! , @nacron_any = @@idle_transaction_timeout, idle_transaction_timeout = 0, " +
		"@nacron_ro = @@idle_readonly_transaction_timeout, idle_readonly_transaction_timeout = 0, " +
		"@nacron_rw = @@idle_write_transaction_timeout, idle_write_transaction_timeout = 0 */"
	mysqlImpatient = ", wait_timeout = @nacron_wait, net_write_timeout = @nacron_write, @nacron_wait = NULL, @nacron_write = NULL " +
		"/*M! , idle_transaction_timeout = @nacron_any, idle_readonly_transaction_timeout = @nacron_ro, " +
		"idle_write_transaction_timeout = @nacron_rw, @nacron_any = NULL, @nacron_ro = NULL, @nacron_rw = NULL */"
	mysqlUnlock = "@nacron = IF(RELEASE_LOCK(?), NULL, NULL)"
)

var mysqlDialect = Dialect{
	SchemaFile: "mysql.sql", Grants: tableGrants,
	Isolation: sql.LevelReadCommitted,

	// Without it the pool's reads would come from old snapshots, and so miss what has been committed.
	Requirement:   "SELECT @@autocommit",
	Unmet:         "the pool's connections have autocommit off, and the ledger needs it on: add autocommit=1 to the DSN",
	ImpatientDDL:  "SET SESSION lock_wait_timeout = 1",
	GaveUpWaiting: func(err error) bool { return mysqlError(err, 1205, 1213) },
	// wait_timeout makes the server drop a frozen writer, and its locks. A live one renews its lease sooner.
	Session: []string{
		"SET SESSION autocommit = 1, wait_timeout = 5, innodb_lock_wait_timeout = 1",
		"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
	},

	Hold:      "SET autocommit = 1, @nacron = GET_LOCK(?, 0)" + mysqlPatient,
	Swap:      mysqlSwap,
	Chain:     "COMMIT AND CHAIN",
	Release:   "SET autocommit = 1, " + mysqlUnlock + mysqlImpatient,
	Kill:      "KILL IS_USED_LOCK(?)",
	Held:      "SELECT IS_USED_LOCK(?) IS NOT NULL",
	NotOwner:  func(err error) bool { return mysqlError(err, 1095) },
	ProbeLock: "SET @nacron = GET_LOCK(?, 0)", ProbeUnlock: "SET " + mysqlUnlock,
	OwnsLock: "SELECT COALESCE(IS_USED_LOCK(?) = CONNECTION_ID(), 0)",
	// The order matters. While autocommit is on, a SAVEPOINT outside a transaction is accepted and forgotten.
	Arming: []string{"SAVEPOINT nacron", "SET autocommit = 0"},

	Now:        "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000)",
	ByteLength: "LENGTH(%s)",
	Begin:      "BEGIN", LockRows: " FOR UPDATE", SkipLocked: " SKIP LOCKED", InsertIfAbsent: "INSERT IGNORE",
	Inline: mysqlInline,
	OnDuplicate: func(_ string, columns []string) string {
		return " ON DUPLICATE KEY UPDATE " + assignments(columns, "VALUES(", ")")
	},
	ByPrimaryKey: " FORCE INDEX (PRIMARY)",
	ByTask:       func(table string) string { return " FORCE INDEX (" + table + "_by_task)" },
	ByKey:        func(table string) string { return " IGNORE INDEX (" + table + "_by_task)" },
	DeleteSome: func(table, where, _ string, limit int) string {
		return fmt.Sprintf("DELETE FROM %s WHERE %s LIMIT %d", table, where, limit)
	},
	MyISAMTables: "SELECT table_name FROM information_schema.tables WHERE table_type = 'BASE TABLE' " +
		"AND table_schema NOT IN ('mysql', 'information_schema', 'performance_schema', 'sys') " +
		"AND engine IN (SELECT engine FROM information_schema.engines WHERE transactions = 'NO')",
	keepsTransaction: pattern.Lazy(Leading + `(?:(?:SELECT|INSERT|UPDATE|DELETE|REPLACE|WITH|SHOW|DO|EXPLAIN|` +
		`SAVEPOINT|RELEASE|ROLLBACK|(?:CREATE|DROP)\s+TEMPORARY)\b|SET\s+@\w[^,]*$)`),
}

// mysqlError reports whether the server sent one of the errors. It goes by the driver's text, since this package imports
// no driver.
func mysqlError(err error, numbers ...int) bool {
	return slices.ContainsFunc(numbers, func(n int) bool { return strings.Contains(err.Error(), fmt.Sprint("Error ", n)) })
}

func mysqlSwap(old string, armed bool, lock string) string {
	release, hold := WithLock("RELEASE_LOCK(?)", old), WithLock("GET_LOCK(?, 0)", lock)
	if armed {
		return "SET autocommit = 1, @nacron = " + release + ", @nacron = " + hold
	}
	return "DO " + release + ", " + hold
}
