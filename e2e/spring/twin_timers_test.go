//go:build integration

package spring

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// report stores a task's entry through one seat, which then fires its timers.
func (w *world) report(t *testing.T, seat int, taskID string, entry wire.Entry) {
	t.Helper()
	entry.GroupSize, entry.TimeoutMs = 100, hour
	body := encode(wire.Sync{Service: entry.Service, Tasks: []wire.TaskSync{{TaskID: taskID,
		Report: &wire.Report{Definition: "d", Periods: []wire.Period{{ConfirmedAt: 1}}, Entry: &entry}}}})
	testproc.Eventually(t, "the entry is stored", func() bool {
		return w.call(seat, "sync", body)["timers"] == true &&
			w.number(t, "SELECT COUNT(*) FROM nacron_task WHERE task_id = ? AND entry_of = 'd'", taskID) == 1
	})
}

// awaitTimers waits until every timer has gone, has failed, or waits for a time to come.
func (w *world) awaitTimers(t *testing.T) {
	t.Helper()
	testproc.Eventually(t, "the timers come to rest", func() bool {
		return w.number(t, "SELECT COUNT(*) FROM nacron_timer WHERE state <> 'failed' AND (state <> 'waiting' OR due < ?)",
			time.Now().UnixMilli()+hour/2) == 0
	})
}

// timers has the second executor of each world fire the same timers, and take the same changes from an operator.
func (w *twins) timers(t *testing.T) {
	at, later := w.clear(t), time.Now().UnixMilli()+5*hour
	id := func(taskID, key string, instant int64, round string) string {
		return protocol.BatchID{TaskID: taskID, TriggerTime: instant, Part: wire.TimerParts(key) + "0123456789abcdef" + round}.String()
	}
	for _, c := range []struct {
		taskID, key, params string
		due                 int64
	}{
		{"write", "plain", "", at}, {"write", texts[4], `{"echo": "its own"}`, at}, {"write", "later", "", later}, {"write", "unwanted", "", later},
		{"write", "second try", `{"failures": 1}`, at}, {"write", "partial", `{"commit": true, "failures": 9}`, at},
		{"write", "third try", `{"failures": 2}`, at}, {"steps", "kept", `{"steps": ["a", "b"], "failStep": "b"}`, at},
		{"steps", "done", `{"steps": ["a"]}`, at}, {"pausing", "cancelled", `{"failures": 1}`, at}, {"unlisted", "k", "", later},
	} {
		w.exec(t, "INSERT INTO nacron_timer (env, task_id, timer_key, part, at_time, params, trace, state, due) VALUES (?, ?, ?, ?, ?, ?, '', 'waiting', ?)",
			env, c.taskID, c.key, wire.TimerParts(c.key)+"0123456789abcdef", c.due, c.params, c.due)
	}
	for _, world := range w.both() {
		world.report(t, 1, "write", wire.Entry{Service: "second", Method: "conformanceWrite", RetryCount: 1, Children: []string{"child"},
			Params: json.RawMessage(`{"echo": "the task's"}`)})
		world.report(t, 1, "steps", wire.Entry{Service: "second", Method: "conformanceSteps"})
		world.report(t, 1, "pausing", wire.Entry{Service: "second", Method: "conformanceWrite", RetryCount: 1, RetryDelayMs: 2 * hour})
	}
	w.compareTimers(t)

	change := func(taskID, key, batchID string, action wire.TimerAction) wire.Timers {
		return wire.Timers{Change: &wire.TimerChange{TimerName: wire.TimerName{TaskID: taskID, Key: key}, BatchID: batchID, Action: action, At: later + hour}}
	}
	for _, c := range []struct {
		route, field, want string
		request            any
	}{
		{"timers", "refused", "gone", change("write", "plain", id("write", "plain", at, ""), wire.TimerFire)},
		{"timers", "refused", "another", change("write", "later", id("write", "later", at, ""), wire.TimerFire)},
		{"timers", "changed", "1", change("write", "later", id("write", "later", later, ""), wire.TimerMove)},
		{"timers", "changed", "1", change("write", "unwanted", id("write", "unwanted", later, ""), wire.TimerCancel)},
		{"timers", "changed", "1", change("steps", "kept", id("steps", "kept", at, ""), wire.TimerFire)},
		{"timers", "changed", "1", wire.Timers{Retry: &wire.TimerRetry{TaskID: "write", To: forever}}},
		{"timers", "changed", "1", change("steps", "kept", id("steps", "kept", at, ".2"), wire.TimerCancel)},
		{"timers", "code", "malformed", change("write", "", id("write", "", at, ""), wire.TimerCancel)},
		{"cancel", "outcome", "cancelled", wire.Cancel{BatchID: id("pausing", "cancelled", at, "")}},
		{"cancel", "code", "unknown_run", wire.Cancel{BatchID: id("unlisted", "k", later, "")}},
		{"trigger", "code", "malformed", map[string]any{"batchId": id("write", "k", at, ""), "taskId": "write", "triggerTime": at, "executorMethod": "conformanceWrite"}},
	} {
		for _, world := range w.both() {
			if answer := world.call(1, c.route, encode(c.request)); fmt.Sprint(answer[c.field]) != c.want {
				t.Errorf("%s %s: got %v, want the %s %s", c.route, encode(c.request), answer, c.field, c.want)
			}
			world.awaitTimers(t)
		}
	}
	w.compareTimers(t)
}

