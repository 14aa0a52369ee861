package handlertx

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/dialect"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/pkg/protocol"
)

var (
	errNoTransaction = errors.New("it needs a transaction on the ledger's database: call it inside db.Transaction, or with a handler's tx")
	errOwnKeyOutside = errors.New("this handler is firing that timer, so a change through another connection would undo its own work " +
		"each time: pass the handler's tx")
)

// firing is the timers that one transaction fires.
type firing struct {
	db      *tables.DB
	members []*ledger.Attempt

	mu sync.Mutex
	// staged has those of their keys that the handler has set again.
	staged map[string]bool
}

type firingKey struct{}

// TransactTimers runs work in one transaction, which is sealed with the outcomes of all the attempts. They are at timers
// of one task, and the first gives the transaction its named lock.
func (r *Runner) TransactTimers(ctx context.Context, members []*ledger.Attempt, work func(context.Context, *gorm.DB) error) *ledger.Failure {
	f := &firing{db: r.db, members: members}
	a := &attempt{Attempt: members[0], runner: r, db: r.db, firing: f}
	failure := a.transact(context.WithValue(ctx, firingKey{}, f), job{limit: a.limit, work: work, seal: f.seal, last: true})
	if keys := f.stagedKeys(); len(keys) > 0 && failure != nil && failure.Reason == protocol.ReasonPartial {
		_ = r.writer.Call(context.Background(), func(ctx context.Context, q tables.Querier) error { // or a pruner does
			return f.staging(q).Delete(ctx, keys...)
		})
	}
	return failure
}

// has is false for a nil firing.
func (f *firing) has(env, taskID, key string) bool {
	return f != nil && f.db.Env == env && f.members[0].Trigger.TaskID == taskID &&
		slices.ContainsFunc(f.members, func(a *ledger.Attempt) bool { return a.Timer.Key == key })
}

func (f *firing) rows(q tables.Querier) tables.TimerRows {
	return f.db.TimersOf(q, f.members[0].Trigger.TaskID)
}

func (f *firing) staging(q tables.Querier) tables.TimerRows {
	return f.rows(q).Staged(f.members[0].Row.Part)
}

func (f *firing) stagedKeys() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Sorted(maps.Keys(f.staged))
}

// stage keeps the next timer of one of the firing's keys aside. Locking the key's own row now, and not last, could make
// a caller a deadlock's victim. It is a row and no variable so that a savepoint of the handler's can undo it.
func (f *firing) stage(ctx context.Context, q tables.Querier, t *rules.Timer) error {
	f.mu.Lock()
	if f.staged == nil {
		f.staged = map[string]bool{}
	}
	f.staged[t.Key] = true
	f.mu.Unlock()
	return f.staging(q).Set(ctx, t)
}

// unstage removes the staged timers that are still there, and returns them.
func (f *firing) unstage(ctx context.Context, q tables.Querier, keys ...string) ([]*rules.Timer, error) {
	rows, err := f.staging(q).Read(ctx, keys...)
	if err != nil {
		return nil, err
	}
	keys = nil
	for _, t := range rows {
		keys = append(keys, t.Key)
	}
	return rows, f.staging(q).Delete(ctx, keys...)
}

func (f *firing) seal(ctx context.Context, tx *sql.Tx) error {
	next, err := f.unstage(ctx, tx, f.stagedKeys()...)
	if err != nil {
		return err
	}
	keys, outcomes := make([]string, len(f.members)), make([]*rules.Outcome, len(f.members))
	for i, a := range f.members {
		keys[i], outcomes[i] = a.Timer.Key, success(a)
	}
	switch missed, err := f.rows(tx).Seal(ctx, keys, outcomes); {
	case len(missed) > 0 || dialect.IsSnapshotConflict(err):
		return ledger.Fail(protocol.ReasonInterrupted, &ledger.TimersMissed{Keys: missed, Err: err})
	case err != nil:
		return err
	}
	for _, t := range next {
		if err := f.rows(tx).Set(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

// SetTimer sets a timer in the caller's transaction. See [tables.TimerRows.Set].
func (r *Runner) SetTimer(tx *gorm.DB, taskID string, t *rules.Timer) error {
	ctx, q, own, err := r.join(tx, taskID, t.Key)
	switch {
	case err != nil:
		return err
	case own != nil:
		return own.stage(ctx, q, t)
	}
	return r.db.TimersOf(q, taskID).Set(ctx, t)
}

// UnsetTimer cancels a timer in the caller's transaction. A handler cannot cancel its own run, only the next timer
// that it has set.
func (r *Runner) UnsetTimer(tx *gorm.DB, taskID, key string) (bool, error) {
	ctx, q, own, err := r.join(tx, taskID, key)
	switch {
	case err != nil:
		return false, err
	case own != nil:
		next, err := own.unstage(ctx, q, key)
		return err == nil && len(next) > 0, err
	}
	return r.db.TimersOf(q, taskID).Unset(ctx, key)
}

// join returns the way into the caller's transaction, and its firing if it is the one that fires this very timer.
func (r *Runner) join(tx *gorm.DB, taskID, key string) (ctx context.Context, q tables.Querier, own *firing, err error) {
	if tx == nil || tx.Statement == nil || tx.Config == nil || tx.DryRun || tx.Name() != r.db.Host.Name() {
		return nil, nil, nil, errNoTransaction
	}
	if tx.Error != nil {
		return nil, nil, nil, fmt.Errorf("the transaction has an error already: %w", tx.Error)
	}
	ctx = tx.Statement.Context
	if g := guardOf(tx); g != nil {
		if f := g.witnesses.attempt.firing; f.has(r.db.Env, taskID, key) {
			own = f
		}
		return ctx, g, own, nil
	}
	if q = transactionOf(tx.Statement.ConnPool); q == nil {
		return nil, nil, nil, errNoTransaction
	}
	if f, _ := ctx.Value(firingKey{}).(*firing); f.has(r.db.Env, taskID, key) && f.members[0].Ctx.Err() == nil {
		return nil, nil, nil, errOwnKeyOutside
	}
	if outside, watched := ctx.Value(outsideKey{}).(*outsideWrites); watched {
		err = outside.admit(ctx, "a change to a timer")
	}
	return ctx, q, nil, err
}

// transactionOf returns nil for a pool. It goes under gorm's cache of statements, and under a plugin's wrapper such as
// that of gorm.io/sharding, which embeds the pool and has a Commit whether or not that is a transaction.
func transactionOf(pool gorm.ConnPool) tables.Querier {
	if prepared, ok := pool.(*gorm.PreparedStmtTX); ok {
		return transactionOf(prepared.Tx)
	}
	value := reflect.Indirect(reflect.ValueOf(pool))
	if _, commits := pool.(gorm.TxCommitter); !commits || !value.IsValid() {
		return nil
	}
	if value.Kind() == reflect.Struct {
		if field := value.FieldByName("ConnPool"); field.IsValid() && field.CanInterface() {
			if inner, ok := field.Interface().(gorm.ConnPool); ok {
				return transactionOf(inner)
			}
		}
	}
	return pool
}
