package conformance

import (
	"time"

	"github.com/nacron/nacron/internal/wire"
)

func (c *trial) trouble(since int64) reply {
	return c.syncAll(object{"tasks": list{}, "trouble": object{"since": since}})
}

// troubleOf narrows the reply to a task's entry, if it has one.
func (c *trial) troubleOf(task string, since int64) reply {
	r := c.trouble(since).ok()
	answer, _ := r.value.(object)
	entries, _ := answer["trouble"].(list)
	r.value, r.path = nil, "trouble["+task+"]"
	for _, entry := range entries {
		if compare("", object{"taskId": task}, entry) == nil {
			r.value = entry
		}
	}
	return r
}

// marked waits for a task's mark of that kind.
func (c *trial) marked(task string, since int64, kind string, mark object) {
	c.until(func() reply { return c.troubleOf(task, since) }, object{kind: mark})
	c.sleep(5 * time.Millisecond) // so that the next run starts after the mark
}

var troubleRules = []rule{
	{"trouble.failed", "a run that fails for good marks its task once, however many shards fail", together, func(c *trial) {
		task, began := c.task(), c.now()
		t := c.write(task, 1).retried(1).failing()
		c.fire(t).is(failure)
		c.troubleOf(task, began).meaning("a retry is left").is(object{"failed": absent})
		c.fire(t).is(failure)
		c.marked(task, began+longMs, "failed", object{"count": 1, "at": recently(began), "batchId": t.id(), "reason": "error",
			"error": containing(plannedFailure), "over": false})
		t = c.write(task, 2).failing()
		c.fire(t.shard(0, 2)).is(failure)
		c.fire(t.shard(1, 2)).is(failure)
		c.troubleOf(task, began).is(object{"failed": object{"count": 2, "batchId": t.id(), "over": false}, "slow": absent})
	}},
	{"trouble.over", "a later success ends it, and it is then reported only since before that", together, func(c *trial) {
		task, began := c.task(), c.now()
		c.fire(c.write(task, 1).failing()).is(failure)
		c.marked(task, began, "failed", object{"count": 1, "over": false})
		c.fire(c.write(task, 2)).is(success)
		c.marked(task, began, "failed", object{"count": 1, "over": true})
		c.until(func() reply { return c.troubleOf(task, c.now()) }, object{"taskId": absent})
	}},
	{"trouble.slow", "an attempt is marked slow while it runs, and goes on; only a run in time ends that", together, func(c *trial) {
		task, began := c.task(), c.now()
		t := c.steps(task, 1).with(object{"warnAfterMs": 50})
		f := c.launch(t.params(c.sleeping()))
		c.marked(task, began, "slow", object{"count": 1, "at": recently(began), "batchId": t.id(), "over": false})
		f.release().answer().is(success)
		c.troubleOf(task, began).is(object{"slow": object{"count": 1, "over": false}, "failed": absent})
		c.fire(c.steps(task, 2).with(object{"warnAfterMs": longMs})).is(success)
		c.marked(task, began, "slow", object{"count": 1, "over": true})
	}},
	{"trouble.order", "the newest trouble comes first", together, func(c *trial) {
		older, newer, began := c.task(), c.task(), c.now()
		for _, task := range []string{older, newer} {
			c.fire(c.write(task, 1).failing()).is(failure)
			c.marked(task, began, "failed", object{"count": 1})
		}
		r := c.trouble(began).ok()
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
