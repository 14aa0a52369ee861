package executor_test

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"testing"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestSQLiteAsPeopleOpenIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		options                string
		executors, connections int
	}{
		"default DSN":                   {"", 1, 0},
		"one connection":                {"", 1, 1},
		"two executors":                 {"", 2, 0},
		"two executors, deferred locks": {"?_pragma=journal_mode(WAL)", 2, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDatabase(t, sqliteEngine, filepath.Join(t.TempDir(), "app.db")+c.options)
			var services []*service
			for range c.executors {
				s := d.start(t, func(cfg *executor.Config) {
					cfg.DB = d.open(t)
					must(cfg.DB.DB()).SetMaxOpenConns(c.connections)
				})
				s.Handle("readThenWrite", func(_ context.Context, run executor.Run, tx *gorm.DB) error {
					run.Logger.Info("settling")
					return errors.Join(tx.Find(new([]payment)).Error, pay(tx, run, "paid"))
				})
				s.HandleWithoutTx("step", func(ctx context.Context, run executor.Run) error { return payStep(ctx, run, "paid") })
				services = append(services, s)
			}

			var runs []protocol.Trigger
			var senders sync.WaitGroup
			for i := range 10 {
				run := newRun([]string{"readThenWrite", "step"}[i%2])
				runs = append(runs, run)
				for _, s := range services {
					senders.Go(func() { s.send(t, run) })
				}
			}
			senders.Wait()
			for _, run := range runs {
				wantEqual(t, "outcome", services[0].follow(t, run).Outcome, protocol.Succeeded)
				d.wantPayments(t, run, "paid")
			}

			wantRolledBack(t, d, services[0], []misstep{{"timeout", executeAndPay(d.endlessWrite(), nil), protocol.ReasonTimeout, "timeout"}})
		})
	}
}

func TestAWriteThroughTheOuterDBFailsAtOnceOnSQLite(t *testing.T) {
	d := onSQLite(t)
	s := d.start(t)
	run := s.handle(func(ctx context.Context, run executor.Run, _ *gorm.DB) error {
		return pay(s.db.WithContext(ctx), run, "outside")
	})
	answer := s.send(t, run)
	wantAnswer(t, answer, "failure failed error")
	wantText(t, answer.Error, "SQLite has one writer")
}

// justEnded is a context as the SQLite driver may find it: ended, though database/sql has let the statement through.
type justEnded struct{ context.Context }

func (justEnded) Done() <-chan struct{} { return nil }
func (justEnded) Err() error            { return context.DeadlineExceeded }

func TestACachedStatementThatSQLiteMayHavePassedOverFailsTheAttempt(t *testing.T) {
	d := onSQLite(t)
	s := d.start(t)
	run := s.handle(func(ctx context.Context, run executor.Run, tx *gorm.DB) error {
		const insert = "INSERT INTO payments VALUES (?, 'cached')"
		cached := tx.Session(&gorm.Session{PrepareStmt: true})
		must(0, cached.Exec(insert, run.BatchID).Error)
		return cached.WithContext(justEnded{ctx}).Exec(insert, run.BatchID).Error
	})
	wantAnswer(t, s.send(t, run), "failure failed error")
	d.wantPayments(t, run)
}
