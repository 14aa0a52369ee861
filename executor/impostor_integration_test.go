//go:build integration

package executor_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	gormmysql "gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/pkg/protocol"
)

// impostor stands for servers and proxies that cannot be installed. It is a driver that misleads the real one.
type impostor struct {
	real driver.Driver
	dsn  string
	// rewrite changes each statement.
	rewrite func(string) string
	// replica, once set, answers each SELECT that is outside a transaction and locks nothing.
	replica atomic.Pointer[string]
	// shares has connections return their session after each statement or transaction.
	shares bool

	mu   sync.Mutex
	idle []driver.Conn
}

func (d *database) behind(t *testing.T, i *impostor) func(*executor.Config) {
	i.real, i.dsn = must(d.observer.DB()).Driver(), d.with(d.either("interpolateParams=true", "default_query_exec_mode=exec"))
	pool := sql.OpenDB(i)
	t.Cleanup(func() {
		_ = pool.Close()
		for _, session := range i.idle {
			_ = session.Close()
		}
	})
	dialector := gormmysql.New(gormmysql.Config{Conn: pool})
	if d.isPostgres() {
		dialector = postgres.New(postgres.Config{Conn: pool})
	}
	return using(must(gorm.Open(dialector, &gorm.Config{Logger: logger.Discard})))
}

func (i *impostor) Driver() driver.Driver { return i.real }

func (i *impostor) Connect(context.Context) (driver.Conn, error) {
	return &impostorConn{impostor: i}, nil
}

type impostorConn struct {
	*impostor
	session, onReplica driver.Conn
	tx                 driver.Tx
	begun              bool
}

func (c *impostorConn) take() driver.Conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := len(c.idle) - 1; c.session == nil && last >= 0 {
		c.session, c.idle = c.idle[last], c.idle[:last]
	} else if c.session == nil {
		c.session = must(c.real.Open(c.dsn))
	}
	return c.session
}

func (c *impostorConn) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shares && !c.begun {
		c.session, c.idle = nil, append(c.idle, c.session)
	}
}

func (c *impostorConn) text(query string) string {
	if c.rewrite == nil {
		return query
	}
	return c.rewrite(query)
}

func (c *impostorConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	defer c.release()
	c.begun = strings.HasPrefix(query, "BEGIN") || c.begun && query != "COMMIT" && query != "ROLLBACK"
	return c.take().(driver.ExecerContext).ExecContext(ctx, c.text(query), args)
}

func (c *impostorConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if dsn := c.replica.Load(); dsn != nil && !c.begun && strings.Contains(query, "nacron_") && !strings.Contains(query, "FOR UPDATE") {
		if c.onReplica == nil {
			conn, err := c.real.Open(*dsn)
			if err != nil { // at a test's end the replica is dropped first, while the executor still reads
				return nil, err
			}
			c.onReplica = conn
		}
		return c.onReplica.(driver.QueryerContext).QueryContext(ctx, query, args)
	}
	defer c.release()
	return c.take().(driver.QueryerContext).QueryContext(ctx, c.text(query), args)
}

func (c *impostorConn) BeginTx(ctx context.Context, options driver.TxOptions) (_ driver.Tx, err error) {
	c.tx, err = c.take().(driver.ConnBeginTx).BeginTx(ctx, options)
	c.begun = err == nil
	return c, err
}

func (c *impostorConn) end(err error) error {
	c.begun = false
	c.release()
	return err
}

func (c *impostorConn) Commit() error                       { return c.end(c.tx.Commit()) }
func (c *impostorConn) Rollback() error                     { return c.end(c.tx.Rollback()) }
func (c *impostorConn) Begin() (driver.Tx, error)           { return nil, errors.ErrUnsupported }
func (c *impostorConn) Prepare(string) (driver.Stmt, error) { return nil, errors.ErrUnsupported }

func (c *impostorConn) Close() error {
	for _, session := range []driver.Conn{c.session, c.onReplica} {
		if session != nil {
			_ = session.Close()
		}
	}
	return nil
}

// staleReplica returns the DSN of a database that has the tables, and never gets a row.
func (d *database) staleReplica(t *testing.T) *string {
	replica := newDatabase(t, d.engine, d.create(t))
	replica.exec(t, replica.statements()...)
	return new(replica.with(d.either("interpolateParams=true", "default_query_exec_mode=exec")))
}

