package monitor

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/nacron/nacron/internal/dispatch/flow"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// maxExplained bounds the pending steps of one answer whose executors are asked why.
const maxExplained = 16

// Workflow implements [api.Service].
func (m *Monitor) Workflow(ctx context.Context, q api.WorkflowQuery) (api.Workflow, error) {
	c := m.Lists.Catalog()
	e, err := c.entry(q.TaskID)
	if err != nil {
		return api.Workflow{}, err
	}
	l, order := m.Services.Lineages(c), c.Workflow(e.ID)
	w := api.Workflow{TaskID: e.ID, Now: m.Clock.Now(), BatchID: q.BatchID}
	var known map[string]wire.RunSummary
	if w.Recent, known = l.recent(ctx, e); w.BatchID == "" && len(w.Recent) > 0 {
		w.BatchID = w.Recent[0].BatchID
	}
	var id protocol.BatchID
	if w.BatchID != "" {
		if id, err = protocol.ParseBatchID(w.BatchID); err != nil {
			return api.Workflow{}, api.Errorf(api.Invalid, "%v", err)
		}
		if !slices.Contains(order, id.TaskID) || wire.KindOf(id.Part) == wire.KindTimer {
			return api.Workflow{}, api.Errorf(api.NotFound, "%s is no run of the workflow of task %q", id, e.ID)
		}
	}
	among := c.nearest(e.ID, id.TaskID)
	places := l.pass(ctx, id, among)
	standings := map[string]standing{}
	for _, taskID := range order {
		if !among[taskID] {
			w.More++
			continue
		}
		step := c.step(taskID)
		if p, placed := places[taskID]; placed {
			standings[taskID] = l.standing(p)
			l.describe(&step, standings[taskID])
		}
		w.Steps = append(w.Steps, step)
	}
	w.Now, w.CriticalPath = cmp.Or(l.ledgers[e.ID].now, w.Now), l.criticalPath(order, standings)

	var runs []*api.StepRun
	for i := range w.Steps {
		if runs = append(runs, &w.Steps[i].StepRun); w.Steps[i].Root != nil {
			runs = append(runs, w.Steps[i].Root)
		}
	}
	l.summaries(ctx, runs, known)
	m.explainPending(ctx, c, &w)
	w.Missing = l.addGaps(nil)
	return w, nil
}

// step has no run yet.
func (c *Catalog) step(taskID string) api.Step {
	e := c.Find(taskID)
	step := api.Step{StepRun: api.StepRun{TaskID: e.ID, State: api.StepNone}, Name: e.Name, Owner: e.Owner, List: e.list.Name,
		Service: e.ExecutorService, Enabled: e.Enabled, Schedule: task.ScheduleOf(c.written(e).Task()), Needs: e.needs()}
	if fault := c.graph.Fault(taskID); fault != nil {
		step.Wait = api.Because(api.BadWorkflow, faultOfAfter(fault))
	}
	return step
}

func (l *Lineages) describe(step *api.Step, s standing) {
	step.StepRun, step.Wait, step.ReadyAt = s.StepRun, s.wait, l.readyAt(s)
	if chain := l.heldBy(s); chain != nil {
		step.Root = &chain[len(chain)-1].StepRun
	}
	if end := l.ledgers[step.TaskID].now; step.ExpectWithinMs > 0 && s.State != api.StepAbsent && s.State != api.StepUnknown && s.Instant > 0 {
		if s.Run != nil {
			end = cmp.Or(s.Run.FinishedAt, end)
		}
		step.Late = end > l.dueAt(s.Place)+step.ExpectWithinMs
	}
}

