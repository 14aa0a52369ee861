package conformance

import "github.com/nacron/nacron/pkg/protocol"

func cancelled(status string) object {
	return object{"status": status, "outcome": "cancelled", "reason": "requested"}
}

// cancelsLive demands that a run which is cancelled while its handler sleeps commits nothing.
func (c *trial) cancelsLive(t trigger) {
	f := c.startRunning(t)
	c.cancel(t.id()).is(cancelled("success"))
	f.release().answer().is(cancelled("failure"))
	f.outlast()
	c.rows(t, 0)
	c.fire(t).is(cancelled("duplicated"))
}

var cancelRules = []rule{
	{"cancel.transaction", "a handler that is cancelled, and goes on, cannot commit", alone, func(c *trial) {
		c.cancelsLive(c.write(c.task(), 1).retried(1).params(c.sleeping()))
	}},
	{"cancel.step", "nor can it commit a step", together, func(c *trial) {
		c.cancelsLive(c.steps(c.task(), 1).retried(1).params(c.lateStep()))
	}},
	{"cancel.ended", "a run that waits for a retry is cancelled, and one with an outcome keeps it", together, func(c *trial) {
		task := c.task()
		waiting, done := c.stall(c.write(task, 1)), c.write(task, 2)
		c.cancel(waiting.id()).is(cancelled("success"))
		c.cancel(waiting.id()).is(cancelled("duplicated"))
		c.fire(done).is(success)
		c.cancel(done.id()).is(object{"status": "duplicated", "outcome": "succeeded"})
	}},
	{"cancel.unstarted", "a run that is due never starts; one that is not, or of an unknown task, is unknown_run", together, func(c *trial) {
		task, _ := c.scheduled()
		t := c.write(task, 1)
		c.cancel(t.shard(1, 2).id()).refused(protocol.CodeUnknownRun)
		c.cancel(t.id()).is(cancelled("success"))
		c.fire(t).is(cancelled("duplicated"))
		c.rows(t, 0)
		c.cancel(newTrigger(writeHandler, task, c.ledger.now()+longMs).id()).refused(protocol.CodeUnknownRun)
		c.cancel(c.write(c.task(), 1).id()).refused(protocol.CodeUnknownRun)
	}},
	{"cancel.shards", "an ID with a shard cancels that one, and one without cancels those that are left", together, func(c *trial) {
		t := c.write(c.task(), 1)
		c.fire(t.shard(0, 4)).is(success)
		c.cancel(t.shard(1, 4).id()).is(cancelled("success"))
		c.cancel(t.shard(4, 5).id()).refused(protocol.CodeUnknownRun)
		c.fire(t.shard(1, 4)).is(cancelled("duplicated"))
		c.fire(t.shard(2, 4)).is(success)
		c.cancel(t.id()).is(cancelled("success"))
		c.fire(t.shard(3, 4)).is(cancelled("duplicated"))
		c.fire(t.shard(0, 4)).is(object{"status": "duplicated", "outcome": "succeeded"})
		c.ledger.readRun(t).is(ended("cancelled", "requested"))
	}},
}
