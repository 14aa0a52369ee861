package bridge

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/glebarez/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	testToken  = "the-executors-token"
	testSecret = "the-dispatchers-secret"
	testApp    = "shop"
)

var eventually = testproc.Eventually

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// engines make an empty database each. The integration tests add the servers.
var engines = func(*testing.T) map[string]func(*testing.T) func() gorm.Dialector {
	return map[string]func(*testing.T) func() gorm.Dialector{"sqlite": inSQLite}
}

func inSQLite(t *testing.T) func() gorm.Dialector {
	dsn := filepath.Join(t.TempDir(), "bridge.db") + "?_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)"
	return func() gorm.Dialector { return sqlite.Open(dsn) }
}

// site is a database, and what the bridges on it have in common.
type site struct {
	*testing.T
	dialector func() gorm.Dialector
	cfg       Config

	mu     sync.Mutex
	output bytes.Buffer
}

// newSite's bridges never give a job up, unless the test shortens their patience.
func newSite(t *testing.T, engine func(*testing.T) func() gorm.Dialector) *site {
	t.Parallel()
	s := &site{T: t, dialector: engine(t)}
	s.cfg = Config{Env: "prod", Secret: testSecret, Token: testToken, Logger: slog.New(slog.NewTextHandler(s, &slog.HandlerOptions{Level: slog.LevelDebug})),
		pace: pace{watch: 100 * time.Millisecond, probe: time.Hour, look: 100 * time.Millisecond, call: time.Minute, send: time.Minute, compile: time.Minute, unseen: time.Hour,
			linger: time.Millisecond, heartbeat: time.Hour, patience: map[jobState]time.Duration{jobGone: time.Hour, jobIdle: time.Hour, jobSilent: time.Hour}}}
	t.Cleanup(func() {
		if output := s.logged(); strings.Contains(output, testToken) || strings.Contains(output, testSecret) || t.Failed() {
			t.Errorf("the test has failed, or a secret was logged:\n%s", output[max(0, len(output)-8000):])
		}
	})
	return s
}

func onEachEngine(t *testing.T, test func(*site)) {
	t.Parallel()
	for name, engine := range engines(t) {
		t.Run(name, func(t *testing.T) { test(newSite(t, engine)) })
	}
}

func (s *site) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.output.Write(line)
}

func (s *site) logged() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.output.String()
}

func (s *site) open() *gorm.DB {
	db := must(gorm.Open(s.dialector(), &gorm.Config{Logger: logger.Discard}))
	s.Cleanup(func() { _ = must(db.DB()).Close() })
	return db
}

func (s *site) exec(statement string) {
	s.Helper()
	if err := s.open().Exec(statement).Error; err != nil {
		s.Fatal(err)
	}
}

// node is a running bridge.
type node struct {
	*Bridge
	s    *site
	url  string
	stop func()
}

// start registers the executors, and waits until the bridge has them all.
func (s *site) start(executors ...*mock) *node {
	s.Helper()
	cfg := s.cfg
	cfg.DB = s.open()
	b, err := New(s.Context(), cfg)
	if err != nil {
		s.Fatal(err)
	}
	server, stop := httptest.NewServer(b), background(b.Run)
	n := &node{b, s, server.URL, sync.OnceFunc(func() { stop(); server.Close() })}
	s.Cleanup(n.stop)
	for _, m := range executors {
		if reply := n.register("/xxl-job-admin/api/registry", testApp, m.url); reply.Code != 200 {
			s.Fatalf("registering: %+v", reply)
		}
	}
	if len(executors) > 0 {
		n.awaitInstances(len(executors))
	}
	return n
}

func (n *node) awaitInstances(want int) {
	n.s.Helper()
	eventually(n.s, "the bridge has its executors", func() bool {
		var info wire.Info
		idle.Wake(n.roster.wake)
		return n.call(wire.InfoPath, nil, &info) == http.StatusOK && len(info.Behind) == want && info.Ready == (want > 0)
	})
}

