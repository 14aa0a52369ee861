package metrics

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
)

func manyTasks(count, services int) []task.Task {
	tasks := make([]task.Task, count)
	for i := range tasks {
		tasks[i] = taskAt(fmt.Sprint("task", i), fmt.Sprint("svc", i%services))
	}
	return tasks
}

func TestSeriesAreBounded(t *testing.T) {
	const count, services, limit = 100_000, 5000, 12_000 // the limit is the one in the docs
	tasks := manyTasks(count, services)
	f := newFixture(t, tasks...)
	state := State{Instances: map[string]int{}, Tasks: map[string]int{}}
	for _, def := range tasks {
		f.answer(triggerOf(def.ID), succeeded)
		state.Instances[def.ExecutorService] = 2
		state.Tasks[def.ExecutorService]++
		for _, kind := range kinds {
			concern := api.Concern{Kind: kind, TaskID: def.ID, Service: def.ExecutorService}
			if kind.OfService() {
				concern.TaskID = ""
			}
			state.Concerns = append(state.Concerns, concern)
		}
	}
	f.Observe(state)

	series, totals := f.series(), values{}
	if t.Logf("%d series", len(series)); len(series) > limit {
		t.Errorf("the limit is %d", limit)
	}
	for name, value := range series {
		family, _, _ := strings.Cut(name, "{")
		totals[family] += value
	}
	for name, want := range (values{"runs_total": count, "tasks": count, "concerns": float64(len(kinds)) * count, "executor_instances": 2 * services, "task_enabled": maxTasks}) {
		if totals[name] != want {
			t.Errorf("%s adds up to %v, want %v", name, totals[name], want)
		}
	}
	for name, want := range (values{"task_enabled{svc99,task99}": 1, "task_enabled{(other),task499}": 1, "task_enabled{(other),task500}": 0,
		"tasks{svc99}": 20, "tasks{(other)}": 98_000}) {
		if series[name] != want {
			t.Errorf("%s is %v, want %v", name, series[name], want)
		}
	}
}

func TestSeriesFollowTheLists(t *testing.T) {
	f := newFixture(t, taskAt("stays", "kept"), taskAt("leaves", "dropped"))
	f.answer(triggerOf("stays"), succeeded)
	f.answer(triggerOf("leaves"), succeeded)
	f.Observe(State{Instances: map[string]int{"dropped": 1}, Concerns: []api.Concern{{Kind: api.Slow, TaskID: "leaves", Service: "dropped"}}})
	const success = "task_last_success_timestamp_seconds{kept,stays}"
	before := f.series()[success]

	paused := taskAt("stays", "kept")
	paused.Enabled = false
	f.Listed([]tasklist.List{{}, {Tasks: task.Defs(paused)}})
	f.answer(triggerOf("leaves"), succeeded) // it was under way
	for name := range f.series() {
		if strings.Contains(name, "leaves") || strings.Contains(name, "dropped") {
			t.Errorf("%s is still there", name)
		}
	}
	f.want("task_", values{success: before})
	f.want("runs_total", values{"runs_total{kept,succeeded}": 1, "runs_total{(other),succeeded}": 1})
}

func TestGauges(t *testing.T) {
	f := newFixture(t, taskAt("a", "svc"), taskAt("b", "svc"), taskAt("c", "unknown"))
	wantShown := func(want bool, names ...string) {
		t.Helper()
		for _, name := range names {
			if _, shown := f.series()[name]; shown != want {
				t.Errorf("%s is shown: %t", name, shown)
			}
		}
	}
	wantShown(false, "executor_instances{svc}", "concerns{svc,failed}", "list_faults{}")
	wantShown(true, "runs_total{svc,failed}", "list_reloads_total{rejected}", "alerts_total{mail,failed}")

	f.Observe(State{Instances: map[string]int{"svc": 3}, Tasks: map[string]int{"svc": 2, "unknown": 1}, Faults: 4, Concerns: []api.Concern{
		{Kind: api.Overdue, TaskID: "a", Service: "svc"}, {Kind: api.Overdue, TaskID: "b", Service: "svc"},
		{Kind: api.Failed, TaskID: "b", Service: "svc", Over: true}, {Kind: api.Rejected, TaskID: "b", Service: "svc"}}})
	f.Reloaded(false)
	f.Alerted("lark", true)
	f.want("", values{"executor_instances{svc}": 3, "tasks{svc}": 2, "tasks{unknown}": 1, "list_faults{}": 4,
		"concerns{svc,overdue}": 2, "task_concern{svc,overdue,a}": 1, "task_concern{svc,overdue,b}": 1,
		"task_enabled{svc,a}": 1, "task_enabled{svc,b}": 1, "task_enabled{unknown,c}": 1,
		"list_reloads_total{rejected}": 1, "alerts_total{lark,sent}": 1})
	wantShown(false, "executor_instances{unknown}")

	f.Observe(State{Instances: map[string]int{"svc": 0}})
	f.want("concern", nil)
	wantShown(true, "executor_instances{svc}", "concerns{svc,overdue}")
}

func TestARegistryTakesOneDispatcherOfEachEnvironment(t *testing.T) {
	f := newFixture(t)
	if _, err := New(f.gatherer, "test", time.UTC); err != nil {
		t.Errorf("another environment: %v", err)
	}
	if _, err := New(f.gatherer, "prod", time.UTC); err == nil || !strings.Contains(err.Error(), `already has a dispatcher of the environment "prod"`) {
		t.Errorf("the same environment: %v", err)
	}
	f.Close()
	if _, err := New(f.gatherer, "prod", time.UTC); err != nil {
		t.Errorf("after Close: %v", err)
	}
	shared := prometheus.NewRegistry()
	for _, app := range []string{"orders", "billing"} {
		if _, err := New(prometheus.WrapRegistererWith(prometheus.Labels{"app": app}, shared), "prod", time.UTC); err != nil {
			t.Errorf("with a further label: %v", err)
		}
	}
}

func TestNoRegistryIsNoMeter(t *testing.T) {
	m, err := New(nil, "prod", time.UTC)
	if m != nil || err != nil {
		t.Fatalf("got %v, %v", m, err)
	}
	m.Listed([]tasklist.List{{Tasks: task.Defs(manyTasks(1, 1)...)}})
	m.Count(&planner.Request{Trigger: triggerOf("task0")}, planner.Reply{Answer: &succeeded}, time.Now())
	m.Observe(State{})
	m.Reloaded(true)
	m.Alerted("mail", true)
	m.Close()
}

func TestReloadsAndScrapesLoseNoCount(t *testing.T) {
	const rounds = 200
	f := newFixture(t, manyTasks(1, 1)...)
	var all sync.WaitGroup
	for _, step := range []func(int){
		func(i int) { f.Listed([]tasklist.List{{Tasks: task.Defs(manyTasks(1+i%3, 3)...)}}) },
		func(int) { f.answer(triggerOf("task0"), succeeded) },
		func(int) { f.answer(triggerOf("task2"), succeeded) },
		func(int) { f.Observe(State{Tasks: map[string]int{"svc2": 1}}) },
		func(int) {
			if _, err := f.gatherer.Gather(); err != nil {
				t.Error(err)
			}
		},
	} {
		all.Go(func() {
			for i := range rounds {
				step(i)
			}
		})
	}
	all.Wait()
	f.want("runs_total{svc0", values{"runs_total{svc0,succeeded}": rounds})
}
