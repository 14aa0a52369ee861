package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/dispatch/flow"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const workflowPage = "workflow?task=settle"

var night = now - now%hour - 2*hour

func (f *fake) Workflow(_ context.Context, q api.WorkflowQuery) (api.Workflow, error) {
	return f.workflow, f.note("Workflow", q)
}

// stepAt returns a step of the night's workflow that has no run.
func stepAt(id string, state api.StepState, after ...string) api.Step {
	s := api.Step{StepRun: api.StepRun{TaskID: id, State: state, BatchID: batch(id, night), TriggerTime: night}, Service: "billing", Enabled: true}
	if s.After = after; len(after) > 0 {
		s.When = "succeeded"
	}
	return s
}

// ran gives a step a run, with times counted from the night's instant. It has not ended if ended is 0.
func ran(s api.Step, ready, started, ended int64) api.Step {
	s.ReadyAt, s.Run = night+ready, &wire.RunSummary{BatchID: s.BatchID, TriggerTime: night, DueAt: night, StartedAt: night + started, Running: ended == 0, Attempts: 1}
	if ended != 0 {
		s.Run.FinishedAt, s.Run.Outcome = night+ended, protocol.Outcome(s.State)
	}
	return s
}

func skippedFor(s, root api.Step, fate wire.Fate) api.Step {
	s.Run = &wire.RunSummary{BatchID: s.BatchID, TriggerTime: night, DueAt: night, Outcome: protocol.Skipped, Reason: protocol.ReasonUpstream,
		Error: string(wire.NewCause(root.BatchID, fate))}
	if fate != wire.FateSucceeded {
		s.Root = &root.StepRun
	}
	return s
}

// settlement has failed in the middle. Whatever users wrote ends in text.
func settlement(text string) api.Workflow {
	orders := ran(stepAt("orders", api.StepSucceeded), 0, second, 10*minute)
	settle := ran(stepAt("settle", api.StepFailed, "orders", "refunds"), 31*minute, 31*minute, 40*minute)
	settle.Name, settle.Late, settle.Run.Error = "Settle accounts"+text, true, "the bank said no"+text
	pager, cleanup := ran(stepAt("page", api.StepSucceeded, "settle"), 40*minute, 40*minute, 41*minute), stepAt("cleanup", api.StepNotNeeded, "orders")
	pager.When, cleanup.When = "failed", "failed"
	older := api.StepRun{TaskID: "settle", State: api.StepSucceeded, BatchID: batch("settle", night-day), TriggerTime: night - day}
	return api.Workflow{TaskID: "settle", Now: now, BatchID: settle.BatchID, CriticalPath: []string{"refunds", "settle", "page"},
		Recent: []api.StepRun{settle.StepRun, older},
		Steps: []api.Step{orders, ran(stepAt("refunds", api.StepSucceeded), 0, 25*minute, 31*minute), settle,
			skippedFor(stepAt("对账", api.StepHeld, "settle", "orders"), settle, wire.FateFailed), pager, skippedFor(cleanup, orders, wire.FateSucceeded)}}
}

func TestAWorkflowShowsEachStepAndWhatMadeItLate(t *testing.T) {
	t.Parallel()
	service := failing("")
	a := open(t, New(service, writer), workflowPage)
	a.says("tally", "Failed 1 Held up 1 Succeeded 3 Not needed 1")
	a.says("troubles", "Settle accounts Failed the bank said no Holds up 1 step Retry")
	a.says("graph", "Settle accounts Failed 9 min After orders, refunds Late", "page Succeeded 1 min After settle on failure")
	a.says("verdict", "took 41 min", "“refunds” has the largest share, 31 min", "For 25 min of that")
	a.says("timeline", "0 +10 min +20 min +30 min orders", "对账 Held up · settle")
	for _, s := range service.workflow.Steps {
		a.linksTo("run?id=" + url.QueryEscape(s.BatchID))
	}
	a.linksTo("workflow?run=" + url.QueryEscape(batch("settle", night-day)) + "&task=settle")
	if got := slices.Compact(a.values("data-run")); !slices.Equal(got, []string{batch("settle", night)}) {
		t.Errorf("it offers to retry %q", got)
	}
}

