//go:build integration

package spring

import (
	"fmt"
	"testing"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// limitAcross has each language wait for the only place of a limit, which the other holds, and then a dead executor.
func (w *twins) limitAcross(t *testing.T) {
	base, m := w.clear(t), w.mixed
	limit := &protocol.Limit{Key: "bank", Size: 1}
	trigger := func(taskID string, instant int64) string {
		return encode(map[string]any{"batchId": fmt.Sprint(taskID, "@", instant), "taskId": taskID, "triggerTime": instant,
			"executorMethod": "conformanceWrite", "timeoutMs": hour, "limit": limit})
	}
	for seat := range 2 {
		instant, other := base+int64(seat), 1-seat
		timers := fmt.Sprint("timers", other)
		open := m.closeGate(t)
		holder := m.start(seat, "trigger", trigger("订单", instant))
		testproc.Eventually(t, "the holder waits at the gate", func() bool { return m.atGate(t) == 1 })
		m.report(t, other, timers, wire.Entry{Service: timers, Method: "conformanceWrite", Limit: limit})
		must(t, m.db.Transaction(func(tx *gorm.DB) (err error) {
			for i := 0; i < 3 && err == nil; i++ {
				err = m.first.Schedule(tx, executor.Timer{Task: timers, Key: fmt.Sprint(i)})
			}
			return err
		}))
		want := fmt.Sprintf(`{"holders":["订单@%d"],"waiters":["late@%[1]d",%q]}`, instant, timers)
		for reader := range 2 {
			testproc.Eventually(t, fmt.Sprintf("seat %d tells who waits for seat %d", reader, seat), func() bool {
				if answer := m.call(other, "trigger", trigger("late", instant)); answer["reason"] != "limit" {
					t.Fatalf("seat %d answers %v while seat %d has the place", other, answer, seat)
				}
				return encode(m.limitState(reader, limit)) == want
			})
		}
		open()
		if answer := <-holder; answer["status"] != "success" {
			t.Errorf("the holder on seat %d: %v", seat, answer)
		}
		if answer := m.call(other, "trigger", trigger("late", instant)); answer["status"] != "success" && answer["reason"] != "limit" {
			t.Errorf("the waiter on seat %d: %v", other, answer)
		}
		m.awaitTimers(t)

		m.exec(t, "INSERT INTO nacron_attempt VALUES (?, ?, 'dead', '', 0, 1, 1, ?, 'ghost', '', '', ?, ?, '', 0, 0, '')",
			env, instant, fmt.Sprint("dead@", instant), true, instant)
		m.exec(t, "UPDATE nacron_task SET entry = ? WHERE task_id = ?",
			fmt.Sprintf(`{"holders": [{"taskId": "dead", "time": %d, "attempt": 1}]}`, instant), wire.LimitTask(limit.Key))
		testproc.Eventually(t, "a run takes a dead executor's place", func() bool {
			return m.call(other, "trigger", trigger("heir", instant))["outcome"] == "succeeded"
		})
	}
	if n := m.number(t, "SELECT COUNT(*) FROM nacron_attempt WHERE task_id = 'dead' AND failure = 'lost'"); n != 2 {
		t.Errorf("%d of the 2 dead holders are marked lost", n)
	}
	const overlaps = "SELECT COUNT(*) FROM nacron_attempt a, nacron_attempt b, nacron_batch o WHERE a.task_id LIKE 'timers%' AND o.batch_id = b.batch_id " +
		"AND a.batch_id <> b.batch_id AND a.started_at >= b.started_at AND a.started_at < o.finished_at"
	if n := m.number(t, overlaps); n != 0 {
		t.Errorf("%d timers started while the place was taken", n)
	}
}

func (w *world) limitState(seat int, limit *protocol.Limit) any {
	tasks, _ := w.call(seat, "sync", encode(wire.Sync{Tasks: []wire.TaskSync{{TaskID: wire.LimitTask(limit.Key)}}}))["tasks"].([]any)
	if len(tasks) == 0 {
		return nil
	}
	state, _ := tasks[0].(map[string]any)
	return state["limit"]
}
