package conformance

import (
	"time"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// shortestTurn is how long a run that waits under a limit keeps its turn, at the least.
const shortestTurn = 2 * time.Second

// ifWorkflows passes an executor that does not say that it has them, since dispatchers then send it none.
func ifWorkflows(check func(*trial)) func(*trial) {
	return func(c *trial) {
		offered := read[wire.Info](c.info().ok()).Workflows
		c.ledger.syncAll(object{"tasks": list{}}).meaning("as in the info").is(object{"workflows": offered})
		if offered {
			check(c)
		}
	}
}

func (c *trial) atInstant(task string, n int, results bool) reply {
	return c.ledger.sync(task, object{"instants": list{c.at(n)}, "results": results})
}

var workflowRules = []rule{
	{"workflow.instants", "every run and request at an instant is read, with its results if they are asked for", together, ifWorkflows(func(c *trial) {
		task, began := c.task(), c.ledger.now()
		t := c.write(task, 1)
		c.fire(t.failing()).is(failure)
		c.fire(t.part("#b").shard(1, 2).params(object{"echo": "一"})).is(success)
		c.fire(t.part("#b").shard(0, 2).params(object{"echo": "零"})).is(success)
		c.fire(c.write(task, 2)).is(success)
		c.ledger.store(task, c.key("#a", 1))
		runs := func(results any) object {
			return object{"atInstants": list{
				object{"triggerTime": t.time(), "through": t.time(), "part": absent, "outcome": "failed", "reason": "error", "cause": absent,
					"startedAt": recently(began), "finishedAt": recently(began), "results": absent},
				object{"triggerTime": t.time(), "part": "#a", "outcome": absent, "startedAt": absent},
				object{"part": "#b", "outcome": "succeeded", "startedAt": recently(began), "results": results}}}
		}
		c.atInstant(task, 1, false).is(runs(absent))
		c.atInstant(task, 1, true).is(runs(list{object{"echo": "零"}, object{"echo": "一"}}))
	})},
	{"workflow.cause", "a skip and a withdrawal keep their cause, and a stretch is read at each instant in it", together, ifWorkflows(func(c *trial) {
		task, position := c.scheduled()
		why := object{"reason": "upstream", "cause": "订单@1 failed"}
		c.ledger.store(task, c.key("#a", 2))
		c.ledger.sync(task, object{"position": position, "withdraw": list{trigger(c.key("#a", 2)).with(why)}})
		c.skip(task, position, 1, 3, why)
		skipped := trigger(why).with(object{"outcome": "skipped"})
		c.atInstant(task, 2, false).is(object{"atInstants": list{
			object(skipped.with(object{"triggerTime": c.at(1), "through": c.at(3)})), object(skipped.with(object{"part": "#a"}))}})
	})},
	{"workflow.upstream", "the handler gets each upstream run by its task's ID", together, ifWorkflows(func(c *trial) {
		task, orders := c.task(), c.write(freshID(), 1)
		run := trigger{"batchId": orders.id(), "outcome": "succeeded", "results": list{object{"店": "<&>"}, nil}}
		c.fire(c.write(task, 1).with(object{"upstream": list{run.with(object{"taskId": orders.task()}), object{"taskId": "退款", "outcome": "skipped"}}})).is(success)
		c.atInstant(task, 1, true).is(object{"atInstants": list{object{"results": list{object{"upstream": object{
			orders.task(): object(run), "退款": object{"batchId": absent, "outcome": "skipped", "results": absent}}}}}}})
		c.malformed(protocol.TriggerPath, c.write(task, 2).with(object{"upstream": list{object{"taskId": "u", "outcome": "running"}}}))
	})},
	{"workflow.limit", "tasks share the places of a limit, the oldest run gets the next, and waiting spends no retry", together, ifWorkflows(func(c *trial) {
		key, waits := freshID(), object{"status": "busy", "reason": "limit", "outcome": absent}
		under := func(size int) object { return object{"limit": object{"key": key, "size": size}} }
		holder, old, young := c.steps(c.task(), 3), c.steps(c.task(), 1), c.steps(c.task(), 2)
		f, asked := c.startRunning(holder.with(under(1)).params(c.sleeping())), time.Now()
		c.fire(old.with(under(1))).is(waits)
		behind, state := c.fire(young.with(under(2))), c.ledger.sync(wire.LimitTask(key), nil)
		c.late = c.late || time.Since(asked) >= shortestTurn
		behind.meaning("an older run waits for the one place that is free").is(waits)
		state.is(object{"limit": object{"holders": list{holder.id()}, "waiters": list{old.id(), young.id()}}})
		f.release().answer().is(success)
		c.fire(old.with(under(1))).is(object{"status": "success", "attempt": 1})
		c.fire(young.with(under(1))).is(success)
	})},
	{"workflow.shift", "a run may start from its dueAt, and not from its instant", together, ifWorkflows(func(c *trial) {
		now := c.ledger.now()
		c.fire(c.write(c.task(), 1).with(object{"dueAt": now + longMs})).is(object{"status": "busy", "reason": "early"})
		c.fire(newTrigger(writeHandler, c.task(), now+longMs).with(object{"dueAt": c.at(1)})).is(success)
	})},
}
