package conformance

var reportRules = []rule{
	{"report.first", "the first report gives a task its revision, and owes nothing from before its schedule", together, func(c *trial) {
		task := c.task()
		c.ledger.sync(task, nil).is(object{"revision": 0, "periods": absent})
		const schedule = `0 0 9 * * ? "上海"`
		c.ledger.report(task, "one", c.period(schedule, 5, 10)).is(object{"revision": present, "definition": "one", "confirmedAt": c.at(10),
			"periods": list{c.inForce(schedule, 5)}, "settled": c.at(5), "reached": c.at(5)})
	}},
	{"report.fresher", "only a report that was confirmed later counts, and only a change makes a revision", together, func(c *trial) {
		task, position := c.scheduled()
		same := trigger(position).with(object{"definition": "one", "periods": list{c.inForce("a", 0)}})
		c.ledger.report(task, "two", c.period("b", 5, 10)).is(same.with(object{"confirmedAt": c.at(10)}))
		c.ledger.report(task, "one", c.period("a", 0, 20)).is(same.with(object{"confirmedAt": c.at(20)}))
		c.ledger.report(task, "two", c.period("a", 0, 30)).is(same.with(object{"definition": "two", "revision": not(position["revision"])}))
	}},
	{"report.change", "a change that was seen follows the ledger's periods, less what is out of date", together, func(c *trial) {
		task, position := c.scheduled()
		c.ledger.report(task, "one", c.period("stale", 2, 5), c.period("a", 15, 20), c.period("b", 25, 30)).
			is(object{"periods": list{c.inForce("a", 0), c.inForce("b", 25)}, "revision": not(position["revision"])})
	}},
	{"report.certain", "the ledger's periods stand up to its confirmation, and up to reached", together, func(c *trial) {
		for reached, since := range map[int]int{0: 10, 40: 40} {
			task, position := c.scheduled()
			c.ledger.advance(task, position, object{"reached": c.at(reached)})
			c.ledger.report(task, "two", c.period("a", 0, 45), c.period("b", 5, 50)).is(object{"periods": list{c.inForce("a", 0), c.inForce("b", since)}})
		}
	}},
	{"report.lapsed", "a change that nobody saw leaves a lapsed period", together, func(c *trial) {
		task, _ := c.scheduled()
		c.ledger.report(task, "two", c.period("b", 25, 30)).
			is(object{"periods": list{c.inForce("a", 0), object{"schedule": "a", "since": c.at(10), "lapsed": true}, c.inForce("b", 25)}})
	}},
	{"report.start", "only a task's first schedule reaches back to startAt", together, func(c *trial) {
		task := c.task()
		report := func(startAt int, periods ...any) reply {
			return c.ledger.sync(task, object{"report": object{"source": c.ledger.source, "definition": "one", "periods": periods, "startAt": c.at(startAt)}})
		}
		first := object{"schedule": "a", "since": c.at(20) - 1}
		report(20, c.period("a", 50, 60)).is(object{"periods": list{first}, "settled": c.at(20) - 1})
		report(10, c.period("a", 50, 70), c.period("b", 80, 90)).is(object{"periods": list{first, c.inForce("b", 80)}})
	}},
	{"report.many", "the latest 256 periods are kept", together, func(c *trial) {
		var reported, kept list
		for n := range 260 {
			schedule := []string{"a", "b"}[n%2]
			reported, kept = append(reported, c.period(schedule, n, n+1)), append(kept, c.inForce(schedule, n))
		}
		c.ledger.report(c.task(), "one", reported...).is(object{"periods": kept[4:]})
	}},
	{"report.position", "a position counts at the ledger's revision, only moves forward, and drops settled periods", together, func(c *trial) {
		task, old := c.scheduled()
		position := c.ledger.report(task, "two", c.period("a", 0, 20), c.period("b", 25, 30)).position()
		ahead := object{"settled": c.at(26), "reached": c.at(35), "confirmedAt": c.at(40)}
		c.ledger.advance(task, old, ahead).meaning("the revision is an old one").is(object{"settled": c.at(0), "reached": c.at(0), "confirmedAt": c.at(30)})
		c.ledger.advance(task, position, ahead).is(ahead).is(position).is(object{"periods": list{c.inForce("b", 25)}})
		c.ledger.advance(task, position, object{"settled": c.at(1), "reached": c.at(2), "confirmedAt": c.at(3)}).is(ahead)
	}},
	{"report.sources", "a source has its tasks until they are off and settled", together, func(c *trial) {
		task, _ := c.scheduled()
		other := freshID()
		has := func(tasks ...any) {
			c.ledger.syncAll(object{"tasks": list{}, "sources": list{c.ledger.source, other}}).is(object{"scheduled": object{c.ledger.source: tasks, other: absent}})
		}
		has(task)
		position := c.ledger.report(task, "off", c.period("a", 0, 20), c.period("", 25, 30)).position()
		has(task)
		c.ledger.advance(task, position, object{"settled": c.at(25)})
		has()
	}},
}
