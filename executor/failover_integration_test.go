//go:build integration && unix

package executor_test

import (
	"context"
	"database/sql"
	"errors"
	"syscall"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/protocol"
)

func databaseOn(t *testing.T, server testservers.Database) *database {
	return newDatabase(t, engine{name: server.Name, create: server.Create, dial: server.Dialector, adminDSN: server.AdminDSN}, server.Create(t))
}

// warmPool has as many idle connections as a busy service keeps.
func (d *database) warmPool(t *testing.T, dsn string) *gorm.DB {
	db := d.openWith(t, dsn, gorm.Config{})
	pool := must(db.DB())
	pool.SetMaxIdleConns(30)
	var conns []*sql.Conn
	for range 30 {
		conns = append(conns, must(pool.Conn(t.Context())))
	}
	for _, conn := range conns {
		_ = conn.Close()
	}
	return db
}

// caughtRuns starts a run for each statement that can meet a server which has turned read-only. All stand at the gate.
func caughtRuns(t *testing.T, s *service, g *gate, openTransactions bool) map[string]protocol.Trigger {
	runs := map[string]protocol.Trigger{
		"a step": s.handleWithoutTx(func(ctx context.Context, run executor.Run) error {
			must(0, g.pass(ctx))
			return run.Step(ctx, "only", func(tx *gorm.DB) error { return pay(tx, run, "paid") })
		}),
		"a write without a transaction": s.handleWithoutTx(func(ctx context.Context, run executor.Run) error {
			must(0, g.pass(ctx))
			return pay(s.db, run, "paid")
		}),
	}
	if openTransactions {
		for name, report := range map[string]func(error) error{
			"the handler's write": func(err error) error { return err },
			"one that it hides":   func(error) error { return errDeclined },
			"one that it ignores": func(error) error { return nil },
			"one that it panics":  func(err error) error { panic(err) },
		} {
			runs[name] = s.handle(func(ctx context.Context, run executor.Run, tx *gorm.DB) error {
				if err := errors.Join(g.pass(ctx), pay(tx, run, "paid")); err != nil {
					return report(err)
				}
				return nil
			})
		}
		runs["the outcome"] = s.handle(func(ctx context.Context, run executor.Run, tx *gorm.DB) error {
			return errors.Join(pay(tx, run, "paid"), g.pass(ctx))
		})
	}
	for _, run := range runs {
		s.sendAsync(t, run)
		g.awaitArrival(t)
	}
	return runs
}

func (d *database) wantPaidWithoutARetry(t *testing.T, s *service, runs map[string]protocol.Trigger) {
	t.Helper()
	for name, run := range runs {
		t.Run(name, func(t *testing.T) {
			wantEqual(t, "outcome", s.follow(t, run).Outcome, protocol.Succeeded)
			d.wantPayments(t, run, "paid")
			wantEqual(t, "failures", d.column(t, "SELECT DISTINCT failure FROM nacron_attempt WHERE batch_id = ? AND failure <> ''", run.BatchID), []string{"interrupted"})
		})
	}
}

// holdReadOnly keeps the server read-only until the caught runs have met that, and a new one has been put off.
func holdReadOnly(t *testing.T, s *service, g *gate) (fresh protocol.Trigger) {
	g.open()
	fresh = newRun("pay")
	wantAnswer(t, s.send(t, fresh), "busy database")
	time.Sleep(time.Second)
	return fresh
}

func TestASwitchoverAndThenAFrozenPrimaryOnMySQL(t *testing.T) {
	t.Parallel()
	pair := testservers.StartMySQLPair(t)
	d, g := databaseOn(t, pair.Database), newGate(t)
	must(d.observer.DB()).SetMaxIdleConns(0)
	s := d.start(t, using(d.warmPool(t, d.dsn)))
	runs := caughtRuns(t, s, g, true)

	pair.Demote()
	fresh := holdReadOnly(t, s, g)
	pair.Promote()
	d.wantPaidWithoutARetry(t, s, runs)
	wantEqual(t, "outcome", s.follow(t, fresh).Outcome, protocol.Succeeded)
	eventually(t, "the connections to the old primary to be dropped", func() bool { return pair.Stale() == 0 })

	s.stop()
	must(0, must(s.db.DB()).Close())
	pair.Follow()
	wantRecovery(t, d, d.dsn, pair.Address, func() {
		pair.CatchUp()
		frozen := pair.Primary
		frozen.Signal(syscall.SIGSTOP)
		t.Cleanup(frozen.Kill)
		pair.Promote()
	})
}

