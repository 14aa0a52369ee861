package handlertx

import (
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
	tx    *sql.Tx
	guard *guard
	// link ends if the transaction is found not to be on the primary.
	link  context.Context
	sever context.CancelCauseFunc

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
	return t.witnesses.judge(outside.judge(t.excuse(f)), t.undone.Load())
}

// excuse spares a retry if the transaction has failed because the primary moves, whatever the handler made of the error.
func (t *transaction) excuse(f *ledger.Failure) *ledger.Failure {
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
	return t.runner.writer.Excuse(f)
}

func (t *transaction) run(ctx context.Context, j job) *ledger.Failure {
	release, err := t.db.TakeTurn(ctx)
	if err != nil {
		return ledger.AsFailure(err)
	}
	defer release()
	// database/sql ties a transaction to the context that began it. This one ends only if beginning takes too long.
	life, abandon := context.WithCancel(context.Background())
	defer abandon()
	begun := context.AfterFunc(t.link, abandon)
	slow := time.AfterFunc(endTimeout, abandon)
	if err := t.begin(life); !slow.Stop() || !begun() || err != nil {
		t.abort()
		return ledger.Fail(protocol.ReasonInterrupted, fmt.Errorf("could not begin a transaction: %w", errors.Join(err, life.Err())))
	}

	ctx, unlink := tables.AlsoUntil(ctx, t.link)
	defer unlink()
	ctx, cancel := j.limit(ctx)
	defer cancel()
	t.guard = &guard{tx: t.tx, ctx: ctx, dialect: t.db.Dialect, lock: t.lock, witnesses: &t.witnesses, myisam: &t.runner.myisam, armed: t.db.Dialect.Arming == nil}
	f := ledger.AsFailure(ledger.Supervise(ctx, func() error { return j.work(ctx, t.guard.gorm(t.db.Host)) }))
	if ctx.Err() != nil {
		f = ledger.AsFailure(context.Cause(ctx))
	} else {
		var clean bool
		if f, clean = t.end(f, j); clean {
			return f
		}
	}
	cancel()
	t.abort()
	return f
}

func (t *transaction) begin(ctx context.Context) (err error) {
	if err = t.runner.sessions.hold(ctx, &t.session); err != nil {
		return err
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
