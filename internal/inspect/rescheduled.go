package inspect

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/api"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// formerRuns finds the instants whose work a former schedule may have done: when a daily task moves from 02:00 to
// 03:00, no past 03:00 has a record. It maps each instant to a run, at a time that the present schedule lacks, which is
// nearer to it than the schedule's next instant is.
func (in *Inspector) formerRuns(ctx context.Context, e *entry, instants []int64, ledger wire.SyncAnswer) (map[int64]string, error) {
	if len(instants) == 0 || !hasTimetable(e) {
		return nil, nil
	}
	reach := ledger.Now - ledger.PrunedBefore // of a schedule's only instant
	reaches := make([]int64, len(instants))
	following := append(slices.Clone(instants[1:]), api.Instants(e.Task, in.zoneOf(e), instants[len(instants)-1], 1)...)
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
		ofSchedule := !strings.Contains(r.BatchID, "#") || strings.Contains(r.BatchID, wire.RerunPart)
		return known || !ofSchedule || r.Outcome == protocol.Skipped || in.hasInstant(e, ledger.Tasks[0], r.TriggerTime)
	})
	slices.Reverse(runs)
	former := map[int64]string{}
	for i, instant := range instants {
		j, _ := slices.BinarySearchFunc(runs, instant-reaches[i]+1, func(r wire.RunSummary, at int64) int { return cmp.Compare(r.TriggerTime, at) })
		if j < len(runs) && runs[j].TriggerTime < instant+reaches[i] {
			former[instant] = runs[j].BatchID
		}
	}
	return former, nil
}

func hasTimetable(e *entry) bool { return e.Scheduled() && e.FixedDelay == 0 }
