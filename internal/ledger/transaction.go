package ledger

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/pkg/protocol"
)

// endTimeout bounds the statements that end a transaction, since a COMMIT takes no context.
const endTimeout = 10 * time.Second

var errEndSilent = &failure{protocol.ReasonLost, errors.New("the database did not answer at the end of the transaction")}

// transaction is a handler's transaction, on a connection that is its own until it ends.
//
// The server can end a transaction under the handler: a deadlock rolls it back, DDL commits it. A savepoint that is
// missing at the end shows that, and with autocommit off the statements that followed are not committed one by one.
type transaction struct {
	*Ledger
	lock  string
	conn  *sql.Conn
	tx    *sql.Tx
	guard *guard
}

// job is what a transaction does: work, under a time limit that starts once the transaction is open, and then seal.
type job struct {
	limit func(context.Context) (context.Context, context.CancelFunc)
	work  func(context.Context, *gorm.DB) error
	seal  func(context.Context, *sql.Tx) error
}

// transact returns nil if the job committed. After any other result the transaction has ended, and holds no lock.
//
// Before each statement that might commit, such as DDL or a procedure, it writes a witness row. If that row outlives
// the rollback then so did some of the work, whatever became of the connection.
func (a *Attempt) transact(ctx context.Context, j job) *failure {
	l := a.ledger
	var witness atomic.Pointer[string]
	f := l.runJob(ctx, lockName(&a.row), j, func(ctx context.Context, tx *sql.Tx) error {
		key := "witness:" + rand.Text()
		witness.CompareAndSwap(nil, &key)
		return l.insertNow(ctx, tx, l.dialect.insertIfAbsent+" INTO nacron_step", stepColumns, a.stepRow(*witness.Load()))
	})
	if key := witness.Load(); f != nil && f.reason != protocol.ReasonPartial && key != nil && a.committedStep(*key) {
		return partial(f)
	}
	return f
}

func (l *Ledger) runJob(ctx context.Context, lock string, j job, witness func(context.Context, *sql.Tx) error) *failure {
	release, err := l.takeTurn(ctx)
	if err != nil {
		return asFailure(err)
	}
	defer release()
	t := &transaction{Ledger: l, lock: lock}
	// database/sql ties a transaction to the context that began it. This one ends only if beginning takes too long.
	life, abandon := context.WithCancel(context.Background())
	defer abandon()
	slow := time.AfterFunc(endTimeout, abandon)
	if err := t.begin(life); !slow.Stop() || err != nil {
		t.abort()
		return &failure{protocol.ReasonInterrupted, fmt.Errorf("could not begin a transaction: %w", errors.Join(err, life.Err()))}
	}

	ctx, cancel := j.limit(ctx)
	defer cancel()
	t.guard = &guard{tx: t.tx, ctx: ctx, dialect: l.dialect, witness: witness}
	f := asFailure(supervise(ctx, func() error { return j.work(ctx, t.guard.gorm(l.DB)) }))
	if ctx.Err() != nil {
		f = asFailure(context.Cause(ctx))
	} else {
		var clean bool
		if f, clean = t.end(f, j.seal); clean {
			return f
		}
	}
	cancel()
	t.abort()
	return f
}

func (t *transaction) begin(ctx context.Context) (err error) {
	if t.conn, err = t.pool.Conn(ctx); err != nil {
		return err
	}
	if !t.dialect.oneWriter {
		if _, err = t.conn.ExecContext(ctx, "SET autocommit = 0, @nacron = GET_LOCK('"+t.lock+"', 0)"); err != nil {
			return err
		}
	}
	if t.tx, err = t.conn.BeginTx(ctx, nil); err != nil {
		return err
	}
	if t.dialect.oneWriter {
		// Take the write lock now, whatever the DSN says: a transaction that has only read cannot wait for it.
		if _, err = t.tx.ExecContext(ctx, "DELETE FROM nacron_schema WHERE version IS NULL"); err != nil {
			return err
		}
	}
	_, err = t.tx.ExecContext(ctx, "SAVEPOINT nacron")
	return err
}

