package operator

import (
	"cmp"
	"context"
	"slices"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/monitor"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const offersAtOnce = 32

// asSeen keeps the reruns that a dry run has shown. One that is stored already was confirmed before, by this caller or
// another. If any other is no longer what the backfill would do, none may run: the later may build on it.
func asSeen(reruns []rerun, seen []string, records map[int64][]wire.RunSummary) (kept []rerun, err error) {
	missing := slices.Clone(seen)
	for _, r := range reruns {
		i := slices.IndexFunc(missing, func(id string) bool {
			return holds(records[r.TriggerTime], id) || (id == r.BatchID && r.PassedOver == "")
		})
		if i < 0 {
			continue
		}
		if holds(records[r.TriggerTime], missing[i]) {
			r.BatchID, r.PassedOver = missing[i], api.PassRequested
		}
		kept, missing = append(kept, r), slices.Delete(missing, i, i+1)
	}
	if len(missing) > 0 {
		return nil, errChanged()
	}
	return kept, nil
}

func errChanged() error {
	return api.Errorf(api.Conflict, "nothing was started, since the task's runs or its schedule have changed since the preview: look at it again")
}

// likeRun reads the run that a backfill names, if it does.
func likeRun(ctx context.Context, e monitor.Record, b api.Backfill) (wire.RunDetail, error) {
	if b.Like == "" {
		return wire.RunDetail{}, nil
	}
	id, err := protocol.ParseBatchID(b.Like)
	if wire.KindOf(id.Part) == wire.KindTimer {
		return wire.RunDetail{}, api.Errorf(api.Invalid, "a timer's run cannot be run again: retry the timer if it has failed, or have the service set it anew")
	}
	if err != nil || id.TaskID != e.ID || id.TriggerTime != b.From || b.To != b.From {
		return wire.RunDetail{}, api.Errorf(api.Invalid, "like must be the batch ID of a run of this task, and from and to its instant")
	}
	return recorded(ctx, e, monitor.Whole(id).String())
}

// onlyRequested returns the child's or requested run from which an instant outside the schedule comes, if there is one.
func onlyRequested(ctx context.Context, e monitor.Record, instant int64, runs []wire.RunSummary) (wire.RunDetail, error) {
	var requested []string
	for _, r := range runs {
		switch id, _ := protocol.ParseBatchID(r.BatchID); { // the ledger stores no other
		case id.Part == "" && r.TriggerTime == instant: // a former schedule's
			return wire.RunDetail{}, nil
		case id.Part != "" && !wire.KindOf(id.Part).MakesUp():
			requested = append(requested, r.BatchID)
		}
	}
	switch len(requested) {
	case 0:
		return wire.RunDetail{}, nil
	case 1:
		return recorded(ctx, e, requested[0])
	}
	return wire.RunDetail{}, api.Errorf(api.Conflict, "this instant has several runs with their own params or parents, such as %s and %s: name the one to run again",
		requested[0], requested[1])
}

// addTo widens a span by the runs that the plan requests.
func (p *plan) addTo(span api.Span) api.Span {
	for _, r := range p.reruns {
		if r.PassedOver == "" {
			span.From, span.To, span.Total = min(cmp.Or(span.From, r.TriggerTime), r.TriggerTime), max(span.To, r.TriggerTime), span.Total+1
		}
	}
	return span
}

// request stores the reruns. The earliest go first, since a day's accounts may build on the last's.
func (o *Operator) request(ctx context.Context, p *plan, template wire.Request, span api.Span) error {
	e, reruns := p.Record, slices.DeleteFunc(slices.Clone(p.reruns), func(r rerun) bool { return r.PassedOver != "" })
	for some := range slices.Chunk(reruns, offersAtOnce) {
		requests := make([]wire.Request, len(some))
		for i, r := range some {
			requests[i] = wire.Request{Part: r.part, TriggerTime: r.TriggerTime}
			if r.part == "" {
				run, err := recorded(ctx, e, r.retried.BatchID)
				if err != nil {
					return err
				}
				requests[i] = retryRequest(run)
			}
			if requests[i].Parent = cmp.Or(template.Parent, requests[i].Parent); template.Params != nil {
				requests[i].Params = template.Params
			}
		}
		if _, err := o.offer(ctx, e, requests...); err != nil {
			return err
		}
		if first := reruns[0]; some[0].BatchID == first.BatchID {
			o.Notes.record(ctx, e.ExecutorService, wire.Note{TaskID: e.ID, Key: first.BatchID, Action: "backfill", BatchID: first.BatchID, Detail: span.Text(o.cfg.Monitor.Clock.Zone())})
		}
	}
	return nil
}
