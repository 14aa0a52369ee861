package monitor

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/nacron/nacron/internal/dispatch/flow"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Runs implements [api.Service].
func (m *Monitor) Runs(ctx context.Context, q api.RunQuery) (api.RunPage, error) {
	e, err := m.Record(q.TaskID)
	if err != nil {
		return api.RunPage{}, err
	}
	answer, err := e.History(ctx, wire.History{Runs: &wire.RunsQuery{TaskID: q.TaskID, From: q.From, To: q.To, Outcome: q.Outcome,
		Before: q.Before, Limit: cmp.Or(q.Limit, defaultPage), Timers: true}})
	if _, refused := errors.AsType[*protocol.Refusal](err); refused {
		return api.RunPage{}, Refuse(err)
	}
	return api.RunPage{Now: cmp.Or(answer.Now, m.Clock.Now()), Runs: append([]wire.RunSummary{}, answer.Runs...), Next: answer.Next,
		Past: e.whyEachMissed(ctx, answer.Runs), Missing: gapsOf(e.ExecutorService, err)}, nil
}

// Run implements [api.Service].
func (m *Monitor) Run(ctx context.Context, batchID string) (api.RunDetail, error) {
	if id, ok := TimerRunID(batchID); ok {
		return m.findTimerRun(ctx, id)
	}
	id, e, err := m.RecordOfRun(batchID)
	if err != nil {
		return api.RunDetail{}, err
	}
	answer, err := e.History(ctx, wire.History{Run: batchID,
		Notes: &wire.NotesQuery{TaskID: e.ID, BatchID: Whole(id).String(), Limit: wire.MaxNotes},
		Runs:  &wire.RunsQuery{TaskID: e.ID, From: id.TriggerTime, To: id.TriggerTime, Limit: defaultPage}})
	r := api.RunDetail{TaskID: e.ID, Now: cmp.Or(answer.Now, m.Clock.Now()), Missing: gapsOf(e.ExecutorService, err)}
	r.BatchID, r.TriggerTime, r.DueAt = Whole(id).String(), id.TriggerTime, id.TriggerTime
	if id.Part == "" {
		r.DueAt = e.dueAt(id.TriggerTime)
	}
	if answer.Run != nil {
		r.RunDetail = *answer.Run
	}
	r.Notes = slices.DeleteFunc(answer.Notes, func(n wire.Note) bool { return n.BatchID != r.BatchID })
	r.SameInstant = slices.DeleteFunc(answer.Runs, func(x wire.RunSummary) bool { return x.BatchID == r.BatchID })
	unknown := false
	switch {
	case r.Outcome != "" || r.Running:
		e.whyMissed(ctx, id.TriggerTime, &r)
	case answer.Run != nil:
		r.Wait = m.hindrance(ctx, e, r)
	case id.Part == "" && r.DueAt > r.Now:
		r.Wait = m.unrecorded(ctx, e, &r)
	case err != nil:
		r.Wait = &api.Wait{Cause: r.Missing[0].Cause, Detail: r.Missing[0].Error}
	case id.TriggerTime < answer.PrunedBefore:
		r.Wait = &api.Wait{Cause: api.Pruned, Until: answer.PrunedBefore}
	case id.Part == "":
		r.Wait = m.unrecorded(ctx, e, &r)
	case wire.KindOf(id.Part) == wire.KindChild:
		r.Wait = &api.Wait{Cause: api.Parent}
	default:
		unknown = true
	}
	if coming := m.addWorkflow(ctx, id, &r); unknown && (!coming || !flow.Follows(id.Part)) {
		return r, api.Errorf(api.NotFound, "the ledger has no run %s", r.BatchID)
	} else if unknown {
		r.Wait = cmp.Or(r.Wait, &api.Wait{Cause: api.Undelivered})
	}
	if Retriable(r.RunSummary) {
		if retry, _ := e.History(ctx, wire.History{Run: RetryOf(id).String()}); retry.Run != nil {
			r.RetriedAs = retry.Run.BatchID
		}
	}
	if r.Outcome == "" || r.Outcome == protocol.Succeeded {
		m.addChildren(ctx, e, &r)
	}
	return r, nil
}

func (m *Monitor) addChildren(ctx context.Context, e Record, r *api.RunDetail) {
	r.Children = make([]api.Child, len(e.Children))
	gaps := make([][]api.Gap, len(e.Children))
	Each(e.Children, func(i int, childID string) {
		child := api.Child{TaskID: childID, BatchID: protocol.BatchID{TaskID: childID, TriggerTime: r.TriggerTime, Part: wire.ChildPartOf(r.BatchID, r.TriggerTime)}.String()}
		if def := m.Lists.Catalog().Find(childID); def != nil && r.Outcome != "" {
			answer, err := m.Services.history(ctx, def.ExecutorService, wire.History{Run: child.BatchID})
			if gaps[i], child.Unknown = gapsOf(def.ExecutorService, err), err != nil; answer.Run != nil {
				child.Run = &answer.Run.RunSummary
			}
		}
		r.Children[i] = child
	})
	for _, g := range slices.Concat(gaps...) {
		if !slices.ContainsFunc(r.Missing, func(x api.Gap) bool { return x.Service == g.Service }) {
			r.Missing = append(r.Missing, g)
		}
	}
}

// hindrance says what keeps a run that is due from its next attempt.
func (m *Monitor) hindrance(ctx context.Context, e Record, r api.RunDetail) *api.Wait {
	if r.RetryAt > r.Now {
		return &api.Wait{Cause: api.Backoff, Until: r.RetryAt}
	}
	if wait := health.Obstacle(e.Def, m.Services.executors(ctx, e.ExecutorService)); wait != nil {
		return wait
	}
	if c := m.Watcher.stuck(e.ID); c != nil && (c.BatchID == r.BatchID || (r.StartedAt == 0 && e.Overlap != task.OverlapAllow)) {
		return &api.Wait{Cause: api.HeldUp, BatchID: c.BatchID, Detail: c.Detail, Why: c.Why}
	}
	if r.StartedAt == 0 && e.Overlap != task.OverlapAllow {
		answer, _ := e.History(ctx, wire.History{Runs: &wire.RunsQuery{TaskID: e.ID, Limit: maxPage}})
		if i := slices.IndexFunc(answer.Runs, func(x wire.RunSummary) bool { return x.Outcome == "" && x.StartedAt != 0 }); i >= 0 {
			return &api.Wait{Cause: api.Queued, BatchID: answer.Runs[i].BatchID}
		}
	}
	full, _ := m.Services.fullLimits(ctx, e.ExecutorService, e.Entry) // with an error, no cause is known
	return cmp.Or(full[e.Limit], m.status.holds(ctx, e.Entry), &api.Wait{Cause: api.Undelivered})
}
