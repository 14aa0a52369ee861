package sqltimers

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/internal/wire"
)

// stored has the conditions for the rows that [shown] puts in each state. Each is one range of the index by due time. Only
// running and changed rows, which are few, have to be looked at.
var stored = map[wire.TimerState][]string{
	wire.TimerWaiting: {"state = 'waiting'", "state = 'changed' AND part <> ''", "state = 'running' AND part <> '' AND part <> run_part"},
	wire.TimerRunning: {"state = 'running' AND part = run_part"},
	wire.TimerFailed:  {"state = 'failed'"},
}

// repeatable leaves out the failed timers whose work may be partly committed. Those are retried only one by one.
const repeatable = " AND SUBSTR(error, 1, 9) NOT IN ('partial: ', 'unknown: ')"

// between returns the end of a query for a task's rows that meet a condition and are due within bounds, where a to of 0 is none.
func (r Route) between(taskID, condition string, from, to int64) (string, []any) {
	return " FROM" + r.DB.TimersByDue() + " WHERE env = ? AND task_id = ? AND " + condition + " AND due BETWEEN ? AND ?",
		[]any{r.DB.Env, taskID, from, cmp.Or(to, math.MaxInt64)}
}

// nextTask is an expression for the first task after one that has a row. It costs one step down the primary key.
func (r Route) nextTask() string {
	return "COALESCE((SELECT task_id FROM nacron_timer" + r.DB.Dialect.ByPrimaryKey + " WHERE env = ? AND task_id > ? ORDER BY task_id LIMIT 1), '')"
}

func (r Route) counts(ctx context.Context, q tables.Querier, query wire.TimerCountsQuery, now int64) (all []wire.TimerCounts, err error) {
	next := query.TaskID
	if next == "" {
		err = r.DB.OneRow(ctx, q, "SELECT "+r.nextTask(), r.DB.Env, "")(&next)
	}
	for n := 0; err == nil && next != "" && n < wire.MaxTimerTasks && (n == 0 || query.TaskID == ""); n++ {
		c := wire.TimerCounts{TaskID: next}
		if next, err = r.count(ctx, q, query, now, &c); c.Waiting+c.Running+c.Failed > 0 {
			all = append(all, c)
		}
	}
	if err != nil {
		return nil, err
	}
	return all, r.addServices(ctx, q, all)
}

// count fills in one task's counts, and returns the next task. Waiting rows are read from the earliest, so that those
// which are due are among them.
func (r Route) count(ctx context.Context, q tables.Querier, query wire.TimerCountsQuery, now int64, c *wire.TimerCounts) (next string, err error) {
	var selections []string
	args := []any{r.DB.Env, c.TaskID}
	for _, state := range []wire.TimerState{wire.TimerWaiting, wire.TimerRunning, wire.TimerFailed} {
		for _, condition := range stored[state] {
			order, from, to := "", int64(0), int64(0)
			if state == wire.TimerFailed {
				if order, from, to = " DESC", query.From, query.To; from != 0 || to != 0 {
					condition += repeatable
				}
			}
			rows, bounds := r.between(c.TaskID, condition, from, to)
			selections = append(selections, fmt.Sprintf("SELECT '%s' AS shown, COUNT(*) AS n, COUNT(CASE WHEN due <= %d THEN 1 END) AS n_due, "+
				"COALESCE(MIN(due), 0) AS earliest, COALESCE(MAX(due), 0) AS latest FROM (SELECT due%s ORDER BY due%s LIMIT %d) t", state, now, rows, order, query.UpTo))
			args = append(args, bounds...)
		}
	}
	statement := "SELECT " + r.nextTask() + ", shown, n, n_due, earliest, latest FROM (" + strings.Join(selections, " UNION ALL ") + ") c"
	err = r.DB.EachRow(ctx, q, statement, args, func(scan tables.Scanner) error {
		var state wire.TimerState
		var n, due int
		var earliest, latest int64
		if err := scan(&next, &state, &n, &due, &earliest, &latest); err != nil || n == 0 {
			return err
		}
		switch state {
		case wire.TimerWaiting:
			c.Waiting, c.Due, c.FirstDue = min(c.Waiting+n, query.UpTo), min(c.Due+due, query.UpTo), min(cmp.Or(c.FirstDue, earliest), earliest)
		case wire.TimerRunning:
			c.Running, c.FirstRunning = n, earliest
		default:
			c.Failed, c.LastFailed = n, latest
		}
		return nil
	})
	return next, err
}

func (r Route) addServices(ctx context.Context, q tables.Querier, all []wire.TimerCounts) error {
	ids := make([]string, len(all))
	for i, c := range all {
		ids[i] = c.TaskID
	}
	return r.DB.EachEntry(ctx, q, ids, func(taskID, _ string, entry wire.Entry) { all[slices.Index(ids, taskID)].Service = entry.Service })
}

// list has the database merge the ranges, since only it knows the order of the keys as it has stored them.
func (r Route) list(ctx context.Context, q tables.Querier, query wire.TimerListQuery) (page []wire.Timer, next string, err error) {
	const columns = "timer_key, part, at_time, due, state, run_part, run_time, executor_id, without_tx, error"
	end := fmt.Sprint(" ORDER BY due, timer_key LIMIT ", query.Limit+1)
	due, key, continues := wire.ParseTimerCursor(query.After)
	var selections []string
	var args []any
	for _, condition := range stored[query.State] {
		rows, bounds := r.between(query.TaskID, condition, max(query.From, due), query.To)
		if args = append(args, bounds...); continues {
			rows, args = rows+" AND (due > ? OR due = ? AND timer_key > ?)", append(args, due, due, key)
		}
		selections = append(selections, "SELECT * FROM (SELECT "+columns+rows+end+") t")
	}
	statement := "SELECT " + tables.TimerStubs + " FROM (" + strings.Join(selections, " UNION ALL ") + ") l" + end
	err = r.DB.EachRow(ctx, q, statement, args, func(scan tables.Scanner) error {
		row, err := tables.ScanTimer(scan)
		page = append(page, shown(query.TaskID, row))
		return err
	})
	if len(page) > query.Limit {
		page, next = page[:query.Limit], page[query.Limit-1].Cursor()
	}
	return page, next, err
}
