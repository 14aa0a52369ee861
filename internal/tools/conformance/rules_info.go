package conformance

import "github.com/nacron/nacron/internal/wire"

var infoRules = []rule{
	{"info.handlers", "info gives the version, the environment and the three test handlers", first, func(c *trial) {
		c.info().is(object{"protocol": wire.Version, "env": present, "ready": true,
			"handlers": including(writeHandler, countHandler, stepsHandler)})
	}},
	{"info.check", "check finds the ledger sound, and gives its name and both clocks", alone, func(c *trial) {
		before := c.ledger.now()
		ledger := read[wire.HistoryAnswer](c.ledger.history(object{}).is(object{"ledger": present, "now": recently(before)})).Ledger
		r := c.post(wire.CheckPath, object{"timeoutMs": 10_000}).
			is(object{"state": "sound", "error": absent, "ledger": ledger, "now": recently(before), "receivedAt": present})
		a := read[wire.CheckAnswer](r)
		r.is(object{"readAt": between(a.ReceivedAt, a.AnsweredAt)})
	}},
}
