//go:build integration

package spring

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testproc"
)

func triggerFor(instant int64, handler, params string) string {
	return fmt.Sprintf(`{"batchId": "订单@%d", "taskId": "订单", "triggerTime": %[1]d, "executorMethod": %q, "params": %s,
		"timeoutMs": 3600000, "retryCount": 1, "retryDelayMs": 0}`, instant, handler, params)
}

// While the attempt's row is locked the cancel cannot be recorded, so the handler's own executor does not learn of it.
// Only the other can have ended the connection.
func (w *twins) cancelAcross(t *testing.T) {
	base, m := w.clear(t), w.mixed
	for seat := range 2 {
		instant := base + int64(seat)
		cancel := fmt.Sprintf(`{"batchId": "订单@%d"}`, instant)
		open := m.closeGate(t)
		attempt := m.start(seat, "trigger", triggerFor(instant, "conformanceWrite", "{}"))
		testproc.Eventually(t, "the handler waits at the gate", func() bool { return m.atGate(t) == 1 })

		row := m.db.Begin()
		t.Cleanup(func() { row.Rollback() })
		must(t, row.Exec("SELECT 1 FROM nacron_attempt WHERE env = ? AND trigger_time = ? FOR UPDATE", env, instant).Error)
		cancelled := m.start(1-seat, "cancel", cancel)
		testproc.Eventually(t, fmt.Sprintf("seat %d ends the connection of seat %d", 1-seat, seat), func() bool { return m.atGate(t) == 0 })
		row.Rollback()
		<-cancelled
		open()

		if answer := <-attempt; answer["status"] != "failure" {
			t.Errorf("the attempt on seat %d: %v", seat, answer)
		}
		if answer := m.call(1-seat, "cancel", cancel); answer["outcome"] != "cancelled" {
			t.Errorf("the cancel on seat %d: %v", 1-seat, answer)
		}
	}
	if n := m.number(t, "SELECT COUNT(*) FROM conformance_rows"); n != 0 {
		t.Errorf("cancelled handlers have committed %d rows", n)
	}
}

func (w *twins) stepsAcross(t *testing.T) {
	base, m := w.clear(t), w.mixed
	for seat := range 2 {
		instant, keys := base+int64(seat), slices.Concat(texts, []string{"last"})
		first := m.call(seat, "trigger", triggerFor(instant, "conformanceSteps", encode(map[string]any{"steps": keys, "failStep": "last"})))
		second := m.call(1-seat, "trigger", triggerFor(instant, "conformanceSteps", encode(map[string]any{"steps": keys})))
		n := m.number(t, "SELECT COUNT(*) FROM conformance_rows WHERE batch_id = ?", fmt.Sprint("订单@", instant))
		if first["status"] != "failure" || second["status"] != "success" || n != int64(len(keys)) {
			t.Errorf("%d steps begun on seat %d wrote %d rows, with the answers %v and %v", len(keys), seat, n, first, second)
		}
	}
}

// oddRequests are those that no dispatcher writes, though it may pass their values on.
func (w *twins) oddRequests(t *testing.T) {
	base := w.clear(t)
	task := func(fields string) string { return `{"tasks": [{"taskId": "odd", "pending": true, ` + fields + `}]}` }
	parts := 0
	request := func(value string) string {
		parts++
		return task(fmt.Sprintf(`"requests": [{"part": "#%d", "triggerTime": %d, "params": %s, "parent": {"batchId": "p@1", "results": [%[3]s]}}]`, parts, base, value))
	}
	note := func(key string) string { return `{"notes": [{"taskId": "odd", "action": "run", "key": ` + key + `}]}` }
	const most, least = "9223372036854775807", "-9223372036854775808"
	for _, c := range []struct{ route, body, status string }{
		{"sync", request(`null`), "200"},
		{"sync", request(`["\ud83d", "\ude00\ud83d\ude00", 1e400, -0.0]`), "200"},
		{"sync", request(strings.Repeat("[", 1100) + strings.Repeat("]", 1100)), "200"},
		{"sync", request(strings.Repeat("7", 1100)), "200"},
		{"sync", request(`{"` + strings.Repeat("k", 51_000) + `": 1}`), "200"},
		{"sync", task(`"report": {"periods": [{"schedule": "s", "since": ` + least + `, "confirmedAt": 1}]}`), "200"},
		{"sync", task(`"after": ` + least + `, "through": ` + most + `, "runs": [` + least + `, ` + most + `]`), "200"},
		{"sync", task(`"after": ` + most + `0`), "400"},
		{"sync", task(`"after": 1.5`), "400"},
		{"sync", task(`"after": "1"`), "400"},
		{"sync", `{"Tasks": [{"TaskID": "odd"}]}`, "200"},
		{"sync", `{"tasks": [{"taskId": "😀"}]}`, "400"},
		{"notes", note(`"\ud83d"`), "200"},
		{"notes", note(`"?"`), "200"},
		{"notes", note("\"a\xffb\""), "200"},
		{"notes", note(`5`), "400"},
		{"notes", note(`"` + strings.Repeat("订", 67) + `"`), "400"},
		{"history", `{"runs": {"taskId": "odd", "limit": 9, "to": 999999999999999}, "notes": {"limit": 9}}`, "200"},
		{"history", `{"chart": {"from": 999999999999999, "stepMs": 31622400000, "buckets": 200}}`, "200"},
		{"cancel", `{"batchId": "odd@01"}`, "400"},
		{"cancel", `{"batchId": "odd@1\n"}`, "400"},
		{"cancel", `{"batchId": "odd@999999999999999#shard-1#shard-9999"}`, "404"},
	} {
		var difference string
		for range 3 { // a slow sync may drop its write, and each of these can be repeated
			pure := w.pure.call(1, c.route, c.body)
			if got := fmt.Sprint(pure["http"]); got != c.status {
				t.Errorf("%s %.200s: Go answers %s, and should %s", c.route, c.body, got, c.status)
			}
			if difference = differ(c.route+" "+c.body, w.pure.blur(pure), w.mixed.blur(w.mixed.call(1, c.route, c.body))); difference == "" {
				break
			}
		}
		if difference != "" {
			t.Error(difference)
		}
	}
	if difference := w.rowsDiffer(t); difference != "" {
		t.Error(difference)
	}

	// Only Go can store what is not UTF-8.
	w.mixed.call(0, "sync", request("\"a\xffb\""))
	for route, body := range map[string]string{"sync": task(`"after": 0`), "history": fmt.Sprintf(`{"run": "odd@%d#%d"}`, base, parts)} {
		if _, difference := w.readsDiffer(route, body); difference != "" {
			t.Error(difference)
		}
	}
}
