package monitor

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
)

// BenchmarkManyTasks has 100,000 tasks on a service with no instance, so that each is a concern, and reads no ledger.
func BenchmarkManyTasks(b *testing.B) {
	var list tasklist.List
	var sharing task.Sharing
	for i := range 100_000 {
		t := task.Default()
		t.ID, t.Name, t.ExecutorService, t.ExecutorMethod = fmt.Sprint("task-", i), fmt.Sprint("Settle Shop ", i), "shop", "settle"
		t.Cron = fmt.Sprintf("%d %d/5 * * * ?", i%60, i/60%5)
		list.Tasks = append(list.Tasks, sharing.Def(&t))
	}
	in := New(Config{Env: "test", Self: planner.Peer{ID: "self"}, Zone: time.UTC})
	in.SetLists([]List{{List: list, Name: "list"}}, "")
	in.Watcher.Want()
	ctx, stop := context.WithCancel(b.Context())
	in.Watcher.Run(ctx, func() {}, func(r *Round) {
		if len(r.Concerns) == len(list.Tasks) {
			stop()
		}
	})
	stop()
	for name, call := range map[string]func() (any, error){
		"page":     func() (any, error) { return in.Tasks(b.Context(), api.TaskQuery{Offset: 50_000}) },
		"search":   func() (any, error) { return in.Tasks(b.Context(), api.TaskQuery{Search: "shop 9999"}) },
		"state":    func() (any, error) { return in.Tasks(b.Context(), api.TaskQuery{State: api.StateOK}) },
		"overview": func() (any, error) { return in.Overview(b.Context()) },
		"task":     func() (any, error) { return in.Task(b.Context(), "task-7") },
		"round": func() (any, error) {
			var looking sync.WaitGroup
			r := in.Watcher.sumUp(in.Lists.Catalog(), in.Watcher.lookRound(b.Context(), in.Lists.Catalog(), &looking), &health.TimerJudge{})
			r.order()
			return r, nil
		},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := call(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
