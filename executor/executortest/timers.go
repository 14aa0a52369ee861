package executortest

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
)

const (
	service = "test"
	// settlePatience is how long the timers of one instant may take, beyond the timeouts of their tasks.
	settlePatience = time.Minute
)

// Task stands for an entry of the task list, which timers need in order to fire. ID and Method are required.
type Task struct {
	ID, Method string
	// Params reach the handler of a timer that has none of its own.
	Params any
	// Timeout defaults to 30 s.
	Timeout time.Duration
	// RetryCount is as in the task list, but with no delay between attempts.
	RetryCount int
	// GroupSize defaults to 100.
	GroupSize int
}

// Timer is one that waits, or has failed.
type Timer struct {
	Task, Key string
	At        time.Time
	// Error is empty unless it has failed.
	Error string
}

// AddTask has the task's timers fire from now on, when they are due. Each ID can be added once.
func (e *Executor) AddTask(t Task) {
	e.t.Helper()
	def := task.Default()
	def.ID, def.ExecutorService, def.ExecutorMethod = t.ID, service, t.Method
	def.Timeout, def.RetryCount, def.RetryDelay, def.GroupSize = cmp.Or(t.Timeout, def.Timeout), t.RetryCount, 0, cmp.Or(t.GroupSize, def.GroupSize)
	if t.Params != nil {
		def.Params = e.marshal(t.Params)
	}
	if slices.ContainsFunc(e.tasks, func(other wire.TaskSync) bool { return other.TaskID == t.ID }) {
		e.t.Fatalf("executortest: the task %q has been added already", t.ID)
	}
	e.tasks = append(e.tasks, wire.TaskSync{TaskID: t.ID,
		Report: &wire.Report{Source: service, Definition: service, Periods: []wire.Period{{Since: 1, ConfirmedAt: 1}}, Entry: wire.EntryOf(&def)}})
	e.report()
}

// report tells the ledger of the tasks, which also has the executor look for timers at once. It returns the ledger's time.
func (e *Executor) report() (now int64) {
	e.t.Helper()
	answer, err := wire.OpenLocal(e.Local()).Sync(context.Background(), wire.Sync{Tasks: e.tasks})
	if err != nil {
		e.t.Fatalf("executortest: %v", err)
	}
	return answer.Now
}

// Advance moves the timers' clock on by d, which may be 0. Each timer that comes due on the way fires in its turn, and
// Advance returns once those have succeeded or failed for good.
//
// It brings the timers nearer, and leaves [time.Now] alone. So a timer that is set later for time.Now().Add(time.Hour) is a
// whole hour away, and a handler gets the At that its timer was set with.
func (e *Executor) Advance(d time.Duration) {
	e.t.Helper()
	for left := d.Milliseconds(); ; {
		next := e.awaitDue()
		if next == 0 || left <= 0 {
			return
		}
		step := min(next, left)
		if err := e.db.Exec("UPDATE nacron_timer SET due = due - ? WHERE env = ? AND state = 'waiting'", step, e.env).Error; err != nil {
			e.t.Fatalf("executortest: %v", err)
		}
		left -= step
	}
}

// awaitDue waits until no timer is due or under way, and returns in how many milliseconds the next is due, or 0.
func (e *Executor) awaitDue() (next int64) {
	e.t.Helper()
	var timeouts time.Duration
	for _, t := range e.tasks {
		timeouts += time.Duration(t.Report.Entry.TimeoutMs*int64(t.Report.Entry.RetryCount+1)) * time.Millisecond
	}
	for deadline := time.Now().Add(settlePatience + timeouts); ; time.Sleep(5 * time.Millisecond) {
		now := e.report()
		var first []struct {
			TaskID string
			Soon   int64
		}
		const query = "SELECT task_id, MIN(CASE WHEN state = 'waiting' THEN due ELSE 0 END) AS soon FROM nacron_timer " +
			"WHERE env = ? AND state <> 'failed' GROUP BY task_id ORDER BY soon LIMIT 1"
		switch err := e.db.Raw(query, e.env).Scan(&first).Error; {
		case err != nil:
			e.t.Fatalf("executortest: %v", err)
		case len(first) == 0:
			return 0
		case first[0].Soon > now:
			return first[0].Soon - now
		case time.Now().After(deadline):
			e.t.Fatalf("executortest: timers of the task %q are still due or under way: does a handler keep setting one for now?", first[0].TaskID)
		}
		e.checkFires(first[0].TaskID)
	}
}

func (e *Executor) checkFires(taskID string) {
	e.t.Helper()
	i := slices.IndexFunc(e.tasks, func(t wire.TaskSync) bool { return t.TaskID == taskID })
	if i < 0 {
		e.t.Fatalf("executortest: a timer of the task %q is due, and that task is unknown: call AddTask", taskID)
	}
	info, _ := wire.OpenLocal(e.Local()).Info(context.Background()) // it cannot fail
	if method := e.tasks[i].Report.Entry.Method; !slices.Contains(info.Handlers, method) {
		e.t.Fatalf("executortest: a timer of the task %q is due, and there is no handler %q", taskID, method)
	}
}

// Timers returns the timers that have neither succeeded nor been cancelled, by task and key.
func (e *Executor) Timers() []Timer {
	e.t.Helper()
	var rows []struct {
		TaskID, TimerKey, State, Error string
		AtTime                         int64
	}
	const query = "SELECT task_id, timer_key, state, error, at_time FROM nacron_timer WHERE env = ? AND part <> '' ORDER BY task_id, timer_key"
	if err := e.db.Raw(query, e.env).Scan(&rows).Error; err != nil {
		e.t.Fatalf("executortest: %v", err)
	}
	timers := make([]Timer, len(rows))
	for i, row := range rows {
		if timers[i] = (Timer{Task: row.TaskID, Key: row.TimerKey, At: time.UnixMilli(row.AtTime)}); row.State == string(wire.TimerFailed) {
			timers[i].Error = row.Error
		}
	}
	return timers
}
