package ops_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/simtime"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// soon is an hourly schedule whose next instant is that many seconds from now.
func soon(seconds int) (fields string, instant int64) {
	at := time.Now().Add(time.Duration(seconds) * time.Second).UTC().Truncate(time.Second)
	return fmt.Sprintf("cron: '%d %d * * * ?'", at.Second(), at.Minute()), at.UnixMilli()
}

// awaitSteps waits until the steps are as in "a=succeeded b=held", in any order.
func (o *operator) awaitSteps(taskID, batchID, want string) (w api.Workflow) {
	o.t.Helper()
	var got []string
	defer func() {
		if o.t.Failed() {
			o.t.Logf("the steps are %s", got)
		}
	}()
	simtime.Eventually(o.t, "the steps are "+want, func() bool {
		w, got = must(o.Workflow(o.t.Context(), api.WorkflowQuery{TaskID: taskID, BatchID: batchID}))(o.t), nil
		for _, step := range w.Steps {
			got = append(got, step.TaskID+"="+string(step.State))
		}
		return slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(strings.Fields(want))))
	})
	return w
}

func stepOf(w api.Workflow, taskID string) api.Step {
	return w.Steps[slices.IndexFunc(w.Steps, func(s api.Step) bool { return s.TaskID == taskID })]
}

// wantConcerns looks for long enough that a run which had not started would be overdue.
func (o *operator) wantConcerns(want string) {
	o.t.Helper()
	for range 3 {
		time.Sleep(3 * time.Second)
		var got []string
		for _, c := range must(o.Overview(o.t.Context()))(o.t).Concerns {
			got = append(got, string(c.Kind)+":"+c.TaskID)
		}
		if slices.Sort(got); strings.Join(got, " ") != want {
			o.t.Fatalf("the concerns are %q, want %q: %+v", got, want, must(o.Overview(o.t.Context()))(o.t).Concerns)
		}
	}
}

func (s *site) wantWork(counts map[string]int) {
	s.t.Helper()
	for taskID, want := range counts {
		if got := s.work(taskID); len(got) != want {
			s.t.Errorf("%s has committed %q, want %d rows", taskID, got, want)
		}
	}
}

func TestOneFailureIsOneAlertAndItsRetryResumesWhatItHeldUp(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		early, ordersAt := soon(6)
		late, at := soon(8)
		s, h := newSite(t), newHook(t)
		s.publish(h.alerts + list("taskId: orders, shards: 2, "+early, "taskId: refunds, executorService: bank, "+early,
			"taskId: reconcile, after: [orders, refunds], "+late, "taskId: report, after: [reconcile]", "taskId: page, after: [reconcile], when: failed"))
		s.failing.Store(2)
		s.executor("bank", openDatabase(t))
		o := s.start()
		if task := must(o.Task(t.Context(), "report"))(t); task.Next[0] != at || task.InstantsOf != "reconcile" || strings.Contains(string(task.Definition), "cron") {
			t.Errorf("a step without a schedule is shown as %+v", task)
		}

		orders, report := idOf("orders", ordersAt), idOf("report", at)
		w := o.awaitSteps("page", orders, "orders=failed refunds=succeeded reconcile=held report=held page=succeeded")
		if step := stepOf(w, "report"); step.BatchID != report || step.Root.BatchID != orders || !strings.Contains(step.Root.Run.Error, "the bank") {
			t.Errorf("got %+v", step)
		}
		run := must(o.Run(t.Context(), report))(t)
		if len(run.HeldBy) != 2 || run.HeldBy[0].TaskID != "reconcile" || run.HeldBy[1].BatchID != orders || run.Past != nil {
			t.Errorf("got %+v", run)
		}
		heldUp := []string{"reconcile", "report"}
		if c := o.awaitConcern(api.Failed, "orders", true); !slices.Equal(c.HeldUp, heldUp) || !slices.Equal(must(o.Run(t.Context(), orders))(t).HeldUp, heldUp) {
			t.Errorf("got %+v", c)
		}
		if o.wantConcerns("failed:orders"); len(h.got) != 1 {
			t.Errorf("the alerts are %q", h.got)
		}

		if _, err := o.Retry(t.Context(), api.Retry{BatchID: report}); codeOf(0, err) != api.Conflict || !strings.Contains(err.Error(), orders) {
			t.Errorf("a retry ahead of its upstream runs gave %v", err)
		}
		if filled := must(o.Backfill(t.Context(), api.Backfill{TaskID: "report", From: at, To: at}))(t); filled.Instants[0].PassedOver != api.PassUpstream {
			t.Errorf("a backfill ahead of its upstream runs gave %+v", filled)
		}
		s.failing.Store(0)
		must(o.Retry(t.Context(), api.Retry{BatchID: orders}))(t)
		w = o.awaitSteps("report", "", "orders=succeeded refunds=succeeded reconcile=succeeded report=succeeded page=succeeded")
		resumed := stepOf(w, "report").BatchID
		if again := must(o.Retry(t.Context(), api.Retry{BatchID: report}))(t); again.BatchID != resumed || !again.Repeated || must(o.Run(t.Context(), report))(t).RetriedAs != resumed {
			t.Errorf("got %+v, want %s", again, resumed)
		}
		if !slices.Equal(w.CriticalPath, []string{"orders", "reconcile", "report"}) || len(w.Recent) != 1 || w.Recent[0].BatchID != resumed {
			t.Errorf("got %q and %+v", w.CriticalPath, w.Recent)
		}
		s.wantWork(map[string]int{"orders": 2, "reconcile": 1, "report": 1, "page": 1})
	})
}

