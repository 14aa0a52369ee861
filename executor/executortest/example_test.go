package executortest_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/executor/executortest"
)

// refund is the handler under test.
func refund(_ context.Context, run executor.Run, tx *gorm.DB) error {
	var params struct{ Cents int }
	if err := json.Unmarshal(run.Params, &params); err != nil {
		return err
	}
	if err := tx.Exec("INSERT INTO refunds VALUES (?)", params.Cents).Error; err != nil {
		return err
	}
	if params.Cents > 10_000 {
		return errors.New("over the limit")
	}
	return nil
}

func Example() {
	t := newTest() // in a test, its *testing.T
	defer t.end()
	db := openDB(t) // a *gorm.DB with a table of refunds

	exec := executortest.New(t, db)
	exec.Handle("refund", refund)
	for _, cents := range []int{500, 20_000} {
		answer := exec.Fire(executortest.Request{Method: "refund", Params: map[string]int{"cents": cents}})
		fmt.Println(answer.Outcome, refunds(db))
	}
	// Output:
	// succeeded [500]
	// failed [500]
}
