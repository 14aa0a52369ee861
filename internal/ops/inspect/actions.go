package inspect

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Trigger implements [api.Service].
func (in *Inspector) Trigger(ctx context.Context, t api.Trigger) (api.Requested, error) {
	e, err := in.requestable(t.TaskID)
	if err != nil {
		return api.Requested{}, err
	}
	request, err := in.cfg.Request(t.Key, t.Params)
	if err != nil {
		return api.Requested{}, refuse(api.Invalid, "%v", err)
	}
	if t.Seen != nil && !sameJSON(t.Seen, paramsOf(e)) {
		return api.Requested{}, refuse(api.Conflict, "the task's params have changed since you saw them, and are now %.300s: look at them, and ask again", paramsOf(e))
	}
	ledger, err := in.state(ctx, e)
	if err != nil {
		return api.Requested{}, err
	}
	id, err := in.offer(ctx, e, request)
	if err != nil {
		return api.Requested{}, err
	}
	batchID := id.String()
	in.note(ctx, e.ExecutorService, wire.Note{TaskID: e.ID, Key: batchID, Action: "run", BatchID: batchID})
	// If this read fails the run is stored all the same, and its page shows its params.
	answer, _ := in.history(ctx, e.ExecutorService, wire.History{Run: batchID})
	if answer.Run != nil && answer.Run.Request != nil && !sameJSON(answer.Run.Request.Params, request.Params) {
		return api.Requested{}, refuse(api.Conflict, "nothing more was started: this request was made before with other params, and its run is %s", batchID)
	}
	return api.Requested{BatchID: batchID, Repeated: t.Key != "" && id.TriggerTime < ledger.Now}, nil
}

func paramsOf(e *entry) json.RawMessage {
	if len(e.Params) == 0 {
		return json.RawMessage("{}")
	}
	return e.Params
}

// sameJSON overlooks the spaces and escapes that change on the way to a ledger.
func sameJSON(x, y json.RawMessage) bool {
	a, _ := json.Marshal(x) // both have been checked
	b, _ := json.Marshal(y)
	return bytes.Equal(a, b)
}

func (in *Inspector) requestable(taskID string) (*entry, error) {
	e, err := in.task(taskID)
	if err == nil && e.Mode == task.ModeBroadcast {
		err = refuse(api.Unsupported, "a broadcast task runs only on its schedule")
	}
	return e, err
}

// state reads what the ledger holds of a task. It tells at once, and with the cause, that a request cannot be stored.
func (in *Inspector) state(ctx context.Context, e *entry) (wire.SyncAnswer, error) {
	answer, err := in.sync(ctx, e.ExecutorService, wire.Sync{Tasks: []wire.TaskSync{{TaskID: e.ID}}})
	if err != nil {
		return answer, failure(err)
	}
	return answer, nil
}

func (in *Inspector) offer(ctx context.Context, e *entry, requests ...wire.Request) (protocol.BatchID, error) {
	id, err := in.cfg.Offer(ctx, e.ID, requests...)
	switch {
	case errors.Is(err, planner.ErrUnknownTask):
		return id, refuse(api.NotFound, "task %q: %v", e.ID, err)
	case errors.Is(err, planner.ErrNoRetry) || errors.Is(err, planner.ErrTooOld):
		return id, refuse(api.Conflict, "task %q: %v", e.ID, err)
	case err != nil:
		in.cfg.Logger.Warn("an operator has asked for a run, which may or may not have been stored", "user", api.UserOf(ctx).Name,
			"taskId", e.ID, "part", requests[0].Part, "runs", len(requests), "error", err)
		return id, refuse(api.Unavailable, "task %q: %v; the run may have been stored even so", e.ID, err)
	}
	return id, nil
}

// Retry implements [api.Service].
func (in *Inspector) Retry(ctx context.Context, r api.Retry) (api.Requested, error) {
	id, _, err := in.parse(r.BatchID)
	if err != nil {
		return api.Requested{}, err
	}
	e, err := in.requestable(id.TaskID)
	if err != nil {
		return api.Requested{}, err
	}
	run, err := in.toBeRetried(ctx, e, whole(id))
	if err != nil {
		return api.Requested{}, err
	}
	runs, err := in.runsBetween(ctx, e, id.TriggerTime, id.TriggerTime)
	if err != nil {
		return api.Requested{}, err
	}
	if made := retryOf(id).String(); holds(runs, made) {
		return api.Requested{BatchID: made, Repeated: true}, nil
	}
	chains := chainsOf(runs)
	for _, c := range chains {
		if later := c.supersededBy(chains); later != "" && c.last().BatchID == whole(id).String() {
			return api.Requested{}, refuse(api.Conflict, "this instant has been run again since, so a retry would repeat work: see %s", later)
		}
	}
	switch api.Risk(run) {
	case "", r.Seen:
	case protocol.ReasonPartial:
		return api.Requested{}, refuse(api.Conflict, "run %s has failed as partial, so a retry would repeat work that it has committed: look at that first, and confirm it", run.BatchID)
	default:
		return api.Requested{}, refuse(api.Conflict, "the fate of run %s is unknown, so a retry might do its work twice: find out first, and confirm it", run.BatchID)
	}
	retry, err := in.offer(ctx, e, retryRequest(run))
	if err != nil {
		return api.Requested{}, err
	}
	in.note(ctx, e.ExecutorService, wire.Note{TaskID: e.ID, Key: retry.String(), Action: "retry", BatchID: retry.String(), Detail: run.BatchID})
	return api.Requested{BatchID: retry.String()}, nil
}

