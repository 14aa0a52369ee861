package executortest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/executor/executortest"
)

func schedule(t *testing.T, db *gorm.DB, exec *executortest.Executor, timer executor.Timer) {
	t.Helper()
	if err := db.Transaction(func(tx *gorm.DB) error { return exec.Schedule(tx, timer) }); err != nil {
		t.Fatal(err)
	}
}

func TestAdvanceFiresWhatComesDueOnTheWay(t *testing.T) {
	db := openDB(t)
	exec := executortest.New(t, db)
	exec.AddTask(executortest.Task{ID: "poll", Method: "poll", RetryCount: 1, Params: map[string]int{"cents": 5}})
	exec.Handle("poll", func(ctx context.Context, run executor.Run, tx *gorm.DB) error {
		if run.Key == "broken" {
			return fmt.Errorf("attempt %d", run.Attempt)
		}
		return errors.Join(refund(ctx, run, tx), exec.Schedule(tx, executor.Timer{Task: "poll", Key: run.Key, At: time.Now().Add(time.Hour)}))
	})
	schedule(t, db, exec, executor.Timer{Task: "poll", Key: "hourly"})
	schedule(t, db, exec, executor.Timer{Task: "poll", Key: "broken", At: time.Now().Add(time.Minute)})
	exec.Advance(150 * time.Minute)
	timers := exec.Timers()
	if got := fmt.Sprint(refunds(db)); got != "[5 5 5]" || len(timers) != 2 || timers[0].Error != "error: attempt 2" || timers[1].Error != "" {
		t.Errorf("got the refunds %s and the timers %+v", got, timers)
	}
}

func TestATimerThatCannotFireFailsTheTest(t *testing.T) {
	fake := newTest()
	defer fake.end()
	db := openDB(fake)
	exec := executortest.New(fake, db)
	schedule(t, db, exec, executor.Timer{Task: "close", Key: "k"})
	fails := func(want string, try func()) {
		defer func() {
			if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
				t.Errorf("the test failed with %q, want %q", got, want)
			}
		}()
		try()
	}
	fails("call AddTask", func() { exec.Advance(0) })
	exec.AddTask(executortest.Task{ID: "close", Method: "close"})
	fails("no handler", func() { exec.Advance(0) })
	fails("added already", func() { exec.AddTask(executortest.Task{ID: "close", Method: "close"}) })
}
