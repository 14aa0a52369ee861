package sqlhistory

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/ledger/history"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/internal/wire"
)

// No index has the runs of a task's timers in the order of time, since every run would pay for it. The index by task has
// them by part, which is as good as random, and the primary key has them among the runs of all tasks. So the runs of a task
// that has few are all read from the first and sorted. Those of one that has many are sifted from the second.

// maxKeyRuns is how many attempts under one key are looked through for its latest runs.
const maxKeyRuns = 1_000_000

// withParts is a query for up to limit of a task's rows whose parts begin with prefix, which ends in "-".
func (p Source) withParts(table, columns, taskID, prefix string, limit int) (string, []any) {
	return fmt.Sprintf("SELECT %s FROM %s%s WHERE env = ? AND task_id = ? AND part >= ? AND part < ? ORDER BY part LIMIT %d", columns, table, p.db.Dialect.ByTask(table), limit),
		[]any{p.db.Env, taskID, prefix, strings.TrimSuffix(prefix, "-") + "."}
}

// TimerRun returns the key of the records that have a timer's part, and the timer's own key. If there are none it returns k.
func (p Source) TimerRun(ctx context.Context, taskID string, k rules.Key) (rules.TimerRun, error) {
	found := rules.TimerRun{Run: k}
	query := "SELECT trigger_time, caller FROM nacron_attempt" + p.db.Dialect.ByTask("nacron_attempt") +
		" WHERE env = ? AND task_id = ? AND part = ? ORDER BY trigger_time DESC LIMIT 1"
	err := p.readRows(ctx, query, []any{p.db.Env, taskID, k.Part}, func(scan tables.Scanner) error { return scan(&found.Run.Time, &found.Key) })
	return found, err
}

// RunsOfKey returns the latest runs of the timers that have had a key, or one with the same digest, newest first.
func (p Source) RunsOfKey(ctx context.Context, taskID, key string) (runs []rules.Key, err error) {
	all, args := p.withParts("nacron_attempt", "trigger_time, part", taskID, wire.TimerParts(key), maxKeyRuns)
	query := fmt.Sprintf("SELECT DISTINCT trigger_time, part FROM (%s) r ORDER BY trigger_time DESC, part DESC LIMIT %d", all, wire.MaxTimerRuns)
	err = p.readRows(ctx, query, args, func(scan tables.Scanner) error {
		runs = append(runs, rules.Key{})
		return scan(&runs[len(runs)-1].Time, &runs[len(runs)-1].Part)
	})
	return runs, err
}

