package console

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

var now = time.Date(2027, 1, 5, 6, 30, 20, 0, time.UTC).UnixMilli()

// fake answers each read with what it holds, and remembers what it was asked. Pages make no writes.
type fake struct {
	api.Service
	overview api.Overview
	chart    api.Chart
	tasks    api.TaskPage
	task     api.TaskDetail
	runs     api.RunPage
	run      api.RunDetail
	workflow api.Workflow
	filling  api.Backfills
	cluster  api.Cluster
	list     api.ListText
	review   api.Review
	counts   api.TimerCounts
	timers   api.TimerPage
	timer    api.TimerDetail
	// errors has the error of each method that is to fail.
	errors map[string]error

	mu    sync.Mutex
	asked map[string]any
}

func (f *fake) note(method string, question any) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.asked == nil {
		f.asked = map[string]any{}
	}
	f.asked[method] = question
	return f.errors[method]
}

func (f *fake) Overview(context.Context) (api.Overview, error) {
	return f.overview, f.note("Overview", nil)
}

func (f *fake) Chart(_ context.Context, q api.ChartQuery) (api.Chart, error) {
	return f.chart, f.note("Chart", q)
}

func (f *fake) Tasks(_ context.Context, q api.TaskQuery) (api.TaskPage, error) {
	return f.tasks, f.note("Tasks", q)
}

func (f *fake) Task(_ context.Context, id string) (api.TaskDetail, error) {
	return f.task, f.note("Task", id)
}

func (f *fake) Runs(_ context.Context, q api.RunQuery) (api.RunPage, error) {
	return f.runs, f.note("Runs", q)
}

func (f *fake) Run(_ context.Context, batchID string) (api.RunDetail, error) {
	return f.run, f.note("Run", batchID)
}

func (f *fake) Backfills(_ context.Context, id string) (api.Backfills, error) {
	return f.filling, f.note("Backfills", id)
}

func (f *fake) Cluster(context.Context) (api.Cluster, error) {
	return f.cluster, f.note("Cluster", nil)
}

func (f *fake) List(_ context.Context, name string) (api.ListText, error) {
	return f.list, f.note("List", name)
}

func (f *fake) Check(_ context.Context, edit api.Edit) (api.Review, error) {
	return f.review, f.note("Check", edit)
}

func batch(task string, at int64) string { return fmt.Sprint(task, "@", at) }

