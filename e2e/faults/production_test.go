//go:build integration && unix

package faults

import (
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	_ "github.com/glebarez/sqlite" // for the stray's database

	"github.com/nacron/nacron/internal/testkit/testservers"
)

var production = flag.Bool("production", false, "use a cluster of three Nacos nodes with login, five dispatchers, and MySQL with a replica or PostgreSQL behind PgBouncer")

// crowd is the number of dispatchers in production. All but the last are on the first Nacos node, which is more than a
// task has ranks.
const crowd = 5

// productionFaults are those that one Nacos and one database cannot have.
func productionFaults() []fault {
	faults := []fault{
		{"dispatchers die with their Nacos node", "", both, dieWithNode},
		{"four of five dispatchers frozen", "", dispatchers, freezeMost},
		{"a Nacos node loses its database", "", both, editWhileStale},
		{"a Nacos node is cut off", "", both, func(c *cluster, r *rand.Rand) {
			n := c.nacosCluster.Nodes[r.IntN(len(c.nacosCluster.Nodes))]
			n.Freeze()
			defer n.Thaw()
			time.Sleep(20 * time.Second)
		}},
		{"rolling restart of Nacos", "", both, func(c *cluster, _ *rand.Rand) {
			for _, n := range c.nacosCluster.Nodes {
				n.Kill()
				n.Start()
			}
		}},
		{"dispatchers restart after a bad edit, with no cache", "", both, restartAfterBadEdit},
		{"a pause that no ledger hears of", "", both, pauseUnheard},
		{"an instance has another database", "", executors, joinStray},
		{"a laptop has the tasks in a file", "", dispatchers, joinLaptop},
	}
	if *onPostgres {
		return faults
	}
	return append(faults,
		fault{"switchover", "", executors, func(c *cluster, _ *rand.Rand) { c.switchOver(false, 5*time.Second) }},
		fault{"the primary freezes, and the address moves", "", executors, func(c *cluster, _ *rand.Rand) { c.switchOver(true, 0) }},
		fault{"the primary freezes for longer than the tasks' timeout", "", executors, func(c *cluster, _ *rand.Rand) { c.switchOver(true, 33*time.Second) }},
		fault{"failover to a replica 15 s behind", "", executors, func(c *cluster, _ *rand.Rand) {
			c.pair.CatchUp()
			from := time.Now().UnixMilli()
			c.pair.Lag()
			time.Sleep(15 * time.Second)
			c.pair.FailOver()
			c.setbacks = append(c.setbacks, window{from: from, until: time.Now().UnixMilli()})
		}})
}

func dieWithNode(c *cluster, _ *rand.Rand) {
	ghosts, node := c.dispatchers[:crowd-1], c.nacosCluster.Nodes[0]
	node.Kill()
	for _, d := range ghosts {
		d.Kill()
	}
	time.Sleep(15 * time.Second)
	c.recover() // while the other nodes still list them
	node.Start()
	for _, d := range ghosts {
		d.start()
	}
}

func freezeMost(c *cluster, r *rand.Rand) {
	spared := r.IntN(crowd)
	for _, d := range slices.Delete(slices.Clone(c.dispatchers), spared, spared+1) {
		d.Signal(syscall.SIGSTOP)
		defer d.Signal(syscall.SIGCONT)
	}
	time.Sleep(18 * time.Second)
}

func editWhileStale(c *cluster, _ *rand.Rand) {
	node := c.nacosCluster.Nodes[0]
	node.CutDatabase()
	for _, cron := range []string{"", "0/2 * * * * ?"} {
		c.list.editedCron = cron
		c.publish()
		time.Sleep(10 * time.Second)
	}
	node.HealDatabase()
	c.list.editedCron = everySecond
	c.publish()
}

func (c *cluster) restartDispatchersBare() {
	for _, d := range c.dispatchers {
		d.Kill()
		c.must(os.RemoveAll(d.args[slices.Index(d.args, "-cache")+1]))
	}
	for _, d := range c.dispatchers {
		d.start()
	}
}

