package operator

import (
	"context"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/monitor"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// FollowAgain has the planner see to the steps downstream of a run once more.
type FollowAgain func(ctx context.Context, run protocol.BatchID, finishedAt int64)

// lookForSteps does for the steps that followed a request, or were resumed, what is done for children. Any task of the
// workflow in another ledger may have owed them.
func (l *LostChildren) lookForSteps(ctx context.Context, service string, loss planner.Loss, start func(func())) {
	graph, hit := l.of.Graph(), map[string]bool{}
	for _, id := range graph.Order() {
		if t := graph.Task(id); t.ExecutorService == service && len(t.After) > 0 {
			hit[graph.Key(id)] = true
		}
	}
	var origins []monitor.Record
	for _, id := range graph.Order() {
		if hit[graph.Key(id)] && len(graph.Downstream(id)) > 0 && graph.Task(id).ExecutorService != service {
			origins = append(origins, l.monitor.RecordOf(l.of.Find(id)))
		}
	}
	if len(origins) > 0 {
		start(func() { l.restoreSteps(ctx, origins, loss) })
	}
}

func (l *LostChildren) restoreSteps(ctx context.Context, origins []monitor.Record, loss planner.Loss) {
	ctx, cancel := context.WithTimeout(ctx, monitor.LossMattersFor)
	defer cancel()
	for {
		origins = slices.DeleteFunc(origins, func(origin monitor.Record) bool {
			runs, err := endedBetween(ctx, origin, wire.RunsQuery{}, loss.From-handOverMs, loss.Until)
			if err != nil {
				l.log.Warn("could not yet give a ledger that went back its steps again", "taskId", origin.ID, "error", err)
				return false
			}
			for _, run := range slices.Backward(runs) {
				if id, err := protocol.ParseBatchID(run.BatchID); err == nil && run.Attempts > 0 && run.Outcome != "" {
					l.followAgain(ctx, id, run.FinishedAt)
				}
			}
			return true
		})
		if len(origins) == 0 || ctx.Err() != nil {
			return
		}
		idle.For(ctx, 10*time.Second)
	}
}
