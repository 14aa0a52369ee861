package conformance

import (
	"fmt"
	"maps"

	"github.com/nacron/nacron/pkg/protocol"
)

// The test handlers.
const (
	writeHandler = "conformanceWrite"
	countHandler = "conformanceCount"
	stepsHandler = "conformanceSteps"

	plannedFailure = "planned failure"
	// always is more failures than any run has attempts.
	always = 1000
	// longMs is a delay that no check outlasts.
	longMs = 600_000
)

// The commonest answers.
var (
	success    = object{"status": "success"}
	failure    = object{"status": "failure"}
	duplicated = object{"status": "duplicated"}
	queued     = object{"status": "busy", "reason": "queued", "outcome": absent}
)

// trigger is the body of a request to the trigger route. Its methods return copies.
type trigger object

func newTrigger(handler, task string, instant int64) trigger {
	return trigger{"batchId": fmt.Sprintf("%s@%d", task, instant), "taskId": task, "executorMethod": handler, "triggerTime": instant}
}

func (t trigger) id() string   { return t["batchId"].(string) }
func (t trigger) task() string { return t["taskId"].(string) }
func (t trigger) time() int64  { return t["triggerTime"].(int64) }

func (t trigger) with(fields object) trigger {
	t = maps.Clone(t)
	maps.Copy(t, fields)
	return t
}

func (t trigger) params(params object) trigger { return t.with(object{"params": params}) }
func (t trigger) failing() trigger             { return t.params(object{"failures": always}) }
func (t trigger) part(part string) trigger     { return t.with(object{"batchId": t.id() + part}) }

func (t trigger) shard(index, total int) trigger {
	return t.part(fmt.Sprintf("#shard-%d", index)).with(object{"shardIndex": index, "shardTotal": total})
}

// retried gives the run further attempts, with no wait before them.
func (t trigger) retried(count int) trigger {
	return t.with(object{"retryCount": count, "retryDelayMs": 0})
}

func (t trigger) request() request { return newRequest(protocol.TriggerPath, t) }

// stall leaves a run waiting for a retry, and so holding its task, for the rest of the check.
func (c *trial) stall(t trigger) trigger {
	t = t.with(object{"retryCount": 1, "retryDelayMs": longMs})
	c.fire(t.failing()).is(object{"status": "failure", "outcome": absent})
	return t
}

// count asks whether a run has committed n rows.
func (c *trial) count(t trigger, n int) reply {
	if c.counts++; c.counter == "" {
		c.counter = c.task()
	}
	return c.fire(newTrigger(countHandler, c.counter, c.at(0)+int64(c.counts)).params(object{"batchId": t.id(), "rows": n}))
}

// rows demands that a run has committed n rows.
func (c *trial) rows(t trigger, n int) {
	c.count(t, n).meaning(fmt.Sprintf("the run's committed rows number %d", n)).is(success)
}
