//go:build integration

package cutover

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/glebarez/sqlite"
	"github.com/go-sql-driver/mysql"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/internal/xxljob/bridge"
	"github.com/nacron/nacron/internal/xxljob/importer"
	"github.com/nacron/nacron/pkg/schedule"
)

const (
	token  = "the-executors-token"
	secret = "0123456789abcdef0123456789abcdef"
)

var shanghai = must(schedule.Zone("Asia/Shanghai"))

// shop is an admin's database with one app, and that app's executor.
type shop struct {
	*testing.T
	// db is the owner's. cfg has an account of its own.
	db      *sql.DB
	account string
	cfg     Config
	// written is the zone of the tables' dates.
	written  *time.Location
	executor *httptest.Server

	mu sync.Mutex
	// bridge is where the executor reports. calls counts its requests by route, and its jobs by "handler(param)".
	bridge string
	calls  map[string]int
	// logs are by the admin's log ID, and busy by its job ID.
	logs map[int64]string
	busy map[int64]bool
}

func newShop(t *testing.T, server testservers.Database, written *time.Location) *shop {
	t.Parallel()
	own := must(mysql.ParseDSN(server.Create(t)))
	root := must(mysql.ParseDSN(server.AdminDSN))
	root.DBName, root.MultiStatements = own.DBName, true
	s := &shop{T: t, db: must(sql.Open("mysql", root.FormatDSN())), account: own.User, written: written,
		calls: map[string]int{}, logs: map[int64]string{}, busy: map[int64]bool{}}
	s.executor = httptest.NewServer(s)
	t.Cleanup(func() { s.executor.Close(); s.db.Close() })
	for _, name := range []string{"tables.sql", "log.sql"} {
		s.exec(string(must(os.ReadFile("../importer/testdata/" + name))))
	}
	s.exec(fmt.Sprintf("REVOKE ALL ON %[1]s.* FROM %[1]s; GRANT SELECT ON %[1]s.* TO %[1]s", s.account))
	s.exec("INSERT INTO xxl_job_group (id, app_name, address_list, update_time) VALUES (1, 'shop', ?, ?)", s.executor.URL+"/", s.date(time.Now()))
	s.cfg = Config{Import: importer.Config{DSN: own.FormatDSN(), Zone: shanghai, Group: "XXL_JOB"}, Token: token, Days: 3, Say: t.Logf,
		pace: pace{poll: 100 * time.Millisecond, silence: 300 * time.Millisecond, arrival: testproc.Patience, lead: time.Second, drain: 6 * time.Second, patience: 20 * time.Second}}
	return s
}

func (s *shop) exec(statement string, args ...any) sql.Result {
	s.Helper()
	result, err := s.db.Exec(statement, args...)
	if err != nil {
		s.Error(err)
	}
	return result
}

func (s *shop) number(query string, args ...any) (n int64) {
	s.Helper()
	if err := s.db.QueryRow(query, args...).Scan(&n); err != nil {
		s.Error(err)
	}
	return n
}

func (s *shop) date(at time.Time) string { return at.In(s.written).Format(time.DateTime) }

// job adds one whose task is shop.HANDLER. more is the rest of its SET clause.
func (s *shop) job(id int, handler, more string) {
	s.Helper()
	s.exec("INSERT INTO xxl_job_info SET id = ?, executor_handler = ?"+more, id, handler)
}

func running(scheduleType, conf string, last, next time.Time) string {
	return fmt.Sprintf(", schedule_type = '%s', schedule_conf = '%s', trigger_status = 1, trigger_last_time = %d, trigger_next_time = %d",
		scheduleType, conf, max(0, last.UnixMilli()), next.UnixMilli())
}

// row adds one to the log, and returns its ID.
func (s *shop) row(jobID int, at time.Time, why, more string) int64 {
	s.Helper()
	return must(s.exec("INSERT INTO xxl_job_log SET job_id = ?, trigger_time = ?, trigger_msg = ?, executor_address = ?"+more,
		jobID, s.date(at), "类型："+why+"触发<br>", s.executor.URL+"/").LastInsertId())
}

func (s *shop) succeeded(at time.Time) string {
	return ", handle_code = 200, handle_time = '" + s.date(at) + "'"
}

func (s *shop) with(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *shop) count(call string) (n int) {
	s.with(func() { n = s.calls[call] })
	return n
}

// ends has the executor's log show how one of the admin's runs has ended.
func (s *shop) ends(logID int64, code int) {
	s.with(func() {
		s.logs[logID] = fmt.Sprint("xxl-job job execute end(finish) ---<br>--- Result: handleCode=", code)
	})
}

