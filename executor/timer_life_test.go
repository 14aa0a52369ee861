package executor_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/wire"
)

func numbered(n int) (keys []string) {
	for i := range n {
		keys = append(keys, fmt.Sprintf("%03d", i))
	}
	return keys
}

func TestACancelAndAFiringHaveOneWinner(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		first, second := d.start(t, asShop), d.start(t, asShop)
		single, many := d.timerTask(t, first), d.timerTask(t, first, func(e *wire.Entry) { e.GroupSize = 5 })
		for _, s := range []*service{first, second} {
			single.on(s).paying(nil)
			many.on(s).payingMany(func([]string, *gorm.DB) error { return nil })
		}
		var callers sync.WaitGroup
		keys, kept := numbered(40), make([][]string, 2)
		for i, k := range []*timerTask{single, many} {
			callers.Go(func() {
				k.set(atOnce, keys...)
				eventually(t, "the first claim", func() bool { return len(k.rows("nacron_attempt", "caller", "failure")) > 0 })
				for _, key := range slices.Backward(keys) {
					if !k.unset(key) {
						kept[i] = append([]string{key}, kept[i]...)
					}
				}
			})
		}
		callers.Wait()
		for i, k := range []*timerTask{single, many} {
			k.await()
			k.wantPaid(kept[i]...)
		}
	})
}

func TestAFailedTimerOutlastsTheRetentionWithItsSteps(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		k := d.timerTask(t, d.start(t, asShop, func(c *executor.Config) { c.Retention = time.Second }))
		var mended atomic.Bool
		k.HandleWithoutTx(k.id, func(ctx context.Context, run executor.Run) error {
			if err := run.Step(ctx, "pay", func(tx *gorm.DB) error { return k.pay(tx, run.Key) }); err != nil || mended.Load() {
				return err
			}
			return errRefused
		})
		count := func(table string) int { return len(k.rows(table, "trigger_time", "part")) }
		k.set(atOnce, "retried", "cancelled")
		k.await("cancelled failed", "retried failed")
		eventually(t, "the runs to be pruned", func() bool { return count("nacron_attempt")+count("nacron_batch") == 0 })
		wantEqual(t, "steps", count("nacron_step"), 2)

		mended.Store(true)
		wantEqual(t, "found, though a step has committed", k.unset("cancelled"), false)
		retry := wire.Timers{Retry: &wire.TimerRetry{TaskID: k.id, To: nextYear.UnixMilli()}}
		wantEqual(t, "retried", must(wire.OpenLocal(k.Local()).Timers(context.Background(), retry)).Changed, 1)
		k.await()
		k.wantPaid("cancelled", "retried")
		eventually(t, "the steps to be pruned", func() bool { return count("nacron_step") == 0 })
	})
}

func TestATimerIsSetBeforeRunAndOutlivesItsExecutor(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		first, g := d.prepare(t, asShop), newGate(t)
		k := &timerTask{service: first, t: t, d: d, id: "close", entry: wire.Entry{Service: "shop", Method: "close", GroupSize: 1}}
		k.set(atOnce, "shut down", "died")
		// This is what a claim leaves, of an executor that has no lease.
		d.exec(t, "UPDATE nacron_timer SET state = 'running', run_part = part, run_time = due, executor_id = 'dead' WHERE timer_key = 'died'",
			"INSERT INTO nacron_attempt SELECT env, due, task_id, part, 0, 1, 1, part, 'dead', 'gone', timer_key, TRUE, due, '', 0, 0, '' "+
				"FROM nacron_timer WHERE timer_key = 'died'")
		k.paying(func(ctx context.Context, run executor.Run, _ *gorm.DB) error {
			if run.Key == "died" {
				return nil
			}
			return g.pass(ctx)
		})
		first.run(t)
		k.report()
		g.awaitArrival(t)
		first.stop()
		if got := k.rows("nacron_attempt", "caller", "failure"); !slices.Contains(got, "shut down interrupted") {
			t.Errorf("got the attempts %q", got)
		}
		k.on(d.start(t, asShop)).paying(nil).await()
		k.wantPaid("died", "shut down")
		wantText(t, k.rows("nacron_attempt", "caller", "failure"), "died lost")
	})
}