// failing returns a service with something in every part of every answer. Whatever users wrote ends in text.
func failing(text string) *fake {
	at := now - now%minute
	id, list := batch("settle", at), "schedule-tasks-prod.yaml"
	params := json.RawMessage(`{"order":12345678901234567890,"memo":` + toJSON("all"+text) + `}`)
	missing := []api.Gap{{Service: "mailer" + text, Cause: api.Unreachable, Error: "connection refused" + text}}
	notes := []wire.Note{
		{TaskID: "settle", Key: "a", At: now - minute, User: "Li Wei" + text, Action: "retry", BatchID: id, Detail: "shard 2" + text},
		{TaskID: "settle", Key: "b", At: now - 3*hour, User: "Ada", Action: "pause"}}
	var concerns []api.Concern
	for _, kind := range append(kinds, kinds[:3]...) {
		concerns = append(concerns, api.Concern{Kind: kind, List: list, TaskID: "settle", Name: "Settle accounts" + text, Owner: "finance" + text,
			Service: "billing", BatchID: id, At: at, Detail: "the bank said no" + text, Over: kind == api.Slow})
	}
	failed := wire.RunSummary{BatchID: id, TriggerTime: at, Outcome: protocol.Failed, Reason: protocol.ReasonError, Error: "the bank said no" + text,
		DueAt: at, StartedAt: at + 12, FinishedAt: at + 4212, Attempts: 5, ShardTotal: 4, ShardsSucceeded: 2}
	runs := []wire.RunSummary{failed,
		{BatchID: batch("settle", at-hour) + "#manual-1", TriggerTime: at - hour, DueAt: now - 9*second, StartedAt: now - 8*second, Running: true, Attempts: 1},
		{BatchID: batch("settle", at-4*hour), TriggerTime: at - 4*hour, Through: at - 2*hour, Outcome: protocol.Skipped, Reason: protocol.ReasonMisfire},
		{BatchID: batch("settle", at-5*hour), TriggerTime: at - 5*hour, Outcome: protocol.Succeeded, DueAt: at - 5*hour,
			StartedAt: at - 5*hour + 7, FinishedAt: at - 5*hour + 90_007, Attempts: 1}}
	schedule := api.Schedule{Cron: "0 30 * * * ?", Timezone: "Asia/Shanghai"}
	task := api.Task{ID: "settle", Name: "Settle accounts" + text, Owner: "finance" + text, List: list, Service: "billing", Method: "settleAccounts",
		Enabled: true, State: api.State(api.Failed), Schedule: schedule, Next: []int64{at + hour, at + 2*hour}, Recent: runs}
	chart := api.Chart{StepMs: minute, Missing: missing}
	for i := range int64(60) {
		chart.Buckets = append(chart.Buckets, wire.Bucket{From: at + (i-59)*minute, Succeeded: 20, Failed: int(i / 58), Skipped: int(i % 2),
			Lateness: wire.Spread{Count: 20, SumMs: 200, MaxMs: 30 + i}, Duration: wire.Spread{Count: 20, SumMs: 30_000, MaxMs: 4000}})
	}
	try := func(n int, failure protocol.Reason) wire.AttemptDetail {
		return wire.AttemptDetail{Number: n, Instance: "10.0.0.7:8080" + text, Caller: "dispatcher-a" + text, DueAt: at, StartedAt: at + 12,
			EndedAt: at + 2112, Failure: failure, Error: "the bank said no" + text, Log: "INFO settling 40 accounts" + text + "\n"}
	}
	return &fake{
		overview: api.Overview{Env: "prod", Now: now, Concerns: concerns, Counts: map[api.Kind]int{api.Failed: 1200}, Tasks: 100_000, Paused: 3,
			Notes: notes, Missing: missing},
		chart: chart, workflow: settlement(text),
		filling: api.Backfills{Now: now, Backfills: []api.Progress{{Span: api.Span{From: at - day, To: at - hour, Total: 24, Forced: true},
			User: "Li Wei" + text, Succeeded: 9, Failed: 1, Left: 14, Current: id}}},
		tasks: api.TaskPage{Now: now, Tasks: []api.Task{task, {ID: "..", Service: "billing", State: api.StatePaused}}, Total: 100_000,
			Services: []string{"billing"}, Owners: []string{task.Owner}, Missing: missing},
		task: api.TaskDetail{Task: task, Now: now, Parents: []string{"close"}, Children: []string{"对账"}, Concerns: concerns[:1], Notes: notes,
			Definition: json.RawMessage(`{"taskId":"settle","name":` + toJSON(task.Name) + `,"shards":4,"params":` + string(params) + `}`), Missing: missing},
		runs: api.RunPage{Now: now, Runs: runs, Next: "cursor#1"},
		run: api.RunDetail{TaskID: "settle", Now: now, Notes: notes[:1], Missing: missing, Children: []api.Child{{TaskID: "对账", BatchID: batch("对账", at)}},
			RunDetail: wire.RunDetail{RunSummary: failed,
				Request: &wire.Request{Params: params, Parent: &protocol.Parent{BatchID: batch("close", at), Results: []json.RawMessage{params}}},
				Shards: []wire.ShardDetail{
					{Index: 0, Outcome: protocol.Failed, Error: failed.Error, Steps: 2,
						Attempts: []wire.AttemptDetail{try(1, protocol.ReasonTimeout), try(2, protocol.ReasonError)}},
					{Index: 1, Outcome: protocol.Succeeded, Result: params, Attempts: []wire.AttemptDetail{{Number: 1, Instance: "10.0.0.8:8080"}}}}}},
		cluster: api.Cluster{Env: "prod", Now: now, Missing: missing,
			Services: []api.ExecutorService{{Name: "billing", Tasks: 12, MissingHandlers: []string{"refund" + text}, Executors: []api.Executor{
				{Address: "http://10.0.0.7:8080", State: api.Ready, Weight: 2.5, Tags: map[string]string{"zone": "east" + text}, Handlers: []string{"settleAccounts"},
					Behind: []string{"http://10.0.0.8:9999/" + text}},
				{Address: "http://10.0.0.8:8080", State: api.Down, Error: "connection refused" + text, Weight: 1}}}, {Name: "mailer", Tasks: 1}},
			Dispatchers: []api.Dispatcher{{ID: "dispatcher-a", StartedAt: at - day, Self: true, Checksum: "0123456789abcdef"},
				{ID: "dispatcher-b" + text, StartedAt: at - day, Checksum: "fedcba9876543210", Differs: true, Serves: "shop"}},
			Lists: []api.List{{Name: list, Checksum: "0123456789abcdef", Tasks: 13, Editable: true, Error: "line 4: unknown field" + text},
				{Name: "billing.yaml", Editable: true}, {Name: "scheduler.shop.*"}}},
		list: api.ListText{Name: list, Content: "\r\ntasks: [] # none" + text + "\r\n", Checksum: "0123456789abcdef"},
		review: api.Review{Name: list, Checksum: "0123456789abcdef", Tasks: 13, Diff: "--- a\n+++ b\n@@ -1 +1 @@\n-old\r\n+new" + text + "\r\n",
			Problems: []api.Problem{{Line: 2, Message: "no timezone" + text, Warning: true}, {Line: 4, TaskID: "settle", Message: "unknown field" + text}},
			Changes:  []api.Change{{TaskID: "settle", Kind: "changed", Enabled: true, Schedule: schedule, Next: task.Next}, {TaskID: "old", Kind: "removed"}}},
	}
}

// empty returns a service with as little in each answer as there can be.
func empty() *fake {
	return &fake{overview: api.Overview{Env: "prod", Now: now}, task: api.TaskDetail{Task: api.Task{ID: "settle", State: api.StateOK, Enabled: true}, Now: now},
		run: api.RunDetail{TaskID: "settle", Now: now, Wait: &api.Wait{Cause: api.NotScheduled}}, list: api.ListText{Name: "tasks.yaml"}}
}
