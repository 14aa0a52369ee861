//go:build integration

package executor_test

import (
	"context"
	"testing"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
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