func restartAfterBadEdit(c *cluster, _ *rand.Rand) {
	c.store([]byte("tasks: [not: yaml"))
	time.Sleep(2 * time.Second)
	c.restartDispatchersBare()
	c.recover()
	c.publish()
}

func pauseUnheard(c *cluster, _ *rand.Rand) {
	for _, e := range c.executors {
		e.Kill()
	}
	for _, cron := range []string{"", everySecond} {
		c.list.editedCron = cron
		c.publish()
		time.Sleep(map[string]time.Duration{"": 8 * time.Second, everySecond: 3 * time.Second}[cron])
	}
	c.restartDispatchersBare()
	for _, e := range c.executors {
		e.start()
	}
}

func joinStray(c *cluster, _ *rand.Rand) {
	path := filepath.Join(c.t.TempDir(), "laptop.db")
	n := &node{c: c, name: "stray executor", addr: c.fixedAddr()}
	n.args = []string{"-dsn", "file:" + path + "?_pragma=busy_timeout(5000)&_txlock=immediate", "-nacos", c.nacosConfig().Addr,
		"-advertise", n.addr[strings.LastIndex(n.addr, ":")+1:]}
	n.start()
	c.dispatchers[crowd-1].awaitIfUp(c, "another database than its service")
	time.Sleep(8 * time.Second)
	n.stop()
	db := c.open("sqlite", path)
	defer db.Close()
	var tasks int
	if c.must(db.QueryRow("SELECT COUNT(*) FROM nacron_task").Scan(&tasks)); tasks > 0 {
		c.t.Errorf("the stray's ledger has been told of %d tasks", tasks)
	}
}

// awaitIfUp waits for a line of the log, unless another fault has the dispatchers.
func (n *node) awaitIfUp(c *cluster, text string) {
	if !c.mixed {
		n.Await(text)
	}
}

// joinLaptop would fire a task every second that the list has every fourth.
func joinLaptop(c *cluster, _ *rand.Rand) {
	path := filepath.Join(c.t.TempDir(), "tasks.yaml")
	c.must(os.WriteFile(path, []byte("tasks: [{taskId: misfire-all, every: 1s, executorService: workers, executorMethod: work}]"), 0o600))
	n := &node{c: c, name: "laptop", addr: c.fixedAddr(), args: []string{"-tasks", path, "-executor", "http://" + c.executors[0].addr}}
	n.start()
	n.awaitIfUp(c, "another dispatcher runs it from another list")
	time.Sleep(8 * time.Second)
	n.stop()
}

// switchOver catches runs in the middle of their transactions. Later ones cannot be claimed, and only wait.
func (c *cluster) switchOver(frozen bool, takes time.Duration) {
	old := c.pair.Primary
	c.executors[0].trap("inside?hold=2s")
	c.pair.Demote()
	if frozen {
		c.pair.Lag() // it has caught up, and would not stop while it waits for a frozen server
		old.Signal(syscall.SIGSTOP)
	}
	time.Sleep(takes)
	follow := c.pair.Exchange()
	if frozen {
		c.recover()
		old.Signal(syscall.SIGCONT)
	}
	follow()
}

// primary is whichever server of the pair that is.
type primary struct{ pair *testservers.MySQLPair }

func (p primary) Start()             { p.pair.Primary.Start() }
func (p primary) Kill()              { p.pair.Primary.Kill() }
func (p primary) Signal(s os.Signal) { p.pair.Primary.Signal(s) }

// pooled puts a PgBouncer before each account.
func (c *cluster) pooled(direct func(account string) string) func(string) string {
	dsns := map[string]string{}
	for _, account := range []string{"shop", "stranger"} {
		dsns[account] = testservers.StartPgBouncer(c.t, direct(account), 150)
	}
	return func(account string) string { return dsns[account] }
}
