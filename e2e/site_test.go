//go:build integration

package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/netip"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/nacos"
)

const (
	service = "task-executor"
	dataID  = "schedule-tasks-prod.yaml"
)

// site is one test's own Nacos namespace, schema and secret.
type site struct {
	t      *testing.T
	nacos  nacos.Config
	client *nacos.Client
	dsn    string
	db     *gorm.DB
	secret string
}

func newSite(t *testing.T, config nacos.Config) *site {
	t.Helper()
	return newSiteOn(t, config, testservers.MySQL(t))
}

func newSiteOn(t *testing.T, config nacos.Config, database testservers.Database) *site {
	t.Helper()
	s := &site{t: t, nacos: config, dsn: database.Create(t), secret: rand.Text()}
	s.client = s.connect()
	s.openDatabase()
	return s
}

func (s *site) connect() *nacos.Client {
	s.t.Helper()
	config := s.nacos
	config.Logger = slog.New(slog.DiscardHandler)
	var client *nacos.Client
	eventually(s.t, func() (err error) {
		client, err = nacos.Connect(s.t.Context(), config)
		return err
	})
	s.t.Cleanup(func() { _ = client.Close() })
	return client
}

func (s *site) publish(list string) {
	s.t.Helper()
	s.publishAs("", dataID, list)
}

// publishAs tries again, since Nacos's embedded database sometimes refuses one of several first writes.
func (s *site) publishAs(group, dataID, content string) {
	s.t.Helper()
	eventually(s.t, func() error { return s.client.Publish(s.t.Context(), group, dataID, []byte(content)) })
}

// taskList returns a list of tasks that write a row every second, unless their entries say otherwise.
func taskList(entries ...string) string {
	list := "defaults: {cron: '* * * * * ?', timezone: UTC, executorService: " + service + ", executorMethod: write}\ntasks:\n"
	for _, entry := range entries {
		list += "  - {" + entry + "}\n"
	}
	return list
}

// many returns n entries, with the IDs stem-0 and so on.
func many(n int, stem, fields string) (entries []string) {
	for i := range n {
		entries = append(entries, fmt.Sprintf("taskId: %s-%d, %s", stem, i, fields))
	}
	return entries
}

// register lists addr as a service that knows nothing of Nacron would.
func (s *site) register(addr string) {
	s.t.Helper()
	at := netip.MustParseAddrPort(addr)
	if _, err := s.connect().Register(s.t.Context(), service, nacos.Instance{IP: at.Addr().String(), Port: int(at.Port())}); err != nil {
		s.t.Fatal(err)
	}
}

// awaitListed returns a service's instances once Nacos lists n of them.
func (s *site) awaitListed(name string, n int) (listed []nacos.Instance) {
	s.t.Helper()
	ctx, found := context.WithTimeout(s.t.Context(), testproc.Patience)
	defer found()
	err := s.client.WatchService(ctx, name, func(instances []nacos.Instance, _ error) {
		if listed = instances; len(listed) == n {
			found()
		}
	})
	if err != nil || len(listed) != n {
		s.t.Fatalf("Nacos lists %v under %s, want %d instances; error %v", listed, name, n, err)
	}
	return listed
}

// server is a running program, and the address that it serves.
type server struct {
	*testproc.Process
	addr string
}

func (p server) url() string { return "http://" + p.addr }

var servedAddress = regexp.MustCompile(`serving .*address=(\S+)\n`)

func awaitAddress(t *testing.T, p *testproc.Process) server {
	t.Helper()
	p.Await("address=")
	testproc.Eventually(t, "it prints its address", func() bool { return servedAddress.MatchString(p.Output()) })
	return server{p, servedAddress.FindStringSubmatch(p.Output())[1]}
}

func (s *site) launch(program string, args ...string) *testproc.Process {
	s.t.Helper()
	env := []string{"NACRON_SECRET=" + s.secret, "NACRON_NACOS_PASSWORD=" + s.nacos.Password}
	return testproc.Start(s.t, program, env, filepath.Join(programs, program), args...)
}

func (s *site) start(program string, args ...string) server {
	s.t.Helper()
	return awaitAddress(s.t, s.launch(program, args...))
}

func nacosFlags(config nacos.Config, more ...string) []string {
	return append([]string{"--env=prod", "--nacos=" + config.Addr, "--namespace=" + config.Namespace, "--username=" + config.Username}, more...)
}

func (s *site) serve(args ...string) server {
	s.t.Helper()
	return s.start("nacron", append([]string{"serve", "--listen=127.0.0.1:0"}, nacosFlags(s.nacos, args...)...)...)
}

func (s *site) worker(args ...string) server {
	s.t.Helper()
	return s.start("worker", nacosFlags(s.nacos, append(args, "--dsn="+s.dsn)...)...)
}

func (s *site) ordersFlags() []string {
	return nacosFlags(s.nacos, "--listen=127.0.0.1:0", "--dsn="+s.dsn)
}

// awaitInstances waits until what a dispatcher last said of the service is that it has n instances.
func awaitInstances(t *testing.T, dispatcher server, n int) {
	t.Helper()
	eventually(t, func() error {
		said := linesWith(dispatcher.Output(), "instances are known")
		if len(said) == 0 || !strings.HasSuffix(said[len(said)-1], fmt.Sprint("instances=", n)) {
			return fmt.Errorf("the dispatcher does not know of %d instances: %q", n, said)
		}
		return nil
	})
}

// awaitLine returns the first line of a program's output that holds all the parts.
func awaitLine(t *testing.T, p *testproc.Process, parts ...string) string {
	t.Helper()
	testproc.Eventually(t, fmt.Sprintf("a line holds %q", parts), func() bool { return len(linesWith(p.Output(), parts...)) > 0 })
	return linesWith(p.Output(), parts...)[0]
}

func linesWith(output string, parts ...string) (lines []string) {
	for line := range strings.Lines(output) {
		line, matches := strings.CutSuffix(line, "\n")
		for _, part := range parts {
			matches = matches && strings.Contains(line, part)
		}
		if matches {
			lines = append(lines, line)
		}
	}
	return lines
}

// eventually polls until check returns nil, and otherwise fails the test with its last error.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(testproc.Patience); ; time.Sleep(200 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still after %s: %v", testproc.Patience, err)
		}
	}
}
