//go:build integration && unix

package faults

import (
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"github.com/nacron/nacron/internal/testkit/testjava"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/nacos"
)

const (
	env    = "faults"
	secret = "fault-suite-secret"
	// size is the number of dispatchers, and of executors unless some are in Java.
	size = 3
	// misfireAfter stands in for the minute, and is still longer than the outages that must cost no run.
	misfireAfter = 30 * time.Second
)

type cluster struct {
	t       *testing.T
	program string
	database
	// In production it has nacosCluster in place of nacos, and on MySQL a pair.
	nacos        *testservers.NacosServer
	nacosCluster *testservers.NacosCluster
	pair         *testservers.MySQLPair
	taken        []string

	dispatchers, executors []*node
	// nacosLink carries the first dispatcher's two connections to Nacos.
	nacosLink []*toxiproxy.Proxy

	list       list
	generation int
	setbacks   setbacks
	// mixed: faults on the two sides run at the same time.
	mixed bool
}

// node is a place for a process, which keeps its address across restarts.
type node struct {
	*testproc.Process
	c          *cluster
	name, addr string
	args       []string
	// proxy is the address under which an executor is registered.
	proxy *toxiproxy.Proxy
	// boot is empty for a Go program.
	boot testjava.Boot
}

func startCluster(t *testing.T) *cluster {
	program, err := testproc.Build(t.TempDir(), "github.com/nacron/nacron/e2e/faults/node")
	if err != nil {
		t.Fatal(err)
	}
	c := &cluster{t: t, program: program}
	addrs := c.startNacos()
	c.startDatabase()
	for i, boot := range executorKinds() {
		e := &node{c: c, name: fmt.Sprint("executor", i, boot), addr: c.fixedAddr(), boot: boot}
		e.proxy = c.newProxy("127.0.0.1:0", e.addr)
		_, advertised, _ := net.SplitHostPort(e.proxy.Listen)
		e.args = []string{"-dsn", c.dsn("shop"), "-nacos", c.nacosConfig().Addr, "-advertise", advertised,
			"-cache", filepath.Join(t.TempDir(), "cache"), "-misfire", misfireAfter.String(), "-billing", c.billingDSN}
		c.executors = append(c.executors, e)
	}
	for i, addr := range addrs {
		c.dispatchers = append(c.dispatchers, &node{c: c, name: fmt.Sprint("dispatcher", i), addr: c.fixedAddr(),
			args: []string{"-cache", filepath.Join(t.TempDir(), "cache"), "-misfire", misfireAfter.String(), "-nacos", addr}})
	}
	for _, e := range c.executors {
		e.start()
		e.Await("executor is registered")
	}
	for _, d := range c.dispatchers {
		d.start()
	}
	c.list.editedCron = everySecond
	c.publish()
	c.recover()
	return c
}

// startNacos returns each dispatcher's address for it.
func (c *cluster) startNacos() []string {
	if *production {
		c.nacosCluster = testservers.StartNacosCluster(c.t)
		addrs := slices.Repeat([]string{c.nacosCluster.Config(c.nacosCluster.Nodes[0]).Addr}, crowd-1)
		return append(addrs, c.nacosConfig().Addr)
	}
	c.nacos = testservers.StartNacos(c.t)
	_, direct, _ := net.SplitHostPort(c.nacos.Config().Addr)
	port, _ := strconv.Atoi(direct)
	linked := testservers.FreeNacosPort(c.t)
	for _, offset := range []int{0, 1000} {
		c.nacosLink = append(c.nacosLink, c.newProxy(loopback(linked+offset), loopback(port+offset)))
	}
	return append([]string{loopback(linked)}, slices.Repeat([]string{loopback(port)}, size-1)...)
}

