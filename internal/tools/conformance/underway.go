package conformance

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// underWay is a trigger whose answer is yet to come.
type underWay struct {
	c *trial
	// sentAt is before the handler began, and seenAt after.
	sentAt atomic.Pointer[time.Time]
	seenAt time.Time
	hangUp context.CancelFunc
	done   chan struct{}
	reply  reply
}

func (c *trial) start(t trigger) *underWay {
	ctx, hangUp := context.WithCancel(c.ctx)
	f := &underWay{c: c, hangUp: hangUp, done: make(chan struct{})}
	f.sentAt.Store(new(time.Now()))
	go func() {
		defer close(f.done)
		f.reply = c.send(ctx, t.request(), func() { f.sentAt.Store(new(time.Now())) })
	}()
	return f
}

// sleeping is the params of a handler that sleeps for the trial's hold.
func (c *trial) sleeping() object { return object{"sleepMs": c.hold.Milliseconds()} }

// startRunning starts a scheduled run whose handler sleeps for the trial's hold, and returns once the ledger shows it at
// work. What the rule does until it calls [underWay.release] must fit in that time.
func (c *trial) startRunning(t trigger) *underWay {
	f := c.start(t)
	c.watched = f
	running := object{"runs": list{object{"shards": including(object{"index": cmp.Or(t["shardIndex"], 0), "running": true})}}}
	for {
		r := c.ledger.readRun(t).ok()
		if r.has(running) {
			f.seenAt = time.Now()
			return f
		}
		select {
		case <-f.done:
			f.reply.is(success)
			r.meaning("its handler was at work").is(running)
		case <-time.After(pollEvery):
		}
	}
}

func (f *underWay) mayHaveEnded() bool { return f != nil && time.Since(*f.sentAt.Load()) >= f.c.hold }

// release says that the rule no longer needs the attempt to be under way.
func (f *underWay) release() *underWay {
	if f.mayHaveEnded() {
		panic(&Failure{Sent: "requests about a run whose handler was at work",
			Expected: fmt.Sprintf("their answers within the %s for which it slept", f.c.hold), Got: "answers after that"})
	}
	f.c.watched = nil
	return f
}

func (f *underWay) answer() reply {
	<-f.done
	return f.reply
}

// outlast waits until a handler that has slept on has had time to commit.
func (f *underWay) outlast() { f.c.sleep(time.Until(f.seenAt.Add(f.c.hold + 500*time.Millisecond))) }
