package executor_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestARunCommitsOnce(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		a, b := d.start(t), d.start(t)

		t.Run("sent again", func(t *testing.T) {
			run := newRun("pay")
			wantAnswer(t, a.send(t, run), "success succeeded")
			wantAnswer(t, a.send(t, run), "duplicated succeeded")
			wantAnswer(t, b.send(t, run), "duplicated succeeded")
			d.wantPayments(t, run, "paid")
			d.wantAttempts(t, run, "")
		})

		t.Run("sent 100 times at once", func(t *testing.T) {
			var calls, successes atomic.Int32
			count := func(_ context.Context, run executor.Run, tx *gorm.DB) error {
				calls.Add(1)
				return pay(tx, run, "paid")
			}
			run := a.handle(count)
			b.Handle(run.ExecutorMethod, count)
			var senders sync.WaitGroup
			for i := range 100 {
				senders.Go(func() {
					switch answer := []*service{a, b}[i%2].send(t, run); summary(answer) {
					case "success succeeded":
						successes.Add(1)
					case "running", "duplicated succeeded":
					default:
						t.Errorf("got the answer %+v", answer)
					}
				})
			}
			senders.Wait()
			wantEqual(t, "calls and successes", []int32{calls.Load(), successes.Load()}, []int32{1, 1})
			d.wantPayments(t, run, "paid")
		})

		t.Run("as shard 0 and unsharded", func(t *testing.T) {
			whole := newRun("pay")
			shard := whole
			shard.BatchID, shard.ShardTotal = whole.BatchID+"#shard-0", 2
			wantAnswer(t, a.send(t, whole), "success succeeded")
			wantRefusal(t, a.request(protocol.TriggerPath, shard), 409, protocol.CodeShardTotal, "1 shards")
			d.wantPayments(t, shard)
		})
	})
}

func TestRunsThatLookAlikeStayApart(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		prod := d.start(t)
		instant := time.Now().UnixMilli()
		for _, taskID := range []string{"job", "Job", "resume", "résumé", "关闭订单", "关闭定单"} {
			for _, part := range []string{"", "#manual-a", "#manual-A"} {
				run := runOf(taskID, "pay", instant)
				run.BatchID += part
				wantAnswer(t, prod.send(t, run), "success succeeded")
				wantAnswer(t, prod.send(t, run), "duplicated succeeded")
				d.wantPayments(t, run, "paid")
			}
		}

		run := runOf("job", "pay", instant)
		for _, env := range []string{"staging", "Prod"} {
			wantAnswer(t, d.start(t, func(c *executor.Config) { c.Env = env }).send(t, run), "success succeeded")
		}
		d.wantPayments(t, run, "paid", "paid", "paid")
	})
}

func TestManyTasksAtOnce(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		services := []*service{d.start(t), d.start(t)}
		var runs []protocol.Trigger
		var senders sync.WaitGroup
		for range 40 {
			run := newRun("pay")
			runs = append(runs, run)
			for _, s := range services {
				senders.Go(func() { s.send(t, run) })
			}
		}
		senders.Wait()
		for _, run := range runs {
			wantEqual(t, "outcome", services[0].follow(t, run).Outcome, protocol.Succeeded)
			d.wantPayments(t, run, "paid")
			d.wantAttempts(t, run, "")
		}
	})
}
