package main

import (
	"context"
	"time"

	driver "github.com/go-sql-driver/mysql"
	"gorm.io/driver/mysql"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron/executor"
)

const payWithin = 30 * time.Minute

type order struct {
	ID          uint64    `json:"id"`
	AmountCents int64     `json:"amountCents"`
	Status      string    `json:"status"` // unpaid, paid or closed
	PayBy       time.Time `json:"payBy"`
	ClosedBy    string    `json:"closedBy,omitempty"` // the batch ID
}

// closeTimeoutOrder goes by the scheduled instant, not the clock, so a run that is late closes the same orders.
func closeTimeoutOrder(_ context.Context, run executor.Run, tx *gorm.DB) error {
	result := tx.Model(&order{}).Where("status = 'unpaid' AND pay_by < ?", run.TriggerTime.UTC()).
		Updates(order{Status: "closed", ClosedBy: run.BatchID})
	if result.Error != nil {
		return result.Error
	}
	run.Logger.Info("closed overdue orders", "orders", result.RowsAffected)
	return nil
}

func openOrders(dsn string) (*gorm.DB, error) {
	config, err := driver.ParseDSN(dsn)
	if err != nil {
		return nil, err
	}
	config.ParseTime = true
	db, err := gorm.Open(mysql.Open(config.FormatDSN()), &gorm.Config{Logger: logger.Discard})
	if err != nil {
		return nil, err
	}
	pool, err := db.DB()
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(20)
	pool.SetMaxIdleConns(20)
	return db, db.Exec(`CREATE TABLE IF NOT EXISTS orders (
		id           BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
		amount_cents BIGINT       NOT NULL DEFAULT 0,
		status       VARCHAR(16)  NOT NULL DEFAULT 'unpaid',
		pay_by       DATETIME(3)  NOT NULL,
		closed_by    VARCHAR(400) NOT NULL DEFAULT '',
		KEY by_deadline (status, pay_by)
	) CHARACTER SET utf8mb4`).Error
}