func TestAStepThatWaitsIsNotOverdueButMayBeLate(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		schedule, at := soon(5)
		s := newSite(t, "taskId: load, executorMethod: hold, timeoutMs: 0, warnAfter: 1h, "+schedule, "taskId: sum, after: [load]",
			"taskId: report, after: [sum], expectWithin: 15s", "taskId: page, after: [sum], when: failed")
		o := s.start()
		o.awaitSteps("load", idOf("load", at), "load=not_due sum=not_due report=not_due page=not_due")
		w := o.awaitSteps("report", "", "load=running sum=waiting report=waiting page=waiting")
		if !slices.Equal(w.CriticalPath, []string{"load", "sum", "report"}) {
			t.Errorf("the critical path is %q", w.CriticalPath)
		}
		o.wantConcerns("")
		run := must(o.Run(t.Context(), idOf("report", at)))(t)
		if run.Wait.Cause != api.Upstream || run.Wait.BatchID != idOf("sum", at) || len(run.HeldBy) != 2 || run.HeldBy[1].State != api.StepRunning {
			t.Errorf("got %+v, held by %+v", run.Wait, run.HeldBy)
		}
		if c := o.awaitConcern(api.Late, "report", true); c.At != at+15_000 || c.Cause != api.Upstream || !strings.Contains(c.Detail, idOf("load", at)) {
			t.Errorf("got %+v", c)
		}
		close(s.release)
		w = o.awaitSteps("report", "", "load=succeeded sum=succeeded report=succeeded page=not_needed")
		if !stepOf(w, "report").Late || stepOf(w, "sum").ReadyAt != stepOf(w, "load").Run.FinishedAt || stepOf(w, "sum").Run.Attempts != 1 {
			t.Errorf("got %+v", w.Steps)
		}
		for _, taskID := range []string{"", "page"} {
			if slices.ContainsFunc(must(o.Chart(t.Context(), api.ChartQuery{TaskID: taskID}))(t).Buckets, func(b wire.Bucket) bool { return b.Skipped > 0 }) {
				t.Errorf("the chart of %q counts a step that was not needed", taskID)
			}
		}
		o.awaitConcern(api.Late, "report", false)
		o.wantConcerns("")
	})
}

func TestAnyTaskIsLateWhateverHoldsItUp(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		first, _ := soon(5)
		second, _ := soon(25)
		s := newSite(t, "taskId: slow, executorMethod: hold, timeoutMs: 0, warnAfter: 1h, expectWithin: 4s, "+first, "taskId: quick, expectWithin: 4s, "+first,
			"taskId: asked, executorMethod: hold, timeoutMs: 0, warnAfter: 1h, expectWithin: 4s", "taskId: stranded, expectWithin: 4s, "+second)
		stop, o := s.executor("shop", s.db), s.dispatcher()
		o.awaitReady()
		o.trigger("asked")
		if c := o.awaitConcern(api.Late, "slow", true); c.Cause != api.Unfinished {
			t.Errorf("got %+v", c)
		}
		o.awaitConcern(api.Late, "asked", true)
		close(s.release)
		o.awaitConcern(api.Late, "slow", false)
		o.awaitConcern(api.Late, "asked", false)
		stop()
		if c := o.awaitConcern(api.Late, "stranded", true); c.Cause != api.NoInstance || must(o.Overview(t.Context()))(t).Counts[api.Late] != 1 {
			t.Errorf("got %+v", must(o.Overview(t.Context()))(t).Concerns)
		}
	})
}

