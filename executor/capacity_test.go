package executor_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func atMost(handlers int) func(*executor.Config) {
	return func(c *executor.Config) { c.MaxConcurrent = handlers }
}

// crowd starts runs of new tasks, which stand at the gate, until the executor is full. It returns how many it took.
func (s *service) crowd(t *testing.T, g *gate, method string) int {
	t.Helper()
	for n := 0; ; n++ {
		run, answered := newRun(method), make(chan protocol.Answer, 1)
		answer := s.sendAsync(t, run)
		go func() { answered <- answer() }()
		select {
		case <-g.arrivals:
		case a := <-answered:
			wantAnswer(t, a, "busy full")
			return n
		}
	}
}

// proveShort returns the next run of a task that the executor has seen to be short. A stall can make any run long.
func (s *service) proveShort(t *testing.T, method string) (next protocol.Trigger) {
	t.Helper()
	eventually(t, "a short run", func() bool {
		run, began := runOf(fmt.Sprint("short", serial.Add(1)), method, time.Now().UnixMilli()-1000), time.Now()
		wantAnswer(t, s.send(t, run), "success succeeded")
		next = runOf(run.TaskID, method, run.TriggerTime+1)
		return time.Since(began) < time.Second
	})
	return next
}

func TestAShortTaskIsKnownAfterARestart(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		before := d.start(t)
		short := before.proveShort(t, "pay")
		before.stop()

		s, g := d.start(t, atMost(2)), newGate(t)
		s.HandleWithoutTx("wait", g.wait)
		wantEqual(t, "long runs", s.crowd(t, g, "wait"), 1)
		wantAnswer(t, s.follow(t, short), "success succeeded")
		wantAnswer(t, s.send(t, newRun("pay")), "busy full")
	})
}

func TestALongRunCanBeSkippedOrReplacedThroughTheKeptSlot(t *testing.T) {
	d, g := onSQLite(t), newGate(t)
	s := d.start(t, atMost(2))
	s.HandleWithoutTx("wait", g.wait)
	at := func(method string, ago time.Duration, overlap task.Overlap) protocol.Trigger {
		run := runOf("report", method, time.Now().Add(-ago).UnixMilli())
		run.Overlap = overlap
		return run
	}
	first := s.sendAsync(t, at("wait", 3*time.Second, task.OverlapSkip))
	g.awaitArrival(t)
	wantAnswer(t, s.send(t, at("wait", 2*time.Second, task.OverlapSkip)), "skipped skipped overlap")
	replacement := s.sendAsync(t, at("pay", time.Second, task.OverlapReplace))
	wantAnswer(t, first(), "failure cancelled replaced")
	replacement()
}

func TestAnAbandonedHandlerKeepsItsSlot(t *testing.T) {
	for _, kind := range []string{"withTx", "withoutTx"} {
		t.Run(kind, func(t *testing.T) {
			d, g := onSQLite(t), newGate(t)
			s := d.start(t, atMost(1), func(c *executor.Config) { c.DrainTimeout = time.Hour })
			s.Handle("withTx", func(context.Context, executor.Run, *gorm.DB) error { return g.pass(context.Background()) })
			s.HandleWithoutTx("withoutTx", func(context.Context, executor.Run) error { return g.pass(context.Background()) })
			abandon := func() {
				run := newRun(kind)
				answer := s.sendAsync(t, run)
				g.awaitArrival(t)
				s.cancel(t, run)
				wantAnswer(t, answer(), "failure cancelled requested")
			}
			abandon()
			next := newRun("pay")
			wantAnswer(t, s.send(t, next), "busy full")
			g.open()
			wantAnswer(t, s.follow(t, next), "success succeeded")

			g = newGate(t)
			abandon()
			s.stop() // it does not wait for the handler
		})
	}
}

func TestAnAbandonedHandlerThatKeepsARunOutIsStuck(t *testing.T) {
	for _, kept := range []string{"another task", "its own task"} {
		t.Run(kept, func(t *testing.T) {
			d, g := onSQLite(t), newGate(t)
			slots, copies := 1, 1
			if kept == "its own task" { // which may have two of the slots
				slots, copies = 4, 2
			}
			s := d.start(t, atMost(slots))
			s.Handle("deaf", func(context.Context, executor.Run, *gorm.DB) error { return g.pass(context.Background()) })
			stuck := func() wire.Mark {
				for _, trouble := range answerTo[wire.SyncAnswer](t, s.request(wire.SyncPath, wire.Sync{Marks: &wire.MarksQuery{}})).Marks {
					return *trouble.Stuck
				}
				return wire.Mark{}
			}
			run := newRun("deaf")
			for range copies {
				answer := s.sendAsync(t, run)
				g.awaitArrival(t)
				s.cancel(t, run)
				answer()
				run = runOf(run.TaskID, "deaf", run.TriggerTime+1)
			}
			time.Sleep(2500 * time.Millisecond)
			wantEqual(t, "the mark while no run is kept out", stuck(), wire.Mark{})

			if kept == "another task" {
				run = newRun("pay")
			}
			wantAnswer(t, s.send(t, run), "busy full")
			eventually(t, "a mark", func() bool { return strings.Contains(stuck().Error, "keeps a slot") })
			wantEqual(t, "the mark is over", stuck().Over, false)
			g.open()
			eventually(t, "the mark's end", func() bool { return stuck().Over })
		})
	}
}

