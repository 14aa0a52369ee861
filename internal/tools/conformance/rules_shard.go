package conformance

import "github.com/nacron/nacron/pkg/protocol"

var shardRules = []rule{
	{"shard.outcome", "a run has an outcome once each shard has, and holds its task until then", together, func(c *trial) {
		task := c.task()
		t := c.write(task, 1)
		c.fire(t.shard(2, 3)).is(success)
		c.fire(t.shard(0, 3).failing()).is(object{"status": "failure", "outcome": "failed"})
		c.ledger.readRun(t).is(object{"runs": list{object{"outcome": absent, "shardTotal": 3,
			"shards": list{object{"index": 0, "outcome": "failed"}, object{"index": 2, "outcome": "succeeded"}}}}})
		c.fire(c.write(task, 2)).is(queued)
		c.fire(t.shard(1, 3)).is(success)
		c.ledger.readRun(t).is(ended("failed", "error"))
		c.fire(c.write(task, 2)).is(success)
	}},
	{"shard.total", "the first attempt fixes the total, and shard_total comes before duplicated", together, func(c *trial) {
		task := c.task()
		sharded, plain := c.write(task, 2), c.write(task, 1)
		c.fire(plain).is(success)
		c.fire(plain.shard(0, 1)).meaning("an unsharded run is shard 0 of 1").is(duplicated)
		c.fire(plain.shard(1, 2)).refused(protocol.CodeShardTotal)
		c.fire(sharded.shard(0, 2)).is(success)
		for _, t := range []trigger{sharded, sharded.shard(0, 3), sharded.shard(2, 3)} {
			c.fire(t).refused(protocol.CodeShardTotal)
		}
		c.fire(sharded.shard(1, 2)).is(success)
		c.ledger.readRun(sharded).is(ended("succeeded", ""))
	}},
	{"shard.parallel", "shards run side by side, up to maxParallel", together, func(c *trial) {
		t := c.steps(c.task(), 1)
		one := t.with(object{"maxParallel": 1})
		f := c.startRunning(one.shard(0, 3).params(c.sleeping()))
		c.fire(one.shard(1, 3)).is(queued)
		c.fire(t.with(object{"maxParallel": 2}).shard(2, 3)).is(success)
		f.release().answer().is(success)
		c.fire(one.shard(1, 3)).is(success)
	}},
}
