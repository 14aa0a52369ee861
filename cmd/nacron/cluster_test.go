package main

import (
	"context"
	"errors"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/glebarez/sqlite"
	"github.com/prometheus/client_golang/prometheus"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/simtime"
)

func TestMain(m *testing.M) {
	simtime.Prepare()
	os.Exit(m.Run())
}

// shopCluster is a dispatcher with its console, two executors and SQLite, in this process. It is for [simtime.Test].
type shopCluster struct {
	operator
	db       *gorm.DB
	taskFile string
	// While broken is set, the handler "settle" fails in its last shard.
	broken atomic.Bool
	// proceed lets the handler "hold" go on.
	proceed   chan struct{}
	executors []*httptest.Server
	metrics   *prometheus.Registry
	// executor is one of the two, for setting timers.
	executor *executor.Executor
}

// settlement is what the handler "settle" commits.
type settlement struct {
	TaskID, Params string
	At             int64
	Shard          int
}

const shopSecret = "0123456789abcdef0123456789abcdef"

const shopDefaults = "defaults: {executorService: shop, executorMethod: settle, timezone: Asia/Shanghai}\ntasks:\n"

func startShop(t *testing.T, entries string) *shopCluster {
	dsn := "file:" + filepath.Join(t.TempDir(), "shop.db") + "?_pragma=journal_mode(WAL)&_pragma=busy_timeout(30000)&_pragma=synchronous(OFF)&_txlock=immediate"
	return startShopOn(t, sqlite.Open(dsn), entries)
}

func startShopOn(t *testing.T, database gorm.Dialector, entries string) *shopCluster {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	db, err := gorm.Open(database, &gorm.Config{Logger: logger.Discard})
	must(err)
	must(db.AutoMigrate(&settlement{}))
	pool, err := db.DB()
	must(err)
	t.Cleanup(func() { _ = pool.Close() })
	c := &shopCluster{db: db, taskFile: writeTaskFile(t, shopDefaults+entries), proceed: make(chan struct{}), metrics: prometheus.NewRegistry()}
	start := func(run func(context.Context) error) {
		var running sync.WaitGroup
		running.Go(func() {
			if err := run(simtime.Context(t.Context())); err != nil {
				t.Error(err)
			}
		})
		t.Cleanup(running.Wait)
	}

	quiet, urls := slog.New(slog.DiscardHandler), []string{}
	for range 2 {
		exec, err := executor.New(executor.Config{Env: "test", DB: db, Secret: shopSecret, Logger: quiet})
		must(err)
		exec.Handle("settle", c.settle)
		exec.HandleWithoutTx("hold", c.hold)
		exec.Handle("commit", func(_ context.Context, _ executor.Run, tx *gorm.DB) error { return tx.Exec("COMMIT").Error })
		server := simtime.NewServer(t, exec)
		start(exec.Run)
		c.executor = exec
		c.executors, urls = append(c.executors, server), append(urls, server.URL)
	}
	d, err := dispatcher.New(dispatcher.Config{Env: "test", Secret: shopSecret, Metrics: c.metrics, TaskFile: c.taskFile, Executors: map[string][]string{"shop": urls}, Logger: quiet})
	must(err)
	console, err := d.Console(dispatcher.ConsoleConfig{Prefix: "/nacron"})
	must(err)
	server := simtime.NewServer(t, console)
	start(d.Run)
	c.operator = operator{t, server.URL + "/nacron"}
	c.until(`"total"`, "tasks", "--json")
	return c
}

func (c *shopCluster) settle(_ context.Context, run executor.Run, tx *gorm.DB) error {
	run.Logger.Info("settling", "shard", run.ShardIndex)
	if c.broken.Load() && run.ShardIndex == run.ShardTotal-1 {
		return errors.New("the bank is closed")
	}
	return tx.Create(&settlement{run.TaskID, string(run.Params), run.TriggerTime.UnixMilli(), run.ShardIndex}).Error
}

func (c *shopCluster) hold(ctx context.Context, run executor.Run) error {
	run.Logger.Info("holding")
	select {
	case <-c.proceed:
		run.Logger.Info("released")
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-c.t.Context().Done():
		return nil
	}
}

// until repeats a command until it prints the text, with no warning.
func (c *shopCluster) until(text string, args ...string) (e ended) {
	c.t.Helper()
	defer func() {
		if c.t.Failed() {
			c.t.Logf("it last printed:\n%s%s", e.stdout, e.stderr)
		}
	}()
	simtime.Eventually(c.t, strings.Join(args, " ")+" prints "+text, func() bool {
		e = c.try(args...)
		return e.status == 0 && strings.Contains(strings.Join(strings.Fields(e.stdout), " "), text) && !strings.Contains(e.stderr, "warning")
	})
	return e
}

func (c *shopCluster) wantSettlements(want int64, where string, args ...any) {
	c.t.Helper()
	var got int64
	if err := c.db.Model(&settlement{}).Where(where, args...).Count(&got).Error; err != nil || got != want {
		c.t.Errorf("%d settlements where %s %v, want %d (%v)", got, where, args, want, err)
	}
}
