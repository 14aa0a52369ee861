// Package executortest runs handlers in a test as an executor would: in the same guarded transaction, with the same
// ledger, timeouts and retries, but with no dispatcher, Nacos or network. It imports no database driver.
package executortest

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Executor is a running executor. Register handlers on it as in production, and fire them with [Executor.Fire], or
// their timers with [Executor.Advance].
type Executor struct {
	*executor.Executor
	t   testing.TB
	db  *gorm.DB
	env string
	// tasks are the reports of those that were added.
	tasks []wire.TaskSync
}

// New starts an executor on db, and stops it when the test ends. It has an environment of its own, so tests may
// share a database. For SQLite use a file in t.TempDir(): each connection to ":memory:" is another database.
func New(t testing.TB, db *gorm.DB) *Executor {
	t.Helper()
	const century = 100 * 365 * 24 * time.Hour // so that a test may fire any past instant
	env := "test-" + rand.Text()
	exec, err := executor.New(executor.Config{Env: env, Service: service, DB: db, AllowUnsigned: true, Retention: century,
		DrainTimeout: time.Second, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- exec.Run(ctx) }()
	t.Cleanup(func() {
		stop()
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	return &Executor{Executor: exec, t: t, db: db, env: env}
}

// Request describes a run. Only Method is required.
type Request struct {
	Method string
	// TaskID defaults to "test".
	TaskID string
	// TriggerTime defaults to now, and must not be in the future. With TaskID it makes the batch ID: fire the same
	// pair twice to see the second refused.
	TriggerTime time.Time
	// Params reach the handler as JSON.
	Params any
	// Timeout defaults to 30 s.
	Timeout time.Duration
	// RetryCount is as in the task list, but with no delay between attempts.
	RetryCount int
	// ShardIndex and ShardTotal make the run one shard of several. Give the shards of one run the same TriggerTime.
	ShardIndex, ShardTotal int
	// Parent makes the run a child's. Its BatchID defaults to that of a task "parent" at the same instant.
	Parent *protocol.Parent
	// Upstream has the runs that this one has waited for, by task ID. The Outcome of each defaults to succeeded, and its
	// BatchID to that of its task at the same instant. One that has succeeded and has no Results gets one that is null.
	Upstream map[string]protocol.Upstream
	// Result, if it is a pointer, receives what a run that has succeeded stored with [executor.Run.SetResult].
	Result any
}

// Fire makes attempts at a run until it has an outcome, and returns the last answer.
func (e *Executor) Fire(r Request) protocol.Answer {
	e.t.Helper()
	t := task.Default()
	t.ID, t.ExecutorMethod, t.Overlap = cmp.Or(r.TaskID, "test"), r.Method, task.OverlapAllow
	t.Timeout, t.RetryCount, t.RetryDelay = cmp.Or(r.Timeout, t.Timeout), r.RetryCount, 0
	if r.Params != nil {
		t.Params = e.marshal(r.Params)
	}
	if r.TriggerTime.IsZero() {
		time.Sleep(time.Millisecond) // two calls within one millisecond would be the same run
		r.TriggerTime = time.Now()
	}
	trigger := protocol.NewTrigger(t, r.TriggerTime.UnixMilli())
	trigger.Wait = true
	part := ""
	if r.Parent != nil {
		id := cmp.Or(r.Parent.BatchID, protocol.BatchID{TaskID: "parent", TriggerTime: trigger.TriggerTime}.String())
		trigger.Parent, part = &protocol.Parent{BatchID: id, Results: r.Parent.Results}, wire.ChildPart(id)
	}
	for id, u := range r.Upstream {
		u.TaskID, u.Outcome = id, cmp.Or(u.Outcome, protocol.Succeeded)
		u.BatchID = cmp.Or(u.BatchID, protocol.BatchID{TaskID: id, TriggerTime: trigger.TriggerTime}.String())
		if u.Outcome == protocol.Succeeded && len(u.Results) == 0 {
			u.Results = []json.RawMessage{nil}
		}
		trigger.Upstream = append(trigger.Upstream, u)
	}
	trigger.Narrow(part, r.ShardIndex, cmp.Or(r.ShardTotal, 1))
	for {
		answer, err := wire.OpenLocal(e.Local()).Trigger(context.Background(), trigger)
		switch {
		case err != nil:
			e.t.Fatalf("executortest: the executor refused %s: %s", trigger.BatchID, e.marshal(err))
		case answer.Outcome == protocol.Succeeded && r.Result != nil:
			e.readResult(trigger, part, r.Result)
			return answer
		case answer.Outcome != "":
			return answer
		case answer.Reason == protocol.ReasonEarly:
			e.t.Fatalf("executortest: TriggerTime %s is in the future by the database's clock", r.TriggerTime)
		case answer.Reason == protocol.ReasonDatabase || answer.Reason == protocol.ReasonDraining || answer.Reason == protocol.ReasonInterrupted:
			e.t.Fatalf("executortest: %s could not run (%s): %s", trigger.BatchID, answer.Reason, answer.Error)
		}
		time.Sleep(time.Duration(answer.RetryAfterMs) * time.Millisecond)
	}
}

// readResult decodes what a child would get for the shard, which is null if the handler left nothing.
func (e *Executor) readResult(t protocol.Trigger, part string, into any) {
	e.t.Helper()
	var result string
	err := e.db.Raw("SELECT result FROM nacron_batch WHERE env = ? AND trigger_time = ? AND task_id = ? AND part = ? AND shard = ?",
		e.env, t.TriggerTime, t.TaskID, part, t.ShardIndex).Row().Scan(&result)
	if err == nil {
		err = json.Unmarshal([]byte(cmp.Or(result, "null")), into)
	}
	if err != nil {
		e.t.Fatalf("executortest: could not read the result of %s into Request.Result: %v", t.BatchID, err)
	}
}

func (e *Executor) marshal(value any) []byte {
	e.t.Helper()
	data, err := wire.Encode(value)
	if err != nil {
		e.t.Fatalf("executortest: %v", err)
	}
	return data
}
