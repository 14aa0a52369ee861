package sqlstore

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/budget"
	"github.com/nacron/nacron/internal/ledger/sqlstore/dialect"
	"github.com/nacron/nacron/internal/ledger/sqlstore/handlertx"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
)

// maxUnsettled is how many rows of each kind one sweep reads.
const maxUnsettled = 2000

// dueTimers implements [ledger.TimerStore]. Its reads take no lock.
type dueTimers struct {
	*handlertx.Runner
	store *Store
	db    *tables.DB
}

// TimerStore returns what sets and fires the ledger's timers.
func (s *Store) TimerStore() ledger.TimerStore { return dueTimers{s.handlers, s, s.db} }

// byDue names the table, and holds MySQL to its index by due time.
func byDue(d *dialect.Dialect) string {
	if d.ByPrimaryKey == "" {
		return " nacron_timer"
	}
	return " nacron_timer FORCE INDEX (nacron_timer_by_due)"
}

func (d dueTimers) eachRow(ctx context.Context, query string, args []any, read func(tables.Scanner) error) error {
	ctx, cancel := context.WithTimeout(ctx, tables.RoundTimeout)
	defer cancel()
	ctx, release := d.store.writer.UntilMoved(ctx)
	defer release()
	leave, err := d.db.Budget.Enter(ctx, budget.Scheduling)
	if err != nil {
		return err
	}
	defer leave()
	return d.db.EachRow(ctx, d.db.Pool, query, args, read)
}

// Heads asks for the first entry of the index after each task that it knows, and so costs the same however many timers
// wait. No database can be relied on to plan a GROUP BY that way. While the tasks stay the same, it is one query.
func (d dueTimers) Heads(ctx context.Context, known []string) (heads map[string]int64, now int64, err error) {
	heads, asked := map[string]int64{}, map[string]bool{}
	next := " UNION ALL SELECT task_id, due, " + d.db.Dialect.Now + " FROM (SELECT task_id, due FROM" + byDue(d.db.Dialect) +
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
	for some := range slices.Chunk(taskIDs, tables.Chunk) {
		query := "SELECT task_id, definition, entry FROM nacron_task WHERE env = ? AND task_id IN (" + tables.Placeholders(len(some)) +
			") AND entry_of = definition AND entry_of <> '' AND entry IS NOT NULL"
		err := d.eachRow(ctx, query, tables.Args(some, d.db.Env), func(scan tables.Scanner) error {
			var taskID, text string
			var e ledger.TaskEntry
			if err := scan(&taskID, &e.Definition, &text); err != nil {
				return err
			}
			if json.Unmarshal([]byte(text), &e.Entry) == nil { // one that is damaged must not stop the other tasks
				entries[taskID] = e
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// Unsettled does not sort, since each row that is settled leaves the selection.
func (d dueTimers) Unsettled(ctx context.Context) (map[string][]rules.TimerRun, error) {
	part := func(where string, limit int) string {
		return fmt.Sprintf("SELECT * FROM (SELECT task_id, timer_key, run_time, run_part FROM%s WHERE env = ? AND %s LIMIT %d) found", byDue(d.db.Dialect), where, limit)
	}
	const lease = "COALESCE((SELECT lease_until FROM nacron_executor e WHERE e.env = (nacron_timer.env) AND e.executor_id = (nacron_timer.executor_id)), 0)"
	query := part("state = 'changed'", maxUnsettled) + " UNION ALL " +
		part("state = 'running' AND (executor_id = ? OR "+lease+" + ? < "+d.db.Dialect.Now+")", maxUnsettled+int(d.store.Load.Load()))
	found := map[string][]rules.TimerRun{}
	return found, d.eachRow(ctx, query, []any{d.db.Env, d.db.Env, d.store.ID, d.store.read.Grace.Load()}, func(scan tables.Scanner) error {
		var taskID string
		var t rules.TimerRun
		err := scan(&taskID, &t.Key, &t.Run.Time, &t.Run.Part)
		found[taskID] = append(found[taskID], t)
		return err
	})
}
