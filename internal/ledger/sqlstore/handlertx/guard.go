package handlertx

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/base/dbfault"
	"github.com/nacron/nacron/internal/base/pattern"
	"github.com/nacron/nacron/internal/ledger/sqlstore/dialect"
)

var (
	errNotYours = errors.New("the executor ends this transaction: return nil to commit it, or an error to roll it back")
	errRowsOpen = errors.New("the transaction has one connection: close the rows of the last query before the next statement")
	// What such a query writes could commit with no witness.
	errPastRollback = errors.New("a query must not go on after a ROLLBACK: return an error to roll the transaction back")
)

// plainWrite matches a statement that cannot end its transaction without an error.
var plainWrite = pattern.Lazy(dialect.Leading + `(?:INSERT|UPDATE|DELETE|REPLACE)\b`)

// looksBack matches a statement that asks about the one before it.
var looksBack = pattern.Lazy(dialect.Leading + `(?:SELECT|SHOW|SET)\b[^;]*\b(?:ROW_COUNT|WARNINGS|WARNING_COUNT)\b[^;]*[;\s]*$`)

// guard is the transaction as a handler gets it. It hides Commit and Rollback, ends every statement when the
// attempt ends, and notes what the handler did that bears on the verdict.
type guard struct {
	tx         *sql.Tx
	statements statements
	ctx        context.Context
	dialect    *dialect.Dialect
	lock       string

	witnesses *witnesses
	myisam    *myisamTables

	// gaveUp: a statement was cut short by a context of the handler's own.
	gaveUp atomic.Bool
	// meddled: the handler called Commit or Rollback. Whatever it meant by that did not happen, and gorm drops its
	// later statements, so its work must not be committed even if it ignores the error.
	meddled atomic.Bool
	// opaque: the handler sent or prepared something that may have run outside any transaction.
	opaque atomic.Bool
	// endsUnseen: it prepared a statement that may end the transaction, and could run that and others past the guard.
	endsUnseen atomic.Bool
	// readOnly is the first error by which the server refused one of its writes as read-only.
	readOnly atomic.Pointer[error]

	// mu is held during a statement, so that none is under way once close has returned.
	mu     sync.Mutex
	rows   []*sql.Rows
	row    *sql.Row
	closed bool
	// armed: the savepoint has been set. Until then the handler has made only plain writes, and doubted says that
	// its last statement failed or was a query, and so may have ended the transaction.
	armed, doubted   bool
	witnessedOutside bool
	// unsure: the last statement may have left the session in autocommit.
	unsure bool
}

var _ gorm.Tx = (*guard)(nil)

// gorm returns a session of db in which every statement goes through g.
func (g *guard) gorm(db *gorm.DB) *gorm.DB {
	tx := db.Session(&gorm.Session{Context: g.ctx, NewDB: true, SkipDefaultTransaction: true})
	tx.Statement.ConnPool, tx.ConnPool = g, g
	return tx
}

func (g *guard) Commit() error {
	g.meddled.Store(true)
	return errNotYours
}

func (g *guard) Rollback() error { return g.Commit() }

func (g *guard) ExecContext(own context.Context, query string, args ...any) (sql.Result, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var err error
	var prepared statements
	if g.armed || g.doubted || strings.Contains(query, ";") || !plainWrite().MatchString(query) || g.myisam.mayBeWrittenBy(query) {
		err = g.admitNow(query)
	} else {
		prepared, err = g.statements, g.open()
	}
	if err != nil {
		return nil, err
	}
	ctx, release := g.bound(own)
	defer release()
	result, err := prepared.exec(ctx, g.tx, query, args)
	err = g.dialect.ExecError(ctx, err)
	g.note(own, err)
	g.doubted = err != nil
	_ = g.stayInTransaction(g.ctx) // the next statement tries again
	return result, err
}

func (g *guard) QueryContext(own context.Context, query string, args ...any) (*sql.Rows, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.admitNow(query); err != nil {
		return nil, err
	}
	ctx, _ := g.bound(own) // the rows outlive this call
	rows, err := g.tx.QueryContext(ctx, query, args...)
	g.note(own, err)
	if err == nil {
		g.rows = append(g.rows, rows)
	}
	return rows, err
}

func (g *guard) QueryRowContext(own context.Context, query string, args ...any) *sql.Row {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.admitNow(query); err != nil {
		return g.tx.QueryRowContext(ended(), query)
	}
	ctx, _ := g.bound(own)
	g.row = g.tx.QueryRowContext(ctx, query, args...)
	g.note(own, g.row.Err())
	return g.row
}

func (g *guard) PrepareContext(own context.Context, query string) (*sql.Stmt, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.admitQuery(query); err != nil {
		return nil, err
	}
	g.opaque.Store(true)
	if g.unsure {
		g.endsUnseen.Store(true)
	}
	ctx, release := g.bound(own)
	defer release()
	return g.tx.PrepareContext(ctx, query)
}

