//go:build integration

package sqlstore

import (
	"context"
	"errors"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestATakeoverFreesTheLocksOfAFrozenAttempt(t *testing.T) {
	servers(t).run(t, func(f *fixture) {
		f.exec("INSERT INTO payments VALUES ('due')")
		settle := func(tx *gorm.DB, note string) error {
			limit := map[string]string{"mysql": "SET innodb_lock_wait_timeout = 10", "postgres": "SET LOCAL lock_timeout = '10s'"}
			return errors.Join(tx.Exec(limit[tx.Name()]).Error, tx.Exec("UPDATE payments SET note = ?", note).Error)
		}
		frozen, healthy := f.open(ledger.Config{Lease: shortLease}), f.open(ledger.Config{})
		run := dueRun("settle", time.Second)
		first, locked, thawed := f.claim(frozen, run), make(chan error), make(chan struct{})
		answer := inBackground(func() protocol.Answer {
			return first.Transact(func(_ context.Context, tx *gorm.DB) error {
				locked <- settle(tx, "first")
				<-thawed
				return nil
			})
		})
		f.check(<-locked)
		wake := f.freeze(frozen)

		second := f.takeOver(healthy, run).Transact(func(_ context.Context, tx *gorm.DB) error { return settle(tx, "second") })
		close(thawed)
		wake()
		f.wantAnswer(second, protocol.StatusSuccess, protocol.Succeeded)
		f.wantAnswer(answer(), protocol.StatusDuplicated, protocol.Succeeded)
		f.want("SELECT note FROM payments", "second")
	})
}

func TestALockedTaskDelaysNoOther(t *testing.T) {
	servers(t).run(t, func(f *fixture) {
		l := f.open(ledger.Config{})
		f.wantAnswer(f.claim(l, dueRun("held", time.Hour)).Transact(paying("held")), protocol.StatusSuccess, protocol.Succeeded)
		rival := f.db.Begin()
		defer rival.Rollback()
		f.check(rival.Exec("SELECT 1 FROM nacron_task WHERE env = 'prod' AND task_id = 'held' FOR UPDATE").Error)

		held := dueRun("held", time.Second)
		if _, _, err := (ledger.Ledger{Store: l}).Claim(f.Context(), held, protocol.BatchID{TaskID: "held", TriggerTime: held.TriggerTime}, false, 50*time.Millisecond); err == nil {
			f.Fatal("a claim went ahead without its task's lock")
		}
		waiting := inBackground(func() protocol.Answer {
			a, answer, _ := f.tryClaim(l, held)
			if a == nil {
				return answer
			}
			return a.Transact(paying("held"))
		})
		f.wantAnswer(f.claim(l, dueRun("free", time.Second)).Transact(paying("free")), protocol.StatusSuccess, protocol.Succeeded)
		rival.Rollback()
		f.wantAnswer(waiting(), protocol.StatusSuccess, protocol.Succeeded)
	})
}