// A reload reaches the sessions that are open, but not their transactions.
func TestAPostgresThatTurnsReadOnly(t *testing.T) {
	t.Parallel()
	server := testservers.StartPostgres(t)
	d, g := databaseOn(t, server.Database), newGate(t)
	admin := &database{engine: d.engine, observer: d.openWith(t, d.adminDSN, gorm.Config{})}
	s := d.start(t)
	setReadOnly := func(value string) {
		admin.exec(t, "ALTER SYSTEM SET default_transaction_read_only = "+value, "SELECT pg_reload_conf()")
		eventually(t, "the reload", func() bool { return d.column(t, "SHOW transaction_read_only")[0] == value })
	}
	runs := caughtRuns(t, s, g, false)
	setReadOnly("on")
	fresh := holdReadOnly(t, s, g)
	setReadOnly("off")
	d.wantPaidWithoutARetry(t, s, runs)
	wantEqual(t, "outcome", s.follow(t, fresh).Outcome, protocol.Succeeded)
}

func TestARefusedWriteThatIsNoSwitchoverSpendsARetry(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		option := map[string]string{"mysql": "transaction_read_only=1", "mariadb": "tx_read_only=1", "postgres": "default_transaction_read_only=on"}
		replica := d.openWith(t, d.with(option[d.name]), gorm.Config{})
		wantRolledBack(t, d, d.start(t), []misstep{{"a write to a replica", func(_ context.Context, run executor.Run, _ *gorm.DB) error {
			return pay(replica, run, "stray")
		}, protocol.ReasonError, "transaction"}})
	})
}

func TestConnectionsThatGoSilentAreLeftBehind(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		address := testservers.NewAddress(t, testservers.AddrOf(d.dsn))
		wantRecovery(t, d, testservers.Via(d.dsn, address.Addr), address, address.Strand)
	})
}

func TestATimeoutWhileTheDatabaseIsSilentSpendsNoRetry(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		address := testservers.NewAddress(t, testservers.AddrOf(d.dsn))
		s, g := d.start(t, using(d.warmPool(t, testservers.Via(d.dsn, address.Addr)))), newGate(t)
		runs := map[string]protocol.Trigger{
			"a transaction": s.handle(func(ctx context.Context, run executor.Run, tx *gorm.DB) error {
				return errors.Join(g.pass(ctx), pay(tx, run, "paid"))
			}),
			"a step": s.handleWithoutTx(func(ctx context.Context, run executor.Run) error {
				_ = g.pass(ctx)
				return run.Step(ctx, "only", func(tx *gorm.DB) error { return pay(tx, run, "paid") })
			}),
		}
		for name, run := range runs {
			run.TimeoutMs = 3000
			runs[name] = run
			s.sendAsync(t, run)
			g.awaitArrival(t)
		}
		thaw := address.Freeze()
		g.open()
		time.Sleep(9 * time.Second) // for the timeouts, and for the writer's own
		thaw()
		d.wantPaidWithoutARetry(t, s, runs)
	})
}

// wantRecovery has handlers at work, with no timeout, when fail leaves every connection without an answer. To try the
// idle ones in turn would take longer than the test waits.
func wantRecovery(t *testing.T, d *database, dsn string, address *testservers.Address, fail func()) {
	s, g, never := d.start(t, using(d.warmPool(t, dsn))), newGate(t), newGate(t)
	runs := map[string]protocol.Trigger{}
	for name, wait := range map[string]*gate{"in a statement": g, "between statements": never} {
		run := s.handle(func(ctx context.Context, run executor.Run, tx *gorm.DB) error {
			if run.Attempt == 1 {
				_ = wait.pass(ctx)
			}
			return pay(tx, run, "paid")
		})
		run.TimeoutMs, runs[name] = 0, run
		s.sendAsync(t, run)
		wait.awaitArrival(t)
	}
	fail()
	failed := time.Now()
	g.open()
	wantEqual(t, "outcome", s.follow(t, newRun("pay")).Outcome, protocol.Succeeded)
	d.wantPaidWithoutARetry(t, s, runs)
	t.Log("all runs had succeeded after", time.Since(failed).Round(100*time.Millisecond))
	eventually(t, "the silent connections to be dropped", func() bool { return address.Stale() == 0 })
	s.stop()
}
