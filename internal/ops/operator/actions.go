package operator

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/nacron/nacron/internal/dispatch/flow"
	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/monitor"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Trigger implements [api.Service].
func (o *Operator) Trigger(ctx context.Context, t api.Trigger) (api.Requested, error) {
	e, err := o.requestable(t.TaskID)
	if err != nil {
		return api.Requested{}, err
	}
	request, err := o.cfg.Request(t.Key, t.Params)
	if err != nil {
		return api.Requested{}, api.Errorf(api.Invalid, "%v", err)
	}
	if t.Seen != nil && !sameJSON(t.Seen, paramsOf(e)) {
		return api.Requested{}, api.Errorf(api.Conflict, "the task's params have changed since you saw them, and are now %.300s: look at them, and ask again", paramsOf(e))
	}
	ledger, err := e.State(ctx) // this tells at once, and with the cause, that a request cannot be stored
	if err != nil {
		return api.Requested{}, monitor.Refuse(err)
	}
	follows := o.cfg.Monitor.Lists.Catalog().Graph().Follows(e.ID)
	if t.Only {
		request.Part, follows = flow.Only(request.Part), nil
	}
	id, err := o.offer(ctx, e, request)
	if err != nil {
		return api.Requested{}, err
	}
	batchID := id.String()
	if id.Part != request.Part {
		return api.Requested{}, api.Errorf(api.Conflict, "nothing more was started: this request was made before with another choice of only, and its run is %s", batchID)
	}
	o.Notes.record(ctx, e.ExecutorService, wire.Note{TaskID: e.ID, Key: batchID, Action: "run", BatchID: batchID})
	// If this read fails the run is stored all the same, and its page shows its params.
	answer, _ := e.History(ctx, wire.History{Run: batchID})
	if answer.Run != nil && answer.Run.Request != nil && !sameJSON(answer.Run.Request.Params, request.Params) {
		return api.Requested{}, api.Errorf(api.Conflict, "nothing more was started: this request was made before with other params, and its run is %s", batchID)
	}
	return api.Requested{BatchID: batchID, Repeated: t.Key != "" && id.TriggerTime < ledger.Now, Follows: follows}, nil
}

