//go:build integration

package executor_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
)

// warm returns once a connection waits for the next attempt, after handlers that did the work.
func (s *service) warm(t *testing.T, work func(executor.Run, *gorm.DB) error) {
	t.Helper()
	for range 2 {
		wantAnswer(t, s.follow(t, s.handle(func(_ context.Context, run executor.Run, tx *gorm.DB) error { return work(run, tx) })), "success succeeded")
	}
}

func plainPayment(run executor.Run, tx *gorm.DB) error { return pay(tx, run, "paid") }

func TestAFailureAfterASuccessOnTheSameConnectionIsRolledBack(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *database) {
		unchaining := &impostor{rewrite: func(query string) string { return strings.TrimSuffix(query, " AND CHAIN") }}
		for _, s := range []*service{d.start(t), d.start(t, d.behind(t, unchaining))} {
			for _, before := range []func(executor.Run, *gorm.DB) error{plainPayment, func(_ executor.Run, tx *gorm.DB) error { return tx.Exec("SELECT 1").Error }} {
				s.warm(t, before)
				run := s.handle(func(_ context.Context, run executor.Run, tx *gorm.DB) error {
					must(0, plainPayment(run, tx))
					return errDeclined
				})
				wantAnswer(t, s.send(t, run), "failure failed error")
				d.wantPayments(t, run)
			}
		}
	})
}

func TestAWaitingConnectionThatTheServerHasDroppedCostsNoAttempt(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *database) {
		s := d.start(t)
		s.warm(t, func(_ executor.Run, tx *gorm.DB) error {
			return tx.Exec("UPDATE accounts SET balance = CONNECTION_ID()").Error
		})
		connection := d.column(t, "SELECT balance FROM accounts")[0]
		d.exec(t, "KILL "+connection)
		eventually(t, "the connection to end", func() bool {
			return len(d.column(t, "SELECT id FROM information_schema.processlist WHERE id = ?", connection)) == 0
		})
		wantAnswer(t, s.send(t, newRun("pay")), "success succeeded")
	})
}

func TestTheHostGetsTheConnectionsThatWaitForAttempts(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		s := d.start(t)
		pool := must(s.db.DB())
		pool.SetMaxOpenConns(6)
		// They would expire by themselves, but not as soon as this.
		eventually(t, "the host to get all but the ledger's at once", func() bool {
			s.warm(t, plainPayment)
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			for range 5 {
				conn, err := pool.Conn(ctx)
				if err != nil {
					return false
				}
				defer conn.Close()
			}
			return true
		})
		s.warm(t, plainPayment)
		s.stop()
		wantEqual(t, "connections in use after a shutdown", pool.Stats().InUse, 0)
	})
}
