package ledger

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"sync/atomic"

	"gorm.io/gorm"
)

var errNotYours = errors.New("the executor ends this transaction: return nil to commit it, or an error to roll it back")

// guard is the transaction as a handler gets it. It hides Commit and Rollback, ends every statement when the
// attempt ends, and notes what the handler did that bears on the verdict.
type guard struct {
	tx      *sql.Tx
	ctx     context.Context
	dialect dialect
	// witness is called before each statement that might commit.
	witness func(context.Context, *sql.Tx) error

	// gaveUp: a statement was cut short by a context of the handler's own.
	gaveUp atomic.Bool

	mu     sync.Mutex
	rows   *sql.Rows
	closed bool
}

var _ gorm.Tx = (*guard)(nil)

// gorm returns a session of db in which every statement goes through g.
func (g *guard) gorm(db *gorm.DB) *gorm.DB {
	tx := db.Session(&gorm.Session{Context: g.ctx, NewDB: true, SkipDefaultTransaction: true})
	tx.Statement.ConnPool, tx.ConnPool = g, g
	return tx
}

func (g *guard) Commit() error   { return errNotYours }
func (g *guard) Rollback() error { return errNotYours }

func (g *guard) ExecContext(own context.Context, query string, args ...any) (sql.Result, error) {
	ctx, release := g.admit(own, query)
	defer release()
	result, err := g.tx.ExecContext(ctx, query, args...)
	g.note(own, err)
	return result, err
}

func (g *guard) QueryContext(own context.Context, query string, args ...any) (*sql.Rows, error) {
	ctx, _ := g.admit(own, query) // the rows outlive this call
	rows, err := g.tx.QueryContext(ctx, query, args...)
	g.note(own, err)
	if err == nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.rows = rows
	}
	return rows, err
}

func (g *guard) QueryRowContext(own context.Context, query string, args ...any) *sql.Row {
	ctx, _ := g.admit(own, query)
	row := g.tx.QueryRowContext(ctx, query, args...)
	g.note(own, row.Err())
	return row
}

func (g *guard) PrepareContext(ctx context.Context, query string) (*sql.Stmt, error) {
	ctx, release := g.admit(ctx, query)
	defer release()
	return g.tx.PrepareContext(ctx, query)
}

func (g *guard) StmtContext(ctx context.Context, stmt *sql.Stmt) *sql.Stmt {
	return g.tx.StmtContext(ctx, stmt)
}

// admit returns the context for a statement: ctx, but ending with the attempt at the latest. It has ended already if
// the statement must not run.
func (g *guard) admit(ctx context.Context, query string) (context.Context, context.CancelFunc) {
	g.mu.Lock()
	closed := g.closed || g.ctx.Err() != nil
	g.mu.Unlock()
	if closed || (g.dialect.mayCommit(query) && g.witness(g.ctx, g.tx) != nil) {
		ctx, cancel := context.WithCancel(ctx)
		cancel()
		return ctx, cancel
	}
	if ctx.Done() == g.ctx.Done() {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(g.ctx, cancel)
	context.AfterFunc(ctx, func() { stop() })
	return ctx, cancel
}

func (g *guard) note(own context.Context, err error) {
	if err != nil && own.Err() != nil {
		g.gaveUp.Store(true)
	}
}

// close refuses further statements, and closes rows that the handler left open, which would block the connection.
func (g *guard) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
	if g.rows != nil {
		_ = g.rows.Close()
	}
}
