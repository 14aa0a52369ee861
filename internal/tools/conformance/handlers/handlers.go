// Package handlers has the test handlers of docs/reference/conformance.md, for the Go executor.
package handlers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
)

type params struct {
	SleepMs, DelayMs, Failures, Rows int
	Commit                           bool
	Steps                            []string
	FailStep, BatchID                string
	Echo                             json.RawMessage
}

var errPlanned = errors.New("planned failure")

// Add creates the handlers' table in db, which holds the executor's ledger, and registers them.
func Add(exec *executor.Executor, db *gorm.DB) error {
	exec.Handle("conformanceWrite", write)
	exec.Handle("conformanceCount", count)
	exec.HandleWithoutTx("conformanceSteps", steps)
	column := "VARCHAR(400)"
	if db.Name() == "mysql" {
		column = "VARBINARY(400)"
	}
	return db.Exec("CREATE TABLE IF NOT EXISTS conformance_rows (batch_id " + column + " NOT NULL)").Error
}

func write(_ context.Context, run executor.Run, tx *gorm.DB) error {
	var p params
	if err := errors.Join(json.Unmarshal(run.Params, &p), insert(tx, run)); err != nil {
		return err
	}
	if p.Commit {
		if err := tx.Exec("COMMIT").Error; err != nil {
			return err
		}
	}
	return end(run, p)
}

func count(_ context.Context, run executor.Run, tx *gorm.DB) error {
	var p params
	if err := json.Unmarshal(run.Params, &p); err != nil {
		return err
	}
	var n int
	if err := tx.Raw("SELECT COUNT(*) FROM conformance_rows WHERE batch_id = ?", p.BatchID).Scan(&n).Error; err != nil || n == p.Rows {
		return err
	}
	return fmt.Errorf("there are %d rows", n)
}

func steps(ctx context.Context, run executor.Run) error {
	var p params
	if err := json.Unmarshal(run.Params, &p); err != nil {
		return err
	}
	time.Sleep(time.Duration(p.DelayMs) * time.Millisecond)
	for _, key := range p.Steps {
		err := run.Step(context.WithoutCancel(ctx), key, func(tx *gorm.DB) error {
			if err := insert(tx, run); err != nil || key != p.FailStep {
				return err
			}
			return errPlanned
		})
		if err != nil {
			return err
		}
	}
	return end(run, p)
}

func insert(tx *gorm.DB, run executor.Run) error {
	return tx.Exec("INSERT INTO conformance_rows (batch_id) VALUES (?)", run.BatchID).Error
}

// end ignores the context on purpose.
func end(run executor.Run, p params) error {
	run.Logger.Info(fmt.Sprintf("conformance attempt %d", run.Attempt))
	time.Sleep(time.Duration(p.SleepMs) * time.Millisecond)
	if run.Attempt <= p.Failures {
		return errPlanned
	}
	return run.SetResult(map[string]any{"batchId": run.BatchID, "taskId": run.TaskID, "triggerTime": run.TriggerTime.UnixMilli(),
		"attempt": run.Attempt, "shardIndex": run.ShardIndex, "shardTotal": run.ShardTotal, "echo": p.Echo, "parent": run.Parent,
		"upstream": run.Upstream})
}
