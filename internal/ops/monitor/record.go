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
	return e.services.history(ctx, e.ExecutorService, h)
}

// State returns an answer whose one task is this one.
func (e Record) State(ctx context.Context) (wire.SyncAnswer, error) {
	return e.services.Sync(ctx, e.ExecutorService, wire.Sync{Tasks: []wire.TaskSync{{TaskID: e.ID}}})
}

// RunsBetween returns the latest first.
func (e Record) RunsBetween(ctx context.Context, from, to int64) (runs []wire.RunSummary, err error) {
	q := wire.RunsQuery{TaskID: e.ID, From: from, To: to, Limit: wire.MaxHistoryRuns}
	for read := 0; read < MaxRunsRead; {
		answer, err := e.History(ctx, wire.History{Runs: &q})
		if err != nil {
			return nil, Refuse(err)
		}
		if runs, q.Before = append(runs, answer.Runs...), answer.Next; q.Before == "" {
			return runs, nil
		}
		read += max(1, len(answer.Runs))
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
