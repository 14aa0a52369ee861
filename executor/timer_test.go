package executor_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

var errRefused = errors.New("refused")

// The cases on one database share its tables and its executor, which cost more than they do.
func onShop(t *testing.T, d *database, cases map[string]func(*testing.T, *timerTask)) {
	s := d.start(t, asShop)
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			if !d.isSQLite() { // there an open transaction keeps all others out
				t.Parallel()
			}
			test(t, d.timerTask(t, s))
		})
	}
}

func TestTimers(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		onShop(t, d, map[string]func(*testing.T, *timerTask){
			"fires once and not early":     timerFiresOnceAndNotEarly,
			"goes with its transaction":    timerGoesWithItsTransaction,
			"is moved and cancelled":       timerIsMovedAndCancelled,
			"refuses bad input":            timerRefusesBadInput,
			"is retried and kept":          timerIsRetriedAndKept,
			"is set by its own handler":    timerIsSetByItsOwnHandler,
			"waits for its entry":          timerWaitsForItsEntry,
			"works without a transaction":  timerWorksWithoutATransaction,
			"backlog is worked off":        backlogIsWorkedOff,
			"group is split":               groupIsSplit,
			"group that is partial":        groupThatIsPartialFailsWhole,
			"group takes a scheduled run":  groupTakesAScheduledRun,
			"is set through cached stmts":  timerIsSetThroughCachedStatements,
			"is late and keeps its record": lateTimerAgesFromItsFiring,
		})
	})
}

func timerFiresOnceAndNotEarly(t *testing.T, k *timerTask) {
	k.report(func(e *wire.Entry) { e.Params, e.Children = json.RawMessage(`{"own":1}`), []string{"child"} })
	runs := make(chan executor.Run, 2)
	k.paying(func(_ context.Context, run executor.Run, _ *gorm.DB) error {
		if time.Now().Before(run.TriggerTime) {
			t.Errorf("%s fired before %s", run.Key, run.TriggerTime)
		}
		run.Logger.Info("closing")
		runs <- run
		return nil
	})
	at := time.Now().Add(300 * time.Millisecond).Truncate(time.Millisecond)
	k.inTx(func(tx *gorm.DB) error {
		return k.Schedule(tx, executor.Timer{Task: k.id, Key: "订单'; 1", At: at, Params: map[string]string{"a": "<b>; COMMIT"}})
	})
	k.await()
	run := <-runs
	wantEqual(t, "run", fmt.Sprint(run.TaskID, run.Key, run.TriggerTime, string(run.Params)), fmt.Sprint(k.id, "订单'; 1", at, `{"a":"<b>; COMMIT"}`))
	wantText(t, run.BatchID, fmt.Sprintf("%s@%d#timer-", k.id, at.UnixMilli()))

	k.set(atOnce, run.Key) // the key is free again
	k.await()
	next := <-runs
	if next.BatchID == run.BatchID || string(next.Params) != `{"own":1}` || next.TriggerTime.Before(at) {
		t.Errorf("the next timer has the run %+v", next)
	}
	k.wantPaid(run.Key, run.Key)
	k.wantOutcomes("succeeded ", "succeeded ")
	wantEqual(t, "children", len(k.rows("nacron_pending", "child", "part")), 2)
	wantEqual(t, "found after its success", k.unset(run.Key), false)
	eventually(t, "the logs and the counts", func() bool {
		return len(k.rows("nacron_log", "attempt", "log")) == 2 && k.fired().Outcomes[protocol.Succeeded] == 2 && k.fired().Lateness.Count == 2
	})
}

func (k *timerTask) fired() wire.Fired {
	info := must(wire.OpenLocal(k.Local()).Info(context.Background()))
	for _, fired := range info.Fired {
		if fired.TaskID == k.id && info.Timers {
			return fired
		}
	}
	return wire.Fired{}
}

func timerGoesWithItsTransaction(t *testing.T, k *timerTask) {
	k.paying(nil)
	err := k.db.Transaction(func(tx *gorm.DB) error {
		return errors.Join(k.Schedule(tx, executor.Timer{Task: k.id, Key: "undone"}), errRefused)
	})
	wantEqual(t, "error", err.Error(), errRefused.Error())
	k.set(nextYear, "kept")
	_ = k.db.Transaction(func(tx *gorm.DB) error {
		wantEqual(t, "found", must(k.Unschedule(tx, k.id, "kept")), true)
		return errRefused
	})
	k.inTx(func(tx *gorm.DB) error {
		must(0, k.Schedule(tx, executor.Timer{Task: k.id, Key: "late"}))
		if !k.d.isSQLite() { // a later timer fires while this transaction is open
			k.set(atOnce, "overtakes")
			k.await("kept waiting")
			k.d.exec(t, "DELETE FROM payments WHERE note = 'overtakes'")
		}
		return nil
	})
	k.await("kept waiting")
	k.wantPaid("late")
}

