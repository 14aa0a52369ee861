package conformance

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// everyPost has a harmless request for each route with a body, with further fields.
func (c *trial) everyPost(fields object) (requests []request) {
	t := c.write(c.task(), 1)
	c.fire(t).is(success)
	bodies := map[string]trigger{protocol.TriggerPath: t, wire.CancelPath: {"batchId": t.id()}, wire.SyncPath: {"tasks": list{}},
		wire.HistoryPath: {}, wire.NotesPath: {"notes": list{}}, wire.CheckPath: {}}
	if read[wire.Info](c.info().ok()).Timers {
		bodies[wire.TimersPath] = trigger{}
	}
	for _, route := range slices.Sorted(maps.Keys(bodies)) {
		requests = append(requests, newRequest(route, bodies[route].with(fields)))
	}
	return requests
}

func repeated(item any, n int) list { return slices.Repeat(list{item}, n) }

var refusalRules = []rule{
	{"refusal.signature", "every route refuses as unsigned or bad_signature", together, func(c *trial) {
		for _, r := range append(c.everyPost(nil), request{route: wire.InfoPath}) {
			c.do(unsigned.of(r)).refused(protocol.CodeUnsigned)
			for _, way := range []missigning{otherSecret, otherPath, noDigest, noForm, skewed(-6 * time.Minute)} {
				c.do(way.of(r)).refused(protocol.CodeBadSignature)
			}
		}
	}},
	{"refusal.query", "the query is part of what is signed, as it was sent", together, func(c *trial) {
		r := newRequest(protocol.TriggerPath+"?b=%2f+x&a=1", c.write(c.task(), 1))
		c.do(missigning{"signed without the query", func(s signing) string {
			s.target, _, _ = strings.Cut(s.target, "?")
			return s.header()
		}}.of(r)).refused(protocol.CodeBadSignature)
		c.do(r).is(success)
	}},
	{"refusal.env", "every route refuses another environment, and takes its own and unknown fields", together, func(c *trial) {
		env := read[wire.Info](c.info().ok()).Env
		for _, r := range c.everyPost(object{"env": freshID()}) {
			c.do(r).refused(protocol.CodeWrongEnv)
		}
		for _, r := range c.everyPost(object{"env": env, "fromALaterRelease": list{object{}}}) {
			c.do(r).ok()
		}
	}},
	{"refusal.unknown", "an unknown route or handler gets a 404, and spends no attempt", together, func(c *trial) {
		// The host's own router may answer for a route that it has not been given.
		if r := c.post("/internal/task/nonesuch", object{}); r.status != http.StatusNotFound {
			r.refused(protocol.CodeUnknownRoute)
		}
		t := c.write(c.task(), 1)
		for _, name := range []string{"conformanceNoSuchHandler", strings.ToUpper(writeHandler)} {
			c.fire(t.with(object{"executorMethod": name})).refused(protocol.CodeUnknownHandler)
		}
		c.fire(t).is(object{"status": "success", "attempt": 1})
	}},
	{"refusal.trigger", "a trigger that lacks a field, contradicts itself or is past a limit is malformed", together, func(c *trial) {
		t := c.write(c.task(), 1)
		for _, field := range []string{"batchId", "taskId", "executorMethod", "triggerTime"} {
			lacking := t.with(nil)
			delete(lacking, field)
			c.malformed(protocol.TriggerPath, lacking)
		}
		for _, fields := range []object{
			{"triggerTime": t.time() + 1}, {"triggerTime": "soon"}, {"taskId": t.task() + "x"},
			{"batchId": fmt.Sprintf("%s@0%d", t.task(), t.time())}, {"shardTotal": 2}, {"shardTotal": 0},
			{"retryCount": -1}, {"timeoutMs": -1}, {"retryDelayMs": -1}, {"maxParallel": -1}, {"overlap": "sometimes"},
			{"caller": strings.Repeat("é", 128)}, {"params": strings.Repeat("x", 64<<10)},
			{"children": list{"no spaces"}}, {"parent": object{"batchId": "none"}},
		} {
			c.malformed(protocol.TriggerPath, t.with(fields))
		}
		c.malformed(protocol.TriggerPath, t.part("#"), t.part("#a b"), t.part("#é"), t.part("#"+strings.Repeat("p", 200)),
			t.shard(2, 2), t.shard(0, 1001), t.shard(1, 2).with(object{"shardIndex": 0}),
			t.part("#a").with(object{"broadcast": true}), c.write(t.task()+" x", 1), c.write(t.task()+strings.Repeat("订", 35), 1))
		c.fire(t).meaning("it was refused so far").is(object{"status": "success", "attempt": 1})
	}},
	{"refusal.others", "so is a sync, a cancel, a query or a note that is not as described", together, func(c *trial) {
		for _, r := range c.everyPost(nil) {
			c.malformed(r.route, raw(`{"env": `), raw(`[]`))
		}
		task := freshID()
		for _, fields := range []object{
			{"taskId": ""}, {"runs": repeated(c.at(1), 1001)}, {"report": object{"source": "s", "definition": "d", "periods": list{}}},
			{"skip": object{"from": 1, "through": 2, "reason": "whim"}}, {"pace": object{"delayMs": 0}},
			{"requests": list{object{"part": "no-hash"}}}, {"withdraw": list{object{"triggerTime": 1, "part": "#a", "reason": "misfire"}}},
		} {
			c.malformed(wire.SyncPath, object{"tasks": list{trigger{"taskId": task}.with(fields)}})
		}
		c.malformed(wire.SyncPath, object{"tasks": repeated(object{"taskId": task}, 201)})
		c.malformed(wire.CancelPath, object{}, object{"batchId": task})
		c.malformed(wire.HistoryPath, object{"run": task}, object{"runs": object{"taskId": task, "limit": 1001}},
			object{"runs": object{"taskId": task, "limit": 1, "outcome": "fine"}}, object{"recent": object{"taskIds": list{task}, "count": 21}},
			object{"chart": object{"from": 1, "stepMs": 1, "buckets": 201}}, object{"chart": object{"from": 1, "stepMs": 0, "buckets": 1}},
			object{"notes": object{"limit": 201}})
		note := trigger{"taskId": task, "key": "k", "user": "u", "action": "run"}
		c.malformed(wire.NotesPath, object{"notes": repeated(note, 201)}, object{"notes": list{note.with(object{"key": ""})}},
			object{"notes": list{note.with(object{"action": "Run"})}})
	}},
	{"refusal.limits", "what is at a limit is taken, and a body over 4 MiB is too_large", together, func(c *trial) {
		t := c.write(c.task(), 1)
		padded := func(size int) raw { return raw(string(encode(t)) + strings.Repeat(" ", size-len(encode(t)))) }
		c.post(protocol.TriggerPath, padded(protocol.MaxRequestBytes+1)).refused(protocol.CodeTooLarge)
		c.post(protocol.TriggerPath, padded(protocol.MaxRequestBytes)).is(success)
		c.fire(c.write(t.task(), 2).with(object{"caller": strings.Repeat("订", 85)}).
			params(object{"pad": strings.Repeat("x", 64<<10-len(`{"pad":""}`))})).is(success)
		c.fire(newTrigger(countHandler, t.task(), c.at(3)).shard(999, 1000).params(object{"batchId": t.id(), "rows": 1})).is(success)
	}},
	{"refusal.old", "an instant before the retention is too_old", together, func(c *trial) {
		horizon := read[wire.SyncAnswer](c.ledger.syncAll(object{"tasks": list{}}).is(object{"prunedBefore": between(2, c.at(0))})).PrunedBefore
		t := newTrigger(writeHandler, c.task(), horizon-1)
		c.fire(t).refused(protocol.CodeTooOld)
		c.cancel(t.id()).refused(protocol.CodeTooOld)
		c.rows(t, 0)
	}},
	{"refusal.stale", "a position of another revision is stale_list, unless the run has its outcome", together, func(c *trial) {
		task, old := c.scheduled()
		current := c.ledger.report(task, "two", c.period("a", 0, 20)).position()
		t := c.write(task, 1)
		c.fire(t.with(object{"position": old})).refused(protocol.CodeStaleList)
		c.fire(c.write(c.task(), 1).with(object{"position": old})).meaning("the task has had no report").refused(protocol.CodeStaleList)
		c.fire(t.with(object{"position": current})).is(object{"status": "success", "attempt": 1})
		c.fire(t.with(object{"position": old})).is(duplicated)
	}},
}