// StmtContext is how gorm runs a statement from its cache. The text is out of sight, so it might commit.
func (g *guard) StmtContext(own context.Context, stmt *sql.Stmt) *sql.Stmt {
	g.mu.Lock()
	defer g.mu.Unlock()
	// An aborted transaction cannot commit, and the statement's own error will say more than an ended context.
	if err := g.admit(true); err != nil && dialect.SQLState(err) != dialect.TransactionAborted {
		return g.tx.StmtContext(ended(), stmt)
	}
	g.unsure = g.dialect.Reopening != ""
	ctx, release := g.bound(own)
	defer release()
	return g.tx.StmtContext(ctx, stmt)
}

// ended returns a context that is done: the only way to have database/sql make a Row or Stmt that holds an error.
func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

// admitNow is for a statement that runs at once. Arming would change the answer of one that asks about the last.
func (g *guard) admitNow(query string) error {
	if g.armed || g.doubted || !looksBack().MatchString(query) || g.dialect.MayCommit(query) {
		return g.admitQuery(query)
	}
	g.doubted = true
	return g.open()
}

func (g *guard) admitQuery(query string) error {
	if g.dialect.GoesPastRollback(query) {
		return errPastRollback
	}
	if err := g.admit(g.dialect.MayCommit(query)); err != nil {
		return err
	}
	g.unsure = g.dialect.Reopening != "" && g.dialect.MayEnd(query)
	if g.witnessedOutside || !g.myisam.mayBeWrittenBy(query) {
		return nil
	}
	err := g.witnesses.writeOuter(g.ctx)
	g.witnessedOutside = err == nil
	return err
}

// admit prepares for a statement, or returns why it must not run. It needs g.mu.
func (g *guard) admit(mayCommit bool) error {
	g.rows = slices.DeleteFunc(g.rows, func(rows *sql.Rows) bool {
		_, err := rows.Columns() // fails once they are closed
		return err != nil
	})
	if err := g.open(); err != nil {
		return err
	}
	switch {
	case g.dialect.OneWriter:
		// This stands in for turning autocommit off: it fails unless the transaction has ended under the handler.
		_, _ = g.tx.ExecContext(context.Background(), "BEGIN")
	case len(g.rows) > 0:
		return errRowsOpen // the driver would drop the connection, which would pass for a loss
	}
	if err := g.stayInTransaction(g.ctx); err != nil {
		return err
	}
	if err := g.arm(g.ctx); err != nil || !mayCommit {
		return err
	}
	g.opaque.Store(true)
	err := g.witnesses.write(g.ctx, g.tx, &g.witnesses.inner)
	g.note(context.Background(), err)
	return err
}

// stayInTransaction keeps what follows the end of the transaction from committing by itself. It needs g.mu, or a
// guard that is closed.
func (g *guard) stayInTransaction(ctx context.Context) error {
	if !g.unsure {
		return nil
	}
	_, err := g.tx.ExecContext(ctx, g.dialect.InTransaction)
	switch dialect.SQLState(err) {
	case dialect.TransactionAborted:
		err = nil
	case dialect.NoTransaction:
		_, err = g.tx.ExecContext(ctx, dialect.WithLock(g.dialect.Reopening, g.lock))
	}
	g.unsure = err != nil
	return err
}

// open returns why the transaction takes no more statements. It needs g.mu.
func (g *guard) open() error {
	if g.closed {
		return sql.ErrTxDone
	}
	return g.ctx.Err()
}

// arm needs g.mu, or a guard that is closed.
func (g *guard) arm(ctx context.Context) error {
	if g.armed {
		return nil
	}
	for _, statement := range g.dialect.Arming {
		if _, err := g.tx.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	g.armed = true
	return nil
}

// intact returns nil if the transaction is still the one that was begun. It comes after close. then is empty, or a
// statement that shares the round trip.
func (g *guard) intact(ctx context.Context, then string) error {
	if !g.armed && !g.doubted {
		return nil
	}
	if err := errors.Join(g.stayInTransaction(ctx), g.arm(ctx)); err != nil {
		return err
	}
	_, err := g.tx.ExecContext(ctx, strings.TrimSuffix("RELEASE SAVEPOINT nacron; "+then, "; "))
	return err
}

// bound returns the context for a statement: ctx, but ending with the attempt at the latest.
func (g *guard) bound(ctx context.Context) (context.Context, context.CancelFunc) {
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
	if dbfault.IsReadOnly(err) {
		g.readOnly.CompareAndSwap(nil, &err)
	}
}

// close refuses further statements, and closes rows that the handler left open, which would block the connection.
func (g *guard) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
	for _, rows := range g.rows {
		_ = rows.Close()
	}
	if g.row != nil {
		_ = g.row.Scan() // a Row has no other way to be closed
	}
}
