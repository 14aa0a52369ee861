package executor_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/pkg/protocol"
)

func payStep(ctx context.Context, run executor.Run, key string) error {
	return run.Step(ctx, key, func(tx *gorm.DB) error { return pay(tx, run, key) })
}

func TestSteps(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		s := d.start(t)

		t.Run("take effect once a key", func(t *testing.T) {
			run := s.handleWithoutTx(func(ctx context.Context, run executor.Run) error {
				var errs []error
				for _, key := range []string{"page", "page", "Page", "page "} {
					errs = append(errs, payStep(ctx, run, key))
				}
				return errors.Join(errs...)
			})
			wantAnswer(t, s.send(t, run), "success succeeded")
			wantAnswer(t, s.send(t, run), "duplicated succeeded")
			wantAnswer(t, s.send(t, runOf(run.TaskID, run.ExecutorMethod, run.TriggerTime+1)), "success succeeded")
			wantEqual(t, "payments", d.column(t, "SELECT COUNT(*) FROM payments WHERE batch LIKE ? GROUP BY batch", run.TaskID+"@%"), []string{"3", "3"})
		})

		t.Run("take any bytes as a key", func(t *testing.T) {
			keys := []string{"\x00", "\xff", "\xfe", "\uFFFD", "\uFFFDff", `\xff`, strings.Repeat("\xff", 200)}
			run := s.handleWithoutTx(func(ctx context.Context, run executor.Run) error {
				var errs []error
				for _, key := range append(keys, keys...) {
					errs = append(errs, run.Step(ctx, key, func(tx *gorm.DB) error { return pay(tx, run, "paid") }))
				}
				return errors.Join(errs...)
			})
			wantAnswer(t, s.send(t, run), "success succeeded")
			d.wantPayments(t, run, slices.Repeat([]string{"paid"}, len(keys))...)
		})

		t.Run("resume where they stopped", func(t *testing.T) {
			worked := make(chan string, 10)
			run := s.handleWithoutTx(func(ctx context.Context, run executor.Run) error {
				for _, key := range []string{"1", "2", "3"} {
					if err := run.Step(ctx, key, func(tx *gorm.DB) error {
						worked <- key
						err := pay(tx, run, key)
						switch {
						case key == "2" && run.Attempt == 1:
							return errDeclined
						case key == "3" && run.Attempt == 2:
							panic("out of range")
						}
						return err
					}); err != nil {
						return err
					}
				}
				return nil
			})
			run.RetryCount = 2
			wantAnswer(t, s.send(t, run), "failure error")
			d.wantPayments(t, run, "1")
			wantAnswer(t, s.send(t, run), "failure panic")
			d.wantPayments(t, run, "1", "2")
			wantAnswer(t, s.send(t, run), "success succeeded")
			d.wantPayments(t, run, "1", "2", "3")
			wantEqual(t, "calls of work", len(worked), 5)
		})

		t.Run("end with the attempt's timeout", func(t *testing.T) {
			g, late := newGate(t), make(chan error, 2)
			run := s.handleWithoutTx(func(_ context.Context, run executor.Run) error {
				late <- run.Step(context.Background(), "slow", func(tx *gorm.DB) error { return g.payAndWait(context.Background(), run, tx) })
				late <- payStep(context.Background(), run, "late")
				return nil
			})
			run.TimeoutMs = shortTimeoutMs
			wantAnswer(t, s.send(t, run), "failure failed timeout")
			d.wantNoLock(t)
			g.open()
			wantText(t, testproc.Receive(t, "a step to end", late), "attempt has ended")
			wantText(t, testproc.Receive(t, "a step to end", late), "attempt has ended")
			d.wantPayments(t, run)
		})

		t.Run("are refused after a success", func(t *testing.T) {
			kept := make(chan executor.Run, 1)
			run := s.handleWithoutTx(func(_ context.Context, run executor.Run) error { kept <- run; return nil })
			wantAnswer(t, s.send(t, run), "success succeeded")
			wantText(t, payStep(t.Context(), <-kept, "late"), "attempt has ended")
			d.wantPayments(t, run)
		})

		t.Run("that commit by themselves make the run partial", func(t *testing.T) {
			run := s.handleWithoutTx(func(ctx context.Context, run executor.Run) error {
				for range 2 {
					_ = run.Step(ctx, "1", func(tx *gorm.DB) error { return errors.Join(pay(tx, run, "1"), tx.Exec("COMMIT").Error) })
				}
				return nil
			})
			run.RetryCount = 2
			wantAnswer(t, s.send(t, run), "failure failed partial")
			d.wantPayments(t, run, "1")
		})

		t.Run("return the error of their work", func(t *testing.T) {
			run := s.handleWithoutTx(func(ctx context.Context, run executor.Run) error {
				if err := run.Step(ctx, "1", func(*gorm.DB) error { return errDeclined }); !errors.Is(err, errDeclined) {
					t.Errorf("Step returned %v", err)
				}
				return payStep(ctx, run, "1")
			})
			wantAnswer(t, s.send(t, run), "success succeeded")
			d.wantPayments(t, run, "1")
		})
	})
}

func TestAMisusedStepSaysWhy(t *testing.T) {
	s := onSQLite(t).start(t)
	inTransaction := s.handle(func(ctx context.Context, run executor.Run, _ *gorm.DB) error { return payStep(ctx, run, "1") })
	wantText(t, s.send(t, inTransaction).Error, "HandleWithoutTx")
	for _, key := range []string{"", strings.Repeat("k", 201)} {
		run := s.handleWithoutTx(func(ctx context.Context, run executor.Run) error { return payStep(ctx, run, key) })
		wantText(t, s.send(t, run).Error, "1 to 200 bytes")
	}
	nested := s.handleWithoutTx(func(ctx context.Context, run executor.Run) error {
		return run.Step(ctx, "outer", func(*gorm.DB) error { return payStep(ctx, run, "inner") })
	})
	wantText(t, s.send(t, nested).Error, "one at a time")
}

func TestStepsThatTheDatabaseHasLostAreMadeAgain(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		s := d.start(t)
		for _, lostAfter := range []string{"2", "3"} {
			run := s.handleWithoutTx(func(ctx context.Context, run executor.Run) error {
				for _, key := range []string{"1", "2", "3"} {
					_ = run.Step(ctx, key, func(tx *gorm.DB) error { return pay(tx, run, key) })
					if key == lostAfter && run.Attempt == 1 { // a failover, to a replica that has only the first
						d.exec(t, "DELETE FROM nacron_step WHERE step <> '1'", "DELETE FROM payments WHERE note <> '1'")
					}
				}
				return nil
			})
			wantEqual(t, "the outcome", s.follow(t, run).Outcome, protocol.Succeeded)
			d.wantPayments(t, run, "1", "2", "3")
			d.wantAttempts(t, run, "lost", "")
		}
	})
}