func timerIsMovedAndCancelled(t *testing.T, k *timerTask) {
	k.paying(nil)
	k.set(nextYear, "a", "A", "a ", "b")
	wantEqual(t, "found", []bool{k.unset("b"), k.unset("b"), k.unset("never")}, []bool{true, false, false})
	k.inTx(func(tx *gorm.DB) error {
		return errors.Join(k.Schedule(tx, executor.Timer{Task: k.id, Key: "c"}), k.Schedule(tx, executor.Timer{Task: k.id, Key: "c", At: nextYear}))
	})
	k.set(atOnce, "a")
	k.await("A waiting", "a  waiting", "c waiting")
	k.wantPaid("a")
	k.wantOutcomes("succeeded ")
}

func timerRefusesBadInput(t *testing.T, k *timerTask) {
	k.inTx(func(tx *gorm.DB) error {
		for want, timers := range map[string][]executor.Timer{
			"1 to 200 bytes": {{Task: k.id}, {Task: k.id, Key: strings.Repeat("x", 201)}, {Task: k.id, Key: "\xff"}},
			"task ID":        {{Key: "k"}, {Task: "a b", Key: "k"}},
			"1970 and 9999":  {{Task: k.id, Key: "k", At: time.Unix(0, 0)}, {Task: k.id, Key: "k", At: time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)}},
			"params": {{Task: k.id, Key: "k", Params: func() {}}, {Task: k.id, Key: "k", Params: strings.Repeat("x", 64<<10)},
				{Task: k.id, Key: "k", Params: json.RawMessage("\"\xff\"")}},
		} {
			for _, timer := range timers {
				wantText(t, k.Schedule(tx, timer), want)
			}
		}
		_, err := k.Unschedule(tx, k.id, "")
		wantText(t, err, "1 to 200 bytes")
		return errors.Join(k.pay(tx, "usable"), k.Schedule(tx, executor.Timer{Task: k.id, Key: strings.Repeat("\x00", 200),
			At: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC), Params: strings.Repeat("x", 64<<10-2)}))
	})
	k.wantPaid("usable")
	wantEqual(t, "the largest timer is found", k.unset(strings.Repeat("\x00", 200)), true)
	for _, db := range []*gorm.DB{nil, {}, k.db, k.db.Session(&gorm.Session{PrepareStmt: true})} {
		_, err := k.Unschedule(db, k.id, "k")
		wantText(t, errors.Join(err), "needs a transaction")
		wantText(t, k.Schedule(db, executor.Timer{Task: k.id, Key: "k"}), "needs a transaction")
	}
	k.await()
}

func timerIsRetriedAndKept(t *testing.T, k *timerTask) {
	k.report(func(e *wire.Entry) { e.RetryCount, e.RetryDelayMs = 1, 50 })
	var mended atomic.Bool
	k.paying(func(_ context.Context, run executor.Run, _ *gorm.DB) error {
		if mended.Load() || run.Key == "flaky" && run.Attempt == 2 {
			return nil
		}
		return errRefused
	})
	k.set(atOnce, "flaky", "paid", "replaced")
	k.await("paid failed", "replaced failed")
	k.wantAttempts("flaky ", "flaky error", "paid error", "paid error", "replaced error", "replaced error")
	wantEqual(t, "errors", k.rows("nacron_timer", "timer_key", "error"), []string{"paid error: refused", "replaced error: refused"})
	mended.Store(true)
	wantEqual(t, "found", []bool{k.unset("paid"), k.unset("paid")}, []bool{true, false})
	k.set(atOnce, "replaced")
	k.await()
	k.wantPaid("flaky", "replaced")
	k.wantOutcomes("failed error", "failed error", "succeeded ", "succeeded ")
	eventually(t, "the counts", func() bool {
		return k.fired().Failures[protocol.ReasonError] == 5 && k.fired().Outcomes[protocol.Failed] == 2
	})
}

