package sqlstore

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/budget"
	"github.com/nacron/nacron/internal/ledger/sqlstore/handlertx"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/internal/wire"
)

// maxUnsettled is how many changed rows one sweep reads.
const maxUnsettled = 2000

// dueTimers implements [ledger.TimerStore]. Its reads take no lock.
type dueTimers struct {
	*handlertx.Runner
	store *Store
	db    *tables.DB
}

// TimerStore returns what sets and fires the ledger's timers.
func (s *Store) TimerStore() ledger.TimerStore { return dueTimers{s.handlers, s, s.db} }

func (d dueTimers) eachRow(ctx context.Context, query string, args []any, read func(tables.Scanner) error) error {
	return d.inTurn(ctx, func(ctx context.Context) error { return d.db.EachRow(ctx, d.db.Pool, query, args, read) })
}

func (d dueTimers) inTurn(ctx context.Context, read func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, tables.RoundTimeout)
	defer cancel()
	ctx, release := d.store.writer.UntilMoved(ctx)
	defer release()
	leave, err := d.db.Budget.Enter(ctx, budget.Scheduling)
	if err != nil {
		return err
	}
	defer leave()
	return read(ctx)
}

// Heads asks for the first entry of the index after each task that it knows, and so costs the same however many timers
// wait. No database can be relied on to plan a GROUP BY that way. While the tasks stay the same, it is one query.
func (d dueTimers) Heads(ctx context.Context, known []string) (heads map[string]int64, now int64, err error) {
	heads, asked := map[string]int64{}, map[string]bool{}
	next := " UNION ALL SELECT task_id, due, " + d.db.Dialect.Now + " FROM (SELECT task_id, due FROM" + d.db.TimersByDue() +
		" WHERE env = ? AND state = 'waiting' AND task_id > ? ORDER BY task_id, due LIMIT 1) head"
	for after := append([]string{""}, known...); len(after) > 0; {
		for some := range slices.Chunk(after, tables.Chunk) {
			var args []any
			for _, taskID := range some {
				args, asked[taskID] = append(args, d.db.Env, taskID), true
			}
			err := d.eachRow(ctx, strings.Repeat(next, len(some))[len(" UNION ALL "):], args, func(scan tables.Scanner) error {
				var taskID string
				var due int64
				err := scan(&taskID, &due, &now)
				heads[taskID] = due
				return err
			})
			if err != nil {
				return nil, 0, err
			}
		}
		after = slices.DeleteFunc(slices.Collect(maps.Keys(heads)), func(taskID string) bool { return asked[taskID] })
	}
	return heads, now, nil
}

func (d dueTimers) Entries(ctx context.Context, taskIDs []string) (map[string]ledger.TaskEntry, error) {
	entries := map[string]ledger.TaskEntry{}
	return entries, d.inTurn(ctx, func(ctx context.Context) error {
		return d.db.EachEntry(ctx, d.db.Pool, taskIDs, func(taskID, definition string, e wire.Entry) {
			entries[taskID] = ledger.TaskEntry{Entry: e, Definition: definition}
		})
	})
}

// Unsettled does not sort, since each row that is settled leaves the selection. It takes all the running rows, which
// are no more than executors have claimed, or a group's members might be judged without the one that has its lock.
func (d dueTimers) Unsettled(ctx context.Context) (map[string][]rules.TimerRun, error) {
	part := func(where string) string {
		return fmt.Sprintf("SELECT * FROM (SELECT task_id, timer_key, run_time, run_part FROM%s WHERE env = ? AND %s) found", d.db.TimersByDue(), where)
	}
	const lease = "COALESCE((SELECT lease_until FROM nacron_executor e WHERE e.env = (nacron_timer.env) AND e.executor_id = (nacron_timer.executor_id)), 0)"
	query := part(fmt.Sprint("state = 'changed' LIMIT ", maxUnsettled)) + " UNION ALL " +
		part("state = 'running' AND (executor_id = ? OR "+lease+" + ? < "+d.db.Dialect.Now+")")
	found := map[string][]rules.TimerRun{}
	return found, d.eachRow(ctx, query, []any{d.db.Env, d.db.Env, d.store.ID, d.store.read.Grace.Load()}, func(scan tables.Scanner) error {
		var taskID string
		var t rules.TimerRun
		err := scan(&taskID, &t.Key, &t.Run.Time, &t.Run.Part)
		found[taskID] = append(found[taskID], t)
		return err
	})
}