// compareTimers compares the two ledgers, and then what Go and Java make of the mixed one.
func (w *twins) compareTimers(t *testing.T) {
	t.Helper()
	for _, world := range w.both() {
		world.awaitTimers(t)
	}
	if difference := w.rowsDiffer(t); difference != "" {
		t.Error(difference)
	}
	ask := func(route string, request any) map[string]any {
		answer, difference := w.readsDiffer(route, encode(request))
		if difference != "" || fmt.Sprint(answer["http"]) != "200" {
			t.Errorf("%s %s: %.300v\n%s", route, encode(request), answer, difference)
		}
		return answer
	}
	ask("sync", wire.Sync{Tasks: []wire.TaskSync{{TaskID: "write", Pending: true}}})
	for _, taskID := range []string{"write", "steps", "pausing"} {
		for _, state := range []wire.TimerState{wire.TimerWaiting, wire.TimerFailed} {
			list := &wire.TimerListQuery{TaskID: taskID, State: state, Limit: 1}
			list.After, _ = ask("timers", wire.Timers{List: list, Counts: &wire.TimerCountsQuery{UpTo: 9}})["next"].(string)
			ask("timers", wire.Timers{List: list, Counts: &wire.TimerCountsQuery{TaskID: taskID, UpTo: 1, To: forever}})
		}
		runs, _ := ask("history", wire.History{Runs: &wire.RunsQuery{TaskID: taskID, Limit: 9, Timers: true},
			Recent: &wire.RecentQuery{TaskIDs: []string{taskID}, Count: 2, Timers: true},
			Chart:  &wire.ChartQuery{TaskID: taskID, From: time.Now().UnixMilli() - hour, StepMs: hour, Buckets: 2}})["runs"].([]any)
		if len(runs) == 0 {
			t.Errorf("%s has no run", taskID)
		}
		for _, run := range runs {
			fields, _ := run.(map[string]any)
			ask("history", wire.History{Run: fmt.Sprint(fields["batchId"]), Runs: &wire.RunsQuery{TaskID: taskID, Limit: 1, Timers: true, Outcome: protocol.Failed}})
			ask("timers", wire.Timers{Find: &wire.TimerName{TaskID: taskID, Key: fmt.Sprint(fields["key"])}})
		}
	}
}

// timersAcross has a Go and a Java executor race for one task's timers, while a caller cancels every other one.
func (w *twins) timersAcross(t *testing.T) {
	w.clear(t)
	const timers = 60
	m, cancelled := w.mixed, 0
	for seat := range 2 {
		m.report(t, seat, "raced", wire.Entry{Service: "both", Method: "conformanceWrite"})
	}
	must(t, m.db.Transaction(func(tx *gorm.DB) (err error) {
		for i := 0; i < timers && err == nil; i++ {
			err = m.first.Schedule(tx, executor.Timer{Task: "raced", Key: fmt.Sprint(i), Params: map[string]int{"sleepMs": 20}})
		}
		return err
	}))
	testproc.Eventually(t, "the firing begins", func() bool { return m.number(t, "SELECT COUNT(*) FROM nacron_timer WHERE state = 'waiting'") < timers })
	for i := 0; i < timers; i += 2 {
		must(t, m.db.Transaction(func(tx *gorm.DB) error {
			found, err := m.first.Unschedule(tx, "raced", fmt.Sprint(i))
			if found {
				cancelled++
			}
			return err
		}))
	}
	m.awaitTimers(t)
	for _, counted := range []string{"*", "DISTINCT batch_id"} {
		if n := m.number(t, "SELECT COUNT("+counted+") FROM conformance_rows"); n != int64(timers-cancelled) {
			t.Errorf("COUNT(%s) of the work is %d, after %d of %d timers were cancelled", counted, n, cancelled, timers)
		}
	}
}
