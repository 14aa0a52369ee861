package executor_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/pkg/protocol"
)

var errDeclined = errors.New("the card was declined")

// shortTimeoutMs is for handlers that never end by themselves, so it cannot be too short for a loaded machine.
const shortTimeoutMs = 150

// misstep is what a handler does after it has locked account 1 and paid.
type misstep struct {
	name string
	then handlerFunc
	// reason and text are what each attempt must fail with.
	reason protocol.Reason
	text   string
}

func (m misstep) handler(ctx context.Context, run executor.Run, tx *gorm.DB) error {
	if err := lockAndPay(tx, run); err != nil {
		return err
	}
	return m.then(ctx, run, tx)
}

// wantRolledBack checks that each attempt leaves nothing behind, and that there are retryCount + 1 of them.
func wantRolledBack(t *testing.T, d *database, s *service, missteps []misstep) {
	for _, m := range missteps {
		t.Run(m.name, func(t *testing.T) {
			run := s.handle(m.handler)
			run.RetryCount = 1
			if m.reason == protocol.ReasonTimeout {
				run.TimeoutMs = shortTimeoutMs
			}
			for _, want := range []string{"failure ", "failure failed ", "duplicated failed "} {
				answer := s.send(t, run)
				wantAnswer(t, answer, want+string(m.reason))
				wantText(t, answer.Error, m.text)
				d.wantNoLock(t)
				d.wantPayments(t, run)
			}
			d.wantAttempts(t, run, string(m.reason), string(m.reason))
		})
	}
	wantAnswer(t, s.send(t, newRun("pay")), "success succeeded")
}

type pointerError struct{ text string }

func (e *pointerError) Error() string { return e.text }

func TestAFailedAttemptLeavesNothing(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		never := newGate(t)
		wantRolledBack(t, d, d.start(t), []misstep{
			{"error", func(context.Context, executor.Run, *gorm.DB) error { return errDeclined },
				protocol.ReasonError, errDeclined.Error()},
			{"SQL error", func(_ context.Context, _ executor.Run, tx *gorm.DB) error {
				return tx.Exec("INSERT INTO absent VALUES (1)").Error
			}, protocol.ReasonError, "absent"},
			{"duplicate key of its own", func(_ context.Context, _ executor.Run, tx *gorm.DB) error {
				return tx.Exec("INSERT INTO accounts VALUES (1, 0)").Error
			}, protocol.ReasonError, ""},
			{"long error that is not UTF-8", func(context.Context, executor.Run, *gorm.DB) error {
				return errors.New("\xff\x00" + strings.Repeat("拒", 5000))
			}, protocol.ReasonError, "拒"},
			{"panic", func(context.Context, executor.Run, *gorm.DB) error { panic("out of range") },
				protocol.ReasonPanic, "panic: out of range"},
			{"nil pointer as an error", func(context.Context, executor.Run, *gorm.DB) error { return (*pointerError)(nil) },
				protocol.ReasonPanic, "nil pointer"},
			{"Goexit", func(context.Context, executor.Run, *gorm.DB) error { runtime.Goexit(); return nil },
				protocol.ReasonError, "without returning"},
			{"timeout honoured", func(ctx context.Context, _ executor.Run, _ *gorm.DB) error { return never.pass(ctx) },
				protocol.ReasonTimeout, "timeoutMs of 150"},
			{"timeout swallowed", func(ctx context.Context, _ executor.Run, _ *gorm.DB) error { <-ctx.Done(); return nil },
				protocol.ReasonTimeout, "timeout"},
			{"timeout in an endless statement", func(_ context.Context, _ executor.Run, tx *gorm.DB) error {
				return tx.Exec(d.endlessWrite()).Error
			}, protocol.ReasonTimeout, "timeout"},
			{"timeout in a statement with another context", func(_ context.Context, run executor.Run, tx *gorm.DB) error {
				tx = tx.WithContext(context.Background())
				tx.Exec(d.endlessWrite())
				return pay(tx, run, "late")
			}, protocol.ReasonTimeout, "timeout"},
			{"timeout of its own, returned", func(ctx context.Context, _ executor.Run, tx *gorm.DB) error {
				ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
				defer cancel()
				return tx.WithContext(ctx).Exec(d.endlessWrite()).Error
			}, protocol.ReasonError, ""},
			{"timeout of its own, swallowed", func(ctx context.Context, run executor.Run, tx *gorm.DB) error {
				ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
				defer cancel()
				tx.WithContext(ctx).Exec(d.endlessWrite())
				_ = pay(tx, run, "late")
				return nil
			}, protocol.ReasonError, "went on"},
		})
	})
}

