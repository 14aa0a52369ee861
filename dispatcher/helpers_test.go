package dispatcher

import (
	"context"
	"crypto/md5"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/base/dial"
	"github.com/nacron/nacron/internal/testkit/nacostest"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/wire/remote"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	testSecret = "the secret"
	dataID     = "schedule-tasks-test.yaml"
)

// taskList returns a list of tasks that fire every second at the service "svc". Its first entry is on line 3.
func taskList(entries ...string) string {
	list := "defaults: {cron: '* * * * * ?', timezone: UTC, executorService: svc, executorMethod: work}\ntasks:\n"
	for _, entry := range entries {
		list += "  - {" + entry + "}\n"
	}
	return list
}

func checksum(list string) string { return fmt.Sprintf("%x", md5.Sum([]byte(list))) }

func publish(t *testing.T, server *nacostest.Server, list string) {
	t.Helper()
	publishAs(t, server, "", dataID, list)
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// running is a dispatcher that runs until stop is called or the test ends.
type running struct {
	*Dispatcher
	t    *testing.T
	stop func()

	mu     sync.Mutex
	logged []string
}

func start(t *testing.T, cfg Config) *running {
	t.Helper()
	r := &running{t: t}
	cfg.Env, cfg.Secret, cfg.Logger = "test", testSecret, slog.New(slog.NewTextHandler(r, &slog.HandlerOptions{Level: slog.LevelDebug}))
	var err error
	if r.Dispatcher, err = New(cfg); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(dial.With(context.Background(), dialStub))
	done := make(chan error)
	go func() { done <- r.Run(ctx) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("Run returned %v", err)
		}
	})
	t.Cleanup(func() {
		if r.stop(); t.Failed() {
			t.Logf("the log ends:\n%s", strings.Join(r.logged[max(0, len(r.logged)-40):], ""))
		}
	})
	return r
}

func (r *running) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.logged = append(r.logged, string(line))
	return len(line), nil
}

// count returns how many lines of the log hold all the parts.
func (r *running) count(parts ...string) (n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, line := range r.logged {
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
			n++
		}
	}
	return n
}

func (r *running) awaitLog(parts ...string) {
	r.t.Helper()
	testproc.Eventually(r.t, fmt.Sprintf("the log has %q", parts), func() bool { return r.count(parts...) > 0 })
}

func (r *running) awaitStatus(want Status) {
	r.t.Helper()
	testproc.Eventually(r.t, fmt.Sprintf("the status is %+v", want), func() bool { return r.Status() == want })
}

// stub is an executor with only the trigger route. Its 404 has a "code", as those of many frameworks do.
type stub struct {
	t   *testing.T
	url string

	mu  sync.Mutex
	got []protocol.Trigger
}

// stubs has their listeners by made-up address. They are in memory, so that their tests can run in synctest's time.
var (
	stubs    sync.Map
	lastStub atomic.Int32
)

type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error   { close(l.closed); return nil }
func (l *pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

// dialStub reaches the stubs as well as real servers.
func dialStub(ctx context.Context, network, address string) (net.Conn, error) {
	found, isStub := stubs.Load(address)
	if !isStub {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	near, far := net.Pipe()
	select {
	case found.(*pipeListener).conns <- far:
		return near, nil
	case <-found.(*pipeListener).closed:
		return nil, net.ErrClosed
	}
}

func newClient() *remote.Client {
	return remote.New(remote.Config{Secret: testSecret, Now: time.Now, Dispatching: true})
}

// newStub answers with answer, or if that is nil with a success.
func newStub(t *testing.T, answer http.HandlerFunc) *stub {
	s := &stub{t: t}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var trigger protocol.Trigger
		if body, _ := io.ReadAll(r.Body); r.URL.Path != protocol.TriggerPath || json.Unmarshal(body, &trigger) != nil {
			http.Error(w, `{"code": "NOT_FOUND", "error": "no such route"}`, http.StatusNotFound)
			return
		}
		s.mu.Lock()
		s.got = append(s.got, trigger)
		s.mu.Unlock()
		if answer != nil {
			answer(w, r)
			return
		}
		fmt.Fprint(w, `{"status": "success"}`)
	})}
	l := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	address := fmt.Sprint("127.0.0.1:", lastStub.Add(1))
	stubs.Store(address, l)
	go func() { _ = server.Serve(l) }()
	t.Cleanup(func() { _ = server.Close() })
	s.url = "http://" + address
	return s
}

func (s *stub) asService() map[string][]string { return map[string][]string{"svc": {s.url}} }

func (s *stub) triggers(taskID string) []protocol.Trigger {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.got), func(t protocol.Trigger) bool { return t.TaskID != taskID })
}

// await waits for n further triggers of a task, and returns the last.
func (s *stub) await(taskID string, n int) protocol.Trigger {
	s.t.Helper()
	n += len(s.triggers(taskID))
	testproc.Eventually(s.t, fmt.Sprintf("%s has had %d triggers", taskID, n), func() bool { return len(s.triggers(taskID)) >= n })
	return s.triggers(taskID)[n-1]
}

// checkEverySecondOnce fails the test if one of a task's instants was missed or sent twice.
func (s *stub) checkEverySecondOnce(taskID string) {
	s.t.Helper()
	var instants []int64
	for _, trigger := range s.triggers(taskID) {
		instants = append(instants, trigger.TriggerTime)
	}
	slices.Sort(instants)
	for i := 1; i < len(instants); i++ {
		if instants[i]-instants[i-1] != 1000 {
			s.t.Fatalf("%s was sent for %v", taskID, instants)
		}
	}
}

// checkStopped waits until the task "clock" has run for a while, and fails the test if the other has run meanwhile.
func (s *stub) checkStopped(taskID string) {
	s.t.Helper()
	from := s.await("clock", 1).TriggerTime
	s.await("clock", 3)
	for _, trigger := range s.triggers(taskID) {
		if trigger.TriggerTime > from+1000 {
			s.t.Errorf("%s was still sent", trigger.BatchID)
		}
	}
}
