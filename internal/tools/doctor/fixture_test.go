package doctor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/wire"
)

const secret = "hunter2"

var quiet = slog.New(slog.DiscardHandler)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newConfig(env string) Config {
	return Config{Dispatcher: dispatcher.Config{Env: env, Secret: secret, Logger: quiet},
		Timeout: testproc.Patience, Now: time.Now, Getenv: func(string) string { return "" }}
}

// listFor has the task "a", with no schedule, and further entries.
func listFor(service string, entries ...string) string {
	return "defaults: {executorService: " + service + ", executorMethod: work}\ntasks:\n- {taskId: a}\n" + strings.Join(entries, "\n")
}

// withoutNacos examines a list on disk, whose service "svc" has these URLs.
func withoutNacos(t *testing.T, list string, urls ...string) Config {
	c := newConfig("dev")
	c.Dispatcher.TaskFile, c.Dispatcher.Executors = filepath.Join(t.TempDir(), "tasks.yaml"), map[string][]string{"svc": urls}
	must(t, os.WriteFile(c.Dispatcher.TaskFile, []byte(list), 0o600))
	return c
}

func openDB(t *testing.T, dialector gorm.Dialector) *gorm.DB {
	db, err := gorm.Open(dialector, &gorm.Config{Logger: logger.Discard})
	must(t, err)
	pool, err := db.DB()
	must(t, err)
	t.Cleanup(func() { _ = pool.Close() })
	return db
}

// newExecutor tries again if a busy database outlasts the start's own timeout.
func newExecutor(t *testing.T, c executor.Config) (e *executor.Executor) {
	var err error
	testproc.Eventually(t, "the database answers in time", func() bool {
		e, err = executor.New(c)
		return !errors.Is(err, context.DeadlineExceeded)
	})
	must(t, err)
	return e
}

// serveExecutor serves an executor with the handler "work", which fails the test if it runs.
func serveExecutor(t *testing.T, c executor.Config) (*executor.Executor, *httptest.Server) {
	server := httptest.NewUnstartedServer(nil)
	t.Cleanup(server.Close)
	c.IP, c.Port, c.Logger = "127.0.0.1", server.Listener.Addr().(*net.TCPAddr).Port, quiet
	e := newExecutor(t, c)
	e.HandleWithoutTx("work", func(context.Context, executor.Run) error {
		t.Error("a handler ran")
		return nil
	})
	server.Config.Handler = e
	server.Start()
	return e, server
}

func startExecutor(t *testing.T, c executor.Config) (*executor.Executor, *httptest.Server) {
	e, server := serveExecutor(t, c)
	background(t, e.Run)
	testproc.Eventually(t, "the executor is ready", func() bool {
		info, err := wire.OpenLocal(e.Local()).Info(t.Context())
		return err == nil && info.Ready
	})
	return e, server
}

func background(t *testing.T, run func(context.Context) error) {
	done := make(chan error)
	go func() { done <- run(t.Context()) }()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
}

// silence takes connections at addr and never answers.
func silence(t *testing.T, addr string) string {
	listener, err := net.Listen("tcp", addr)
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

// examine returns a line for each finding: "status check subject: message | detail | fix".
func examine(t *testing.T, c Config) (lines []string) {
	t.Helper()
	report, err := Examine(t.Context(), c)
	must(t, err)
	for _, f := range report.Findings {
		line := strings.Join(slices.Concat([]string{fmt.Sprintf("%s %s %s: %s", f.Status, f.Check, f.Subject, f.Message)}, f.Details, []string{f.Fix}), " | ")
		if (f.Fix == "") != (f.Status == OK) || strings.Contains(line, secret) || (c.Nacos.Password != "" && strings.Contains(line, c.Nacos.Password)) {
			t.Errorf("a fix is missing, or a secret shows: %s", line)
		}
		lines = append(lines, line)
	}
	return lines
}

// fits reports whether the patterns match lines in their order, and leave only ok lines over.
func fits(lines []string, patterns ...string) bool {
	for _, line := range lines {
		if len(patterns) > 0 && regexp.MustCompile("^"+patterns[0]).MatchString(line) {
			patterns = patterns[1:]
		} else if !strings.HasPrefix(line, "ok ") {
			return false
		}
	}
	return len(patterns) == 0
}

func wantLines(t *testing.T, lines []string, patterns ...string) {
	t.Helper()
	if !fits(lines, patterns...) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(lines, "\n"), strings.Join(patterns, "\n"))
	}
}

// wantInTime is for a fault that takes a timeout. It tries again, since a busy machine may make other steps time out too.
func wantInTime(t *testing.T, c Config, patterns ...string) {
	t.Helper()
	c.Timeout = time.Second
	testproc.Eventually(t, fmt.Sprintf("it finds %q in seconds", patterns), func() bool {
		began := time.Now()
		lines := examine(t, c)
		t.Log(time.Since(began), lines)
		return fits(lines, patterns...) && time.Since(began) < 4*c.Timeout
	})
}
