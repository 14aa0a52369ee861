package ledger

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/ledger/book"
)

// lockName is the named lock that an attempt's connection holds, by which others can find that connection. A stored
// connection ID would not do, as the pool reuses the connection. Names are server-wide and at most 64 characters.
func lockName(a *book.Attempt) string {
	return fmt.Sprintf("nacron:%.24x", sha256.Sum256(fmt.Appendf(nil, "%s %s %d", a.Executor, a.BatchID, a.Number)))
}

// kill ends the connection that holds the lock, if any does. It only frees that connection's row locks: it is the
// outcome's unique key that keeps a run from committing twice, so a refusal is no error.
func (l *Ledger) kill(ctx context.Context, q querier, lock string) {
	if l.dialect.oneWriter {
		return
	}
	_, err := q.ExecContext(ctx, "KILL IS_USED_LOCK('"+lock+"')")
	if err != nil && strings.Contains(err.Error(), "Error 1095") {
		l.Logger.Warn("cannot end another executor's connection, so its locks stay; give all executors one database account",
			"error", err)
	}
}

// evict ends one of this process's own connections and waits until the server has done with it. Closing the socket
// is not enough: the server goes on with the statement, and a COMMIT may still be on its way.
func (l *Ledger) evict(lock string) {
	const polls, longestPause = 250, 20 * time.Millisecond
	for n := range polls {
		var holder sql.NullInt64
		err := l.insist(func(ctx context.Context) error {
			return l.submit(ctx, request{call: func(ctx context.Context, q querier) error {
				l.kill(ctx, q, lock)
				return q.QueryRowContext(ctx, "SELECT IS_USED_LOCK('"+lock+"')").Scan(&holder)
			}})
		})
		if err != nil || !holder.Valid {
			return
		}
		time.Sleep(min(time.Duration(n+1)*time.Millisecond, longestPause))
	}
}