func TestAShutdownGivesBackTheTimersThatWereClaimedAhead(t *testing.T) {
	d, g := onSQLite(t), newGate(t)
	k := d.timerTask(t, d.start(t, asShop, func(c *executor.Config) { c.MaxConcurrent = 1 }), func(e *wire.Entry) { e.GroupSize = 8 })
	k.HandleMany(k.id, func(ctx context.Context, runs []executor.Run, _ *gorm.DB) error {
		if len(runs) == 8 { // so one half waits for the slot that the other has
			return errRefused
		}
		return g.pass(ctx)
	})
	k.set(atOnce, numbered(8)...)
	g.awaitArrival(t)
	k.stop()
	for _, attempt := range k.rows("nacron_attempt", "attempt", "failure") {
		wantEqual(t, "an attempt", attempt, "1 interrupted")
	}
	wantEqual(t, "timers that wait", len(d.column(t, "SELECT part FROM nacron_timer WHERE state = 'waiting' AND run_part = part")), 8)
}

func TestTimersLeaveSlotsToOtherTasks(t *testing.T) {
	d, g := onSQLite(t), newGate(t)
	s := d.start(t, asShop, func(c *executor.Config) { c.MaxConcurrent = 8 })
	k, other := d.timerTask(t, s), d.timerTask(t, s).paying(nil)
	k.HandleWithoutTx(k.id, g.wait)
	k.set(atOnce, numbered(20)...)
	for range 4 {
		g.awaitArrival(t)
	}
	wantAnswer(t, s.follow(t, newRun("pay")), "success succeeded")
	other.set(atOnce, "k")
	other.await()
	wantEqual(t, "attempts, none of them without a slot", len(k.rows("nacron_attempt", "caller", "failure")), 4)
	g.open()
	k.await()
}

func TestATimersAttemptIsWatchedAsAnyOther(t *testing.T) {
	spans := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	d := onSQLite(t)
	k := d.timerTask(t, d.start(t, asShop, func(c *executor.Config) { c.TracerProvider = provider }),
		func(e *wire.Entry) { e.WarnAfterMs, e.TimeoutMs = 1, 200 })
	k.Handle(k.id, func(ctx context.Context, _ executor.Run, _ *gorm.DB) error { <-ctx.Done(); return nil })
	ctx, request := provider.Tracer("shop").Start(context.Background(), "POST /orders")
	must(0, k.db.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
		return k.Schedule(tx, executor.Timer{Task: k.id, Key: "k", At: time.UnixMilli(1000)})
	}))
	k.await("k failed")
	k.wantOutcomes("failed timeout")
	eventually(t, "the span", func() bool { return len(spans.Ended()) == 1 })
	links := spans.Ended()[0].Links()
	if len(links) != 1 || links[0].SpanContext.SpanID() != request.SpanContext().SpanID() {
		t.Errorf("the span has the links %+v", links)
	}
	marks := k.sync(wire.Sync{Marks: &wire.MarksQuery{}}).Marks
	if len(marks) != 1 || marks[0].Failed != nil || !strings.HasPrefix(marks[0].Slow.BatchID, k.id+"@1000#timer-") {
		t.Errorf("got the marks %+v", marks)
	}
}

func TestWithoutASQLLedgerThereAreNoTimers(t *testing.T) {
	d := onSQLite(t)
	s := d.start(t, func(c *executor.Config) { c.BroadcastOnly = true })
	must(0, s.db.Transaction(func(tx *gorm.DB) error {
		_, err := s.Unschedule(tx, "close", "k")
		wantText(t, errors.Join(err, s.Schedule(tx, executor.Timer{Task: "close", Key: "k"})), "Unschedule: this executor has no timers", " Schedule: this executor has no timers")
		return nil
	}))
	wantEqual(t, "it says that it has timers", s.info(t).Timers, false)
}

