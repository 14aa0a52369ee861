package main

import (
	"context"
	"errors"
	"log"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
)

// handle adds handlers that each insert a row into effects, lock their task's row in counters if it has one, and then
// end in their own way. They print what they did, as a witness that does not depend on the ledger.
func handle(exec *executor.Executor, instance string) {
	write := func(run executor.Run, tx *gorm.DB) error {
		return errors.Join(
			tx.Exec("INSERT INTO effects (batch_id, task_id, trigger_time, instance) VALUES (?, ?, ?, ?)",
				run.BatchID, run.TaskID, run.TriggerTime.UnixMilli(), instance).Error,
			tx.Exec("UPDATE counters SET n = n + 1 WHERE name = ?", run.TaskID).Error)
	}
	for method, end := range map[string]func(context.Context, executor.Run, *gorm.DB) error{
		"write": func(context.Context, executor.Run, *gorm.DB) error { return nil },
		"writeSlowly": func(_ context.Context, _ executor.Run, tx *gorm.DB) error {
			return tx.Exec("DO SLEEP(0.3)").Error
		},
		"fail":  func(context.Context, executor.Run, *gorm.DB) error { return errors.New("failed on purpose") },
		"panic": func(context.Context, executor.Run, *gorm.DB) error { panic("panicked on purpose") },
		"awaitContext": func(ctx context.Context, _ executor.Run, _ *gorm.DB) error {
			<-ctx.Done()
			return ctx.Err()
		},
		"ignoreContext": func(context.Context, executor.Run, *gorm.DB) error { select {} },
		"writeLate": func(ctx context.Context, run executor.Run, tx *gorm.DB) error {
			<-ctx.Done()
			time.Sleep(200 * time.Millisecond)
			log.Println("woke in", run.BatchID, "and got", write(run, tx.WithContext(context.Background())))
			return nil
		},
		"awaitLock": func(_ context.Context, _ executor.Run, tx *gorm.DB) error {
			return tx.WithContext(context.Background()).Exec("UPDATE counters SET n = n + 1 WHERE name = 'held'").Error
		},
		"sleepInSQL": func(_ context.Context, _ executor.Run, tx *gorm.DB) error {
			return tx.Exec("DO SLEEP(600)").Error
		},
	} {
		exec.Handle(method, func(ctx context.Context, run executor.Run, tx *gorm.DB) error {
			log.Println("started", run.BatchID, "attempt", run.Attempt)
			if err := write(run, tx); err != nil {
				return err
			}
			log.Println("wrote", run.BatchID)
			return end(ctx, run, tx)
		})
	}
}
