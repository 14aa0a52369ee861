package executor_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/glebarez/sqlite"
	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/pkg/protocol"
)

// openShop returns the database of the examples.
func openShop() (db *gorm.DB, closeDB func()) {
	dir := must(os.MkdirTemp("", "shop"))
	db = must(gorm.Open(sqlite.Open(filepath.Join(dir, "shop.db"))))
	must(0, db.Exec("CREATE TABLE orders (id INT, state TEXT, placed_at INT)").Error)
	must(0, db.Exec("INSERT INTO orders VALUES (1, 'unpaid', 0), (2, 'unpaid', 0), (3, 'unpaid', 0)").Error)
	return db, func() {
		_ = must(db.DB()).Close()
		_ = os.RemoveAll(dir)
	}
}

func runInBackground(exec *executor.Executor) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- exec.Run(ctx) }()
	return func() {
		cancel()
		must(0, <-done)
	}
}

// dispatch sends one request for a run that has one retry.
func dispatch(exec *executor.Executor, method string, instant time.Time) protocol.Status {
	run := runOf("example", method, instant.UnixMilli())
	run.RetryCount = 1
	response := httptest.NewRecorder()
	exec.ServeHTTP(response, signed(secret, http.MethodPost, protocol.TriggerPath, must(json.Marshal(run))))
	var answer protocol.Answer
	must(0, json.Unmarshal(response.Body.Bytes(), &answer))
	return answer.Status
}
