package operator

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/nacron/nacron/internal/dispatch/flow"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/monitor"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// maxWorkflowRuns bounds one answer, which also has the earlier runs that those in its range wait for.
const maxWorkflowRuns = 4 * api.MaxBackfill

// stepsOf returns the tasks of a workflow in dependency order.
func (o *Operator) stepsOf(c *monitor.Catalog, taskID string) (steps []monitor.Record, err error) {
	ids := c.Workflow(taskID)
	if len(ids) > api.MaxSteps {
		return nil, api.Errorf(api.TooLarge, "the workflow has %d steps, and a backfill takes up to %d: backfill its tasks one by one", len(ids), api.MaxSteps)
	}
	for _, id := range ids {
		if e := c.Find(id); e != nil {
			steps = append(steps, o.cfg.Monitor.RecordOf(e))
		}
	}
	return steps, nil
}

// backfillWorkflow plans every step before it stores any, and stores upstream runs first: a step whose upstream run
// was neither there nor owed would be skipped.
func (o *Operator) backfillWorkflow(ctx context.Context, b api.Backfill) (result api.Backfilled, err error) {
	c := o.cfg.Monitor.Lists.Catalog()
	steps, err := o.stepsOf(c, b.TaskID)
	if err != nil {
		return result, err
	}
	for _, e := range steps {
		if fault := c.Graph().Fault(e.ID); fault != nil {
			return result, api.Errorf(api.Conflict, "the after of task %q has a fault, so mend that first: %v", e.ID, fault)
		}
	}
	steps = slices.DeleteFunc(steps, func(e monitor.Record) bool { return !e.HasTimetable() })
	switch {
	case b.Params != nil || b.Like != "":
		return result, api.Errorf(api.Invalid, "a backfill of a workflow takes neither params nor like, since each step has its own")
	case len(steps) == 0:
		return result, api.Errorf(api.Invalid, "the workflow of task %q has no fixed instants to go through: run its first task", b.TaskID)
	}
	instants, next := workflowInstants(c, steps, b.From, min(b.To, o.cfg.Monitor.Clock.Now()))
	plans, errs := make([]*plan, len(steps)), make([]error, len(steps))
	monitor.Each(steps, func(i int, e monitor.Record) { plans[i], errs[i] = o.planStep(ctx, e, b, instants[e.ID]) })
	if err := cmp.Or(errs...); err != nil {
		return result, err
	}
	passOverResumed(plans)
	g := o.newGate(c)
	if err := g.read(ctx, plans...); err != nil {
		return result, err
	}
	for _, p := range plans {
		g.admit(p)
	}
	if result.Next = next; b.Seen != nil {
		if result.Next, err = 0, keepSeen(plans, b.Seen); err != nil {
			return result, err
		}
	}
	if !b.DryRun {
		err = o.requestSteps(context.WithoutCancel(ctx), plans, b.Force)
	}
	result.Instants = []api.Instant{}
	for _, p := range plans {
		for _, r := range p.reruns {
			if r.TaskID = p.ID; r.TriggerTime >= b.From || r.PassedOver != api.PassSucceeded {
				result.Instants = append(result.Instants, r.Instant)
			}
		}
	}
	slices.SortStableFunc(result.Instants, func(x, y api.Instant) int { return cmp.Compare(x.TriggerTime, y.TriggerTime) })
	return result, err
}

// workflowInstants returns each step's instants in a range, and the earlier ones that those wait for, in order. It ends
// before the trigger time next, if the range has over [api.MaxBackfill].
func workflowInstants(c *monitor.Catalog, steps []monitor.Record, from, to int64) (instants map[string][]int64, next int64) {
	var points []monitor.Point
	for _, e := range steps {
		for _, instant := range e.Instants(from-1, api.MaxBackfill+1) {
			if instant <= to {
				points = append(points, monitor.Point{TaskID: e.ID, Instant: instant})
			}
		}
		// No trigger time has more steps than an answer has room for, so each call gets further.
		if len(points) > api.MaxBackfill {
			slices.SortFunc(points, func(x, y monitor.Point) int { return cmp.Compare(x.Instant, y.Instant) })
			next = points[api.MaxBackfill].Instant
			to, points = next-1, slices.DeleteFunc(points, func(p monitor.Point) bool { return p.Instant >= next })
		}
	}
	instants = map[string][]int64{}
	earlier := map[monitor.Point]bool{}
	for i := 0; i < len(points); i++ {
		instants[points[i].TaskID] = append(instants[points[i].TaskID], points[i].Instant)
		for _, up := range c.Upstream(monitor.Place{Point: points[i]}) {
			if up.Instant > 0 && up.Instant < from && !earlier[up.Point] && len(points) < maxWorkflowRuns {
				earlier[up.Point], points = true, append(points, up.Point)
			}
		}
	}
	for _, own := range instants {
		slices.Sort(own)
	}
	return instants, next
}

