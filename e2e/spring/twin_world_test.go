//go:build integration

package spring

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/testjava"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/internal/tools/conformance/handlers"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	hour    = int64(3_600_000)
	forever = int64(99_999_999_999_999)
	// A world's second executor has this retention, and so is the one that prunes.
	shortRetention = 2 * time.Second
	// callPatience makes an executor that has stalled fail its own test, long before the package's time is up.
	callPatience = 2 * time.Minute
)

// world is a ledger and its executors, of which the first is a Go one.
type world struct {
	db          *gorm.DB
	dsn, secret string
	addrs       []string
	first       *executor.Executor
}

func newWorld(t *testing.T, database testservers.Database) *world {
	t.Helper()
	return newWorldOn(t, database, database.Create(t), rand.Text())
}

func newWorldOn(t *testing.T, database testservers.Database, dsn, secret string) *world {
	t.Helper()
	w := &world{dsn: dsn, secret: secret}
	var err error
	w.db, err = gorm.Open(database.Dialector(w.dsn), &gorm.Config{Logger: logger.Discard})
	must(t, err)
	pool, err := w.db.DB()
	must(t, err)
	pool.SetMaxIdleConns(4)
	t.Cleanup(func() { _ = pool.Close() })
	w.addGo(t, 10*365*24*time.Hour)
	w.exec(t, "INSERT INTO nacron_executor VALUES (?, 'anchor', '', ?)", env, forever)
	w.exec(t, "INSERT INTO nacron_task (env, task_id, retention) VALUES (?, 'anchor', ?)", env, shortRetention.Milliseconds())
	return w
}

func (w *world) addGo(t *testing.T, retention time.Duration) {
	t.Helper()
	server := httptest.NewUnstartedServer(nil)
	exec, err := executor.New(executor.Config{Env: env, DB: w.db, Secret: w.secret, Retention: retention, DrainTimeout: time.Second,
		Port: server.Listener.Addr().(*net.TCPAddr).Port, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	must(t, handlers.Add(exec, w.db))
	server.Config.Handler = exec
	server.Start()
	var running sync.WaitGroup
	running.Go(func() { _ = exec.Run(t.Context()) })
	t.Cleanup(func() { running.Wait(); server.Close() })
	w.first = cmp.Or(w.first, exec)
	w.addrs = append(w.addrs, server.Listener.Addr().String())
}

func (w *world) addJava(t *testing.T, boot testjava.Boot) {
	t.Helper()
	addr := testproc.FreeAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	args := append(testjava.DataSource(t, w.dsn), "--server.address="+host, "--server.port="+port, "--nacron.env="+env,
		"--nacron.retention="+shortRetention.String(), "--logging.level.io.github.nacron=error")
	boot.Node(t, "the node", []string{"NACRON_SECRET=" + w.secret}, args...).Await("node ready")
	w.addrs = append(w.addrs, addr)
	testproc.Eventually(t, "the node takes triggers", func() bool {
		return w.call(1, "trigger", `{"batchId": "a@1", "taskId": "a", "triggerTime": 1, "executorMethod": "conformanceWrite"}`)["code"] == "too_old"
	})
}

// call returns an executor's answer, with the HTTP status as "http". It waits for an attempt as long as callPatience.
func (w *world) call(seat int, route, body string) map[string]any {
	ctx, cancel := context.WithTimeout(context.Background(), callPatience)
	defer cancel()
	for {
		answer, err := w.post(ctx, seat, "/internal/task/"+route, body)
		if err != nil {
			return map[string]any{"unanswered": err.Error()}
		}
		if answer["status"] != "running" || answer["retryAfterMs"] != nil {
			return answer
		}
		body = `{"wait": true, ` + body[1:]
	}
}

func (w *world) post(ctx context.Context, seat int, path, body string) (map[string]any, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+w.addrs[seat]+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set(protocol.SignatureHeader, protocol.Sign(w.secret, time.Now(), http.MethodPost, path, []byte(body)))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	answer, ok := decode(string(text)).(map[string]any)
	if err != nil || !ok {
		return nil, fmt.Errorf("%s gave %.200q: %w", path, text, err)
	}
	answer["http"] = json.Number(fmt.Sprint(response.StatusCode))
	return answer, nil
}

// start makes a call in the background.
func (w *world) start(seat int, route, body string) chan map[string]any {
	answer := make(chan map[string]any, 1)
	go func() { answer <- w.call(seat, route, body) }()
	return answer
}

func (w *world) exec(t *testing.T, statement string, args ...any) {
	t.Helper()
	must(t, w.db.Exec(statement, args...).Error)
}

// number returns 0 if the query has no row.
func (w *world) number(t *testing.T, query string, args ...any) (n int64) {
	t.Helper()
	must(t, w.db.Raw(query, args...).Scan(&n).Error)
	return n
}

// closeGate keeps every handler that writes waiting inside its transaction, until open is called.
func (w *world) closeGate(t *testing.T) (open func()) {
	t.Helper()
	lock, unlock := "LOCK TABLES conformance_rows WRITE", "UNLOCK TABLES"
	if w.db.Name() == "postgres" {
		lock, unlock = "LOCK TABLE conformance_rows", "SELECT 1"
	}
	tx := w.db.Begin()
	open = sync.OnceFunc(func() { tx.Exec(unlock).Rollback() })
	t.Cleanup(open)
	must(t, tx.Exec(lock).Error)
	return open
}

// atGate counts the connections that wait there.
func (w *world) atGate(t *testing.T) int64 {
	t.Helper()
	if w.db.Name() == "postgres" {
		return w.number(t, "SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation' AND query LIKE 'INSERT INTO conformance%'")
	}
	return w.number(t, "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND state LIKE 'Waiting for table%'")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