func TestARequestThatLeavesTheTaskOutIsStillNamed(t *testing.T) {
	t.Parallel()
	service, asked := empty(), stepAt("report", api.StepRunning, "settle")
	service.workflow = api.Workflow{TaskID: "settle", Now: now, BatchID: asked.BatchID,
		Steps: []api.Step{{StepRun: api.StepRun{TaskID: "settle", State: api.StepNone}}, asked}}
	a := open(t, New(service, reader), workflowPage+"&run="+url.QueryEscape(asked.BatchID))
	a.says("shown", "2027-01-05 04:00:00")
	a.says("recent", "2027-01-05 04:00:00 · Running")
	a.says("graph", "settle No part in this")
}

func drawn(w api.Workflow) (diagram, timeline) {
	d := workflowData{Workflow: w}
	d.BatchID = w.Steps[0].BatchID
	steps := d.complete()
	return newDiagram(steps, d.Own), newTimeline(steps, w.CriticalPath, &viewer{catalogue: &catalogue{}, now: now})
}

func TestAnEdgeJoinsTwoStepsThatAreDrawn(t *testing.T) {
	t.Parallel()
	d, _ := drawn(settlement(""))
	want := []edge{{0, 2, "succeeded", false, false}, {1, 2, "succeeded", true, false}, {2, 3, "succeeded", false, false},
		{0, 3, "succeeded", false, false}, {2, 4, "failed", true, false}, {0, 5, "failed", false, false}}
	if !slices.Equal(d.Edges, want) {
		t.Errorf("the edges are %v", d.Edges)
	}
	// A faulty list may have a cycle, or name a task that is in none.
	d, _ = drawn(api.Workflow{TaskID: "a", Steps: []api.Step{stepAt("a", api.StepPending, "a", "b", "gone"), stepAt("b", api.StepPending, "a")}})
	if len(d.Nodes) != 2 || len(d.Edges) != 1 || d.Nodes[0].Beyond != 0 {
		t.Errorf("a faulty graph is %+v", d)
	}
}

func TestTheTimelineChargesEachStepWithItsShare(t *testing.T) {
	t.Parallel()
	monthly := ran(stepAt("monthly", api.StepSucceeded), -20*day, -20*day, -19*day)
	first := ran(stepAt("first", api.StepSucceeded, "monthly"), 0, 0, 10*minute)
	queued := stepAt("second", api.StepPending, "first")
	queued.ReadyAt = night + 10*minute
	for name, c := range map[string]struct {
		second              api.Step
		longest             string
		took, share, waited int64
	}{
		"quick":                {ran(stepAt("second", api.StepSucceeded), 10*minute, 10*minute, 11*minute), "first", 11 * minute, 10 * minute, 0},
		"retried an hour on":   {ran(stepAt("second", api.StepSucceeded), 70*minute, 70*minute, 71*minute), "second", 71 * minute, 61 * minute, hour},
		"at work":              {ran(stepAt("second", api.StepRunning), 10*minute, 11*minute, 0), "second", now - night, now - night - 10*minute, minute},
		"not started":          {queued, "second", now - night, now - night - 10*minute, now - night - 10*minute},
		"by an earlier clock":  {ran(stepAt("second", api.StepSucceeded), 10*minute, 9*minute, 30*minute), "second", 30 * minute, 21 * minute, 0},
		"waiting for upstream": {stepAt("second", api.StepWaiting), "first", 10 * minute, 10 * minute, 0},
	} {
		_, got := drawn(api.Workflow{TaskID: "first", Steps: []api.Step{monthly, first, c.second}, CriticalPath: []string{"first", "second"}})
		if l := got.Longest; l.TaskID != c.longest || got.Took != c.took || l.Share() != c.share || l.Waited() != c.waited {
			t.Errorf("%s: of %d ms, %s has %d and waited %d", name, got.Took, l.TaskID, l.Share(), l.Waited())
		}
		if got.From != night || !got.Lanes[0].Earlier {
			t.Errorf("%s: last month's run is on the axis", name)
		}
		for _, l := range got.Lanes {
			if b := cmp.Or(l.Work, l.Wait, &bar{}); b.From < 0 || b.To < b.From || b.To > 100 {
				t.Errorf("%s: %s has the bar %v", name, l.TaskID, b)
			}
		}
	}
}

