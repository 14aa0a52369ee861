// Package tables owns the columns of the ledger's tables, and the way in which statements reach them. Those go past gorm,
// so that no plugin of the host rewrites them or sends them to a replica.
//
// Of the SQL store's packages it imports only dialect and budget.
package tables

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/ledger/sqlstore/budget"
	"github.com/nacron/nacron/internal/ledger/sqlstore/dialect"
)

// RoundTimeout bounds one round of the writer, or a like use of the database, so that silence is noticed.
const RoundTimeout = 5 * time.Second

// DB is the host's database, as one environment uses it. Its methods put the ledger's statements, which have ? for a
// placeholder and any bytes in their strings, into the form that the database takes.
type DB struct {
	Host    *gorm.DB
	Pool    *sql.DB
	Dialect *dialect.Dialect
	Budget  *budget.Budget
	Env     string
	Logger  *slog.Logger
	// home is the schema of the tables and a dot, where a handler could otherwise point their names elsewhere.
	home string
	// turn queues this process's writers on a database that has only one. Its own busy wait is unfair.
	turn *semaphore.Weighted
}

// New sends nothing yet.
func New(host *gorm.DB, share *budget.Budget, env string, log *slog.Logger) (*DB, error) {
	d, known := dialect.All[host.Name()]
	if !known {
		return nil, fmt.Errorf("the ledger needs MySQL, MariaDB, PostgreSQL or SQLite, and this database is %q", host.Name())
	}
	pool, err := host.DB()
	if err != nil {
		return nil, fmt.Errorf("the ledger needs a connection pool: %w", err)
	}
	return &DB{Host: host, Pool: pool, Dialect: d, Budget: share, Env: env, Logger: log, turn: semaphore.NewWeighted(1)}, nil
}

// FindHome is called once the tables exist. Later statements name them with their schema, where that matters.
func (db *DB) FindHome(ctx context.Context) error {
	if db.Dialect.Home == "" {
		return nil
	}
	return db.OneRow(ctx, db.Pool, db.Dialect.Home)(&db.home)
}

// Querier is a pool, a connection or a transaction.
type Querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// Scanner copies a row's columns, as [sql.Rows.Scan] does.
type Scanner = func(into ...any) error

// Placeholders returns n of them.
func Placeholders(n int) string { return strings.Repeat(", ?", n)[2:] }

// Args returns the values as a statement's arguments, after any others.
func Args[T any](values []T, first ...any) []any {
	for _, value := range values {
		first = append(first, value)
	}
	return first
}

// forDriver returns a statement as it is sent. Values go into its text only on the direct way to the driver. A handler's
// guard would read them as SQL, and gorm's cache of statements would keep each text.
func (db *DB) forDriver(q Querier, query string, args []any) (string, []any) {
	switch q.(type) {
	case *sql.DB, *sql.Conn, *sql.Tx:
		if db.Dialect.Inline != nil && len(args) > 0 {
			if inlined, ok := db.Dialect.Inline(query, args); ok {
				return inlined, nil
			}
		}
	}
	return db.bind(query), db.encode(args)
}

func (db *DB) bind(query string) string {
	if db.Dialect.Rebind == nil {
		return query
	}
	return strings.ReplaceAll(db.Dialect.Rebind(query), " nacron_", " "+db.home+"nacron_")
}

func (db *DB) encode(args []any) []any {
	if !db.Dialect.StrictText {
		return args
	}
	args = slices.Clone(args)
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = dialect.Escape(text)
		}
	}
	return args
}

func (db *DB) decoding(scan Scanner) Scanner {
	if !db.Dialect.StrictText {
		return scan
	}
	return func(into ...any) error {
		err := scan(into...)
		for _, column := range into {
			if text, ok := column.(*string); ok {
				*text = dialect.Unescape(*text)
			}
		}
		return err
	}
}

// Send runs a statement that returns no rows.
func (db *DB) Send(ctx context.Context, q Querier, query string, args ...any) error {
	query, args = db.forDriver(q, query, args)
	_, err := q.ExecContext(ctx, query, args...)
	return db.Dialect.ExecError(ctx, err)
}

