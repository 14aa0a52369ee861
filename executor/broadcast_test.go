package executor_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// station is an executor with no ledger and no network, on the clock of a synctest bubble.
type station struct {
	*executor.Executor
	t    *testing.T
	log  *testproc.Log
	stop func()
}

func onStation(t *testing.T, maxConcurrent int, test func(*testing.T, *station)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := &station{t: t, log: &testproc.Log{}}
		s.Executor = must(executor.New(executor.Config{Env: "prod", Service: "orders", BroadcastOnly: true, LocalOnly: true,
			MaxConcurrent: maxConcurrent, Logger: slog.New(slog.NewTextHandler(s.log, nil))}))
		s.stop = sync.OnceFunc(runInBackground(s.Executor))
		defer s.stop()
		synctest.Wait()
		test(t, s)
	})
}

// round lets a second pass, and returns the broadcast of that instant.
func round(taskID string, overlap task.Overlap) protocol.Trigger {
	time.Sleep(time.Second)
	run := runOf(taskID, "work", time.Now().UnixMilli())
	run.Broadcast, run.Overlap = true, overlap
	return run
}

func (s *station) want(run protocol.Trigger, want string) {
	s.t.Helper()
	wantAnswer(s.t, must(wire.OpenLocal(s.Local()).Trigger(s.t.Context(), run)), want)
	synctest.Wait()
}

func TestABroadcastRunsOnceForEachInstantThatTheInstanceWasLiveAt(t *testing.T) {
	onStation(t, 0, func(t *testing.T, s *station) {
		var ran []string
		s.HandleWithoutTx("work", func(ctx context.Context, run executor.Run) error {
			ran = append(ran, run.BatchID)
			wantText(t, run.Step(ctx, "a", nil), "a broadcast has no ledger")
			return run.SetResult("kept by nobody")
		})
		at := func(offset time.Duration) protocol.Trigger {
			run := runOf("a", "work", time.Now().Add(offset).UnixMilli())
			run.Broadcast = true
			return run
		}
		s.want(at(-time.Millisecond), "skipped skipped starting")
		s.want(at(time.Hour), "busy early")
		first, second, other := round("a", task.OverlapQueue), round("a", task.OverlapQueue), round("b", task.OverlapQueue)
		s.want(other, "running")
		s.want(second, "running")
		s.want(second, "duplicated")
		s.want(first, "duplicated")
		slightlyEarly := at(time.Second / 2)
		s.want(slightlyEarly, "running")
		wantEqual(t, "runs", ran, []string{other.BatchID, second.BatchID, slightlyEarly.BatchID})
	})
}

func TestABroadcastIsRetriedWithBackoff(t *testing.T) {
	onStation(t, 0, func(t *testing.T, s *station) {
		run := round("a", task.OverlapQueue)
		run.RetryCount, run.RetryDelayMs, run.TimeoutMs = 3, 1000, 500
		starts := make(chan string, 10)
		s.HandleWithoutTx("work", func(_ context.Context, run executor.Run) error {
			starts <- fmt.Sprint(run.Attempt, " at ", time.Since(run.TriggerTime))
			switch run.Attempt {
			case 1:
				panic("out of range")
			case 2:
				time.Sleep(time.Minute) // the retry waits for it
			}
			return errors.New("no cache")
		})
		s.want(run, "running")
		time.Sleep(time.Hour)
		synctest.Wait()
		close(starts)
		var got []string
		for start := range starts {
			got = append(got, start)
		}
		wantEqual(t, "attempts", got, []string{"1 at 0s", "2 at 1s", "3 at 1m1s", "4 at 1m5s"})
		wantText(t, s.log, "reason=panic", "reason=timeout", `level=ERROR msg="the broadcast failed on this instance" taskId=a`)
	})
}

func TestOverlapAppliesToBroadcastsWithinTheInstance(t *testing.T) {
	onStation(t, 4, func(t *testing.T, s *station) {
		var working, cancelled atomic.Int32
		s.HandleWithoutTx("work", func(ctx context.Context, _ executor.Run) error {
			working.Add(1)
			defer working.Add(-1)
			select {
			case <-ctx.Done():
				cancelled.Add(1)
			case <-time.After(20 * time.Second):
			}
			return nil
		})
		s.want(round("a", task.OverlapQueue), "running")
		queued := round("a", task.OverlapQueue)
		s.want(queued, "busy queued")
		time.Sleep(time.Minute)
		s.want(queued, "running")

		passedOver := round("a", task.OverlapSkip)
		s.want(passedOver, "skipped skipped overlap")
		s.want(passedOver, "duplicated")
		s.want(round("a", task.OverlapAllow), "running")
		s.want(round("a", task.OverlapAllow), "busy full") // a task gets half of the slots
		s.want(round("b", task.OverlapAllow), "running")
		crowdedOut := round("d", task.OverlapAllow)
		s.want(crowdedOut, "busy full")

		s.want(round("a", task.OverlapReplace), "running")
		wantEqual(t, "working and cancelled", []int32{working.Load(), cancelled.Load()}, []int32{2, 2})
		s.want(crowdedOut, "running")
	})
}

func TestBroadcastsAreDrained(t *testing.T) {
	onStation(t, 0, func(t *testing.T, s *station) {
		ends := make(chan string, 10)
		s.HandleWithoutTx("work", func(ctx context.Context, run executor.Run) error {
			defer func() { ends <- run.TaskID }()
			switch run.TaskID {
			case "short":
				time.Sleep(10 * time.Second)
			case "endless":
				<-ctx.Done()
			case "failing":
				return errors.New("no cache")
			}
			return nil
		})
		for _, id := range []string{"failing", "short", "endless"} {
			run := round(id, task.OverlapQueue)
			run.TimeoutMs, run.RetryCount, run.RetryDelayMs = 0, 1, 5000
			s.want(run, "running")
		}
		began := time.Now()
		go s.stop()
		s.want(round("late", task.OverlapQueue), "busy draining")
		wantEqual(t, "ends", []string{<-ends, <-ends, <-ends}, []string{"failing", "short", "endless"})
		wantEqual(t, "the wait", time.Since(began), 30*time.Second)
		synctest.Wait()
	})
}

func TestAForgottenBroadcastIsNotRunAgain(t *testing.T) {
	onStation(t, 0, func(_ *testing.T, s *station) {
		s.HandleWithoutTx("work", func(context.Context, executor.Run) error { return nil })
		oldest := round("oldest", task.OverlapQueue)
		s.want(oldest, "running")
		for i := range 10_000 {
			s.want(round(fmt.Sprint("task", i), task.OverlapQueue), "running")
		}
		s.want(oldest, "skipped skipped misfire")
		s.want(round("oldest", task.OverlapQueue), "running")
	})
}

func TestABroadcastGetsAPlainTransactionAndNoLedger(t *testing.T) {
	d := onSQLite(t)
	s := d.start(t)
	must(wire.OpenLocal(s.Local()).Info(t.Context())) // waits for Run to begin
	run := s.handle(func(_ context.Context, run executor.Run, tx *gorm.DB) error {
		if err := pay(tx, run, fmt.Sprint("attempt ", run.Attempt)); err != nil || run.Attempt == 2 {
			return err
		}
		return errors.New("roll this back")
	})
	run = runOf(run.TaskID, run.ExecutorMethod, time.Now().UnixMilli())
	run.Broadcast, run.RetryCount = true, 1
	wantAnswer(t, s.send(t, run), "running")
	eventually(t, "the broadcast to succeed", func() bool { return s.log.Holds("the broadcast succeeded") })
	d.wantPayments(t, run, "attempt 2")
	d.wantAttempts(t, run)
}