func TestOnlyTheFirstStepThatIsHeldUpIsAConcern(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		schedule, at := soon(5)
		s := newSite(t, "taskId: paused, enabled: false, "+schedule, "taskId: a, after: [paused]", "taskId: b, after: [a]", "taskId: tidy, after: [paused], when: done",
			"taskId: hung, executorMethod: hold, timeoutMs: 0, warnAfter: 1h, "+schedule, "taskId: c, after: [hung], catchUp: 5s", "taskId: d, after: [c], catchUp: 5s")
		o := s.start()
		if w := o.awaitSteps("b", "", "paused=absent a=held b=held tidy=succeeded"); stepOf(w, "paused").Wait.Cause != api.Paused {
			t.Errorf("got %+v", stepOf(w, "paused").Wait)
		}
		if c := o.awaitConcern(api.Held, "a", true); c.Cause != api.UpstreamAbsent || !slices.Equal(c.HeldUp, []string{"b"}) {
			t.Errorf("got %+v", c)
		}
		if c := o.awaitConcern(api.Held, "c", true); c.Cause != api.UpstreamLate || !slices.Equal(c.HeldUp, []string{"d"}) {
			t.Errorf("got %+v", c)
		}
		o.wantConcerns("held:a held:c held:tidy")

		// A retry does not run ahead of the upstream run, and is the run with which a dispatcher would resume the step.
		must(o.Backfill(t.Context(), api.Backfill{TaskID: "paused", From: at, To: at}))(t)
		o.awaitSteps("b", "", "paused=succeeded a=succeeded b=succeeded tidy=succeeded")
		retry := must(o.Retry(t.Context(), api.Retry{BatchID: idOf("c", at)}))(t)
		o.awaitRun(retry.BatchID, "waits", func(r api.RunDetail) bool { return r.Wait != nil && r.Wait.Cause == api.Upstream })
		close(s.release)
		o.awaitSteps("d", "", "hung=succeeded c=succeeded d=succeeded")
		o.awaitConcern(api.Held, "c", false)
		o.wantConcerns("")
		s.wantWork(map[string]int{"a": 1, "b": 1, "c": 1, "d": 1, "tidy": 1})
	})
}

func TestARequestRunsWhatFollowsUnlessOnly(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s := newSite(t, "taskId: a", "taskId: b, after: [a], executorMethod: hold, timeoutMs: 0, warnAfter: 1h", "taskId: c, after: [b]", "taskId: d, after: [a, c]")
		o := s.start()
		o.awaitSteps("c", "", "a=none b=none c=none d=none")
		whole := must(o.Trigger(t.Context(), api.Trigger{TaskID: "a", Key: "k"}))(t)
		if !slices.Equal(whole.Follows, []string{"b", "c", "d"}) {
			t.Errorf("got %+v", whole)
		}
		w := o.awaitSteps("d", whole.BatchID, "a=succeeded b=running c=waiting d=waiting")
		if run := must(o.Run(t.Context(), stepOf(w, "d").BatchID))(t); run.Wait.Cause != api.Upstream || len(run.Upstream) != 2 {
			t.Errorf("got %+v", run)
		}
		o.wantConcerns("")
		close(s.release)
		o.awaitSteps("d", "", "a=succeeded b=succeeded c=succeeded d=succeeded")

		if _, err := o.Trigger(t.Context(), api.Trigger{TaskID: "a", Key: "k", Only: true}); codeOf(0, err) != api.Conflict || !strings.Contains(err.Error(), whole.BatchID) {
			t.Errorf("the same key with only gave %v", err)
		}
		only := must(o.Trigger(t.Context(), api.Trigger{TaskID: "a", Key: "other", Only: true}))(t)
		o.awaitSteps("a", only.BatchID, "a=succeeded b=none c=none d=none")
		o.awaitSteps("a", o.trigger("c"), "a=none b=none c=succeeded d=none")
		s.wantWork(map[string]int{"a": 2, "c": 2, "d": 1})
		if _, err := o.Workflow(t.Context(), api.WorkflowQuery{TaskID: "a", BatchID: idOf("other", time.Now().UnixMilli())}); codeOf(0, err) != api.NotFound {
			t.Errorf("a run of another workflow gave %v", err)
		}
	})
}