func paramsOf(e monitor.Record) json.RawMessage {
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

func (o *Operator) requestable(taskID string) (monitor.Record, error) {
	e, err := o.cfg.Monitor.Record(taskID)
	if err == nil && e.Mode == task.ModeBroadcast {
		err = api.Errorf(api.Unsupported, "a broadcast task runs only on its schedule")
	}
	return e, err
}

func (o *Operator) offer(ctx context.Context, e monitor.Record, requests ...wire.Request) (protocol.BatchID, error) {
	id, err := o.cfg.Offer(ctx, e.ID, requests...)
	switch {
	case errors.Is(err, planner.ErrUnknownTask):
		return id, api.Errorf(api.NotFound, "task %q: %v", e.ID, err)
	case errors.Is(err, planner.ErrNoRetry) || errors.Is(err, planner.ErrTooOld):
		return id, api.Errorf(api.Conflict, "task %q: %v", e.ID, err)
	case err != nil:
		o.cfg.Logger.Warn("an operator has asked for a run, which may or may not have been stored", "user", api.UserOf(ctx).Name,
			"taskId", e.ID, "part", requests[0].Part, "runs", len(requests), "error", err)
		return id, api.Errorf(api.Unavailable, "task %q: %v; the run may have been stored even so", e.ID, err)
	}
	return id, nil
}

// Retry implements [api.Service].
func (o *Operator) Retry(ctx context.Context, r api.Retry) (api.Requested, error) {
	if _, ok := monitor.TimerRunID(r.BatchID); ok {
		return o.retryTimersRun(ctx, r)
	}
	id, _, err := o.cfg.Monitor.RecordOfRun(r.BatchID)
	if err != nil {
		return api.Requested{}, err
	}
	e, err := o.requestable(id.TaskID)
	if err != nil {
		return api.Requested{}, err
	}
	run, err := toBeRetried(ctx, e, monitor.Whole(id))
	if err != nil {
		return api.Requested{}, err
	}
	if run.Held() {
		return o.resume(ctx, e, monitor.Whole(id))
	}
	runs, err := e.RunsBetween(ctx, id.TriggerTime, id.TriggerTime)
	if err != nil {
		return api.Requested{}, err
	}
	if made := monitor.RetryOf(id).String(); holds(runs, made) {
		return api.Requested{BatchID: made, Repeated: true}, nil
	}
	chains := chainsOf(runs)
	for _, c := range chains {
		if later := c.supersededBy(chains); later != "" && c.last().BatchID == monitor.Whole(id).String() {
			return api.Requested{}, api.Errorf(api.Conflict, "this instant has been run again since, so a retry would repeat work: see %s", later)
		}
	}
	if risk := api.Risk(run); risk != "" && risk != r.Seen {
		return api.Requested{}, errRisk(run.BatchID, risk)
	}
	retry, err := o.offer(ctx, e, retryRequest(run))
	if err != nil {
		return api.Requested{}, err
	}
	o.Notes.record(ctx, e.ExecutorService, wire.Note{TaskID: e.ID, Key: retry.String(), Action: "retry", BatchID: retry.String(), Detail: run.BatchID})
	return api.Requested{BatchID: retry.String()}, nil
}

func errRisk(batchID string, risk protocol.Reason) error {
	if risk == protocol.ReasonPartial {
		return api.Errorf(api.Conflict, "run %s has failed as partial, so a retry would repeat work that it has committed: look at that first, and confirm it", batchID)
	}
	return api.Errorf(api.Conflict, "the fate of run %s is unknown, so a retry might do its work twice: find out first, and confirm it", batchID)
}

// recorded reads a run that the ledger must have.
func recorded(ctx context.Context, e monitor.Record, batchID string) (wire.RunDetail, error) {
	switch answer, err := e.History(ctx, wire.History{Run: batchID}); {
	case err != nil:
		return wire.RunDetail{}, monitor.Refuse(err)
	case answer.Run == nil:
		return wire.RunDetail{}, api.Errorf(api.NotFound, "the ledger has no run %s", batchID)
	default:
		return *answer.Run, nil
	}
}

func toBeRetried(ctx context.Context, e monitor.Record, id protocol.BatchID) (wire.RunDetail, error) {
	run, err := recorded(ctx, e, id.String())
	switch {
	case err != nil:
	case run.Outcome == "":
		err = api.Errorf(api.Conflict, "run %s has no outcome yet", id)
	case run.Outcome == protocol.Succeeded:
		err = api.Errorf(api.Conflict, "run %s has succeeded, so there is nothing to retry", id)
	case !monitor.Retriable(run.RunSummary) && !run.Held():
		err = api.Errorf(api.Conflict, "run %s was skipped, so there is nothing to retry: run its instant again", id)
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

// Cancel implements [api.Service].
func (o *Operator) Cancel(ctx context.Context, batchID string) (api.Cancelled, error) {
	if id, ok := monitor.TimerRunID(batchID); ok {
		return o.cancelTimersRun(ctx, id)
	}
	id, e, err := o.cfg.Monitor.RecordOfRun(batchID)
	if err != nil {
		return api.Cancelled{}, err
	}
	// The ledger would record the cancelling of any ID that is due, also of a mistyped one.
	run, err := o.cfg.Monitor.Run(ctx, batchID)
	if err != nil {
		return api.Cancelled{}, err
	}
	if w := run.Wait; w != nil && slices.Contains([]api.Cause{api.NotScheduled, api.Paused, api.Parent, api.Unrecorded}, w.Cause) {
		return api.Cancelled{}, api.Errorf(api.NotFound, "there is no run %s to cancel", batchID)
	}
	if run.Wait != nil && run.Wait.Cause == api.NotDue {
		return api.Cancelled{}, api.Errorf(api.Conflict, "run %s is not due yet, so it cannot be cancelled: pause the task to keep it from running", batchID)
	}
	cancelled, err := o.cancel(ctx, e, id, run.RunDetail)
	if err != nil {
		return cancelled, err
	}
	if !cancelled.Already {
		o.Notes.record(ctx, e.ExecutorService, cancelNote(id))
	}
	return cancelled, nil
}

// cancel is given the run as it was just before.
func (o *Operator) cancel(ctx context.Context, e monitor.Record, id protocol.BatchID, before wire.RunDetail) (api.Cancelled, error) {
	answer, err := o.cfg.Monitor.Services.Cancel(ctx, e.ExecutorService, id)
	if err != nil {
		return api.Cancelled{}, monitor.Refuse(err)
	}
	if answer.Outcome == "" {
		return api.Cancelled{}, api.Errorf(api.Unavailable, "the ledger could not cancel the run yet (%s %s): try again", answer.Status, answer.Reason)
	}
	hadEnded := before.Outcome != "" ||
		(id.Sharded && slices.ContainsFunc(before.Shards, func(s wire.ShardDetail) bool { return s.Index == id.Shard && s.Outcome != "" }))
	// The call may have gone to two instances, of which the one that answers came second.
	ours := answer.Status == protocol.StatusSuccess || (!hadEnded && answer.Reason == protocol.ReasonRequested)
	if !id.Sharded && before.ShardTotal > 1 { // a shard that had failed outweighs those that are cancelled
		if after, err := recorded(ctx, e, id.String()); err == nil {
			answer.Outcome = cmp.Or(after.Outcome, answer.Outcome)
		}
	}
	return api.Cancelled{BatchID: id.String(), Outcome: answer.Outcome, Already: !ours}, nil
}

func cancelNote(id protocol.BatchID) wire.Note {
	note := wire.Note{TaskID: id.TaskID, Key: id.String(), Action: "cancel", BatchID: monitor.Whole(id).String()}
	if id.Sharded {
		note.Detail = id.String()
	}
	return note
}
