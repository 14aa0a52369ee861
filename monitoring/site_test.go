// Package monitoring_test holds the rules, the dashboard and their page of the docs to running dispatchers.
package monitoring_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/glebarez/sqlite"
	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/nacostest"
	"github.com/nacron/nacron/internal/testkit/simtime"
)

func TestMain(m *testing.M) {
	simtime.Prepare()
	os.Exit(m.Run())
}

// site is an executor of the service "shop" on SQLite, and a Nacos for its dispatchers.
type site struct {
	*executor.Executor
	t     *testing.T
	db    *gorm.DB
	nacos *nacostest.Server
	url   string
}

func newSite(t *testing.T, traces trace.TracerProvider) *site {
	dsn := filepath.Join(t.TempDir(), "shop.db") + "?_pragma=busy_timeout(20000)&_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)&_txlock=immediate"
	s := &site{t: t, nacos: nacostest.New(t), db: must(gorm.Open(sqlite.Open(dsn), &gorm.Config{Logger: logger.Discard}))}
	t.Cleanup(func() { must(s.db.DB()).Close() })
	s.Executor = must(executor.New(executor.Config{Env: "prod", Service: "shop", DB: s.db, Secret: "secret",
		TracerProvider: traces, Logger: slog.New(slog.DiscardHandler)}))
	s.Handle("work", func(context.Context, executor.Run, *gorm.DB) error { return nil })
	s.Handle("stumble", func(_ context.Context, run executor.Run, _ *gorm.DB) error {
		if run.Attempt == 1 {
			return errors.New("not yet")
		}
		return nil
	})
	s.Handle("fail", func(context.Context, executor.Run, *gorm.DB) error { return errors.New("out of stock") })
	server := simtime.NewServer(t, s)
	s.url = server.URL
	s.background(s.Run)
	return s
}

func (s *site) background(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(simtime.Context(context.Background()))
	done := make(chan error)
	go func() { done <- run(ctx) }()
	stop = sync.OnceFunc(func() {
		if cancel(); <-done != nil {
			s.t.Error("Run has failed")
		}
	})
	s.t.Cleanup(stop)
	return stop
}

// publish takes the tasks as the insides of YAML mappings.
func (s *site) publish(tasks ...string) {
	list := "defaults: {timezone: UTC, executorService: shop, executorMethod: work, retryDelay: 10ms}\n" +
		"tasks:\n  - {" + strings.Join(tasks, "}\n  - {") + "}\n"
	if err := s.nacos.Client(s.t).Publish(s.t.Context(), "", "schedule-tasks-prod.yaml", []byte(list)); err != nil {
		s.t.Fatal(err)
	}
}

// schedule sets timers for now, once the executor has made its tables.
func (s *site) schedule(taskID string, keys ...string) {
	for _, key := range keys {
		simtime.Eventually(s.t, "the timer is set", func() bool {
			return s.db.Transaction(func(tx *gorm.DB) error { return s.Schedule(tx, executor.Timer{Task: taskID, Key: key}) }) == nil
		})
	}
}

// config is that of a dispatcher which reaches the executor over HTTP.
func (s *site) config(registry prometheus.Registerer) dispatcher.Config {
	return dispatcher.Config{Env: "prod", Secret: "secret", Nacos: s.nacos.Client(s.t), Executors: map[string][]string{"shop": {s.url}},
		Metrics: registry, Logger: slog.New(slog.DiscardHandler)}
}

func (s *site) dispatch(cfg dispatcher.Config) (d *dispatcher.Dispatcher, stop func()) {
	d = must(dispatcher.New(cfg))
	return d, s.background(d.Run)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