// recorded reads a run that the ledger must have.
func (in *Inspector) recorded(ctx context.Context, e *entry, batchID string) (wire.RunDetail, error) {
	switch answer, err := in.history(ctx, e.ExecutorService, wire.History{Run: batchID}); {
	case err != nil:
		return wire.RunDetail{}, failure(err)
	case answer.Run == nil:
		return wire.RunDetail{}, refuse(api.NotFound, "the ledger has no run %s", batchID)
	default:
		return *answer.Run, nil
	}
}

func (in *Inspector) toBeRetried(ctx context.Context, e *entry, id protocol.BatchID) (wire.RunDetail, error) {
	run, err := in.recorded(ctx, e, id.String())
	switch {
	case err != nil:
	case run.Outcome == "":
		err = refuse(api.Conflict, "run %s has no outcome yet", id)
	case run.Outcome == protocol.Succeeded:
		err = refuse(api.Conflict, "run %s has succeeded, so there is nothing to retry", id)
	case !retriable(run.RunSummary):
		err = refuse(api.Conflict, "run %s was skipped, so there is nothing to retry: run its instant again", id)
	}
	return run, err
}

// retryRequest is for the one run that may take another's place. It has that one's params and parent.
func retryRequest(run wire.RunDetail) wire.Request {
	old := cmp.Or(run.Request, &wire.Request{})
	return wire.Request{Part: wire.RetryPart(run.BatchID), TriggerTime: run.TriggerTime, Retries: run.BatchID, Params: old.Params, Parent: old.Parent}
}

func holds(runs []wire.RunSummary, batchID string) bool {
	return slices.ContainsFunc(runs, func(r wire.RunSummary) bool { return r.BatchID == batchID })
}

// retriable says that a run has ended without success, and that part of its work may stand.
func retriable(r wire.RunSummary) bool {
	return r.Outcome == protocol.Failed || r.Outcome == protocol.Cancelled
}

// Cancel implements [api.Service].
func (in *Inspector) Cancel(ctx context.Context, batchID string) (api.Cancelled, error) {
	id, e, err := in.parse(batchID)
	if err != nil {
		return api.Cancelled{}, err
	}
	// The ledger would record the cancelling of any ID that is due, also of a mistyped one.
	run, err := in.Run(ctx, batchID)
	if err != nil {
		return api.Cancelled{}, err
	}
	if w := run.Wait; w != nil && slices.Contains([]api.Cause{api.NotScheduled, api.Paused, api.Parent, api.Unrecorded}, w.Cause) {
		return api.Cancelled{}, refuse(api.NotFound, "there is no run %s to cancel", batchID)
	}
	if run.Wait != nil && run.Wait.Cause == api.NotDue {
		return api.Cancelled{}, refuse(api.Conflict, "run %s is not due yet, so it cannot be cancelled: pause the task to keep it from running", batchID)
	}
	cancelled, err := in.cancel(ctx, e, id, run.RunDetail)
	if err != nil {
		return cancelled, err
	}
	if !cancelled.Already {
		in.note(ctx, e.ExecutorService, cancelNote(id))
	}
	return cancelled, nil
}

// cancel is given the run as it was just before.
func (in *Inspector) cancel(ctx context.Context, e *entry, id protocol.BatchID, before wire.RunDetail) (api.Cancelled, error) {
	answer, err := ask(ctx, in, e.ExecutorService, wire.Executor.Cancel, wire.Cancel{Env: in.cfg.Env, BatchID: id.String()})
	if err != nil {
		return api.Cancelled{}, failure(err)
	}
	if answer.Outcome == "" {
		return api.Cancelled{}, refuse(api.Unavailable, "the ledger could not cancel the run yet (%s %s): try again", answer.Status, answer.Reason)
	}
	hadEnded := before.Outcome != "" ||
		(id.Sharded && slices.ContainsFunc(before.Shards, func(s wire.ShardDetail) bool { return s.Index == id.Shard && s.Outcome != "" }))
	// The call may have gone to two instances, of which the one that answers came second.
	ours := answer.Status == protocol.StatusSuccess || (!hadEnded && answer.Reason == protocol.ReasonRequested)
	if !id.Sharded && before.ShardTotal > 1 { // a shard that had failed outweighs those that are cancelled
		if after, err := in.recorded(ctx, e, id.String()); err == nil {
			answer.Outcome = cmp.Or(after.Outcome, answer.Outcome)
		}
	}
	return api.Cancelled{BatchID: id.String(), Outcome: answer.Outcome, Already: !ours}, nil
}

func cancelNote(id protocol.BatchID) wire.Note {
	note := wire.Note{TaskID: id.TaskID, Key: id.String(), Action: "cancel", BatchID: whole(id).String()}
	if id.Sharded {
		note.Detail = id.String()
	}
	return note
}
