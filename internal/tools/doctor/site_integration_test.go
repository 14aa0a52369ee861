//go:build integration

package doctor

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/nacos"
)

// site is one fault's environment and service, on servers that all the faults share. Config is what it is examined with.
type site struct {
	Config
	t         *testing.T
	env, name string
	// clients are two, since each can register one instance of a service.
	clients []*nacos.Client
	mysql   testservers.Database
	dsn     string

	instances, dispatchers int
}

// faults cause each fault and read its diagnosis: on Nacos 2 and on Nacos 3, unless the name starts with one of them.
type faults map[string]func(*site)

func TestFaults(t *testing.T) {
	t.Parallel()
	mysql := testservers.MySQL(t)
	dsn := mysql.Create(t)
	newExecutor(t, executor.Config{Env: "tables", Secret: secret, DB: openDB(t, mysql.Dialector(dsn))})
	known := faults{}
	for _, some := range []faults{nacosFaults(), dispatcherFaults(), executorFaults(), ledgerFaults()} {
		maps.Copy(known, some)
	}
	// They mostly wait, so -parallel is too few, and all at once would swamp Nacos.
	underWay := make(chan struct{}, 6)
	var all sync.WaitGroup
	defer all.Wait()
	for version, config := range map[string]nacos.Config{"nacos2": testservers.Nacos2(t), "nacos3": testservers.Nacos3(t)} {
		config.Logger = quiet
		clients := []*nacos.Client{connect(t, config), connect(t, config)}
		for name, cause := range known {
			if only, _, limited := strings.Cut(name, ": "); limited && only != version {
				continue
			}
			all.Go(func() {
				underWay <- struct{}{}
				defer func() { <-underWay }()
				t.Run(version+" "+strings.TrimPrefix(name, version+": "), func(t *testing.T) {
					id := strings.ToLower(rand.Text()[:8])
					s := &site{Config: newConfig(id), t: t, env: id, name: "svc-" + id, clients: clients, mysql: mysql, dsn: dsn}
					s.Nacos = config
					cause(s)
				})
			})
		}
	}
}

func connect(t *testing.T, config nacos.Config) *nacos.Client {
	config.AllowOffline = true // a busy server may miss a ping
	client, err := nacos.Connect(t.Context(), config)
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// list publishes the environment's own list: see listFor.
func (s *site) list(entries ...string) { s.publish("", s.ownList(), listFor(s.name, entries...)) }

func (s *site) ownList() string { return "schedule-tasks-" + s.env + ".yaml" }

func (s *site) publish(group, dataID, content string) {
	// The test servers' Derby may refuse writes that meet.
	testproc.Eventually(s.t, "Nacos takes "+dataID, func() bool { return s.clients[0].Publish(s.t.Context(), group, dataID, []byte(content)) == nil })
	testproc.Eventually(s.t, "Nacos serves "+dataID, func() bool {
		served, _ := s.clients[0].ReadConfig(s.t.Context(), group, dataID)
		return string(served) == content
	})
}

func (s *site) executorConfig(edits ...func(*executor.Config)) executor.Config {
	c := executor.Config{Env: s.env, Service: s.name, Secret: secret}
	for _, edit := range edits {
		edit(&c)
	}
	if c.DB == nil && c.Ledger == nil && !c.BroadcastOnly {
		c.DB = openDB(s.t, s.mysql.Dialector(s.dsn))
	}
	return c
}

// executor starts one that registers itself.
func (s *site) executor(edits ...func(*executor.Config)) (*executor.Executor, *httptest.Server) {
	c := s.executorConfig(edits...)
	c.Nacos = s.clients[s.instances]
	s.instances++
	return startExecutor(s.t, c)
}

// register lists an address as a host would that registers itself.
func (s *site) register(url string, metadata map[string]string) {
	host, port := splitAddr(s.t, strings.TrimPrefix(url, "http://"))
	_, err := s.clients[s.instances].Register(s.t.Context(), s.name, nacos.Instance{IP: host, Port: port, Metadata: metadata})
	must(s.t, err)
	s.instances++
}

func (s *site) dispatcher(edits ...func(*dispatcher.Config)) {
	c := dispatcher.Config{Env: s.env, Secret: secret, Nacos: s.clients[s.dispatchers], Logger: quiet}
	for _, edit := range edits {
		edit(&c)
	}
	d, err := dispatcher.New(c)
	must(s.t, err)
	background(s.t, d.Run)
	s.dispatchers++
}

// examine waits until Nacos lists all that was started.
func (s *site) examine() (lines []string) {
	for service, count := range map[string]int{s.name: s.instances, "nacron-dispatcher." + s.env: s.dispatchers} {
		ctx, cancel := context.WithTimeout(s.t.Context(), testproc.Patience)
		if count > 0 {
			must(s.t, s.clients[0].WatchService(ctx, service, func(listed []nacos.Instance, _ error) {
				if len(listed) == count {
					cancel()
				}
			}))
		}
		cancel()
	}
	// None of these faults is a timeout. A busy machine can cause one, and that is rightly reported.
	testproc.Eventually(s.t, "the servers answer in time", func() bool {
		lines = examine(s.t, s.Config)
		slow := slices.ContainsFunc(lines, timedOut.MatchString)
		if slow {
			s.t.Log(lines)
		}
		return !slow
	})
	return lines
}

var timedOut = regexp.MustCompile(`(?i)deadline exceeded|stopped answering|timeout exceeded|i/o timeout`)

// want passes over the lack of a dispatcher, which most faults do not need.
func (s *site) want(patterns ...string) {
	s.t.Helper()
	wantLines(s.t, slices.DeleteFunc(s.examine(), func(line string) bool {
		return s.dispatchers == 0 && strings.HasPrefix(line, "failed dispatchers : none is registered")
	}), patterns...)
}

func splitAddr(t *testing.T, addr string) (string, int) {
	host, portText, err := net.SplitHostPort(addr)
	must(t, err)
	port, err := strconv.Atoi(portText)
	must(t, err)
	return host, port
}

// relayedNacos returns an address at which only the ports with these offsets lead to Nacos.
func (s *site) relayedNacos(offsets ...int) string {
	host, port := splitAddr(s.t, s.Nacos.Addr)
	front := testservers.FreeNacosPort(s.t)
	for _, offset := range offsets {
		startRelay(s.t, fmt.Sprint("127.0.0.1:", front+offset), net.JoinHostPort(host, strconv.Itoa(port+offset)))
	}
	return fmt.Sprint("127.0.0.1:", front)
}

// relay passes TCP on until it is cut. While gate is locked it holds the answers back.
type relay struct {
	addr string
	cut  func()
	gate sync.RWMutex
}

func startRelay(t *testing.T, from, to string) *relay {
	listener, err := net.Listen("tcp", from)
	must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	r := &relay{addr: listener.Addr().String(), cut: func() { _ = listener.Close(); cancel() }}
	t.Cleanup(r.cut)
	go func() {
		for {
			front, err := listener.Accept()
			if err != nil {
				return
			}
			back, err := net.Dial("tcp", to)
			if err != nil {
				_ = front.Close()
				continue
			}
			end := func() { _, _ = front.Close(), back.Close() }
			context.AfterFunc(ctx, end)
			go func() { _, _ = io.Copy(back, front); end() }()
			go func() { _, _ = io.Copy(gated{front, &r.gate}, back); end() }()
		}
	}()
	return r
}

type gated struct {
	to   io.Writer
	gate *sync.RWMutex
}

func (g gated) Write(data []byte) (int, error) {
	g.gate.RLock()
	defer g.gate.RUnlock()
	return g.to.Write(data)
}
