package metrics

import (
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// maxWalk is how many instants of a skipped stretch are counted one by one.
const maxWalk = 500

func (m *Meter) synced(s *wire.Sync, answer *wire.SyncAnswer) {
	r := m.roster.Load()
	for i := range s.Tasks {
		ask, state := &s.Tasks[i], &answer.Tasks[i]
		if e, listed := r.tasks[ask.TaskID]; listed {
			for i := range state.Runs {
				e.saw(&state.Runs[i])
			}
			for _, pending := range state.Pending {
				e.saw(pending.Run)
			}
		}
		for _, d := range state.Decided {
			switch e := m.find(ask.TaskID); d.Outcome {
			case protocol.Skipped:
				if !notNeeded(ask, d) {
					e.service.skipped(d.Reason, m.instants(e.task, d))
				}
			case protocol.Cancelled:
				e.service.runs[d.Outcome].Inc()
			}
		}
	}
}

// notNeeded says that a skip is of a step which is for a failure, when there was none.
func notNeeded(ask *wire.TaskSync, d wire.Decision) bool {
	var cause wire.Cause
	if ask.Skip != nil && ask.Skip.From == d.From {
		cause = ask.Skip.Cause
	}
	for _, w := range ask.Withdraw {
		if w.TriggerTime == d.From {
			cause = w.Cause
		}
	}
	return health.StateOf(wire.RunSummary{Outcome: d.Outcome, Reason: d.Reason, Error: string(cause)}) == api.StepNotNeeded
}

// saw is how a standby, too, learns of a success.
func (e entry) saw(run *wire.RunState) {
	if run == nil || run.Outcome != protocol.Succeeded {
		return
	}
	if e.service.success.note(run.FinishedAt); e.success != nil {
		e.success.note(run.FinishedAt)
	}
}

// instants counts the runs in a stretch, as a chart does.
func (m *Meter) instants(t *task.Def, d wire.Decision) int64 {
	s := wire.Stretch{From: d.From, Through: d.Through, Reason: d.Reason}
	return 1 + health.FurtherSkipped(t, m.zone, s, health.Span{Through: d.Through}, maxWalk)
}
