package conformance

import (
	"time"

	"github.com/nacron/nacron/internal/wire"
)

// syncWriteLimit is how long an executor tries a sync's writes.
const syncWriteLimit = time.Second

func (c *trial) syncAll(body object) reply {
	began := time.Now()
	r := c.post(wire.SyncPath, body)
	c.late = c.late || (body["tasks"] != nil && r.err == nil && time.Since(began) >= syncWriteLimit)
	return r
}

// sync sends one task's fields, and narrows the reply to that task.
func (c *trial) sync(task string, fields object) reply {
	r := c.syncAll(object{"tasks": list{trigger{"taskId": task}.with(fields)}}).is(object{"tasks": list{object{"taskId": task}}})
	r.value, r.path = r.value.(object)["tasks"].(list)[0], "tasks[0]"
	return r
}

// state is for a reply of [trial.sync].
func (r reply) state() wire.TaskState { return read[wire.SyncAnswer](r).Tasks[0] }

// position is at the revision in a reply of [trial.sync].
func (r reply) position() object { return object{"revision": r.state().Revision} }

func (c *trial) readRun(t trigger) reply { return c.sync(t.task(), object{"runs": list{t.time()}}) }

// ended is a task's state in which the one run that was read has an outcome.
func ended(outcome, reason string) object {
	return object{"runs": list{object{"outcome": outcome, "reason": reason}}}
}

// now is by the ledger's clock.
func (c *trial) now() int64 {
	return read[wire.SyncAnswer](c.syncAll(object{"tasks": list{}}).is(object{"now": present})).Now
}

// recently is by the ledger's clock, and no earlier than since.
func recently(since int64) condition { return between(since, since+timeLimit.Milliseconds()) }

// period takes its instants as the trial's seconds.
func (c *trial) period(schedule string, since, confirmed int) object {
	return object{"schedule": schedule, "since": c.at(since), "confirmedAt": c.at(confirmed)}
}

func (c *trial) report(task, definition string, periods ...any) reply {
	return c.sync(task, object{"report": object{"source": c.source, "definition": definition, "periods": periods}})
}

// scheduled returns a new task with the schedule "a" since second 0, confirmed at 10, and a position at its revision.
func (c *trial) scheduled() (task string, position object) {
	task = c.task()
	return task, c.report(task, "one", c.period("a", 0, 10)).is(object{"revision": present}).position()
}

func (c *trial) history(query object) reply { return c.post(wire.HistoryPath, query) }

// detail demands what the history says of a run.
func (c *trial) detail(batchID string, want object) {
	c.history(object{"run": batchID}).is(object{"run": want})
}
