package dialect

import (
	"database/sql"
	"fmt"
	"strconv"
	"strings"

	"github.com/nacron/nacron/internal/base/pattern"
)

const (
	// advisoryKey makes a number of the first 60 bits of the hash in a [LockName].
	advisoryKey = "('x' || substr(?, 8, 15))::bit(60)::bigint"
	// advisoryHolders needs no privilege.
	advisoryHolders = " FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = " + advisoryKey

	// The lock is a shared one because that never waits. A handler may send nothing for as long as a call to another
	// service takes: its timeout and the lease bound it.
	postgresHold = "SELECT pg_advisory_xact_lock_shared(" + advisoryKey + "); SET LOCAL idle_in_transaction_session_timeout = 0"
)

// The results of [SQLState] that the ledger acts on.
const (
	SerializationFailure  = "40001"
	NoTransaction         = "25P01"
	insufficientPrivilege = "42501"
	lockNotAvailable      = "55P03"
	deadlockDetected      = "40P01"
	TransactionAborted    = "25P02"
	TransactionTimedOut   = "25P04"
)

// postgresDialect keeps nothing beyond a transaction, since a pooler may then give the session to another client.
var postgresDialect = Dialect{
	SchemaFile: "postgres.sql", Grants: tableGrants + ", and USAGE on their schema, which must be on its search_path",
	ErrorsAbort: true, StrictText: true,
	Isolation: sql.LevelReadCommitted,

	// In another encoding some error message could not be stored, and so its attempt never be finished.
	Requirement: "SELECT ARRAY[current_setting('server_encoding'), current_setting('client_encoding')] <@ ARRAY['UTF8', 'SQL_ASCII']",
	Unmet:       "the ledger needs a database with ENCODING 'UTF8', and connections whose client_encoding is UTF8",
	// Of two CREATE TABLE IF NOT EXISTS at once, one fails. The number is "nacron" in ASCII.
	BeforeScript:  "SELECT pg_advisory_xact_lock(x'6e6163726f6e'::bigint); SET LOCAL lock_timeout = '250ms';",
	GaveUpWaiting: func(err error) bool { return SQLState(err) == lockNotAvailable || SQLState(err) == deadlockDetected },
	Home:          "SELECT relnamespace::regnamespace::text || '.' FROM pg_class WHERE oid = 'nacron_batch'::regclass",

	Swap:          func(string, bool, string) string { return "" },
	Chain:         "COMMIT",
	Resume:        "BEGIN",
	Kill:          "SELECT pg_terminate_backend(pid)" + advisoryHolders,
	Held:          "SELECT COUNT(*) > 0" + advisoryHolders,
	NotOwner:      func(err error) bool { return SQLState(err) == insufficientPrivilege },
	Opening:       []string{postgresHold + "; SAVEPOINT nacron"},
	InTransaction: "SAVEPOINT nacron_probe; RELEASE SAVEPOINT nacron_probe",
	Reopening:     "BEGIN READ ONLY; " + postgresHold,
	ProbeLock:     "SELECT pg_advisory_xact_lock_shared(" + advisoryKey + ")",

	Now:        "FLOOR(EXTRACT(EPOCH FROM clock_timestamp()) * 1000)::bigint", // now() is when the transaction began
	ByteLength: "OCTET_LENGTH(%s)",
	// The server drops a frozen writer, and its locks.
	Begin:    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '5s'; SET LOCAL lock_timeout = '1s'",
	LockRows: " FOR UPDATE", SkipLocked: " SKIP LOCKED",
	InsertIfAbsent: "INSERT", IfAbsent: " ON CONFLICT DO NOTHING",
	Rebind:        numberMarks,
	OnDuplicate:   onConflict,
	ByTask:        noHint,
	ByKey:         noHint,
	CheckDeferred: "SET CONSTRAINTS ALL IMMEDIATE",
	RowPlace:      "ctid",
	// A plan for any arguments takes every task for a small one. Compiling a query takes longer than running it, and
	// only a nested loop in the order of an index stops at the limit.
	HistorySettings: "SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL jit = off; " +
		"SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL enable_sort = off",
	// Without the order, a plan for any arguments scans the table in the hope of early matches.
	// The condition is there twice because a ctid is not unique in a table that a DBA has partitioned.
	DeleteSome: func(table, where, age string, limit int) string {
		return fmt.Sprintf("DELETE FROM %[1]s WHERE ctid = ANY (ARRAY(SELECT ctid FROM %[1]s WHERE %[2]s ORDER BY %[3]s LIMIT %[4]d)) AND %[2]s",
			table, numberMarks(where), age, limit)
	},
	// Comments nest, so only plain ones are skipped. Neither DDL nor a procedure can commit inside a transaction.
	keepsTransaction: pattern.Lazy(`(?i)^(?:[\s(]|/\*[^*/]*\*/|--[^\r\n]*[\r\n])*(?:SELECT|INSERT|UPDATE|DELETE|MERGE|` +
		`WITH|SHOW|EXPLAIN|CALL|LOCK|CREATE|DROP|ALTER|TRUNCATE|SAVEPOINT|RELEASE|ROLLBACK|SET\s+LOCAL)\b`),
}

// numberMarks turns each ? into $1, $2 and so on. No statement of the ledger has one in a literal.
func numberMarks(query string) string {
	out := make([]byte, 0, len(query)+len(query)/4)
	for n := int64(1); ; n++ {
		before, rest, found := strings.Cut(query, "?")
		if out, query = append(out, before...), rest; !found {
			return string(out)
		}
		out = strconv.AppendInt(append(out, '$'), n, 10)
	}
}
