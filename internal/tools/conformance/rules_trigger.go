package conformance

import "time"

var triggerRules = []rule{
	{"trigger.answer", "success and duplicated carry the outcome and the attempt", together, func(c *trial) {
		t := c.steps(c.task(), 1).params(object{"sleepMs": 100})
		c.fire(t).is(object{"status": "success", "outcome": "succeeded", "attempt": 1, "reason": absent, "error": absent,
			"durationMs": between(90, requestLimit.Milliseconds()), "startedAt": absent})
		c.fire(t).is(object{"status": "duplicated", "outcome": "succeeded", "attempt": 1})
	}},
	{"trigger.defaults", "by default a run is shard 0 of 1, has no retry, and would wait 1 s for one", together, func(c *trial) {
		task := c.task()
		t := c.write(task, 1)
		c.fire(t.with(object{"params": nil})).is(success)
		c.ledger.detail(t.id(), object{"shards": list{object{"result": object{"attempt": 1, "shardIndex": 0, "shardTotal": 1, "parent": absent}}}})
		c.fire(c.write(task, 2).failing()).is(object{"status": "failure", "outcome": "failed"})
		c.fire(c.write(task, 3).failing().with(object{"retryCount": 1})).is(object{"status": "failure", "retryAfterMs": between(501, 1000)})
	}},
	{"trigger.run", "the handler gets the run's IDs, params and parent, and its result is kept", together, func(c *trial) {
		echo := object{"text": "订单 𠮷 <&> \"\\\n", "id": int64(1<<53 + 1), "list": list{0.5, true, nil}}
		parent := object{"batchId": c.write(freshID(), 1).id(), "results": list{object{"n": 7}, nil, "三"}}
		for _, handler := range []string{writeHandler, stepsHandler} {
			whole := newTrigger(handler, c.named(freshID()+"订单"), c.at(1)+123).part("#child-0123456789abcdef")
			t := whole.shard(1, 2).params(object{"echo": echo}).with(object{"parent": parent})
			c.fire(t).is(success)
			c.ledger.detail(t.id(), object{"batchId": whole.id(), "shards": list{object{"index": 1, "result": object{"batchId": t.id(),
				"taskId": t.task(), "triggerTime": t.time(), "shardIndex": 1, "shardTotal": 2, "echo": echo, "parent": parent}}}})
			c.cancel(whole.id()).is(success) // the cleanup cannot list a part that was not requested
		}
	}},
	{"trigger.position", "a trigger's position moves the task's, and its answer says when the attempt began", together, func(c *trial) {
		task, position := c.scheduled()
		now := c.ledger.now()
		position = trigger(position).with(object{"settled": c.at(1), "reached": now})
		c.fire(c.write(task, 2).with(object{"position": position})).is(object{"status": "success", "startedAt": recently(now)})
		c.ledger.sync(task, nil).is(object{"settled": c.at(1), "reached": now, "latest": c.at(2)})
	}},
	{"trigger.early", "a run is not started before its instant", together, func(c *trial) {
		t := newTrigger(writeHandler, c.task(), c.ledger.now()+longMs)
		c.fire(t).is(object{"status": "busy", "reason": "early", "outcome": absent, "retryAfterMs": between(1, longMs)})
		c.ledger.readRun(t).is(object{"runs": absent})
		c.rows(t, 0)
	}},
	{"trigger.running", "an attempt under way is answered running, or with wait, as it ends", together, func(c *trial) {
		t := c.steps(c.task(), 1).params(c.sleeping())
		f := c.startRunning(t)
		waiter := c.start(t.with(object{"wait": true}))
		c.fire(t).is(object{"status": "running", "outcome": absent, "retryAfterMs": present})
		c.sleep(c.hold / 4) // for the waiter to arrive
		once := object{"status": "success", "outcome": "succeeded", "attempt": 1}
		f.release().answer().is(once)
		c.late = c.late || waiter.answer().has(duplicated)
		waiter.answer().is(once)
	}},
	{"trigger.hold", "a request is held for 10 s, and the next, with wait, gets the attempt's answer", throughout, func(c *trial) {
		t := c.steps(c.task(), 1).params(object{"sleepMs": (11*time.Second + c.hold).Milliseconds()})
		r := c.fire(t)
		held := time.Since(r.sentAt)
		c.late = held > 11*time.Second
		if r.is(object{"status": "running", "outcome": absent, "retryAfterMs": absent}); held < 9*time.Second {
			r.fail("that answer after 10 s", "after "+held.Round(time.Millisecond).String()+", ")
		}
		c.fire(t.with(object{"wait": true})).is(object{"status": "success", "outcome": "succeeded", "attempt": 1})
	}},
	{"trigger.dropped", "a dropped connection does not cancel the handler", alone, func(c *trial) {
		t := c.write(c.task(), 1).params(c.sleeping())
		f := c.startRunning(t)
		f.hangUp()
		f.release().outlast()
		c.until(func() reply { return c.ledger.readRun(t) }, ended("succeeded", ""))
		c.rows(t, 1)
	}},
}
