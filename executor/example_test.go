package executor_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
)

// A dispatcher sends a run until it has an outcome, so it may arrive twice. Its work is committed once.
func ExampleExecutor_Handle() {
	db, closeDB := openShop() // a *gorm.DB, with three unpaid orders
	defer closeDB()

	exec, err := executor.New(executor.Config{Env: "prod", DB: db, Secret: secret})
	if err != nil {
		panic(err)
	}
	exec.Handle("closeTimeoutOrder", func(_ context.Context, run executor.Run, tx *gorm.DB) error {
		deadline := run.TriggerTime.Add(-30 * time.Minute)
		closed := tx.Exec("UPDATE orders SET state = 'closed' WHERE state = 'unpaid' AND placed_at < ?", deadline.Unix())
		fmt.Println("closed", closed.RowsAffected, "orders")
		return closed.Error
	})
	defer runInBackground(exec)()

	now := time.Now()
	fmt.Println(dispatch(exec, "closeTimeoutOrder", now))
	fmt.Println(dispatch(exec, "closeTimeoutOrder", now))
	// Output:
	// closed 3 orders
	// success
	// duplicated
}

// Long work commits in steps, and a later attempt resumes where the last one stopped.
func ExampleExecutor_HandleWithoutTx() {
	db, closeDB := openShop()
	defer closeDB()

	exec, err := executor.New(executor.Config{Env: "prod", DB: db, Secret: secret})
	if err != nil {
		panic(err)
	}
	exec.HandleWithoutTx("archiveOrders", func(ctx context.Context, run executor.Run) error {
		for id := 1; id <= 3; id++ {
			err := run.Step(ctx, fmt.Sprint("order-", id), func(tx *gorm.DB) error {
				if id == 3 && run.Attempt == 1 {
					return errors.New("the archive is away")
				}
				fmt.Println("attempt", run.Attempt, "archives order", id)
				return tx.Exec("UPDATE orders SET state = 'archived' WHERE id = ?", id).Error
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	defer runInBackground(exec)()

	now := time.Now()
	fmt.Println(dispatch(exec, "archiveOrders", now))
	fmt.Println(dispatch(exec, "archiveOrders", now))
	// Output:
	// attempt 1 archives order 1
	// attempt 1 archives order 2
	// failure
	// attempt 2 archives order 3
	// success
}
