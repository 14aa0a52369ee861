package monitor

import (
	"cmp"
	"context"
	"slices"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// MaxRunsRead bounds the runs that are read for one answer or action.
const MaxRunsRead = 50 * wire.MaxHistoryRuns

// Record is a task in force, and reads what its ledger has recorded of it.
type Record struct {
	*Entry
	services *Services
}

// History asks the task's ledger.
func (e Record) History(ctx context.Context, h wire.History) (wire.HistoryAnswer, error) {
	answer, err := e.services.history(ctx, e.ExecutorService, h)
	e.shiftAnswer(&answer)
	return answer, err
}

// State returns an answer whose one task is this one.
func (e Record) State(ctx context.Context) (wire.SyncAnswer, error) {
	return e.services.Sync(ctx, e.ExecutorService, wire.Sync{Tasks: []wire.TaskSync{{TaskID: e.ID}}})
}

// RunsBetween returns the latest first. It leaves out timers' runs, which an executor of version 1 gives unasked: one that
// shares an instant with the schedule has done other work, and a backfill must neither count it nor retry it.
func (e Record) RunsBetween(ctx context.Context, from, to int64) (runs []wire.RunSummary, err error) {
	q := wire.RunsQuery{TaskID: e.ID, From: from, To: to, Limit: wire.MaxHistoryRuns}
	for read := 0; read < MaxRunsRead; {
		answer, err := e.History(ctx, wire.History{Runs: &q})
		if err != nil {
			return nil, Refuse(err)
		}
		read += max(1, len(answer.Runs))
		if runs, q.Before = append(runs, slices.DeleteFunc(answer.Runs, ofTimer)...), answer.Next; q.Before == "" {
			return runs, nil
		}
	}
	return nil, api.Errorf(api.TooLarge, "the task has over %d runs in and around this range: take a shorter one", MaxRunsRead)
}

// ScheduledAround returns, in order, the scheduled runs in a range, the one before it, and the next up to horizon.
func (e Record) ScheduledAround(ctx context.Context, from, to, horizon int64) ([]wire.RunSummary, error) {
	runs, err := e.RunsBetween(ctx, from, to)
	if err != nil {
		return nil, err
	}
	before, errBefore := e.runBefore(ctx, from)
	after, errAfter := e.runAfter(ctx, to, horizon)
	if err := cmp.Or(errBefore, errAfter); err != nil {
		return nil, Refuse(err)
	}
	for _, r := range []*wire.RunSummary{before, after} {
		if r != nil {
			runs = append(runs, *r)
		}
	}
	runs = slices.DeleteFunc(runs, func(r wire.RunSummary) bool { return !OnSchedule(r) })
	slices.SortFunc(runs, func(x, y wire.RunSummary) int { return cmp.Compare(x.TriggerTime, y.TriggerTime) })
	return runs, nil
}

// Whole names the run that a shard is part of.
func Whole(id protocol.BatchID) protocol.BatchID {
	id.Shard, id.Sharded = 0, false
	return id
}

// RetryOf names the one run that may take the place of another.
func RetryOf(id protocol.BatchID) protocol.BatchID {
	id = Whole(id)
	id.Part = wire.RetryPart(id.String())
	return id
}

// Retriable says that a run has ended without success, and that part of its work may stand.
func Retriable(r wire.RunSummary) bool {
	return r.Outcome == protocol.Failed || r.Outcome == protocol.Cancelled
}

// OnSchedule says that nobody asked for the run.
func OnSchedule(r wire.RunSummary) bool { return r.Kind() == wire.KindScheduled }

func ofTimer(r wire.RunSummary) bool { return r.Kind() == wire.KindTimer }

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