// pass reads the pass that a run belongs to, and returns the place of each task that has a part in it.
func (l *Lineages) pass(ctx context.Context, id protocol.BatchID, among map[string]bool) map[string]Place {
	if id.TaskID == "" {
		return nil
	}
	point := Point{id.TaskID, id.TriggerTime}
	l.Read(ctx, point)
	start := l.PlaceOf(point, id.Part)
	places := map[string]Place{}
	if start.Line.Part == "" {
		places = l.catalog.around(start, among)
	} else {
		l.ReadUpstream(ctx, true, start)
		origin, _ := l.origin(start)
		places[origin.TaskID], places[start.TaskID] = origin, start
		if run, _ := l.Lineage(origin).Decisive(); !flow.IsOnly(l.at(origin.Point).Head(run.Part)) {
			for _, taskID := range l.catalog.graph.Follows(origin.TaskID) {
				places[taskID] = Place{Point{taskID, start.Instant}, start.Line}
			}
		}
		maps.DeleteFunc(places, func(taskID string, _ Place) bool { return !among[taskID] })
	}
	var points []Point
	for _, p := range places {
		points = append(points, p.Point)
	}
	l.Read(ctx, points...)
	l.ReadUpstream(ctx, true, slices.Collect(maps.Values(places))...)
	return places
}

// recent returns a task's latest passes, and the summaries that it has read on the way.
func (l *Lineages) recent(ctx context.Context, e *Entry) (recent []api.StepRun, known map[string]wire.RunSummary) {
	recent, known = []api.StepRun{}, map[string]wire.RunSummary{}
	answer, err := Record{e, l.services}.History(ctx, wire.History{Recent: &wire.RecentQuery{TaskIDs: []string{e.ID}, Count: wire.MaxRecentRuns}})
	if err != nil {
		l.failed[e.ExecutorService] = err
	}
	var ids []protocol.BatchID
	for _, run := range slices.DeleteFunc(answer.Recent[e.ID], ofTimer) {
		id, _ := protocol.ParseBatchID(run.BatchID) // the ledger stores no other
		ids, known[run.BatchID] = append(ids, id), run
	}
	// A run that waits has left nothing in the ledger. An instant that a calendar shifts earlier is due before its time.
	now := cmp.Or(answer.Now, l.services.clock.Now())
	for instant, left := e.latestDue(now), wire.MaxRecentRuns; instant > 0 && left > 0; instant, left = e.latest(instant-1), left-1 {
		ids = append(ids, protocol.BatchID{TaskID: e.ID, TriggerTime: instant})
	}
	slices.SortStableFunc(ids, func(x, y protocol.BatchID) int { return cmp.Compare(y.TriggerTime, x.TriggerTime) })
	points := make([]Point, len(ids))
	for i, id := range ids {
		points[i] = Point{e.ID, id.TriggerTime}
	}
	l.Read(ctx, points...)
	var places []Place
	for i, id := range ids {
		p := l.PlaceOf(points[i], id.Part)
		// The latest instant stays even if it has no run here, since the other steps may have theirs.
		if !slices.ContainsFunc(places, func(x Place) bool { return x.Point == p.Point && x.Line.Part == p.Line.Part }) &&
			len(places) < wire.MaxRecentRuns && (l.own(p).State != api.StepAbsent || (i == 0 && !e.Enabled)) {
			places = append(places, p)
		}
	}
	l.ReadUpstream(ctx, false, slices.DeleteFunc(slices.Clone(places), func(p Place) bool { return l.own(p).State != api.StepPending })...)
	for _, p := range places {
		run := l.standing(p).StepRun
		if summary, ok := known[run.BatchID]; ok {
			summarize(&run, summary)
		}
		recent = append(recent, run)
	}
	return recent, known
}

