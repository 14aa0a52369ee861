// Package handlertx owns a handler's transaction, which commits together with the run's outcome or not at all. It also
// notices when that promise is out of its hands, as after DDL, so that work which is partly committed is not retried.
//
// It imports gorm, but no driver. It knows package sqlstore only as a [Writer].
package handlertx

import (
	"context"
	"database/sql"
	"sync"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/pkg/protocol"
)

// Writer is the store's own connection, which is there when handlers have taken the rest of the pool.
type Writer interface {
	Call(context.Context, func(context.Context, tables.Querier) error) error
	SpareRetry(*ledger.Failure) *ledger.Failure
	// UntilMoved ends a read of the pool's as soon as its connection may lead to a server that will never answer.
	UntilMoved(context.Context) (context.Context, func())
}

// Runner has what the transactions of one executor share.
type Runner struct {
	db       *tables.DB
	self     *ledger.Process
	writer   Writer
	sessions sessions
	myisam   myisamTables
	// open holds each *transaction that has not ended.
	open sync.Map
}

// New adds a plugin to the host's gorm.DB.
func New(ctx context.Context, db *tables.DB, self *ledger.Process, w Writer) (*Runner, error) {
	r := &Runner{db: db, self: self, writer: w, sessions: sessions{db: db, load: &self.Load}, myisam: myisamTables{db: db}}
	r.myisam.list(ctx, db.Pool)
	r.sessions.chains = provesChain(ctx, db)
	r.sessions.prepares = r.sessions.chains && db.Dialect.Inline != nil && driverPrepares(ctx, db.Pool)
	return r, plugIn(db)
}

// For implements [ledger.Store.Transactions].
func (r *Runner) For(a *ledger.Attempt) ledger.Transactions {
	return &attempt{Attempt: a, runner: r, db: r.db}
}

// SeverUnseen ends the transactions whose locks the primary does not have, and which so are on another server.
func (r *Runner) SeverUnseen(ctx context.Context, primary tables.Querier, cause error) {
	var open []*transaction
	for t := range r.open.Range {
		open = append(open, t.(*transaction))
	}
	for _, t := range open {
		if held, err := r.db.IsHeld(ctx, primary, t.lock); err == nil && !held {
			t.sever(cause)
		}
	}
}

// evict ends one of this process's own connections and waits until the server has done with it. Closing the socket
// is not enough: the server goes on with the statement, and a COMMIT may still be on its way.
func (r *Runner) evict(lock string) { r.awaitEnd(lock, 250, true) }

// awaitEnd looks that many times, some 20 ms apart, for the lock to be free.
func (r *Runner) awaitEnd(lock string, polls int, kill bool) {
	const longestPause = 20 * time.Millisecond
	for n := range polls {
		var held bool
		err := r.self.Insist(func(ctx context.Context) error {
			return r.writer.Call(ctx, func(ctx context.Context, q tables.Querier) error {
				if kill {
					r.db.Kill(ctx, q, lock)
				}
				var err error
				if held, err = r.db.IsHeld(ctx, q, lock); err == nil {
					return nil
				}
				held = true // for all that is known. Only a database that is away is waited for without end
				return r.db.Send(ctx, q, "SELECT 1")
			})
		})
		if err != nil || !held {
			return
		}
		time.Sleep(min(time.Duration(n+1)*time.Millisecond, longestPause))
	}
}

// attempt implements [ledger.Transactions].
type attempt struct {
	*ledger.Attempt
	runner *Runner
	db     *tables.DB
	// firing is set for the transaction of one or more timers.
	firing *firing

	// stepping is held during a step, and guards the rest.
	stepping sync.Mutex
	partial  error
	// retried has the parts of the runs that its run retries. The first step reads it.
	retried []any
	// lastStep is the key of the last step that this attempt has committed.
	lastStep string
}

// Transact seals the work with the run's outcome. Whoever gives the run up inserts an outcome under the same unique key,
// so an attempt that was frozen and wakes cannot commit. That key carries the promise; the rest saves work and time.
func (a *attempt) Transact(work func(context.Context, *gorm.DB) error) *ledger.Failure {
	return a.transact(a.Ctx, job{limit: a.limit, work: work, last: true, seal: func(ctx context.Context, tx *sql.Tx) error {
		row := a.db.OutcomeRow(a.Trigger.TaskID, success(a.Attempt))
		return a.db.InsertNow(ctx, tx, "INSERT INTO nacron_batch", tables.OutcomeColumns, "", row[:len(row)-1])
	}})
}

func (a *attempt) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	return ledger.WithTimeout(ctx, a.Trigger)
}

// success is the outcome that an attempt commits, but for its time.
func success(a *ledger.Attempt) *rules.Outcome {
	return &rules.Outcome{Key: a.Row.Key, ShardTotal: a.Row.ShardTotal, BatchID: a.Row.BatchID, Through: a.Row.Time,
		Outcome: protocol.Succeeded, Attempt: a.Row.Number, Result: a.Result()}
}

// members are the attempts that share its transaction, itself included.
func (a *attempt) members() []*ledger.Attempt {
	if a.firing != nil {
		return a.firing.members
	}
	return []*ledger.Attempt{a.Attempt}
}
