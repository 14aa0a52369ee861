//go:build integration && unix

package faults

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// A side is the part of the cluster that a fault has to itself. Faults on different sides may be mixed.
type side int

const (
	dispatchers side = 1 << iota
	executors
	both = dispatchers | executors
)

type fault struct {
	// name groups faults in the report, and point tells those of a group apart.
	name, point string
	side        side
	// do causes the fault and mends it. Its sleeps are the fault's length, not waits for a result.
	do func(*cluster, *rand.Rand)
}

func catalogue() []fault {
	var faults []fault
	for _, point := range []string{"before", "inside", "commit", "committed"} {
		faults = append(faults,
			fault{"kill -9 a dispatcher", point, dispatchers, killAt(point, dispatchers)},
			fault{"freeze a dispatcher", point, dispatchers, freezeAt(point, dispatchers, 6*time.Second)})
	}
	for _, point := range []string{"before", "inside", "commit", "committed"} {
		faults = append(faults,
			fault{"kill -9 an executor", point, executors, killAt(point, executors)},
			fault{"freeze an executor", point, executors, freezeAt(point, executors, 13*time.Second)})
	}
	faults = append(faults,
		fault{"kill -9 an executor", "claim", executors, killAt("claim", executors)},
		fault{"freeze an executor in mid-claim", "", executors, freezeAt("claim", executors, 8*time.Second)},
		fault{"freeze an executor whose connections cannot be ended", "", executors, freezeStranger},
		fault{"all dispatchers down 20 s", "", dispatchers, func(c *cluster, r *rand.Rand) {
			// The last shards of "sharded" are at work, and their child is yet to be requested.
			time.Sleep(time.Until(time.Now().Truncate(2 * time.Second).Add(2*time.Second + slowShards*3/2)))
			allDown(dispatchers, 20*time.Second)(c, r)
		}},
		fault{"all dispatchers down past the misfire threshold", "", dispatchers, allDown(dispatchers, misfireAfter+13*time.Second)},
		fault{"all executors down 10 s", "", executors, allDown(executors, 10*time.Second)},
		fault{"responses lost", "", executors, dropTraffic("downstream")},
		fault{"executor black-holed", "", executors, dropTraffic("upstream")},
		fault{"COMMIT reply lost", "", executors, func(c *cluster, r *rand.Rand) { c.any(executors, r).trap("reply") }},
		fault{"database stalled 10 s", "", executors, stallDatabase},
		fault{"database killed and restarted", "", executors, func(c *cluster, _ *rand.Rand) { c.server.Kill(); c.server.Start() }},
		fault{"stepped job killed midway", "", executors, killAt("midway", executors)},
		fault{"COMMIT held past the next instant", "", executors, holdCommits},
		fault{"cancel races COMMIT", "", executors, raceCancel},
		fault{"pruned batch ID sent again", "", executors, resendPruned},
		fault{"clocks 30 s off, and stepping", "", dispatchers, stepClocks},
		fault{"rolling restart with a new handler", "", both, rollingRestart})
	if *production {
		return append(faults, productionFaults()...)
	}
	return append(faults,
		fault{"edits while a dispatcher is cut off", "", both, editWhileCutOff},
		fault{"Nacos restarted; dispatchers start without it", "", both, restartNacos},
	)
}

func (c *cluster) nodes(s side) []*node {
	if s == dispatchers {
		return c.dispatchers
	}
	return c.executors
}

func (c *cluster) any(s side, r *rand.Rand) *node { return c.nodes(s)[r.IntN(len(c.nodes(s)))] }

// victimAt returns a node of the side once an executor holds handlers at the point. That executor has runs from
// every dispatcher, so any of those has some at the point too.
func (c *cluster) victimAt(point string, s side, r *rand.Rand) *node {
	if s == dispatchers && c.mixed { // the executors are another fault's
		sleepUntil(time.Duration(r.IntN(80)) * time.Millisecond)
		return c.any(s, r)
	}
	e := c.any(executors, r)
	e.trap(point)
	if s == executors {
		return e
	}
	return c.any(s, r)
}

// trap returns while the executor holds a second's runs at the point.
func (n *node) trap(point string) {
	sleepUntil(950 * time.Millisecond)
	n.control("/trap/" + point)
	time.Sleep(150 * time.Millisecond)
}

// sleepUntil waits until the clock is next that far into a second.
func sleepUntil(offset time.Duration) {
	time.Sleep(time.Until(time.Now().Add(-offset).Truncate(time.Second).Add(time.Second + offset)))
}

func killAt(point string, s side) func(*cluster, *rand.Rand) {
	return func(c *cluster, r *rand.Rand) {
		n := c.victimAt(point, s, r)
		n.Kill()
		time.Sleep(3 * time.Second)
		n.start()
	}
}

func freezeAt(point string, s side, length time.Duration) func(*cluster, *rand.Rand) {
	return func(c *cluster, r *rand.Rand) {
		n := c.victimAt(point, s, r)
		n.Signal(syscall.SIGSTOP)
		defer n.Signal(syscall.SIGCONT)
		time.Sleep(length)
		if !c.mixed && s == executors {
			c.recover() // while it is still frozen, with its locks
		}
	}
}

// freezeStranger leaves the outcome's unique row as all that keeps the woken attempts from committing too.
func freezeStranger(c *cluster, r *rand.Rand) {
	n := c.any(executors, r)
	restartAs := func(account string) {
		n.stop()
		n.args[1] = c.dsn(account)
		n.start()
	}
	restartAs("stranger")
	time.Sleep(2 * time.Second) // for every dispatcher to use it again
	n.trap("inside")
	n.Signal(syscall.SIGSTOP)
	time.Sleep(12 * time.Second)
	n.Signal(syscall.SIGCONT)
	restartAs("shop")
}

