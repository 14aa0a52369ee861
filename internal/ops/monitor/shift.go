package monitor

import (
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
)

// Under calendarShift a run is due before or after its instant. So an instant is never compared with the clock, except
// through these.

func (e *Entry) dueAt(instant int64) int64 {
	if instant <= 0 || instant == never {
		return instant
	}
	return task.Due(e.Task(), e.Zone(), instant)
}

// DueThrough is [task.DueThrough] in the task's zone.
func (e *Entry) DueThrough(now int64) int64 { return task.DueThrough(e.Task(), e.Zone(), now) }

// latestDue returns the last instant that is due at a time, or 0.
func (e *Entry) latestDue(now int64) int64 { return e.latest(e.DueThrough(now)) }

// shift corrects when scheduled runs were due, since a ledger gives their instants for that.
func (e *Entry) shift(runs []wire.RunSummary) []wire.RunSummary {
	for i := range runs {
		if e.CalendarShift != 0 && OnSchedule(runs[i]) {
			runs[i].DueAt = e.dueAt(runs[i].TriggerTime)
		}
	}
	return runs
}

func (e *Entry) shiftAnswer(answer *wire.HistoryAnswer) {
	e.shift(answer.Runs)
	e.shift(answer.Recent[e.ID])
	run := answer.Run
	if run == nil || e.CalendarShift == 0 || !OnSchedule(run.RunSummary) {
		return
	}
	run.DueAt = e.dueAt(run.TriggerTime)
	for _, shard := range run.Shards {
		if len(shard.Attempts) > 0 && shard.Attempts[0].Number == 1 {
			shard.Attempts[0].DueAt = run.DueAt
		}
	}
}
