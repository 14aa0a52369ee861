package handlertx

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/base/dbfault"
	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/sqlstore/dialect"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/pkg/protocol"
)

// endTimeout bounds the statements that end a transaction, since a COMMIT takes no context.
const endTimeout = 10 * time.Second

// transaction is a handler's transaction, on a connection that is its own until it ends.
//
// The server can end a transaction under the handler: a deadlock rolls it back, DDL commits it. A savepoint that is
// missing at the end shows that, and the dialect keeps the statements that followed from committing one by one.
type transaction struct {
	runner *Runner
	db     *tables.DB
	session
	guard *guard
	// link ends if the transaction is found not to be on the primary.
	link  context.Context
	sever context.CancelCauseFunc

	// spare: its session is to wait for another attempt, and chained: in the transaction that its commit has begun.
	spare, chained bool

	witnesses witnesses
	// undone: it was rolled back from its savepoint on, and the server has not said that anything stayed.
	undone atomic.Bool
	// stayedOurs: it ended as the one that was begun, after only statements that leave it as it is.
	stayedOurs atomic.Bool
}

// job is what a transaction does: work, under a time limit that starts once the transaction is open, and then seal.
type job struct {
	limit func(context.Context) (context.Context, context.CancelFunc)
	work  func(context.Context, *gorm.DB) error
	seal  func(context.Context, *sql.Tx) error
	// last: the attempt has no transaction after it, which would need the named lock that a spare session still
	// holds. Otherwise its seal takes the place of its witness.
	last bool
}

// transact returns nil if the job committed. After any other result the transaction has ended, and holds no lock.
func (a *attempt) transact(ctx context.Context, j job) *ledger.Failure {
	t := &transaction{runner: a.runner, db: a.db, session: session{lock: dialect.LockName(&a.Row)}, witnesses: witnesses{attempt: a}}
	outside := &outsideWrites{witnesses: &t.witnesses}
	if j.last { // what a handler does beside its steps is known to be repeated
		ctx = outside.watch(ctx)
	}
	t.link, t.sever = context.WithCancelCause(context.Background())
	t.runner.open.Store(t, nil)
	f := t.run(ctx, j)
	t.runner.open.Delete(t)
	return t.witnesses.judge(outside.judge(t.spareRetry(f)), t.undone.Load())
}

// spareRetry does so if the transaction has failed because the primary moves, whatever the handler made of the error.
func (t *transaction) spareRetry(f *ledger.Failure) *ledger.Failure {
	if f == nil {
		return nil
	}
	if t.guard != nil && f.Excusable() && !dbfault.IsReadOnly(f) {
		if met := t.guard.readOnly.Load(); met != nil {
			f = ledger.Fail(f.Reason, fmt.Errorf("%w, after %w", f.Err, *met))
		}
	}
	// A refusal on this very connection needs no second opinion, unless the handler may have brought it about.
	if t.guard == nil && dbfault.IsReadOnly(f) || t.guard != nil && t.guard.readOnly.Load() != nil && t.stayedOurs.Load() {
		t.runner.self.Health.NoteReadOnly()
	}
	return t.runner.writer.SpareRetry(f)
}

func (t *transaction) run(ctx context.Context, j job) *ledger.Failure {
	release, err := t.db.TakeTurn(ctx)
	if err != nil {
		return ledger.AsFailure(err)
	}
	defer release()
	// database/sql ties a transaction to the context that began it. This one ends only if beginning takes too long.
	life, abandon := context.WithCancel(context.Background())
	handedOn := false
	defer func() {
		if !handedOn {
			abandon()
			t.abandon()
		}
	}()
	begun := context.AfterFunc(t.link, abandon)
	slow := time.AfterFunc(endTimeout, abandon)
	if err := t.begin(life, abandon); !slow.Stop() || !begun() || err != nil {
		t.abort()
		return ledger.Fail(protocol.ReasonInterrupted, fmt.Errorf("could not begin a transaction: %w", errors.Join(err, life.Err())))
	}

	ctx, unlink := tables.AlsoUntil(ctx, t.link)
	defer unlink()
	ctx, cancel := j.limit(ctx)
	defer cancel()
	t.guard = &guard{tx: t.tx, statements: t.statements, ctx: ctx, dialect: t.db.Dialect, lock: t.lock, witnesses: &t.witnesses, myisam: &t.runner.myisam, armed: t.db.Dialect.Arming == nil}
	f := ledger.AsFailure(ledger.Supervise(ctx, func() error { return j.work(ctx, t.guard.gorm(t.db.Host)) }))
	if ctx.Err() != nil {
		f = ledger.AsFailure(context.Cause(ctx))
	} else {
		var clean bool
		if f, clean, handedOn = t.end(f, j); clean {
			return f
		}
	}
	cancel()
	t.abort()
	return f
}

