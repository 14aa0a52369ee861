package console

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"sync"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// shownShardErrors is how many shards' errors are quoted under the grid of shards.
const shownShardErrors = 5

type runData struct {
	api.RunDetail
	// Instant is the one that was asked about, which may be in the middle of a stretch of skipped runs.
	Instant int64
	// Asked is its batch ID.
	Asked    string
	Status   string
	TaskName string
	// Grid has every shard of a sharded run, and Broken the first few that have an error.
	Grid, Broken []shardCell
	// Shard is the one whose attempts are shown, newest first.
	Shard wire.ShardDetail
	Tries []attempt
	// Params are the request's if OwnParams, and otherwise those that the task has now.
	Params    string
	OwnParams bool
	Form      requestForm

	// DoneAs is a later run of the instant that has succeeded, where this one has not.
	DoneAs string
	// Risk says that a retry would repeat work, or that it might.
	Risk protocol.Reason
	// Repeated says that the press which has led here found the run made by an earlier one.
	Repeated bool

	CanCancel, CanRetry, CanRepeat bool
	// OfTimer says that it is a timer's run, even if nothing tells its key.
	OfTimer bool
	// Unlisted says that its task has no page.
	Unlisted bool
	// Shifted says that calendarShift has moved it.
	Shifted bool
}

type shardCell struct {
	Index                  int
	BatchID, Status, Error string
}

type attempt struct {
	wire.AttemptDetail
	Status string
}

func (c *console) run(r *http.Request, v *viewer) (page, error) {
	query := r.URL.Query()
	if query.Has("task") {
		at, err := v.parseField(query.Get("at"))
		return page{redirect: link("run", nil, "id", protocol.BatchID{TaskID: query.Get("task"), TriggerTime: at}.String())}, err
	}
	id, err := protocol.ParseBatchID(query.Get("id"))
	if err != nil {
		return page{}, &api.Error{Code: api.Invalid, Message: err.Error()}
	}
	var d runData
	var task api.TaskDetail
	var reads sync.WaitGroup
	reads.Go(func() { task, _ = c.service.Task(r.Context(), id.TaskID) }) // the page can do without its name and params
	d.RunDetail, err = c.service.Run(r.Context(), id.String())
	// Whoever opens a failed run wants the log of a shard that failed.
	if i := slices.IndexFunc(d.Shards, hasFailed); err == nil && !id.Sharded && d.Outcome == protocol.Failed && i > 0 {
		id.Shard, id.Sharded = d.Shards[i].Index, true
		d.RunDetail, err = c.service.Run(r.Context(), id.String())
	}
	reads.Wait()
	if err != nil {
		return page{}, err
	}
	v.now = d.Now
	d.complete(id, task)
	d.Repeated, d.Unlisted = query.Has("repeated"), task.ID == ""
	p := page{name: "run", Title: d.TaskName + " · " + v.instant(d.Instant), Section: "tasks", Refresh: usualRefresh,
		Missing: d.Missing, Data: d}
	if d.CanCancel && (d.Wait == nil || (d.Wait.Cause != api.NotDue && d.Wait.Cause != api.Upstream)) { // these waits may be long
		p.Refresh = quickRefresh
	}
	return p, nil
}

func hasFailed(shard wire.ShardDetail) bool { return shard.Outcome == protocol.Failed }

