package inspect

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Runs implements [api.Service].
func (in *Inspector) Runs(ctx context.Context, q api.RunQuery) (api.RunPage, error) {
	e, err := in.task(q.TaskID)
	if err != nil {
		return api.RunPage{}, err
	}
	q.Limit = cmp.Or(q.Limit, defaultPage)
	answer, err := in.history(ctx, e.ExecutorService, wire.History{Runs: &q})
	if _, refused := errors.AsType[*protocol.Refusal](err); refused {
		return api.RunPage{}, failure(err)
	}
	return api.RunPage{Now: cmp.Or(answer.Now, now()), Runs: append([]wire.RunSummary{}, answer.Runs...), Next: answer.Next,
		Past: in.whyEachMissed(ctx, e, answer.Runs), Missing: gapsOf(e.ExecutorService, err)}, nil
}

func (in *Inspector) parse(batchID string) (protocol.BatchID, *entry, error) {
	id, err := protocol.ParseBatchID(batchID)
	if err != nil {
		return id, nil, refuse(api.Invalid, "%v", err)
	}
	e, err := in.task(id.TaskID)
	return id, e, err
}

// whole names the run that a shard is part of.
func whole(id protocol.BatchID) protocol.BatchID {
	id.Shard, id.Sharded = 0, false
	return id
}

func retryOf(id protocol.BatchID) protocol.BatchID {
	id = whole(id)
	id.Part = wire.RetryPart(id.String())
	return id
}

// Run implements [api.Service].
func (in *Inspector) Run(ctx context.Context, batchID string) (api.RunDetail, error) {
	id, e, err := in.parse(batchID)
	if err != nil {
		return api.RunDetail{}, err
	}
	answer, err := in.history(ctx, e.ExecutorService, wire.History{Run: batchID,
		Notes: &wire.NotesQuery{TaskID: e.ID, BatchID: whole(id).String(), Limit: wire.MaxNotes},
		Runs:  &wire.RunsQuery{TaskID: e.ID, From: id.TriggerTime, To: id.TriggerTime, Limit: defaultPage}})
	r := api.RunDetail{TaskID: e.ID, Now: cmp.Or(answer.Now, now()), Missing: gapsOf(e.ExecutorService, err)}
	r.BatchID, r.TriggerTime, r.DueAt = whole(id).String(), id.TriggerTime, id.TriggerTime
	if answer.Run != nil {
		r.RunDetail = *answer.Run
	}
	r.Notes = slices.DeleteFunc(answer.Notes, func(n wire.Note) bool { return n.BatchID != r.BatchID })
	r.SameInstant = slices.DeleteFunc(answer.Runs, func(x wire.RunSummary) bool { return x.BatchID == r.BatchID })
	switch {
	case r.Outcome != "" || r.Running:
		in.whyMissed(ctx, e, id.TriggerTime, &r)
	case answer.Run != nil:
		r.Wait = in.hindrance(ctx, e, r)
	case id.Part == "" && id.TriggerTime > r.Now:
		r.Wait = in.unrecorded(ctx, e, &r)
	case err != nil:
		r.Wait = &api.Wait{Cause: r.Missing[0].Cause, Detail: r.Missing[0].Error}
	case id.TriggerTime < answer.PrunedBefore:
		r.Wait = &api.Wait{Cause: api.Pruned, Until: answer.PrunedBefore}
	case id.Part == "":
		r.Wait = in.unrecorded(ctx, e, &r)
	case wire.KindOf(id.Part) == wire.KindChild:
		r.Wait = &api.Wait{Cause: api.Parent}
	default:
		return r, refuse(api.NotFound, "the ledger has no run %s", r.BatchID)
	}
	if retriable(r.RunSummary) {
		if retry, _ := in.history(ctx, e.ExecutorService, wire.History{Run: retryOf(id).String()}); retry.Run != nil {
			r.RetriedAs = retry.Run.BatchID
		}
	}
	if r.Outcome == "" || r.Outcome == protocol.Succeeded {
		in.addChildren(ctx, e, &r)
	}
	return r, nil
}

func (in *Inspector) addChildren(ctx context.Context, e *entry, r *api.RunDetail) {
	r.Children = make([]api.Child, len(e.Children))
	gaps := make([][]api.Gap, len(e.Children))
	each(e.Children, func(i int, childID string) {
		child := api.Child{TaskID: childID, BatchID: protocol.BatchID{TaskID: childID, TriggerTime: r.TriggerTime, Part: wire.ChildPart(r.BatchID)}.String()}
		if def := in.tasks().find(childID); def != nil && r.Outcome != "" {
			answer, err := in.history(ctx, def.ExecutorService, wire.History{Run: child.BatchID})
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

func (in *Inspector) hasInstant(e *entry, state wire.TaskState, instant int64) bool {
	if e.FixedDelay > 0 {
		return instant == state.Next
	}
	return slices.Contains(task.Instants(e.Task, in.zoneOf(e), instant-1, 1), instant) || in.pastCalendar(e, instant)
}

// owes says that some schedule was in force at an instant, and that dispatchers have yet to settle it.
func owes(state wire.TaskState, instant int64) bool {
	for _, p := range slices.Backward(state.Periods) {
		if p.Since < instant {
			return p.Schedule != "" && instant > state.Settled
		}
	}
	return false
}

// hindrance says what keeps a run that is due from its next attempt.
func (in *Inspector) hindrance(ctx context.Context, e *entry, r api.RunDetail) *api.Wait {
	if r.RetryAt > r.Now {
		return &api.Wait{Cause: api.Backoff, Until: r.RetryAt}
	}
	if wait := health.Obstacle(e.Task, in.executors(ctx, e.ExecutorService)); wait != nil {
		return wait
	}
	if c := in.stuck(e.ID); c != nil && (c.BatchID == r.BatchID || (r.StartedAt == 0 && e.Overlap != task.OverlapAllow)) {
		return &api.Wait{Cause: api.HeldUp, BatchID: c.BatchID, Detail: c.Detail, Why: c.Why}
	}
	if r.StartedAt == 0 && e.Overlap != task.OverlapAllow {
		answer, _ := in.history(ctx, e.ExecutorService, wire.History{Runs: &wire.RunsQuery{TaskID: e.ID, Limit: maxPage}})
		if i := slices.IndexFunc(answer.Runs, func(x wire.RunSummary) bool { return x.Outcome == "" && x.StartedAt != 0 }); i >= 0 {
			return &api.Wait{Cause: api.Queued, BatchID: answer.Runs[i].BatchID}
		}
	}
	return &api.Wait{Cause: api.Undelivered}
}
