package conformance

// past returns a task with a run of each kind, and their summaries from the latest to the earliest.
func (c *trial) past() (task string, summaries list) {
	task, position := c.scheduled()
	began := c.ledger.now()
	plain, failed, sharded := c.write(task, 1), c.write(task, 2).retried(1).failing(), c.write(task, 3)
	c.ledger.store(task, c.key("#a", 1))
	for _, t := range []trigger{plain, plain.part("#a"), failed, failed, sharded.shard(0, 2), sharded.shard(1, 2)} {
		c.fire(t).ok()
	}
	c.skip(task, position, 11, 15, nil)
	c.cancel(c.write(task, 16).id()).is(success)
	waiting := c.stall(c.write(task, 31))
	return task, list{
		object{"batchId": waiting.id(), "outcome": absent, "reason": "error", "running": false, "retryAt": recently(began + longMs), "attempts": 1},
		object{"batchId": c.write(task, 16).id(), "outcome": "cancelled", "reason": "requested", "attempts": 0},
		object{"batchId": c.write(task, 11).id(), "through": c.at(15), "outcome": "skipped", "reason": "misfire"},
		object{"batchId": sharded.id(), "outcome": "succeeded", "attempts": 2, "shardTotal": 2, "shardsSucceeded": 2},
		object{"batchId": failed.id(), "outcome": "failed", "reason": "error", "error": containing(plannedFailure), "attempts": 2},
		object{"batchId": plain.part("#a").id(), "triggerTime": c.at(1)},
		object{"batchId": plain.id(), "triggerTime": c.at(1), "through": absent, "outcome": "succeeded", "dueAt": c.at(1),
			"startedAt": recently(began), "finishedAt": recently(began), "attempts": 1, "instance": present},
	}
}

var historyRules = []rule{
	{"history.runs", "runs are summed up by descending instant and part, in pages of any size", together, func(c *trial) {
		task, all := c.past()
		for _, limit := range []int{1000, 2, 1} {
			c.ledger.pages(trigger{"taskId": task, "limit": limit}, all...)
		}
		c.ledger.pages(trigger{"taskId": freshID(), "limit": 10})
	}},
	{"history.filters", "from and to are inclusive, reach into a stretch, and combine with outcome", together, func(c *trial) {
		task, all := c.past()
		query := trigger{"taskId": task, "limit": 2}
		c.ledger.pages(query.with(object{"from": c.at(2), "to": c.at(3)}), all[3:5]...)
		c.ledger.pages(query.with(object{"from": c.at(13), "to": c.at(14)}), all[2])
		c.ledger.pages(query.with(object{"outcome": "failed"}), all[4])
		c.ledger.pages(query.with(object{"outcome": "succeeded", "to": c.at(2)}), all[5:]...)
	}},
	{"history.recent", "recent has the latest runs of each task", together, func(c *trial) {
		task, all := c.past()
		other, unknown := c.write(c.task(), 1), freshID()
		c.fire(other).is(success)
		c.ledger.history(object{"recent": object{"taskIds": list{task, other.task(), unknown}, "count": 3}}).
			is(object{"recent": object{task: all[:3], other.task(): list{object{"batchId": other.id()}}, unknown: absent}})
		c.ledger.detail(c.write(task, 13).id(), all[2].(object))
		c.ledger.history(object{"run": c.write(task, 20).id()}).is(object{"run": absent})
	}},
	{"history.attempts", "a run has its attempts, and the logs of the shard that is named", together, func(c *trial) {
		t, began := c.write(c.task(), 1).retried(1).with(object{"caller": "调度器"}).params(object{"failures": 1}), c.ledger.now()
		for _, shard := range []int{0, 0, 1, 1} {
			c.fire(t.shard(shard, 2)).ok()
		}
		told := object{"outcome": "succeeded", "finishedAt": recently(began), "result": object{"attempt": 2}, "attempts": list{
			object{"number": 1, "instance": present, "caller": "调度器", "dueAt": t.time(), "startedAt": recently(began), "endedAt": recently(began),
				"failure": "error", "error": containing(plannedFailure), "log": containing("conformance attempt 1")},
			object{"number": 2, "dueAt": recently(began), "endedAt": recently(began), "running": false, "failure": absent,
				"log": containing("conformance attempt 2")}}}
		brief := object{"outcome": "succeeded", "attempts": list{object{"number": 2, "log": absent}}}
		for id, shards := range map[string]list{t.id(): {told, brief}, t.shard(1, 2).id(): {brief, told}} {
			c.until(func() reply { return c.ledger.history(object{"run": id}) }, object{"run": object{"batchId": t.id(), "attempts": 4, "shards": shards}})
		}
	}},
	{"history.live", "an attempt under way shows as running", together, func(c *trial) {
		t := c.steps(c.task(), 1).params(c.sleeping())
		f := c.startRunning(t)
		c.ledger.detail(t.id(), object{"outcome": absent, "running": true,
			"shards": list{object{"attempts": list{object{"running": true, "endedAt": absent, "failure": absent}}}}})
		f.release().answer().is(success)
	}},
	{"history.chart", "the chart counts each shard and each stretch, by its instant", together, func(c *trial) {
		task, _ := c.past()
		bucket := func(from, succeeded, failed, skipped, cancelled int) trigger {
			return trigger{"from": c.at(from), "succeeded": succeeded, "failed": failed, "skipped": skipped, "cancelled": cancelled}
		}
		query := trigger{"from": c.at(1), "stepMs": 10_000, "buckets": 4}
		c.ledger.history(object{"chart": query.with(object{"taskId": task})}).is(object{"chartFrom": absent, "chart": list{
			bucket(1, 4, 1, 0, 0).with(object{"lateness": object{"count": 5, "sumMs": present, "maxMs": present}, "duration": object{"count": 5}}),
			bucket(11, 0, 0, 1, 1).with(object{"duration": object{"count": 0}}), bucket(21, 0, 0, 0, 0), bucket(31, 0, 0, 0, 0)}})
		c.ledger.history(object{"chart": query.with(object{"buckets": 1})}).meaning("of all tasks").
			is(object{"chart": list{object{"succeeded": between(4, 1<<53)}}})
	}},
}
