package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
)

// params are those of every task in the suite.
type params struct {
	// SlowMs is how long every tenth second's run takes.
	SlowMs          int
	TakesMs         int
	Fail, FailFirst bool
	Steps           int
}

func record(tx *gorm.DB, run executor.Run, step int) error {
	return tx.Exec("INSERT INTO work (task_id, trigger_time, shard, attempt, step, written_at) VALUES (?, ?, ?, ?, ?, ?)",
		run.TaskID, run.TriggerTime.UnixMilli(), run.ShardIndex, run.Attempt, step, time.Now().UnixMilli()).Error
}

func recordCopy(_ context.Context, run executor.Run, tx *gorm.DB) error {
	return record(tx, run, os.Getpid())
}

// child fails unless it is given its parent's instant, batch ID and results.
func child(_ context.Context, run executor.Run, tx *gorm.DB) error {
	if got, want := fmt.Sprintf("%s", run.Parent), fmt.Sprintf("&{sharded@%d [0 1 2 3]}", run.TriggerTime.UnixMilli()); got != want {
		return fmt.Errorf("the parent is %s, not %s", got, want)
	}
	return record(tx, run, 0)
}

func work(_ context.Context, run executor.Run, tx *gorm.DB) error {
	var p params
	if err := errors.Join(json.Unmarshal(run.Params, &p), record(tx, run, 0)); err != nil {
		return err
	}
	pass("inside")
	if run.TriggerTime.Unix()%10 == 0 {
		time.Sleep(time.Duration(p.SlowMs) * time.Millisecond)
	}
	time.Sleep(time.Duration(p.TakesMs) * time.Millisecond)
	if p.Fail || (p.FailFirst && run.Attempt == 1) {
		return errors.New("failing on purpose")
	}
	return run.SetResult(run.ShardIndex)
}

func steps(ctx context.Context, run executor.Run) error {
	var p params
	if err := json.Unmarshal(run.Params, &p); err != nil {
		return err
	}
	for step := range p.Steps {
		err := run.Step(ctx, strconv.Itoa(step), func(tx *gorm.DB) error {
			if step == p.Steps/2 {
				pass("midway")
			}
			return record(tx, run, step)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// swallowDeadlock's first attempt loses a real deadlock, ignores the error and goes on.
func swallowDeadlock(db *gorm.DB) func(context.Context, executor.Run, *gorm.DB) error {
	return func(ctx context.Context, run executor.Run, tx *gorm.DB) error {
		if run.Attempt == 1 {
			lock := func(tx *gorm.DB, n int) error {
				return tx.Exec("INSERT INTO contended (name) VALUES (?)", fmt.Sprint(run.BatchID, "/", n)).Error
			}
			rival := db.WithContext(executor.RepeatableWrites(ctx)).Begin()
			defer rival.Rollback()
			err := errors.Join(rival.Error, lock(tx, 0))
			for n := 1; n < 10 && err == nil; n++ {
				err = lock(rival, n)
			}
			if err != nil {
				return err
			}
			done := make(chan error)
			// MySQL ends the lighter transaction, and PostgreSQL the one that has waited longer.
			time.AfterFunc(50*time.Millisecond, func() { done <- lock(rival, 0) })
			lost := lock(tx, 1)
			if <-done; lost == nil {
				return errors.New("it was the rival that lost the deadlock")
			}
		}
		return record(tx, run, 0)
	}
}
