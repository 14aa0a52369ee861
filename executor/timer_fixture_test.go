package executor_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/wire"
)

// timerTask is a task in the ledger of a service called shop.
type timerTask struct {
	*service
	t     *testing.T
	d     *database
	id    string
	entry wire.Entry
}

func asShop(c *executor.Config) { c.Service = "shop" }

// timerTask reports a new task, whose method has the task's own name and no handler yet.
func (d *database) timerTask(t *testing.T, s *service, changes ...func(*wire.Entry)) *timerTask {
	t.Helper()
	k := &timerTask{service: s, t: t, d: d, id: fmt.Sprint("task", serial.Add(1))}
	k.entry = wire.Entry{Service: "shop", Method: k.id, TimeoutMs: patience.Milliseconds(), GroupSize: 100}
	k.report(changes...)
	return k
}

// report changes the task's entry, as a dispatcher does.
func (k *timerTask) report(changes ...func(*wire.Entry)) {
	k.t.Helper()
	for _, change := range changes {
		change(&k.entry)
	}
	definition := fmt.Sprint("d", serial.Add(1))
	eventually(k.t, "the report to be stored", func() bool {
		state := k.sync(wire.Sync{Tasks: []wire.TaskSync{{TaskID: k.id}}})
		report := &wire.Report{Source: "list", Definition: definition,
			Periods: []wire.Period{{Since: state.Now, ConfirmedAt: state.Now}}, Entry: &k.entry}
		return k.sync(wire.Sync{Tasks: []wire.TaskSync{{TaskID: k.id, Report: report}}}).Tasks[0].Definition == definition
	})
}

func (k *timerTask) sync(s wire.Sync) wire.SyncAnswer {
	return must(wire.OpenLocal(k.Local()).Sync(context.Background(), s))
}

// on returns the same task in another service.
func (k *timerTask) on(s *service) *timerTask {
	other := *k
	other.service = s
	return &other
}

// paying gives the task a handler that pays its key, and then calls then.
func (k *timerTask) paying(then handlerFunc) *timerTask {
	k.Handle(k.id, func(ctx context.Context, run executor.Run, tx *gorm.DB) error {
		if err := k.pay(tx, run.Key); err != nil || then == nil {
			return err
		}
		return then(ctx, run, tx)
	})
	return k
}

func (k *timerTask) pay(tx *gorm.DB, note string) error { return tx.Create(&payment{k.id, note}).Error }

// inTx commits a caller's transaction.
func (k *timerTask) inTx(work func(tx *gorm.DB) error) {
	k.t.Helper()
	if err := k.db.Transaction(work); err != nil {
		k.t.Fatal(err)
	}
}

var atOnce, nextYear = time.Time{}, time.Now().AddDate(1, 0, 0)

// set sets timers in one transaction.
func (k *timerTask) set(at time.Time, keys ...string) {
	k.t.Helper()
	k.inTx(func(tx *gorm.DB) error {
		for _, key := range keys {
			if err := k.Schedule(tx, executor.Timer{Task: k.id, Key: key, At: at}); err != nil {
				return err
			}
		}
		return nil
	})
}

func (k *timerTask) unset(key string) (found bool) {
	k.t.Helper()
	k.inTx(func(tx *gorm.DB) (err error) {
		found, err = k.Unschedule(tx, k.id, key)
		return err
	})
	return found
}

// rows returns two columns of the task's rows in a table, with a space between them.
func (k *timerTask) rows(table, first, second string) (lines []string) {
	k.t.Helper()
	rows := must(k.d.observer.Raw(fmt.Sprintf("SELECT %[1]s, %[2]s FROM %[3]s WHERE task_id = ? ORDER BY %[1]s, %[2]s", first, second, table), k.id).Rows())
	defer rows.Close()
	for rows.Next() {
		var x, y string
		must(0, rows.Scan(&x, &y))
		lines = append(lines, x+" "+y)
	}
	return lines
}

// await waits until the task's timers are these, each as its key and state.
func (k *timerTask) await(timers ...string) {
	k.t.Helper()
	eventually(k.t, fmt.Sprint("the timers ", timers), func() bool {
		return fmt.Sprint(k.rows("nacron_timer", "timer_key", "state")) == fmt.Sprint(timers)
	})
}

func (k *timerTask) wantPaid(notes ...string) {
	k.t.Helper()
	wantEqual(k.t, "payments", k.d.column(k.t, "SELECT note FROM payments WHERE batch = ? ORDER BY note", k.id), notes)
}

// wantAttempts takes each as its key and its failure.
func (k *timerTask) wantAttempts(attempts ...string) {
	k.t.Helper()
	wantEqual(k.t, "attempts", k.rows("nacron_attempt", "caller", "failure"), attempts)
}

// wantOutcomes takes each with its reason.
func (k *timerTask) wantOutcomes(outcomes ...string) {
	k.t.Helper()
	wantEqual(k.t, "outcomes", k.rows("nacron_batch", "outcome", "reason"), outcomes)
}
