package monitor

import (
	"context"
	"slices"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
)

const (
	nearestPage = 100
	// nearestReads bounds one search. Halving a year down to a second takes 25.
	nearestReads = 40
)

// nearest returns the scheduled runs on either side of an instant, as far as they can be read, or nil if there are none.
func (e Record) nearest(ctx context.Context, instant, now int64) *api.Nearest {
	var n api.Nearest
	n.Before, _ = e.runBefore(ctx, instant)
	n.After, _ = e.runAfter(ctx, instant, now)
	if n == (api.Nearest{}) {
		return nil
	}
	return &n
}

func (e Record) runBefore(ctx context.Context, instant int64) (*wire.RunSummary, error) {
	q := wire.RunsQuery{TaskID: e.ID, To: instant, Limit: nearestPage}
	for range nearestReads {
		page, err := e.History(ctx, wire.History{Runs: &q})
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(page.Runs, OnSchedule); i >= 0 {
			return &page.Runs[i], nil
		}
		if q.Before = page.Next; q.Before == "" {
			break
		}
	}
	return nil, nil
}

// runAfter halves the time that is left to search, since a ledger reads runs from the latest back.
func (e Record) runAfter(ctx context.Context, instant, now int64) (earliest *wire.RunSummary, _ error) {
	from, to, last := instant+1, now, now
	for reads := 0; from <= last && reads < nearestReads; reads++ {
		page, err := e.History(ctx, wire.History{Runs: &wire.RunsQuery{TaskID: e.ID, From: from, To: to, Limit: nearestPage}})
		if err != nil {
			return nil, err
		}
		for i, r := range page.Runs {
			if OnSchedule(r) {
				earliest, last = &page.Runs[i], r.TriggerTime-1
			}
		}
		if page.Next == "" { // that was all of them
			from, to = to+1, last
		} else {
			to = min(to, last)
		}
		to = from + (to-from)/2
	}
	if from <= last {
		return nil, nil
	}
	return earliest, nil
}
