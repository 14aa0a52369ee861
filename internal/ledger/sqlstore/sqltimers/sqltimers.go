// Package sqltimers owns what operators read and change of the timers in a SQL ledger. No read takes a lock or costs more
// with the timers that it does not return or count, and no change waits for a row. Of the SQL store's packages it imports
// only tables and sqlhistory.
package sqltimers

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/ledger/history"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/sqlhistory"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Route serves [wire.TimersPath].
type Route struct {
	DB   *tables.DB
	Past sqlhistory.Source
	// Call gives work the writer's connection, which the server drops if this process freezes. On one from the pool, the
	// locks of a change could keep callers waiting for hours.
	Call func(ctx context.Context, work func(context.Context, tables.Querier) error) error
}

// Serve answers a request that [wire.ParseTimers] has checked.
func (r Route) Serve(ctx context.Context, t wire.Timers) (answer wire.TimersAnswer, err error) {
	switch {
	case t.Change != nil:
		if answer.Refused, err = r.change(ctx, *t.Change); answer.Refused == "" {
			answer.Changed = 1
		}
	case t.Retry != nil:
		answer.Changed, err = r.retry(ctx, *t.Retry)
	}
	if err == nil {
		err = r.Past.Within(ctx, func(q tables.Querier) error { return r.read(ctx, q, t, &answer) })
	}
	if err == nil && t.Find != nil {
		answer.Runs, err = r.runsOf(ctx, *t.Find)
	}
	if err == nil {
		answer.Ledger, err = r.Past.ID(ctx)
	}
	if err != nil {
		return wire.TimersAnswer{}, err
	}
	return answer, nil
}

func (r Route) read(ctx context.Context, q tables.Querier, t wire.Timers, answer *wire.TimersAnswer) (err error) {
	if answer.Now, err = r.now(ctx, q); err != nil {
		return err
	}
	if t.Counts != nil {
		if answer.Counts, err = r.counts(ctx, q, *t.Counts, answer.Now); err != nil {
			return err
		}
	}
	if t.List != nil {
		if answer.Timers, answer.Next, err = r.list(ctx, q, *t.List); err != nil {
			return err
		}
	}
	if t.Find == nil {
		return nil
	}
	rows, err := r.DB.TimersOf(q, t.Find.TaskID).Read(ctx, t.Find.Key)
	if len(rows) > 0 && rows[0].Part != "" {
		answer.Found = new(shown(t.Find.TaskID, rows[0]))
	}
	return err
}

func (r Route) now(ctx context.Context, q tables.Querier) (now int64, err error) {
	err = r.DB.OneRow(ctx, q, "SELECT "+r.DB.Dialect.Now)(&now)
	return now, err
}

// runsOf is read after the row, so that a timer which succeeds meanwhile is in one or the other.
func (r Route) runsOf(ctx context.Context, name wire.TimerName) ([]wire.RunSummary, error) {
	keys, err := r.Past.RunsOfKey(ctx, name.TaskID, name.Key)
	if err != nil {
		return nil, err
	}
	runs, err := history.Summaries(ctx, r.Past, name.TaskID, keys)
	return slices.DeleteFunc(runs, func(run wire.RunSummary) bool { return run.Key != name.Key }), err // keys may share a digest
}

// shown needs a row that has not been cancelled. One that was moved after it had started waits, whatever its old run does.
func shown(taskID string, row *rules.Timer) wire.Timer {
	t := wire.Timer{TimerName: wire.TimerName{TaskID: taskID, Key: row.Key}, At: row.At, Due: row.Due, State: row.State,
		BatchID: protocol.BatchID{TaskID: taskID, TriggerTime: row.At, Part: row.Part}.String(), Started: row.Part == row.Run.Part}
	if !t.Started || t.State == wire.TimerChanged {
		t.State = wire.TimerWaiting
	}
	if json.Valid([]byte(row.Params)) {
		t.Params = json.RawMessage(strings.ToValidUTF8(row.Params, "\uFFFD"))
	}
	if t.State == wire.TimerFailed {
		reason, text, _ := strings.Cut(row.Error, ": ")
		t.Reason, t.Error = protocol.Reason(reason), text
	}
	return t
}
