package operator

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/monitor"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// formerRuns finds the instants whose work a former schedule may have done, and maps each to a run of that schedule.
func formerRuns(ctx context.Context, e monitor.Record, instants []int64, ledger wire.SyncAnswer, now int64) (map[int64]string, error) {
	if len(instants) == 0 || !e.HasTimetable() {
		return nil, nil
	}
	former, err := movedRuns(ctx, e, instants, ledger)
	if err != nil {
		return nil, err
	}
	sparser, err := sparserRuns(ctx, e, instants, ledger.Tasks[0], now)
	maps.Copy(sparser, former)
	return sparser, err
}

// movedRuns needs no record of the schedules: when a daily task moves from 02:00 to 03:00, no past 03:00 has a run. It
// maps each instant to a run, at a time that the present schedule lacks, which is nearer to it than the next instant is.
func movedRuns(ctx context.Context, e monitor.Record, instants []int64, ledger wire.SyncAnswer) (map[int64]string, error) {
	reach := ledger.Now - ledger.PrunedBefore // of a schedule's only instant
	reaches := make([]int64, len(instants))
	following := append(slices.Clone(instants[1:]), e.Instants(instants[len(instants)-1], 1)...)
	for i, instant := range instants {
		if i < len(following) {
			reach = following[i] - instant
		}
		reaches[i] = reach
	}
	runs, err := e.RunsBetween(ctx, max(1, instants[0]-reaches[0]+1), instants[len(instants)-1]+reach-1)
	if err != nil {
		return nil, err
	}
	runs = slices.DeleteFunc(runs, func(r wire.RunSummary) bool {
		_, known := slices.BinarySearch(instants, r.TriggerTime)
		ofSchedule := monitor.OnSchedule(r) || r.Kind() == wire.KindRerun
		return known || !ofSchedule || r.Outcome == protocol.Skipped || e.HasInstant(ledger.Tasks[0], r.TriggerTime)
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
func sparserRuns(ctx context.Context, e monitor.Record, instants []int64, state wire.TaskState, now int64) (map[int64]string, error) {
	former, first, last := map[int64]string{}, instants[0], instants[len(instants)-1]
	periods, err := e.PeriodsBetween(ctx, state, first, last)
	if err != nil {
		return former, err
	}
	instants = slices.DeleteFunc(slices.Clone(instants), func(instant int64) bool {
		return monitor.PeriodAt(periods, instant).State != wire.SpanOn || planner.Expects(state, e.Zone(), instant)
	})
	if len(instants) == 0 {
		return former, nil
	}
	runs, err := e.ScheduledAround(ctx, first, last, min(monitor.PeriodAt(periods, last).Until, now))
	for _, instant := range instants {
		period := monitor.PeriodAt(periods, instant)
		next, _ := slices.BinarySearchFunc(runs, instant, byTriggerTime)
		for _, r := range runs[max(0, next-1):min(next+1, len(runs))] {
			if r.Outcome != protocol.Skipped && period.From < r.TriggerTime && r.TriggerTime <= period.Until {
				former[instant] = r.BatchID
			}
		}
	}
	return former, err
}

func byTriggerTime(r wire.RunSummary, at int64) int { return cmp.Compare(r.TriggerTime, at) }
