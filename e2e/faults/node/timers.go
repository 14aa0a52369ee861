package main

import (
	"context"
	crand "crypto/rand"
	"encoding/json"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
)

// The traps take the tables work_of_calls and work_of_timers for the business table, and so hold callers and firings too.

// timerParams tell a firing which call has set it.
type timerParams struct {
	// Call numbers a key's calls in the order in which they can commit. A caller counts in tens, and a handler that
	// polls adds one.
	Call    int  `json:"call"`
	TakesMs int  `json:"takesMs"`
	Fail    bool `json:"fail"`
	Polls   int  `json:"polls"`
}

// timers has the handlers of the timers, and the callers that race them.
type timers struct {
	exec *executor.Executor
	db   *gorm.DB
}

func (ts timers) fireOne(ctx context.Context, run executor.Run, tx *gorm.DB) error {
	return ts.fireMany(ctx, []executor.Run{run}, tx)
}

func (ts timers) fireMany(_ context.Context, runs []executor.Run, tx *gorm.DB) error {
	began, takesMs := time.Now().UnixMilli(), 0
	for _, run := range runs {
		var p timerParams
		err := errors.Join(json.Unmarshal(run.Params, &p), tx.Exec("INSERT INTO work_of_timers VALUES (?, ?, ?, ?, ?, ?, 'Go', ?)",
			run.TaskID, run.Key, p.Call, run.BatchID, run.TriggerTime.UnixMilli(), began, len(runs)).Error)
		if err == nil && p.Polls > 0 {
			err = ts.call(tx, run.TaskID, run.Key, nextBeat(), timerParams{Call: p.Call + 1, Polls: p.Polls - 1})
		}
		if err != nil {
			return err
		}
		if p.Fail && run.Attempt == 1 {
			return errors.New("failing on purpose")
		}
		takesMs = max(takesMs, p.TakesMs)
	}
	pass("inside")
	time.Sleep(time.Duration(takesMs) * time.Millisecond)
	return nil
}

// fireMail has no transaction. Its statement is in lower case, or the traps would take the connection's next COMMIT for its.
func (ts timers) fireMail(ctx context.Context, run executor.Run) error {
	var p timerParams
	err := errors.Join(json.Unmarshal(run.Params, &p), ts.db.WithContext(ctx).Exec("insert into work_of_timers values (?, ?, ?, ?, ?, ?, 'Go', 1)",
		run.TaskID, run.Key, p.Call, run.BatchID, run.TriggerTime.UnixMilli(), time.Now().UnixMilli()).Error)
	pass("inside")
	time.Sleep(time.Duration(p.TakesMs) * time.Millisecond)
	return err
}

// call sets the timer, or with a zero at cancels it, and records that in the same transaction. It then holds the key, so
// the firings that it sees are all that the key's earlier timers may ever have.
func (ts timers) call(tx *gorm.DB, taskID, key string, at time.Time, p timerParams) (err error) {
	var atMs, found, saw int64
	if at.IsZero() {
		var cancelled bool
		if cancelled, err = ts.exec.Unschedule(tx, taskID, key); cancelled {
			found = 1
		}
	} else {
		atMs, err = at.UnixMilli(), ts.exec.Schedule(tx, executor.Timer{Task: taskID, Key: key, At: at, Params: p})
	}
	if err != nil {
		return err
	}
	if err := tx.Raw("SELECT COALESCE(MAX(call_no), 0) FROM work_of_timers WHERE timer_key = ?", key).Scan(&saw).Error; err != nil {
		return err
	}
	return tx.Exec("INSERT INTO work_of_calls VALUES (?, ?, ?, ?, ?, ?, 'Go')", taskID, key, p.Call, atMs, found, saw).Error
}

// Run has callers that each take one new key after another.
func (ts timers) Run(ctx context.Context) error {
	var callers sync.WaitGroup
	for _, taskID := range append(slices.Repeat([]string{"timer-one", "timer-many"}, 3), "timer-mail") {
		callers.Go(func() {
			for ctx.Err() == nil {
				ts.raceKey(ctx, taskID, crand.Text())
			}
		})
	}
	callers.Wait()
	return nil
}

// raceKey sets a timer, and then moves or cancels it up to twice. Timers are due on a beat, and calls come just after one.
func (ts timers) raceKey(ctx context.Context, taskID, key string) {
	rolledBack, oneIn := errors.New("rolled back on purpose"), func(n int) bool { return rand.IntN(n) == 0 }
	for n := range 1 + rand.IntN(3) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(nextBeat()) + rand.N(120*time.Millisecond)):
		}
		var at time.Time
		if n == 0 || (oneIn(2) && taskID != "timer-mail") { // a move would not tell whether that handler had started
			at = nextBeat().Add([]time.Duration{0, 0, 0, time.Second}[rand.IntN(4)])
		}
		p := timerParams{Call: 10 * (n + 1), TakesMs: []int{0, 0, 40, 40, 1100}[rand.IntN(5)],
			Fail: taskID == "timer-many" && oneIn(10), Polls: []int{0, 0, 0, 0, 2}[rand.IntN(5)]}
		err := ts.db.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
			if err := ts.call(tx, taskID, key, at, p); err != nil {
				return err
			}
			if oneIn(6) { // past the new timer's instant, and past the end of the old one's handler
				time.Sleep(1300 * time.Millisecond)
			}
			if oneIn(5) {
				return rolledBack
			}
			return nil
		})
		if err != nil && !errors.Is(err, rolledBack) {
			slog.Info("a caller has failed", "key", key, "call", p.Call, "error", err)
		}
	}
}

// nextBeat is a little into the next second. So it is still the scheduled runs that spring a trap, and the timers that
// follow are caught in it too.
func nextBeat() time.Time { return time.Now().Truncate(time.Second).Add(1040 * time.Millisecond) }
