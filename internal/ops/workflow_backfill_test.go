package ops_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/simtime"
)

// planned writes a backfill's answer as "a b:succeeded", and returns the batch IDs that it would run too.
func planned(b api.Backfilled) (text string, seen []string) {
	var words []string
	for _, instant := range b.Instants {
		if words = append(words, strings.TrimSuffix(instant.TaskID+":"+string(instant.PassedOver), ":")); instant.PassedOver == "" {
			seen = append(seen, instant.BatchID)
		}
	}
	return strings.Join(words, " "), seen
}

// backfillAsSeen previews a backfill, and confirms it.
func (o *operator) backfillAsSeen(b api.Backfill, want string) (seen []string) {
	o.t.Helper()
	b.DryRun = true
	got, seen := planned(must(o.Backfill(o.t.Context(), b))(o.t))
	if got != want {
		o.t.Fatalf("the preview is %q, want %q", got, want)
	}
	b.DryRun, b.Seen = false, append([]string{}, seen...)
	if _, stored := planned(must(o.Backfill(o.t.Context(), b))(o.t)); !slices.Equal(stored, seen) {
		o.t.Fatalf("it has stored %q, want %q", stored, seen)
	}
	return seen
}

func (o *operator) awaitProgress(taskID, want string) {
	o.t.Helper()
	var got string
	defer func() {
		if o.t.Failed() {
			o.t.Logf("the progress is %s", got)
		}
	}()
	simtime.Eventually(o.t, "the progress is "+want, func() bool {
		got = ""
		for _, p := range must(o.Backfills(o.t.Context(), taskID))(o.t).Backfills {
			got += fmt.Sprintf("%t: %d+%d+%d+%d of %d", p.Workflow, p.Succeeded, p.Failed, p.Cancelled, p.Left, p.Total)
		}
		return got == want
	})
}

func TestAWorkflowIsBackfilledInDependencyOrder(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		schedule, past := hourly()
		earlier := fmt.Sprintf("cron: '0 %d * * * ?'", time.UnixMilli(past).Add(-time.Minute).UTC().Minute())
		s := newSite(t, "taskId: z, shards: 2, "+earlier, "taskId: y, after: [z], "+schedule, "taskId: x, after: [y]",
			"taskId: page, after: [x], when: failed", "taskId: paused, after: [x], enabled: false")
		o := s.start()
		time.Sleep(time.Second)
		b := api.Backfill{TaskID: "x", From: past - hour, To: past, Workflow: true}
		s.failing.Store(2)
		o.backfillAsSeen(b, "z y x page paused:paused z y x page paused:paused")
		o.awaitProgress("page", "true: 2+2+4+0 of 8")

		// The steps that were held have the names with which a dispatcher resumes them, even if they are forced.
		s.failing.Store(0)
		o.backfillAsSeen(api.Backfill{TaskID: "x", From: past - hour, To: past - hour, Workflow: true}, "z y x page:succeeded paused:paused")
		o.awaitProgress("z", "true: 3+0+0+0 of 3")
		forced := api.Backfill{TaskID: "x", From: past - hour/2, To: past, Workflow: true, Force: true, Key: "k"}
		o.backfillAsSeen(forced, "z y x page paused:paused")
		o.awaitProgress("z", "true: 4+0+0+0 of 4")
		o.backfillAsSeen(forced, "z:requested y:requested x:requested page:requested paused:paused")
		o.backfillAsSeen(b, "y:succeeded x:succeeded page:succeeded paused:paused z:succeeded y:succeeded x:succeeded page:succeeded paused:paused")
		time.Sleep(5 * time.Second)
		s.wantWork(map[string]int{"y": 2, "x": 2, "page": 2, "paused": 0})

		// Forced again, each step waits for the new run before it, although an earlier one has succeeded.
		forced.Key = "again"
		o.backfillAsSeen(forced, "z y x page paused:paused")
		simtime.Eventually(t, "x has run again", func() bool { return len(s.work("x")) == 3 })
		var order []string
		if s.db.Raw("SELECT task_id FROM work ORDER BY rowid DESC LIMIT 4").Scan(&order); !slices.Equal(order, []string{"x", "y", "z", "z"}) {
			t.Errorf("the last commits are %q", order)
		}
	})
}

func TestAWorkflowsBackfillIsPagedAndStopped(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		schedule, past := hourly()
		s := newSite(t, "taskId: a, executorMethod: hold, "+schedule, "taskId: b, after: [a]", "taskId: page, after: [b], when: failed")
		o := s.start()
		time.Sleep(time.Second)
		first := past - 167*hour
		long := must(o.Backfill(t.Context(), api.Backfill{TaskID: "b", From: first, To: past, Workflow: true, DryRun: true}))(t)
		if len(long.Instants) != 3*166 || long.Next != first+166*hour {
			t.Errorf("got %d instants, and then %d", len(long.Instants), long.Next)
		}
		b := api.Backfill{TaskID: "b", From: past - hour, To: past, Workflow: true}
		b.Seen = []string{idOf("other", past)}
		if code := codeOf(o.Backfill(t.Context(), b)); code != api.Conflict {
			t.Errorf("a preview of something else gave %s", code)
		}
		b.Seen = nil
		o.backfillAsSeen(b, "a b page a b page")
		o.awaitProgress("b", "true: 0+0+0+6 of 6")
		if stopped := must(o.StopBackfill(t.Context(), api.Stop{TaskID: "b", From: b.From, To: b.To, Workflow: true}))(t); len(stopped.Runs) != 6 {
			t.Errorf("got %+v", stopped)
		}
		o.awaitProgress("b", "true: 0+0+6+0 of 6")
		time.Sleep(5 * time.Second)
		s.wantWork(map[string]int{"b": 0, "page": 0})
	})
}
