package sqlstore

import (
	"fmt"
	"slices"
	"testing"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/history"
	"github.com/nacron/nacron/internal/ledger/sqlstore/sqlhistory"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestHistoryKeepsToItsBounds(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		l := f.open(ledger.Config{})
		sow(f, l, sown{rows: 100, taskID: "'a'", instant: "1000 + 10 * i", failed: "i IN (0, 69)"},
			sown{rows: 100, taskID: "'a'", instant: "1000 + i - i % 4", part: "CONCAT('#', i)", failed: "i IN (0, 50, 51)"},
			sown{rows: 30, taskID: "'b'", instant: "1981 + i"})
		small := l.History().(sqlhistory.Source)
		small.Sifted, small.Sampled = 5, 20
		read := func(h wire.History) wire.HistoryAnswer {
			answer, err := history.Read(f.Context(), small, h)
			f.check(err)
			return answer
		}

		var failed []string
		q, empty := wire.RunsQuery{TaskID: "a", Outcome: protocol.Failed, Limit: 100}, 0
		for more := true; more; more = q.Before != "" {
			page := read(wire.History{Runs: &q})
			for _, run := range page.Runs {
				failed = append(failed, run.BatchID)
			}
			if q.Before = page.Next; len(page.Runs) == 0 {
				empty++
			}
		}
		if want := []string{"a@1690", "a@1048#51", "a@1048#50", "a@1000#0", "a@1000"}; !slices.Equal(failed, want) || empty == 0 {
			f.Errorf("the failed runs are %q, with %d empty pages; want %q, and some", failed, empty, want)
		}

		for _, c := range []struct {
			taskID       string
			stepMs, from int64
			runs         int
		}{{"a", 2000, 1791, 20}, {"a", 100, 1077, 22}, {"a", 12, 0, 14}, {"", 2000, 1991, 20}} {
			got := read(wire.History{Chart: &wire.ChartQuery{TaskID: c.taskID, From: 1000, StepMs: c.stepMs, Buckets: 1}})
			b := got.Chart[0]
			each := func(ms int64) wire.Spread {
				return wire.Spread{Count: c.runs, SumMs: ms * int64(c.runs), MaxMs: ms}
			}
			if got.ChartFrom != c.from || b.Succeeded+b.Failed != c.runs || b.Lateness != each(5) || b.Duration != each(20) {
				f.Errorf("%+v: got %+v from %d", c, b, got.ChartFrom)
			}
		}

		// One run gets 200 attempts, each with a log.
		f.exec("INSERT INTO nacron_attempt (" + tables.AttemptColumns + ") SELECT env, 5, 'c', '', 0, ROW_NUMBER() OVER (ORDER BY trigger_time, part), " +
			"1, 'c@5', '', '', '', TRUE, 6, 'interrupted', 7, 8, '' FROM nacron_batch WHERE task_id = 'a'")
		f.exec("INSERT INTO nacron_log (" + tables.LogColumns + ") SELECT " + tables.RunColumns + ", attempt, CONCAT('log ', attempt) FROM nacron_attempt WHERE task_id = 'c'")
		run := read(wire.History{Run: "c@5"}).Run
		attempts := run.Shards[0].Attempts
		got := fmt.Sprintf("%d of %d: %s, %s due at %d", len(attempts), run.Attempts, attempts[0].Log, attempts[1].Log, attempts[1].DueAt)
		if want := "121 of 200: log 1, log 81 due at 8"; got != want {
			f.Errorf("got %q, want %q", got, want)
		}
	})
}