// nacosConfig leaves out a cluster's first node, which faults kill or make stale.
func (c *cluster) nacosConfig() nacos.Config {
	if *production {
		return c.nacosCluster.Config(c.nacosCluster.Nodes[1:]...)
	}
	return c.nacos.Config()
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// fixedAddr is below the ports that the kernel hands out, so that it stays free while its process is down.
func (c *cluster) fixedAddr() string {
	for {
		if addr := loopback(testservers.FreeNacosPort(c.t)); !slices.Contains(c.taken, addr) {
			c.taken = append(c.taken, addr)
			return addr
		}
	}
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) newProxy(listen, upstream string) *toxiproxy.Proxy {
	proxy := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), upstream, listen, upstream)
	c.must(proxy.Start())
	c.t.Cleanup(proxy.Stop)
	return proxy
}

// publish puts the list in Nacos, and notes when.
func (c *cluster) publish() {
	c.store(c.list.edit(c.t))
	c.list.published()
}

func (c *cluster) store(content []byte) {
	testproc.Eventually(c.t, "the list is published", func() bool {
		client, err := nacos.Connect(c.t.Context(), c.nacosConfig())
		if err != nil {
			return false
		}
		defer client.Close()
		return client.Publish(c.t.Context(), "", "schedule-tasks-"+env+".yaml", content) == nil
	})
}

// recover waits for the backlog, and then for the one that has built up meanwhile.
func (c *cluster) recover() {
	c.t.Helper()
	c.catchUp()
	// What came due during one wait is left for the next. A fault that disables a task would rightly drop that backlog,
	// and the checker would call it lost.
	for slow := true; slow; {
		began := time.Now()
		c.catchUp()
		slow = time.Since(began) > 8*time.Second
	}
}

// catchUp waits until every plain and local task has run at an instant after now. They run in order, so none is left before.
func (c *cluster) catchUp() {
	c.t.Helper()
	since := time.Now().UnixMilli()
	caughtUp := drains(func() int {
		behind := c.count("SELECT SUM(GREATEST(0, %[1]d - newest)) + %[1]d * (%[2]d - COUNT(*)) FROM (SELECT MAX(trigger_time) AS newest FROM nacron_batch "+
			"WHERE env = '%[3]s' AND (task_id LIKE 'plain%%' OR task_id LIKE 'local%%') AND part = '' GROUP BY env, task_id, part) AS tasks",
			since, *plainTasks+localTasks, env)
		if behind < 0 {
			return math.MaxInt
		}
		return behind
	})
	if !caughtUp {
		c.t.Fatal("the tasks have stopped catching up")
	}
}

// drains reports whether left falls to 0. It waits for as long as that keeps falling, since speed is not on trial.
func drains(left func() int) bool {
	least, progressAt := math.MaxInt, time.Now()
	for ; time.Since(progressAt) < testproc.Patience; time.Sleep(300 * time.Millisecond) {
		if n := left(); n == 0 {
			return true
		} else if n < least {
			least, progressAt = n, time.Now()
		}
	}
	return false
}

// start starts the process again if it has to: an executor refuses to start while its database is away.
func (n *node) start() {
	testproc.Eventually(n.c.t, n.name+" starts", func() bool {
		if n.Process == nil || n.Exited() {
			n.Process = n.launch([]string{"NACRON_SECRET=" + secret,
				"NACRON_NACOS_USERNAME=" + n.c.nacosConfig().Username, "NACRON_NACOS_PASSWORD=" + n.c.nacosConfig().Password})
		}
		return strings.Contains(n.Output(), "node ready") && !n.Exited()
	})
}

func (n *node) launch(variables []string) *testproc.Process {
	if n.boot != "" {
		return n.boot.Node(n.c.t, n.name, variables, n.springArgs()...)
	}
	args := append([]string{"-listen", n.addr, "-generation", strconv.Itoa(n.c.generation)}, n.args...)
	return testproc.Start(n.c.t, n.name, variables, n.c.program, args...)
}

func (n *node) stop() {
	n.Signal(syscall.SIGTERM)
	if code := n.Wait(); code != 0 && (n.boot == "" || code != testjava.Terminated) {
		n.c.t.Errorf("%s exited with %d", n.name, code)
	}
}

// control calls one of the node's control routes.
func (n *node) control(path string) string {
	n.c.t.Helper()
	client := http.Client{Timeout: 2 * testproc.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Post("http://"+n.addr+path, "", nil)
	n.c.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	n.c.must(err)
	return string(body)
}