func timerIsSetByItsOwnHandler(t *testing.T, k *timerTask) {
	k.paying(func(ctx context.Context, run executor.Run, tx *gorm.DB) error {
		own := executor.Timer{Task: k.id, Key: run.Key, At: nextYear}
		switch run.Key {
		case "polls":
			if string(run.Params) == "{}" {
				own.At, own.Params = atOnce, 2
			}
			return k.Schedule(tx, own)
		case "savepoint":
			_ = tx.Transaction(func(tx *gorm.DB) error { return errors.Join(k.Schedule(tx, own), errRefused) })
		case "unsets":
			before := must(k.Unschedule(tx, k.id, run.Key))
			must(0, k.Schedule(tx, own))
			wantEqual(t, "found", []bool{before, must(k.Unschedule(tx, k.id, run.Key))}, []bool{false, true})
		case "fails":
			return errors.Join(k.Schedule(tx, own), errRefused)
		case "other":
			wantEqual(t, "found", must(k.Unschedule(tx, k.id, "idle")), true)
			return k.Schedule(tx, executor.Timer{Task: k.id, Key: "set by other", At: nextYear})
		case "outside":
			if !k.d.isSQLite() { // there no second transaction can begin
				err := k.db.WithContext(executor.RepeatableWrites(ctx)).Transaction(func(tx *gorm.DB) error { return k.Schedule(tx, own) })
				wantText(t, err, "pass the handler's tx")
			}
		}
		return nil
	})
	k.set(nextYear, "idle")
	k.set(atOnce, "polls", "savepoint", "unsets", "fails", "other", "outside")
	eventually(t, "the second poll", func() bool { return len(k.rows("nacron_batch", "outcome", "part")) == 7 })
	k.await("fails failed", "polls waiting", "set by other waiting")
	k.wantPaid("other", "outside", "polls", "polls", "savepoint", "unsets")
	k.wantAttempts("fails error", "other ", "outside ", "polls ", "polls ", "savepoint ", "unsets ")
}

func timerWaitsForItsEntry(t *testing.T, k *timerTask) {
	k.paying(nil)
	k.set(atOnce, "first")
	k.await()
	// Each time, a timer of another task shows that a poll has come and gone.
	witness := k.d.timerTask(t, k.service).paying(nil)
	fits := k.entry
	for i, unfit := range []func(*wire.Entry){
		func(e *wire.Entry) { e.Held = true },
		func(e *wire.Entry) { e.Service = "elsewhere" + k.id },
		func(e *wire.Entry) { e.Method = "unknown" },
		func(e *wire.Entry) { e.Tags = map[string]string{"zone": "b"} },
	} {
		k.report(func(e *wire.Entry) { *e = fits }, unfit)
		if i == 0 {
			k.set(atOnce, "second")
		}
		for range 2 {
			witness.set(atOnce, "k")
			witness.await()
		}
		k.wantAttempts("first ")
	}
	k.report(func(e *wire.Entry) { *e, e.Service = fits, "learnt"+k.id })
	wantEqual(t, "the answer says that it has timers", k.sync(wire.Sync{Service: "learnt" + k.id}).Timers, true)
	k.await()
	k.wantPaid("first", "second")
}

func timerWorksWithoutATransaction(t *testing.T, k *timerTask) {
	k.report(func(e *wire.Entry) { e.RetryCount = 1 })
	started, goOn := make(chan struct{}), make(chan struct{})
	k.HandleWithoutTx(k.id, func(ctx context.Context, run executor.Run) error {
		err := run.Step(ctx, "pay", func(tx *gorm.DB) error {
			return errors.Join(k.pay(tx, run.Key), k.Schedule(tx, executor.Timer{Task: k.id, Key: "after " + run.Key, At: nextYear}))
		})
		if run.Key == "cancelled" {
			close(started)
			<-goOn
		}
		if run.Attempt == 1 {
			return errRefused
		}
		return err
	})
	k.set(atOnce, "retried", "cancelled")
	<-started
	wantEqual(t, "found once it has started", k.unset("cancelled"), false)
	close(goOn)
	k.await("after cancelled waiting", "after retried waiting")
	k.wantPaid("cancelled", "retried")
	k.wantAttempts("cancelled error", "retried ", "retried error")
	k.wantOutcomes("cancelled requested", "succeeded ")
	wantEqual(t, "steps, which are pruned with their runs", k.rows("nacron_step", "trigger_time", "part"), k.rows("nacron_batch", "trigger_time", "part"))
}

// payingMany gives the task a handler that pays each key, and then calls then.
func (k *timerTask) payingMany(then func(keys []string, tx *gorm.DB) error) {
	k.HandleMany(k.id, func(_ context.Context, runs []executor.Run, tx *gorm.DB) error {
		var keys []string
		for _, run := range runs {
			if keys = append(keys, run.Key); k.pay(tx, run.Key) != nil {
				return errors.New("could not pay")
			}
		}
		return then(keys, tx)
	})
}