func TestADatabaseThatOnlyPretendsIsRefusedByName(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		takesLock := regexp.MustCompile(`GET_LOCK|pg_advisory_xact_lock_shared`)
		splitter := &impostor{}
		splitter.replica.Store(d.staleReplica(t))
		cases := map[string]*impostor{
			"SKIP LOCKED to lock rows": {rewrite: strings.NewReplacer(" FOR UPDATE SKIP LOCKED", "").Replace},
			"named locks that other connections can see": {rewrite: func(query string) string {
				return takesLock.ReplaceAllString(query, d.either("CONCAT", "ABS"))
			}},
			"every read to reach the primary": splitter,
		}
		if !d.isPostgres() {
			cases["a session of its own for each connection"] = &impostor{shares: true}
		}
		d.exec(t, d.statements()...)
		for property, i := range cases {
			_, err := executor.New(d.config(t, d.behind(t, i)))
			wantText(t, err, "the ledger needs", property)
			wantEqual(t, "rows left by the proof", d.column(t, "SELECT env FROM nacron_task"), nil)
			for _, session := range i.idle {
				rows, freed := must(session.(driver.QueryerContext).QueryContext(t.Context(), "SELECT RELEASE_ALL_LOCKS() > 0 OR @nacron IS NOT NULL", nil)), []driver.Value{nil}
				must(0, errors.Join(rows.Next(freed), rows.Close()))
				wantEqual(t, "something is left on a shared session", must(driver.Bool.ConvertValue(freed[0])), driver.Value(false))
			}
		}
		wantAnswer(t, d.start(t, d.behind(t, &impostor{})).send(t, newRun("pay")), "success succeeded")
	})
}

// A proxy may have had no replica to send reads to when the executor started.
func TestStepsAndWitnessesAreNeverReadFromAReplica(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		splitter := &impostor{}
		s := d.start(t, d.behind(t, splitter))
		splitter.replica.Store(d.staleReplica(t))
		wantPartial(t, d, s, "COMMIT", ignoring("COMMIT"))

		var calls atomic.Int32
		run := s.handleWithoutTx(func(ctx context.Context, run executor.Run) error {
			err := run.Step(ctx, "only", func(tx *gorm.DB) error { calls.Add(1); return pay(tx, run, "paid") })
			if run.Attempt == 1 {
				return errDeclined
			}
			return err
		})
		run.RetryCount = 1
		wantAnswer(t, s.follow(t, run), "success succeeded")
		wantEqual(t, "calls of the step", calls.Load(), 1)

		// The first attempt's witness is as a crash leaves it.
		run = s.handle(func(context.Context, executor.Run, *gorm.DB) error { return errDeclined })
		run.RetryCount = 1
		wantAnswer(t, s.send(t, run), "failure error")
		d.exec(t, "INSERT INTO nacron_step SELECT env, trigger_time, task_id, part, shard, 'witness:ABCDEFGHIJKLMNOPQRSTUVWXYZ', 1, 1 "+
			"FROM nacron_attempt WHERE batch_id = '"+run.BatchID+"'")
		wantAnswer(t, s.send(t, run), "failure failed partial")
	})
}

func TestEvictionEndsWhenNamedLocksStopWorking(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		var broken atomic.Bool
		s := d.start(t, d.behind(t, &impostor{rewrite: func(query string) string {
			if broken.Load() {
				return strings.NewReplacer("IS_USED_LOCK", "absent", "pg_locks", "absent").Replace(query)
			}
			return query
		}}))
		broken.Store(true)
		run := s.handle(func(context.Context, executor.Run, *gorm.DB) error { return errDeclined })
		wantEqual(t, "outcome", s.follow(t, run).Outcome, protocol.Failed)
	})
}

func TestAWriteAfterAnUnseenEndIsNotRepeatedOnPostgres(t *testing.T) {
	onPostgres(t, func(t *testing.T, d *database) {
		s := d.start(t)
		run := s.handle(func(ctx context.Context, run executor.Run, tx *gorm.DB) error {
			write := must(tx.Statement.ConnPool.PrepareContext(ctx, "INSERT INTO payments VALUES ($1, 'stray')"))
			must(must(tx.Statement.ConnPool.PrepareContext(ctx, "ROLLBACK")).Exec())
			must(write.Exec(run.BatchID))
			return errDeclined
		})
		run.RetryCount = 1
		wantAnswer(t, s.follow(t, run), "failure failed partial")
		d.wantPayments(t, run, "stray")
	})
}
