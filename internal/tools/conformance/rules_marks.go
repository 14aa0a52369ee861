package conformance

import "github.com/nacron/nacron/internal/wire"

var markRules = []rule{
	{"trouble.failed", "a run that fails for good marks its task once, however many shards fail", together, func(c *trial) {
		task, began := c.task(), c.ledger.now()
		t := c.write(task, 1).retried(1).failing()
		c.fire(t).is(failure)
		c.ledger.marksOf(task, began).meaning("a retry is left").is(object{"failed": absent})
		c.fire(t).is(failure)
		c.ledger.marked(task, began+longMs, "failed", object{"count": 1, "at": recently(began), "batchId": t.id(), "reason": "error",
			"error": containing(plannedFailure), "over": false})
		t = c.write(task, 2).failing()
		c.fire(t.shard(0, 2)).is(failure)
		c.fire(t.shard(1, 2)).is(failure)
		c.ledger.marksOf(task, began).is(object{"failed": object{"count": 2, "batchId": t.id(), "over": false}, "slow": absent})
	}},
	{"trouble.over", "a later success ends it, and it is then reported only since before that", together, func(c *trial) {
		task, began := c.task(), c.ledger.now()
		c.fire(c.write(task, 1).failing()).is(failure)
		c.ledger.marked(task, began, "failed", object{"count": 1, "over": false})
		c.fire(c.write(task, 2)).is(success)
		c.ledger.marked(task, began, "failed", object{"count": 1, "over": true})
		c.until(func() reply { return c.ledger.marksOf(task, c.ledger.now()) }, object{"taskId": absent})
	}},
	{"trouble.slow", "an attempt is marked slow while it runs, and goes on; only a run in time ends that", together, func(c *trial) {
		task, began := c.task(), c.ledger.now()
		t := c.steps(task, 1).with(object{"warnAfterMs": 50})
		f := c.startRunning(t.params(c.sleeping()))
		c.ledger.marked(task, began, "slow", object{"count": 1, "at": recently(began), "batchId": t.id(), "over": false})
		f.release().answer().is(success)
		c.ledger.marksOf(task, began).is(object{"slow": object{"count": 1, "over": false}, "failed": absent})
		c.fire(c.steps(task, 2).with(object{"warnAfterMs": longMs})).is(success)
		c.ledger.marked(task, began, "slow", object{"count": 1, "over": true})
	}},
	{"trouble.order", "the newest trouble comes first", together, func(c *trial) {
		older, newer, began := c.task(), c.task(), c.ledger.now()
		for _, task := range []string{older, newer} {
			c.fire(c.write(task, 1).failing()).is(failure)
			c.ledger.marked(task, began, "failed", object{"count": 1})
		}
		r := c.ledger.marks(began).ok()
		for _, entry := range read[wire.SyncAnswer](r).Marks {
			if entry.TaskID == newer {
				return
			} else if entry.TaskID == older {
				break
			}
		}
		r.fail("trouble has "+newer+" before "+older, "")
	}},
}