// criticalPath goes back from the step that ends last, each time to the upstream run that it waited for last. It ends
// at a step that had only its own time to wait for.
func (l *Lineages) criticalPath(order []string, standings map[string]standing) []string {
	var last standing
	var end int64
	for _, taskID := range order {
		s, at := standings[taskID], int64(0)
		switch s.State {
		case api.StepWaiting, api.StepPending, api.StepRunning:
			if at = never; l.catalog.Find(taskID).forFailure { // most likely it will not be needed
				at--
			}
		case api.StepSucceeded, api.StepFailed, api.StepCancelled, api.StepHeld:
			at = s.Run.FinishedAt
		default:
		}
		if at > 0 && at >= end {
			last, end = s, at
		}
	}
	path := []string{}
	for s, ok := last, end > 0; ok; {
		path = append(path, s.Place.TaskID)
		if len(s.upstream) == 0 || (s.verdict.Decision == flow.Run && s.verdict.ReadyAt <= l.dueAt(s.Place)) {
			break
		}
		by := s.upstream[s.verdict.By]
		s = standings[by.TaskID]
		ok = s.Place == by
	}
	slices.Reverse(path)
	return path
}

// explainPending says what keeps the steps that could run from doing so.
func (m *Monitor) explainPending(ctx context.Context, c *Catalog, w *api.Workflow) {
	var pending []*api.Step
	for i := range w.Steps {
		if step := &w.Steps[i]; step.State == api.StepPending && step.Wait == nil {
			step.Wait, pending = &api.Wait{Cause: api.Undelivered}, append(pending, step)
		}
	}
	Each(pending[:min(len(pending), maxExplained)], func(_ int, step *api.Step) {
		step.Wait = m.stepHindrance(ctx, c, step.StepRun, w.Now)
	})
}

func (m *Monitor) stepHindrance(ctx context.Context, c *Catalog, step api.StepRun, now int64) *api.Wait {
	r := api.RunDetail{Now: now}
	if r.BatchID = step.BatchID; step.Run != nil {
		r.RunSummary = *step.Run
	}
	return m.hindrance(ctx, m.RecordOf(c.Find(step.TaskID)), r)
}

// addWorkflow says how a run stands with those before and after it. It reports whether the run exists or will.
func (m *Monitor) addWorkflow(ctx context.Context, id protocol.BatchID, r *api.RunDetail) bool {
	c := m.Lists.Catalog()
	if c.graph.Task(id.TaskID) == nil {
		return false
	}
	l, point := m.Services.Lineages(c), Point{id.TaskID, id.TriggerTime}
	l.Read(ctx, point)
	p := l.PlaceOf(point, id.Part)
	l.ReadUpstream(ctx, true, p)
	s, batchID := l.standing(p), Whole(id).String()
	var runs []*api.StepRun
	r.Upstream = make([]api.StepRun, len(s.upstream))
	for i, up := range s.upstream {
		r.Upstream[i] = l.standing(up).StepRun
		runs = append(runs, &r.Upstream[i])
	}
	if resume := flow.ResumePart(batchID); slices.ContainsFunc(l.at(point).All, func(run wire.InstantRun) bool { return run.Part == resume }) {
		r.RetriedAs = protocol.BatchID{TaskID: id.TaskID, TriggerTime: id.TriggerTime, Part: resume}.String()
	}
	var chain []standing
	if s.BatchID == batchID {
		if chain = l.heldBy(s); Retriable(r.RunSummary) && !flow.IsOnly(l.at(point).Head(id.Part)) {
			r.HeldUp = c.heldUp(batchID)
		}
		if r.Outcome == "" && r.StartedAt == 0 && s.wait != nil && (s.State == api.StepWaiting || s.wait.Cause == api.BadWorkflow) {
			r.Wait = s.wait
		}
	}
	for i := range chain {
		runs = append(runs, &chain[i].StepRun)
	}
	l.summaries(ctx, runs, nil)
	for _, link := range chain {
		r.HeldBy, r.RootWait = append(r.HeldBy, link.StepRun), link.wait
	}
	if n := len(chain); n > 0 && chain[n-1].State == api.StepPending && r.RootWait == nil {
		r.RootWait = m.stepHindrance(ctx, c, r.HeldBy[n-1], r.Now)
	}
	r.Missing = l.addGaps(r.Missing)
	return s.BatchID == batchID && s.State != api.StepAbsent
}
