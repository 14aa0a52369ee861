package executor_test

import (
	"context"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestCancel(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		here, there := d.start(t), d.start(t)
		cancellers := map[string]*service{"here": here, "on another executor": there}

		for where, canceller := range cancellers {
			if d.isSQLite() && canceller == there {
				continue // the other would have to wait for the handler's write lock
			}
			t.Run("a transaction, "+where, func(t *testing.T) {
				g := newGate(t)
				run := here.handle(g.payAndWait)
				run.RetryCount = 3
				answer := here.sendAsync(t, run)
				g.awaitArrival(t)
				wantAnswer(t, canceller.cancel(t, run), "success cancelled requested")
				wantAnswer(t, answer(), "failure cancelled requested")
				d.wantNoLock(t)
				wantAnswer(t, here.send(t, run), "duplicated cancelled requested")
				wantAnswer(t, canceller.cancel(t, run), "duplicated cancelled requested")
				d.wantPayments(t, run)
				d.wantAttempts(t, run, "superseded")
			})
		}

		for where, canceller := range cancellers {
			t.Run("between steps, "+where, func(t *testing.T) {
				g, second := newGate(t), make(chan error, 1)
				run := here.handleWithoutTx(func(_ context.Context, run executor.Run) error {
					ctx := context.Background()
					_ = payStep(ctx, run, "1")
					_ = g.pass(ctx)
					second <- payStep(ctx, run, "2")
					return nil
				})
				answer := here.sendAsync(t, run)
				g.awaitArrival(t)
				wantAnswer(t, canceller.cancel(t, run), "success cancelled requested")
				g.open()
				if testproc.Receive(t, "the second step", second) == nil {
					t.Error("a step was taken after the run was cancelled")
				}
				wantAnswer(t, answer(), "failure cancelled requested")
				d.wantPayments(t, run, "1")
			})
		}

		t.Run("between attempts", func(t *testing.T) {
			run := here.handle(func(context.Context, executor.Run, *gorm.DB) error { return errDeclined })
			run.RetryCount = 3
			wantAnswer(t, here.send(t, run), "failure error")
			wantAnswer(t, there.cancel(t, run), "success cancelled requested")
			wantAnswer(t, here.send(t, run), "duplicated cancelled requested")
			d.wantAttempts(t, run, "error")
		})

		t.Run("too late", func(t *testing.T) {
			run := newRun("pay")
			wantAnswer(t, here.send(t, run), "success succeeded")
			wantAnswer(t, there.cancel(t, run), "duplicated succeeded")
		})
	})
}

func TestACancelThatRacesTheCommit(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		services := []*service{d.start(t), d.start(t)}
		for i := range 40 {
			g := newGate(t)
			run := services[0].handle(g.payAndWait)
			// The last cancel's kill may land late, on the connection that this run has got. That costs it an attempt.
			answers := make(chan protocol.Answer, 1)
			go func() { answers <- services[0].follow(t, run) }()
			g.awaitArrival(t)
			time.AfterFunc(time.Duration(i)*150*time.Microsecond, g.open) // sweeps the COMMIT across the cancel
			cancel := services[i%2].cancel(t, run)

			final := services[0].follow(t, run).Outcome
			if own := <-answers; cancel.Outcome != final || own.Outcome != final {
				t.Fatalf("the cancel was told %+v and the attempt %+v, but the run has %s", cancel, own, final)
			}
			if final == protocol.Succeeded {
				d.wantPayments(t, run, "paid")
			} else {
				d.wantPayments(t, run)
			}
		}
	})
}
