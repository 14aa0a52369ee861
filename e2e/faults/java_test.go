//go:build integration && unix

package faults

import (
	"flag"
	"fmt"
	"net"
	"strings"

	"github.com/nacron/nacron/internal/testkit/testjava"
)

var withJava = flag.Bool("java", false, "run two executors in Go and two in Java, in place of three in Go")

// executorKinds has two in Go at least, since only those are replicas of "app" and get new handlers.
func executorKinds() []testjava.Boot {
	if *withJava {
		return []testjava.Boot{"", testjava.Boot2, "", testjava.Boot3}
	}
	return make([]testjava.Boot, size)
}

// copies is how many instances a broadcast task has.
func copies(taskID string) (n int) {
	for _, boot := range executorKinds() {
		if boot == "" || taskID == "broadcast" {
			n++
		}
	}
	return n
}

// springArgs says to a Java executor what n.args say to one in Go.
func (n *node) springArgs() []string {
	host, port, _ := net.SplitHostPort(n.addr)
	properties := map[string]string{"server.address": host, "server.port": port, "nacron.env": env, "nacron.nacos.service": "workers",
		"nacron.nacos.ip": host, "spring.datasource.hikari.maximum-pool-size": "32", "nacron.max-concurrent": "24"}
	names := map[string]string{"-env": "nacron.env", "-retention": "nacron.retention", "-nacos": "nacron.nacos.server-addr", "-advertise": "nacron.nacos.port"}
	var args []string
	for i := 0; i < len(n.args); i += 2 {
		if name, value := n.args[i], n.args[i+1]; name == "-dsn" {
			args = testjava.DataSource(n.c.t, strings.Replace(value, "@trapped", "@tcp", 1))
		} else if name == "-cache" {
			properties["faults.timers"] = "true"
		} else if names[name] != "" {
			properties[names[name]] = value
		}
	}
	for name, value := range properties {
		args = append(args, "--"+name+"="+value)
	}
	return args
}

// reportShares fails a mixed cluster in which some executor did no work.
func (c *cluster) reportShares() {
	if !*withJava {
		return
	}
	for _, e := range c.executors {
		const attempts = "SELECT COUNT(*) FROM nacron_attempt WHERE env = '" + env + "' AND instance = '%s'"
		made := c.count(attempts, e.proxy.Listen)
		fmt.Printf("%s made %d attempts, and lost %d.\n", e.name, made, c.count(attempts+" AND failure = 'lost'", e.proxy.Listen))
		if made <= 0 {
			c.t.Errorf("%s made no attempt", e.name)
		}
	}
}
