package executor_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const secret = "correct-horse-battery"

type handlerFunc = func(context.Context, executor.Run, *gorm.DB) error

// service is an executor behind an HTTP server. It has the handler "pay".
type service struct {
	*executor.Executor
	db  *gorm.DB
	url string
	log *testproc.Log
	// stop ends Run and waits for it.
	stop func()
}

func (d *database) config(t *testing.T, changes ...func(*executor.Config)) executor.Config {
	cfg := executor.Config{Env: "prod", Secret: secret, DrainTimeout: time.Millisecond, Logger: slog.New(slog.DiscardHandler)}
	for _, change := range changes {
		change(&cfg)
	}
	if cfg.DB == nil {
		cfg.DB = d.open(t)
	}
	return cfg
}

func using(db *gorm.DB) func(*executor.Config) { return func(c *executor.Config) { c.DB = db } }

func (d *database) start(t *testing.T, changes ...func(*executor.Config)) *service {
	t.Helper()
	s := d.prepare(t, changes...)
	s.run(t)
	return s
}

// prepare returns a service whose Run has not been called.
func (d *database) prepare(t *testing.T, changes ...func(*executor.Config)) *service {
	t.Helper()
	cfg, log := d.config(t, changes...), &testproc.Log{}
	cfg.Logger = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	exec, err := executor.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	exec.Handle("pay", func(_ context.Context, run executor.Run, tx *gorm.DB) error { return pay(tx, run, "paid") })
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the executor's log:\n%.4000s", log)
		}
	})
	return &service{Executor: exec, db: cfg.DB, url: serve(t, exec), log: log}
}

func (s *service) run(t *testing.T) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- s.Run(ctx) }()
	s.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("Run: %v", err)
		}
	})
	t.Cleanup(s.stop)
}

func serve(t *testing.T, h http.Handler) (url string) {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func pay(tx *gorm.DB, run executor.Run, note string) error {
	return tx.Create(&payment{run.BatchID, note}).Error
}

var serial atomic.Int64

// newRun returns a run of a new task, due a moment ago, with no retry and no backoff.
func newRun(method string) protocol.Trigger {
	return runOf(fmt.Sprint("task", serial.Add(1)), method, time.Now().UnixMilli()-100)
}

func runOf(taskID, method string, instant int64) protocol.Trigger {
	t := task.Default()
	t.ID, t.ExecutorMethod, t.RetryDelay = taskID, method, 0
	return protocol.NewTrigger(t, instant)
}

// handle registers fn under a new name, and returns a run of it.
func (s *service) handle(fn handlerFunc) protocol.Trigger {
	run := newRun(fmt.Sprint("method", serial.Add(1)))
	s.Handle(run.ExecutorMethod, fn)
	return run
}

func (s *service) handleWithoutTx(fn func(context.Context, executor.Run) error) protocol.Trigger {
	run := newRun(fmt.Sprint("method", serial.Add(1)))
	s.HandleWithoutTx(run.ExecutorMethod, fn)
	return run
}

func signed(key, method, url string, body []byte) *http.Request {
	r := must(http.NewRequest(method, url, bytes.NewReader(body)))
	r.Header.Set(protocol.SignatureHeader, protocol.Sign(key, time.Now(), method, r.URL.RequestURI(), body))
	return r
}

func (s *service) request(path string, message any) *http.Request {
	return signed(secret, http.MethodPost, s.url+path, must(json.Marshal(message)))
}

func do(r *http.Request) (status int, body []byte) {
	response := must(http.DefaultClient.Do(r))
	defer response.Body.Close()
	return response.StatusCode, must(io.ReadAll(response.Body))
}

// answerTo may be called from any goroutine.
func answerTo[T any](t *testing.T, r *http.Request) (answer T) {
	t.Helper()
	if status, body := do(r); status != http.StatusOK || json.Unmarshal(body, &answer) != nil {
		t.Errorf("%s: got %d %s, want an answer", r.URL.Path, status, body)
	}
	return answer
}

func (s *service) send(t *testing.T, run protocol.Trigger) protocol.Answer {
	t.Helper()
	return answerTo[protocol.Answer](t, s.request(protocol.TriggerPath, run))
}

// sendAsync returns a function that waits for the answer.
func (s *service) sendAsync(t *testing.T, run protocol.Trigger) func() protocol.Answer {
	answers := make(chan protocol.Answer, 1)
	go func() { answers <- s.send(t, run) }()
	answer := sync.OnceValue(func() protocol.Answer { return <-answers })
	t.Cleanup(func() { answer() })
	return answer
}

// follow sends a run until it has an outcome, as a dispatcher does.
func (s *service) follow(t *testing.T, run protocol.Trigger) (answer protocol.Answer) {
	t.Helper()
	run.Wait = true
	eventually(t, "an outcome of "+run.BatchID, func() bool {
		answer = s.send(t, run)
		return answer.Outcome != "" || answer.Status == ""
	})
	return answer
}

func (s *service) cancel(t *testing.T, run protocol.Trigger) protocol.Answer {
	t.Helper()
	return answerTo[protocol.Answer](t, s.request(wire.CancelPath, wire.Cancel{BatchID: run.BatchID}))
}

// wantAnswer compares an answer's status, outcome and reason, those that it has, joined by spaces.
func wantAnswer(t *testing.T, got protocol.Answer, want string) {
	t.Helper()
	if summary(got) != want {
		t.Fatalf("got the answer %+v, want %s", got, want)
	}
}

func summary(a protocol.Answer) string {
	return strings.Join(strings.Fields(fmt.Sprintf("%s %s %s", a.Status, a.Outcome, a.Reason)), " ")
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// wantText checks that an error or a string holds each of the parts.
func wantText(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Errorf("got %q, want it to hold %q", fmt.Sprint(got), part)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