// countTimers counts the attempts at each task's timers, as far as one more than few.
func (p Source) countTimers(ctx context.Context, taskIDs []string, few int) (map[string]int, error) {
	counts := map[string]int{}
	for some := range slices.Chunk(taskIDs, tables.Chunk) {
		queries := make([]string, len(some))
		var args []any
		for i, id := range some {
			all, more := p.withParts("nacron_attempt", "part", id, string(wire.KindTimer), few+1)
			queries[i], args = fmt.Sprintf("SELECT %d, COUNT(*) FROM (%s) r", i, all), append(args, more...)
		}
		err := p.readRows(ctx, strings.Join(queries, " UNION ALL "), args, func(scan tables.Scanner) error {
			var i, n int
			err := scan(&i, &n)
			counts[some[i]] = n
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return counts, nil
}

// someTimers spans those of up to few rows of the window's task that are within the window.
func (p Source) someTimers(table, columns string, w history.Window, few int) span {
	all, args := p.withParts(table, columns, w.TaskID, string(wire.KindTimer), few)
	return span{from: " FROM (" + all + ") r WHERE r.trigger_time BETWEEN ? AND ? AND (r.trigger_time < ? OR r.part < ?)",
		order: " ORDER BY r.trigger_time DESC, r.part DESC", args: append(args, w.From, w.Before.Time, w.Before.Time, w.Before.Part), shardTotal: "1"}
}

// everyTask spans the rows of all tasks from one instant through another.
func (p Source) everyTask(table string, from, through int64) span {
	return span{from: " FROM " + table + " r" + p.db.Dialect.ByPrimaryKey + " WHERE r.env = ? AND r.trigger_time BETWEEN ? AND ?",
		order: " ORDER BY r.trigger_time DESC, r.task_id DESC, r.part DESC", args: []any{p.db.Env, from, through}, shardTotal: "1"}
}

// timersOf keeps a span to the timers of a task. The SUBSTR keeps the database from the index by task.
func (s span) timersOf(taskID string) span {
	return s.and("SUBSTR(r.task_id, 1) = ? AND SUBSTR(r.part, 1, 7) = ?", taskID, string(wire.KindTimer))
}

// timersAt spans a task's timers at one instant, up to but without a part. There may be a million.
func (p Source) timersAt(table, taskID string, instant int64, before string) span {
	return span{from: " FROM " + table + " r" + p.db.Dialect.ByPrimaryKey + " WHERE r.env = ? AND r.trigger_time = ? AND r.task_id = ? AND r.part >= ? AND r.part < ?",
		order: " ORDER BY r.part DESC", args: []any{p.db.Env, instant, taskID, string(wire.KindTimer), min(before, afterTimers)}, shardTotal: "1"}
}

// afterTimers sorts after the part of every timer.
const afterTimers = "#timer."

// timerProbes returns the probes for the windows that ask for timers. It cuts a listing where sifting has ended.
func (p Source) timerProbes(ctx context.Context, windows []history.Window, listings []history.Listing) (probes []*probe, _ error) {
	var ids []string
	for _, w := range windows {
		if w.Timers {
			ids = append(ids, w.TaskID)
		}
	}
	share := p.Sifted / min(max(len(ids), 1), 10)
	counts, err := p.countTimers(ctx, ids, share)
	if err != nil {
		return nil, err
	}
	floors := map[history.Window]*history.Listing{} // windows that differ only in their tasks are sifted equally far
	for i, w := range windows {
		table, columns, keep := "nacron_attempt", "trigger_time, part", func(s span) span { return s }
		if w.Outcome != "" {
			table, columns, keep = "nacron_batch", columns+", outcome", func(s span) span { return s.and("r.outcome = ?", string(w.Outcome)) }
		}
		add := func(s span) { probes = append(probes, s.probe(&listings[i], w.Rows, 0)) }
		n := counts[w.TaskID]
		if !w.Timers || n == 0 {
			continue
		}
		if n <= share || w.Rough { // of many, it is a sample, which has runs from near the end of a burst long ago
			add(keep(p.someTimers(table, columns, w, 2*share)))
		}
		if n <= share {
			continue
		}
		alike := history.Window{From: w.From, Before: w.Before, Outcome: w.Outcome}
		if floors[alike] == nil {
			floors[alike] = &history.Listing{}
			if err := p.sendProbes(ctx, []*probe{p.everyTask(table, w.From, w.Before.Time-1).probe(floors[alike], 1, share)}); err != nil {
				return nil, err
			}
		}
		if w.Before.Time >= w.From && w.Before.Part > string(wire.KindTimer) {
			add(p.timersAt(table, w.TaskID, w.Before.Time, w.Before.Part))
		}
		if floor := floors[alike].Floor.Time; floor != 0 {
			if add(p.timersAt(table, w.TaskID, floor, afterTimers)); !w.Rough {
				listings[i].Cut(rules.Key{Time: floor})
			}
			w.From = floor + 1
		}
		add(keep(p.everyTask(table, w.From, w.Before.Time-1).timersOf(w.TaskID)))
	}
	return probes, nil
}

// timerOutcomes spans the outcomes of a task's timers, for a chart. If it has many, they are sifted only from the later
// instant that it returns. With none, the span is nil.
func (p Source) timerOutcomes(ctx context.Context, taskID string, from, through int64) (*span, int64, error) {
	counts, err := p.countTimers(ctx, []string{taskID}, p.Sifted)
	switch {
	case err != nil || counts[taskID] == 0:
		return nil, from, err
	case counts[taskID] <= p.Sifted:
		const columns = tables.RunColumns + ", outcome, attempt, finished_at"
		return new(p.someTimers("nacron_batch", columns, history.Window{TaskID: taskID, From: from, Before: rules.Key{Time: through + 1}}, 2*p.Sifted)), from, nil
	}
	var sifted history.Listing
	err = p.sendProbes(ctx, []*probe{p.everyTask("nacron_batch", from, through).probe(&sifted, 1, p.Sampled)})
	if sifted.Floor.Time != 0 {
		from = sifted.Floor.Time + 1
	}
	return new(p.everyTask("nacron_batch", from, through).timersOf(taskID)), from, err
}
