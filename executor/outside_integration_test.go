//go:build integration

package executor_test

import (
	"context"
	"errors"
	"testing"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/testproc"
)

func TestAWriteThroughTheOuterDBIsNotRepeated(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		s := d.start(t)
		const insert = "INSERT INTO payments VALUES (?, 'outside')"
		writes := map[string]func(*gorm.DB, executor.Run) error{
			"Create": func(db *gorm.DB, run executor.Run) error { return pay(db, run, "outside") },
			"Exec":   func(db *gorm.DB, run executor.Run) error { return db.Exec("/* a hint */ "+insert, run.BatchID).Error },
			"a transaction of its own": func(db *gorm.DB, run executor.Run) error {
				return db.Transaction(func(tx *gorm.DB) error { return pay(tx, run, "outside") })
			},
			"a query that writes": func(db *gorm.DB, run executor.Run) error {
				return db.Raw(insert+d.either("", " RETURNING note"), run.BatchID).Scan(new([]string)).Error
			},
		}
		for name, write := range writes {
			t.Run(name, func(t *testing.T) {
				run := s.handle(func(ctx context.Context, run executor.Run, tx *gorm.DB) error {
					return errors.Join(pay(tx, run, "inside"), write(s.db.WithContext(ctx), run), errDeclined)
				})
				run.RetryCount = 2
				answer := s.follow(t, run)
				wantAnswer(t, answer, "failure failed partial")
				wantText(t, answer.Error, `a write to "payments" outside its transaction`, "RepeatableWrites", errDeclined.Error())
				d.wantPayments(t, run, "outside")
			})
		}

		t.Run("and a success", func(t *testing.T) {
			run := s.handle(func(ctx context.Context, run executor.Run, _ *gorm.DB) error {
				return pay(s.db.WithContext(ctx), run, "outside")
			})
			wantAnswer(t, s.send(t, run), "success succeeded")
			d.wantPayments(t, run, "outside")
		})
	})
}

func TestOtherUsesOfTheOuterDBLeaveARunToBeRetried(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		s := d.start(t)
		run := s.handle(func(ctx context.Context, run executor.Run, tx *gorm.DB) error {
			outer := s.db.WithContext(ctx)
			must(0, errors.Join(
				outer.Find(new([]payment)).Error,
				outer.Raw("WITH due AS (SELECT id FROM accounts) SELECT id FROM due").Scan(new([]int)).Error,
				pay(outer.Session(&gorm.Session{DryRun: true}), run, "never"),
				pay(s.db.WithContext(executor.RepeatableWrites(ctx)), run, "audit"),
				pay(tx.WithContext(ctx), run, "inside"),
				pay(tx.Session(&gorm.Session{PrepareStmt: true}), run, "prepared"),
				tx.Transaction(func(tx *gorm.DB) error { return pay(tx, run, "nested") })))
			return errDeclined
		})
		run.RetryCount = 1
		wantAnswer(t, s.follow(t, run), "failure failed error")
		d.wantPayments(t, run, "audit", "audit")
	})
}

func TestAHandlerThatOutlivesItsAttemptCannotWriteThroughTheOuterDB(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		s, g, late := d.start(t), newGate(t), make(chan error, 1)
		run := s.handle(func(ctx context.Context, run executor.Run, _ *gorm.DB) error {
			_ = g.pass(context.Background())
			late <- pay(s.db.WithContext(context.WithoutCancel(ctx)), run, "late")
			return nil
		})
		run.TimeoutMs = shortTimeoutMs
		wantAnswer(t, s.send(t, run), "failure failed timeout")
		g.open()
		wantText(t, testproc.Receive(t, "the late write", late), "this write is refused")
		d.wantPayments(t, run)
	})
}