// end commits or rolls back after the handler has returned with f. If clean is false the connection failed, and
// the caller must abort.
func (t *transaction) end(f *failure, seal func(context.Context, *sql.Tx) error) (result *failure, clean bool) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), endTimeout, errEndSilent)
	defer cancel()
	verdict := make(chan *failure, 1)
	err := supervise(ctx, func() error {
		t.guard.close()
		v, err := t.commitOrRollBack(ctx, f, seal)
		if err != nil {
			return err
		}
		verdict <- v
		if v != nil {
			return v // the handler may have left temporary tables or locks on the session, so it is not reused
		}
		return t.restore(ctx)
	})
	select {
	case v := <-verdict:
		if err != nil {
			t.abort()
		}
		return v, true
	default:
	}
	// A handler that gives up on a statement makes the driver close the connection. That is its failure, not a loss.
	switch {
	case f != nil && (f.reason != protocol.ReasonError || t.guard.gaveUp.Load() || errors.Is(f, context.DeadlineExceeded)):
		return f, false
	case t.guard.gaveUp.Load():
		return asFailure(errors.New("the handler went on after a statement's context had ended the transaction")), false
	case f != nil:
		err = f.err
	}
	return &failure{protocol.ReasonLost, fmt.Errorf("lost the database connection: %w", err)}, false
}

// commitOrRollBack returns why it did not commit, or an error if the connection failed.
func (t *transaction) commitOrRollBack(ctx context.Context, f *failure, seal func(context.Context, *sql.Tx) error) (*failure, error) {
	if f == nil && t.guard.meddled.Load() {
		f = asFailure(errNotYours)
	}
	if _, err := t.tx.ExecContext(ctx, "RELEASE SAVEPOINT nacron"); err != nil {
		if _, err := t.tx.ExecContext(ctx, "SELECT 1"); err != nil {
			return nil, err
		}
		if f == nil {
			f = asFailure(errors.New("the transaction ended under the handler, which went on: it ran DDL or COMMIT, or swallowed a deadlock"))
		}
		if t.dialect.oneWriter {
			_ = t.tx.Rollback()        // there may be nothing left to roll back
			if t.guard.opaque.Load() { // autocommit cannot be turned off there
				f = partial(f)
			}
			return f, nil
		}
	}
	if f == nil {
		err := seal(ctx, t.tx)
		switch {
		case err == nil:
			return nil, t.tx.Commit()
		case t.isDuplicate(err):
			err = errOusted
		}
		f = asFailure(fmt.Errorf("could not record the work: %w", err))
	}
	return f, t.tx.Rollback()
}

func partial(f *failure) *failure {
	return &failure{protocol.ReasonPartial, fmt.Errorf("part of the work may be committed, so it is not retried: %w", f.err)}
}

// restore returns the connection to the pool as it was. Turning autocommit on commits, so it comes after the end.
func (t *transaction) restore(ctx context.Context) error {
	if !t.dialect.oneWriter {
		if _, err := t.conn.ExecContext(ctx, "SET autocommit = 1, @nacron = RELEASE_LOCK('"+t.lock+"')"); err != nil {
			return err
		}
	}
	return t.conn.Close()
}

// abort ends a transaction in any state, with a statement in progress or not.
func (t *transaction) abort() {
	if t.conn == nil {
		return
	}
	rollBack := func() {
		if t.tx != nil {
			_ = t.tx.Rollback() // the connection is not used again
		}
	}
	if t.dialect.oneWriter {
		rollBack()
		_, _ = t.conn.ExecContext(context.Background(), "ROLLBACK") // a COMMIT that failed leaves it open
		_ = t.conn.Close()
		return
	}
	go func() { // this blocks for as long as the network does
		rollBack()
		discard(t.conn)
	}()
	t.evict(t.lock)
}
