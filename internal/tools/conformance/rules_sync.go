package conformance

import "github.com/nacron/nacron/internal/wire"

// skip records the trial's seconds from one through another as skipped, and reads all the task's runs.
func (c *trial) skip(task string, position object, from, through int, fields object) reply {
	skip := trigger{"from": c.at(from), "through": c.at(through), "reason": "misfire"}.with(fields)
	return c.ledger.sync(task, object{"position": position, "skip": skip, "after": c.at(0), "through": c.at(100)})
}

var syncRules = []rule{
	{"sync.order", "200 tasks are answered in the request's order, and told apart by case", together, func(c *trial) {
		stem := freshID()
		known := c.write(c.named(stem+"é"), 1)
		c.fire(known).is(success)
		var asked, want list
		for i := range wire.MaxSyncTasks {
			id, runs := freshID(), absent
			switch i {
			case 7:
				id, runs = known.task(), present
			case 8:
				id = stem + "É"
			}
			asked = append(asked, object{"taskId": id, "runs": list{known.time()}, "fromALaterRelease": true})
			want = append(want, object{"taskId": id, "revision": 0, "runs": runs})
		}
		c.ledger.syncAll(object{"tasks": asked}).is(object{"tasks": want})
	}},
	{"sync.runs", "it reads the scheduled runs after one instant through another, and those that are named", together, func(c *trial) {
		task, began := c.task(), c.ledger.now()
		for _, t := range []trigger{c.write(task, 1), c.write(task, 2), c.write(task, 3), c.write(task, 4), c.write(task, 5),
			c.write(task, 3).part("#manual"), c.write(task, 9).part("#manual")} {
			c.fire(t).is(success)
		}
		run := func(n int) object {
			return object{"triggerTime": c.at(n), "through": c.at(n), "outcome": "succeeded", "finishedAt": recently(began)}
		}
		c.ledger.sync(task, object{"after": c.at(1), "through": c.at(3), "runs": list{c.at(5), c.at(9)}}).
			is(object{"runs": list{run(2), run(3), run(5)}, "latest": c.at(5)})
	}},
	{"sync.unfinished", "a run with no outcome shows its tries, its caller and whether it is followed", together, func(c *trial) {
		task, position := c.scheduled()
		began := c.ledger.now()
		loose := c.stall(c.write(task, 1).with(object{"caller": "调度器-1"}))
		followed := c.stall(c.write(task, 2).overlap("allow").with(object{"position": position}))
		c.ledger.readRun(loose).is(object{"runs": list{object{"outcome": absent, "startedAt": recently(began), "followed": false, "shardTotal": 1,
			"shards": list{object{"index": 0, "running": false, "retryAt": recently(began + longMs), "failures": 1, "caller": "调度器-1"}}}}})
		c.ledger.readRun(followed).is(object{"runs": list{object{"followed": true}}, "reached": followed.time()})
	}},
	{"sync.skip", "a skip is one record for a stretch, makes a revision, and is decided once", together, func(c *trial) {
		task, old := c.scheduled()
		stretch := object{"runs": list{object{"triggerTime": c.at(1), "through": c.at(5), "outcome": "skipped", "reason": "misfire"}}}
		c.skip(task, nil, 1, 5, nil).meaning("there is no position").is(object{"runs": absent, "decided": absent})
		position := c.skip(task, old, 1, 5, nil).is(stretch).is(object{"revision": not(old["revision"]), "latest": c.at(5), "reached": c.at(5),
			"decided": list{object{"from": c.at(1), "through": c.at(5), "outcome": "skipped", "reason": "misfire"}}}).position()
		c.skip(task, position, 1, 5, nil).is(stretch).is(object{"decided": absent})
		c.skip(task, old, 6, 9, nil).meaning("the revision is an old one").is(stretch)
		within := c.write(task, 3)
		c.ledger.readRun(within).is(stretch)
		c.fire(within).is(object{"status": "skipped", "outcome": "skipped", "reason": "misfire", "repeated": true})
		c.rows(within, 0)
		c.fire(within.part("#rerun-1")).is(success)
	}},
	{"sync.skip-short", "a skip stops short of a run that has a record", together, func(c *trial) {
		task, position := c.scheduled()
		c.stall(c.write(task, 3))
		c.skip(task, position, 1, 5, object{"reason": "catch_up"}).is(object{"runs": list{
			object{"triggerTime": c.at(1), "through": c.at(3) - 1, "outcome": "skipped", "reason": "catch_up"},
			object{"triggerTime": c.at(3), "outcome": absent}}})
	}},
	{"sync.undelivered", "an undelivered skip is void once the ledger has reached it", together, func(c *trial) {
		task, position := c.scheduled()
		c.ledger.advance(task, position, object{"reached": c.at(1)})
		c.skip(task, position, 1, 5, object{"undelivered": true}).is(object{"runs": absent})
		c.skip(task, position, 2, 5, object{"undelivered": true}).is(ended("skipped", "misfire"))
	}},
	{"sync.cancel", "a disabled task's run gets no further attempt, and a live one is left alone", together, func(c *trial) {
		task, position := c.scheduled()
		waiting, live := c.stall(c.write(task, 1)), c.steps(task, 2).overlap("allow").params(c.sleeping())
		both := list{waiting.time(), live.time()}
		c.ledger.sync(task, object{"cancel": both, "runs": both}).meaning("there is no position").is(ended("", ""))
		f := c.startRunning(live)
		c.ledger.sync(task, object{"position": position, "cancel": both, "runs": both}).is(object{
			"runs":    list{object{"outcome": "cancelled", "reason": "disabled"}, object{"outcome": absent}},
			"decided": list{object{"from": waiting.time(), "through": waiting.time(), "outcome": "cancelled", "reason": "disabled"}}})
		f.release().answer().is(success)
	}},
	{"sync.pace", "a fixed delay counts from the outcome of the run at next", together, func(c *trial) {
		task, position := c.scheduled()
		began := c.ledger.now()
		pace := object{"position": position, "pace": object{"delayMs": longMs}}
		c.ledger.sync(task, object{"pace": pace["pace"]}).meaning("there is no position").is(object{"next": absent})
		next := c.ledger.sync(task, pace).is(object{"next": recently(began)}).state().Next
		c.ledger.sync(task, pace).meaning("that run has no outcome").is(object{"next": next})
		t := newTrigger(writeHandler, task, next)
		c.fire(t).is(success)
		finishedAt := c.ledger.readRun(t).is(ended("succeeded", "")).state().Runs[0].FinishedAt
		c.ledger.sync(task, pace).is(object{"next": finishedAt + longMs})

		task, position = c.scheduled()
		c.ledger.sync(task, object{"position": position, "pace": object{"delayMs": 1, "notBefore": began + longMs}}).is(object{"next": began + longMs})
		c.ledger.report(task, "two", c.period("a", 0, 20), c.period("b", 25, 30)).meaning("the schedule has changed").is(object{"next": absent})
	}},
}
