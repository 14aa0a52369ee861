package compat_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/testkit/testcompat"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/pkg/protocol"
)

// shop is the executor that writes the fixtures, and the one that opens them.
type shop struct {
	*executor.Executor
	t *testing.T

	mu   sync.Mutex
	work []string
}

func startShop(t *testing.T, in store, retention time.Duration) *shop {
	cfg := in.Config
	cfg.Env, cfg.AllowUnsigned, cfg.IP, cfg.Port = "prod", true, "shop.example", 8080
	cfg.Retention, cfg.Logger = retention, slog.New(slog.DiscardHandler)
	exec, err := executor.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	s := &shop{Executor: exec, t: t}
	s.handle("close", func(_ context.Context, run executor.Run) error {
		run.Logger.Info("已关闭", "orders", 3, "note", `it's "C:\shop"`)
		return run.SetResult(json.RawMessage(`{"last":9007199254740993}`))
	})
	s.handle("fail", func(context.Context, executor.Run) error { return errors.New("库存 is out of reach") })
	s.handle("archive", func(ctx context.Context, run executor.Run) error {
		for _, key := range []string{"a", "b"} {
			if key == "b" && run.Attempt == 1 {
				return errors.New("the archive is away")
			}
			if cfg.DB != nil {
				must(0, run.Step(ctx, key, func(*gorm.DB) error { s.did("step " + key); return nil }))
			}
		}
		return nil
	})
	s.handle("mail", func(_ context.Context, run executor.Run) error {
		if run.Attempt == 1 {
			<-t.Context().Done()
		}
		return nil
	})
	var running sync.WaitGroup
	running.Go(func() { must(0, exec.Run(t.Context())) })
	t.Cleanup(running.Wait)
	return s
}

func (s *shop) handle(method string, fn func(context.Context, executor.Run) error) {
	s.HandleWithoutTx(method, func(ctx context.Context, run executor.Run) error {
		s.did(fmt.Sprint(method, " ", run.Attempt))
		return fn(ctx, run)
	})
}

func (s *shop) did(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.work = append(s.work, what)
}

func (s *shop) done() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.work)
}

func (s *shop) post(path string, message any) []byte {
	response := httptest.NewRecorder()
	s.ServeHTTP(response, httptest.NewRequest(http.MethodPost, path, bytes.NewReader(must(json.Marshal(message)))))
	if response.Code != http.StatusOK {
		s.t.Errorf("%s is refused: %s", path, response.Body)
	}
	return response.Body.Bytes()
}

// runOf returns a run that has one retry, so many milliseconds after the fixtures' first instant.
func runOf(taskID, method string, afterMs int64) protocol.Trigger {
	t := task.Default()
	t.ID, t.ExecutorMethod, t.RetryCount, t.Timeout = taskID, method, 1, 0
	run := protocol.NewTrigger(t, testcompat.Instant+afterMs)
	run.Caller = "dispatcher-1"
	return run
}

// want sends a run until the executor is neither busy nor at work on it, and checks the status and any outcome.
func (s *shop) want(run protocol.Trigger, want string) {
	s.t.Helper()
	var a protocol.Answer
	testproc.Eventually(s.t, run.BatchID+" is answered", func() bool {
		a = protocol.Answer{}
		must(0, json.Unmarshal(s.post(protocol.TriggerPath, run), &a))
		return a.Status != protocol.StatusBusy && a.Status != protocol.StatusRunning
	})
	if got := strings.TrimSpace(fmt.Sprint(a.Status, " ", a.Outcome)); got != want {
		s.t.Errorf("%s is answered %+v, want %s", run.BatchID, a, want)
	}
}
