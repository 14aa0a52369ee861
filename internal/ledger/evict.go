package ledger

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/ledger/rules"
)

// lockName is the named lock that an attempt's connection holds, by which others can find that connection. A stored
// connection ID would not do, as the pool reuses the connection. Names are server-wide and at most 64 characters.
func lockName(a *rules.Attempt) string {
	return fmt.Sprintf("nacron:%.24x", sha256.Sum256(fmt.Appendf(nil, "%s %s %d", a.Executor, a.BatchID, a.Number)))
}

// kill ends the connection that holds the lock, if any does. It only frees that connection's row locks: it is the
// outcome's unique key that keeps a run from committing twice, so a refusal is no error.
func (l *Ledger) kill(ctx context.Context, q querier, lock string) {
	if l.dialect.kill == "" {
		return
	}
	if _, err := q.ExecContext(ctx, withLock(l.dialect.kill, lock)); err != nil && l.dialect.notOwner(err) {
		l.Logger.Warn("cannot end another executor's connection, so its locks stay; give all executors one database account",
			"error", err)
	}
}

// killInTransaction keeps a refusal from spoiling the writer's transaction.
func (w *writer) killInTransaction(ctx context.Context, lock string) error {
	if !w.dialect.errorsAbort {
		w.kill(ctx, w.conn, lock)
		return nil
	}
	if err := w.send(ctx, w.conn, "SAVEPOINT eviction"); err != nil {
		return err
	}
	w.kill(ctx, w.conn, lock)
	return w.send(ctx, w.conn, "ROLLBACK TO SAVEPOINT eviction")
}

// withLock writes the name into the statement, since not every statement can be prepared.
func withLock(statement, lock string) string { return strings.ReplaceAll(statement, "?", "'"+lock+"'") }

// evict ends one of this process's own connections and waits until the server has done with it. Closing the socket
// is not enough: the server goes on with the statement, and a COMMIT may still be on its way.
func (l *Ledger) evict(lock string) { l.awaitEnd(lock, 250, true) }

// awaitEnd looks that many times, some 20 ms apart, for the lock to be free.
func (l *Ledger) awaitEnd(lock string, polls int, kill bool) {
	const longestPause = 20 * time.Millisecond
	for n := range polls {
		var held bool
		err := l.insist(func(ctx context.Context) error {
			return l.submit(ctx, request{call: func(ctx context.Context, q querier) error {
				if kill {
					l.kill(ctx, q, lock)
				}
				var err error
				if held, err = l.isHeld(ctx, q, lock); err == nil {
					return nil
				}
				held = true // for all that is known. Only a database that is away is waited for without end
				return l.send(ctx, q, "SELECT 1")
			}})
		})
		if err != nil || !held {
			return
		}
		time.Sleep(min(time.Duration(n+1)*time.Millisecond, longestPause))
	}
}

func (l *Ledger) isHeld(ctx context.Context, q querier, lock string) (held bool, err error) {
	err = l.oneRow(ctx, q, l.dialect.onPrimary(l.dialect.held), lock)(&held)
	return held, err
}