func TestABackfillsTimelineBeginsWithItsRequest(t *testing.T) {
	t.Parallel()
	s := ran(stepAt("first", api.StepSucceeded), 0, hour+second, hour+minute)
	s.Run.BatchID, s.Run.DueAt = s.BatchID+wire.KindRerun.Part("1"), night+hour
	if _, got := drawn(api.Workflow{TaskID: "first", Steps: []api.Step{s}, CriticalPath: []string{"first"}}); got.Took != minute {
		t.Errorf("it took %d ms", got.Took)
	}
}

func TestAShiftedRunSaysSo(t *testing.T) {
	t.Parallel()
	service := failing("")
	service.task.Schedule.CalendarShift = "earlier"
	if facts := open(t, New(service, reader), runPage).text("facts"); strings.Contains(facts, "day off") {
		t.Errorf("a run on a working day has %q", facts)
	}
	service.run.DueAt -= day
	open(t, New(service, reader), runPage).says("facts", "2027-01-04 06:30:00", "Moved from a day off")
}

func TestAHugeWorkflowIsDrawnAroundItsTask(t *testing.T) {
	t.Parallel()
	chain, dense := api.Workflow{TaskID: "s300", Now: now, More: 7}, api.Workflow{TaskID: "s0"}
	var ids []string
	for i := range api.MaxSteps {
		id := fmt.Sprint("s", i)
		chain.Steps = append(chain.Steps, stepAt(id, api.StepNotDue, ids[max(0, i-1):]...))
		dense.Steps = append(dense.Steps, stepAt(id, api.StepNotDue, ids[max(0, i-100):]...))
		ids = append(ids, id)
	}
	d, lanes := drawn(chain)
	if first, last := d.Nodes[0], d.Nodes[len(d.Nodes)-1]; len(d.Nodes) != maxDrawnSteps || len(lanes.Lanes) != api.MaxSteps ||
		first.TaskID != "s225" || first.Beyond != 1 || last.Beyond != 1 || d.Nodes[1].Beyond != 0 {
		t.Errorf("it draws %d steps, from %s to %s", len(d.Nodes), first.TaskID, last.TaskID)
	}
	d, _ = drawn(dense)
	if len(d.Edges) > maxDrawnEdges || len(d.Nodes) < 50 {
		t.Errorf("a dense graph has %d steps and %d edges", len(d.Nodes), len(d.Edges))
	}
	if i := slices.IndexFunc(d.Edges, func(e edge) bool { return e.Implied != (e.To > e.From+1) }); i >= 0 {
		t.Errorf("in a dense graph, only the edges between neighbours need a lane, but one is %+v", d.Edges[i])
	}
	service := empty()
	service.workflow = chain
	a := open(t, New(service, reader), "workflow?task=s300")
	a.says("cut", "the 150 steps that are nearest to “s300”", "7 further steps")
	a.linksTo("workflow?run=" + url.QueryEscape(batch("s225", night)) + "&task=s225")
}

func TestAnyTimeLeadsToTheLastInstantUpToIt(t *testing.T) {
	t.Parallel()
	service := failing("")
	stretch := wire.RunSummary{BatchID: batch("settle", night-9*day), TriggerTime: night - 9*day, Through: night - 7*day}
	service.runs.Runs = []wire.RunSummary{{BatchID: timerRun}, stretch}
	v := viewer{Zone: time.UTC}
	for asked, want := range map[int64]int64{night: night, night - second: night - day, night - 6*day: night - 9*day, night - 8*day: night - 8*day} {
		a := send(t, New(service, reader), http.MethodGet, workflowPage+"&at="+v.field(asked), "").wantStatus(http.StatusSeeOther)
		if got := a.Header().Get("Location"); got != link("workflow", nil, "task", "settle", "run", batch("settle", want)) {
			t.Errorf("%s leads to %s", v.field(asked), got)
		}
	}
}

