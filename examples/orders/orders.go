package main

import (
	"context"
	"errors"
	"strconv"
	"time"

	driver "github.com/go-sql-driver/mysql"
	"gorm.io/driver/mysql"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron/executor"
)

const (
	payWithin = 30 * time.Minute
	// closeOrderTask is in the task list, which gives its timers their handler and their retries.
	closeOrderTask = "close_order"
)

var errNotUnpaid = errors.New("there is no such unpaid order")

type order struct {
	ID          uint64    `json:"id"`
	AmountCents int64     `json:"amountCents"`
	Status      string    `json:"status"` // unpaid, paid or closed
	PayBy       time.Time `json:"payBy"`
	ClosedBy    string    `json:"closedBy,omitempty"` // the batch ID
}

// place stores the order and its timer in one transaction, so there is never one without the other.
func place(tx *gorm.DB, exec *executor.Executor, o *order) error {
	if err := tx.Create(o).Error; err != nil {
		return err
	}
	return exec.Schedule(tx, executor.Timer{Task: closeOrderTask, Key: strconv.FormatUint(o.ID, 10), At: o.PayBy})
}

// pay goes by the order's status and not by what Unschedule finds, because an imported order has no timer.
func pay(tx *gorm.DB, exec *executor.Executor, id uint64) error {
	result := tx.Model(&order{}).Where("id = ? AND status = 'unpaid'", id).Update("status", "paid")
	if result.Error != nil {
		return result.Error
	}
	if result.RowsAffected == 0 {
		return errNotUnpaid
	}
	_, err := exec.Unschedule(tx, closeOrderTask, strconv.FormatUint(id, 10))
	return err
}

// closeOrder fires an order's timer.
func closeOrder(_ context.Context, run executor.Run, tx *gorm.DB) error {
	return tx.Model(&order{}).Where("id = ? AND status = 'unpaid'", run.Key).Updates(order{Status: "closed", ClosedBy: run.BatchID}).Error
}

// closeTimeoutOrder is the cron job, for orders that have no timer. It goes by the scheduled instant, not the clock, so
// a run that is late closes the same orders.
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
