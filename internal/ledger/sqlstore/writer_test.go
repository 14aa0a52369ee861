package sqlstore

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/glebarez/sqlite"
	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/pkg/protocol"
)

// clash is an op that the database refuses: it gives one run two outcomes.
type clash struct{}

func (clash) Task() string                           { return "clash" }
func (clash) Reads(rules.Task) []rules.Range         { return nil }
func (clash) Apply(b *rules.Records, _ rules.Moment) { b.Decided = []*rules.Outcome{{}, {}} }

func TestARefusedWriteSparesTheRestOfItsBatch(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		l, err := Open(f.Context(), f.db, nil, ledger.Config{Env: "prod", Retention: time.Hour, Logger: slog.New(slog.DiscardHandler)})
		f.check(err)
		w := l.writer
		defer w.disconnect()
		var batch []*request
		for _, id := range []string{"a", "b", "clash", "c"} {
			run := dueRun(id, time.Second)
			r := &request{op: &rules.Claim{Trigger: run, Key: rules.Key{Time: run.TriggerTime}, Executor: w.self.ID}, done: make(chan error, 1)}
			if id == "clash" {
				r.op = clash{}
			}
			f.exec("INSERT INTO nacron_task (env, task_id) VALUES ('prod', ?)", id)
			batch = append(batch, r)
		}
		w.round(f.Context(), batch)
		for _, r := range batch {
			if err := <-r.done; (err != nil) != (r.op == clash{}) {
				f.Errorf("the write for %s returned %v", r.op.Task(), err)
			}
		}
		f.want("SELECT task_id FROM nacron_attempt ORDER BY task_id", "a", "b", "c")
		f.want("SELECT task_id FROM nacron_batch")
	})
}

func TestARunIsNotRepeatedAfterItsTasksRowWasDeleted(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		l, run := f.open(ledger.Config{}), dueRun("settle", time.Second)
		f.wantAnswer(f.claim(l, run).Transact(paying("once")), protocol.StatusSuccess, protocol.Succeeded)
		f.exec("DELETE FROM nacron_task")
		_, answer, err := f.tryClaim(l, run)
		f.check(err)
		f.wantAnswer(answer, protocol.StatusDuplicated, protocol.Succeeded)
	})
}

func TestAnAttemptIsFinishedAfterItsTasksRowWasDeleted(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		a := f.claim(f.open(ledger.Config{}), dueRun("settle", time.Second))
		f.exec("DELETE FROM nacron_task")
		f.wantAnswer(a.Perform(func(context.Context) error { return nil }), protocol.StatusSuccess, protocol.Succeeded)
	})
}

func TestAPluginMayWrapTheDriver(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		f.db.Dialector = struct{ gorm.Dialector }{&struct{ gorm.Dialector }{f.db.Dialector}}
		f.wantAnswer(f.claim(f.open(ledger.Config{}), dueRun("settle", time.Second)).Transact(paying("once")), protocol.StatusSuccess, protocol.Succeeded)
	})
}

func TestSQLiteInMemoryNeedsOneConnection(t *testing.T) {
	for _, connections := range []int{0, 1} {
		db, err := gorm.Open(sqlite.Open(":memory:"))
		if err != nil {
			t.Fatal(err)
		}
		pool, _ := db.DB()
		pool.SetMaxOpenConns(connections)
		_, err = Open(t.Context(), db, nil, ledger.Config{Env: "prod"})
		if (err == nil) != (connections == 1) || (err != nil && !strings.Contains(err.Error(), "in memory")) {
			t.Errorf("with a limit of %d connections: %v", connections, err)
		}
		_ = pool.Close()
	}
}

func TestAfterAStallOtherExecutorsGetTimeToRenew(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		other, run := f.open(ledger.Config{}), dueRun("settle", time.Second)
		f.claim(other, run)
		f.freeze(other)
		f.exec("UPDATE nacron_executor SET lease_until = ?", time.Now().Add(-time.Minute).UnixMilli())

		claim := func(renewedAgo time.Duration) *rules.Claim {
			l, err := Open(f.Context(), f.db, nil, other.Config)
			f.check(err)
			w := l.writer
			w.renewed = time.Now().Add(-renewedAgo)
			defer w.disconnect()
			op := &rules.Claim{Trigger: run, Key: rules.Key{Time: run.TriggerTime}, Executor: w.self.ID}
			r := &request{op: op, done: make(chan error, 1)}
			w.round(f.Context(), []*request{r})
			f.check(<-r.done)
			return op
		}
		f.wantAnswer(claim(other.Lease).Answer, protocol.StatusRunning, "")
		if op := claim(other.Lease / 4); op.Attempt == nil {
			f.Errorf("without a stall the claim got %+v, want a takeover", op.Answer)
		}
	})
}
