//go:build integration

package redisledger_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/executor/redisledger"
	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const shortLease = 2 * time.Second

// site is a ledger in the test Redis, and the settings of the executors that join it.
type site struct {
	testservers.RedisKeys
	t                *testing.T
	lease, retention time.Duration
}

func newSite(t *testing.T) *site {
	t.Parallel()
	return &site{RedisKeys: testservers.Redis(t), t: t}
}

type withLease struct {
	executor.Ledger
	lease time.Duration
}

func (l withLease) Open(ctx context.Context, cfg ledger.Config) (ledger.Store, error) {
	cfg.Lease = l.lease
	return l.Ledger.Open(ctx, cfg)
}

// node is an executor, and its own way to Redis.
type node struct {
	*executor.Executor
	*link
	t   *testing.T
	log *testproc.Log
}

func (s *site) open(l *link) (*node, error) {
	client := redis.NewClient(&redis.Options{Addr: s.Addr, Password: s.Password, Dialer: l.dial})
	s.t.Cleanup(func() { _ = client.Close() })
	client.AddHook(l)
	n := &node{link: l, t: s.t, log: &testproc.Log{}}
	var err error
	n.Executor, err = executor.New(executor.Config{Env: "prod", AllowUnsigned: true, Retention: s.retention, DrainTimeout: time.Millisecond,
		Ledger: withLease{redisledger.NewWithPrefix(client, s.Prefix), s.lease}, Logger: slog.New(slog.NewTextHandler(n.log, nil))})
	return n, err
}

// join starts an executor that has the handler "work".
func (s *site) join(work func(context.Context, executor.Run) error) *node {
	n := must(s.open(&link{}))
	n.HandleWithoutTx("work", work)
	s.t.Cleanup(runInBackground(n.Executor))
	return n
}

func runInBackground(exec *executor.Executor) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- exec.Run(ctx) }()
	return func() {
		cancel()
		must(0, <-done)
	}
}

// dispatch sends a run as a dispatcher in the same process does.
func dispatch(exec *executor.Executor, run protocol.Trigger) protocol.Status {
	return must(wire.OpenLocal(exec.Local()).Trigger(context.Background(), run)).Status
}

func deleteKeys(client *redis.Client, prefix string) {
	ctx := context.Background()
	must(client.Del(ctx, must(client.Keys(ctx, prefix+"*").Result())...).Result())
}

// newRun returns a run that was due a moment ago, with no retry.
func newRun(taskID string) protocol.Trigger {
	t := task.Default()
	t.ID, t.ExecutorMethod, t.Timeout = taskID, "work", 0
	return protocol.NewTrigger(t, time.Now().UnixMilli()-10)
}

// send returns the answer's status, outcome and reason, or the refusal.
func (n *node) send(run protocol.Trigger) string {
	return words(wire.OpenLocal(n.Local()).Trigger(n.t.Context(), run))
}

// follow sends a run until it has an outcome.
func (n *node) follow(run protocol.Trigger) (answer protocol.Answer) {
	n.t.Helper()
	run.Wait = true
	testproc.Eventually(n.t, "an outcome", func() bool {
		answer = must(wire.OpenLocal(n.Local()).Trigger(n.t.Context(), run))
		return answer.Outcome != ""
	})
	return answer
}

func (n *node) sync(ask wire.TaskSync) wire.TaskState {
	return must(wire.OpenLocal(n.Local()).Sync(n.t.Context(), wire.Sync{Tasks: []wire.TaskSync{ask}})).Tasks[0]
}

func (n *node) cancel(run protocol.Trigger) string {
	response := httptest.NewRecorder()
	body := must(json.Marshal(wire.Cancel{BatchID: run.BatchID}))
	n.ServeHTTP(response, httptest.NewRequest(http.MethodPost, wire.CancelPath, bytes.NewReader(body)))
	var answer protocol.Answer
	err := json.Unmarshal(response.Body.Bytes(), &answer)
	return words(answer, err)
}

func words(a protocol.Answer, err error) string {
	if err != nil {
		return err.Error()
	}
	return strings.Join(strings.Fields(fmt.Sprint(a.Status, " ", a.Outcome, " ", a.Reason)), " ")
}

// desk is a handler that works until it is released or its context ends.
type desk struct {
	calls   atomic.Int32
	arrived chan struct{}
	release chan struct{}
	stopped chan error
}

func newDesk() *desk {
	return &desk{arrived: make(chan struct{}, 100), release: make(chan struct{}), stopped: make(chan error, 100)}
}

func (d *desk) work(ctx context.Context, _ executor.Run) error {
	d.calls.Add(1)
	d.arrived <- struct{}{}
	select {
	case <-d.release:
	case <-ctx.Done():
		d.stopped <- context.Cause(ctx)
	}
	return nil
}

// start returns once the handler is at work on the run.
func (d *desk) start(n *node, run protocol.Trigger) {
	n.t.Helper()
	go n.send(run)
	testproc.Receive(n.t, "the handler to start", d.arrived)
}

func succeed(context.Context, executor.Run) error { return nil }

func want[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