// sleeper makes "work" take as long as lengths says for its task, and otherwise no time. It ignores its context.
func (s *station) sleeper(lengths func(taskID string) time.Duration) (working *atomic.Int32) {
	working = new(atomic.Int32)
	work := func(_ context.Context, run executor.Run) error {
		working.Add(1)
		defer working.Add(-1)
		time.Sleep(lengths(run.TaskID))
		return nil
	}
	s.HandleWithoutTx("work", work)
	s.HandleWithoutTx("other", work)
	s.t.Cleanup(func() { time.Sleep(24 * time.Hour) })
	return working
}

// offer reports whether the executor has started the broadcast of this instant.
func (s *station) offer(taskID, method string) bool {
	run := runOf(taskID, method, time.Now().UnixMilli())
	run.Broadcast, run.TimeoutMs = true, 0
	defer synctest.Wait()
	return must(wire.OpenLocal(s.Local()).Trigger(s.t.Context(), run)).Status == protocol.StatusRunning
}

func longUnlessShort(taskID string) time.Duration {
	if taskID == "short" {
		return 10 * time.Millisecond
	}
	return 20 * time.Second
}

func TestLongWorkNeverTakesEverySlot(t *testing.T) {
	for limit, long := range map[int]int32{2: 1, 5: 4, 8: 6, 32: 28} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			onStation(t, limit, func(t *testing.T, s *station) {
				working := s.sleeper(longUnlessShort)
				s.offer("short", "other")
				for second := range 60 { // the long tasks are new at first, and later known
					time.Sleep(time.Second)
					synctest.Wait()
					for i := range 40 {
						s.offer(fmt.Sprint("long", i), "work")
					}
					wantEqual(t, "long handlers", working.Load(), long)
					if !s.offer("short", "other") {
						t.Fatalf("the short task did not start in second %d", second)
					}
				}
			})
		})
	}
}

func TestANewTaskGetsItsChanceButNeverTheLastSlot(t *testing.T) {
	onStation(t, 8, func(t *testing.T, s *station) {
		working := s.sleeper(longUnlessShort)
		for i := range 40 {
			s.offer(fmt.Sprint("long", i), "work")
		}
		wantEqual(t, "a new task with another method", s.offer("short", "other"), true)
		time.Sleep(time.Second)
		for i := range 40 { // their method has been short
			s.offer(fmt.Sprint("surprise", i), "other")
		}
		wantEqual(t, "long handlers", working.Load(), 7)
		wantEqual(t, "the short task", s.offer("short", "other"), true)

		bounded := round("bounded", task.OverlapQueue)
		bounded.TimeoutMs = 1000
		s.want(bounded, "running")
	})
}

func TestShortTasksUseEverySlotUntilTheyTurnLong(t *testing.T) {
	onStation(t, 5, func(t *testing.T, s *station) {
		var length atomic.Int64
		working := s.sleeper(func(string) time.Duration { return time.Duration(length.Load()) })
		atOnce := func(d time.Duration) (n int32) {
			length.Store(int64(d))
			for i := range 5 {
				s.offer(fmt.Sprint("task", 4-i), "work")
			}
			defer time.Sleep(time.Minute)
			return working.Load()
		}
		for range 3 {
			atOnce(0)
		}
		wantEqual(t, "handlers at once", []int32{atOnce(time.Millisecond), atOnce(10 * time.Second), atOnce(10 * time.Second), atOnce(10 * time.Second)},
			[]int32{5, 5, 5, 4})
	})
}

func TestAShortTaskIsRememberedAmongManyOthers(t *testing.T) {
	onStation(t, 2, func(t *testing.T, s *station) {
		s.sleeper(func(taskID string) time.Duration { return map[string]time.Duration{"long": time.Hour}[taskID] })
		s.offer("often", "work")
		s.offer("once", "work")
		s.Remember(100_000, "often")
		time.Sleep(time.Second)
		s.offer("long", "work")
		wantEqual(t, "the starts", []bool{s.offer("often", "work"), s.offer("once", "work")}, []bool{true, false})
	})
}

func TestAnAbandonedBroadcastHoldsItsTask(t *testing.T) {
	onStation(t, 4, func(t *testing.T, s *station) {
		working := s.sleeper(func(string) time.Duration { return time.Minute })
		abandon := func(taskID string, overlap task.Overlap, want string) {
			t.Helper()
			run := round(taskID, overlap)
			run.TimeoutMs = 100
			s.want(run, want)
		}
		abandon("a", task.OverlapQueue, "running")
		abandon("a", task.OverlapQueue, "busy queued")
		abandon("a", task.OverlapSkip, "skipped skipped overlap")
		for range 5 {
			abandon("a", task.OverlapReplace, "running")
		}
		wantEqual(t, "handlers at work", working.Load(), 1)
		time.Sleep(time.Minute)
		wantEqual(t, "handlers at work once the first has returned", working.Load(), 1)

		abandon("a", task.OverlapAllow, "running")
		abandon("a", task.OverlapAllow, "busy full") // they have the task's share
		began := time.Now()
		s.stop()
		wantEqual(t, "the shutdown's wait", time.Since(began), 0)
	})
}