// endlessWrite is a statement that only an interruption ends.
func (d *database) endlessWrite() string {
	if d.isSQLite() {
		return "UPDATE accounts SET balance = (WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT MAX(i) FROM n)"
	}
	return "UPDATE accounts SET balance = " + d.either("SLEEP(600)", "(SELECT 1 FROM pg_sleep(600))") + " WHERE id = 1"
}

func TestAHandlerThatOutlivesItsAttemptCannotWrite(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		s, g := d.start(t), newGate(t)
		late := make(chan []error, 1)
		run := s.handle(func(_ context.Context, run executor.Run, tx *gorm.DB) error {
			_ = lockAndPay(tx, run) // on a loaded machine the timeout may come first
			_ = g.pass(context.Background())
			detached := tx.WithContext(context.Background())
			late <- []error{pay(tx, run, "late"), pay(detached, run, "late"),
				pay(detached.Session(&gorm.Session{PrepareStmt: true}), run, "late")}
			return nil
		})
		run.TimeoutMs = shortTimeoutMs
		wantAnswer(t, s.send(t, run), "failure failed timeout")
		d.wantNoLock(t)
		g.open()
		if errs := testproc.Receive(t, "the late writes", late); slices.Contains(errs, nil) {
			t.Errorf("late writes gave %v, want errors", errs)
		}
		d.wantPayments(t, run)

		kept := make(chan *gorm.DB, 1)
		run = s.handle(func(_ context.Context, run executor.Run, tx *gorm.DB) error {
			kept <- tx.WithContext(context.Background())
			return pay(tx, run, "paid")
		})
		wantAnswer(t, s.send(t, run), "success succeeded")
		if pay(<-kept, executor.Run{BatchID: run.BatchID}, "late") == nil {
			t.Error("a transaction that was kept past its commit took a write")
		}
		d.wantPayments(t, run, "paid")
	})
}

func TestRetries(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		a, b := d.start(t), d.start(t)
		thirdTime := func(_ context.Context, run executor.Run, tx *gorm.DB) error {
			if err := pay(tx, run, "paid"); err != nil || run.Attempt == 3 {
				return err
			}
			return errDeclined
		}
		a.Handle("flaky", thirdTime)
		b.Handle("flaky", thirdTime)

		t.Run("are counted across executors", func(t *testing.T) {
			run := newRun("flaky")
			run.RetryCount, run.Elsewhere = 5, true
			wantAnswer(t, a.send(t, run), "failure error")
			wantAnswer(t, a.send(t, run), "busy elsewhere")
			wantAnswer(t, b.send(t, run), "failure error")
			wantAnswer(t, a.send(t, run), "success succeeded")
			d.wantPayments(t, run, "paid")
			d.wantAttempts(t, run, "error", "error", "")
		})

		t.Run("wait for the backoff", func(t *testing.T) {
			run := newRun("flaky")
			run.RetryCount, run.RetryDelayMs = 5, 60_000
			wantEqual(t, "retryAfterMs", a.send(t, run).RetryAfterMs, 60_000)
			wantAnswer(t, b.send(t, run), "busy backoff")
			d.wantAttempts(t, run, "error")
		})

		t.Run("double the backoff", func(t *testing.T) {
			run := newRun("flaky")
			run.RetryCount, run.RetryDelayMs = 5, 40
			wantAnswer(t, a.follow(t, run), "success succeeded")
			wantEqual(t, "backoffs", d.column(t, "SELECT a.retry_at - a.failed_at FROM nacron_attempt a JOIN nacron_attempt b "+
				"ON b.batch_id = a.batch_id AND b.attempt = a.attempt + 1 AND b.started_at >= a.retry_at "+
				"WHERE a.batch_id = ? ORDER BY a.attempt", run.BatchID), []string{"40", "80"})
		})
	})
}
