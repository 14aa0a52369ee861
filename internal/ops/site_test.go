// Package ops_test tests the monitor and the operator through the API, on real dispatchers and executors in simulated time.
package ops_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/glebarez/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/base/timing"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/nacostest"
	"github.com/nacron/nacron/internal/testkit/simtime"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	secret = "the secret"
	dataID = "schedule-tasks-test.yaml"
)

func TestMain(m *testing.M) {
	simtime.Prepare()
	os.Exit(m.Run())
}

// site is a Nacos, and a database for the service "shop".
type site struct {
	t     *testing.T
	nacos *nacostest.Server
	db    *gorm.DB
	// failing makes the handler "work" fail in each shard whose bit is set. release ends the handlers "hold" and "deaf".
	failing atomic.Int64
	release chan struct{}
	// shop is that service's latest executor, for setting timers.
	shop *executor.Executor
}

func newSite(t *testing.T, entries ...string) *site {
	s := &site{t: t, nacos: nacostest.New(t), db: openDatabase(t), release: make(chan struct{})}
	s.publish(list(entries...))
	return s
}

func openDatabase(t *testing.T) *gorm.DB {
	dsn := filepath.Join(t.TempDir(), "shop.db") + "?_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)&_pragma=busy_timeout(30000)&_txlock=immediate"
	db := must(gorm.Open(sqlite.Open(dsn), &gorm.Config{Logger: logger.Discard}))(t)
	t.Cleanup(func() { _ = must(db.DB())(t).Close() })
	if err := db.Exec("CREATE TABLE work (task_id TEXT, instant INTEGER, shard INTEGER, params TEXT)").Error; err != nil {
		t.Fatal(err)
	}
	return db
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// list has its first entry on line 3.
func list(entries ...string) string {
	text := "defaults: {timezone: UTC, executorService: shop, executorMethod: work}\ntasks:\n"
	for _, entry := range entries {
		text += "  - {" + entry + "}\n"
	}
	return text
}

func (s *site) publish(list string) {
	s.t.Helper()
	if err := s.nacos.Client(s.t).Publish(s.t.Context(), "", dataID, []byte(list)); err != nil {
		s.t.Fatal(err)
	}
}

func background(t *testing.T, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(simtime.Context(context.Background()))
	done := make(chan error)
	go func() { done <- run(ctx) }()
	stop = sync.OnceFunc(func() {
		if cancel(); <-done != nil {
			t.Error("it did not stop cleanly")
		}
	})
	t.Cleanup(stop)
	return stop
}

func (s *site) executor(service string, db *gorm.DB) (stop func()) {
	server := simtime.NewUnstartedServer(s.t, nil)
	e := must(executor.New(executor.Config{Env: "test", DB: db, Secret: secret, Nacos: s.nacos.Client(s.t), Service: service, IP: "127.0.0.1",
		Port: server.Listener.Addr().(*net.TCPAddr).Port, Tags: map[string]string{"zone": "east"}, DrainTimeout: time.Millisecond,
		Logger: slog.New(slog.DiscardHandler)}))(s.t)
	e.Handle("work", func(_ context.Context, run executor.Run, tx *gorm.DB) error {
		if s.failing.Load()&(1<<run.ShardIndex) != 0 {
			return errors.New("the bank did not answer")
		}
		return tx.Exec("INSERT INTO work VALUES (?, ?, ?, ?)", run.TaskID, run.TriggerTime.UnixMilli(), run.ShardIndex, string(run.Params)).Error
	})
	e.Handle("commit", func(_ context.Context, run executor.Run, tx *gorm.DB) error {
		if run.ShardIndex < run.ShardTotal-1 {
			return errors.New("the bank did not answer")
		}
		return tx.Exec("COMMIT").Error
	})
	e.HandleWithoutTx("hold", func(ctx context.Context, _ executor.Run) error {
		select {
		case <-s.release:
		case <-ctx.Done():
		}
		return ctx.Err()
	})
	e.HandleWithoutTx("half", func(ctx context.Context, run executor.Run) error {
		if run.ShardIndex > 0 {
			<-ctx.Done()
		}
		return errors.New("the bank did not answer")
	})
	e.HandleWithoutTx("deaf", func(context.Context, executor.Run) error { <-s.release; return nil })
	if service == "shop" {
		s.shop = e
	}
	server.Config.Handler = e
	server.Start()
	return background(s.t, e.Run)
}

// work returns what the handler has committed for a task, as "instant/shard", in order.
func (s *site) work(taskID string) (rows []string) {
	if err := s.db.Raw("SELECT instant || '/' || shard FROM work WHERE task_id = ? ORDER BY rowid", taskID).Scan(&rows).Error; err != nil {
		s.t.Fatal(err)
	}
	return rows
}

// operator uses one dispatcher's API, as the user "ann".
type operator struct {
	api.Service
	t    *testing.T
	stop func()

	mu  sync.Mutex
	log bytes.Buffer
}

func (s *site) dispatcher(adjust ...func(*dispatcher.Config)) *operator {
	o := &operator{t: s.t}
	cfg := dispatcher.Config{Env: "test", Secret: secret, Nacos: s.nacos.Client(s.t), Zone: time.UTC, Logger: slog.New(slog.NewTextHandler(o, nil))}
	timing.Of(&cfg).MisfireAfter = 3 * time.Second
	for _, f := range adjust {
		f(&cfg)
	}
	d := must(dispatcher.New(cfg))(s.t)
	server := simtime.NewServer(s.t, must(d.Console(dispatcher.ConsoleConfig{Prefix: "/ops",
		User: func(*http.Request) (string, bool) { return "ann", true }}))(s.t))
	o.Service, o.stop = must(api.NewClient(api.ClientConfig{URL: server.URL + "/ops"}))(s.t), background(s.t, d.Run)
	simtime.Eventually(s.t, "the dispatcher answers", func() bool { _, err := o.Overview(s.t.Context()); return err == nil })
	return o
}

// start returns a dispatcher that has found an executor.
func (s *site) start() *operator {
	s.executor("shop", s.db)
	o := s.dispatcher()
	o.awaitReady()
	return o
}

func (o *operator) awaitReady() {
	o.t.Helper()
	simtime.Eventually(o.t, "shop has a ready executor", func() bool {
		return slices.ContainsFunc(must(o.Cluster(o.t.Context()))(o.t).Services, func(s api.ExecutorService) bool {
			return s.Name == "shop" && len(s.Executors) > 0 && s.Executors[0].State == api.Ready
		})
	})
}

func (o *operator) Write(line []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.log.Write(line)
}

func (o *operator) logged() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.log.String()
}

