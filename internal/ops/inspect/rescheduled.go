package inspect

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// maxSpanPages bounds the record of a task's periods that one backfill reads.
const maxSpanPages = 25

// formerRuns finds the instants whose work a former schedule may have done, and maps each to a run of that schedule.
func (in *Inspector) formerRuns(ctx context.Context, e *entry, instants []int64, ledger wire.SyncAnswer) (map[int64]string, error) {
	if len(instants) == 0 || !hasTimetable(e) {
		return nil, nil
	}
	former, err := in.movedRuns(ctx, e, instants, ledger)
	if err != nil {
		return nil, err
	}
	sparser, err := in.sparserRuns(ctx, e, instants, ledger.Tasks[0])
	maps.Copy(sparser, former)
	return sparser, err
}

// movedRuns needs no record of the schedules: when a daily task moves from 02:00 to 03:00, no past 03:00 has a run. It
// maps each instant to a run, at a time that the present schedule lacks, which is nearer to it than the next instant is.
func (in *Inspector) movedRuns(ctx context.Context, e *entry, instants []int64, ledger wire.SyncAnswer) (map[int64]string, error) {
	reach := ledger.Now - ledger.PrunedBefore // of a schedule's only instant
	reaches := make([]int64, len(instants))
	following := append(slices.Clone(instants[1:]), task.Instants(e.Task, in.zoneOf(e), instants[len(instants)-1], 1)...)
	for i, instant := range instants {
		if i < len(following) {
			reach = following[i] - instant
		}
		reaches[i] = reach
	}
	runs, err := in.runsBetween(ctx, e, max(1, instants[0]-reaches[0]+1), instants[len(instants)-1]+reach-1)
	if err != nil {
		return nil, err
	}
	runs = slices.DeleteFunc(runs, func(r wire.RunSummary) bool {
		_, known := slices.BinarySearch(instants, r.TriggerTime)
		ofSchedule := onSchedule(r) || r.Kind() == wire.KindRerun
		return known || !ofSchedule || r.Outcome == protocol.Skipped || in.hasInstant(e, ledger.Tasks[0], r.TriggerTime)
	})
	slices.Reverse(runs)
	former := map[int64]string{}
	for i, instant := range instants {
		j, _ := slices.BinarySearchFunc(runs, instant-reaches[i]+1, byTriggerTime)
		if j < len(runs) && runs[j].TriggerTime < instant+reaches[i] {
			former[instant] = runs[j].BatchID
		}
	}
	return former, nil
}

// sparserRuns is for a task that has gone from daily to hourly, where one run has done the work of many instants. Only
// the record of its periods tells those from the instants of a pause. An instant that the schedule of its time lacked is
// mapped to that schedule's run before or after it, unless both were skipped.
func (in *Inspector) sparserRuns(ctx context.Context, e *entry, instants []int64, state wire.TaskState) (map[int64]string, error) {
	former, first, last := map[int64]string{}, instants[0], instants[len(instants)-1]
	periods, err := in.periodsBetween(ctx, e, state, first, last)
	if err != nil {
		return former, err
	}
	instants = slices.DeleteFunc(slices.Clone(instants), func(instant int64) bool {
		return periodAt(periods, instant).State != wire.SpanOn || planner.Expects(state, in.zoneOf(e), instant)
	})
	if len(instants) == 0 {
		return former, nil
	}
	runs, err := in.scheduledAround(ctx, e, first, last, min(periodAt(periods, last).Until, now()))
	for _, instant := range instants {
		period := periodAt(periods, instant)
		next, _ := slices.BinarySearchFunc(runs, instant, byTriggerTime)
		for _, r := range runs[max(0, next-1):min(next+1, len(runs))] {
			if r.Outcome != protocol.Skipped && period.From < r.TriggerTime && r.TriggerTime <= period.Until {
				former[instant] = r.BatchID
			}
		}
	}
	return former, err
}

// periodsBetween returns those that the ledger still has, and those that were noted for a stretch of time.
func (in *Inspector) periodsBetween(ctx context.Context, e *entry, state wire.TaskState, from, to int64) ([]wire.Span, error) {
	periods := periodsOf(state)
	for range maxSpanPages {
		spans, all, err := in.spansFrom(ctx, e.ExecutorService, e.ID, from)
		if err != nil {
			return nil, failure(err)
		}
		for _, s := range spans {
			periods, from = append(periods, s), max(from, s.Until)
		}
		if all || from > to {
			return periods, nil
		}
	}
	return nil, refuse(api.TooLarge, "the task's schedule has changed too often in this range: take a shorter one")
}

// scheduledAround returns, in order, the scheduled runs in a range, the one before it, and the next up to horizon.
func (in *Inspector) scheduledAround(ctx context.Context, e *entry, from, to, horizon int64) ([]wire.RunSummary, error) {
	runs, err := in.runsBetween(ctx, e, from, to)
	if err != nil {
		return nil, err
	}
	before, errBefore := in.runBefore(ctx, e, from)
	after, errAfter := in.runAfter(ctx, e, to, horizon)
	if err := cmp.Or(errBefore, errAfter); err != nil {
		return nil, failure(err)
	}
	for _, r := range []*wire.RunSummary{before, after} {
		if r != nil {
			runs = append(runs, *r)
		}
	}
	runs = slices.DeleteFunc(runs, func(r wire.RunSummary) bool { return !onSchedule(r) })
	slices.SortFunc(runs, func(x, y wire.RunSummary) int { return byTriggerTime(x, y.TriggerTime) })
	return runs, nil
}

func byTriggerTime(r wire.RunSummary, at int64) int { return cmp.Compare(r.TriggerTime, at) }

func hasTimetable(e *entry) bool { return e.Scheduled() && e.FixedDelay == 0 }
