package conformance

import "time"

var started = object{"status": "running", "outcome": absent}

// broadcasts returns a new task's broadcasts, by their milliseconds after now on the executor's own clock.
func (c *trial) broadcasts() func(ms int64) trigger {
	task, now := c.task(), c.check().AnsweredAt
	return func(ms int64) trigger { return newTrigger(writeHandler, task, now+ms).with(object{"broadcast": true}) }
}

// commits waits for a broadcast's one row.
func (c *trial) commits(t trigger) {
	c.until(func() reply { return c.count(t, 1).meaning("the copy has committed one row") }, success)
}

var broadcastRules = []rule{
	{"broadcast.once", "a new instant is started and leaves no record; that or an earlier one is duplicated", together, func(c *trial) {
		at := c.broadcasts()
		c.fire(at(1)).is(started)
		c.commits(at(1))
		c.fire(at(1)).is(duplicated)
		c.fire(at(0)).is(duplicated)
		c.ledger.history(object{"run": at(1).id()}).is(object{"run": absent})
		c.rows(at(1), 1)
	}},
	{"broadcast.time", "an instant from before the executor started is skipped, and one ahead is early", together, func(c *trial) {
		at := c.broadcasts()
		c.fire(at(-(10 * 365 * 24 * time.Hour).Milliseconds())).is(object{"status": "skipped"})
		c.fire(at(longMs)).is(object{"status": "busy", "reason": "early"})
		c.fire(at(0)).meaning("the early one was not taken").is(started)
	}},
	{"broadcast.retries", "the instance makes the retries itself, and rolls each failure back", together, func(c *trial) {
		t := c.broadcasts()(0).retried(2).params(object{"failures": 2})
		c.fire(t).is(started)
		c.commits(t)
	}},
	{"broadcast.overlap", "while a copy waits for a retry, the next instant goes by overlap", together, func(c *trial) {
		at := c.broadcasts()
		c.fire(at(0).failing().with(object{"retryCount": 1, "retryDelayMs": 60_000})).is(started)
		c.fire(at(1)).is(queued)
		c.fire(at(1).overlap("skip")).is(object{"status": "skipped", "reason": "overlap"})
		c.fire(at(1).overlap("allow")).is(duplicated)
		c.fire(at(2).overlap("allow")).is(started)
		c.commits(at(2))
		c.fire(at(3).overlap("replace")).is(started)
		c.commits(at(3))
		c.until(func() reply { return c.fire(at(4)).meaning("the first copy was replaced") }, started)
	}},
}
