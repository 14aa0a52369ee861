package sqlstore

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func (f *fixture) wantTooOld(l *Store, run protocol.Trigger) {
	f.Helper()
	a, answer, err := f.tryClaim(l, run)
	if refusal, ok := errors.AsType[*protocol.Refusal](err); !ok || refusal.Code != protocol.CodeTooOld {
		f.Errorf("the claim of %s got %v, %+v, %v; want it refused as too old", run.BatchID, a, answer, err)
	}
}

// pruneBefore prunes l's environment as if its executors had always had this retention.
func (f *fixture) pruneBefore(l *Store, retention time.Duration) {
	f.Helper()
	f.exec("UPDATE nacron_task SET retention = ? WHERE env = ?", retention.Milliseconds(), l.db.Env)
	f.check(pruner{l.db, tables.NewReader(l.db), retention}.prune(f.Context(), 0))
}

func TestAPrunedRunNeverRunsAgain(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		l, staging := f.open(ledger.Config{}), f.open(ledger.Config{Env: "staging"})
		old, recent := dueRun("old", 2*time.Hour), dueRun("recent", time.Minute)
		for _, a := range []*ledger.Attempt{f.claim(l, old), f.claim(l, recent), f.claim(staging, old)} {
			f.wantAnswer(a.Perform(func(ctx context.Context) error { return payInStep(ctx, a, "1", "paid") }),
				protocol.StatusSuccess, protocol.Succeeded)
		}

		f.pruneBefore(l, time.Hour)
		f.want("SELECT task_id FROM nacron_batch WHERE env = 'prod' ORDER BY task_id", "old", "recent") // both ended just now

		f.exec("UPDATE nacron_batch SET finished_at = trigger_time")
		f.pruneBefore(l, 59*time.Minute)
		for _, table := range []string{"nacron_batch", "nacron_attempt", "nacron_step"} {
			f.want("SELECT task_id FROM "+table+" ORDER BY env", "recent", "old")
		}
		f.wantTooOld(l, old)

		patient := f.open(ledger.Config{Retention: 1000 * time.Hour})
		f.pruneBefore(patient, patient.Retention)
		f.wantTooOld(patient, old)
	})
}

func TestARunThatACalendarHasPutOffHoldsTheHorizon(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		l, run := f.open(ledger.Config{}), dueRun("pay", 3*time.Hour)
		run.DueAt = run.TriggerTime + (150 * time.Minute).Milliseconds()
		sync := func(ask wire.TaskSync) wire.TaskState {
			ask.TaskID = run.TaskID
			answer, err := l.Sync(f.Context(), wire.Sync{Tasks: []wire.TaskSync{ask}})
			f.check(err)
			return answer.Tasks[0]
		}
		state := sync(wire.TaskSync{Report: &wire.Report{Source: "s", Definition: "d", Periods: []wire.Period{{Schedule: "A", Since: run.TriggerTime - 1}}}})
		sync(wire.TaskSync{Position: &protocol.Position{Revision: state.Revision, DueThrough: run.TriggerTime - 1, DeferredTo: run.DueAt}})

		f.pruneBefore(l, time.Hour)
		f.wantTooOld(l, dueRun("older", 4*time.Hour))
		f.wantAnswer(f.claim(l, run).Perform(func(context.Context) error { return nil }), protocol.StatusSuccess, protocol.Succeeded)
		f.pruneBefore(l, time.Hour)
		f.want("SELECT task_id FROM nacron_attempt", "pay")
		f.pruneBefore(l, 20*time.Minute)
		f.want("SELECT task_id FROM nacron_attempt")
	})
}

func TestALiveRunHoldsTheHorizon(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		l := f.open(ledger.Config{})
		a := f.claim(l, dueRun("long", 2*time.Hour))
		f.check(payInStep(f.Context(), a, "1", "1"))
		f.pruneBefore(l, time.Hour)
		f.wantAnswer(a.Perform(func(ctx context.Context) error {
			return errors.Join(payInStep(ctx, a, "1", "1"), payInStep(ctx, a, "2", "2"))
		}), protocol.StatusSuccess, protocol.Succeeded)
		f.want("SELECT note FROM payments ORDER BY note", "1", "2")
		f.wantTooOld(l, dueRun("older", 3*time.Hour))

		f.pruneBefore(l, time.Hour)
		f.want("SELECT task_id FROM nacron_attempt")
	})
}

func TestARunThatWaitsForARetryHoldsTheHorizon(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		l := f.open(ledger.Config{})
		run := dueRun("patient", 2*time.Hour)
		run.RetryCount, run.RetryDelayMs = 1, 0
		f.wantAnswer(f.claim(l, run).Perform(func(context.Context) error { return errors.New("not yet") }), protocol.StatusFailure, "")
		f.exec("UPDATE nacron_attempt SET followed = TRUE")
		f.pruneBefore(l, time.Hour)
		f.wantAnswer(f.claim(l, run).Transact(paying("paid")), protocol.StatusSuccess, protocol.Succeeded)
	})
}

