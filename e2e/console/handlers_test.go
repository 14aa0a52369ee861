//go:build integration

package console

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
)

// handle gives a Go executor the handlers that ConsoleTasks, in e2e/spring, gives a Java one, and "charge" for timers.
func (c *cluster) handle(e *executor.Executor) {
	e.Handle("work", work)
	e.Handle("settle", func(ctx context.Context, run executor.Run, tx *gorm.DB) error {
		if run.ShardIndex == 2 && c.bankIsDown.Load() {
			run.Logger.Warn("asking the bank", "accounts", 412)
			return errors.New("the bank answered 503 Service Unavailable")
		}
		return errors.Join(work(ctx, run, tx), run.SetResult(map[string]int{"accounts": 400 + run.ShardIndex}))
	})
	e.HandleWithoutTx("export", func(ctx context.Context, run executor.Run) error {
		for page := 1; ctx.Err() == nil; page++ {
			run.Logger.Info("exported", "page", page)
			time.Sleep(time.Duration(2*page) * time.Millisecond) // soon more than a screen, and never more than a log holds
		}
		return ctx.Err()
	})
	wait := func(ctx context.Context, run executor.Run, tx *gorm.DB) error {
		select {
		case <-c.proceed:
			return work(ctx, run, tx)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	e.Handle("wait", wait)
	e.Handle("leak", func(ctx context.Context, run executor.Run, tx *gorm.DB) error {
		return errors.Join(wait(ctx, run, tx), tx.Exec("COMMIT").Error, errors.New("the bank hung up"))
	})
	e.Handle("half", func(ctx context.Context, run executor.Run, tx *gorm.DB) error {
		if run.ShardIndex == 0 {
			return errors.New("the bank hung up")
		}
		return wait(ctx, run, tx)
	})
	e.Handle("charge", func(ctx context.Context, run executor.Run, tx *gorm.DB) error {
		if c.bankIsDown.Load() {
			return errors.New("the bank answered 503 Service Unavailable")
		}
		return work(ctx, run, tx)
	})
	e.Handle("wordy", func(context.Context, executor.Run, *gorm.DB) error {
		return errors.New(strings.Repeat("row 4711 has no account; ", 50) + "the odd one out; " + strings.Repeat("row 4712 has no account; ", 50))
	})
}

// work commits a row and logs its params' memo. With "fail" it fails with that memo instead.
func work(_ context.Context, run executor.Run, tx *gorm.DB) error {
	var params struct {
		Memo string
		Fail bool
	}
	if err := json.Unmarshal(run.Params, &params); err != nil {
		return err
	}
	if run.Logger.Info("working " + params.Memo); params.Fail {
		return errors.New(params.Memo)
	}
	return tx.Create(&effect{run.TaskID, run.BatchID, string(run.Params)}).Error
}
