package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// shownTroubles is how many steps are explained above the graph.
const shownTroubles = 4

type workflowData struct {
	api.Workflow
	// Own is the step of the task that was asked about.
	Own *step
	// Shown names the instant. It is that step's run, or if it has no part there, the run that was asked for.
	Shown api.StepRun
	// Chosen is the run in the address. Without one the page follows the latest.
	Chosen string
	// Choices are the recent instants, and the one that is shown. Older and Newer are on either side of that.
	Choices      []api.StepRun
	Older, Newer string

	Tally []stepCount
	// Troubles are the first of the steps that have failed or that keep others back, and MoreTroubles counts the rest.
	Troubles     []*step
	MoreTroubles int

	Diagram  diagram
	Timeline timeline

	Form      requestForm
	Backfills api.Backfills
}

// step is an [api.Step] as the graph and the timeline show it.
type step struct {
	api.Step
	Title, Status, Link string
	// Holds counts the steps that this one is the root cause for.
	Holds              int
	Critical, CanRetry bool
}

type stepCount struct {
	Status string
	Count  int
}

// stepStatuses has the gravest first.
var stepStatuses = []string{"failed", "cancelled", held, unknown, retrying, pending, running, upstream, absent, "skipped", "succeeded",
	notNeeded, string(api.StepNotDue), string(api.StepNone)}

func (c *console) workflow(r *http.Request, v *viewer) (page, error) {
	query := r.URL.Query()
	d := workflowData{Chosen: query.Get("run")}
	q := api.WorkflowQuery{TaskID: query.Get("task"), BatchID: d.Chosen}
	at, err := v.parseField(query.Get("at"))
	if err != nil {
		return page{}, err
	} else if at != 0 {
		batchID, err := c.runAround(r.Context(), q.TaskID, at)
		return page{redirect: link("workflow", nil, "task", q.TaskID, "run", batchID)}, err
	}
	var reads sync.WaitGroup
	reads.Go(func() { d.Backfills, _ = c.service.Backfills(r.Context(), q.TaskID) }) // Workflow fails for the same cause
	d.Workflow, err = c.service.Workflow(r.Context(), q)
	if reads.Wait(); err != nil {
		return page{}, err
	}
	v.now = d.Now
	steps := d.complete()
	d.Diagram, d.Timeline = newDiagram(steps, d.Own), newTimeline(steps, d.CriticalPath, v)
	p := page{name: "workflow", Title: v.say("workflow.title", d.Own.Title), Section: "tasks", Refresh: usualRefresh,
		Missing: gaps(d.Missing, d.Backfills.Missing), Data: d}
	// Each refresh reads every step, which is too much to ask each second of a large workflow.
	if len(steps) <= maxDrawnSteps && slices.ContainsFunc(steps, func(s *step) bool { return s.moves(d.Now) }) {
		p.Refresh = quickRefresh
	}
	return p, nil
}

// moves says that the step is at work, or that it or the next is about to start.
func (s *step) moves(now int64) bool {
	latest := s.ReadyAt
	if s.Run != nil {
		latest = max(latest, s.Run.DueAt, s.Run.FinishedAt)
	}
	return s.Status == running || (latest <= now && now-latest < usualRefresh.Milliseconds())
}

// runAround returns the task's last run at or before a time, since nobody knows an instant to the millisecond. If the
// ledger has none, the time is taken as the instant.
func (c *console) runAround(ctx context.Context, taskID string, at int64) (string, error) {
	until := at - at%second + second - 1
	w, err := c.service.Workflow(ctx, api.WorkflowQuery{TaskID: taskID})
	if err != nil {
		return "", err
	}
	// An instant that still waits is among these, and may not be in the ledger.
	if i := slices.IndexFunc(w.Recent, func(run api.StepRun) bool { return run.TriggerTime <= until }); i >= 0 {
		return w.Recent[i].BatchID, nil
	}
	history, err := c.service.Runs(ctx, api.RunQuery{TaskID: taskID, To: until, Limit: runsPerPage})
	if i := slices.IndexFunc(history.Runs, func(run wire.RunSummary) bool { return run.Kind() != wire.KindTimer }); i >= 0 && history.Runs[i].Through < at {
		return history.Runs[i].BatchID, nil
	}
	return protocol.BatchID{TaskID: taskID, TriggerTime: at}.String(), err
}

