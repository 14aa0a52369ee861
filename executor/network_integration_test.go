//go:build integration

package executor_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestACommitInDoubtGetsTheTrueAnswer(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		p := d.newProxy(t)
		s := d.start(t, using(p.db))
		s.HandleWithoutTx("step", func(ctx context.Context, run executor.Run) error {
			return run.Step(ctx, "only", func(tx *gorm.DB) error { return pay(tx, run, "paid") })
		})
		s.Handle("payAndCall", misstep{then: func(_ context.Context, _ executor.Run, tx *gorm.DB) error {
			return tx.Exec("CALL audit()").Error
		}}.handler)
		d.createAudit(t)

		const handler, claim = "paid", "nacron_attempt (" // the text of a statement that is prepared passes only once
		for _, c := range []struct {
			name, method, after string
			fate                fate
			releaseOn           string
			// answer is empty if it depends on a race.
			answer   string
			attempts []string
		}{
			{"request lost", "pay", handler, requestLost, "", "failure lost", []string{"lost", ""}},
			{"reply lost", "pay", handler, replyLost, "", "", nil},
			{"request delayed past the answer", "pay", handler, requestDelayed, "", "failure lost", []string{"lost", ""}},
			{"request racing the kill", "pay", handler, requestDelayed, d.either("KILL", "pg_terminate_backend"), "", nil},
			{"reply lost after a procedure", "payAndCall", handler, replyLost, "", "", nil},
			{"step's request lost", "step", handler, requestLost, "", "failure lost", []string{"lost", ""}},
			{"step's reply lost", "step", handler, replyLost, "", "", nil},
			{"step's request delayed", "step", handler, requestDelayed, "", "failure lost", []string{"lost", ""}},
			{"claim's request lost", "pay", claim, requestLost, "", "busy database", []string{""}},
			{"claim's reply lost", "pay", claim, replyLost, "", "busy database", []string{"interrupted", ""}},
			{"claim's request delayed", "pay", claim, requestDelayed, "SKIP LOCKED", "busy database", []string{"interrupted", ""}},
		} {
			t.Run(c.name, func(t *testing.T) {
				tr, run := p.set(t, c.after, c.fate, c.releaseOn), newRun(c.method)
				answer := s.send(t, run)
				tr.released.open()
				testproc.Receive(t, "the COMMIT to be caught", tr.done)
				if c.answer != "" {
					wantAnswer(t, answer, c.answer)
				}
				if answer.Status == protocol.StatusSuccess {
					d.wantPayments(t, run, "paid")
				} else {
					d.wantPayments(t, run)
					wantAnswer(t, s.follow(t, run), "success succeeded")
					d.wantPayments(t, run, "paid")
				}
				if c.attempts != nil {
					d.wantAttempts(t, run, c.attempts...)
				}
			})
		}
	})
}

func TestALostConnectionSpendsNoRetry(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		s := d.start(t)
		losing := func(times int) protocol.Trigger {
			return s.handle(func(_ context.Context, run executor.Run, tx *gorm.DB) error {
				var connection int
				err := errors.Join(lockAndPay(tx, run), tx.Raw(d.either("SELECT CONNECTION_ID()", "SELECT pg_backend_pid()")).Scan(&connection).Error)
				if err != nil || run.Attempt > times {
					return err
				}
				return errors.Join(d.observer.Exec(fmt.Sprintf(d.either("KILL %d", "SELECT pg_terminate_backend(%d, 30000)"), connection)).Error, pay(tx, run, "after"))
			})
		}
		run := losing(3)
		wantAnswer(t, s.follow(t, run), "success succeeded")
		d.wantAttempts(t, run, "lost", "lost", "lost", "")
		d.wantPayments(t, run, "paid")

		run = losing(100)
		wantAnswer(t, s.follow(t, run), "failure failed lost")
		d.wantAttempts(t, run, "lost", "lost", "lost", "lost")
		d.wantPayments(t, run)
	})
}

func TestADatabaseThatGoesAway(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d *database) {
		p, g := d.newProxy(t), newGate(t)
		s := d.start(t, using(p.db))
		caught := s.handle(g.payAndWait)
		answer := s.sendAsync(t, caught)
		g.awaitArrival(t)

		p.down.Store(true)
		g.open()
		fresh := newRun("pay")
		wantAnswer(t, s.send(t, fresh), "busy database")
		wantRefusal(t, s.request(wire.SyncPath, wire.Sync{}), 503, protocol.CodeUnavailable)
		eventually(t, "the outage to be logged", func() bool { return s.log.Holds("database is away") })

		p.down.Store(false)
		answer()
		for _, run := range []protocol.Trigger{caught, fresh} {
			wantAnswer(t, s.follow(t, run), "success succeeded")
			d.wantPayments(t, run, "paid")
		}
		wantText(t, s.log, "database is back")
	})
}