func (d *runData) complete(id protocol.BatchID, task api.TaskDetail) {
	whole := protocol.BatchID{TaskID: id.TaskID, TriggerTime: id.TriggerTime, Part: id.Part}
	d.BatchID, d.TriggerTime = cmp.Or(d.BatchID, whole.String()), cmp.Or(d.TriggerTime, id.TriggerTime)
	d.Asked, d.Instant, d.Status, d.TaskName = whole.String(), id.TriggerTime, status(d.RunSummary), cmp.Or(task.Name, id.TaskID)
	if d.Wait != nil && d.Attempts == 0 && d.Request == nil {
		d.Status = unrecordedStatus(d.Wait.Cause)
	}
	if d.Wait != nil && d.Wait.Cause == api.Upstream {
		d.Status = upstream
	}

	d.Form = requestForm{TaskID: id.TaskID, Params: paramsOf(task.Definition), From: id.TriggerTime, To: id.TriggerTime,
		InWorkflow: inWorkflow(task) && wire.KindOf(id.Part) != wire.KindTimer}
	if d.OwnParams = d.Request != nil && len(d.Request.Params) > 0; d.OwnParams {
		d.Params = pretty(d.Request.Params)
	} else if task.Definition != nil {
		d.Params = d.Form.Params
	}
	if d.Request != nil {
		d.Form.Like, d.Form.Params = d.BatchID, cmp.Or(d.Params, d.Form.Params)
	}
	for _, other := range d.SameInstant {
		if from := origin(other.BatchID); other.Outcome == protocol.Succeeded && d.Outcome != protocol.Succeeded &&
			origin(d.BatchID) != "child" && from != "child" && other.DueAt > d.DueAt {
			d.DoneAs = other.BatchID
		}
	}
	d.Shifted = task.Schedule.CalendarShift != "" && id.Part == "" && d.DueAt != 0 && d.DueAt != d.TriggerTime
	d.Risk = api.Risk(d.RunDetail.RunDetail)
	d.CanCancel = d.Status == running || d.Status == retrying || d.Status == pending || d.Status == upstream
	d.CanRetry = d.RetriedAs == "" && d.DoneAs == "" && retriable(d.RunSummary)
	d.CanRepeat = !d.CanCancel && id.TriggerTime <= d.Now
	if wire.KindOf(id.Part) == wire.KindTimer {
		d.completeTimer()
	}

	shards := map[int]wire.ShardDetail{}
	for _, shard := range d.Shards {
		shards[shard.Index] = shard
	}
	d.Shard = shards[id.Shard]
	d.Shard.Index = id.Shard
	for i, a := range slices.Backward(d.Shard.Attempts) {
		d.Tries = append(d.Tries, attempt{a, attemptStatus(a, i == len(d.Shard.Attempts)-1, d.Shard.Outcome)})
	}
	for index := 0; index < d.ShardTotal && d.ShardTotal > 1; index++ {
		whole.Shard, whole.Sharded = index, true
		cell := cellOf(shards[index], index, whole.String())
		d.Grid = append(d.Grid, cell)
		if cell.Error != "" && len(d.Broken) < shownShardErrors {
			d.Broken = append(d.Broken, cell)
		}
	}
}

// completeTimer lets the timer decide what may be done. A run that has outlived its timer must not be made again: the
// order that it was to close may have been paid since.
func (d *runData) completeTimer() {
	t := d.Timer
	d.OfTimer, d.CanRepeat, d.CanRetry = true, false, t != nil && t.State == wire.TimerFailed
	if t == nil {
		d.Params = "" // the timer's own have gone with it
		return
	}
	if d.Outcome == "" && !d.Running {
		d.Status, d.CanCancel = timerStatus(*t), !d.CanRetry
	}
	if d.Risk = api.TimerRisk(*t); len(t.Params) > 0 {
		d.Params, d.OwnParams = pretty(t.Params), true
	}
}

// unrecordedStatus is that of a run of which the ledger has given nothing.
func unrecordedStatus(cause api.Cause) string {
	switch cause {
	case api.NotDue, api.NotScheduled, api.Paused, api.Parent, api.Unrecorded, api.TimerGone:
		return absent
	case api.Blocked, api.NoHandler, api.Queued, api.HeldUp, api.Undelivered, api.CalendarEnded, api.AtLimit, api.NoWorkflows, api.BadWorkflow:
		return pending
	}
	return unknown // a ledger that cannot be read may well hold an outcome
}

// Root is the run at the bottom of what holds this one up, and Between those on the way there.
func (d runData) Root() *api.StepRun {
	if len(d.HeldBy) == 0 {
		return nil
	}
	return &d.HeldBy[len(d.HeldBy)-1]
}

func (d runData) Between() []api.StepRun { return d.HeldBy[:max(0, len(d.HeldBy)-1)] }

// Results are what the parent's shards handed to a child's run, if any did.
func (d runData) Results() json.RawMessage {
	if d.Request == nil || d.Request.Parent == nil ||
		!slices.ContainsFunc(d.Request.Parent.Results, func(r json.RawMessage) bool { return len(r) > 0 && string(r) != "null" }) {
		return nil
	}
	return json.RawMessage(toJSON(d.Request.Parent.Results))
}

func attemptStatus(a wire.AttemptDetail, last bool, outcome protocol.Outcome) string {
	switch {
	case a.Running:
		return running
	case last && (outcome == protocol.Cancelled || (outcome != "" && a.Failure == "")):
		return string(outcome)
	case a.Failure != "":
		return string(protocol.Failed)
	}
	return unknown
}

func cellOf(shard wire.ShardDetail, index int, batchID string) shardCell {
	cell := shardCell{Index: index, BatchID: batchID, Status: cmp.Or(string(shard.Outcome), pending), Error: shard.Error}
	if n := len(shard.Attempts); n > 0 && shard.Outcome == "" {
		if cell.Status, cell.Error = retrying, shard.Attempts[n-1].Error; shard.Attempts[n-1].Running {
			cell.Status = running
		}
	}
	return cell
}
