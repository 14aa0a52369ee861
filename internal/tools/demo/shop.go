package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/url"
	"strings"
	"time"

	"github.com/glebarez/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/base/idle"
)

type order struct {
	ID     uint
	Status string
	PayBy  int64 // epoch milliseconds
}

// closing is the record of one run. It has no unique index, so a run that committed twice would show.
type closing struct {
	ID                uint
	BatchID, Executor string
	Attempt           int
	Orders            int64
	// WebOrder is the key of a timer's run.
	WebOrder string
	// Step tells of a run in the workflow.
	Step string
}

type shop struct {
	db *gorm.DB
	// told is the last closing that has been shown.
	told uint
}

func openShop(path string) (*shop, error) {
	dsn := "file:" + (&url.URL{Path: path}).EscapedPath() + "?_pragma=journal_mode(WAL)&_pragma=busy_timeout(5000)&_txlock=immediate"
	db, err := gorm.Open(sqlite.Open(dsn), &gorm.Config{Logger: logger.Discard})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	s := &shop{db: db}
	if err := db.AutoMigrate(&order{}, &webOrder{}, &closing{}); err != nil {
		return nil, err
	}
	overdue := order{Status: "unpaid", PayBy: time.Now().Add(-time.Minute).UnixMilli()}
	return s, errors.Join(db.Create([]order{overdue, overdue, overdue}).Error,
		db.Model(&closing{}).Select("COALESCE(MAX(id), 0)").Scan(&s.told).Error)
}

func (s *shop) close() {
	if pool, err := s.db.DB(); err == nil {
		_ = pool.Close()
	}
}

func closeTimeoutOrder(name string) func(context.Context, executor.Run, *gorm.DB) error {
	return func(_ context.Context, run executor.Run, tx *gorm.DB) error {
		var params struct{ FailFirstAttempt bool }
		if err := json.Unmarshal(run.Params, &params); err != nil {
			return err
		}
		closed := tx.Model(&order{}).Where("status = 'unpaid' AND pay_by < ?", run.TriggerTime.UnixMilli()).Update("status", "closed")
		if closed.Error != nil {
			return closed.Error
		}
		if err := tx.Create(&closing{BatchID: run.BatchID, Executor: name, Attempt: run.Attempt, Orders: closed.RowsAffected}).Error; err != nil {
			return err
		}
		if params.FailFirstAttempt && run.Attempt == 1 {
			return fmt.Errorf("%s failed on purpose, after closing %d orders", name, closed.RowsAffected)
		}
		return nil
	}
}

// trade places orders that nobody pays, and that have no timer.
func (s *shop) trade(ctx context.Context) error {
	return every(ctx, 600*time.Millisecond, func() error {
		return s.db.Create(&order{Status: "unpaid", PayBy: time.Now().Add(time.Second).UnixMilli()}).Error
	})
}

// watch shows each run once it has committed, and has the first and every fifth after it repeated.
func (s *shop) watch(ctx context.Context, say *log.Logger, repeat func(batchID string) error) error {
	shown := 0
	return every(ctx, 100*time.Millisecond, func() error {
		var closings []closing
		if err := s.db.Where("id > ?", s.told).Order("id").Find(&closings).Error; err != nil {
			return err
		}
		for _, c := range closings {
			if s.told = c.ID; c.WebOrder != "" {
				say.Printf("%s  closed web order %s, whose timer fired (attempt %d)", c.Executor, c.WebOrder, c.Attempt)
				continue
			}
			if c.Step != "" {
				say.Printf("%s  ran %s", c.Executor, c.Step)
				continue
			}
			say.Printf("%s  closed %d overdue orders in %s (attempt %d)", c.Executor, c.Orders, c.BatchID, c.Attempt)
			if strings.Contains(c.BatchID, "#") { // a shard, or a run from the console
				continue
			}
			if shown++; shown%5 == 1 {
				if err := repeat(c.BatchID); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (s *shop) sumUp(out io.Writer) error {
	var total struct{ Runs, Commits, Orders int }
	err := s.db.Model(&closing{}).
		Select("COUNT(DISTINCT batch_id) AS runs, COUNT(*) AS commits, COALESCE(SUM(orders), 0) AS orders").Scan(&total).Error
	if err == nil {
		fmt.Fprintf(out, "\n%d runs made %d commits and closed %d orders.\n", total.Runs, total.Commits, total.Orders)
	}
	return err
}

func every(ctx context.Context, period time.Duration, do func() error) (err error) {
	for tick := time.Tick(period); err == nil && idle.Until(ctx, tick); {
		err = do()
	}
	return err
}
