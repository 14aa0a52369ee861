package main

import (
	"os"
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/simtime"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/tools/doctor"
)

const timerTasks = "  - {taskId: close}\n  - {taskId: ddl, executorMethod: commit}\n"

func TestTimersAreOperatedFromTheCommandLine(t *testing.T) {
	simtime.Test(t, func(t *testing.T) { operateTimers(t, startShop(t, timerTasks)) })
}

func operateTimers(t *testing.T, c *shopCluster) {
	c.until("close ok", "tasks")
	schedule := func(taskID, key string, at time.Time) {
		t.Helper()
		if err := c.db.Transaction(func(tx *gorm.DB) error {
			return c.executor.Schedule(tx, executor.Timer{Task: taskID, Key: key, At: at})
		}); err != nil {
			t.Fatal(err)
		}
	}
	const odd = "-1\x1b[2J\n"
	c.broken.Store(true)
	for key, at := range map[string]time.Time{"A1": {}, "A2": {}, "B1": time.Now().Add(time.Hour), odd: time.Now().Add(time.Hour)} {
		schedule("close", key, at)
	}
	schedule("ddl", "C1", time.Time{})
	schedule("gone", "D1", time.Now().Add(time.Hour))
	c.until("close shop 2 0 - 0 2 ddl shop 0 0 - 0 1 gone shop 1 0 - 0 0 the task is in no list", "timers", "count")
	c.do("timers", "count", "close", "--up-to", "2").want(0, "close shop 2+ 0 - 0 2+", "has stopped at --up-to")
	c.until("State: failed Schedule: By timers Timers: 2 waiting, 0 running, 2 failed", "tasks", "close")
	c.do("timers", "list", "close", "--state", "failed").want(0, "A1", "A2", "the bank is closed")
	if e := c.do("timers", "list", "close").want(0, `-1\x1b[2J\n`); strings.Contains(e.stdout, "\x1b") {
		t.Errorf("the terminal got %q", e.stdout)
	}

	report := describeReport(orFatal(doctor.Examine(simtime.Context(t.Context()), doctor.Config{Timeout: testproc.Patience, Now: time.Now, Getenv: os.Getenv,
		Dispatcher: dispatcher.Config{Env: "test", Secret: shopSecret, TaskFile: c.taskFile, Executors: map[string][]string{"shop": {c.executors[0].URL}}}}))(t))
	ended{t, report, "", 0}.want(0, "timers of close (failed)", "timers of gone (stuck): timers that cannot fire: 1; the task is in no list")

	c.broken.Store(false)
	time.Sleep(time.Second)
	c.do("timers", "retry", "close", "--dry-run").want(0, "timers that would be retried: 2", "give --to")
	c.wantSettlements(0, "task_id = ?", "close")
	c.do("timers", "retry", "close").want(0, "timers retried: 2")
	for _, key := range []string{"A1", "A2"} {
		c.until("no timer; its last run is succeeded", "timers", "show", "close", key)
	}

	c.try("timers", "move", "close", "B1", "--to", "2040-01-31").want(1, "needs the time of day")
	c.try("timers", "move", "close", "B1", "--to", "1999-01-31 09:00").want(1, "is in the past")
	moved := strings.TrimSpace(c.do("timers", "move", "close", "B1", "--to", "2040-01-31 09:00").stdout)
	c.do("timers", "show", "close", "B1").want(0, "State: waiting At: 2040-01-31T09:00:00+08:00 Run: "+moved)
	c.do("runs", moved).want(0, "Timer: B1", "its time is still to come")
	c.try("timers", "cancel", "close", "B1", "--batch-id", "close@1#timer-1").want(1, "since you saw it")
	c.do("timers", "fire", "close", "B1", "--batch-id", moved, "--wait").want(0, "succeeded in")
	c.try("timers", "fire", "close", "B1").want(1, "has no timer")
	c.wantSettlements(3, "task_id = ?", "close")

	c.try("timers", "fire", "ddl", "C1").want(1, "has failed as partial", "--force confirms it")
	c.try("timers", "fire", "ddl", "C1", "--force", "--wait").want(2, "failed (partial)")
	c.do("timers", "cancel", "gone", "D1").want(0, "is cancelled")
	c.try("timers", "cancel", "close").want(1, "give a task ID and a timer's key")
	if stdout, _, err := runWithInput(t, "", "timers", "cancel", "--url", c.url, "--", "close", odd); err != nil || !strings.Contains(stdout, "is cancelled") {
		t.Errorf("got %q, %v", stdout, err)
	}
	c.until("State: ok", "tasks", "close").want(0, "By timers", "timer B1", "timer_retry", "timer_move", "timer_fire", "timer_cancel")
}
