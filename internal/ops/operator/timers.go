package operator

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/monitor"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// retriesPerCall bounds the requests of one call to retry timers, which is to answer within a proxy's patience.
const retriesPerCall = 10

// ChangeTimer implements [api.Service].
func (o *Operator) ChangeTimer(ctx context.Context, c api.TimerChange) (result api.TimerChanged, err error) {
	switch {
	case !slices.Contains([]wire.TimerAction{wire.TimerFire, wire.TimerMove, wire.TimerCancel}, c.Action):
		return result, api.Errorf(api.Invalid, "the action %.40q is not one of fire, move and cancel", c.Action)
	case (c.Action == wire.TimerMove) != (c.At != 0):
		return result, api.Errorf(api.Invalid, "a move needs an at, and no other action takes one")
	}
	ledgers := o.cfg.Monitor.TimerLedgers
	if c.Service, err = ledgers.ServiceOf(c.TaskID, c.Service); err != nil {
		return result, err
	}
	request := monitor.FindTimer(c.TimerKey)
	before, err := ledgers.Ask(ctx, c.Service, request)
	t := before.Found
	switch {
	case err != nil:
		return result, monitor.Refuse(err)
	case t == nil:
		return result, refusalOf(wire.TimerIsGone, c)
	case c.Seen != "" && c.Seen != t.BatchID:
		return result, refusalOf(wire.TimerIsAnother, c)
	case c.Action != wire.TimerCancel && t.State == wire.TimerRunning:
		return result, refusalOf(wire.TimerIsRunning, c)
	case c.Action != wire.TimerCancel && api.TimerRisk(*t) != "" && api.TimerRisk(*t) != c.Risk:
		return result, errRisk(t.BatchID, api.TimerRisk(*t))
	}
	// The ledger changes only the timer that was judged above. The change is not cut short because its caller has gone,
	// or it might be made and never noted.
	request.Change = &wire.TimerChange{TimerName: t.TimerName, BatchID: t.BatchID, Action: c.Action, At: c.At, Risk: c.Risk}
	after, err := ledgers.Ask(context.WithoutCancel(ctx), c.Service, request)
	switch {
	case err != nil:
		o.cfg.Logger.Warn("an operator has asked to change a timer, which may or may not have been done", "user", api.UserOf(ctx).Name,
			"action", c.Action, "taskId", c.TaskID, "batchId", t.BatchID, "error", err)
		return result, monitor.Refuse(err)
	case after.Refused == wire.TimerIsAnother && after.Found != nil && after.Found.BatchID == t.BatchID && api.TimerRisk(*after.Found) != "":
		return result, errRisk(t.BatchID, api.TimerRisk(*after.Found))
	case after.Changed == 0:
		return result, refusalOf(after.Refused, c)
	}
	result = api.TimerChanged{BatchID: t.BatchID, WasRunning: t.State == wire.TimerRunning}
	note := wire.Note{TaskID: c.TaskID, Key: rand.Text(), Action: api.NoteTimerCancel, Detail: c.Key}
	if c.Action != wire.TimerCancel {
		result.BatchID, result.Wait, note.Action = successor(t.BatchID, after), ledgers.WaitOf(c.Service, after), api.NoteTimerFire
	}
	if c.Action == wire.TimerMove {
		note.Action, note.Detail = api.NoteTimerMove, api.MoveDetail(c.Key, time.UnixMilli(c.At).In(o.cfg.Monitor.Clock.Zone()))
	}
	note.BatchID = result.BatchID
	o.Notes.record(ctx, c.Service, note)
	return result, nil
}

// successor returns the batch ID that a timer has after a change. It may have fired already, and its key been set anew.
func successor(batchID string, after wire.TimersAnswer) string {
	origin := func(batchID string) string {
		id, _ := protocol.ParseBatchID(batchID) // the ledger gives no other
		return wire.TimerOrigin(id.Part)
	}
	if after.Found != nil && origin(after.Found.BatchID) == origin(batchID) {
		return after.Found.BatchID
	}
	if i := slices.IndexFunc(after.Runs, func(r wire.RunSummary) bool { return origin(r.BatchID) == origin(batchID) }); i >= 0 {
		return after.Runs[i].BatchID
	}
	return batchID
}

