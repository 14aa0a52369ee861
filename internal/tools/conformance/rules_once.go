package conformance

import "strings"

// onceRules are the minimal level's promise.
var onceRules = []rule{
	{"once.commit", "a signed trigger runs its handler, and the work commits", first, func(c *trial) {
		t := c.write(c.task(), 1)
		c.fire(t).is(success)
		c.rows(t, 1)
		c.count(t, 2).meaning(countHandler + " can fail: there is one row").is(failure)
	}},
	{"once.repeat", "a batch ID that has run is answered duplicated, and not run again", together, func(c *trial) {
		task := c.task()
		t := c.write(task, 1)
		c.fire(t).is(success)
		c.fire(t).is(duplicated)
		c.fire(c.write(task, 2)).is(success)
		c.fire(t).meaning("a later run of the task has run since").is(duplicated)
		c.rows(t, 1)
	}},
	{"once.concurrent", "of eight copies at once, one commits: the ID is not recorded after the work", alone, func(c *trial) {
		t := c.write(c.task(), 1).params(object{"sleepMs": 300})
		var flights []*underWay
		for range 8 {
			flights = append(flights, c.start(t))
		}
		var successes []reply
		for _, f := range flights {
			if r := f.answer().is(object{"status": oneOf("success", "duplicated", "failure", "running", "busy")}); r.has(success) {
				successes = append(successes, r)
			}
		}
		c.rows(t, 1)
		if len(successes) == 0 {
			flights[0].reply.meaning("for one of the eight").is(success)
		}
		for _, r := range successes[1:] {
			r.meaning("another copy was answered so").is(object{"status": not("success")})
		}
		c.fire(t).is(duplicated)
	}},
	{"once.rollback", "a handler that fails is answered failure, and its work is rolled back", together, func(c *trial) {
		t := c.write(c.task(), 1)
		c.fire(t.failing()).is(failure)
		c.rows(t, 0)
	}},
	{"once.retry", "a batch ID that failed can run again: it is not recorded before the work", together, func(c *trial) {
		t := c.write(c.task(), 1).retried(1)
		c.fire(t.failing()).is(failure)
		c.fire(t).meaning("the first attempt has failed").is(success)
		c.fire(t).is(duplicated)
		c.rows(t, 1)
	}},
	{"once.distinct", "batch IDs that differ only in case, accent, script, part or shard are different runs", together, func(c *trial) {
		stem := c.task()
		plain := c.write(stem, 1)
		runs := []trigger{plain, plain.part("#a"), plain.part("#A"), c.write(stem, 2).shard(0, 2), c.write(stem, 2).shard(1, 2)}
		for _, ending := range []string{"e", "E", "é", "订单", "结算", "𠮷", "𠀋"} {
			runs = append(runs, c.write(c.named(stem+ending), 1))
		}
		for _, t := range runs {
			c.fire(t).is(success)
		}
		for _, t := range runs {
			c.fire(t).is(duplicated)
			c.rows(t, 1)
		}
	}},
	{"once.long", "the longest batch IDs are kept whole", together, func(c *trial) {
		id := freshID()
		t := c.write(c.named(id+strings.Repeat("x", 128-len(id))), 1).part("#" + strings.Repeat("p", 198))
		for _, ending := range []string{"1", "2"} {
			c.fire(t.part(ending)).is(success)
			c.fire(t.part(ending)).is(duplicated)
		}
	}},
	{"body.fields", "a dispatcher's fields are accepted, and unknown ones ignored", together, func(c *trial) {
		t := c.write(c.task(), 1).with(object{"retryCount": 2, "retryDelayMs": 1000, "retryMaxDelayMs": 300_000, "timeoutMs": 30_000,
			"overlap": "queue", "params": object{}, "shardIndex": 0, "shardTotal": 1, "caller": "conformance",
			"fromALaterRelease": object{"list": list{1, nil, "二"}}})
		c.fire(t).is(success)
		c.rows(t, 1)
	}},
	{"body.bad", "a body that is no trigger gets a 4xx, and an unknown handler no success", together, func(c *trial) {
		t := c.write(c.task(), 1)
		for _, body := range []any{raw(`{"batchId": `), object{}} {
			c.post(t.request().route, body).rejected()
		}
		if r := c.fire(t.with(object{"executorMethod": "conformanceNoSuchHandler"})); !r.has(failure) {
			r.rejected()
		}
	}},
}
