// Package sqlstore keeps a ledger in the service's own SQL database. It owns the writer, which makes the ledger's
// changes under each task's row lock, the lease, pruning, and the proof at the start.
//
// It imports gorm but no database driver.
package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"
	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/history"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/budget"
	"github.com/nacron/nacron/internal/ledger/sqlstore/handlertx"
	"github.com/nacron/nacron/internal/ledger/sqlstore/sqlhistory"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/internal/wire"
)

// Store implements [ledger.Store].
type Store struct {
	*ledger.Process
	db       *tables.DB
	read     *tables.Reader
	writer   *writer
	handlers *handlertx.Runner
	// liveLog is held while the log of an attempt that has not ended is saved.
	liveLog *semaphore.Weighted
}

// Open creates or upgrades the tables, and proves that they can keep the promise. share is nil where the program owns
// the pool, as a bridge does.
func Open(ctx context.Context, host *gorm.DB, share *budget.Budget, cfg ledger.Config) (*Store, error) {
	db, err := tables.New(host, share, cfg.Env, cfg.Logger)
	if err != nil {
		return nil, err
	}
	if budget.PoolSize(db.Pool) <= budget.Reserved && !db.Dialect.OneWriter {
		return nil, fmt.Errorf("the connection pool is too small: the ledger keeps %d connections and each handler "+
			"needs one, so call SetMaxOpenConns with %d or more", budget.Reserved, budget.Reserved+1)
	}
	if err := db.Pool.PingContext(ctx); err != nil {
		return nil, fmt.Errorf("the database does not answer: %w", err)
	}
	s := &Store{Process: ledger.NewProcess(cfg), db: db, read: tables.NewReader(db), liveLog: semaphore.NewWeighted(1)}
	u := setup{db}
	for _, prepare := range []func(context.Context) error{u.checkSettings, u.ensureSchema, u.checkShared, db.FindHome, u.checkRights,
		u.prove, u.proveLocks, s.pruner().ensureEnv} {
		if err := prepare(ctx); err != nil {
			return nil, explain(err)
		}
	}
	s.writer = &writer{self: s.Process, db: db, read: s.read, requests: make(chan *request), failover: failover{db: db, health: &s.Health}}
	s.handlers, err = handlertx.New(ctx, db, s.Process, s.writer)
	s.writer.handlers, s.writer.dropSpares = s.handlers, s.handlers.DropSpares
	return s, err
}

// KeepLease implements [ledger.Store].
func (s *Store) KeepLease(ctx context.Context) {
	var upkeep sync.WaitGroup
	upkeep.Go(func() { s.handlers.KeepListingMyISAM(ctx) })
	s.writer.run(ctx)
	close(s.Stopped)
	s.handlers.Stop()
	upkeep.Wait()
}

// Write implements [ledger.Store].
func (s *Store) Write(ctx context.Context, op rules.Op) error {
	switch c, cancels := op.(*rules.Cancel); {
	case !cancels:
		return s.writer.write(ctx, op)
	case wire.KindOf(c.ID.Part) == wire.KindTimer:
		return s.cancelTimer(ctx, c)
	default:
		return s.cancel(ctx, c)
	}
}

func (s *Store) cancel(ctx context.Context, c *rules.Cancel) error {
	if s.db.Dialect.OneWriter { // the attempt may hold the lock that this write needs
		return s.StopAndCancel(c.ID, func() error { return s.writer.write(ctx, c) })
	}
	return s.writer.write(ctx, c)
}

// WriteClaim implements [ledger.Store]. The writer renews the lease first if that is due.
func (s *Store) WriteClaim(ctx context.Context, c *rules.Claim) (context.Context, error) {
	return nil, s.writer.write(ctx, c)
}

// Transactions implements [ledger.Store].
func (s *Store) Transactions(a *ledger.Attempt) ledger.Transactions { return s.handlers.For(a) }

// SpareRetry implements [ledger.Store].
func (s *Store) SpareRetry(f *ledger.Failure) *ledger.Failure { return s.writer.SpareRetry(f) }

// History implements [ledger.Store].
func (s *Store) History() history.Source { return sqlhistory.New(s.db, s.read) }

// Note implements [ledger.Store].
func (s *Store) Note(ctx context.Context, notes []wire.Note) error {
	return s.db.InsertNotes(ctx, s.Env, notes)
}

// SaveLog implements [ledger.Store].
func (s *Store) SaveLog(ctx context.Context, taskID string, a *rules.Attempt, text string, atWork bool) error {
	// An attempt that has ended still has its slot, and no longer its connection. One that is at work needs another.
	if atWork {
		if err := s.liveLog.Acquire(ctx, 1); err != nil {
			return err
		}
		defer s.liveLog.Release(1)
		leave, err := s.db.Budget.Enter(ctx, budget.Chores)
		if err != nil {
			return err
		}
		defer leave()
	}
	release, err := s.db.TakeTurn(ctx)
	if err != nil {
		return err
	}
	defer release()
	// With no transaction around it, an executor that freezes here holds no lock.
	return s.db.Insert(ctx, s.db.Pool, "INSERT INTO nacron_log ("+tables.LogColumns+")",
		s.db.Dialect.OnDuplicate(tables.RunColumns+", attempt", []string{"log"}), s.db.RunArgs(taskID, a.Key, a.Number, text))
}

// Peers counts the other executors that hold a lease, in any environment.
func (s *Store) Peers(ctx context.Context, conn *sql.Conn) (n int, err error) {
	// A bridge's hand-overs have a lease that never ends, and use no connection.
	query := "SELECT COUNT(*) FROM nacron_executor WHERE executor_id NOT IN (?, ?) AND lease_until > " + s.db.Dialect.Now
	err = s.db.OneRow(ctx, conn, query, s.ID, handedOver)(&n)
	return n, err
}
