package conformance

import "time"

var attemptRules = []rule{
	{"attempt.spent", "each failure spends a retry, and the last gives the run its outcome", together, func(c *trial) {
		t := c.write(c.task(), 1).retried(2)
		for n := 1; n <= 2; n++ {
			c.fire(t.failing()).is(object{"status": "failure", "outcome": absent, "reason": "error", "error": containing(plannedFailure),
				"attempt": n, "failures": n})
		}
		c.fire(t.failing()).is(object{"status": "failure", "outcome": "failed", "reason": "error", "attempt": 3})
		c.fire(t.retried(9)).meaning("an outcome is final").is(object{"status": "duplicated", "outcome": "failed", "reason": "error"})
		c.rows(t, 0)
	}},
	{"attempt.doubling", "the backoff doubles up to retryMaxDelayMs, and the handler knows its attempt", together, func(c *trial) {
		t := c.write(c.task(), 1).with(object{"retryCount": 3, "retryDelayMs": 300, "retryMaxDelayMs": 700}).params(object{"failures": 3})
		for _, delay := range []int64{300, 600, 700} {
			c.fire(t).is(object{"status": "failure", "outcome": absent, "retryAfterMs": between(delay/2+1, delay)})
			c.sleep(time.Duration(delay+20) * time.Millisecond)
		}
		c.fire(t).is(object{"status": "success", "attempt": 4})
		c.rows(t, 1)
	}},
	{"attempt.backoff", "no attempt starts before the backoff is over", together, func(c *trial) {
		t := c.stall(c.write(c.task(), 1))
		c.fire(t).is(object{"status": "busy", "reason": "backoff", "outcome": absent, "failures": 1, "retryAfterMs": between(longMs/2, longMs)})
		c.rows(t, 0)
	}},
	{"attempt.elsewhere", "with elsewhere, the instance that made the last attempt declines the next", together, func(c *trial) {
		t := c.write(c.task(), 1).retried(1)
		c.fire(t.failing().with(object{"elsewhere": true})).is(failure)
		c.fire(t.with(object{"elsewhere": true})).is(object{"status": "busy", "reason": "elsewhere", "outcome": absent})
		c.fire(t).is(object{"status": "success", "attempt": 2})
	}},
	{"attempt.timeout", "a timeout spends a retry, and a handler that goes on cannot commit", alone, func(c *trial) {
		task := c.task()
		retried, failed := c.write(task, 1).retried(1), c.write(task, 2)
		slow := object{"timeoutMs": 200, "params": c.sleeping()}
		c.fire(retried.with(slow)).is(object{"status": "failure", "outcome": absent, "reason": "timeout", "failures": 1})
		c.fire(retried).is(object{"status": "success", "attempt": 2})
		c.fire(failed.with(slow)).is(object{"status": "failure", "outcome": "failed", "reason": "timeout"})
		c.sleep(c.hold + 300*time.Millisecond)
		c.rows(retried, 1)
		c.rows(failed, 0)
		c.ledger.readRun(failed).is(ended("failed", "timeout"))
	}},
	{"attempt.unlimited", "a timeoutMs of 0 is no timeout", together, func(c *trial) {
		c.fire(c.steps(c.task(), 1).with(object{"timeoutMs": 0}).params(object{"sleepMs": 100})).is(success)
	}},
	{"attempt.partial", "a handler's own COMMIT fails the run as partial, with no retry", together, func(c *trial) {
		for _, failures := range []int{0, always} {
			t := c.write(c.task(), 1).retried(2)
			c.fire(t.params(object{"commit": true, "failures": failures})).is(object{"status": "failure", "outcome": "failed", "reason": "partial"})
			c.fire(t).is(object{"status": "duplicated", "outcome": "failed", "reason": "partial"})
			c.rows(t, 1)
		}
	}},
}
