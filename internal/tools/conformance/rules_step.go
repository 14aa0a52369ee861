package conformance

import "time"

var stepRules = []rule{
	{"step.once", "a step commits once for its key, and one that fails is rolled back", together, func(c *trial) {
		t, keys := c.steps(c.task(), 1).retried(1), list{"e", "E", "é", "e", "订单", "last"}
		c.fire(t.params(object{"steps": keys, "failStep": "订单"})).is(object{"status": "failure", "reason": "error"})
		c.rows(t, 3)
		c.fire(t.params(object{"steps": keys})).is(object{"status": "success", "attempt": 2})
		c.rows(t, 5)
		c.ledger.detail(t.id(), object{"shards": list{object{"steps": 5}}})
	}},
	{"step.scope", "each run and each shard has its own steps, which stay if it fails", together, func(c *trial) {
		task := c.task()
		plain, sharded := c.steps(task, 1), c.steps(task, 2)
		for _, t := range []trigger{plain, plain.part("#again"), sharded.shard(0, 2), sharded.shard(1, 2)} {
			c.fire(t.params(object{"steps": list{"a"}, "failures": always})).is(object{"status": "failure", "outcome": "failed"})
			c.rows(t, 1)
		}
	}},
	{"step.timeout", "no step commits after its attempt has timed out", together, func(c *trial) {
		t := c.steps(c.task(), 1).with(object{"timeoutMs": 200, "retryCount": 1}).params(c.lateStep())
		c.fire(t).is(object{"status": "failure", "outcome": absent, "reason": "timeout"})
		c.sleep(c.hold + 300*time.Millisecond)
		c.rows(t, 0)
	}},
}
