package metrics

import (
	"math"
	"time"

	"github.com/nacron/nacron/pkg/protocol"
	"github.com/nacron/nacron/pkg/task"
)

// maxWalk is how many instants of a skipped stretch are counted one by one.
const maxWalk = 500

// synced takes in a sync that was under way for took.
func (m *Meter) synced(s *protocol.Sync, answer *protocol.SyncAnswer, took time.Duration) {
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
		if recorded(ask, state, answer.Now-took.Milliseconds()-1) {
			e := m.find(ask.TaskID)
			e.service.skipped(ask.Skip.Reason, m.instants(e.task, ask.Skip))
		}
	}
}

// saw is how a standby, too, learns of a success.
func (e entry) saw(run *protocol.RunState) {
	if run == nil || run.Outcome != protocol.Succeeded {
		return
	}
	if e.service.success.note(run.FinishedAt); e.success != nil {
		e.success.note(run.FinishedAt)
	}
}

// recorded reports whether it was this sync that had a stretch skipped. The others of a task's dispatchers ask for the
// same, and only the first is heard. A skip sets the revision to the ledger's clock, which tells whether it was made
// after this sync was sent.
func recorded(ask *protocol.TaskSync, state *protocol.TaskState, sentAt int64) bool {
	return ask.Skip != nil && ask.Position != nil && state.Revision != ask.Position.Revision && state.Revision >= sentAt &&
		state.Reached >= ask.Skip.Through
}

// instants counts the runs in a stretch. Past maxWalk it takes the rest to be as far apart as those. A stretch whose
// schedule is no longer known counts as one.
func (m *Meter) instants(t *task.Task, s *protocol.Skip) int64 {
	if t == nil || s.Reason == protocol.ReasonRescheduled || s.Through <= s.From {
		return 1
	}
	schedule, err := t.Schedule(m.zone)
	if err != nil {
		return 1
	}
	at := time.UnixMilli(s.From)
	for n := int64(1); n <= maxWalk; n++ {
		if at = schedule.Next(at); at.IsZero() || at.UnixMilli() > s.Through {
			return n
		}
	}
	return 1 + int64(math.Round(maxWalk*float64(s.Through-s.From)/float64(at.UnixMilli()-s.From)))
}
