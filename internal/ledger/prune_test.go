package ledger

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ledger/book"
	"github.com/nacron/nacron/pkg/protocol"
)

func (f *fixture) wantTooOld(l *Ledger, run protocol.Trigger) {
	f.Helper()
	a, answer, err := f.tryClaim(l, run)
	if refusal, ok := errors.AsType[*protocol.Refusal](err); !ok || refusal.Code != protocol.CodeTooOld {
		f.Errorf("the claim of %s got %v, %+v, %v; want it refused as too old", run.BatchID, a, answer, err)
	}
}

// pruneBefore prunes l's environment as an executor with this retention would.
func (f *fixture) pruneBefore(l *Ledger, retention time.Duration) {
	f.Helper()
	pruner := &Ledger{Config: l.Config, dialect: l.dialect, pool: l.pool, home: l.home, turn: l.turn}
	pruner.Retention = retention
	f.check(pruner.prune(f.Context(), 0))
}

func TestAPrunedRunNeverRunsAgain(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		l, staging := f.open(Config{}), f.open(Config{Env: "staging"})
		old, recent := dueRun("old", 2*time.Hour), dueRun("recent", time.Minute)
		for _, a := range []*Attempt{f.claim(l, old), f.claim(l, recent), f.claim(staging, old)} {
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

		patient := f.open(Config{Retention: 1000 * time.Hour})
		f.pruneBefore(patient, patient.Retention)
		f.wantTooOld(patient, old)
	})
}

func TestALiveRunHoldsTheHorizon(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		l := f.open(Config{})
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
		l := f.open(Config{})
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
		seeder := f.open(Config{})
		var rows [][]any
		for i := range 2*pruneChunk + 1 {
			rows = append(rows, seeder.outcomeRow("old", &book.Outcome{Key: book.Key{Time: int64(i)}}))
		}
		f.check(seeder.insert(f.Context(), seeder.pool, "INSERT INTO nacron_batch ("+outcomeColumns+")", "", rows...))
		f.exec("INSERT INTO nacron_executor VALUES ('prod', 'dead', 'gone:8080', 1)")
		f.pruneBefore(seeder, time.Hour)
		f.want("SELECT COUNT(*) FROM nacron_batch", "0")
		f.want("SELECT instance FROM nacron_executor WHERE executor_id = 'dead'")

		run := dueRun("recent", time.Second)
		f.wantAnswer(f.claim(seeder, run).Transact(paying("paid")), protocol.StatusSuccess, protocol.Succeeded)
		f.open(Config{Retention: 200 * time.Millisecond})
		f.eventually("the run to be pruned", func() bool {
			var left int
			f.check(f.db.Raw("SELECT COUNT(*) FROM nacron_batch").Scan(&left).Error)
			return left == 0
		})
		f.wantTooOld(seeder, run)
	})
}
