package conformance

import (
	"slices"
	"time"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	cleanupLimit = time.Minute
	// cleanupTasks at a time keep a sync within its limit of runs, and its writes within their second.
	cleanupTasks = 25
)

var cleanupRules = []rule{
	{"cleanup.idle", "the check's tasks end up off and settled, with nothing unfinished, pending or in trouble", last, func(c *trial) {
		for tasks := range slices.Chunk(slices.Clone(c.tasks), cleanupTasks) {
			c.ledger.switchOff(tasks)
			c.ledger.finishRuns(tasks)
		}
		c.ledger.endMarks()
	}},
}

// syncEach sends the fields that each task's state calls for, until it calls for none. A write may be dropped, and
// pending entries come 32 at a time.
func (l *ledger) syncEach(tasks []string, goal string, next func(state wire.TaskState, now int64) object) {
	fields := map[string]object{}
	for round := 1; ; round++ {
		var asked, want list
		for _, task := range tasks {
			asked = append(asked, trigger{"taskId": task, "pending": true}.with(fields[task]))
			want = append(want, object{"taskId": task})
		}
		r := l.syncAll(object{"tasks": asked}).is(object{"tasks": want})
		answer := read[wire.SyncAnswer](r)
		clear(fields)
		for _, state := range answer.Tasks {
			if more := next(state, answer.Now); more != nil {
				fields[state.TaskID] = more
			}
		}
		if len(fields) == 0 {
			return
		}
		if round == 8 {
			r.fail(goal, "")
		}
	}
}

// switchOff also reports the tasks that have only requests, which could not be cancelled otherwise.
func (l *ledger) switchOff(tasks []string) {
	l.syncEach(tasks, "each task is off and settled", func(state wire.TaskState, now int64) object {
		switch n := len(state.Periods); {
		case (n > 0 && state.Periods[n-1].Schedule != "") || (state.Revision == 0 && len(state.Pending) > 0):
			return object{"report": object{"source": l.source, "definition": "off",
				"periods": list{object{"schedule": "", "since": now, "confirmedAt": now}}}}
		case n > 1:
			return object{"position": object{"revision": state.Revision, "settled": now}}
		}
		return nil
	})
}

func (l *ledger) finishRuns(tasks []string) {
	recent := l.history(object{"recent": object{"taskIds": tasks, "count": wire.MaxRecentRuns}}).ok()
	for task, runs := range read[wire.HistoryAnswer](recent).Recent {
		for _, run := range runs {
			if id, err := protocol.ParseBatchID(run.BatchID); err == nil && id.TaskID == task && slices.Contains(tasks, task) && run.Outcome == "" {
				l.cancel(run.BatchID).is(object{"outcome": present})
			}
		}
	}
	l.syncEach(tasks, "no task has a pending entry", func(state wire.TaskState, _ int64) object {
		var done list
		for _, p := range state.Pending {
			if p.Run == nil || p.Run.Outcome == "" {
				l.cancel(protocol.BatchID{TaskID: state.TaskID, TriggerTime: p.TriggerTime, Part: p.Part}.String()).is(object{"outcome": present})
			}
			done = append(done, p.PendingKey)
		}
		if done == nil {
			return nil
		}
		return object{"done": done}
	})
}

// endMarks gives each task that is in trouble a run that succeeds.
func (l *ledger) endMarks() {
	now := l.now()
	var open list
	for _, entry := range read[wire.SyncAnswer](l.marks(now).ok()).Marks {
		if slices.Contains(l.tasks, entry.TaskID) {
			l.fire(newTrigger(writeHandler, entry.TaskID, now).part("#cleanup")).is(success)
			open = append(open, object{"taskId": entry.TaskID})
		}
	}
	l.until(func() reply { return l.marks(l.now()) }, object{"trouble": without(open...)})
}
