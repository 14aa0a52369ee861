package ops_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/simtime"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestTheListRulesATasksTimersAndTheirChildren(t *testing.T) {
	for _, way := range []string{"at a fixed URL", "in the dispatcher's process"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { listRulesTimers(t, way == "at a fixed URL") })
		})
	}
}

func listRulesTimers(t *testing.T, overHTTP bool) {
	const parent, child = "taskId: close, executorMethod: close, groupSize: 2, tags: {zone: east}, params: {n: 1}, children: [mail]", "taskId: mail"
	s := newSite(t, parent, child)
	cfg := executor.Config{Env: "test", DB: s.db, Secret: secret, Tags: map[string]string{"zone": "east"}, Logger: slog.New(slog.DiscardHandler)}
	if !overHTTP { // otherwise it has only the dispatcher to tell it its name
		cfg.Service = "shop"
	}
	e := must(executor.New(cfg))(t)
	e.HandleMany("close", func(_ context.Context, runs []executor.Run, tx *gorm.DB) (err error) {
		for _, run := range runs {
			if len(runs) > 2 || string(run.Params) != `{"n":1}` {
				t.Errorf("a group of %d has %+v", len(runs), run)
			}
			err = errors.Join(err, tx.Exec("INSERT INTO work VALUES ('close', 0, 0, ?)", run.BatchID).Error)
		}
		return err
	})
	e.Handle("work", func(_ context.Context, run executor.Run, tx *gorm.DB) error {
		return tx.Exec("INSERT INTO work VALUES ('mail', 0, 0, ?)", run.Parent.BatchID).Error
	})
	background(t, e.Run)
	set := func(keys ...string) {
		for _, key := range keys { // the instant is far past the retention
			if err := s.db.Transaction(func(tx *gorm.DB) error {
				return e.Schedule(tx, executor.Timer{Task: "close", Key: key, At: time.UnixMilli(5)})
			}); err != nil {
				t.Fatal(err)
			}
		}
	}
	done := func(taskID string) (batchIDs []string) {
		if err := s.db.Raw("SELECT params FROM work WHERE task_id = ? ORDER BY params", taskID).Scan(&batchIDs).Error; err != nil {
			t.Fatal(err)
		}
		return batchIDs
	}
	awaitChildren := func(n int) {
		simtime.Eventually(t, "the children have run", func() bool { return len(done("mail")) >= n })
		if time.Sleep(5 * time.Second); len(done("close")) != n || !slices.Equal(done("close"), done("mail")) {
			t.Fatalf("the timers %q have had children of %q, want %d", done("close"), done("mail"), n)
		}
	}

	set("a", "b", "c")
	o := s.dispatcher(func(c *dispatcher.Config) {
		if c.Local = e.Local(); overHTTP {
			c.Local, c.Executors = nil, map[string][]string{"shop": {simtime.NewServer(t, e).URL}}
		}
	})
	awaitChildren(3)
	runs := must(o.Runs(t.Context(), api.RunQuery{TaskID: "close"}))(t).Runs
	if len(runs) != 3 {
		t.Fatalf("the runs are %+v", runs)
	}
	run := o.awaitOutcome(runs[0].BatchID, protocol.Succeeded)
	if run.Key == "" || len(run.Children) != 1 || run.Children[0].Run == nil || run.Children[0].Run.Outcome != protocol.Succeeded {
		t.Errorf("the run is %+v", run)
	}
	id, _ := protocol.ParseBatchID(run.BatchID)
	_, err := wire.OpenLocal(e.Local()).Trigger(t.Context(), protocol.Trigger{BatchID: run.BatchID, TaskID: "close", ExecutorMethod: "close",
		TriggerTime: id.TriggerTime, ShardTotal: 1, Overlap: "allow"})
	if refusal, ok := errors.AsType[*protocol.Refusal](err); !ok || refusal.Code != protocol.CodeMalformed {
		t.Errorf("a trigger for a timer got %v", err)
	}

	for i, held := range [][]string{{parent + ", enabled: false", child}, {parent + ", executorService: other", child}, {child}} {
		s.publish(list(held...))
		time.Sleep(2 * time.Second)
		set("again")
		awaitChildren(3 + i)
		s.publish(list(parent, child))
		awaitChildren(4 + i)
	}
}
