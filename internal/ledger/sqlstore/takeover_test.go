package sqlstore

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/pkg/protocol"
)

const shortLease = 200 * time.Millisecond

// inBackground returns a function that waits for the attempt's answer.
func inBackground(attempt func() protocol.Answer) func() protocol.Answer {
	answers := make(chan protocol.Answer, 1)
	go func() { answers <- attempt() }()
	return func() protocol.Answer { return <-answers }
}

// The first attempt has no connection yet when it is taken over, so only the outcome's unique row stops it.
func TestAnAttemptThatWakesAfterItsTakeoverCommitsNothing(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		frozen, healthy := f.open(ledger.Config{Lease: shortLease}), f.open(ledger.Config{})
		run := dueRun("settle", time.Second)
		first := f.claim(frozen, run)
		wake := f.freeze(frozen)
		f.wantAnswer(f.takeOver(healthy, run).Transact(paying("second")), protocol.StatusSuccess, protocol.Succeeded)

		frozen.UnderWay.Delete(first) // it gets to its COMMIT before it hears of the takeover
		wake()
		f.wantAnswer(first.Transact(paying("first")), protocol.StatusDuplicated, protocol.Succeeded)
		f.want("SELECT note FROM payments", "second")
		f.want("SELECT failure FROM nacron_attempt ORDER BY attempt", "lost", "")
	})
}

func TestAnAttemptThatWakesInTimeLeavesNothingToItsSuccessor(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		frozen, healthy := f.open(ledger.Config{Lease: shortLease}), f.open(ledger.Config{})
		run := dueRun("settle", time.Second)
		first := f.claim(frozen, run)
		wake := f.freeze(frozen)
		second := f.takeOver(healthy, run)

		frozen.UnderWay.Delete(first)
		wake()
		f.wantAnswer(first.Transact(paying("first")), protocol.StatusSuccess, protocol.Succeeded)
		f.wantAnswer(second.Transact(paying("second")), protocol.StatusDuplicated, protocol.Succeeded)
		f.want("SELECT note FROM payments", "first")
	})
}

func TestNoStepCommitsAfterATakeover(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		frozen, healthy := f.open(ledger.Config{Lease: shortLease}), f.open(ledger.Config{})
		ctx, run := f.Context(), dueRun("settle", time.Second)
		first := f.claim(frozen, run)
		f.check(payInStep(ctx, first, "1", "1 by the first"))
		wake := f.freeze(frozen)
		second := f.takeOver(healthy, run)

		frozen.UnderWay.Delete(first) // it gets to its COMMIT before it hears of the takeover
		wake()
		if err := payInStep(ctx, first, "2", "2 by the first"); !errors.Is(err, ledger.ErrOusted) {
			f.Errorf("a step after the takeover returned %v", err)
		}
		f.wantAnswer(first.Perform(func(context.Context) error { return nil }), protocol.StatusRunning, "")
		f.wantAnswer(second.Perform(func(ctx context.Context) error {
			return errors.Join(payInStep(ctx, second, "1", "1 by the second"), payInStep(ctx, second, "2", "2 by the second"))
		}), protocol.StatusSuccess, protocol.Succeeded)
		f.want("SELECT note FROM payments ORDER BY note", "1 by the first", "2 by the second")
	})
}

func TestAnExecutorThatWakesStopsWhatWasTakenOver(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		frozen, healthy := f.open(ledger.Config{Lease: shortLease}), f.open(ledger.Config{})
		run := dueRun("settle", time.Second)
		run.TimeoutMs = testPatience.Milliseconds()
		first, started, cause := f.claim(frozen, run), make(chan struct{}), make(chan error, 1)
		answer := inBackground(func() protocol.Answer {
			return first.Perform(func(ctx context.Context) error {
				close(started)
				<-ctx.Done()
				cause <- context.Cause(ctx)
				return nil
			})
		})
		<-started
		wake := f.freeze(frozen)
		f.takeOver(healthy, run)
		wake()
		f.wantAnswer(answer(), protocol.StatusRunning, "")
		if err := <-cause; !errors.Is(err, ledger.ErrOusted) {
			f.Errorf("the handler was stopped by %v", err)
		}
	})
}

func TestALeaseIsRenewedWhileAnAttemptRuns(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		f.claim(f.open(ledger.Config{Lease: shortLease}), dueRun("settle", time.Second))
		f.eventually("the lease to outlast its first term", func() bool {
			var ahead int64
			f.check(f.db.Raw("SELECT lease_until - started_at FROM nacron_executor, nacron_attempt").Scan(&ahead).Error)
			return ahead > 2*shortLease.Milliseconds()
		})
	})
}
