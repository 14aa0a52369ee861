//go:build integration

package spring

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/testkit/testproc"
)

const listedTasks = 230

// pruning lets the horizon advance from each thing that should hold it back to the next, past those that should not.
func (w *twins) pruning(t *testing.T) {
	base := w.clear(t)
	at := func(n int64) int64 { return base + n*10_000 }
	outcome := func(taskID string, instant, finishedAt int64) string {
		return fmt.Sprintf("('%s', %d, '%s', '', 0, 1, '', %[2]d, 'failed', '', '', '', 1, %[4]d)", env, instant, taskID, finishedAt)
	}
	request := func(part string, instant, since int64, child string) {
		w.exec(t, "INSERT INTO nacron_request VALUES (?, 'asked', ?, ?, ?, '', 'null', '', 0)", env, part, instant, since)
		w.exec(t, "INSERT INTO nacron_pending VALUES (?, 'asked', ?, ?, ?)", env, child, instant, part)
	}

	outcomes := []string{outcome("ended", at(1), at(1)), outcome("ended late", at(1), forever), outcome("at the horizon", at(5), at(1))}
	for n := range int64(1100) { // over two chunks
		outcomes = append(outcomes, outcome("many", base+n, base))
	}
	// Each listed task keeps its last outcome, and they are more than one statement names.
	tasks := []string{fmt.Sprintf("('%s', 'removed', 'x-')", env)}
	for n := range int64(listedTasks) {
		id := fmt.Sprint("listed", n)
		tasks, outcomes = append(tasks, fmt.Sprintf("('%s', '%s', 'x')", env, id)), append(outcomes, outcome(id, base, base), outcome(id, at(1+n%2), base))
	}
	outcomes = append(outcomes, outcome("removed", base, base), strings.Replace(outcome("listed0", at(3), base), "''", "'#rerun-1'", 1))
	w.exec(t, "INSERT INTO nacron_task (env, task_id, list_key) VALUES "+strings.Join(tasks, ", "))
	w.exec(t, "INSERT INTO nacron_batch VALUES "+strings.Join(outcomes, ", "))
	w.addAttempt(t, "ended", at(1), "anchor", "", true, forever)
	w.addAttempt(t, "lost", at(2), "gone", "", false, 0)
	w.addAttempt(t, "not followed", at(2), "anchor", "error", false, forever)
	w.addAttempt(t, "forgotten", at(2), "anchor", "error", true, at(3))
	request("#long-ago", at(3), at(3), "")
	request("#has-run", at(3), forever, "child")
	w.addAttempt(t, "live", at(5), "anchor", "", false, 0)
	w.addAttempt(t, "deaf", at(6), "anchor", "timeout", false, 0)
	w.exec(t, "UPDATE nacron_attempt SET failed_at = 0 WHERE task_id = 'deaf'")
	w.addAttempt(t, "to be retried", at(7), "gone", "error", true, forever)
	w.exec(t, "INSERT INTO nacron_batch VALUES "+strings.Replace(outcome("parent", at(8), at(1)), "failed", "succeeded", 1))
	w.exec(t, "INSERT INTO nacron_pending VALUES (?, 'parent', 'child', ?, '')", env, at(8))
	request("#child-1", at(9), at(9), "")
	request("#waiting", at(10), forever, "")
	const putOff = "INSERT INTO nacron_task (env, task_id, next_time, ended_at) VALUES (?, ?, ?, ?)"
	w.exec(t, putOff, env, "put off long ago", at(4), at(4)+1)
	w.exec(t, putOff, env, "put off", at(12), forever)
	// A timer whose executor lives is left alone by the sweeps. The other was staged by a handler that then committed.
	const timer = "INSERT INTO nacron_timer (env, task_id, timer_key, part, at_time, params, trace, state, due, run_part, run_time, executor_id) " +
		"VALUES (?, 'timed', 'k', '#timer-k', 1, '', '', ?, 1, '#timer-k', ?, 'anchor')"
	w.exec(t, timer, env, "running", at(11))
	w.exec(t, timer, "#timer-k", "waiting", 0)
	for n := range int64(12) {
		w.exec(t, "INSERT INTO nacron_step VALUES (?, ?, 'each', '', 0, 'step', 1, 0)", env, at(n))
		w.exec(t, "INSERT INTO nacron_log VALUES (?, ?, 'each', '', 0, 1, 'log')", env, at(n))
		w.exec(t, "INSERT INTO nacron_trouble VALUES (?, ?, ?)", env, fmt.Sprint("task", n), at(n))
		for _, environment := range []string{env, "other"} {
			w.exec(t, "INSERT INTO nacron_note VALUES (?, 'each', ?, ?, '', 'run', '', '')", environment, fmt.Sprint(n), at(n))
		}
	}

	for _, stage := range []struct {
		release string
		horizon int64
	}{{"anchor", 5}, {"live", 6}, {"deaf", 7}, {"to be retried", 8}, {"parent", 9}, {"#child-1", 10}, {"#waiting", 11}, {"timed", 12}} {
		// The rows of dead executors are the last to go, but for outcomes and staged timers.
		w.exec(t, "INSERT INTO nacron_executor VALUES (?, 'ghost', '', ?)", env, base)
		w.exec(t, "DELETE FROM nacron_attempt WHERE task_id = ?", stage.release)
		w.exec(t, "DELETE FROM nacron_timer WHERE env = ? AND task_id = ?", env, stage.release)
		w.exec(t, "DELETE FROM nacron_pending WHERE task_id = ? OR part = ?", stage.release, stage.release)
		for _, world := range w.both() {
			testproc.Eventually(t, "the ledger is pruned", func() bool {
				return world.number(t, "SELECT COUNT(*) FROM nacron_executor WHERE executor_id = 'ghost'") == 0
			})
			horizon, logs := world.number(t, "SELECT pruned_before FROM nacron_env"), world.number(t, "SELECT COUNT(*) FROM nacron_log")
			if horizon != at(stage.horizon) || logs != 12-stage.horizon {
				t.Fatalf("without %q, the horizon is %d and not %d, or %d logs are not those from there on", stage.release, horizon, at(stage.horizon), logs)
			}
		}
		var difference string
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
			if difference = w.rowsDiffer(t); difference == "" || time.Now().After(deadline) {
				break
			}
		}
		if difference != "" {
			t.Fatal(difference)
		}
	}
	if n := w.mixed.number(t, "SELECT COUNT(*) FROM nacron_timer"); n != 0 {
		t.Errorf("%d staged timers are left", n)
	}
	if n := w.mixed.number(t, "SELECT COUNT(*) FROM nacron_batch WHERE task_id LIKE 'listed%' OR task_id = 'removed'"); n != listedTasks+1 {
		t.Errorf("%d outcomes are kept, of %d listed tasks and one re-run", n, listedTasks)
	}
}

