//go:build linux

package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/glebarez/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/internal/wire/remote"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	secret = "hunter2-of-the-dispatchers"
	token  = `hunter2/of"a+job`
	// asAgent has the test's program be an agent in that folder, so that it can be killed.
	asAgent = "NACRON_TEST_AGENT_IN"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"NACRON_SECRET": secret, "JOB_TOKEN": token, "CLOUD_KEY": "hunter2-of-a-stranger", "LC_PAPER": "C"} {
		_ = os.Setenv(name, value)
	}
	if dir := os.Getenv(asAgent); dir != "" {
		cfg, _, err := configIn(dir, nil, os.Stderr)
		if err != nil {
			panic(err)
		}
		cfg.ledger = func(c *ledger.Config) { c.Lease = time.Second }
		a, err := New(cfg)
		if err != nil {
			panic(err)
		}
		fmt.Println("at", httptest.NewServer(a).URL, "ready")
		panic(a.Run(context.Background()))
	}
	os.Exit(m.Run())
}

// configIn takes SQLite for a nil database.
func configIn(dir string, database gorm.Dialector, log io.Writer) (Config, io.Closer, error) {
	if database == nil {
		database = sqlite.Open(filepath.Join(dir, "agent.db") + "?_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)")
	}
	db, err := gorm.Open(database, &gorm.Config{Logger: logger.Discard})
	if err != nil {
		return Config{}, nil, err
	}
	pool, err := db.DB()
	return Config{DB: db, File: filepath.Join(dir, "handlers.yaml"), Secrets: []string{secret}, Executor: executor.Config{Env: "test", Secret: secret,
		DrainTimeout: time.Millisecond, Logger: slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))}}, pool, err
}

// site is a folder with a handlers file, and the agent that serves it now.
type site struct {
	t        *testing.T
	dir      string
	database gorm.Dialector
	log      testproc.Log
	agent    remote.Executor
	db       *gorm.DB
	stop     func()
}

func newSite(t *testing.T, handlers string) *site {
	s := &site{t: t, dir: t.TempDir()}
	s.write("handlers.yaml", "handlers:\n"+handlers)
	return s
}

// script is the entry of a handler that runs text in a shell.
func script(name, text string, more ...string) string {
	quoted, _ := json.Marshal(text)
	return fmt.Sprintf("  %s: {%s}\n", name, strings.Join(append(more, "command: [sh, -c, "+string(quoted)+"]"), ", "))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, content string) {
	must(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	must(s.t, os.WriteFile(s.path(name), []byte(content), 0o600))
}

func (s *site) read(name string) string {
	content, _ := os.ReadFile(s.path(name))
	return string(content)
}

func (s *site) connect(url string) {
	s.agent = remote.New(remote.Config{Secret: secret, Now: time.Now}).At(url)
}

func (s *site) start() *site {
	cfg, pool, err := configIn(s.dir, s.database, &s.log)
	must(s.t, err)
	a, err := New(cfg)
	must(s.t, err)
	server, done := httptest.NewServer(a), make(chan error)
	ctx, cancel := context.WithCancel(context.Background())
	go func() { done <- a.Run(ctx) }()
	s.db, s.stop = cfg.DB, sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			s.t.Error(err)
		}
		server.Close()
		_ = pool.Close()
	})
	s.t.Cleanup(s.stop)
	s.connect(server.URL)
	return s
}

// startApart starts the agent as a process of its own, whose temporary files are in the folder tmp.
func (s *site) startApart() *testproc.Process {
	must(s.t, os.MkdirAll(s.path("tmp"), 0o700))
	p := testproc.Start(s.t, "the agent", []string{asAgent + "=" + s.dir, "TMPDIR=" + s.path("tmp")}, os.Args[0])
	p.Await(" ready")
	s.connect(regexp.MustCompile(`at (\S+) ready`).FindStringSubmatch(p.Output())[1])
	return p
}

// trigger is for a task that has its handler's name, no timeout, and two retries that come at once.
func trigger(method string) protocol.Trigger {
	def := task.Default()
	def.ID, def.ExecutorMethod, def.Timeout, def.RetryCount, def.RetryDelay = method, method, 0, 2, 0
	t := protocol.NewTrigger(def, time.Now().Add(-time.Second).UnixMilli())
	t.Wait = true
	return t
}

// begin sends a trigger until the file "started" is there.
func (s *site) begin(t protocol.Trigger) {
	ctx, hangUp := context.WithCancel(s.t.Context())
	var sending sync.WaitGroup
	defer sending.Wait()
	defer hangUp()
	sending.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			_, _ = s.agent.Trigger(ctx, t)
		}
	})
	testproc.Eventually(s.t, "the job has started", func() bool { return s.read("started") != "" })
}

// finish sends a trigger until its run has an outcome, as a dispatcher does.
func (s *site) finish(t protocol.Trigger) (answer protocol.Answer) {
	s.t.Helper()
	testproc.Eventually(s.t, t.BatchID+" has an outcome", func() bool {
		var err error
		answer, err = s.agent.Trigger(s.t.Context(), t)
		must(s.t, err)
		return answer.Outcome != ""
	})
	return answer
}

// expect wants a success for the empty reason, and otherwise a failure whose error has text.
func (s *site) expect(t protocol.Trigger, reason protocol.Reason, attempts int, text string) {
	s.t.Helper()
	got := s.finish(t)
	if (got.Outcome == protocol.Succeeded) != (reason == "") || got.Reason != reason || got.Attempt != attempts || !strings.Contains(got.Error, text) {
		s.t.Errorf("%s: got %+v, want the reason %q in attempt %d, with %q", t.TaskID, got, reason, attempts, text)
	}
}

// record returns what the ledger has of the trigger's shard.
func (s *site) record(t protocol.Trigger) wire.ShardDetail {
	s.t.Helper()
	history, err := s.agent.History(s.t.Context(), wire.History{Run: t.BatchID})
	must(s.t, err)
	return history.Run.Shards[0]
}

// logOf waits until the first attempt's log has text, since it is saved after the outcome.
func (s *site) logOf(t protocol.Trigger, text string) (log string) {
	s.t.Helper()
	testproc.Eventually(s.t, "the log has "+text, func() bool {
		log = s.record(t).Attempts[0].Log
		return strings.Contains(log, text)
	})
	return log
}

// alive returns those of the processes in the file "pids" that have not ended. There must be that many in all.
func (s *site) alive(want int) (pids []int) {
	s.t.Helper()
	listed := strings.Fields(s.read("pids"))
	if len(listed) != want {
		s.t.Fatalf("the script has listed %q, want %d processes", listed, want)
	}
	for _, text := range listed {
		if stat, err := os.ReadFile("/proc/" + text + "/stat"); err == nil && !bytes.Contains(stat, []byte(") Z ")) {
			pid, _ := strconv.Atoi(text)
			pids = append(pids, pid)
		}
	}
	return pids
}
