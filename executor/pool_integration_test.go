//go:build integration

package executor_test

import (
	"context"
	"log/slog"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/ledger/sqlstore/budget"
)

func TestSmallPools(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		db, g := d.open(t), newGate(t)
		must(db.DB()).SetMaxOpenConns(2)
		_, err := executor.New(d.config(t, using(db)))
		wantText(t, err, "SetMaxOpenConns with 3")

		must(db.DB()).SetMaxOpenConns(3)
		s := d.start(t, using(db))
		run := s.handle(g.payAndWait)
		first := s.sendAsync(t, run)
		g.awaitArrival(t)
		wantAnswer(t, s.send(t, newRun("pay")), "busy full")

		// The host takes the last connection, and the ledger still has its own.
		host := must(must(db.DB()).Conn(t.Context()))
		defer host.Close()
		wantAnswer(t, s.cancel(t, run), "success cancelled requested")
		wantAnswer(t, first(), "failure cancelled requested")

		run = s.handle(func(ctx context.Context, run executor.Run, tx *gorm.DB) error {
			_ = lockAndPay(tx, run)
			return db.WithContext(ctx).Exec("SELECT 1").Error // waits for a connection for ever
		})
		run.TimeoutMs = shortTimeoutMs
		wantAnswer(t, s.send(t, run), "failure failed timeout")
		d.wantNoLock(t)
	})
}

// Closing a connection of such a pool only gives it back to pgxpool, with its session as it is.
func TestNoSessionStateLeaksIntoAPgxPool(t *testing.T) {
	onPostgres(t, func(t *testing.T, d *database) {
		pool := must(pgxpool.New(t.Context(), d.with("pool_max_conns=10")))
		t.Cleanup(pool.Close)
		pooled := *d
		pooled.dial = func(string) gorm.Dialector { return postgres.New(postgres.Config{Conn: stdlib.OpenDBFromPool(pool)}) }
		wantFresh := func(after string) {
			const changes = "SELECT ARRAY(SELECT name FROM pg_settings WHERE source = 'session' " +
				"UNION ALL SELECT locktype FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())"
			for _, conn := range pool.AcquireAllIdle(t.Context()) {
				var found []string
				if err := conn.QueryRow(t.Context(), changes).Scan(&found); err != nil || len(found) > 0 {
					t.Errorf("a session after %s has %q: %v", after, found, err)
				}
				conn.Release()
			}
		}
		s := d.start(t, using(pooled.open(t)))
		wantFresh("the start")
		wantAnswer(t, s.send(t, newRun("pay")), "success succeeded")
		wantAnswer(t, s.send(t, s.handle(executeAndPay("SELECT pg_advisory_lock(1)", errDeclined))), "failure failed error")
		wantFresh("a failure")
		s.stop()
		wantFresh("the shutdown")
	})
}

func TestHandlersTakeHalfOfAPgxPool(t *testing.T) {
	onPostgres(t, func(t *testing.T, d *database) {
		pool := must(pgxpool.New(t.Context(), d.with("pool_max_conns=10")))
		t.Cleanup(pool.Close)
		db := must(gorm.Open(postgres.New(postgres.Config{Conn: stdlib.OpenDBFromPool(pool)})))
		slots, _ := budget.New(db, 0, slog.Default()).Handlers()
		wantEqual(t, "the slots", slots, 5)
	})
}
