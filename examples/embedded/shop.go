package main

import (
	"context"
	"encoding/json"
	"net/http"
	"sync/atomic"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron"
)

const payWithin = 30 * time.Minute

// Times are Unix seconds.
var schema = []string{
	"CREATE TABLE IF NOT EXISTS shop_orders (id BIGINT PRIMARY KEY, cents BIGINT NOT NULL, status VARCHAR(16) NOT NULL, placed_at BIGINT NOT NULL)",
	"CREATE TABLE IF NOT EXISTS shop_sales (day CHAR(10) PRIMARY KEY, cents BIGINT NOT NULL)",
	"CREATE TABLE IF NOT EXISTS shop_prices (sku VARCHAR(64) PRIMARY KEY, cents BIGINT NOT NULL)",
}

type price struct {
	SKU   string `json:"sku"`
	Cents int64  `json:"cents"`
}

type shop struct {
	db     *gorm.DB
	prices atomic.Pointer[[]price]
}

// openShop gives jobs a handler for each config in tasks/, and returns the shop's API.
func openShop(db *gorm.DB, jobs *nacron.Scheduler) (http.Handler, error) {
	for _, statement := range schema {
		if err := db.Exec(statement).Error; err != nil {
			return nil, err
		}
	}
	s := &shop{db: db}
	jobs.Handle("orderTimeoutHandler", cancelUnpaidOrders)
	jobs.Handle("dailySalesHandler", sumYesterday)
	jobs.HandleWithoutTx("refreshPricesHandler", func(ctx context.Context, _ nacron.Run) error { return s.loadPrices(ctx) })

	api := http.NewServeMux()
	api.HandleFunc("GET /prices", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(s.prices.Load()) // fails only if the caller has gone
	})
	return api, s.loadPrices(context.Background())
}

// cancelUnpaidOrders is in sharding mode: the rounds spread over the replicas.
func cancelUnpaidOrders(_ context.Context, run nacron.Run, tx *gorm.DB) error {
	result := tx.Exec("UPDATE shop_orders SET status = 'cancelled' WHERE status = 'unpaid' AND placed_at < ?", run.TriggerTime.Add(-payWithin).Unix())
	if result.Error == nil {
		run.Logger.Info("cancelled unpaid orders", "orders", result.RowsAffected)
	}
	return result.Error
}

// sumYesterday is in exclusive mode: the first replica to claim a round runs it. It goes by the scheduled instant, so
// a round that is made up late still sums its own day.
func sumYesterday(_ context.Context, run nacron.Run, tx *gorm.DB) error {
	end := run.TriggerTime.UTC().Truncate(24 * time.Hour)
	start := end.AddDate(0, 0, -1)
	return tx.Exec(`INSERT INTO shop_sales (day, cents)
		SELECT ?, COALESCE(SUM(cents), 0) FROM shop_orders WHERE status = 'paid' AND placed_at >= ? AND placed_at < ?`,
		start.Format(time.DateOnly), start.Unix(), end.Unix()).Error
}

// loadPrices is in broadcast mode: every replica has a copy of its own to refresh.
func (s *shop) loadPrices(ctx context.Context) error {
	prices := []price{}
	if err := s.db.WithContext(ctx).Raw("SELECT sku, cents FROM shop_prices ORDER BY sku").Scan(&prices).Error; err != nil {
		return err
	}
	s.prices.Store(&prices)
	return nil
}
