//go:build integration

package nacron_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/nacos"
)

const settlement = `
defaults: {executorMethod: work}
tasks:
  - {taskId: open,      executorService: shop,    every: 1s}
  - {taskId: orders,    executorService: shop,    after: [open], shards: 2}
  - {taskId: refunds,   executorService: billing, after: [open]}
  - {taskId: reconcile, executorService: shop,    after: [orders, refunds]}
  - {taskId: report,    executorService: billing, after: [reconcile]}
  - {taskId: page,      executorService: billing, after: [reconcile], when: failed}
`

// stepRow is what a step commits.
type stepRow struct {
	BatchID, Task, Told string
	Instant             int64
}

func TestAWorkflowAcrossTwoEmbeddedServicesResumesAfterARetry(t *testing.T) {
	t.Parallel()
	server := testservers.Nacos2(t)
	connect := func() *nacos.Client {
		client, err := nacos.Connect(t.Context(), server)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { client.Close() })
		return client
	}
	if err := connect().Publish(t.Context(), "", "schedule-tasks-test.yaml", []byte(settlement)); err != nil {
		t.Fatal(err)
	}
	var broken atomic.Bool
	failed := make(chan nacron.Run, 1)
	work := func(_ context.Context, run nacron.Run, tx *gorm.DB) error {
		if run.TaskID == "refunds" && broken.CompareAndSwap(true, false) {
			failed <- run
			return errors.New("the bank is closed")
		}
		var told []string
		for id, u := range run.Upstream {
			told = append(told, fmt.Sprintf("%s %s %s", id, u.Outcome, u.Results))
		}
		slices.Sort(told)
		return errors.Join(run.SetResult(run.ShardIndex), tx.Create(stepRow{run.BatchID, run.TaskID, strings.Join(told, ", "), run.TriggerTime.UnixMilli()}).Error)
	}
	var dbs []*gorm.DB
	start := func(app string, database testservers.Database) (*nacron.Scheduler, *api.Client) {
		db, err := gorm.Open(database.Dialector(database.Create(t)), &gorm.Config{Logger: logger.Discard})
		if err != nil || db.AutoMigrate(stepRow{}) != nil {
			t.Fatal("opening the database: ", err)
		}
		pool, _ := db.DB()
		t.Cleanup(func() { _ = pool.Close() })
		dbs = append(dbs, db)
		mux := http.NewServeMux()
		host := httptest.NewServer(mux)
		t.Cleanup(host.Close)
		s, err := nacron.New(nacron.Config{App: app, Env: "test", DB: db, Nacos: connect(), Logger: quiet,
			Secret: "secret", IP: "127.0.0.1", Port: host.Listener.Addr().(*net.TCPAddr).Port})
		if err != nil {
			t.Fatal(err)
		}
		s.Handle("work", work)
		console, err := s.Console(nacron.ConsoleConfig{})
		if err != nil {
			t.Fatal(err)
		}
		mux.Handle("/internal/task/", s)
		mux.Handle("/", console)
		t.Cleanup(runInBackground(s))
		client, _ := api.NewClient(api.ClientConfig{URL: host.URL})
		return s, client
	}
	shop, _ := start("shop", testservers.MySQL(t))
	_, billing := start("billing", testservers.Postgres(t))

	rows := func(query string, args ...any) (all []stepRow) {
		for _, db := range dbs {
			var some []stepRow
			if err := db.Where(query, args...).Find(&some).Error; err != nil {
				t.Fatal(err)
			}
			all = append(all, some...)
		}
		return all
	}
	expect := func(instant int64, last string, want ...string) {
		t.Helper()
		testproc.Eventually(t, last+" has run", func() bool { return len(rows("instant = ? AND task = ?", instant, last)) > 0 })
		var got []string
		for _, row := range rows("instant = ?", instant) {
			got = append(got, row.Task+": "+row.Told)
		}
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Fatalf("the steps have committed %q, want %q", got, want)
		}
	}
	first := []string{"open: ", "orders: open succeeded [0]", "orders: open succeeded [0]"}
	rest := []string{"refunds: open succeeded [0]", "reconcile: orders succeeded [0 1], refunds succeeded [0]", "report: reconcile succeeded [0]"}
	paged := []string{"page: reconcile skipped []"}

	testproc.Eventually(t, "a report has run", func() bool { return len(rows("task = 'report'")) > 0 })
	expect(rows("task = 'report'")[0].Instant, "report", slices.Concat(first, rest)...)

	offSchedule := time.Now().Truncate(time.Second).Add(-time.Millisecond)
	batchID, err := shop.Trigger(t.Context(), nacron.Request{TaskID: "open", TriggerTime: offSchedule})
	if err != nil {
		t.Fatal(err)
	}
	testproc.Eventually(t, "the request has run", func() bool { return len(rows("batch_id = ?", batchID)) > 0 })
	expect(rows("batch_id = ?", batchID)[0].Instant, "report", slices.Concat(first, rest)...)

	broken.Store(true)
	run := testproc.Receive(t, "a failure", failed)
	expect(run.TriggerTime.UnixMilli(), "page", slices.Concat(first, paged)...)
	if _, err := billing.Retry(t.Context(), api.Retry{BatchID: run.BatchID}); err != nil {
		t.Fatal(err)
	}
	expect(run.TriggerTime.UnixMilli(), "report", slices.Concat(first, paged, rest)...)
}
