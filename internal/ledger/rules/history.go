package rules

import (
	"cmp"
	"encoding/json"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func (rec *Records) requested(k Key) *wire.Request {
	if r := rec.stored(k.Part); r != nil && r.TriggerTime == k.Time {
		return r
	}
	return nil
}

// Split returns the records of each run that has a record or a request. A stretch goes by its first instant.
func (rec *Records) Split() map[Key]*Records {
	runs := rec.byRun()
	for _, r := range rec.Requests {
		k := Key{Time: r.TriggerTime, Part: r.Part}
		runs[k] = cmp.Or(runs[k], &Records{})
		runs[k].Requests = []wire.Request{r}
	}
	for _, records := range runs {
		records.TaskID = rec.TaskID
	}
	return runs
}

// Summary takes a run's shards together. Of each shard's attempts it needs the first and the last two.
func (rec *Records) Summary(k Key, m Moment) wire.RunSummary {
	r := rec.run(k)
	s := wire.RunSummary{BatchID: rec.batchID(k), TriggerTime: k.Time, DueAt: k.Time, ShardTotal: r.total, Running: r.working(m) > 0}
	if request := rec.requested(k); request != nil {
		s.DueAt = max(k.Time, request.Since)
	}
	s.BatchID, s.Key = cmp.Or(r.timerID(), s.BatchID), r.timerKey()
	var lastStart, lastFailure int64
	for shard := range r.total {
		made, o := 0, r.outcome(shard)
		for _, a := range r.attempts[shard] {
			made, s.StartedAt = a.Number, earlier(s.StartedAt, a.StartedAt)
			if a.StartedAt >= lastStart {
				lastStart, s.Instance = a.StartedAt, a.Instance
			}
			d := a.detail(o, m)
			if at := cmp.Or(d.EndedAt, m.Now); d.Failure != "" && at >= lastFailure {
				lastFailure, s.Reason, s.Error = at, d.Failure, d.Error
			}
		}
		if o != nil {
			made = max(made, o.Attempt) // it may have come and gone between the reads of attempts and of outcomes
			if o.Outcome == protocol.Succeeded {
				s.ShardsSucceeded++
			}
		} else if last := r.last(shard); last != nil && !s.Running {
			s.RetryAt = earlier(s.RetryAt, last.RetryAt)
		}
		s.Attempts += made
	}
	if o, finishedAt := r.overall(); o != nil {
		s.Outcome, s.Reason, s.Error, s.FinishedAt = o.Outcome, o.Reason, o.Error, finishedAt
		if o.Through > o.Time {
			s.Through = o.Through
		}
	}
	return s
}

// timerID is the batch ID of a timer's run, which does not follow from the key of its records. It is empty for any other run.
func (r run) timerID() string {
	switch a, o := r.last(0), r.outcomes[0]; {
	case wire.KindOf(r.Part) != wire.KindTimer:
	case a != nil:
		return a.BatchID
	case o != nil:
		return o.BatchID
	}
	return ""
}

// timerKey is kept where any other attempt has its caller.
func (r run) timerKey() string {
	if a := r.last(0); a != nil && wire.KindOf(r.Part) == wire.KindTimer {
		return a.Caller
	}
	return ""
}

// earlier takes 0 for no instant.
func earlier(x, y int64) int64 { return min(cmp.Or(x, y), cmp.Or(y, x)) }

// Detail returns a run with every attempt that is loaded, but without logs and steps.
func (rec *Records) Detail(k Key, m Moment) wire.RunDetail {
	r, run := rec.run(k), wire.RunDetail{RunSummary: rec.Summary(k, m), Request: rec.requested(k)}
	for index := range r.total {
		shard, o := wire.ShardDetail{Index: index}, r.outcome(index)
		if o != nil {
			shard.Outcome, shard.Reason, shard.Error, shard.FinishedAt = o.Outcome, o.Reason, o.Error, o.FinishedAt
			if o.Result != "" {
				shard.Result = json.RawMessage(o.Result)
			}
		}
		dueAt := map[int]int64{1: run.DueAt}
		for _, a := range r.attempts[index] {
			d := a.detail(o, m)
			d.DueAt, dueAt[a.Number+1] = cmp.Or(dueAt[a.Number], a.StartedAt), a.RetryAt
			if run.Key != "" {
				d.Caller = ""
			}
			shard.Attempts = append(shard.Attempts, d)
		}
		if o != nil || shard.Attempts != nil {
			run.Shards = append(run.Shards, shard)
		}
	}
	return run
}

// detail says how the attempt stands, given its shard's outcome if there is one. Its own row does not tell of a
// success, nor of a loss that nobody has noticed yet.
func (a *Attempt) detail(o *Outcome, m Moment) wire.AttemptDetail {
	d := wire.AttemptDetail{Number: a.Number, Instance: a.Instance, Caller: a.Caller, StartedAt: a.StartedAt}
	ending := o != nil && o.Attempt == a.Number
	switch {
	case ending && o.Outcome == protocol.Succeeded:
		d.EndedAt = o.FinishedAt
	case a.Failure != "":
		d.EndedAt, d.Failure, d.Error = a.FailedAt, a.Failure, a.Error
	case ending && o.Outcome == protocol.Failed:
		d.EndedAt, d.Failure, d.Error = o.FinishedAt, o.Reason, o.Error
	case o != nil:
		d.EndedAt, d.Failure = o.FinishedAt, protocol.ReasonSuperseded
	case a.live(m):
		d.Running = true
	default:
		d.Failure, d.Error = protocol.ReasonLost, "the executor at "+a.Instance+" stopped renewing its lease"
	}
	return d
}
