package sqlstore

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/dialect"
	"github.com/nacron/nacron/internal/ledger/sqlstore/handlertx"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
)

// keyBytes is the longest value of each key column that holds text.
var keyBytes = map[string]int{"env": 64, "task_id": 128, "part": 200, "timer_key": 200, "step": handlertx.MaxStepKeyBytes}

// lookalikes are endings that a collation, or an index on a prefix, takes for one another.
var lookalikes = []string{"e", "E", "é", "e ", "ef", "eg"}

// prove tries the unique keys out, because a table can have the right columns and still not work: no key, a prefix
// key, a collation that merges IDs, an engine without transactions.
func (u setup) prove(ctx context.Context) error {
	for _, t := range allTables {
		if t.key == "" {
			continue
		}
		if err := u.proveTable(ctx, t); err != nil {
			return fmt.Errorf("table %s cannot keep a run from committing twice, so the executor will not start: %w; "+
				"it needs the unique index PRIMARY KEY (%s) and the column types of sql/%s", t.name, err, t.key, u.db.Dialect.SchemaFile)
		}
	}
	probe := []tables.Wanted{{TaskID: "probe", Range: rules.Range{Through: 1}}}
	if _, err := tables.NewReader(u.db).Records(ctx, u.db.Pool, tables.ByTask{"probe": {}}, probe, " AND 1 = 0"); err != nil {
		return fmt.Errorf("the ledger's tables differ from sql/%s: %w", u.db.Dialect.SchemaFile, err)
	}
	// An older server passes all of the above, and would then refuse every claim.
	if err := u.db.Send(ctx, u.db.Pool, "SELECT env FROM nacron_task WHERE 1 = 0"+u.db.Dialect.LockRows+u.db.Dialect.SkipLocked); err != nil {
		return fmt.Errorf("the ledger needs SELECT ... FOR UPDATE SKIP LOCKED, which came with MySQL 8 and MariaDB 10.6: %w", err)
	}
	return nil
}

// probes returns rows that each differ from the first in one column of the key, and a row that differs from it in
// every other column. envs are their environments, which no executor has.
func (t table) probes() (distinct [][]any, repeat, envs []any) {
	key := strings.Split(t.key, ", ")
	var choices [][]any
	for _, column := range key {
		values := []any{"1", "2"}
		if size := keyBytes[column]; size > 0 {
			stem := "probe/" + rand.Text()
			values = nil
			for _, ending := range lookalikes {
				values = append(values, stem+strings.Repeat("-", size-2-len(stem))+ending)
			}
		}
		choices, repeat = append(choices, values), append(repeat, values[0])
	}
	first := slices.Clone(repeat)
	for range strings.Count(t.columns, ",") + 1 - len(key) {
		first, repeat = append(first, "1"), append(repeat, "0") // a column of any type takes these
	}
	distinct = [][]any{first}
	for i, values := range choices {
		for _, value := range values[1:] {
			row := slices.Clone(first)
			row[i] = value
			distinct = append(distinct, row)
		}
	}
	return distinct, repeat, choices[0]
}

func (u setup) proveTable(ctx context.Context, t table) error {
	distinct, repeat, envs := t.probes()
	tx, err := u.db.Pool.BeginTx(ctx, &sql.TxOptions{Isolation: u.db.Dialect.Isolation})
	if err != nil {
		return err
	}
	head := "INSERT INTO " + t.name + " (" + t.columns + ")"
	var repeatErr error
	distinctErr := u.db.Insert(ctx, tx, head, "", distinct...)
	if distinctErr == nil {
		repeatErr = u.db.Insert(ctx, tx, head, "", repeat)
	}
	if err := tx.Rollback(); err != nil {
		return err
	}
	where := " FROM " + t.name + " WHERE env IN (" + tables.Placeholders(len(envs)) + ")"
	var left int
	if err := u.db.OneRow(ctx, u.db.Pool, "SELECT COUNT(*)"+where, envs...)(&left); err != nil {
		return err
	}
	switch {
	case left > 0:
		err := u.db.Send(ctx, u.db.Pool, "DELETE"+where, envs...)
		return errors.Join(errors.New("its rows survive a rollback, so its engine is not InnoDB"), err)
	case dialect.IsDuplicate(u.db.Host, distinctErr):
		return errors.New("its unique index takes different batch IDs for the same one")
	case distinctErr != nil:
		return fmt.Errorf("it refuses a row: %w", distinctErr)
	case repeatErr == nil:
		return errors.New("it takes the same batch ID twice")
	case !dialect.IsDuplicate(u.db.Host, repeatErr):
		return fmt.Errorf("the gorm driver does not report a duplicate key as one: %w", repeatErr)
	}
	return nil
}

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