func allDown(s side, length time.Duration) func(*cluster, *rand.Rand) {
	return func(c *cluster, _ *rand.Rand) {
		for _, n := range c.nodes(s) {
			n.Kill()
		}
		time.Sleep(length)
		for _, n := range c.nodes(s) {
			n.start()
		}
	}
}

// dropTraffic drops all that goes one way between dispatchers and an executor, which Nacos still lists.
func dropTraffic(stream string) func(*cluster, *rand.Rand) {
	return func(c *cluster, r *rand.Rand) {
		toxics := c.any(executors, r).proxy.Toxics
		_, err := toxics.AddToxicJson(strings.NewReader(`{"name": "drop", "type": "timeout", "stream": "` + stream + `", "attributes": {"timeout": 0}}`))
		c.must(err)
		time.Sleep(8 * time.Second)
		c.must(toxics.RemoveToxic(c.t.Context(), "drop"))
	}
}

func stallDatabase(c *cluster, r *rand.Rand) {
	c.any(executors, r).trap("commit")
	c.server.Signal(syscall.SIGSTOP)
	defer c.server.Signal(syscall.SIGCONT)
	time.Sleep(10 * time.Second)
}

// holdCommits has the next runs come due while these have their outcomes written and not committed.
func holdCommits(c *cluster, _ *rand.Rand) {
	sleepUntil(900 * time.Millisecond)
	var held sync.WaitGroup
	for _, e := range c.executors {
		if e.boot == "" {
			held.Go(func() { e.control("/trap/commit?hold=1800ms") })
		}
	}
	held.Wait()
	time.Sleep(2 * time.Second)
}

// raceCancel cancels runs at about the time of their COMMIT, first with that held for a moment and then unaided.
func raceCancel(c *cluster, r *rand.Rand) {
	for round := range 6 {
		if round < len(c.executors) {
			c.executors[round].trap("commit")
		} else {
			sleepUntil(time.Duration(r.IntN(60)) * time.Millisecond)
		}
		id := protocol.BatchID{TaskID: "cancelled", TriggerTime: time.Now().Unix() * 1000}
		c.any(executors, r).call(wire.CancelPath, wire.Cancel{BatchID: id.String()})
	}
}

// resendPruned uses an environment of its own, since the checker needs the whole of the main one's ledger.
func resendPruned(c *cluster, r *rand.Rand) {
	n := &node{c: c, name: "forgetful executor", addr: c.fixedAddr(), boot: c.any(executors, r).boot,
		args: []string{"-dsn", c.dsn("shop"), "-env", "short", "-retention", "2s"}}
	n.start()
	defer n.stop()
	def := task.Default()
	def.ID, def.ExecutorMethod = unlisted, "work"
	trigger := protocol.NewTrigger(def, time.Now().UnixMilli())
	if status := n.call(protocol.TriggerPath, trigger); status != http.StatusOK {
		c.t.Errorf("the first request got HTTP %d", status)
	}
	testproc.Eventually(c.t, "the run is pruned", func() bool { return c.count("SELECT COUNT(*) FROM nacron_batch WHERE env = 'short'") == 0 })
	status := n.call(protocol.TriggerPath, trigger)
	if rows := c.count("SELECT COUNT(*) FROM work WHERE task_id = '%s' AND trigger_time = %d", unlisted, trigger.TriggerTime); status != http.StatusGone || rows != 1 {
		c.t.Errorf("the pruned batch ID got HTTP %d, and has %d rows; want 410 and 1", status, rows)
	}
}

func (n *node) call(path string, message any) (status int) {
	body, err := json.Marshal(message)
	n.c.must(err)
	request, err := http.NewRequest(http.MethodPost, "http://"+n.addr+path, bytes.NewReader(body))
	n.c.must(err)
	request.Close = true
	request.Header.Set(protocol.SignatureHeader, protocol.Sign(secret, time.Now(), http.MethodPost, path, body))
	response, err := http.DefaultClient.Do(request)
	n.c.must(err)
	defer response.Body.Close()
	return response.StatusCode
}

func stepClocks(c *cluster, _ *rand.Rand) {
	for _, skews := range [][size]int{{30, -30, 0}, {30, 30, 30}, {-30, -30, -30}, {0, 0, 0}} {
		for i, d := range c.dispatchers {
			d.control(fmt.Sprintf("/skew/%ds", skews[i%size]))
		}
		time.Sleep(3 * time.Second)
	}
}

func editWhileCutOff(c *cluster, _ *rand.Rand) {
	for _, link := range c.nacosLink {
		link.Stop()
	}
	time.Sleep(3 * time.Second)
	for _, cron := range []string{"0/3 * * * * ?", "", "0/2 * * * * ?"} {
		c.list.editedCron = cron
		c.publish()
		time.Sleep(7 * time.Second)
	}
	for _, link := range c.nacosLink {
		c.must(link.Start())
	}
	c.list.editedCron = everySecond
	c.publish()
}

func rollingRestart(c *cluster, _ *rand.Rand) {
	c.generation++
	for i, e := range c.executors {
		e.stop()
		e.start()
		e.Await("executor is registered")
		if i == 0 {
			c.list.newHandler = c.generation
			c.publish()
		}
		time.Sleep(2 * time.Second)
		c.dispatchers[i%size].stop()
		c.dispatchers[i%size].start()
	}
}

func restartNacos(c *cluster, _ *rand.Rand) {
	c.nacos.Kill()
	time.Sleep(3 * time.Second)
	for _, d := range c.dispatchers {
		d.Kill()
		d.start()
	}
	c.recover() // on the lists from disk alone
	c.nacos.Start()
	time.Sleep(8 * time.Second) // the clients come back one by one, and their lists are short meanwhile
}
