package conformance

import (
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// retryOf returns the request for a retry of a run, given without a shard, and the retry's trigger.
func retryOf(t trigger) (request object, retry trigger) {
	part := wire.RetryPart(t.id())
	return object{"part": part, "triggerTime": t.time(), "retries": t.id()},
		newTrigger(t["executorMethod"].(string), t.task(), t.time()).part(part)
}

// halfFailed returns a run whose shard 0 of 2 has succeeded, and whose shard 1 has failed after the step "a".
func (c *trial) halfFailed(task string) trigger {
	t := c.steps(task, 1)
	c.fire(t.shard(0, 2).params(object{"echo": "kept"})).is(success)
	c.fire(t.shard(1, 2).params(object{"steps": list{"a"}, "failures": always})).is(object{"outcome": "failed"})
	return t
}

var retryRules = []rule{
	{"retry.carried", "a retry carries the shards that succeeded, and keeps the run's total", together, func(c *trial) {
		task, began := c.task(), c.ledger.now()
		request, retry := retryOf(c.halfFailed(task))
		c.ledger.store(task, request).is(object{"stored": object{request["part"].(string): retry.time()}, "decided": absent, "pending": list{object{
			"request": trigger(request).with(object{"shardTotal": 2, "since": recently(began)}),
			"run":     object{"outcome": absent, "startedAt": absent, "shards": list{object{"index": 0, "outcome": "succeeded"}}}}}})
		c.fire(retry.shard(0, 2)).is(object{"status": "duplicated", "outcome": "succeeded", "reason": "carried", "attempt": 0})
		c.fire(retry.shard(1, 3)).refused(protocol.CodeShardTotal)
		c.fire(retry.shard(1, 2)).is(object{"status": "success", "attempt": 1})
		c.ledger.detail(retry.id(), object{"outcome": "succeeded", "reason": absent,
			"shards": list{object{"reason": "carried", "result": object{"echo": "kept"}}, object{"outcome": "succeeded"}}})
	}},
	{"retry.steps", "a retry passes over the steps of every run before it", together, func(c *trial) {
		task := c.task()
		request, second := retryOf(c.halfFailed(task))
		c.ledger.store(task, request)
		c.fire(second.shard(1, 2).params(object{"steps": list{"a", "b"}, "failures": always})).is(object{"outcome": "failed"})
		c.rows(second.shard(1, 2), 1)
		request, third := retryOf(second)
		c.ledger.store(task, request)
		c.fire(third.shard(1, 2).params(object{"steps": list{"a", "b", "c"}})).is(success)
		c.rows(third.shard(1, 2), 1)
	}},
	{"retry.refused", "only a failed or cancelled run of the same task is retried, under its one part", together, func(c *trial) {
		task := c.task()
		succeeded, foreign := c.write(task, 1), c.write(c.task(), 2)
		c.fire(succeeded).is(success)
		c.fire(foreign.failing()).is(failure)
		c.fire(c.write(task, 2).failing()).is(failure)
		for _, t := range []trigger{succeeded, foreign, c.stall(c.write(task, 3)), c.write(task, 4)} {
			request, _ := retryOf(t)
			c.ledger.store(task, request).is(object{"refused": object{request["part"].(string): present}, "stored": absent, "pending": absent})
		}
		request, _ := retryOf(c.write(task, 2))
		for _, fields := range []object{{"part": "#other"}, {"triggerTime": c.at(9)}, {"retries": ""}} {
			c.malformed(wire.SyncPath, object{"tasks": list{object{"taskId": task, "requests": list{trigger(request).with(fields)}}}})
		}
	}},
	{"retry.stray", "a trigger or a cancel for a retry that is not stored is unknown_run", together, func(c *trial) {
		task, _ := c.scheduled()
		_, retry := retryOf(c.halfFailed(task))
		c.fire(retry.shard(0, 2)).refused(protocol.CodeUnknownRun)
		c.cancel(retry.id()).refused(protocol.CodeUnknownRun)
	}},
	{"retry.unstarted", "the retry of a run that was cancelled before it started takes any total", together, func(c *trial) {
		task, _ := c.scheduled()
		t := c.write(task, 1)
		c.cancel(t.id()).is(success)
		request, retry := retryOf(t)
		c.ledger.store(task, request).is(object{"pending": list{object{"request": object{"retries": t.id(), "shardTotal": absent}}}})
		c.fire(retry.shard(2, 3)).is(success)
	}},
	{"retry.unskipped", "a retry is cancelled where another run would be skipped", together, func(c *trial) {
		task, position := c.scheduled()
		request, second := retryOf(c.halfFailed(task))
		c.ledger.store(task, request)
		c.ledger.withdraw(task, position, c.key(request["part"].(string), 1), "catch_up").
			is(pendingRun(object{"outcome": "cancelled", "reason": "catch_up"}))
		request, third := retryOf(second)
		c.ledger.store(task, request)
		c.stall(c.write(task, 2))
		c.fire(third.shard(1, 2).overlap("skip")).is(object{"status": "skipped", "outcome": "cancelled", "reason": "overlap"})
		c.fire(third.shard(0, 2)).is(object{"status": "duplicated", "reason": "carried"})
	}},
}