func TestPruningGoesOnByItselfAndPastOneChunk(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		seeder := f.open(ledger.Config{})
		var rows [][]any
		for i := range 2*ledger.PruneChunk + 1 {
			rows = append(rows, seeder.db.OutcomeRow("old", &rules.Outcome{Key: rules.Key{Time: int64(i)}}))
		}
		f.check(seeder.db.Insert(f.Context(), seeder.db.Pool, "INSERT INTO nacron_batch ("+tables.OutcomeColumns+")", "", rows...))
		f.exec("INSERT INTO nacron_executor VALUES ('prod', 'dead', 'gone:8080', 1)")
		f.pruneBefore(seeder, time.Hour)
		f.want("SELECT COUNT(*) FROM nacron_batch", "0")
		f.want("SELECT instance FROM nacron_executor WHERE executor_id = 'dead'")

		run := dueRun("recent", time.Second)
		f.wantAnswer(f.claim(seeder, run).Transact(paying("paid")), protocol.StatusSuccess, protocol.Succeeded)
		f.exec("UPDATE nacron_task SET retention = 200")
		f.open(ledger.Config{Retention: 200 * time.Millisecond})
		f.eventually("the run to be pruned", func() bool {
			var left int
			f.check(f.db.Raw("SELECT COUNT(*) FROM nacron_batch").Scan(&left).Error)
			return left == 0
		})
		f.wantTooOld(seeder, run)
	})
}

func TestServicesThatShareAnEnvironmentEachPruneTheirOwn(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		long, short := f.open(ledger.Config{Retention: 10 * time.Hour}), f.open(ledger.Config{Retention: time.Hour})
		brief := dueRun("brief", 2*time.Hour)
		for _, a := range []*ledger.Attempt{f.claim(long, dueRun("kept", 2*time.Hour)), f.claim(short, brief), f.claim(short, dueRun("recent", time.Minute))} {
			f.wantAnswer(a.Perform(func(ctx context.Context) error {
				return errors.Join(payInStep(ctx, a, "1", "paid"), a.SaveLog(ctx, "at work"))
			}), protocol.StatusSuccess, protocol.Succeeded)
		}
		f.exec("UPDATE nacron_batch SET finished_at = trigger_time")
		for _, l := range []*Store{short, long, short} {
			f.check(l.Prune(f.Context(), 0))
		}
		for _, table := range []string{"nacron_batch", "nacron_attempt", "nacron_step", "nacron_log"} {
			f.want("SELECT task_id FROM "+table+" ORDER BY task_id", "kept", "recent")
		}
		for l, hours := range map[*Store]time.Duration{long: 10, short: 1} {
			answer, err := l.Sync(f.Context(), wire.Sync{})
			if kept := time.Duration(answer.Now-answer.PrunedBefore) * time.Millisecond; err != nil || kept.Round(time.Hour) != hours*time.Hour {
				f.Errorf("an executor with a retention of %s says that it keeps %s: %v", l.Retention, kept, err)
			}
		}
		check, err := long.Sync(f.Context(), wire.Sync{Ledger: true, Tasks: []wire.TaskSync{{TaskID: "brief"}}})
		if err != nil || check.PrunedBefore <= brief.TriggerTime {
			f.Errorf("a dispatcher's check would take the pruned run for a lost one: %+v, %v", check, err)
		}
		f.wantTooOld(short, brief)
		f.wantTooOld(long, brief) // as after the task has moved to the other service
		f.wantAnswer(f.claim(long, dueRun("late", 5*time.Hour)).Transact(paying("paid")), protocol.StatusSuccess, protocol.Succeeded)
	})
}

func TestAChildThatWaitsIsNeverPruned(t *testing.T) {
	for name, sharesWith := range map[string]time.Duration{"alone": time.Hour, "beside a longer retention": 10 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			onEveryDatabase(t, func(f *fixture) {
				f.open(ledger.Config{Retention: 10 * time.Hour})
				l := f.open(ledger.Config{Retention: time.Hour})
				f.claim(f.open(ledger.Config{Retention: sharesWith}), dueRun("other", time.Second)).Transact(paying("other"))
				parent := dueRun("parent", 3*time.Hour)
				f.wantAnswer(f.claim(l, parent).Transact(paying("paid")), protocol.StatusSuccess, protocol.Succeeded)
				f.exec("UPDATE nacron_batch SET finished_at = trigger_time")
				f.exec("INSERT INTO nacron_pending VALUES ('prod', 'parent', 'child', ?, '')", parent.TriggerTime)
				f.check(l.Prune(f.Context(), 0))
				f.want("SELECT child FROM nacron_pending", "child")
				f.want("SELECT task_id FROM nacron_batch WHERE task_id = 'parent'", "parent")

				f.request(l, "child", wire.Request{Part: wire.ChildPart(parent.BatchID), TriggerTime: parent.TriggerTime, Since: parent.TriggerTime})
				f.exec("DELETE FROM nacron_pending WHERE task_id = 'parent'")
				f.check(l.Prune(f.Context(), 0))
				f.want("SELECT task_id FROM nacron_request", "child")

				f.exec("DELETE FROM nacron_pending")
				f.check(l.Prune(f.Context(), 0))
				f.want("SELECT task_id FROM nacron_request UNION SELECT task_id FROM nacron_batch", "other")
			})
		})
	}
}

func TestAHandlerThatHoldsItsTaskIsNotPruned(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		l, run, release := f.open(ledger.Config{}), dueRun("deaf", 2*time.Hour), make(chan struct{})
		run.TimeoutMs, run.RetryCount = 50, 0
		f.wantAnswer(f.claim(l, run).Perform(func(context.Context) error { <-release; return nil }), protocol.StatusFailure, protocol.Failed)
		f.exec("UPDATE nacron_batch SET finished_at = trigger_time")
		f.pruneBefore(l, time.Hour)
		f.want("SELECT failure FROM nacron_attempt", "timeout")

		close(release)
		f.eventually("the attempt to be pruned", func() bool {
			f.pruneBefore(l, time.Hour)
			var left int
			f.check(f.db.Raw("SELECT COUNT(*) FROM nacron_attempt").Scan(&left).Error)
			return left == 0
		})
	})
}