func refusalOf(refusal wire.TimerRefusal, c api.TimerChange) error {
	switch refusal {
	case wire.TimerIsGone:
		return api.Errorf(api.NotFound, "task %q has no timer with the key %q: it has succeeded or was cancelled, or was never set", c.TaskID, c.Key)
	case wire.TimerIsAnother:
		return api.Errorf(api.Conflict, "nothing was changed, since the timer %q has been set anew, moved or retried since you saw it: look at it again", c.Key)
	case wire.TimerIsRunning:
		return api.Errorf(api.Conflict, "the timer %q is running, so it can only be cancelled", c.Key)
	}
	return api.Errorf(api.Conflict, "nothing was changed, since an open transaction holds the timer %q: try again", c.Key)
}

// RetryTimers implements [api.Service].
func (o *Operator) RetryTimers(ctx context.Context, r api.TimerRetry) (result api.TimersRetried, err error) {
	ledgers := o.cfg.Monitor.TimerLedgers
	if r.Service, err = ledgers.ServiceOf(r.TaskID, r.Service); err != nil {
		return result, err
	}
	answer, err := ledgers.Ask(ctx, r.Service, wire.Timers{Counts: &wire.TimerCountsQuery{TaskID: r.TaskID, UpTo: 1}})
	if err != nil {
		return result, monitor.Refuse(err)
	}
	// The range ends in the past, so a timer that fails again is outside it, and is not retried for ever.
	result.To, result.Wait = min(cmp.Or(r.To, answer.Now), answer.Now-1), ledgers.WaitOf(r.Service, answer)
	if r.From < 0 || r.From > result.To || r.Seen < 0 {
		return result, api.Errorf(api.Invalid, "from must be in the past and not after to, and no number can be negative")
	}
	count := wire.Timers{Counts: &wire.TimerCountsQuery{TaskID: r.TaskID, UpTo: wire.MaxTimerCount, From: r.From, To: result.To}}
	left := func(answer wire.TimersAnswer) (n api.Count) {
		for _, c := range answer.Counts {
			n = api.Count{N: c.Failed, Capped: c.Failed >= wire.MaxTimerCount}
		}
		return n
	}
	if answer, err = ledgers.Ask(ctx, r.Service, count); err != nil {
		return result, monitor.Refuse(err)
	}
	switch result.Left = left(answer); {
	case r.DryRun:
		return result, nil
	case r.Seen != 0 && result.Left.N > r.Seen:
		return result, api.Errorf(api.Conflict, "nothing was retried, since the range has %v failed timers and the preview had %d: look at it again", result.Left, r.Seen)
	}

	retry := wire.Timers{Retry: &wire.TimerRetry{TaskID: r.TaskID, From: r.From, To: result.To}}
	for i := 0; i < retriesPerCall && result.Retried < result.Left.N && ctx.Err() == nil; i++ {
		if answer, err = ledgers.Ask(context.WithoutCancel(ctx), r.Service, retry); err != nil || answer.Changed == 0 {
			break
		}
		result.Retried += answer.Changed
	}
	if result.Retried > 0 {
		detail := api.RetryDetail(result.Retried, r.From, result.To, o.cfg.Monitor.Clock.Zone())
		o.Notes.record(ctx, r.Service, wire.Note{TaskID: r.TaskID, Key: rand.Text(), Action: api.NoteTimerRetry, Detail: detail})
	}
	if err != nil {
		o.cfg.Logger.Warn("an operator has asked to retry timers, and more may have been retried than were noted", "user", api.UserOf(ctx).Name,
			"taskId", r.TaskID, "noted", result.Retried, "error", err)
		return result, api.Errorf(api.Unavailable, "timers that are known to have been retried: %d; %v", result.Retried, monitor.Refuse(err))
	}
	if result.Left.N = max(0, result.Left.N-result.Retried); result.Left != (api.Count{}) {
		if answer, err := ledgers.Ask(ctx, r.Service, count); err == nil { // some may have been cancelled meanwhile
			result.Left = left(answer)
		}
	}
	return result, nil
}

