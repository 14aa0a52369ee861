package operator

import (
	"context"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/monitor"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// StopBackfill implements [api.Service]. It takes the latest first, so that cancelling one does not let the next start.
func (o *Operator) StopBackfill(ctx context.Context, s api.Stop) (api.Stopped, error) {
	e, err := o.requestable(s.TaskID)
	if err != nil {
		return api.Stopped{}, err
	}
	if s.From <= 0 || s.To < s.From {
		return api.Stopped{}, api.Errorf(api.Invalid, "a backfill needs a from, and a to that is not before it")
	}
	ctx = context.WithoutCancel(ctx) // or the earliest would go on without their successors
	if s.Workflow {
		return o.stopWorkflow(ctx, s)
	}
	return o.stop(ctx, e, s)
}

func (o *Operator) stop(ctx context.Context, e monitor.Record, s api.Stop) (api.Stopped, error) {
	result := api.Stopped{Runs: []api.Cancelled{}}
	var notes []wire.Note
	defer func() { o.Notes.record(ctx, e.ExecutorService, notes...) }()
	q := wire.RunsQuery{TaskID: e.ID, From: s.From, To: s.To, Limit: wire.MaxHistoryRuns}
	for read := 0; ; {
		answer, err := e.History(ctx, wire.History{Runs: &q})
		if err != nil {
			return result, monitor.Refuse(err)
		}
		for _, r := range answer.Runs {
			if read++; r.Outcome != "" || !r.Kind().MakesUp() || (s.Seen != 0 && r.DueAt > s.Seen) {
				continue
			}
			if len(result.Runs) == api.MaxBackfill {
				result.Next = r.TriggerTime
				return result, nil
			}
			id, _ := protocol.ParseBatchID(r.BatchID) // the ledger stores no other
			cancelled, err := o.cancel(ctx, e, id, wire.RunDetail{RunSummary: r})
			if err != nil {
				return result, err
			}
			if result.Runs = append(result.Runs, cancelled); !cancelled.Already {
				notes = append(notes, cancelNote(id))
			}
		}
		if q.Before = answer.Next; q.Before == "" {
			return result, nil
		}
		if id, _ := protocol.ParseBatchID(q.Before); read >= monitor.MaxRunsRead && id.TriggerTime < s.To {
			result.Next = max(id.TriggerTime, s.From)
			return result, nil
		}
	}
}
