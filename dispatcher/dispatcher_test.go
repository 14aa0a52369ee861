package dispatcher

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/glebarez/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/nacostest"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/pkg/nacos"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestTwoDispatchersAndTwoExecutorsCommitEachRunOnce(t *testing.T) {
	t.Parallel()
	dsn := filepath.Join(t.TempDir(), "test.db") + "?_pragma=journal_mode(WAL)&_pragma=busy_timeout(30000)&_txlock=immediate"
	db, err := gorm.Open(sqlite.Open(dsn), &gorm.Config{Logger: logger.Discard})
	if err == nil {
		err = db.Exec("CREATE TABLE effects (instant INTEGER, attempt INTEGER)").Error
	}
	if err != nil {
		t.Fatal(err)
	}
	pool, _ := db.DB()
	t.Cleanup(func() { _ = pool.Close() })
	server := nacostest.New(t)
	for range 2 {
		startExecutor(t, db, server.Client(t), func(_ context.Context, run executor.Run, tx *gorm.DB) error {
			err := tx.Exec("INSERT INTO effects VALUES (?, ?)", run.TriggerTime.Unix(), run.Attempt).Error
			if run.Attempt == 1 {
				return errors.New("every first attempt fails")
			}
			return err
		})
		start(t, Config{Nacos: server.Client(t)})
	}
	publish(t, server, taskList("taskId: one, retryCount: 1, retryDelay: 10ms"))

	var effects []struct{ Instant, Attempt int }
	testproc.Eventually(t, "four runs have committed", func() bool {
		return db.Raw("SELECT * FROM effects ORDER BY instant").Scan(&effects).Error == nil && len(effects) >= 4
	})
	for i, effect := range effects {
		if effect.Instant != effects[0].Instant+i || effect.Attempt == 1 {
			t.Fatalf("committed: %+v", effects)
		}
	}
}

func startExecutor(t *testing.T, db *gorm.DB, client *nacos.Client, work func(context.Context, executor.Run, *gorm.DB) error) {
	t.Helper()
	host := httptest.NewUnstartedServer(nil)
	t.Cleanup(host.Close)
	exec, err := executor.New(executor.Config{Env: "test", Secret: testSecret, DB: db, Nacos: client, Service: "svc",
		Port: host.Listener.Addr().(*net.TCPAddr).Port, Prefix: "/shop", Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	exec.Handle("work", work)
	host.Config.Handler = http.StripPrefix("/shop", exec)
	host.Start()
	var done sync.WaitGroup
	t.Cleanup(done.Wait)
	done.Go(func() {
		if err := exec.Run(t.Context()); err != nil {
			t.Error(err)
		}
	})
}

func TestRetriesAreCountedForAnExecutorWithoutALedger(t *testing.T) {
	t.Parallel()
	for cause, answer := range map[string]http.HandlerFunc{
		"boom": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"status": "failure", "error": "boom"}`, http.StatusInternalServerError)
		},
		"Log in": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Log in</html>") },
		"EOF":    func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"no answer within the task's timeoutMs of 1000": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		t.Run(cause, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server, executor := nacostest.New(t), newStub(t, answer)
				publish(t, server, taskList("taskId: one, retryCount: 2, retryDelay: 10ms, timeoutMs: 1000"))
				d := start(t, Config{Nacos: server.Client(t), Executors: executor.asService()})
				batchID := executor.await("one", 1).BatchID
				d.awaitLog("the run failed", batchID, cause)
				executor.await("one", 1)
				others := func(t protocol.Trigger) bool { return t.BatchID != batchID }
				if sent := slices.DeleteFunc(executor.triggers("one"), others); len(sent) != 3 {
					t.Errorf("%s was sent %d times", batchID, len(sent))
				}
			})
		})
	}
}

func TestServiceWithNoWayToFindItIsNamed(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "tasks.yaml")
	writeFile(t, path, taskList("taskId: one"))
	start(t, Config{TaskFile: path}).awaitLog("level=ERROR", "service=svc", "give it fixed executor URLs")
}