func TestASweepLeavesAnotherServicesTaskItsRetention(t *testing.T) {
	d := onSQLite(t)
	k := d.timerTask(t, d.start(t, asShop)).paying(func(context.Context, executor.Run, *gorm.DB) error { return errRefused })
	k.set(atOnce, "k")
	k.await("k failed")
	k.stop()
	before := k.rows("nacron_task", "task_id", "retention")
	k = k.on(d.start(t, func(c *executor.Config) { c.Retention = time.Hour }))
	wantEqual(t, "found", k.unset("k"), true)
	k.await()
	wantEqual(t, "the retention", k.rows("nacron_task", "task_id", "retention"), before)
}

func TestAHalfThatGetsNoSlotIsGivenBack(t *testing.T) {
	d, g := onSQLite(t), newGate(t)
	k := d.timerTask(t, d.start(t, asShop, func(c *executor.Config) { c.MaxConcurrent = 1 }), func(e *wire.Entry) { e.TimeoutMs = 200 })
	k.payingMany(func([]string, *gorm.DB) error { return g.pass(t.Context()) }) // it keeps the only slot past its timeout
	k.set(atOnce, "a", "b")
	g.awaitArrival(t)
	k.await("a waiting", "b waiting")
	k.wantAttempts("a interrupted", "b interrupted")
}

func TestOnlyATimersOwnParamsMayHaveUnknownKeys(t *testing.T) {
	d := onSQLite(t)
	k := d.timerTask(t, d.start(t, asShop), func(e *wire.Entry) { e.Params = []byte(`{"coupon":1}`) })
	k.Handle(k.id, executor.WithParams(func(_ context.Context, _ executor.Run, tx *gorm.DB, p struct{ Order string }) error {
		return k.pay(tx, p.Order)
	}))
	k.inTx(func(tx *gorm.DB) error {
		return k.Schedule(tx, executor.Timer{Task: k.id, Key: "own", Params: map[string]any{"order": "7", "coupon": 1}})
	})
	k.set(atOnce, "listed")
	k.await("listed failed")
	k.wantPaid("7")
}

// die leaves the task's timers as an executor does that has claimed them, committed some of the work of the one called
// partial, and lost its lease.
func (k *timerTask) die() {
	own := " WHERE task_id = '" + k.id + "'"
	k.d.exec(k.t, "INSERT INTO nacron_attempt SELECT env, due, task_id, part, 0, 1, 1, part, 'dead', 'gone', timer_key, TRUE, due, '', 0, 0, '' FROM nacron_timer"+own,
		"INSERT INTO nacron_step SELECT env, due, task_id, part, 0, 'witness:"+strings.Repeat("W", 26)+"', 1, due FROM nacron_timer"+own+" AND timer_key = 'partial'",
		"UPDATE nacron_timer SET state = 'running', run_part = part, run_time = due, executor_id = 'dead'"+own)
}

func TestALostTimersWitnessIsReadBeforeItCanGetANewRun(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		k := d.timerTask(t, d.start(t, asShop), func(e *wire.Entry) { e.Held = true }).paying(nil)
		ask := func(q wire.Timers) wire.TimersAnswer { return must(wire.OpenLocal(k.Local()).Timers(t.Context(), q)) }
		k.set(atOnce, "clean", "partial")
		k.die()
		k.await("clean waiting", "partial failed")
		k.wantOutcomes("failed partial")

		d.exec(t, "DELETE FROM nacron_step", "DELETE FROM nacron_attempt", "DELETE FROM nacron_batch") // as a pruner would
		k.report(func(e *wire.Entry) { e.Held = false })
		wantEqual(t, "retried with the rest", ask(wire.Timers{Retry: &wire.TimerRetry{TaskID: k.id, To: nextYear.UnixMilli()}}).Changed, 0)
		k.await("partial failed")
		k.wantPaid("clean")

		name := wire.TimerName{TaskID: k.id, Key: "partial"}
		found := ask(wire.Timers{Find: &name}).Found
		wantText(t, found.Error, "attempt 1 committed some of its work")
		fire := wire.TimerChange{TimerName: name, BatchID: found.BatchID, Action: wire.TimerFire}
		wantEqual(t, "unconfirmed", ask(wire.Timers{Change: &fire}).Refused, wire.TimerIsAnother)
		fire.Risk = found.Reason
		wantEqual(t, "confirmed", ask(wire.Timers{Change: &fire}).Changed, 1)
		k.await()
		k.wantPaid("clean", "partial")
	})
}