func TestARunThatWaitsForItsLimitIsNotOverdue(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		schedule, at := soon(6)
		s := newSite(t)
		s.publish("limits: {bank: 1}\n" + list("taskId: a, limit: bank, executorMethod: hold, timeoutMs: 0, warnAfter: 1h", "taskId: b, limit: bank, "+schedule))
		o := s.start()
		holder := o.trigger("a")
		o.awaitRun(idOf("b", at), "waits for the limit", func(r api.RunDetail) bool {
			return r.Wait != nil && r.Wait.Cause == api.AtLimit && strings.Contains(r.Wait.Detail, holder)
		})
		o.wantConcerns("")
		close(s.release)
		o.awaitOutcome(idOf("b", at), protocol.Succeeded)
	})
}

func TestAStepWhoseUpstreamTaskIsRemovedIsAConcern(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		schedule, _ := soon(8)
		s := newSite(t, "taskId: a, "+schedule, "taskId: b, after: [a], "+schedule)
		o := s.start()
		s.publish(list("taskId: b, after: [a], " + schedule))
		if c := o.awaitConcern(api.Held, "b", true); c.Cause != api.BadWorkflow || !strings.Contains(c.Detail, `"a" is in no task list`) {
			t.Errorf("got %+v", c)
		}
		time.Sleep(5 * time.Second)
		o.wantConcerns("held:b rejected:b")
	})
}

func TestAStepThatCannotReadItsUpstreamLedgerIsAConcern(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		early, at := soon(5)
		late, _ := soon(15)
		s := newSite(t, "taskId: a, executorService: bank, "+early, "taskId: b, after: [a], "+late, "taskId: c, after: [b]")
		stop := s.executor("bank", openDatabase(t))
		o := s.start()
		o.awaitOutcome(idOf("a", at), protocol.Succeeded)
		time.Sleep(5 * time.Second)
		stop()
		if c := o.awaitConcern(api.Held, "b", true); c.Cause != api.NoInstance || !slices.Equal(c.HeldUp, []string{"c"}) {
			t.Errorf("got %+v", c)
		}
		if w := o.awaitSteps("c", "", "a=unknown b=waiting c=waiting"); len(w.Missing) != 1 || stepOf(w, "c").Root.TaskID != "a" {
			t.Errorf("got %+v", w)
		}
	})
}

func TestTheStepsOfAFixedDelayAreShownWithItsRun(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s := newSite(t, "taskId: poll, fixedDelay: 1h, executorMethod: hold, timeoutMs: 0, warnAfter: 1h, expectWithin: 10s", "taskId: a, after: [poll]", "taskId: b, after: [a]")
		o := s.start()
		b := stepOf(o.awaitSteps("poll", "", "poll=running a=waiting b=waiting"), "b").BatchID
		if run := must(o.Run(t.Context(), b))(t); run.Wait.Cause != api.Upstream || len(run.HeldBy) != 2 {
			t.Errorf("got %+v", run)
		}
		if c := o.awaitConcern(api.Late, "poll", true); !slices.Equal(c.HeldUp, []string{"a", "b"}) {
			t.Errorf("got %+v", c)
		}
		close(s.release)
		o.awaitOutcome(b, protocol.Succeeded)
		o.awaitSteps("b", "", "poll=succeeded a=succeeded b=succeeded")
	})
}

func TestAWorkflowOverTheLimitIsShownInPart(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		schedule, past := hourly()
		entries := []string{"taskId: s0, " + schedule}
		for i := range api.MaxSteps + 9 {
			entries = append(entries, fmt.Sprintf("taskId: s%d, after: [s%d]", i+1, i))
		}
		o := newSite(t, entries...).start()
		w := must(o.Workflow(t.Context(), api.WorkflowQuery{TaskID: "s509", BatchID: idOf("s509", past+hour)}))(t)
		if first := w.Steps[0]; len(w.Steps) != api.MaxSteps || w.More != 10 || first.TaskID != "s10" || first.State != api.StepNotDue {
			t.Errorf("got %d steps and %d more, from %+v", len(w.Steps), w.More, first)
		}
		if code := codeOf(o.Backfill(t.Context(), api.Backfill{TaskID: "s0", From: past, To: past, Workflow: true})); code != api.TooLarge {
			t.Errorf("its backfill gave %s", code)
		}
	})
}