func (n *node) post(path, token string, body io.Reader) (reply adminReply) {
	request := must(http.NewRequest(http.MethodPost, n.url+path, body))
	request.Header.Set("XXL-JOB-ACCESS-TOKEN", token)
	response := must(http.DefaultClient.Do(request))
	defer response.Body.Close()
	_ = json.NewDecoder(response.Body).Decode(&reply)
	return reply
}

func asJSON(v any) io.Reader { return bytes.NewReader(must(json.Marshal(v))) }

func (n *node) register(path, app, address string) adminReply {
	return n.post(path, testToken, asJSON(map[string]string{"registryGroup": "EXECUTOR", "registryKey": app, "registryValue": address}))
}

func (n *node) report(logID int64, code int, message string) adminReply {
	return n.post("/api/callback", testToken, asJSON([]map[string]any{{"logId": logID, "logDateTim": 1, "handleCode": code, "handleMsg": message}}))
}

// call makes a dispatcher's request, and returns the HTTP status or 0.
func (n *node) call(route string, message, answer any) int {
	method, path, body := http.MethodGet, appsPath+testApp+route, []byte(nil)
	if message != nil {
		method, body = http.MethodPost, must(json.Marshal(message))
	}
	request := must(http.NewRequestWithContext(context.Background(), method, n.url+path, bytes.NewReader(body)))
	request.Header.Set(protocol.SignatureHeader, protocol.Sign(testSecret, time.Now(), method, path, body))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_ = json.NewDecoder(response.Body).Decode(answer)
	return response.StatusCode
}

// runOf returns the trigger of a task's nth run, which is due.
func runOf(taskID string, nth int) protocol.Trigger {
	t := task.Default()
	t.ID, t.ExecutorMethod, t.Timeout, t.RetryDelay = taskID, "settle", 0, time.Millisecond
	return protocol.NewTrigger(t, firstRun+int64(nth))
}

var firstRun = time.Now().Add(-time.Minute).UnixMilli()

// send asks once, and returns what waits for the answer.
func (n *node) send(t protocol.Trigger) func() protocol.Answer {
	done := make(chan protocol.Answer, 1)
	go func() {
		var a protocol.Answer
		n.call(protocol.TriggerPath, t, &a)
		done <- a
	}()
	return sync.OnceValue(func() protocol.Answer { return <-done })
}

// drive does what a dispatcher does: it sends the run until that has an outcome.
func (n *node) drive(t protocol.Trigger) func() protocol.Answer {
	var last protocol.Answer
	var driving sync.WaitGroup
	driving.Go(func() {
		for deadline := time.Now().Add(testproc.Patience); last.Outcome == "" && time.Now().Before(deadline) && n.s.Context().Err() == nil; {
			if last = n.send(t)(); last.Outcome == "" {
				time.Sleep(50 * time.Millisecond)
			}
		}
	})
	return func() protocol.Answer {
		driving.Wait()
		return last
	}
}

func (n *node) attempts(t protocol.Trigger) []wire.AttemptDetail {
	var answer wire.HistoryAnswer
	if n.call(wire.HistoryPath, wire.History{Run: t.BatchID}, &answer); answer.Run == nil || len(answer.Run.Shards) == 0 {
		return nil
	}
	return answer.Run.Shards[0].Attempts
}

// expect checks a run's outcome, and how each of its attempts ended.
func (n *node) expect(t protocol.Trigger, a protocol.Answer, outcome protocol.Outcome, failures ...protocol.Reason) {
	n.s.Helper()
	attempts := n.attempts(t)
	matches := a.Outcome == outcome && len(attempts) == len(failures)
	for i := 0; matches && i < len(failures); i++ {
		matches = attempts[i].Failure == failures[i]
	}
	if !matches {
		n.s.Fatalf("%s ended with %+v after %+v; want %s after %q", t.BatchID, a, attempts, outcome, failures)
	}
}
