package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// victim returns a healthy process of the kinds, or "". If it is the last of its kind, there is a blackout.
func (c *chaos) victim(kinds string, outage time.Duration) string {
	kind := string(kinds[c.random.IntN(len(kinds))])
	names := slices.DeleteFunc(c.names(kind), func(name string) bool { return c.hurt[name] })
	if len(names) == 0 {
		return ""
	}
	name := pick(c.world, names...)
	c.hurt[name] = true
	c.after(outage, func() { delete(c.hurt, name) })
	// A dispatcher that is cut off learns of no new executor.
	if len(names) == 1 || (kind == "e" && slices.ContainsFunc(c.names("d"), func(d string) bool { return c.dispatchers[d].cut })) {
		c.blackouts = append(c.blackouts, span{c.now, c.now + outage + 15*time.Second})
	}
	c.trace("%s is hurt for %s", name, outage)
	return name
}

func (c *chaos) names(kind string) []string {
	all := slices.Concat(slices.Sorted(maps.Keys(c.dispatchers)), slices.Sorted(maps.Keys(c.executors)))
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(name string) bool { return !strings.HasPrefix(name, kind) })
}

func (c *chaos) restart(name string, outage time.Duration) {
	c.trace("kill %s", name)
	c.kill(name)
	c.after(outage, func() { c.start(name) })
}

func (c *chaos) crash() {
	outage := c.between(0, 25*time.Second)
	if name := c.victim(c.kinds, outage); name != "" {
		c.restart(name, outage)
	}
}

// haunt has a Nacos node die with most of the dispatchers.
func (c *chaos) haunt() {
	outage := c.between(20*time.Second, 60*time.Second)
	for range len(c.names(c.kinds[:1])) - 1 {
		if name := c.victim(c.kinds[:1], outage); name != "" {
			c.world.haunt(name, outage)
			c.after(outage, func() { c.start(name) })
		}
	}
}

func (c *chaos) freeze() {
	outage := c.between(time.Second, 25*time.Second)
	if name := c.victim(c.kinds, outage); name != "" {
		c.process(name).frozenUntil = c.now + outage
	}
}

func (c *chaos) cut() {
	outage := c.between(time.Second, 40*time.Second)
	if d := c.dispatchers[c.victim(c.kinds[:1], outage)]; d != nil {
		c.trace("cut %s", d.name)
		d.cut = true
		c.membersChanged()
		c.after(outage, func() { d.cut = false; c.membersChanged() })
	}
}

// goStale cuts a dispatcher's Nacos node off from its database.
func (c *chaos) goStale() {
	outage := c.between(time.Second, 40*time.Second)
	if name := c.victim(c.kinds[:1], outage); name != "" {
		c.trace("stale %s", name)
		c.stale[name] = max(1, c.dispatchers[name].edition)
		c.after(outage, func() { delete(c.stale, name) })
	}
}

func (c *chaos) skew() {
	if names := c.names(c.kinds[:1]); len(names) > 0 {
		d := c.dispatchers[pick(c.world, names...)]
		d.skew = pick(c.world, -30*time.Second, 30*time.Second, 300*time.Millisecond, -300*time.Millisecond, 0)
		c.trace("skew %s %s", d.name, d.skew)
	}
}

func (c *chaos) request() {
	c.askTwice(pick(c.world, c.edited...).id, wire.Request{Part: fmt.Sprint("#key", c.serial)})
}

// retry has a run of each task retried that has a shard which did not succeed, and then that retry a few times. The
// ledger is to refuse those that are open or have succeeded.
func (c *chaos) retry() {
	for _, e := range c.edited {
		b := c.ledger.Tasks[e.id]
		if b == nil {
			continue
		}
		bad := slices.DeleteFunc(slices.Clone(b.Outcomes), func(o *rules.Outcome) bool { return o.Outcome == protocol.Succeeded })
		if len(bad) == 0 {
			continue
		}
		run := pick(c.world, bad...).Key
		for i := range 3 {
			c.after(time.Duration(i)*c.between(0, 4*time.Second), func() { c.askTwice(e.id, retryOf(b, lastOfChain(b, run))) })
		}
	}
}

// askTwice makes one request twice, and the dispatcher that takes it may die at once.
func (c *chaos) askTwice(id string, r wire.Request) {
	dies := c.random.IntN(3) == 0
	for range 2 {
		if names := c.names(c.kinds[:1]); len(names) > 0 {
			name := pick(c.world, names...)
			c.dispatchers[name].request(id, r, func(id protocol.BatchID, err error) {
				c.trace("%s has requested %s: %v", name, id, err)
				if dies && err == nil && !c.hurt[name] {
					c.hurt[name] = true
					c.blackouts = append(c.blackouts, span{c.now, c.now + 15*time.Second})
					c.after(0, func() { c.restart(name, time.Second) })
					c.after(2*time.Second, func() { delete(c.hurt, name) })
				}
			})
		}
	}
}

func (c *chaos) stall() {
	c.trace("stall")
	c.stalledUntil = c.now + 10*time.Second
	c.blackouts = append(c.blackouts, span{c.now, c.stalledUntil})
}

// goBack has the database fail over to a replica that lags.
func (c *chaos) goBack() {
	if c.lagging {
		return
	}
	saved, lag := c.snapshot(), c.between(0, 20*time.Second)
	c.lagging, c.blackouts = true, append(c.blackouts, span{c.now, c.now + lag + 15*time.Second})
	c.after(lag, func() {
		c.trace("go back by %s", lag)
		c.restore(saved)
		c.lagging = false
	})
}

// stray has an instance with a database of its own join the service for a while.
func (c *chaos) stray() {
	name := fmt.Sprint("s", c.serial)
	c.ledgers[name] = c.anotherLedger(name, false)
	c.start(name)
	c.after(c.between(time.Second, 25*time.Second), func() { c.kill(name) })
}

func (c *chaos) blackout() {
	kind, outage := pick(c.world, strings.Split(c.kinds, "")...), c.between(10*time.Second, 60*time.Second)
	for name := c.victim(kind, outage); name != ""; name = c.victim(kind, outage) {
		c.restart(name, outage)
	}
}
