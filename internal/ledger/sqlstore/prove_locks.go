package sqlstore

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/dialect"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
)

// plainReads is how many reads must all reach the primary, since a proxy may send only a share to its replicas.
const plainReads = 8

// lockProof tries with two connections what executors rely on to keep out of each other's way. A server or a proxy
// can accept each of the statements, and do something else.
type lockProof struct {
	db            *tables.DB
	first, second *sql.Conn
	// row is the environment and ID of a task that no executor has, and lock is a name that no attempt has.
	row, lock string
}

func (u setup) proveLocks(ctx context.Context) (err error) {
	if u.db.Dialect.OneWriter {
		return nil
	}
	p := &lockProof{db: u.db, row: "probe/" + rand.Text(), lock: dialect.LockName(&rules.Attempt{Executor: rand.Text()})}
	if err := u.db.Send(ctx, u.db.Pool, "INSERT INTO nacron_task (env, task_id) VALUES (?, ?)", p.row, p.row); err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tables.RoundTimeout)
		defer cancel()
		err = errors.Join(err, u.db.Send(ctx, u.db.Pool, "DELETE FROM nacron_task WHERE env = ? AND task_id = ?", p.row, p.row))
	}()
	for _, conn := range []**sql.Conn{&p.first, &p.second} {
		if *conn, err = u.db.Pool.Conn(ctx); err != nil {
			return fmt.Errorf("the ledger needs two connections at once: %w", err)
		}
		defer p.giveBack(ctx, *conn)
	}
	for _, property := range []struct {
		name  string
		prove func(context.Context) error
	}{
		{"a session of its own for each connection", p.ownSessions},
		{"named locks that other connections can see", p.namedLocks},
		{"every read to reach the primary", p.readsOnPrimary},
		{"SELECT ... FOR UPDATE SKIP LOCKED to lock rows", p.skipLocked},
	} {
		if err := property.prove(ctx); err != nil {
			return fmt.Errorf("the ledger needs %s: %w", property.name, err)
		}
	}
	return nil
}

// giveBack unlocks on both connections, since a proxy may have moved the lock from one to the other.
func (p *lockProof) giveBack(ctx context.Context, conn *sql.Conn) {
	if p.db.Dialect.ProbeUnlock != "" && p.db.Send(ctx, conn, dialect.WithLock(p.db.Dialect.ProbeUnlock, p.lock)) != nil {
		dialect.Discard(conn)
	}
	_ = conn.Close()
}

// within runs try in a transaction, and rolls that back.
func (p *lockProof) within(ctx context.Context, conn *sql.Conn, try func(tables.Querier) error) error {
	tx, err := conn.BeginTx(ctx, &sql.TxOptions{Isolation: p.db.Dialect.Isolation})
	if err != nil {
		return err
	}
	return errors.Join(try(tx), tx.Rollback())
}

// ownSessions has the second connection take up a session, which a proxy that shares them finds just left by the first.
func (p *lockProof) ownSessions(ctx context.Context) error {
	if p.db.Dialect.OwnsLock == "" { // then only the driver keeps anything in a session: the statements that it has prepared
		ask := func(tables.Querier) error {
			return p.db.Send(ctx, p.first, "SELECT '"+p.lock+"' FROM nacron_task WHERE env = ?", p.row)
		}
		return errors.Join(ask(nil), p.within(ctx, p.second, ask))
	}
	if err := p.db.Send(ctx, p.first, dialect.WithLock(p.db.Dialect.ProbeLock, p.lock)); err != nil {
		return fmt.Errorf("it could not take a named lock: %w", err)
	}
	return p.within(ctx, p.second, func(q tables.Querier) error {
		var moved bool
		if err := p.db.OneRow(ctx, q, dialect.WithLock(p.db.Dialect.OwnsLock, p.lock))(&moved); err != nil || !moved {
			return err
		}
		return errors.Join(errors.New("a named lock has moved to another connection, so a proxy shares sessions between its "+
			"clients, who would inherit the executor's locks and settings. Connect to the primary directly"),
			p.db.Send(ctx, q, dialect.WithLock(p.db.Dialect.ProbeUnlock, p.lock)))
	})
}

// whileLocked runs try while the first connection has the named lock, in a transaction as a handler's does.
func (p *lockProof) whileLocked(ctx context.Context, try func() error) error {
	return p.within(ctx, p.first, func(q tables.Querier) error {
		if p.db.Dialect.OwnsLock == "" {
			if err := p.db.Send(ctx, q, dialect.WithLock(p.db.Dialect.ProbeLock, p.lock)); err != nil {
				return err
			}
		}
		return try()
	})
}

func (p *lockProof) namedLocks(ctx context.Context) error {
	return p.whileLocked(ctx, func() error {
		if held, err := p.db.IsHeld(ctx, p.second, p.lock); err != nil || held {
			return err
		}
		return errors.New("one that was taken is not seen, so the connection of a frozen executor could not be ended. " +
			"Connect all executors to one primary")
	})
}

// readsOnPrimary knows the primary by the lock, which no replica has however well it keeps up.
func (p *lockProof) readsOnPrimary(ctx context.Context) error {
	query := "SELECT COUNT(*) FROM nacron_task WHERE env = ? AND task_id = ? AND (" + dialect.WithLock(p.db.Dialect.Held, p.lock) + ")"
	return p.whileLocked(ctx, func() error {
		for range plainReads {
			var found int
			if err := p.db.OneRow(ctx, p.second, query, p.row, p.row)(&found); err != nil {
				return err
			}
			if found == 0 {
				return errors.New("a SELECT was answered by another server, as behind a proxy that splits reads from writes. " +
					"Connect to the primary, or have the proxy send it every statement that names a nacron_ table")
			}
		}
		return nil
	})
}

func (p *lockProof) skipLocked(ctx context.Context) error {
	lock := func(q tables.Querier, want int, otherwise string) error {
		found := 0
		query := "SELECT task_id FROM nacron_task WHERE env = ? AND task_id IN (?)" + p.db.Dialect.LockRows + p.db.Dialect.SkipLocked
		err := p.db.EachRow(ctx, q, query, []any{p.row, p.row}, func(tables.Scanner) error { found++; return nil })
		if err == nil && found != want {
			return errors.New(otherwise)
		}
		return err
	}
	return p.within(ctx, p.first, func(q tables.Querier) error {
		if err := lock(q, 1, "it has passed over a row that was free"); err != nil {
			return err
		}
		return p.within(ctx, p.second, func(q tables.Querier) error {
			return lock(q, 0, "two transactions have locked the same row with it, as on TiDB, so two executors could start the same run")
		})
	})
}
