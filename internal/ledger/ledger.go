// Package ledger owns an executor's tables: it keeps the rules of package rules in a SQL database, and runs a
// handler's transaction so that it commits together with the run's outcome or not at all.
//
// It imports gorm but no database driver. Its own statements go past gorm, so that no plugin of the host rewrites
// them or sends them to a replica.
package ledger

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/base/dbfault"
	"github.com/nacron/nacron/internal/ledger/budget"
)

// Config says which ledger to open, and as whom.
type Config struct {
	DB  *gorm.DB
	Env string
	// Instance is the address by which people know this process.
	Instance  string
	Retention time.Duration
	Logger    *slog.Logger
	// Budget is nil where the program owns the pool, as a bridge does.
	Budget *budget.Budget
	// Lease is set by tests alone.
	Lease time.Duration
}

// Ledger is one executor's view of the tables. It takes writes while [Ledger.Run] runs.
type Ledger struct {
	Config
	Faults
	dialect dialect
	pool    *sql.DB
	myisam  myisamTables
	// home is the schema of the tables and a dot, where a handler could otherwise point their names elsewhere.
	home string
	// id is new at each start, so that a restarted process does not inherit its predecessor's attempts.
	id string

	requests chan *request
	stopped  chan struct{}
	// turn queues this process's writers on a database that has only one. Its own busy wait is unfair.
	turn chan struct{}
	// liveLog is held while the log of an attempt that has not ended is saved.
	liveLog chan struct{}
	// grace is the current book.Moment.Grace.
	grace atomic.Int64
	// ownHorizon is how far the tasks with this executor's retention are pruned, if they are pruned apart.
	ownHorizon atomic.Int64
	// attempts holds each *Attempt under way here.
	attempts sync.Map
	atWork   AtWork
	// transactions holds each *transaction of those attempts.
	transactions sync.Map
	failover     failover
	// load counts the claims and attempts under way. Where there are several, more are likely to follow.
	load   atomic.Int32
	spares spares
}

// Open creates or upgrades the tables, and proves that they can keep the promise.
func Open(ctx context.Context, cfg Config) (*Ledger, error) {
	d, known := dialects[cfg.DB.Name()]
	if !known {
		return nil, fmt.Errorf("the ledger needs MySQL, MariaDB, PostgreSQL or SQLite, and this database is %q", cfg.DB.Name())
	}
	pool, err := cfg.DB.DB()
	if err != nil {
		return nil, fmt.Errorf("the ledger needs a connection pool: %w", err)
	}
	if cfg.Lease == 0 {
		cfg.Lease = defaultLease
	}
	l := &Ledger{Config: cfg, dialect: d, pool: pool, id: rand.Text(),
		requests: make(chan *request), stopped: make(chan struct{}), turn: make(chan struct{}, 1), liveLog: make(chan struct{}, 1)}
	if budget.PoolSize(pool) <= budget.Reserved && !d.oneWriter {
		return nil, fmt.Errorf("the connection pool is too small: the ledger keeps %d connections and each handler "+
			"needs one, so call SetMaxOpenConns with %d or more", budget.Reserved, budget.Reserved+1)
	}
	if err := pool.PingContext(ctx); err != nil {
		return nil, fmt.Errorf("the database does not answer: %w", err)
	}
	for _, prepare := range []func(context.Context) error{l.checkSettings, l.ensureSchema, l.checkShared, l.findHome, l.checkRights, l.prove, l.proveLocks, l.ensureEnv} {
		if err := prepare(ctx); err != nil {
			return nil, explain(err)
		}
	}
	l.listMyISAM(ctx, pool)
	return l, l.plugIn()
}

// explain names the cause of an error at the start that any statement may have met.
func explain(err error) error {
	switch fault := nameFault(err); {
	case fault != nil:
		return fault
	case IsReadOnly(err):
		return dbfault.ReadOnly.Explain(err)
	case sqlState(err) == "42P05" || sqlState(err) == "26000":
		return fmt.Errorf("a pooler such as PgBouncer does not keep the driver's prepared statements: add "+
			"default_query_exec_mode=exec to the DSN, or set the pooler's max_prepared_statements: %w", err)
	}
	return err
}

// checkSettings refuses a database or a pool that is set up in a way that the ledger cannot work with.
func (l *Ledger) checkSettings(ctx context.Context) error {
	if l.dialect.requirement == "" {
		return nil
	}
	var met bool
	if err := l.oneRow(ctx, l.pool, l.dialect.requirement)(&met); err != nil || met {
		return err
	}
	return errors.New(l.dialect.unmet)
}

// checkShared refuses an SQLite database of which each connection has a copy of its own.
func (l *Ledger) checkShared(ctx context.Context) error {
	if !l.dialect.oneWriter || l.pool.Stats().MaxOpenConnections == 1 {
		return nil
	}
	first, err := l.pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer first.Close()
	for _, q := range []querier{first, l.pool} {
		if _, _, err := l.readSchema(ctx, q); err != nil {
			return fmt.Errorf("each connection sees another database, as when SQLite is in memory: use a file, or call SetMaxOpenConns(1): %w", err)
		}
	}
	return nil
}

// Peers counts the other executors that hold a lease, in any environment.
func (l *Ledger) Peers(ctx context.Context, conn *sql.Conn) (n int, err error) {
	// A bridge's hand-overs have a lease that never ends, and use no connection.
	query := "SELECT COUNT(*) FROM nacron_executor WHERE executor_id NOT IN (?, ?) AND lease_until > " + l.dialect.now
	err = l.oneRow(ctx, conn, query, l.id, handedOver)(&n)
	return n, err
}

// Run takes writes, renews the lease and prunes until ctx ends, and then gives the lease up.
func (l *Ledger) Run(ctx context.Context) {
	var upkeep sync.WaitGroup
	upkeep.Go(func() { l.keepPruning(ctx) })
	upkeep.Go(func() { l.keepListingMyISAM(ctx) })
	(&writer{Ledger: l}).run(ctx)
	close(l.stopped)
	upkeep.Wait()
}

// takeTurn waits until this process has no other writer, where that matters.
func (l *Ledger) takeTurn(ctx context.Context) (release func(), err error) {
	if !l.dialect.oneWriter {
		return func() {}, nil
	}
	select {
	case l.turn <- struct{}{}:
		return func() { <-l.turn }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// execChore is exec in its turn among the chores.
func (l *Ledger) execChore(ctx context.Context, query string, args ...any) (int64, error) {
	leave, err := l.Budget.Enter(ctx, budget.Chores)
	if err != nil {
		return 0, err
	}
	defer leave()
	return l.exec(ctx, query, args...)
}

// exec runs one statement that needs no task's lock, and returns how many rows it changed.
func (l *Ledger) exec(ctx context.Context, query string, args ...any) (int64, error) {
	release, err := l.takeTurn(ctx)
	if err != nil {
		return 0, err
	}
	defer release()
	// Read committed takes no gap locks, which could hold up a claim.
	tx, err := l.pool.BeginTx(ctx, &sql.TxOptions{Isolation: l.dialect.isolation})
	if err != nil {
		return 0, err
	}
	defer tx.Rollback() //nolint:errcheck // a no-op after Commit
	result, err := tx.ExecContext(ctx, l.bind(query), l.encode(args)...)
	if err != nil {
		return 0, err
	}
	changed, err := result.RowsAffected()
	if err != nil {
		return 0, err
	}
	return changed, tx.Commit()
}
