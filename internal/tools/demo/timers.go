package demo

import (
	"context"
	"log"
	"strconv"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
)

const closeOrderTask = "close_order"

// webOrder is closed by a timer of its own, so nothing has to search for the overdue ones.
type webOrder struct {
	ID     uint
	Status string
}

func (o webOrder) key() string { return strconv.FormatUint(uint64(o.ID), 10) }

// closeOrder does not ask whether the order is paid, so that a cancelled timer which fired would show.
func closeOrder(name string) func(context.Context, executor.Run, *gorm.DB) error {
	return func(_ context.Context, run executor.Run, tx *gorm.DB) error {
		if err := tx.Model(&webOrder{}).Where("id = ?", run.Key).Update("status", "closed").Error; err != nil {
			return err
		}
		return tx.Create(&closing{BatchID: run.BatchID, Executor: name, Attempt: run.Attempt, Orders: 1, WebOrder: run.Key}).Error
	}
}

// sellOnline places web orders, and pays every other one in time.
func (s *shop) sellOnline(ctx context.Context, say *log.Logger, exec *executor.Executor) error {
	const payWithin = 3 * time.Second
	var toPay *webOrder
	return every(ctx, 1500*time.Millisecond, func() error {
		if toPay != nil {
			if err := s.pay(say, exec, *toPay); err != nil {
				return err
			}
		}
		o := webOrder{Status: "unpaid"}
		err := s.db.Transaction(func(tx *gorm.DB) error {
			if err := tx.Create(&o).Error; err != nil {
				return err
			}
			return exec.Schedule(tx, executor.Timer{Task: closeOrderTask, Key: o.key(), At: time.Now().Add(payWithin)})
		})
		if err != nil {
			return err
		}
		say.Printf("shop        placed web order %d, and set its timer for %s from now", o.ID, payWithin)
		if toPay = nil; o.ID%2 == 0 {
			toPay = &o
		}
		return nil
	})
}

func (s *shop) pay(say *log.Logger, exec *executor.Executor, o webOrder) error {
	inTime := false
	err := s.db.Transaction(func(tx *gorm.DB) (err error) {
		if inTime, err = exec.Unschedule(tx, closeOrderTask, o.key()); !inTime {
			return err
		}
		return tx.Model(&o).Update("status", "paid").Error
	})
	if err == nil && inTime {
		say.Printf("shop        took the payment for web order %d, and cancelled its timer", o.ID)
	}
	return err
}
