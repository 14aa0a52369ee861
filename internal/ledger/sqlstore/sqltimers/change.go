package sqltimers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// A change tries a locked row lockTries times, since an executor may have it for a moment.
const lockTries, lockPause = 4, 25 * time.Millisecond

// change looks before it locks. The seal of a running timer must find its row free, and would be rolled back by a change
// that is then refused.
func (r Route) change(ctx context.Context, c wire.TimerChange) (wire.TimerRefusal, error) {
	for try := 1; ; try++ {
		rows, err := r.DB.TimersOf(r.DB.Pool, c.TaskID).Read(ctx, c.Key)
		switch {
		case err != nil:
			return "", err
		case len(rows) == 0:
			return wire.TimerIsGone, nil
		case refusal(c, rows[0]) != "":
			return refusal(c, rows[0]), nil
		}
		changed, err := r.edit(ctx, c.TaskID, []string{c.Key}, func(row *rules.Timer, now int64) {
			if refusal(c, row) == "" {
				apply(c.Action, c.At, row, now)
			}
		})
		if err != nil || changed > 0 {
			return "", err
		}
		if try == lockTries {
			return wire.TimerIsLocked, nil
		}
		time.Sleep(lockPause)
	}
}

func refusal(c wire.TimerChange, row *rules.Timer) wire.TimerRefusal {
	switch t := shown(c.TaskID, row); {
	case row.Part == "":
		return wire.TimerIsGone
	case t.BatchID != c.BatchID:
		return wire.TimerIsAnother
	case t.State == wire.TimerRunning && c.Action != wire.TimerCancel:
		return wire.TimerIsRunning
	case isRisky(t) && t.Reason != c.Risk && c.Action != wire.TimerCancel:
		return wire.TimerIsAnother
	}
	return ""
}

// isRisky reports whether a new run may repeat work that was committed.
func isRisky(t wire.Timer) bool {
	return t.Reason == protocol.ReasonPartial || t.Reason == protocol.ReasonUnknown
}

// retry looks at each row again under its lock. A timer that was cancelled or set again meanwhile must not be fired: its
// order may have been paid.
func (r Route) retry(ctx context.Context, t wire.TimerRetry) (int, error) {
	var keys []string
	rows, args := r.between(t.TaskID, stored[wire.TimerFailed][0]+repeatable, t.From, t.To)
	err := r.Past.Within(ctx, func(q tables.Querier) (err error) {
		keys, err = tables.Column[string](ctx, r.DB, q, fmt.Sprint("SELECT timer_key", rows, " ORDER BY due LIMIT ", wire.MaxRetriedTimers), args...)
		return err
	})
	if err != nil || len(keys) == 0 {
		return 0, err
	}
	return r.edit(ctx, t.TaskID, keys, func(row *rules.Timer, now int64) {
		if s := shown(t.TaskID, row); s.State == wire.TimerFailed && t.From <= s.Due && s.Due <= t.To && !isRisky(s) {
			apply(wire.TimerFire, 0, row, now)
		}
	})
}

// apply changes a row as a caller would, and leaves any run that has started for an executor to close. That run may have
// an outcome already, so the timer needs a new part to be run again.
func apply(action wire.TimerAction, at int64, row *rules.Timer, now int64) {
	switch action {
	case wire.TimerCancel:
		row.Part, row.Deleted = "", row.Run.Part == ""
	case wire.TimerMove:
		row.At, row.Due = at, max(at, now)
	case wire.TimerFire:
		if row.At, row.Due = min(row.At, now), min(row.Due, now); row.State == wire.TimerFailed {
			row.Due = now
		}
	}
	if row.Run.Part != "" && row.State != wire.TimerRunning {
		row.State, row.Error = wire.TimerChanged, ""
	}
	if row.Part != "" && row.Part == row.Run.Part {
		row.Part = wire.NextTimerPart(row.Part)
	}
	row.Changed = true
}

// edit gives rule each of the rows that it can lock without waiting, and returns how many that has changed.
func (r Route) edit(ctx context.Context, taskID string, keys []string, rule func(row *rules.Timer, now int64)) (changed int, err error) {
	// After an error the writer drops its connection, which rolls the transaction back.
	err = r.Call(ctx, func(ctx context.Context, q tables.Querier) error {
		if err := r.DB.Send(ctx, q, r.DB.Dialect.Begin); err != nil {
			return err
		}
		changed, err = r.editLocked(ctx, q, taskID, keys, rule)
		end := "COMMIT"
		if err != nil { // others may use the connection before it is dropped
			end = "ROLLBACK"
		}
		return cmp.Or(err, r.DB.Send(ctx, q, end))
	})
	return changed, err
}

func (r Route) editLocked(ctx context.Context, q tables.Querier, taskID string, keys []string, rule func(*rules.Timer, int64)) (int, error) {
	table := r.DB.TimersOf(q, taskID)
	rows, err := table.Lock(ctx, keys)
	if err != nil {
		return 0, err
	}
	now, err := r.now(ctx, q)
	if err != nil {
		return 0, err
	}
	for _, row := range rows {
		rule(row, now)
	}
	rows = slices.DeleteFunc(rows, func(row *rules.Timer) bool { return !row.Changed })
	return len(rows), table.Store(ctx, rows)
}