func groupIsSplit(t *testing.T, k *timerTask) {
	k.report(func(e *wire.Entry) { e.GroupSize, e.RetryCount = 4, 1 })
	var largest atomic.Int64
	k.payingMany(func(keys []string, _ *gorm.DB) error {
		if len(keys) >= 4 {
			largest.Store(max(largest.Load(), int64(len(keys))))
		}
		if strings.Contains(fmt.Sprint(keys), "bad") {
			panic("a bad order")
		}
		return nil
	})
	k.set(atOnce, "a", "b", "bad", "c", "d", "e")
	k.await("bad failed")
	k.wantPaid("a", "b", "c", "d", "e")
	k.wantAttempts("a ", "b ", "bad panic", "bad panic", "c ", "d ", "e ")
	wantEqual(t, "the largest group", largest.Load(), 4)
}

func groupThatIsPartialFailsWhole(t *testing.T, k *timerTask) {
	k.report(func(e *wire.Entry) { e.RetryCount = 1 })
	k.payingMany(func(keys []string, tx *gorm.DB) error {
		return errors.Join(k.Schedule(tx, executor.Timer{Task: k.id, Key: keys[0]}), tx.Exec("COMMIT").Error, errRefused)
	})
	k.set(atOnce, "a", "b", "c")
	k.await("a failed", "b failed", "c failed")
	k.wantPaid("a", "b", "c")
	k.wantAttempts("a partial", "b partial", "c partial")
	wantEqual(t, "witnesses, by which each would be judged after a crash", len(k.rows("nacron_step", "part", "step")), 3)
}

func groupTakesAScheduledRun(t *testing.T, k *timerTask) {
	k.payingMany(func([]string, *gorm.DB) error { return nil })
	wantAnswer(t, k.follow(t, newRun(k.id)), "success succeeded")
	k.wantPaid("")
}

func timerIsSetThroughCachedStatements(t *testing.T, k *timerTask) {
	cached := func(db *gorm.DB) *gorm.DB { return db.Session(&gorm.Session{PrepareStmt: true}) }
	k.paying(func(_ context.Context, run executor.Run, tx *gorm.DB) error {
		return k.Schedule(cached(tx), executor.Timer{Task: k.id, Key: run.Key, At: nextYear})
	})
	must(0, cached(k.db).Transaction(func(tx *gorm.DB) error {
		wantEqual(t, "found", must(k.Unschedule(tx, k.id, "k")), false)
		return k.Schedule(tx, executor.Timer{Task: k.id, Key: "k"})
	}))
	eventually(t, "the run", func() bool { return len(k.rows("nacron_batch", "outcome", "part")) > 0 })
	k.await("k waiting")
	k.wantOutcomes("succeeded ")
}

func lateTimerAgesFromItsFiring(t *testing.T, k *timerTask) {
	began, longAgo := time.Now().Add(-time.Minute).UnixMilli(), time.Now().AddDate(-1, 0, 0)
	k.set(longAgo, "set late", "waited")
	k.d.exec(t, fmt.Sprintf("UPDATE nacron_timer SET due = at_time WHERE task_id = '%s' AND timer_key = 'waited'", k.id))
	k.paying(nil)
	k.report()
	k.await()
	wantEqual(t, "runs that have their own time in the batch ID, and a recent one in the ledger", len(k.d.column(t,
		"SELECT part FROM nacron_batch WHERE task_id = ? AND batch_id LIKE ? AND trigger_time > ?", k.id, fmt.Sprintf("%%@%d#%%", longAgo.UnixMilli()), began)), 2)
}

// Its groups are larger than one statement takes, and its params more than one claim does.
func backlogIsWorkedOff(t *testing.T, k *timerTask) {
	keys := numbered(320)
	k.report(func(e *wire.Entry) { e.Held = true })
	k.inTx(func(tx *gorm.DB) error {
		for i, key := range keys {
			timer := executor.Timer{Task: k.id, Key: key}
			if i < 70 {
				timer.Params = strings.Repeat("x", 62<<10)
			}
			must(0, k.Schedule(tx, timer))
		}
		return nil
	})
	var calls atomic.Int64
	k.HandleMany(k.id, func(_ context.Context, runs []executor.Run, tx *gorm.DB) error {
		var payments []payment
		for _, run := range runs {
			payments = append(payments, payment{k.id, run.Key})
		}
		calls.Add(1)
		return tx.Create(payments).Error
	})
	k.report(func(e *wire.Entry) { e.Held, e.GroupSize = false, 1000 })
	k.await()
	k.wantPaid(keys...)
	wantEqual(t, "calls", calls.Load(), 2)
}
