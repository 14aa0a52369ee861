package tables

import (
	"context"
	"strings"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
)

// stateAfterChange is a row's state once a caller has changed it. One whose run has started is left for an executor
// to settle. The brackets keep the table's name from being given a schema.
const stateAfterChange = "state = CASE WHEN (nacron_timer.state) = 'running' THEN 'running' " +
	"WHEN (nacron_timer.run_part) = '' THEN 'waiting' ELSE 'changed' END"

// Set sets or moves a timer, in one statement. It takes t's Key, Part, Params and Trace; its At, or now if that is 0; and
// its Due, unless that has passed, so that new rows never land among the dead entries at the head of the index.
func (r TimerRows) Set(ctx context.Context, t *rules.Timer) error {
	now := r.db.Dialect.Now
	at, args := now, []any{r.env, r.taskID, t.Key, t.Part}
	if t.At != 0 {
		at, args = "?", append(args, t.At)
	}
	update := r.db.Dialect.OnDuplicate(TimerKey, strings.Split(strings.TrimSuffix(setFields, ", state"), ", "))
	return r.db.Send(ctx, r.q, "INSERT INTO nacron_timer ("+TimerKey+", "+setFields+") VALUES (?, ?, ?, ?, "+at+", ?, ?, "+
		"CASE WHEN ? > "+now+" THEN ? ELSE "+now+" END, 'waiting')"+update+", "+stateAfterChange, append(args, t.Params, t.Trace, t.Due, t.Due)...)
}

// Unset cancels a timer, and reports whether that keeps all its work from being committed.
//
// It first makes sure that the row exists. A locking read of a key that is absent locks the gap on MySQL, and two
// callers that then set other keys in that gap would deadlock.
func (r TimerRows) Unset(ctx context.Context, key string) (found bool, err error) {
	err = r.db.Insert(ctx, r.q, "INSERT INTO nacron_timer ("+TimerKey+", "+setFields+")", r.db.Dialect.OnDuplicate(TimerKey, []string{"env"}),
		[]any{r.env, r.taskID, key, "", 0, "", "", 0, string(wire.TimerChanged)})
	if err != nil {
		return false, err
	}
	rows, err := r.read(ctx, TimerStubs, []string{key}, r.db.Dialect.LockRows)
	if err != nil || len(rows) == 0 {
		return false, err
	}
	t := rows[0]
	if t.Run.Part == "" {
		err = r.Delete(ctx, key)
	} else {
		err = r.update(ctx, []string{key}, "part = '', "+stateAfterChange)
	}
	begun := t.WithoutTx && wire.TimerOrigin(t.Part) == wire.TimerOrigin(t.Run.Part)
	return err == nil && t.Part != "" && !begun, err
}

// Staged returns the rows in which a firing keeps the next timers of its own keys until its seal. They are in an
// environment that no executor can have, named by a part of the firing's.
func (r TimerRows) Staged(part string) TimerRows {
	r.env = part
	return r
}

// Read returns whole rows, and locks nothing.
func (r TimerRows) Read(ctx context.Context, keys ...string) ([]*rules.Timer, error) {
	return r.read(ctx, TimerFields, keys, "")
}