// complete returns the steps in dependency order.
func (d *workflowData) complete() (steps []*step) {
	holds, counts := map[string]int{}, map[string]int{}
	for _, s := range d.Steps {
		if s.Root != nil {
			holds[s.Root.TaskID]++
		}
	}
	d.Own = &step{Title: d.TaskID}
	asked, _ := protocol.ParseBatchID(d.BatchID) // it is empty if there has been no run
	for _, given := range d.Steps {
		s := &step{Step: given, Title: cmp.Or(given.Name, given.TaskID), Status: stepStatus(given.StepRun), Link: stepLink(given.StepRun),
			Holds: holds[given.TaskID], Critical: slices.Contains(d.CriticalPath, given.TaskID), CanRetry: given.Run != nil && retriable(*given.Run)}
		if d.BatchID == "" {
			s.Status = absent
		}
		if steps = append(steps, s); s.TaskID == d.TaskID {
			d.Own = s
		}
		if s.BatchID != "" && (s == d.Own || (d.Own.BatchID == "" && s.TaskID == asked.TaskID)) {
			d.Shown = s.StepRun
		}
		if counts[s.Status]++; s.CanRetry || (s.Holds > 0 && s.Status != running) {
			d.Troubles = append(d.Troubles, s)
		}
		if s.TriggerTime <= d.Now {
			d.Form.To = max(d.Form.To, s.TriggerTime)
		}
	}
	for _, status := range stepStatuses {
		if counts[status] > 0 {
			d.Tally = append(d.Tally, stepCount{status, counts[status]})
		}
	}
	d.MoreTroubles = max(0, len(d.Troubles)-shownTroubles)
	d.Troubles = d.Troubles[:len(d.Troubles)-d.MoreTroubles]

	// A backfill takes the earlier upstream runs by itself. A range that began at a monthly one would take a month.
	from := cmp.Or(d.Shown.TriggerTime, d.Now-hour)
	to := max(from, cmp.Or(d.Form.To, d.Now))
	d.Form = requestForm{TaskID: d.TaskID, From: from - from%second, To: to - to%second, InWorkflow: true, Whole: true}
	d.offerChoices()
	return steps
}

// offerChoices finds the instant that is shown among the recent ones, or adds it.
func (d *workflowData) offerChoices() {
	d.Choices = d.Recent
	if d.Shown.BatchID == "" {
		return
	}
	at := slices.IndexFunc(d.Choices, func(run api.StepRun) bool { return run.BatchID == d.Shown.BatchID })
	if at < 0 {
		if at = slices.IndexFunc(d.Choices, func(run api.StepRun) bool { return run.TriggerTime < d.Shown.TriggerTime }); at < 0 {
			at = len(d.Choices)
		}
		d.Choices = slices.Insert(slices.Clone(d.Choices), at, d.Shown)
	}
	if at > 0 {
		d.Newer = d.Choices[at-1].BatchID
	}
	if at+1 < len(d.Choices) {
		d.Older = d.Choices[at+1].BatchID
	}
}

// Asked is the instant that the form for another one starts with.
func (d workflowData) Asked() int64 {
	at := cmp.Or(d.Shown.TriggerTime, d.Now)
	return at - at%second
}

// stepStatus is as [status].
func stepStatus(s api.StepRun) string {
	switch {
	case s.State == api.StepWaiting:
		return upstream // as a task's state, "waiting" is for an executor
	case s.State == api.StepPending && s.Run != nil && s.Run.RetryAt > 0:
		return retrying
	}
	return string(s.State)
}

// stepLink leads to a step's run, or to its task if it has none.
func stepLink(s api.StepRun) string {
	if s.BatchID == "" {
		return link("task", nil, "id", s.TaskID)
	}
	return link("run", nil, "id", s.BatchID)
}

// retriable says that a retry is the way to get a run done. A step that an upstream run has had skipped resumes by
// itself once that has succeeded, unless it had given up waiting.
func retriable(run wire.RunSummary) bool {
	root := rootOf(run)
	return run.Outcome == protocol.Failed || run.Outcome == protocol.Cancelled ||
		(root != nil && root.Fate == wire.FateLate && run.Reason != protocol.ReasonUpstream)
}

// skipRoot is the upstream run for which a step was skipped. BatchID is empty if its task has had no instant.
type skipRoot struct {
	api.StepRun
	Fate wire.Fate
}

// rootOf returns nil for any other run, whose error is then one to show as it is.
func rootOf(run wire.RunSummary) *skipRoot {
	root, fate := wire.Cause(run.Error).Root()
	if !run.Held() || fate == "" {
		return nil
	}
	if id, err := protocol.ParseBatchID(root); err == nil {
		return &skipRoot{api.StepRun{TaskID: id.TaskID, BatchID: root}, fate}
	}
	return &skipRoot{api.StepRun{TaskID: root}, fate}
}

func inWorkflow(t api.TaskDetail) bool { return len(t.After) > 0 || len(t.Downstream) > 0 }

// shownIDs is how many task IDs a sentence names.
const shownIDs = 5

// some names the first few tasks, and counts the rest.
func (c *catalogue) some(ids []string) string {
	text := ""
	for i, id := range ids[:min(len(ids), shownIDs)] {
		if i > 0 {
			text += c.say("workflow.comma")
		}
		text += id
	}
	if len(ids) > shownIDs {
		return c.say("workflow.andMore", text, len(ids)-shownIDs)
	}
	return text
}
