package sqlstore

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/history"
	"github.com/nacron/nacron/internal/ledger/sqlstore/sqlhistory"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// scattered is a timer's part whose order is not that of the rows.
const scattered = "CONCAT('#timer-', i * 37 % 101, '-', i)"

func TestTheRunsOfTimersAreListedWhetherTheyAreFewOrMany(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		l := f.open(ledger.Config{})
		// Half of a's timers fired at one instant, and another task has had many runs since the last.
		sow(f, l, sown{rows: 60, taskID: "'a'", instant: "CASE WHEN i < 30 THEN 1000 + 2 * i ELSE 1030 END", part: scattered, failed: "i % 10 = 0"},
			sown{rows: 3, taskID: "'a'", instant: "1000 + 30 * i"}, sown{rows: 100, taskID: "'b'", instant: "1020 + i"})
		for _, sifted := range []int{7, 100} {
			source := l.History().(sqlhistory.Source)
			source.Sifted, source.Sampled = sifted, 60
			read := func(h wire.History) wire.HistoryAnswer {
				answer, err := history.Read(f.Context(), source, h)
				f.check(err)
				return answer
			}
			for where, q := range map[string]wire.RunsQuery{
				"1 = 1":                              {Timers: true},
				"part = ''":                          {},
				"outcome = 'failed'":                 {Timers: true, Outcome: protocol.Failed},
				"trigger_time BETWEEN 1029 AND 1030": {Timers: true, From: 1029, To: 1030},
			} {
				var listed []string
				q.TaskID, q.Limit = "a", 16
				for more := true; more; more = q.Before != "" {
					page := read(wire.History{Runs: &q})
					for _, run := range page.Runs {
						listed = append(listed, run.BatchID)
					}
					q.Before = page.Next
				}
				f.want("SELECT batch_id FROM nacron_batch WHERE task_id = 'a' AND "+where+" ORDER BY trigger_time DESC, part DESC", listed...)
			}

			recent := read(wire.History{Recent: &wire.RecentQuery{TaskIDs: []string{"a"}, Count: 3, Timers: true}}).Recent["a"]
			if len(recent) != 3 || recent[0].BatchID != "a@1060" || recent[1].Kind() != wire.KindTimer || (sifted == 100 && recent[1].TriggerTime != 1058) {
				f.Errorf("sifting %d, the recent runs are %+v", sifted, recent)
			}
			chart := read(wire.History{Chart: &wire.ChartQuery{TaskID: "a", From: 1000, StepMs: 61, Buckets: 1}})
			b := chart.Chart[0]
			f.want(fmt.Sprint("SELECT COUNT(*) FROM nacron_batch WHERE task_id = 'a' AND trigger_time >= ", chart.ChartFrom), fmt.Sprint(b.Succeeded+b.Failed))
			if want := map[int]int64{7: 1031}[sifted]; chart.ChartFrom != want || b.Lateness.MaxMs != 5 {
				f.Errorf("sifting %d, the chart is %+v from %d, want from %d", sifted, b, chart.ChartFrom, want)
			}
		}
	})
}

func TestTheRunsOfTimersArePrunedByTheirOwnServicesRetention(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		l := f.open(ledger.Config{})
		ago := func(d time.Duration) int64 { return time.Now().Add(-d).UnixMilli() }
		sow(f, l, sown{rows: 500, taskID: "'short'", instant: fmt.Sprintf("CASE WHEN i < 490 THEN %d ELSE %d END - i", ago(2*time.Hour), ago(0)), part: scattered},
			sown{rows: 5, taskID: "'long'", instant: fmt.Sprint(ago(2 * time.Hour)), part: scattered})
		f.exec("INSERT INTO nacron_task (env, task_id, retention) VALUES ('prod', 'short', ?), ('prod', 'long', ?)", time.Hour.Milliseconds(), l.Retention.Milliseconds())
		f.check(pruner{l.db, tables.NewReader(l.db), time.Hour}.prune(f.Context(), 0))
		for _, table := range []string{"nacron_attempt", "nacron_batch"} {
			f.want("SELECT task_id FROM "+table+" ORDER BY task_id", slices.Concat(slices.Repeat([]string{"long"}, 5), slices.Repeat([]string{"short"}, 10))...)
		}
	})
}

func TestABacklogOfChildrenHidesNoOtherQueue(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		l := f.open(ledger.Config{})
		rows := [][]any{{"prod", "a", "z", 1, ""}, {"prod", "b", "c", 1, ""}}
		for i := range backlog {
			rows = append(rows, []any{"prod", "a", "c", i + 1, ""})
		}
		f.check(l.db.Insert(f.Context(), l.db.Pool, "INSERT INTO nacron_pending ("+tables.PendingColumns+")", "", rows...))
		answer, err := l.Sync(f.Context(), wire.Sync{Pending: true, Tasks: []wire.TaskSync{{TaskID: "a", Pending: true}, {TaskID: "b", Pending: true}}})
		f.check(err)
		if a, b := answer.Tasks[0].Pending, answer.Tasks[1].Pending; !slices.Equal(answer.Pending, []string{"a", "b"}) || len(a) != wire.MaxPending+1 || len(b) != 1 {
			f.Errorf("the tasks %q have entries, and %d and %d were read", answer.Pending, len(a), len(b))
		}
	})
}