// planStep forces only what is in the range: to run a day again is not to run its month's opening again.
func (o *Operator) planStep(ctx context.Context, e monitor.Record, b api.Backfill, instants []int64) (*plan, error) {
	p := &plan{Record: e, records: map[int64][]wire.RunSummary{}}
	if len(instants) == 0 {
		return p, nil
	}
	named := b.TaskID
	b.TaskID = e.ID
	ledger, err := o.ledgerFor(ctx, e, b)
	if err != nil {
		return nil, err
	}
	instants = slices.DeleteFunc(instants, func(instant int64) bool { return instant < ledger.PrunedBefore || instant > ledger.Now })
	first, _ := slices.BinarySearch(instants, b.From)
	unforced := b
	unforced.Force = false
	if err := cmp.Or(o.decideAll(ctx, p, unforced, instants[:first], ledger), o.decideAll(ctx, p, b, instants[first:], ledger)); err != nil {
		return nil, err
	}
	for i := range p.reruns {
		// Whoever paused a step may not be the one who asks, and did not ask for it by name.
		if r := &p.reruns[i]; r.PassedOver == "" && !e.Enabled && e.ID != named {
			r.BatchID, r.PassedOver = protocol.BatchID{TaskID: e.ID, TriggerTime: r.TriggerTime}.String(), api.PassPaused
		}
	}
	return p, nil
}

// passOverResumed makes a forced backfill safe to repeat. The first time, it has resumed the steps that were held, and
// their runs do not bear its key. They are those that were asked for since the first run that does.
func passOverResumed(plans []*plan) {
	begun := int64(math.MaxInt64)
	for _, p := range plans {
		for i := range p.reruns {
			r := &p.reruns[i]
			for _, run := range p.records[r.TriggerTime] {
				switch id, _ := protocol.ParseBatchID(run.BatchID); { // the ledger stores no other
				case r.PassedOver == api.PassRequested && run.BatchID == r.BatchID:
					begun = min(begun, run.DueAt)
				case r.forced && flow.Resumes(id.Part) && run.DueAt >= begun:
					r.BatchID, r.PassedOver = run.BatchID, api.PassRequested
				}
			}
		}
	}
}

// keepSeen is [asSeen] for all the steps.
func keepSeen(plans []*plan, seen []string) (err error) {
	byTask := map[string][]string{}
	for _, batchID := range seen {
		id, _ := protocol.ParseBatchID(batchID) // a malformed one is of no step
		byTask[id.TaskID] = append(byTask[id.TaskID], batchID)
	}
	for _, p := range plans {
		if p.reruns, err = asSeen(p.reruns, byTask[p.ID], p.records); err != nil {
			return err
		}
		delete(byTask, p.ID)
	}
	if len(byTask) > 0 {
		return errChanged()
	}
	return nil
}

// requestSteps gives each step a note of the whole, by which its progress is found.
func (o *Operator) requestSteps(ctx context.Context, plans []*plan, forced bool) error {
	span := api.Span{Forced: forced, Workflow: true}
	for _, p := range plans {
		span = p.addTo(span)
	}
	for _, p := range plans {
		if err := o.request(ctx, p, wire.Request{}, span); err != nil {
			return err
		}
	}
	return nil
}

// stopWorkflow takes the last step first. If an upstream run were cancelled before those that wait for it, a step with
// "when: failed" would take that for a failure, and run.
func (o *Operator) stopWorkflow(ctx context.Context, s api.Stop) (api.Stopped, error) {
	result := api.Stopped{Runs: []api.Cancelled{}}
	steps, err := o.stepsOf(o.cfg.Monitor.Lists.Catalog(), s.TaskID)
	for _, e := range slices.Backward(steps) {
		for own := s; own.To != 0; {
			if len(result.Runs) >= api.MaxBackfill { // the next call passes over these, since they have outcomes
				result.Next = s.To
				return result, nil
			}
			page, err := o.stop(ctx, e, own)
			if result.Runs, own.To = append(result.Runs, page.Runs...), page.Next; err != nil {
				return result, err
			}
		}
	}
	return result, err
}
