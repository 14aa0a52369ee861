//go:build integration

package sqlstore

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/pkg/protocol"
)

// crash makes an attempt up to the point where its handler calls halt. Its executor then does nothing more, as if it
// had been killed, and crash returns the attempt that takes over.
func (f *fixture) crash(attempt func(a *ledger.Attempt, halt func() error)) *ledger.Attempt {
	dying, healthy := f.open(ledger.Config{Lease: shortLease}), f.open(ledger.Config{})
	run := dueRun("settle", time.Second)
	first, halted := f.claim(dying, run), make(chan struct{})
	go attempt(first, func() error {
		close(halted)
		<-f.Context().Done()
		return f.Context().Err()
	})
	<-halted
	f.freeze(dying)
	return f.takeOver(healthy, run)
}

func (f *fixture) isMySQL() bool { return f.db.Name() == "mysql" }

// payAndCommit leaves a payment committed, in the way that is usual for the database.
func (f *fixture) payAndCommit(tx *gorm.DB) {
	statement := "COMMIT"
	if f.isMySQL() {
		statement = "TRUNCATE scratch"
	}
	if err := errors.Join(paying("first")(f.Context(), tx), tx.Exec(statement).Error); err != nil {
		f.Error(err)
	}
}

func (f *fixture) wantPartial(answer protocol.Answer) {
	f.Helper()
	if answer.Outcome != protocol.Failed || answer.Reason != protocol.ReasonPartial || !strings.Contains(answer.Error, "attempt 1 committed") {
		f.Errorf("the answer is %+v", answer)
	}
}

func TestWhatWasCommittedBeforeACrashIsNotRepeated(t *testing.T) {
	servers(t).run(t, func(f *fixture) {
		f.exec("CREATE TABLE scratch (id INT)")
		second := f.crash(func(a *ledger.Attempt, halt func() error) {
			a.Transact(func(_ context.Context, tx *gorm.DB) error { f.payAndCommit(tx); return halt() })
		})
		f.wantPartial(second.Transact(paying("second")))
		f.want("SELECT note FROM payments", "first")
	})
}

func TestWhatAStepCommittedBeforeACrashIsNotRepeated(t *testing.T) {
	servers(t).run(t, func(f *fixture) {
		f.exec("CREATE TABLE scratch (id INT)")
		second := f.crash(func(a *ledger.Attempt, halt func() error) {
			a.Perform(func(ctx context.Context) error {
				return errors.Join(payInStep(ctx, a, "1", "a step"), a.Steps().Step(ctx, "2", func(tx *gorm.DB) error { f.payAndCommit(tx); return halt() }))
			})
		})
		f.wantPartial(second.Perform(func(ctx context.Context) error { return payInStep(ctx, second, "2", "second") }))
		f.want("SELECT note FROM payments ORDER BY note", "a step", "first")
	})
}

func TestStepsThatWereCompletedBeforeACrashAreNoObstacle(t *testing.T) {
	servers(t).run(t, func(f *fixture) {
		second := f.crash(func(a *ledger.Attempt, halt func() error) {
			a.Perform(func(ctx context.Context) error {
				unknown := func(tx *gorm.DB) error { return tx.Exec("SET TIME ZONE 'UTC'").Error }
				if f.isMySQL() {
					unknown = func(tx *gorm.DB) error { return tx.Exec("SET time_zone = '+00:00'").Error }
				}
				return errors.Join(a.Steps().Step(ctx, "1", unknown), a.Steps().Step(ctx, "2", func(tx *gorm.DB) error { return errors.Join(unknown(tx), halt()) }))
			})
		})
		f.want("SELECT step FROM nacron_step", "1")
		// A version 1 executor leaves the witness of a step beside it.
		f.exec("INSERT INTO nacron_step SELECT env, trigger_time, task_id, part, shard, '" + tables.WitnessKey() + "', attempt, finished_at - 1 FROM nacron_step")
		f.wantAnswer(second.Perform(func(ctx context.Context) error { return payInStep(ctx, second, "2", "second") }),
			protocol.StatusSuccess, protocol.Succeeded)
	})
}

func TestAWriteToMyISAMBeforeACrashIsNotRepeated(t *testing.T) {
	all := servers(t)
	delete(all, "postgres")
	all.run(t, func(f *fixture) {
		f.exec("ALTER TABLE payments ENGINE = MyISAM")
		second := f.crash(func(a *ledger.Attempt, halt func() error) {
			a.Transact(func(ctx context.Context, tx *gorm.DB) error { return errors.Join(paying("first")(ctx, tx), halt()) })
		})
		f.wantPartial(second.Transact(paying("second")))
		f.want("SELECT note FROM payments", "first")
	})
}
