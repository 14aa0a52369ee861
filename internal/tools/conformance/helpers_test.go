package conformance_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"testing"

	"github.com/glebarez/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/tools/conformance"
	"github.com/nacron/nacron/internal/tools/conformance/handlers"
)

const secret = "hunter2"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, dialector gorm.Dialector) *gorm.DB {
	db := must(gorm.Open(dialector, &gorm.Config{Logger: logger.Discard}))
	t.Cleanup(func() { _ = must(db.DB()).Close() })
	return db
}

func openSQLite(t *testing.T) *gorm.DB {
	const options = "?_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)&_pragma=busy_timeout(10000)&_txlock=immediate"
	return open(t, sqlite.Open(filepath.Join(t.TempDir(), "app.db")+options))
}

// startExecutor runs the Go executor with the test handlers, 8 at a time.
func startExecutor(t *testing.T, db *gorm.DB) *executor.Executor {
	exec := must(executor.New(executor.Config{Env: "test", DB: db, Secret: secret, MaxConcurrent: 8, Logger: slog.New(slog.DiscardHandler)}))
	if err := handlers.Add(exec, db); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- exec.Run(ctx) }()
	t.Cleanup(func() {
		if stop(); <-stopped != nil {
			t.Error("the executor has failed")
		}
	})
	return exec
}

func serve(t *testing.T, handler http.Handler) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func check(t *testing.T, url string, level conformance.Level, rules ...string) conformance.Report {
	t.Helper()
	report, err := conformance.Check(t.Context(), conformance.Config{URL: url, Secret: secret, Level: level, Rules: rules})
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func wantLevel(t *testing.T, url string, level conformance.Level) conformance.Report {
	t.Helper()
	report := check(t, url, level)
	for _, failure := range report.Failures() {
		t.Error(failure)
	}
	if report.Reached != level {
		t.Errorf("reached the level %s, and not %s", report.Reached, level)
	}
	return report
}

func wantFailures(t *testing.T, report conformance.Report, rules ...string) {
	t.Helper()
	var failed []string
	for _, failure := range report.Failures() {
		failed = append(failed, failure.Rule)
		t.Log(failure)
	}
	if !slices.Equal(failed, rules) || report.Err() == nil {
		t.Errorf("failed %v, and not %v: %v", failed, rules, report.Err())
	}
}

// wantIdle looks past the protocol at what a check has left in the ledger.
func wantIdle(t *testing.T, db *gorm.DB) {
	t.Helper()
	for what, rows := range map[string]string{
		"scheduled tasks":  "nacron_task WHERE source <> ''",
		"pending entries":  "nacron_pending",
		"tasks in trouble": "nacron_trouble WHERE listed_until >= 1000000000000000",
		"unfinished runs": "nacron_attempt a WHERE shard_total <> (SELECT COUNT(*) FROM nacron_batch b " +
			"WHERE b.env = a.env AND b.trigger_time = a.trigger_time AND b.task_id = a.task_id AND b.part = a.part)",
	} {
		var n int
		if err := db.Raw("SELECT COUNT(*) FROM " + rows).Scan(&n).Error; err != nil || n != 0 {
			t.Errorf("%d %s are left: %v", n, what, err)
		}
	}
}