func (o *operator) trigger(taskID string) string {
	o.t.Helper()
	return must(o.Trigger(o.t.Context(), api.Trigger{TaskID: taskID}))(o.t).BatchID
}

func (o *operator) awaitRun(batchID, what string, holds func(api.RunDetail) bool) (run api.RunDetail) {
	o.t.Helper()
	defer func() {
		if o.t.Failed() {
			o.t.Logf("the run is %s", must(json.Marshal(run))(o.t))
		}
	}()
	simtime.Eventually(o.t, batchID+" "+what, func() bool {
		run = must(o.Run(o.t.Context(), batchID))(o.t)
		return holds(run)
	})
	return run
}

func (o *operator) awaitOutcome(batchID string, want protocol.Outcome) api.RunDetail {
	o.t.Helper()
	run := o.awaitRun(batchID, "has an outcome", func(r api.RunDetail) bool { return r.Outcome != "" })
	if run.Outcome != want {
		o.t.Fatalf("%s has the outcome %s (%s), want %s", batchID, run.Outcome, run.Reason, want)
	}
	return run
}

// awaitConcern waits until the overview has such a concern, or if not present until it has none.
func (o *operator) awaitConcern(kind api.Kind, taskID string, present bool) (found api.Concern) {
	o.t.Helper()
	simtime.Eventually(o.t, fmt.Sprintf("%q being %s is %t", taskID, kind, present), func() bool {
		return present == slices.ContainsFunc(must(o.Overview(o.t.Context()))(o.t).Concerns, func(c api.Concern) bool {
			found = c
			return c.Kind == kind && c.TaskID == taskID
		})
	})
	return found
}

func codeOf[T any](_ T, err error) api.Code {
	if e, ok := errors.AsType[*api.Error](err); ok {
		return e.Code
	}
	return api.Code(fmt.Sprint(err))
}

func idOf(taskID string, instant int64) string {
	return protocol.BatchID{TaskID: taskID, TriggerTime: instant}.String()
}

// hourly is a schedule whose instants are half an hour from now, so that none comes during a test. The last was at past.
func hourly() (fields string, past int64) {
	last := time.Now().Add(-30 * time.Minute).UTC().Truncate(time.Minute)
	return fmt.Sprintf("cron: '0 %d * * * ?'", last.Minute()), last.UnixMilli()
}

const hour = int64(time.Hour / time.Millisecond)
