//go:build integration

package nacoscluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/internal/base/nacosdriver"
	"github.com/nacron/nacron/internal/testkit/testjava"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/nacos"
)

// cluster has a client of each node.
type cluster struct {
	*testservers.NacosCluster
	clients []*nacos.Client
}

func TestNacosCluster(t *testing.T) {
	c := cluster{NacosCluster: testservers.StartNacosCluster(t)}
	for _, node := range c.Nodes {
		c.clients = append(c.clients, connect(t, c.Config(node)))
	}
	t.Run("every node gives a version one stamp", c.stamps)
	t.Run("a Spring executor is listed on every node", c.springExecutor)
	t.Run("a node loses the database", c.staleNode)
	t.Run("a node freezes", c.frozenNode)
	t.Run("a node that is starting refuses no password", c.startingNode)
}

func connect(t *testing.T, config nacos.Config) *nacos.Client {
	t.Helper()
	config.Logger, config.AllowOffline = slog.New(slog.NewTextHandler(t.Output(), nil)), true // a busy node may miss a ping
	client, err := nacos.Connect(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// connectAtLast returns a client that knows every node, and is connected to the last.
func (c cluster) connectAtLast(t *testing.T) *nacos.Client {
	t.Helper()
	config := c.Config(c.Nodes[2])
	var relays []*testservers.Address
	for _, node := range c.Nodes[:2] {
		front := testservers.FreeNacosPort(t)
		for _, offset := range []int{0, 1000} {
			relays = append(relays, testservers.NewAddressAt(t, fmt.Sprint("127.0.0.1:", front+offset), fmt.Sprint("127.0.0.1:", portOf(node.Config().Addr)+offset)))
		}
		config.Addr += fmt.Sprint(",127.0.0.1:", front)
	}
	for _, relay := range relays {
		relay.Cut()
		defer relay.Heal()
	}
	return connect(t, config)
}

func portOf(addr string) int {
	_, digits, _ := net.SplitHostPort(addr)
	port, _ := strconv.Atoi(digits)
	return port
}

func publish(t *testing.T, client *nacos.Client, dataID, content string) {
	t.Helper()
	testproc.Eventually(t, "Nacos takes "+dataID, func() bool { return client.Publish(t.Context(), "", dataID, []byte(content)) == nil })
}

// first returns the first answer of a new watch.
func first(t *testing.T, client *nacos.Client, dataID string, known nacos.Stamp) (version nacos.Version, err error) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	_ = client.WatchVersion(ctx, "", dataID, known, func(v nacos.Version, e error) { version, err = v, e; stop() })
	return version, err
}

func (c cluster) stamps(t *testing.T) {
	var last int64
	for i, step := range []string{"one", "two", "one", "one", "one"} { // a rollback, an equal text, and a re-creation
		time.Sleep(time.Second)
		if i == 4 {
			testservers.DeleteConfig(t, c.Config(c.Nodes[0]), "", "stamped")
		}
		publish(t, c.clients[i%3], "stamped", step)
		var stamps []int64
		testproc.Eventually(t, fmt.Sprint("all nodes give step ", i, " one later stamp"), func() bool {
			stamps = nil
			for _, client := range c.clients {
				if v, _ := first(t, client, "stamped", nacos.Stamp{}); string(v.Content) == step && v.StoredAt > last {
					stamps = append(stamps, v.StoredAt)
				}
			}
			return len(stamps) == 3 && slices.Min(stamps) == slices.Max(stamps)
		})
		last = stamps[0]
	}
}

// awaitListed waits until a client sees so many instances.
func awaitListed(t *testing.T, client *nacos.Client, service string, want int) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var seen atomic.Bool
	go func() {
		_ = client.WatchService(ctx, service, func(list []nacos.Instance, _ error) { seen.Store(len(list) == want) })
	}()
	testproc.Eventually(t, fmt.Sprint(service, " has ", want, " instances"), seen.Load)
}