func TestARunTellsWhatHoldsItUpDownToTheRoot(t *testing.T) {
	t.Parallel()
	w := settlement("")
	orders, failed, heldUp := w.Steps[0], w.Steps[2], w.Steps[3]
	gaveUp := skippedFor(stepAt("report", api.StepHeld), orders, wire.FateLate)
	gaveUp.Run.Reason = protocol.ReasonCatchUp
	resumed := batch("settle", night) + flow.ResumePart(batch("settle", night))
	for _, c := range []struct {
		run                 api.RunDetail
		status, says, offer string
	}{
		{api.RunDetail{RunDetail: wire.RunDetail{RunSummary: *heldUp.Run}, HeldBy: []api.StepRun{heldUp.StepRun, failed.StepRun}}, "Held up",
			"An upstream run has failed: settle|resumes by itself|By way of 1 step 对账|Root cause settle|Failed the bank said no", "backfill"},
		{api.RunDetail{RunDetail: wire.RunDetail{RunSummary: *heldUp.Run}, RetriedAs: resumed}, "Held up", "taken this one's place: " + resumed, "backfill"},
		{api.RunDetail{RunDetail: wire.RunDetail{RunSummary: *w.Steps[5].Run}}, "Not needed", "only after a failure|nothing to do", "backfill"},
		{api.RunDetail{RunDetail: wire.RunDetail{RunSummary: *gaveUp.Run}}, "Held up", "did not end in time: orders", "backfill retry"},
		{api.RunDetail{RunDetail: wire.RunDetail{RunSummary: *failed.Run}, HeldUp: []string{"a", "b", "c", "d", "e", "f", "g"}}, "Failed",
			"It holds up a, b, c, d, e and 2 more.|these resume by themselves", "backfill retry"},
		{api.RunDetail{Wait: &api.Wait{Cause: api.Upstream, BatchID: orders.BatchID}, HeldBy: []api.StepRun{stepAt("orders", api.StepPending).StepRun},
			RootWait: &api.Wait{Cause: api.NoHandler}, Upstream: []api.StepRun{w.Steps[1].StepRun}}, "Awaiting upstream",
			"waiting for an upstream run|Root cause orders|No instance has its handler|Upstream runs refunds", "cancel"},
		{api.RunDetail{Wait: &api.Wait{Cause: api.AtLimit}}, "Waiting", "a place under its limit", "cancel"},
	} {
		service := empty()
		service.run, service.task.After = c.run, []string{"orders"}
		service.run.Now = now
		a := open(t, New(service, writer), runPage)
		a.says("", strings.Split(c.says, "|")...)
		a.linksTo("workflow?run=" + strings.TrimPrefix(runPage, "run?id=") + "&task=settle")
		if status, offer := a.text("status"), strings.Join(a.values("data-open"), " "); status != c.status || offer != c.offer {
			t.Errorf("%q is %s, and offers %s", c.says, status, offer)
		}
	}
}

func TestATaskTellsItsPlaceInAWorkflow(t *testing.T) {
	t.Parallel()
	service, w := empty(), settlement("")
	if a := open(t, New(service, writer), "task?id=settle"); a.text("workflow") != "" || slices.Contains(a.values("name"), "only") {
		t.Error("a task on its own has a workflow")
	}
	service.task.Needs = api.Needs{After: []string{"orders"}, When: "failed", InstantsOf: "orders", ExpectWithinMs: 2 * hour, Limit: "bank", LimitSize: 2}
	service.task.Downstream, service.task.Follows = []string{"report", "page"}, []string{"report"}
	service.task.Concerns = []api.Concern{{Kind: api.Failed, TaskID: "settle", BatchID: w.BatchID, HeldUp: []string{"report"}}}
	service.runs.Runs = []wire.RunSummary{*w.Steps[3].Run, *w.Steps[5].Run}
	a := open(t, New(service, writer), "task?id=settle")
	a.says("facts", "After orders on failure", "Expected within 2 h", "bank 2 at once")
	a.says("workflow", "Waits for orders", "One of them has failed", "instants of orders", "by report page", "also runs report")
	a.says("history", "An upstream run has failed: settle Held up", "this has succeeded: orders Not needed")
	a.says("attention", "It holds up report.")
	a.says("trigger", "does not wait for its upstream", "follow it: report.", "Only this task")
	open(t, New(service, reader), "task?id=settle").linksTo(workflowPage)
}
