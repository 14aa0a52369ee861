package sqlstore

import (
	"fmt"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/history"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// seedOutcomes gives each run a success that was decided at its instant, and its task a row in a list.
func (f *fixture) seedOutcomes(l *Store, list string, runs ...protocol.BatchID) {
	f.Helper()
	var outcomes, tasks [][]any
	for i, id := range runs {
		outcomes = append(outcomes, l.db.OutcomeRow(id.TaskID, &rules.Outcome{Key: rules.KeyOf(id), ShardTotal: 1, Attempt: 1,
			BatchID: id.String(), Through: id.TriggerTime, FinishedAt: id.TriggerTime, Outcome: protocol.Succeeded, Result: "7"}))
		if i == 0 || runs[i-1].TaskID != id.TaskID {
			tasks = append(tasks, []any{l.db.Env, id.TaskID, list, l.Retention.Milliseconds()})
		}
	}
	f.check(l.db.Insert(f.Context(), l.db.Pool, "INSERT INTO nacron_batch ("+tables.OutcomeColumns+")", "", outcomes...))
	f.check(l.db.Insert(f.Context(), l.db.Pool, "INSERT INTO nacron_task (env, task_id, list_key, retention)", "", tasks...))
}

func TestTheLastOutcomeOfAListedTaskOutlastsTheRetention(t *testing.T) {
	for name, sharesWith := range map[string]time.Duration{"alone": time.Hour, "beside a longer retention": 10 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			onEveryDatabase(t, func(f *fixture) {
				f.open(ledger.Config{Retention: 10 * time.Hour})
				l := f.open(ledger.Config{Retention: time.Hour})
				f.claim(f.open(ledger.Config{Retention: sharesWith}), dueRun("other", time.Second)).Transact(paying("other"))
				origin := time.Now().Add(-5 * time.Hour).UnixMilli()
				at := func(taskID string, ms int64, part string) protocol.BatchID {
					return protocol.BatchID{TaskID: taskID, TriggerTime: origin + ms, Part: part}
				}
				f.seedOutcomes(l, "k", at("月", 1, ""), at("月", 1, "#rerun-1"), at("月", 2, ""), at("月", 2, "#retry-1"), at("月", 2, "#timer-1"),
					at("月", 3, "#manual"), at("paused", 1, ""), at("paused", 4, "#rerun-1"), at("paused", 5, "#rerun-2"))
				f.seedOutcomes(l, "k"+wire.Removed, at("removed", 2, ""))
				f.exec("INSERT INTO nacron_attempt SELECT env, trigger_time, task_id, part, shard, 1, 1, batch_id, '', '', '', FALSE, finished_at, '', 0, 0, '' " +
					"FROM nacron_batch WHERE task_id <> 'other'")

				f.check(l.Prune(f.Context(), 0))
				f.want("SELECT batch_id FROM nacron_batch WHERE task_id <> 'other' ORDER BY trigger_time, part",
					at("paused", 1, "").String(), at("月", 2, "").String(), at("月", 2, "#retry-1").String(), at("paused", 5, "#rerun-2").String())
				f.want("SELECT task_id FROM nacron_attempt", "other")

				f.check(l.Prune(f.Context(), 0)) // it learns of its own horizon
				answer, err := l.Sync(f.Context(), wire.Sync{Tasks: []wire.TaskSync{{TaskID: "月", Instants: []int64{origin + 2}, Results: true}}})
				f.check(err)
				if runs := answer.Tasks[0].AtInstants; len(runs) != 2 || fmt.Sprintf("%s %s", runs[0].Outcome, runs[0].Results) != "succeeded [7]" {
					f.Errorf("the kept instant reads as %+v", runs)
				}
				past, err := history.Read(f.Context(), l.History(), wire.History{Run: at("月", 2, "").String(), Runs: &wire.RunsQuery{TaskID: "月", Limit: 9},
					Chart: &wire.ChartQuery{TaskID: "月", From: origin, StepMs: 9, Buckets: 1}})
				f.check(err)
				if past.Run != nil || len(past.Runs) > 0 || past.Chart[0].Succeeded > 0 {
					f.Errorf("the history shows it: %+v", past)
				}
			})
		})
	}
}

func TestManyTasksEachKeepOnlyTheirLastOutcome(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		l := f.open(ledger.Config{})
		var runs []protocol.BatchID
		const tasks = 2*tables.Chunk + 50
		for i := range tasks { // each range of the key ends among the tasks of one instant, which others have yet to lose
			id := fmt.Sprint("task", i)
			runs = append(runs, protocol.BatchID{TaskID: id, TriggerTime: int64(1 + i%3)}, protocol.BatchID{TaskID: id, TriggerTime: int64(2 + i%3)})
		}
		f.seedOutcomes(l, "k", runs...)
		f.pruneBefore(l, time.Hour)
		f.want("SELECT COUNT(*) FROM nacron_batch GROUP BY trigger_time ORDER BY trigger_time", "150", "150", "150")
		f.want("SELECT MIN(trigger_time) FROM nacron_batch", "2")
		f.want("SELECT COUNT(DISTINCT task_id) FROM nacron_batch", fmt.Sprint(tasks))
	})
}