// begin takes a context and its cancel, which the session keeps unless its transaction has begun already.
func (t *transaction) begin(ctx context.Context, abandon context.CancelFunc) (err error) {
	if err = t.runner.sessions.hold(ctx, &t.session); err == nil && t.tx != nil {
		return nil
	}
	if t.abandon = abandon; err != nil {
		return err
	}
	if t.runner.sessions.prepares {
		t.statements = statements{}
	}
	if t.tx, err = t.conn.BeginTx(ctx, nil); err != nil {
		return err
	}
	for _, statement := range t.db.Dialect.Opening {
		if _, err = t.tx.ExecContext(ctx, dialect.WithLock(statement, t.lock)); err != nil {
			return err
		}
	}
	return nil
}

var (
	errEndSilent  = ledger.Fail(protocol.ReasonLost, errors.New("the database did not answer at the end of the transaction"))
	errEndedUnder = errors.New("the transaction ended under the handler, which went on: a COMMIT or ROLLBACK does that, and on MySQL also DDL or a deadlock")
	errSwallowed  = errors.New("a statement failed, which aborts the transaction, and the handler went on: " +
		"put a statement that may fail in tx.Transaction")
)

// end commits or rolls back after the handler has returned with f. If clean is false the connection failed, and
// the caller must abort. handedOn says that the session's next transaction has begun, and is not the caller's to end.
func (t *transaction) end(f *ledger.Failure, j job) (result *ledger.Failure, clean, handedOn bool) {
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
		if t.spare {
			return nil
		}
		return t.runner.sessions.restore(ctx, t.session)
	})
	select {
	case v := <-verdict:
		// A session is handed on only here, where it is known that no abort follows. That would roll back the next
		// handler's transaction under it.
		if err != nil {
			t.abort()
			return v, true, false
		}
		if t.spare {
			t.handOn()
		}
		return v, true, t.chained
	default:
		return t.whyCutOff(f, err), false, false
	}
}

func (t *transaction) handOn() {
	s := t.session
	if s.armed = t.guard.armed; !t.chained {
		s.tx, s.abandon, s.statements = nil, nil, nil
	}
	t.runner.sessions.keep(s)
}

// whyCutOff returns the failure of a transaction whose end failed with err, after its handler had returned with f.
func (t *transaction) whyCutOff(f *ledger.Failure, err error) *ledger.Failure {
	// A handler that gives up on a statement makes the driver close the connection. That is its failure, not a loss.
	switch {
	case f != nil && (f.Reason != protocol.ReasonError || t.guard.gaveUp.Load() || errors.Is(f, context.DeadlineExceeded)):
		return f
	case t.guard.gaveUp.Load():
		return ledger.AsFailure(errors.New("the handler went on after a statement's context had ended the transaction"))
	case t.link.Err() != nil:
		return ledger.AsFailure(context.Cause(t.link))
	case f != nil:
		err = f.Err
	}
	if dialect.SQLState(err) == dialect.TransactionTimedOut {
		return ledger.Fail(protocol.ReasonTimeout, fmt.Errorf("timeout: the handler took longer than PostgreSQL's transaction_timeout: %w", err))
	}
	return ledger.Fail(protocol.ReasonLost, fmt.Errorf("lost the database connection: %w", err))
}

// commitOrRollBack returns why it did not commit, or an error if the connection failed.
func (t *transaction) commitOrRollBack(ctx context.Context, f *ledger.Failure, j job) (*ledger.Failure, error) {
	if f == nil && t.guard.meddled.Load() {
		f = ledger.AsFailure(errNotYours)
	}
	// A deferred check may wait for a caller's row. At the COMMIT it would do so with the timer's row locked, and deadlock.
	var check string
	if f == nil && t.witnesses.attempt.firing != nil {
		check = t.db.Dialect.CheckDeferred
	}
	err := t.guard.intact(ctx, check)
	if check != "" && dialect.IsOfTheData(err) {
		f, err = ledger.AsFailure(fmt.Errorf("a deferred constraint has refused the work: %w", err)), nil
	}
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
			return t.commit(ctx, j)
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
func (t *transaction) commit(ctx context.Context, j job) (_ *ledger.Failure, err error) {
	t.spare = j.last && !t.guard.opaque.Load() && t.runner.sessions.wantSpare() // a SET of the handler's must meet the pool's own reset
	// After Arming the next attempt turns autocommit on again, which would end a transaction that had begun.
	if t.chained = t.spare && t.runner.sessions.chains && (!t.guard.armed || t.db.Dialect.Arming == nil); t.chained {
		_, err = t.tx.ExecContext(ctx, t.db.Dialect.Chain)
	} else {
		err = t.tx.Commit()
	}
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
	if t.db.Dialect.OneWriter {
		if t.tx != nil {
			_ = t.tx.Rollback()
		}
		_, _ = t.conn.ExecContext(context.Background(), "ROLLBACK") // a COMMIT that failed leaves it open
		_ = t.conn.Close()
		return
	}
	go func() { // this blocks for as long as the network does
		if t.tx != nil {
			endOrClose(t.tx)
		}
		dialect.Discard(t.conn)
	}()
	t.runner.evict(t.lock)
}
