package conformance

func (t trigger) overlap(policy string) trigger { return t.with(object{"overlap": policy}) }

// lateStep is the params of a handler that sleeps for the trial's hold, and then tries a step.
func (c *trial) lateStep() object {
	return object{"delayMs": c.hold.Milliseconds(), "steps": list{"late"}}
}

var overlapRules = []rule{
	{"overlap.queue", "by default a run waits until the one before it has an outcome", together, func(c *trial) {
		task := c.task()
		f, next := c.startRunning(c.steps(task, 1).params(c.sleeping())), c.write(task, 2)
		c.fire(next).is(queued)
		f.release().answer().is(success)
		c.fire(next).is(object{"status": "success", "attempt": 1})

		waiting := c.stall(c.write(task, 3))
		c.fire(c.write(task, 4).overlap("queue")).meaning("the run before it waits for a retry").is(queued)
		c.fire(waiting.part("#manual")).is(queued)
	}},
	{"overlap.skip", "skip records the later run as skipped, for good", together, func(c *trial) {
		task := c.task()
		holder, t := c.stall(c.write(task, 1)), c.write(task, 2).overlap("skip")
		c.fire(t).is(object{"status": "skipped", "outcome": "skipped", "reason": "overlap", "repeated": false})
		c.cancel(holder.id()).is(success)
		c.fire(t).is(object{"status": "skipped", "outcome": "skipped", "reason": "overlap", "repeated": true})
		c.rows(t, 0)
		c.fire(c.write(task, 3).overlap("skip")).is(success)
	}},
	{"overlap.replace", "replace cancels the run before, which then commits nothing", together, func(c *trial) {
		task := c.task()
		old := c.steps(task, 1).params(c.lateStep())
		f := c.startRunning(old)
		next := c.write(task, 2).overlap("replace")
		c.fire(next) // it is queued for as long as the old handler is at work
		f.release().answer().is(object{"status": "failure", "outcome": "cancelled", "reason": "replaced"})
		f.outlast()
		c.until(func() reply { return c.fire(next) }, object{"outcome": "succeeded"})
		c.rows(old, 0)
		c.ledger.readRun(old).is(ended("cancelled", "replaced"))
	}},
	{"overlap.allow", "allow runs both", together, func(c *trial) {
		task := c.task()
		f := c.startRunning(c.steps(task, 1).overlap("allow").params(c.sleeping()))
		c.fire(c.write(task, 2).overlap("allow")).is(success)
		f.release().answer().is(success)
	}},
	{"overlap.rerun", "a run is not skipped for a rerun, and does not replace it", together, func(c *trial) {
		task := c.task()
		holder := c.stall(c.write(task, 1).part("#rerun-1"))
		c.fire(c.write(task, 2).overlap("skip")).is(queued)
		c.fire(c.write(task, 2).overlap("replace")).is(queued)
		c.cancel(holder.id()).is(success)
		c.fire(c.write(task, 2).overlap("skip")).is(success)
	}},
	{"overlap.earlier", "a scheduled run is not skipped for a later one, and does not replace it", together, func(c *trial) {
		task := c.task()
		holder := c.stall(c.write(task, 2))
		c.fire(c.write(task, 1).overlap("skip")).is(queued)
		c.fire(c.write(task, 1).overlap("replace")).is(queued)
		c.ledger.readRun(holder).is(ended("", ""))
	}},
}
