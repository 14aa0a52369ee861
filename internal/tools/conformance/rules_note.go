package conformance

import (
	"strings"
	"time"

	"github.com/nacron/nacron/internal/wire"
)

var noteRules = []rule{
	{"notes.stored", "a note is stored once for its task and key, and read newest first", together, func(c *trial) {
		task, other, began := c.task(), c.task(), c.ledger.now()
		older := trigger{"taskId": task, "key": "k", "user": "运维", "action": "run", "batchId": c.write(task, 1).id(), "detail": "<&> '𠮷'"}
		newer := trigger{"taskId": task, "key": "K", "user": "ops", "action": "later_release"}
		c.ledger.note(older)
		c.sleep(20 * time.Millisecond)
		c.ledger.note(older.with(object{"detail": "changed"}), newer, newer.with(object{"taskId": other}))
		c.ledger.notes(task, 200).is(object{"notes": list{newer, older.with(object{"at": recently(began)})}})
		c.ledger.notes(task, 1).is(object{"notes": list{newer}})
		c.ledger.history(object{"notes": object{"limit": 200}}).is(object{"notes": including(newer, newer.with(object{"taskId": other}))})
	}},
	{"notes.found", "a note keeps a past at, and is found by its run or its time; spans are read apart", together, func(c *trial) {
		task, began := c.task(), c.ledger.now()
		run := c.write(task, 1).id()
		cancel := trigger{"taskId": task, "key": "a", "user": "ops", "action": "cancel", "batchId": run, "at": began - 3000}
		pause := trigger{"taskId": task, "key": "b", "user": "ops", "action": "pause", "at": began - 2000}
		span := trigger{"taskId": task, "key": "c", "user": "", "action": wire.SpanAction, "at": began - 1000}
		resume := trigger{"taskId": task, "key": "d", "user": "ops", "action": "resume", "at": began + 3_600_000}
		c.ledger.note(resume, span, pause, cancel)
		resume = resume.with(object{"at": recently(began)})
		c.ledger.notes(task, 200).is(object{"notes": list{resume, pause, cancel}})
		c.ledger.history(object{"notes": object{"taskId": task, "limit": 1, "batchId": run}}).is(object{"notes": list{cancel}})
		c.ledger.history(object{"notes": object{"taskId": task, "limit": 2, "from": began - 2000}}).is(object{"notes": list{pause, resume}})
		c.ledger.history(object{"notes": object{"taskId": task, "limit": 200, "spans": true}}).is(object{"notes": list{span}})
	}},
	{"notes.cut", "user and detail are cut to 255 and 2,048 bytes, between characters", together, func(c *trial) {
		task := c.task()
		c.ledger.note(object{"taskId": task, "key": strings.Repeat("k", 200), "action": "run",
			"user": strings.Repeat("é", 200), "detail": strings.Repeat("订", 1000)})
		c.ledger.notes(task, 1).is(object{"notes": list{object{"user": strings.Repeat("é", 127), "detail": strings.Repeat("订", 682)}}})
	}},
}
