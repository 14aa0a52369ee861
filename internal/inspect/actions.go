package inspect

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/nacron/nacron/internal/api"
	"github.com/nacron/nacron/internal/planner"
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
	if _, err := in.state(ctx, e); err != nil {
		return api.Requested{}, err
	}
	batchID, err := in.offer(ctx, e, request)
	if err != nil {
		return api.Requested{}, err
	}
	in.note(ctx, e.ExecutorService, wire.Note{TaskID: e.ID, Key: batchID, Action: "run", BatchID: batchID})
	// If this read fails the run is stored all the same, and its page shows its params.
	answer, _ := in.history(ctx, e.ExecutorService, wire.History{Run: batchID})
	if answer.Run != nil && answer.Run.Request != nil && !sameJSON(answer.Run.Request.Params, request.Params) {
		return api.Requested{}, refuse(api.Conflict, "nothing more was started: this request was made before with other params, and its run is %s", batchID)
	}
	return api.Requested{BatchID: batchID}, nil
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

func (in *Inspector) offer(ctx context.Context, e *entry, requests ...wire.Request) (batchID string, err error) {
	id, err := in.cfg.Offer(ctx, e.ID, requests...)
	switch {
	case errors.Is(err, planner.ErrUnknownTask):
		return "", refuse(api.NotFound, "task %q: %v", e.ID, err)
	case errors.Is(err, planner.ErrNoRetry) || errors.Is(err, planner.ErrTooOld):
		return "", refuse(api.Conflict, "task %q: %v", e.ID, err)
	case err != nil:
		in.cfg.Logger.Warn("an operator has asked for a run, which may or may not have been stored", "user", api.UserOf(ctx).Name,
			"taskId", e.ID, "part", requests[0].Part, "runs", len(requests), "error", err)
		return "", refuse(api.Unavailable, "task %q: %v; the run may have been stored even so", e.ID, err)
	}
	return id.String(), nil
}

// Retry implements [api.Service].
func (in *Inspector) Retry(ctx context.Context, batchID string) (api.Requested, error) {
	id, _, err := in.parse(batchID)
	if err != nil {
		return api.Requested{}, err
	}
	e, err := in.requestable(id.TaskID)
	if err != nil {
		return api.Requested{}, err
	}
	request, err := in.retry(ctx, e, whole(id), nil)
	if err != nil {
		return api.Requested{}, err
	}
	runs, err := in.runsBetween(ctx, e, id.TriggerTime, id.TriggerTime)
	if err != nil {
		return api.Requested{}, err
	}
	chains := chainsOf(runs)
	for _, c := range chains {
		if later := c.supersededBy(chains); later != "" && c.last().BatchID == whole(id).String() {
			return api.Requested{}, refuse(api.Conflict, "this instant has been run again since, so a retry would repeat work: see %s", later)
		}
	}
	if batchID, err = in.offer(ctx, e, request); err == nil {
		in.note(ctx, e.ExecutorService, wire.Note{TaskID: e.ID, Key: batchID, Action: "retry", BatchID: batchID, Detail: whole(id).String()})
	}
	return api.Requested{BatchID: batchID}, err
}

// retry returns the request for the one run that may take another's place. It has that one's params, unless it is given some.
func (in *Inspector) retry(ctx context.Context, e *entry, id protocol.BatchID, params json.RawMessage) (request wire.Request, err error) {
	answer, err := in.history(ctx, e.ExecutorService, wire.History{Run: id.String()})
	switch run := answer.Run; {
	case err != nil:
		return request, failure(err)
	case run == nil:
		return request, refuse(api.NotFound, "the ledger has no run %s", id)
	case run.Outcome == "":
		return request, refuse(api.Conflict, "run %s has no outcome yet", id)
	case run.Outcome == protocol.Succeeded:
		return request, refuse(api.Conflict, "run %s has succeeded, so there is nothing to retry", id)
	case !retriable(run.RunSummary):
		return request, refuse(api.Conflict, "run %s was skipped, so there is nothing to retry: run its instant again", id)
	}
	request = *cmp.Or(answer.Run.Request, &wire.Request{})
	request.Part, request.TriggerTime, request.Since, request.Retries = retryOf(id).Part, id.TriggerTime, 0, id.String()
	if params != nil {
		request.Params = params
	}
	return request, nil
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
	answer, err := ask[protocol.Answer](ctx, in, e.ExecutorService, wire.CancelPath, wire.Cancel{Env: in.cfg.Env, BatchID: batchID})
	if err != nil {
		return api.Cancelled{}, failure(err)
	}
	if answer.Outcome == "" {
		return api.Cancelled{}, refuse(api.Unavailable, "the ledger could not cancel the run yet (%s %s): try again", answer.Status, answer.Reason)
	}
	if answer.Status == protocol.StatusSuccess || (run.Outcome == "" && answer.Outcome == protocol.Cancelled) {
		note := wire.Note{TaskID: e.ID, Key: batchID, Action: "cancel", BatchID: whole(id).String()}
		if id.Sharded {
			note.Detail = batchID
		}
		in.note(ctx, e.ExecutorService, note)
	}
	if !id.Sharded && run.ShardTotal > 1 { // a shard that had failed outweighs those that are cancelled
		if after, _ := in.history(ctx, e.ExecutorService, wire.History{Run: batchID}); after.Run != nil {
			answer.Outcome = cmp.Or(after.Run.Outcome, answer.Outcome)
		}
	}
	return api.Cancelled{BatchID: batchID, Outcome: answer.Outcome}, nil
}
