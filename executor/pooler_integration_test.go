//go:build integration && unix

package executor_test

import (
	"context"
	"strings"
	"sync"
	"testing"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/protocol"
)

// leftovers is whatever a session has that a new one has not.
const leftovers = `SELECT name FROM pg_settings WHERE source = 'session' AND setting IS DISTINCT FROM reset_val
	UNION ALL SELECT 'an advisory lock' FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
	UNION ALL SELECT statement FROM pg_prepared_statements`

func TestBehindPgBouncerInTransactionMode(t *testing.T) {
	onPostgres(t, func(t *testing.T, d *database) {
		const size = 6
		dsn := testservers.StartPgBouncer(t, d.dsn, size)
		pooled := func() func(*executor.Config) { return using(d.openWith(t, dsn, gorm.Config{})) }
		neighbour := &database{engine: d.engine, observer: d.openWith(t, dsn, gorm.Config{})}
		watching, stopWatching := context.WithCancel(t.Context())
		var watcher sync.WaitGroup
		defer watcher.Wait()
		defer stopWatching()
		watcher.Go(func() {
			for watching.Err() == nil {
				var found []string
				if err := neighbour.observer.Raw(leftovers).Scan(&found).Error; len(found) > 0 {
					t.Errorf("another client has inherited %q, %v", found, err)
					return
				}
				if err := neighbour.observer.Exec("UPDATE accounts SET balance = 0 WHERE id = 0").Error; err != nil {
					t.Errorf("another client's write: %v", err)
					return
				}
			}
		})

		d.restoreVersion1(t)
		s, other := d.start(t, pooled()), d.start(t, pooled())
		var senders sync.WaitGroup
		for range 20 {
			run := newRun("pay")
			senders.Go(func() { other.follow(t, run) })
			senders.Go(func() {
				s.follow(t, run)
				d.wantPayments(t, run, "paid")
			})
		}
		senders.Wait()
		wantRolledBack(t, d, s, []misstep{
			{"a timeout", executeAndPay(d.endlessWrite(), nil), protocol.ReasonTimeout, "timeout"},
			{"a write after ROLLBACK", ignoring("ROLLBACK", "PAY"), protocol.ReasonError, "ended under the handler"},
		})
		wantPartial(t, d, s, "COMMIT", ignoring("COMMIT"))

		// This executor is cut off from the pooler with its transaction open, as a frozen one is.
		g, cutOff := newGate(t), testservers.NewAddress(t, testservers.AddrOf(dsn))
		frozen := d.start(t, using(d.openWith(t, testservers.Via(dsn, cutOff.Addr), gorm.Config{})))
		run := frozen.handle(g.payAndWait)
		other.Handle(run.ExecutorMethod, func(_ context.Context, run executor.Run, tx *gorm.DB) error { return lockAndPay(tx, run) })
		frozen.sendAsync(t, run)
		g.awaitArrival(t)
		thaw := cutOff.Freeze()
		defer thaw()
		wantAnswer(t, other.follow(t, run), "success succeeded")
		thaw()
		g.open()
		frozen.stop()
		d.wantPayments(t, run, "paid")
		d.wantAttempts(t, run, "lost", "")

		stopWatching()
		watcher.Wait()
		s.stop()
		other.stop()
		for range size { // each takes another of the pooler's connections
			tx := neighbour.observer.Begin()
			defer tx.Rollback()
			wantEqual(t, "left on a connection", (&database{observer: tx}).column(t, leftovers), nil)
		}
	})
}

func TestAPoolerThatLosesPreparedStatementsIsNamed(t *testing.T) {
	onPostgres(t, func(t *testing.T, d *database) {
		dsn := strings.Replace(testservers.StartPgBouncer(t, d.dsn, 6), "&default_query_exec_mode=exec", "", 1)
		d.exec(t, d.statements()...)
		_, err := executor.New(d.config(t, using(d.openWith(t, dsn, gorm.Config{}))))
		wantText(t, err, "default_query_exec_mode=exec")
	})
}
