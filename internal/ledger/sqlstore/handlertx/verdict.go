package handlertx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/sqlstore/dialect"
	"github.com/nacron/nacron/pkg/protocol"
)

var (
	errEndSilent  = ledger.Fail(protocol.ReasonLost, errors.New("the database did not answer at the end of the transaction"))
	errEndedUnder = errors.New("the transaction ended under the handler, which went on: a COMMIT or ROLLBACK does that, and on MySQL also DDL or a deadlock")
	errSwallowed  = errors.New("a statement failed, which aborts the transaction, and the handler went on: " +
		"put a statement that may fail in tx.Transaction")
)

// end commits or rolls back after the handler has returned with f. If clean is false the connection failed, and
// the caller must abort.
func (t *transaction) end(f *ledger.Failure, j job) (result *ledger.Failure, clean bool) {
	ctx, cancel := context.WithTimeoutCause(t.link, endTimeout, errEndSilent)
	defer cancel()
	verdict := make(chan *ledger.Failure, 1)
	err := ledger.Supervise(ctx, func() error {
		t.guard.close()
		v, err := t.commitOrRollBack(ctx, f, j)
		if err != nil {
			return err
		}
		verdict <- v
		if v != nil {
			return v // the handler may have left temporary tables or locks on the session, so it is not reused
		}
		if !j.last || t.guard.opaque.Load() { // a SET of the handler's must meet the pool's own reset
			return t.runner.sessions.restore(ctx, t.session)
		}
		t.armed = t.guard.armed
		return t.runner.sessions.putBack(ctx, t.session)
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
	case f != nil && (f.Reason != protocol.ReasonError || t.guard.gaveUp.Load() || errors.Is(f, context.DeadlineExceeded)):
		return f, false
	case t.guard.gaveUp.Load():
		return ledger.AsFailure(errors.New("the handler went on after a statement's context had ended the transaction")), false
	case t.link.Err() != nil:
		return ledger.AsFailure(context.Cause(t.link)), false
	case f != nil:
		err = f.Err
	}
	if dialect.SQLState(err) == dialect.TransactionTimedOut {
		return ledger.Fail(protocol.ReasonTimeout, fmt.Errorf("timeout: the handler took longer than PostgreSQL's transaction_timeout: %w", err)), false
	}
	return ledger.Fail(protocol.ReasonLost, fmt.Errorf("lost the database connection: %w", err)), false
}

// commitOrRollBack returns why it did not commit, or an error if the connection failed.
func (t *transaction) commitOrRollBack(ctx context.Context, f *ledger.Failure, j job) (*ledger.Failure, error) {
	if f == nil && t.guard.meddled.Load() {
		f = ledger.AsFailure(errNotYours)
	}
	err := t.guard.intact(ctx)
	intact := err == nil
	t.stayedOurs.Store(intact && !t.guard.opaque.Load())
	if !intact {
		if f, err = t.whyNoRelease(ctx, f); err != nil {
			return nil, err
		}
		if t.db.Dialect.OneWriter {
			_ = t.tx.Rollback()        // there may be nothing left to roll back
			if t.guard.opaque.Load() { // autocommit cannot be turned off there
				f = partial(f)
			}
			return f, nil
		}
	}
	if met := t.guard.readOnly.Load(); f == nil && met != nil { // the server may take writes again, but one is missing
		f = ledger.AsFailure(*met)
	}
	if f == nil {
		err := j.seal(ctx, t.tx)
		t.guard.note(context.Background(), err)
		if err == nil && !j.last {
			err = t.witnesses.erase(ctx, t.tx, &t.witnesses.inner)
		}
		switch {
		case err == nil:
			return t.commit(ctx)
		case dialect.IsDuplicate(t.db.Host, err):
			err = ledger.ErrOusted
		}
		f = ledger.AsFailure(fmt.Errorf("could not record the work: %w", err))
	}
	if err := t.tx.Rollback(); err != nil {
		return nil, err
	}
	left, err := t.leftBehind(ctx)
	if left {
		return partial(ledger.AsFailure(fmt.Errorf("%w: %w", errNotRolledBack, f))), nil
	}
	t.undone.Store(intact && err == nil) // a deadlock's own rollback has taken its warning with it
	return f, nil
}

// whyNoRelease returns the failure of an attempt whose savepoint could not be released, or an error if the
// connection failed.
func (t *transaction) whyNoRelease(ctx context.Context, f *ledger.Failure) (*ledger.Failure, error) {
	if !t.db.Dialect.ErrorsAbort {
		_, err := t.tx.ExecContext(ctx, "SELECT 1")
		return cmp.Or(f, ledger.AsFailure(errEndedUnder)), err
	}
	// If it is the connection that failed, the rollback that follows says so.
	switch _, err := t.tx.ExecContext(ctx, "ROLLBACK TO SAVEPOINT nacron"); {
	case err == nil:
		t.stayedOurs.Store(!t.guard.opaque.Load())
		return cmp.Or(f, ledger.AsFailure(errSwallowed)), nil
	case t.guard.endsUnseen.Load() && dialect.SQLState(err) != "":
		return partial(cmp.Or(f, ledger.AsFailure(errEndedUnder))), nil
	case f == nil:
		return ledger.AsFailure(errEndedUnder), nil
	}
	// The handler's error is likely a refused write, which by itself would puzzle.
	return ledger.Fail(f.Reason, fmt.Errorf("%w: %w", errEndedUnder, f.Err)), nil
}

// commit tells a COMMIT that the server refused, as for a deferred constraint, from one that is in doubt.
func (t *transaction) commit(ctx context.Context) (*ledger.Failure, error) {
	err := t.tx.Commit()
	t.guard.note(context.Background(), err)
	if dialect.SQLState(err) != "" && t.conn.PingContext(ctx) == nil {
		return ledger.AsFailure(fmt.Errorf("the database refused the COMMIT: %w", err)), nil
	}
	return nil, err
}

func partial(f *ledger.Failure) *ledger.Failure {
	if f.Reason == protocol.ReasonPartial {
		return f
	}
	return ledger.Fail(protocol.ReasonPartial, fmt.Errorf("part of the work may be committed, so it is not retried: %w", f.Err))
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
	if t.db.Dialect.OneWriter {
		rollBack()
		_, _ = t.conn.ExecContext(context.Background(), "ROLLBACK") // a COMMIT that failed leaves it open
		_ = t.conn.Close()
		return
	}
	go func() { // this blocks for as long as the network does
		if t.tx != nil { // when this runs out of time the driver closes the socket, which frees its place in the pool
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			_, _ = t.tx.ExecContext(ctx, "ROLLBACK")
		}
		rollBack()
		dialect.Discard(t.conn)
	}()
	t.runner.evict(t.lock)
}
