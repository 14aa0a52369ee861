//go:build integration && unix

package spring

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/base/timing"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/testjava"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/internal/tools/doctor"
)

func background(t *testing.T, run func(context.Context) error) {
	var running sync.WaitGroup
	running.Go(func() { _ = run(t.Context()) })
	t.Cleanup(running.Wait)
}

// TestEachFaultOfTheDatabaseIsNamed has a service in Go and one in Java on a server of their own.
func TestEachFaultOfTheDatabaseIsNamed(t *testing.T) {
	t.Parallel()
	server, quiet := testservers.StartMySQL(t, "--log-bin=binlog", "--server-id=1", "--log-bin-trust-function-creators=1"), slog.New(slog.DiscardHandler)
	n := startNode(t, testjava.Boot2, server.Database)
	n.db.SetMaxIdleConns(0)
	db, err := gorm.Open(server.Dialector(server.Create(t)), &gorm.Config{Logger: logger.Discard})
	must(t, err)
	pool, err := db.DB()
	must(t, err)
	pool.SetMaxOpenConns(6)
	goConfig := executor.Config{Env: env, DB: db, Secret: n.secret, Logger: quiet}
	e, err := executor.New(goConfig)
	must(t, err)
	e.Handle("conformanceWrite", func(context.Context, executor.Run, *gorm.DB) error { return nil })
	routes := httptest.NewServer(e)
	t.Cleanup(routes.Close)
	background(t, e.Run)

	var alerts sync.Map
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var message struct {
			Alerts []struct{ Kind, Service, Cause, Detail string }
		}
		_ = json.NewDecoder(r.Body).Decode(&message)
		for _, a := range message.Alerts {
			alerts.Store(fmt.Sprint(a.Kind, " ", a.Service, " ", a.Cause), a.Detail)
		}
	}))
	t.Cleanup(hook.Close)
	must(t, os.Setenv("NACRON_ALERT_FAULTS", hook.URL))
	config := dispatcher.Config{Env: env, Secret: n.secret, Logger: quiet, TaskFile: filepath.Join(t.TempDir(), "tasks.yaml"),
		Executors: map[string][]string{"go": {routes.URL}, "java": {"http://" + n.addr}}}
	must(t, os.WriteFile(config.TaskFile, []byte(`defaults: {executorMethod: conformanceWrite, every: 1s}
tasks:
- {taskId: go, executorService: go}
- {taskId: java, executorService: java}
- {taskId: cast, executorService: java, mode: broadcast, timeoutMs: 100, params: {sleepMs: 500}}
alerts: {channels: {ops: {type: webhook, env: NACRON_ALERT_FAULTS}}}
`), 0o600))
	timing.Of(&config).MisfireAfter = 4 * time.Second
	d, err := dispatcher.New(config)
	must(t, err)
	handler, err := d.Console(dispatcher.ConsoleConfig{})
	must(t, err)
	console := httptest.NewServer(handler)
	t.Cleanup(console.Close)
	background(t, d.Run)
	client, err := api.NewClient(api.ClientConfig{URL: console.URL})
	must(t, err)
	testproc.Eventually(t, "the starter's failing broadcast is told", func() bool {
		detail, _ := alerts.Load("failed java ")
		return strings.Contains(fmt.Sprint(detail), "timeoutMs of 100")
	})

	named := func(cause api.Cause, fix string, services ...string) {
		t.Helper()
		for _, service := range services {
			testproc.Eventually(t, fmt.Sprint(service, " has an alert and a task that say ", cause), func() bool {
				_, told := alerts.Load(fmt.Sprint("ledger ", service, " ", cause))
				task, err := client.Task(t.Context(), service)
				return told && err == nil && slices.ContainsFunc(task.Concerns, func(c api.Concern) bool { return c.Cause == cause })
			})
		}
		report, err := doctor.Examine(t.Context(), doctor.Config{Dispatcher: config, Timeout: 3 * time.Second, Now: time.Now, Getenv: os.Getenv})
		must(t, err)
		for _, service := range services {
			if !slices.ContainsFunc(report.Findings, func(f doctor.Finding) bool { return f.Subject == service && strings.Contains(f.Fix, fix) }) ||
				slices.ContainsFunc(report.Findings, func(f doctor.Finding) bool { return f.Check == "index" && f.Status == doctor.Failed }) {
				t.Errorf("for %s on %s, the doctor says %+v", cause, service, report.Findings)
			}
		}
	}
	refusesToStart := func(words string) {
		t.Helper()
		if _, err := executor.New(goConfig); err == nil || !strings.HasPrefix(err.Error(), "executor: "+words) {
			t.Errorf("a new executor says %v", err)
		}
	}

	var held []*sql.Conn
	for range 5 { // the writer has the sixth
		conn, err := pool.Conn(t.Context())
		must(t, err)
		held = append(held, conn)
	}
	named(api.PoolExhausted, "keeps connections", "go")
	for _, conn := range held {
		must(t, conn.Close())
	}

	server.Exec("SET GLOBAL read_only = ON")
	named(api.ReadOnly, "primary", "go", "java")
	refusesToStart("the database is read-only")
	server.Exec("SET GLOBAL read_only = OFF")

	// A test cannot fill a disk, so a trigger gives the server's error for that. As then, rows can still be updated.
	const full = "CREATE TRIGGER full_%[1]s BEFORE INSERT ON %[1]s FOR EACH ROW SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1114, MESSAGE_TEXT = \"The table '%[1]s' is full\""
	for _, schema := range []*sql.DB{pool, n.db} {
		for _, table := range []string{"nacron_attempt", "nacron_batch"} {
			_, err := schema.Exec(fmt.Sprintf(full, table))
			must(t, err)
		}
	}
	named(api.DiskFull, "Free space", "go", "java")
	refusesToStart("the database has no space left")

	// Only new connections get the setting.
	server.Exec("SET GLOBAL binlog_format = STATEMENT")
	admin, err := sql.Open(server.Driver(), server.AdminDSN)
	must(t, err)
	defer admin.Close()
	var ids string
	must(t, admin.QueryRow("SELECT GROUP_CONCAT(id) FROM information_schema.processlist WHERE db IS NOT NULL AND db <> 'information_schema'").Scan(&ids))
	for id := range strings.SplitSeq(ids, ",") {
		_, _ = admin.Exec("KILL " + id) // it may have ended
	}
	named(api.BinlogFormat, "ROW or MIXED", "go", "java")
	refusesToStart("the ledger writes at READ COMMITTED")
}
