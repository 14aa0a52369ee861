package main

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/glebarez/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron"
	"github.com/nacron/nacron/internal/testkit/nacostest"
	"github.com/nacron/nacron/internal/testkit/testproc"
)

func TestTwoReplicasRunTheThreeTasks(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dsn := filepath.Join(t.TempDir(), "shop.db") + "?_pragma=journal_mode(WAL)&_pragma=busy_timeout(30000)&_txlock=immediate"
	db, err := gorm.Open(sqlite.Open(dsn), &gorm.Config{Logger: logger.Discard})
	check(err)
	pool, _ := db.DB()
	t.Cleanup(func() { _ = pool.Close() })
	server := nacostest.New(t)
	check(publishTasks(t.Context(), server.Client(t)))

	var jobs *nacron.Scheduler
	var apis []http.Handler
	for range 2 {
		replica, err := nacron.New(nacron.Config{App: app, Env: "prod", DB: db, Nacos: server.Client(t), Logger: slog.New(slog.DiscardHandler)})
		check(err)
		api, err := openShop(db, replica)
		check(err)
		jobs, apis = replica, append(apis, api)
		var running sync.WaitGroup
		t.Cleanup(running.Wait)
		running.Go(func() {
			if err := replica.Run(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}

	// Two days back, so that a scheduled round which falls within the test sums another day.
	now := time.Now()
	round := now.UTC().AddDate(0, 0, -2)
	day := round.AddDate(0, 0, -1)
	check(db.Exec("INSERT INTO shop_orders VALUES (1, 100, 'unpaid', ?), (2, 200, 'unpaid', ?), (3, 300, 'paid', ?), (4, 400, 'paid', ?)",
		day.Unix(), now.Unix(), day.Unix(), round.Unix()).Error)
	check(db.Exec("INSERT INTO shop_prices VALUES ('tea', 250)").Error)
	for _, id := range []string{"shop.orderTimeoutTask", "shop.dailySalesTask"} {
		_, err := jobs.Trigger(t.Context(), nacron.Request{TaskID: id, TriggerTime: round})
		check(err)
	}

	testproc.Eventually(t, "only the overdue order is cancelled", func() bool {
		var statuses []string
		check(db.Raw("SELECT status FROM shop_orders ORDER BY id").Scan(&statuses).Error)
		return slices.Equal(statuses, []string{"cancelled", "unpaid", "paid", "paid"})
	})
	testproc.Eventually(t, "the day's sales are summed", func() bool {
		var cents int
		check(db.Raw("SELECT cents FROM shop_sales WHERE day = ?", day.Format(time.DateOnly)).Scan(&cents).Error)
		return cents == 300
	})
	for _, api := range apis {
		testproc.Eventually(t, "each replica has the new price", func() bool {
			response := httptest.NewRecorder()
			api.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/prices", nil))
			return response.Body.String() == `[{"sku":"tea","cents":250}]`+"\n"
		})
	}
	if status := jobs.Status(); status.Tasks != 3 || status.Faults != 0 {
		t.Errorf("the status is %+v", status)
	}
}
