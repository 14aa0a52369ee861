package main

import (
	"context"
	"encoding/json"
	"log"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
)

// handleShards adds a job over the table items, and its child, which writes to the table children.
func handleShards(exec *executor.Executor, db *gorm.DB) {
	type params struct{ Rows int }
	// A shard commits only once the row "gate" in counters has passed its index.
	exec.Handle("touchItems", executor.WithParams(func(ctx context.Context, run executor.Run, tx *gorm.DB, p params) error {
		touched := tx.Exec("UPDATE items SET touches = touches + 1 WHERE id >= ? AND id < ?",
			p.Rows*run.ShardIndex/run.ShardTotal, p.Rows*(run.ShardIndex+1)/run.ShardTotal)
		if touched.Error != nil {
			return touched.Error
		}
		log.Println("touched", run.BatchID)
		for gate := 0; gate <= run.ShardIndex; time.Sleep(100 * time.Millisecond) {
			if err := db.WithContext(ctx).Raw("SELECT n FROM counters WHERE name = 'gate'").Scan(&gate).Error; err != nil {
				return err
			}
		}
		return run.SetResult([]int64{int64(run.ShardIndex), touched.RowsAffected})
	}))
	exec.Handle("noteParent", func(_ context.Context, run executor.Run, tx *gorm.DB) error {
		results, err := json.Marshal(run.Parent.Results)
		if err != nil {
			return err
		}
		return tx.Exec("INSERT INTO children VALUES (?, ?, ?)", run.TriggerTime.UnixMilli(), run.Parent.BatchID, string(results)).Error
	})
}