// retryTimersRun fires the timer that the run has left as failed. It must never make a request, as the retry of another
// run does: that would close an order whose timer was cancelled because it has been paid.
func (o *Operator) retryTimersRun(ctx context.Context, r api.Retry) (api.Requested, error) {
	run, err := o.cfg.Monitor.Run(ctx, r.BatchID)
	switch {
	case err != nil:
		return api.Requested{}, err
	case run.RetriedAs != "":
		return api.Requested{BatchID: run.RetriedAs, Repeated: true}, nil
	case run.Outcome == protocol.Succeeded:
		return api.Requested{}, api.Errorf(api.Conflict, "run %s has succeeded, so there is nothing to retry", run.BatchID)
	case run.Timer == nil && run.Missing != nil:
		return api.Requested{}, errUnread(run)
	case run.Timer == nil:
		return api.Requested{}, api.Errorf(api.Conflict, "the timer of run %s has been cancelled or set anew, so that run is no longer wanted", run.BatchID)
	case run.Timer.State != wire.TimerFailed:
		return api.Requested{}, api.Errorf(api.Conflict, "run %s has no outcome yet", run.BatchID)
	}
	changed, err := o.ChangeTimer(ctx, api.TimerChange{TimerKey: api.TimerKey{TaskID: run.TaskID, Service: run.Service, Key: run.Key}, Action: wire.TimerFire, Seen: run.BatchID, Risk: r.Seen})
	return api.Requested{BatchID: changed.BatchID}, err
}

func errUnread(run api.RunDetail) error {
	return api.Errorf(api.Unavailable, "the timer of run %s cannot be read: %s", run.BatchID, run.Missing[0].Error)
}

// cancelTimersRun cancels the timer whose run has no outcome, and then stops its attempt. A failed timer is left to be
// cancelled by its key, as cancelling a run that has ended never changes anything.
func (o *Operator) cancelTimersRun(ctx context.Context, id protocol.BatchID) (api.Cancelled, error) {
	run, err := o.cfg.Monitor.Run(ctx, id.String())
	if err != nil {
		return api.Cancelled{}, err
	}
	e := o.cfg.Monitor.TimerLedgers.RecordIn(id.TaskID, run.Service)
	switch {
	case run.Outcome != "":
		return api.Cancelled{BatchID: run.BatchID, Outcome: run.Outcome, Already: true}, nil
	case run.Timer != nil:
		changed, err := o.ChangeTimer(ctx, api.TimerChange{TimerKey: api.TimerKey{TaskID: e.ID, Service: run.Service, Key: run.Key}, Action: wire.TimerCancel, Seen: run.BatchID})
		if err != nil {
			return api.Cancelled{}, err
		}
		if !changed.WasRunning && !run.Timer.Started {
			return api.Cancelled{BatchID: run.BatchID, Outcome: protocol.Cancelled}, nil
		}
	case run.Missing != nil:
		return api.Cancelled{}, errUnread(run)
	case run.Attempts == 0:
		return api.Cancelled{}, api.Errorf(api.NotFound, "no timer was found with the batch ID %s: look for it by its key", run.BatchID)
	}
	cancelled, err := o.cancel(ctx, e, id, run.RunDetail)
	switch {
	case err != nil:
	case run.Timer != nil:
		cancelled.Already = cancelled.Outcome != protocol.Cancelled
	case !cancelled.Already: // its timer was gone, and its handler still at work
		o.Notes.record(ctx, e.ExecutorService, cancelNote(id))
	}
	return cancelled, err
}
