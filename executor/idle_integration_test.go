//go:build integration

package executor_test

import (
	"context"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
)

func TestAHandlerMayBeSilentForLongerThanTheServerAllows(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		limits := map[string]string{
			"mysql":    "wait_timeout=1",
			"mariadb":  "wait_timeout=1&idle_transaction_timeout=1&idle_write_transaction_timeout=1&idle_readonly_transaction_timeout=1",
			"postgres": "idle_in_transaction_session_timeout=1000",
		}[d.name]
		s := d.start(t, using(d.openWith(t, d.with(limits), gorm.Config{})))
		callBank := func(run executor.Run, tx *gorm.DB) error {
			time.Sleep(1500 * time.Millisecond)
			must(0, pay(tx, run, "before"))
			time.Sleep(1500 * time.Millisecond)
			return pay(tx, run, "after")
		}
		whole := s.handle(func(_ context.Context, run executor.Run, tx *gorm.DB) error { return callBank(run, tx) })
		stepped := s.handleWithoutTx(func(ctx context.Context, run executor.Run) error {
			return run.Step(ctx, "call", func(tx *gorm.DB) error { return callBank(run, tx) })
		})
		answer := s.sendAsync(t, whole)
		wantEqual(t, "the step's attempts", s.follow(t, stepped).Attempt, 1)
		answer()
		wantEqual(t, "the attempts", s.follow(t, whole).Attempt, 1)
		d.wantPayments(t, whole, "after", "before")
		d.wantPayments(t, stepped, "after", "before")
	})
}
