package executortest_test

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/executor/executortest"
	"github.com/nacron/nacron/pkg/protocol"
)

// Each shard of a parent leaves a result, and its child gets them all.
func Example_shardsAndChildren() {
	t := newTest()
	defer t.end()
	exec := executortest.New(t, openDB(t))
	exec.Handle("count", func(_ context.Context, run executor.Run, _ *gorm.DB) error {
		return run.SetResult(100 + run.ShardIndex)
	})
	exec.HandleWithoutTx("sum", func(_ context.Context, run executor.Run) error {
		total := 0
		for _, result := range run.Parent.Results {
			var count int
			if err := json.Unmarshal(result, &count); err != nil {
				return err
			}
			total += count
		}
		return run.SetResult(total)
	})

	instant, counts := time.Now().Add(-time.Minute), make([]json.RawMessage, 3)
	for shard := range counts {
		exec.Fire(executortest.Request{Method: "count", TriggerTime: instant, ShardIndex: shard, ShardTotal: 3, Result: &counts[shard]})
	}
	var total int
	exec.Fire(executortest.Request{Method: "sum", Parent: &protocol.Parent{Results: counts}, Result: &total})
	fmt.Printf("%s %d\n", counts, total)
	// Output: [100 101 102] 303
}
