package conformance

import (
	"fmt"

	"github.com/nacron/nacron/internal/wire"
)

func pendingRun(run any) object { return object{"pending": list{object{"run": run}}} }

var requestRules = []rule{
	{"request.stored", "a request is stored once for its part, and its times default to now", together, func(c *trial) {
		task, began := c.task(), c.ledger.now()
		full := object{"part": "#a", "triggerTime": c.at(1), "since": c.at(2), "params": object{"店": list{1, "<&>"}},
			"parent": object{"batchId": c.write(freshID(), 1).id(), "results": list{7, nil}}}
		entry := object{"part": "#a", "triggerTime": c.at(1), "child": absent, "run": absent, "request": full}
		c.ledger.store(task, full).is(object{"stored": object{"#a": c.at(1)}, "pending": list{entry}})
		c.ledger.store(task, c.key("#a", 5), object{"part": "#A"}).is(object{"stored": object{"#a": c.at(1), "#A": recently(began)},
			"pending": list{entry, object{"part": "#A", "request": object{"since": recently(began), "params": absent}}}})
		c.ledger.detail(c.write(task, 1).part("#a").id(), object{"outcome": absent, "attempts": 0, "dueAt": c.at(2), "request": full})
	}},
	{"request.unstored", "none is stored before the retention, or with an ifRevision that is not the ledger's", together, func(c *trial) {
		task, position := c.scheduled()
		none := object{"stored": absent, "pending": absent}
		c.ledger.store(task, object{"part": "#old", "triggerTime": 1}).is(none)
		ask := trigger{"requests": list{c.key("#a", 1)}, "pending": true}
		c.ledger.sync(task, ask.with(object{"ifRevision": 0})).is(none)
		c.ledger.sync(task, ask.with(object{"ifRevision": position["revision"]})).is(object{"stored": object{"#a": c.at(1)}})
	}},
	{"request.done", "an entry is pending until its run has an outcome and it is done", together, func(c *trial) {
		task, key := c.task(), c.key("#a", 1)
		done := object{"done": list{key}, "pending": true}
		c.ledger.store(task, key)
		c.ledger.sync(task, done).meaning("the run has no outcome").is(object{"pending": list{key}})
		c.fire(c.write(task, 1).part("#a")).is(success)
		c.ledger.sync(task, object{"pending": true}).is(pendingRun(object{"outcome": "succeeded"}))
		c.ledger.pendingTasks().is(object{"pending": including(task)})
		c.ledger.sync(task, done).is(object{"pending": absent})
		c.ledger.store(task, key).meaning("it has been stored before").is(object{"stored": object{"#a": c.at(1)}, "pending": absent})
		c.ledger.pendingTasks().is(object{"pending": without(task)})
	}},
	{"request.earliest", "the earliest 32 entries are read, and that of the request which holds the task", together, func(c *trial) {
		task := c.task()
		var keys list
		for n := 1; n <= wire.MaxPending+2; n++ {
			keys = append(keys, c.key(fmt.Sprintf("#n%d", 100-n), n))
		}
		head, holder := keys[:wire.MaxPending:wire.MaxPending], keys[len(keys)-1].(object)
		c.ledger.store(task, keys...).is(object{"pending": head})
		c.stall(c.write(task, len(keys)).part(holder["part"].(string)))
		c.ledger.sync(task, object{"pending": true}).is(object{"pending": append(head, holder)})
	}},
	{"request.withdraw", "a withdrawal skips a request that has not started, and as disabled ends one that has", together, func(c *trial) {
		task, position := c.scheduled()
		key, t := c.key("#a", 1), c.write(task, 1).part("#a")
		c.ledger.store(task, key)
		c.ledger.withdraw(task, nil, key, "catch_up").meaning("there is no position").is(pendingRun(absent))
		c.ledger.withdraw(task, position, key, "catch_up").is(pendingRun(object{"outcome": "skipped", "reason": "catch_up"})).
			is(object{"decided": list{object{"from": t.time(), "outcome": "skipped", "reason": "catch_up"}}})
		c.fire(t).is(object{"status": "skipped", "reason": "catch_up"})

		task, position = c.scheduled()
		c.ledger.store(task, key)
		c.stall(c.write(task, 1).part("#a"))
		c.ledger.withdraw(task, position, key, "catch_up").meaning("it has started").is(pendingRun(object{"outcome": absent, "startedAt": present}))
		c.ledger.withdraw(task, position, key, "disabled").is(pendingRun(object{"outcome": "cancelled", "reason": "disabled"}))
	}},
	{"children.entries", "with a position, a run's first attempt adds an entry for each child", together, func(c *trial) {
		task, position := c.scheduled()
		children, read := object{"children": list{"child", "子任务"}}, object{"pending": true}
		c.fire(c.write(task, 1).with(children)).is(success)
		c.ledger.sync(task, read).meaning("there was no position").is(object{"pending": absent})
		t := c.write(task, 2).retried(1).with(children).with(object{"position": position})
		c.fire(t.failing()).is(failure)
		c.fire(t.failing().with(object{"children": list{"late"}})).is(object{"outcome": "failed"})
		entry := func(child string) object {
			return object{"triggerTime": t.time(), "part": absent, "child": child, "run": object{"outcome": "failed"}, "results": absent}
		}
		c.ledger.sync(task, read).is(object{"pending": including(entry("child"), entry("子任务"))})
		c.ledger.sync(task, object{"done": list{object{"triggerTime": t.time(), "child": "child"}}, "pending": true}).
			is(object{"pending": list{entry("子任务")}})
	}},
	{"children.results", "once every shard has succeeded, the entry has their results in order", together, func(c *trial) {
		task, position := c.scheduled()
		t := c.write(task, 1).with(object{"position": position, "children": list{"child"}})
		c.fire(t.shard(2, 3).params(object{"echo": "二"})).is(success)
		c.fire(t.shard(0, 3).params(object{"echo": "零"})).is(success)
		c.ledger.sync(task, object{"pending": true}).is(object{"pending": list{object{"run": object{"outcome": absent}, "results": absent}}})
		c.fire(t.shard(1, 3).with(object{"executorMethod": countHandler}).params(object{"batchId": t.id(), "rows": 0})).is(success)
		c.ledger.sync(task, object{"pending": true}).is(object{"pending": list{object{"run": object{"outcome": "succeeded"},
			"results": list{object{"echo": "零"}, nil, object{"echo": "二"}}}}})
	}},
}
