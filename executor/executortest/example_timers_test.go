package executortest_test

import (
	"context"
	"fmt"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/executor/executortest"
)

func ExampleExecutor_Advance() {
	t := newTest() // in a test, its *testing.T
	defer t.end()
	db := openDB(t)

	exec := executortest.New(t, db)
	exec.AddTask(executortest.Task{ID: "close_order", Method: "closeOrder"})
	exec.Handle("closeOrder", func(_ context.Context, run executor.Run, _ *gorm.DB) error {
		fmt.Println("closing", run.Key)
		return nil
	})
	err := db.Transaction(func(tx *gorm.DB) error {
		return exec.Schedule(tx, executor.Timer{Task: "close_order", Key: "order 7", At: time.Now().Add(2 * time.Hour)})
	})
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		exec.Advance(time.Hour)
		fmt.Println(len(exec.Timers()), "waiting")
	}
	// Output:
	// 1 waiting
	// closing order 7
	// 0 waiting
}