// ownPruning has a task of each executor's, of which only the second's is past its retention.
func (w *twins) ownPruning(t *testing.T) {
	instant := w.clear(t)
	for _, world := range w.both() {
		send := func(seat int, taskID string) map[string]any {
			return world.call(seat, "trigger", strings.ReplaceAll(triggerFor(instant, "conformanceSteps", `{"steps": ["a"]}`), "订单", taskID))
		}
		if kept, brief := send(0, "kept"), send(1, "brief"); kept["status"] != "success" || brief["status"] != "success" {
			t.Fatalf("got %v and %v", kept, brief)
		}
		if monthly := send(1, "monthly"); monthly["status"] != "success" {
			t.Fatal(monthly)
		}
		world.exec(t, "UPDATE nacron_task SET list_key = 'x' WHERE task_id = 'monthly'")
		world.exec(t, "DELETE FROM nacron_attempt WHERE task_id = 'anchor'")
		const rows = "SELECT COUNT(*) FROM (SELECT task_id FROM nacron_batch UNION ALL SELECT task_id FROM nacron_attempt " +
			"UNION ALL SELECT task_id FROM nacron_step UNION ALL SELECT task_id FROM nacron_log) r WHERE task_id = ?"
		world.exec(t, "UPDATE nacron_batch SET finished_at = trigger_time")
		testproc.Eventually(t, "the second's task is pruned", func() bool { return world.number(t, rows, "brief") == 0 })
		testproc.Eventually(t, "a listed task keeps only its outcome", func() bool { return world.number(t, rows, "monthly") == 1 })
		if n := world.number(t, rows, "kept"); n != 4 {
			t.Errorf("the first's task has %d of its 4 rows", n)
		}
		for seat := range 2 {
			if answer := send(seat, "monthly"); answer["outcome"] != "succeeded" {
				t.Errorf("executor %d answers a kept run with %v", seat, answer)
			}
			if answer := send(seat, "brief"); answer["code"] != "too_old" {
				t.Errorf("executor %d answers a pruned run with %v", seat, answer)
			}
		}
	}
}
