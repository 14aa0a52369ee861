//go:build integration

package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/sqlstore/dialect"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestASpareSessionChangesItsLockAndGoesBackAsItWas(t *testing.T) {
	servers(t).run(t, func(f *fixture) {
		l := f.open(ledger.Config{})
		l.Load.Add(1) // as under load
		l.db.Pool.SetMaxIdleConns(0)
		held := func(a *ledger.Attempt) (is bool) {
			f.check(l.db.OneRow(f.Context(), l.db.Pool, l.db.Dialect.Held, dialect.LockName(&a.Row))(&is))
			return is
		}
		whoAmI := map[string]string{"mysql": "SELECT CONNECTION_ID()", "postgres": "SELECT pg_backend_pid()"}[f.db.Name()]
		var all []*ledger.Attempt
		// A stall can outlast a spare, and then the next pair is tried.
		f.eventually("two attempts to share a session", func() bool {
			var ids [2]int
			pair := []*ledger.Attempt{f.claim(l, dueRun(fmt.Sprint("a", len(all)), time.Second)), f.claim(l, dueRun(fmt.Sprint("b", len(all)), time.Second))}
			for i, a := range pair {
				f.wantAnswer(a.Transact(func(_ context.Context, tx *gorm.DB) error {
					if err := tx.Raw(whoAmI).Scan(&ids[i]).Error; err != nil || i == 0 || ids[0] != ids[1] {
						return err
					}
					if !held(a) || held(pair[0]) {
						f.Errorf("the session has its own lock: %t, and the last attempt's: %t", held(a), held(pair[0]))
					}
					l.db.Pool.SetMaxIdleConns(10)
					return nil
				}), protocol.StatusSuccess, protocol.Succeeded)
			}
			all = append(all, pair...)
			return ids[0] == ids[1]
		})
		f.eventually("all but the writer's connection to be given back", func() bool { return l.db.Pool.Stats().InUse == 1 })
		for _, a := range all {
			if held(a) {
				f.Errorf("the lock of %s is still held", a.Row.BatchID)
			}
		}
		var conns []*sql.Conn
		for range l.db.Pool.Stats().Idle {
			conn, err := l.db.Pool.Conn(f.Context())
			f.check(err)
			defer conn.Close()
			conns = append(conns, conn)
			f.check(l.db.Send(f.Context(), conn, "INSERT INTO payments VALUES ('plain')"))
		}
		f.want("SELECT COUNT(*) FROM payments", fmt.Sprint(len(conns)))
	})
}

func TestEachStepHoldsTheAttemptsLock(t *testing.T) {
	servers(t).run(t, func(f *fixture) {
		l := f.open(ledger.Config{})
		l.Load.Add(1) // as under load
		other, a := f.claim(l, dueRun("other", time.Second)), f.claim(l, dueRun("long", time.Second))
		f.wantAnswer(a.Perform(func(ctx context.Context) error {
			if err := a.Steps().Step(ctx, "first", func(*gorm.DB) error { other.Transact(paying("leaves an older spare")); return nil }); err != nil {
				return err
			}
			return a.Steps().Step(ctx, "second", func(*gorm.DB) error {
				f.eventually("the spares to be given back", func() bool { return l.db.Pool.Stats().InUse == 2 })
				var held bool
				if err := l.db.OneRow(ctx, l.db.Pool, l.db.Dialect.Held, dialect.LockName(&a.Row))(&held); err != nil || !held {
					f.Errorf("the step has no lock, so nobody could end its connection: %v", err)
				}
				return nil
			})
		}), protocol.StatusSuccess, protocol.Succeeded)
	})
}

func TestAQueryAboutTheLastStatementSeesTheHandlersOwn(t *testing.T) {
	servers(t).run(t, func(f *fixture) {
		if f.db.Name() != "mysql" {
			return
		}
		var changed int
		f.wantAnswer(f.claim(f.open(ledger.Config{}), dueRun("settle", time.Second)).Transact(func(_ context.Context, tx *gorm.DB) error {
			return cmp.Or(tx.Exec("INSERT INTO payments VALUES ('a'), ('b')").Error, tx.Raw("SELECT ROW_COUNT();").Scan(&changed).Error)
		}), protocol.StatusSuccess, protocol.Succeeded)
		if changed != 2 {
			f.Errorf("ROW_COUNT() is %d, want 2", changed)
		}
	})
}

func TestTheUniqueKeyNeedNotBeThePrimaryOne(t *testing.T) {
	servers(t).run(t, func(f *fixture) {
		if f.db.Name() != "mysql" {
			return
		}
		_, err := Open(f.Context(), f.db, nil, ledger.Config{Env: "prod", Retention: time.Hour})
		f.check(err)
		f.exec("ALTER TABLE nacron_batch DROP PRIMARY KEY, ADD UNIQUE KEY uk_run (" + tables.RunColumns + ")")
		l, run := f.open(ledger.Config{}), dueRun("settle", time.Second)
		f.wantAnswer(f.claim(l, run).Transact(paying("once")), protocol.StatusSuccess, protocol.Succeeded)
		_, answer, err := f.tryClaim(l, run)
		f.check(err)
		f.wantAnswer(answer, protocol.StatusDuplicated, protocol.Succeeded)
	})
}