// ServeHTTP is the executor, whose jobs succeed at once.
func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var got struct {
		JobID, LogID                    int64
		ExecutorHandler, ExecutorParams string
	}
	_ = json.NewDecoder(r.Body).Decode(&got)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls[r.URL.Path]++
	reply := map[string]any{"code": 200}
	switch {
	case r.Header.Get("XXL-JOB-ACCESS-TOKEN") != token:
		reply = map[string]any{"code": 500, "msg": "another token"}
	case r.URL.Path == "/idleBeat" && s.busy[got.JobID]:
		reply["code"] = 500
	case r.URL.Path == "/log":
		reply["content"] = map[string]any{"toLineNum": min(1, len(s.logs[got.LogID])), "logContent": s.logs[got.LogID]}
	case r.URL.Path == "/run":
		s.calls[got.ExecutorHandler+"("+got.ExecutorParams+")"]++
		go post(s.bridge+"/api/callback", []map[string]any{{"logId": got.LogID, "handleCode": 200}})
	}
	_ = json.NewEncoder(w).Encode(reply)
}

func post(url string, message any) {
	request := must(http.NewRequest(http.MethodPost, url, bytes.NewReader(must(json.Marshal(message)))))
	request.Header.Set("XXL-JOB-ACCESS-TOKEN", token)
	if response, err := http.DefaultClient.Do(request); err == nil {
		response.Body.Close()
	}
}

// background returns what ends the loop and waits for it.
func (s *shop) background(loop func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var looping sync.WaitGroup
	looping.Go(func() { loop(ctx) })
	stop = func() { cancel(); looping.Wait() }
	s.Cleanup(stop)
	return stop
}

// startNacron starts a bridge that the executor has registered with, and a dispatcher with this list.
func (s *shop) startNacron(list string) {
	dir, quiet := s.TempDir(), slog.New(slog.DiscardHandler)
	db := must(gorm.Open(sqlite.Open(filepath.Join(dir, "bridge.db")+"?_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)&_txlock=immediate"),
		&gorm.Config{Logger: logger.Discard}))
	s.Cleanup(func() { _ = must(db.DB()).Close() })
	b := must(bridge.New(s.Context(), bridge.Config{Env: "prod", DB: db, Secret: secret, Token: token, Logger: quiet}))
	server := httptest.NewServer(b)
	s.Cleanup(server.Close)
	s.background(b.Run)
	s.with(func() { s.bridge = server.URL })
	post(server.URL+"/api/registry", map[string]string{"registryGroup": "EXECUTOR", "registryKey": "shop", "registryValue": s.executor.URL})

	file := filepath.Join(dir, "tasks.yaml")
	if err := os.WriteFile(file, []byte(list), 0o600); err != nil {
		s.Fatal(err)
	}
	d := must(dispatcher.New(dispatcher.Config{Env: "prod", Secret: secret, TaskFile: file, Logger: quiet,
		Executors: map[string][]string{"XXL_JOB@@shop": {server.URL + "/apps/shop"}}}))
	console := httptest.NewServer(must(d.Console(dispatcher.ConsoleConfig{})))
	s.Cleanup(console.Close)
	s.background(func(ctx context.Context) { _ = d.Run(ctx) })
	s.cfg.Console = must(api.NewClient(api.ClientConfig{URL: console.URL}))
}

// call runs a command, and each cue when the command says something that has its text.
func (s *shop) call(command func(context.Context, Config) (Report, error), cues map[string]func()) (Report, error) {
	ctx, cancel := context.WithTimeout(s.Context(), 3*testproc.Patience)
	defer cancel()
	cfg := s.cfg
	cfg.Say = func(format string, args ...any) {
		s.Logf(format, args...)
		for text, cue := range cues {
			if strings.Contains(fmt.Sprintf(format, args...), text) {
				cue()
			}
		}
	}
	return command(ctx, cfg)
}

// leaves checks a command's items. Each that is wanted is given as parts of its text, with "…" between them.
func (s *shop) leaves(report Report, err error, want ...string) {
	s.Helper()
	if err != nil || len(report.Left) != len(want) {
		s.Fatalf("got %v and %q, want %q", err, report.Left, want)
	}
	all := fmt.Sprint(report.Left)
	for _, item := range want {
		found := false
		for _, left := range report.Left {
			matches := true
			for part := range strings.SplitSeq(item, "…") {
				matches = matches && strings.Contains(fmt.Sprint(left), part)
			}
			found = found || matches
		}
		if !found || strings.Contains(all, token) || strings.Contains(all, "hunter2") {
			s.Errorf("no item is %q, or one has a secret: %s", item, all)
		}
	}
}

func (s *shop) enabled(taskID string) bool {
	return must(s.cfg.Console.Task(s.Context(), taskID)).Enabled
}
