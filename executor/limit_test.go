package executor_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// An attempt that is lost has one of the two places at the start, and its run is never sent again.
func TestRunsShardsAndTimersShareALimitAcrossExecutors(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		limit := &protocol.Limit{Key: "bank", Size: 2}
		services := []*service{d.start(t, asShop), d.start(t, asShop)}
		timers := d.timerTask(t, services[0], func(e *wire.Entry) { e.Limit = limit })

		lost := newRun("pay")
		d.exec(t, fmt.Sprintf("INSERT INTO nacron_attempt (env, trigger_time, task_id, part, shard, attempt, shard_total, batch_id, executor_id, "+
			"instance, caller, followed, started_at, failure, failed_at, retry_at, error) VALUES ('prod', %d, '%s', '', 0, 1, 1, '%s', 'dead', "+
			"'', '', FALSE, 1, '', 0, 0, '')", lost.TriggerTime, lost.TaskID, lost.BatchID),
			fmt.Sprintf(`INSERT INTO nacron_task (env, task_id, entry) VALUES ('prod', 'nacron:limit:bank', '{"holders":[{"taskId":"%s","time":%d,"attempt":1}]}')`,
				lost.TaskID, lost.TriggerTime))

		var atWork, calls atomic.Int64
		full := make(chan struct{})
		markFull := sync.OnceFunc(func() { close(full) })
		for _, s := range services {
			s.HandleWithoutTx(timers.id, func(ctx context.Context, run executor.Run) error {
				defer atWork.Add(-1)
				switch n := atWork.Add(1); {
				case n > 2:
					t.Errorf("%s is attempt number %d under a limit of 2", run.BatchID, n)
				case n == 2:
					markFull()
				}
				select {
				case <-full: // so the lost attempt's place has been given away
				case <-ctx.Done():
					return ctx.Err()
				}
				time.Sleep(20 * time.Millisecond) // time for a third to start, if it could
				calls.Add(1)
				return nil
			})
		}

		timers.set(atOnce, "a", "b", "c", "d")
		runs := []protocol.Trigger{newRun(timers.id), newRun(timers.id), runOf(timers.id, timers.id, lost.TriggerTime)}
		sharded := newRun(timers.id)
		for shard := range 3 {
			sharded.Narrow("#asked", shard, 3)
			runs = append(runs, sharded)
		}
		var following sync.WaitGroup
		for i, run := range runs {
			run.Limit = limit
			following.Go(func() {
				if a := services[i%2].follow(t, run); a.Outcome != protocol.Succeeded || a.Attempt != 1 {
					t.Errorf("%s: %+v", run.BatchID, a)
				}
			})
		}
		following.Wait()
		timers.await()
		wantEqual(t, "calls", calls.Load(), 10)
		wantEqual(t, "the lost attempt", d.column(t, "SELECT failure FROM nacron_attempt WHERE task_id = ?", lost.TaskID), []string{"lost"})
	})
}

func TestEachTimerOfAGroupTakesAPlace(t *testing.T) {
	d := onSQLite(t)
	timers := d.timerTask(t, d.start(t, asShop), func(e *wire.Entry) { e.Limit = &protocol.Limit{Key: "bank", Size: 3} })
	timers.HandleMany(timers.id, func(_ context.Context, runs []executor.Run, tx *gorm.DB) error {
		return timers.pay(tx, fmt.Sprint(runs[0].Key, len(runs)))
	})
	timers.set(time.Now().Add(-time.Minute), "a", "b", "c", "d", "e", "f", "g", "h")
	timers.await()
	timers.wantPaid("a3", "d3", "g2")
}

// A handler is in a call to the bank that heeds no context, and its transaction is ended under it.
func TestAHandlerKeepsItsPlaceUntilItHasReturned(t *testing.T) {
	for _, how := range []string{"timeout", "cancel", "group"} {
		t.Run(how, func(t *testing.T) {
			d := onSQLite(t)
			limit := &protocol.Limit{Key: "bank", Size: 1}
			if how == "group" {
				limit.Size = 2
			}
			s := d.start(t, asShop)
			var calls atomic.Int64
			entered, release := make(chan struct{}), make(chan struct{})
			letGo := sync.OnceFunc(func() { close(release) })
			t.Cleanup(letGo)
			deaf := func() error {
				if calls.Add(1) == 1 {
					close(entered)
					<-release
				}
				return nil
			}
			s.Handle("deaf", func(context.Context, executor.Run, *gorm.DB) error { return deaf() })
			s.Handle("next", func(context.Context, executor.Run, *gorm.DB) error { return nil })
			first, next := newRun("deaf"), newRun("next")
			first.Limit, next.Limit = limit, limit
			switch how {
			case "timeout":
				first.TimeoutMs = 1000
				wantAnswer(t, s.follow(t, first), "failure failed timeout")
			case "cancel":
				answer := s.sendAsync(t, first)
				<-entered
				s.cancel(t, first)
				answer()
			default:
				timers := d.timerTask(t, s, func(e *wire.Entry) { e.Limit, e.TimeoutMs = limit, 1000 })
				timers.HandleMany(timers.id, func(context.Context, []executor.Run, *gorm.DB) error { return deaf() })
				timers.set(time.Now().Add(-time.Minute), "a", "b")
				eventually(t, "the group's attempts have ended", func() bool {
					return len(d.column(t, "SELECT batch_id FROM nacron_attempt WHERE failure = 'interrupted'")) == 2
				})
			}
			wantAnswer(t, s.send(t, next), "busy limit")
			wantEqual(t, "calls", calls.Load(), 1)
			letGo()
			wantAnswer(t, s.follow(t, next), "success succeeded")
		})
	}
}