// Nacos makes one node responsible for an address, by its hash in Java. The executor is given another.
func (c cluster) springExecutor(t *testing.T) {
	addr := testproc.FreeAddr(t)
	var hash int32
	for _, char := range addr {
		hash = 31*hash + char
	}
	config := c.Config(c.Nodes[(max(hash, -hash)%3+1)%3])
	p := testjava.Boot2.Node(t, "the executor", []string{"NACRON_SECRET=the-secret-of-this-test"},
		append(testjava.DataSource(t, testservers.MySQL(t).Create(t)), "--server.address=127.0.0.1", fmt.Sprint("--server.port=", portOf(addr)),
			"--nacron.env=prod", "--nacron.nacos.service=spring", "--nacron.nacos.server-addr="+config.Addr,
			"--nacron.nacos.username="+config.Username, "--nacron.nacos.password="+config.Password)...)
	p.Await("node ready")
	for _, client := range c.clients {
		awaitListed(t, client, "spring", 1)
	}
}

func (c cluster) staleNode(t *testing.T) {
	const dataID = "schedule-tasks-stale.yaml"
	list := func(enabled bool) string {
		return fmt.Sprintf("tasks: [{taskId: a, cron: '@daily', executorService: svc, executorMethod: work, enabled: %t}]", enabled)
	}
	publish(t, c.clients[2], dataID, list(true))
	client := c.connectAtLast(t)
	d, err := dispatcher.New(dispatcher.Config{Env: "stale", AllowUnsigned: true, Nacos: client, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- d.Run(ctx) }()
	defer func() { stop(); <-stopped }()
	awaitInForce := func(content string) {
		t.Helper()
		testproc.Eventually(t, "the dispatcher runs "+content, func() bool { return d.Status().Checksum == nacosdriver.Digest([]byte(content)) })
	}
	awaitInForce(list(true))

	c.Nodes[2].CutDatabase()
	defer c.Nodes[2].HealDatabase()
	time.Sleep(time.Second) // for a later stamp
	publish(t, c.clients[0], dataID, list(false))
	var paused nacos.Version
	testproc.Eventually(t, "a sound node serves the pause", func() bool {
		paused, _ = first(t, c.clients[0], dataID, nacos.Stamp{})
		return string(paused.Content) == list(false)
	})
	testproc.Eventually(t, "a client of the stale node alone says so", func() bool {
		v, err := first(t, c.clients[2], dataID, paused.Stamp)
		if err == nil {
			t.Fatalf("it confirmed %s", v.Content)
		}
		return errors.Is(err, nacos.ErrStale)
	})

	awaitInForce(list(false))
	publish(t, client, dataID, list(true)) // which works only once it has left that node
	awaitInForce(list(true))
}

func (c cluster) frozenNode(t *testing.T) {
	client := c.connectAtLast(t)
	c.Nodes[2].Freeze()
	defer c.Nodes[2].Thaw()
	publish(t, c.clients[0], "frozen", "one")
	testproc.Eventually(t, "the client reads from another node", func() bool {
		content, _ := client.ReadConfig(t.Context(), "", "frozen")
		return string(content) == "one"
	})
}

func (c cluster) startingNode(t *testing.T) {
	node := c.Nodes[2]
	node.Kill()
	node.Launch()
	config := c.Config(node)
	config.Logger = slog.New(slog.DiscardHandler)
	for deadline := time.Now().Add(5 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		client, err := nacos.Connect(t.Context(), config)
		if err == nil {
			_ = client.Close()
			break
		}
		if !errors.Is(err, nacos.ErrUnreachable) || time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
	config = c.Config()
	config.Password = strings.ToLower(config.Password)
	if _, err := nacos.Connect(t.Context(), config); !errors.Is(err, nacos.ErrLogin) {
		t.Errorf("with a wrong password: %v", err)
	}
}
