package nacron_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/glebarez/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron"
	"github.com/nacron/nacron/executor"
)

// A task file and SQLite stand in for Nacos and MySQL. With Nacos the config is App, Env, DB and Nacos.
func Example() {
	db, remove := openShop()
	defer remove()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	s, err := nacron.New(nacron.Config{App: "shop", Env: "dev", DB: db, TaskFile: "testdata/tasks.yaml", Logger: quiet})
	if err != nil {
		log.Panic(err)
	}
	s.Handle("closeOrders", func(_ context.Context, _ nacron.Run, tx *gorm.DB) error {
		stop() // Run waits for the commit
		return tx.Exec("UPDATE orders SET status = 'closed' WHERE status = 'unpaid'").Error
	})
	if err := s.Run(ctx); err != nil {
		log.Panic(err)
	}

	var closed int64
	db.Table("orders").Where("status = 'closed'").Count(&closed)
	fmt.Println("closed:", closed)
	// Output: closed: 2
}

// A request with the same key is the same run, so a caller may repeat it until it is acknowledged.
func ExampleScheduler_Trigger() {
	db, remove := openShop()
	defer remove()
	s, err := nacron.New(nacron.Config{App: "shop", Env: "dev", DB: db, TaskFile: "testdata/tasks.yaml", Logger: quiet})
	if err != nil {
		log.Panic(err)
	}
	type refund struct{ OrderID int }
	refunded := make(chan int, 1)
	s.Handle("refund", executor.WithParams(func(_ context.Context, _ nacron.Run, tx *gorm.DB, r refund) error {
		refunded <- r.OrderID
		return tx.Exec("UPDATE orders SET status = 'refunded' WHERE id = ?", r.OrderID).Error
	}))
	defer runInBackground(s)()

	for range 2 {
		batchID, err := s.Trigger(context.Background(), nacron.Request{TaskID: "refund", Key: "order-3", Params: refund{OrderID: 3}})
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(withoutInstant(batchID))
	}
	fmt.Println("refunding order", <-refunded)
	// Output:
	// refund@…#manual-order-3
	// refund@…#manual-order-3
	// refunding order 3
}

// The task sumOrders has three shards and the child report, which runs once they have all committed.
func Example_shardsAndChildren() {
	db, remove := openShop()
	defer remove()
	s, err := nacron.New(nacron.Config{App: "shop", Env: "dev", DB: db, TaskFile: "testdata/tasks.yaml", Logger: quiet})
	if err != nil {
		log.Panic(err)
	}
	s.Handle("sumOrders", func(_ context.Context, run nacron.Run, tx *gorm.DB) error {
		var cents int
		err := tx.Raw("SELECT SUM(cents) FROM orders WHERE id % ? = ?", run.ShardTotal, run.ShardIndex).Scan(&cents).Error
		if err != nil {
			return err
		}
		return run.SetResult(cents)
	})
	sums := make(chan []json.RawMessage, 1)
	s.HandleWithoutTx("report", func(_ context.Context, run nacron.Run) error {
		sums <- run.Parent.Results
		return nil
	})
	defer runInBackground(s)()

	yesterday := time.Now().AddDate(0, 0, -1)
	if _, err := s.Trigger(context.Background(), nacron.Request{TaskID: "sumOrders", TriggerTime: yesterday}); err != nil {
		log.Panic(err)
	}
	fmt.Printf("%s\n", <-sums)
	// Output: [300 500 200]
}

var quiet = slog.New(slog.DiscardHandler)

func openShop() (db *gorm.DB, remove func()) {
	dir, err := os.MkdirTemp("", "shop")
	if err != nil {
		log.Panic(err)
	}
	dsn := filepath.Join(dir, "shop.db") + "?_pragma=journal_mode(WAL)&_pragma=busy_timeout(30000)&_txlock=immediate"
	if db, err = gorm.Open(sqlite.Open(dsn), &gorm.Config{Logger: logger.Discard}); err == nil {
		err = db.Exec(`CREATE TABLE orders (id INTEGER PRIMARY KEY, cents INTEGER, status TEXT);
			INSERT INTO orders VALUES (1, 100, 'unpaid'), (2, 200, 'unpaid'), (3, 300, 'paid'), (4, 400, 'paid')`).Error
	}
	if err != nil {
		log.Panic(err)
	}
	return db, func() {
		if pool, err := db.DB(); err == nil {
			_ = pool.Close()
		}
		_ = os.RemoveAll(dir)
	}
}

func runInBackground(s *nacron.Scheduler) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- s.Run(ctx) }()
	return func() {
		cancel()
		if err := <-done; err != nil {
			log.Panic(err)
		}
	}
}

func withoutInstant(batchID string) string {
	return regexp.MustCompile(`@\d+`).ReplaceAllString(batchID, "@…")
}
