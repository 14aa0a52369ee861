package handlertx

import (
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"errors"

	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
)

const (
	// These bound what a session keeps on the server, whose limit on prepared statements is for all its clients.
	maxStatements     = 8
	maxStatementBytes = 4 << 10
)

// provesChain reports whether a write after the dialect's Chain is in a transaction. A proxy that took it for a plain
// COMMIT would have the next handler's statements commit one by one.
func provesChain(ctx context.Context, db *tables.DB) bool {
	if db.Dialect.Chain == "" {
		return false
	}
	tx, err := db.Pool.BeginTx(ctx, nil)
	if err != nil {
		return false
	}
	row := "probe/" + rand.Text() // an environment that no executor has
	if err = db.Send(ctx, tx, db.Dialect.Chain); err == nil && db.Dialect.Resume != "" {
		err = db.Send(ctx, tx, db.Dialect.Resume)
	}
	if err == nil {
		err = db.Send(ctx, tx, "INSERT INTO nacron_task (env, task_id) VALUES (?, ?)", row, row)
	}
	err = errors.Join(err, tx.Rollback())
	left, deleteErr := db.Change(ctx, db.Pool, "DELETE FROM nacron_task WHERE env = ? AND task_id = ?", row, row)
	return err == nil && deleteErr == nil && left == 0
}

// driverPrepares reports whether the driver prepares each statement that has arguments. A host that has turned that
// off, with interpolateParams, may be behind a proxy that takes no prepared statement.
func driverPrepares(ctx context.Context, pool *sql.DB) bool {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.Raw(func(raw any) error {
		if direct, ok := raw.(driver.ExecerContext); ok {
			_, err = direct.ExecContext(ctx, "DO ?", []driver.NamedValue{{Ordinal: 1, Value: int64(1)}})
		}
		return nil
	})
	return errors.Is(err, driver.ErrSkip)
}

// statements are the plain writes that handlers have sent in a chain of transactions. Where the driver would prepare
// and close each one, they are prepared once, and database/sql closes them when the chain ends. It is nil elsewhere.
//
// They serve only until a handler sends anything else, which might change what their text means, as USE does.
type statements map[string]*sql.Stmt

func (s statements) exec(ctx context.Context, tx *sql.Tx, query string, args []any) (_ sql.Result, err error) {
	stmt := s[query]
	if stmt == nil {
		if s == nil || len(args) == 0 || len(s) == maxStatements || len(query) > maxStatementBytes {
			return tx.ExecContext(ctx, query, args...)
		}
		if stmt, err = tx.PrepareContext(ctx, query); err != nil {
			return nil, err
		}
		s[query] = stmt
	}
	return stmt.ExecContext(ctx, args...)
}