// Insert sends "<head> VALUES (...), (...)<tail>" for any number of rows.
func (db *DB) Insert(ctx context.Context, q Querier, head, tail string, rows ...[]any) error {
	for some := range slices.Chunk(rows, Chunk) {
		values := strings.Repeat(", ("+Placeholders(len(some[0]))+")", len(some))[2:]
		if err := db.Send(ctx, q, head+" VALUES "+values+tail, slices.Concat(some...)...); err != nil {
			return err
		}
	}
	return nil
}

// InsertNow inserts a row whose last column is the database's clock.
func (db *DB) InsertNow(ctx context.Context, q Querier, head, columns, tail string, row []any) error {
	return db.Send(ctx, q, head+" ("+columns+") VALUES ("+Placeholders(len(row))+", "+db.Dialect.Now+")"+tail, row...)
}

// Change runs a statement, and returns how many rows it changed.
func (db *DB) Change(ctx context.Context, q Querier, query string, args ...any) (int64, error) {
	query, args = db.forDriver(q, query, args)
	result, err := q.ExecContext(ctx, query, args...)
	if err := db.Dialect.ExecError(ctx, err); err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// Column returns the values of a query that has one column.
func Column[T any](ctx context.Context, db *DB, q Querier, query string, args ...any) (values []T, err error) {
	err = db.EachRow(ctx, q, query, args, func(scan Scanner) error {
		values = append(values, *new(T))
		return scan(&values[len(values)-1])
	})
	return values, err
}

// OneRow runs a query for one row. The caller must call the result, which returns any error.
func (db *DB) OneRow(ctx context.Context, q Querier, query string, args ...any) Scanner {
	query, args = db.forDriver(q, query, args)
	return db.decoding(q.QueryRowContext(ctx, query, args...).Scan)
}

// EachRow calls read for every row of a query.
func (db *DB) EachRow(ctx context.Context, q Querier, query string, args []any, read func(Scanner) error) error {
	query, args = db.forDriver(q, query, args)
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	scan := db.decoding(rows.Scan)
	for n := 0; rows.Next(); n++ {
		if n == maxRows {
			return fmt.Errorf("the read is over the limit of %d rows", maxRows)
		}
		if err := read(scan); err != nil {
			return err
		}
	}
	return rows.Err()
}

// TakeTurn waits until this process has no other writer, where that matters.
func (db *DB) TakeTurn(ctx context.Context) (release func(), err error) {
	if !db.Dialect.OneWriter {
		return func() {}, nil
	}
	if db.turn.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	return func() { db.turn.Release(1) }, nil
}

// Exec runs one statement that needs no task's lock, and returns how many rows it changed.
func (db *DB) Exec(ctx context.Context, query string, args ...any) (int64, error) {
	release, err := db.TakeTurn(ctx)
	if err != nil {
		return 0, err
	}
	defer release()
	// Read committed takes no gap locks, which could hold up a claim.
	tx, err := db.Pool.BeginTx(ctx, &sql.TxOptions{Isolation: db.Dialect.Isolation})
	if err != nil {
		return 0, err
	}
	defer tx.Rollback() //nolint:errcheck // a no-op after Commit
	changed, err := db.Change(ctx, tx, query, args...)
	if err != nil {
		return 0, err
	}
	return changed, tx.Commit()
}

// Kill ends the connection that holds the lock, if any does. It only frees that connection's row locks: it is the
// outcome's unique key that keeps a run from committing twice, so a refusal is no error.
func (db *DB) Kill(ctx context.Context, q Querier, lock string) {
	if db.Dialect.Kill == "" {
		return
	}
	if _, err := q.ExecContext(ctx, dialect.WithLock(db.Dialect.Kill, lock)); err != nil && db.Dialect.NotOwner(err) {
		db.Logger.Warn("cannot end another executor's connection, so its locks stay; give all executors one database account",
			"error", err)
	}
}

// IsHeld asks the primary whether a connection has the lock.
func (db *DB) IsHeld(ctx context.Context, q Querier, lock string) (held bool, err error) {
	err = db.OneRow(ctx, q, db.Dialect.OnPrimary(db.Dialect.Held), lock)(&held)
	return held, err
}

// AlsoUntil returns a context that ends with either, and has the cause of that one.
func AlsoUntil(ctx, other context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
