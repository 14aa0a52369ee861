package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nacron/nacron/internal/base/dbfault"
	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/sqlstore/dialect"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// absenceLingers is for how long after a failed round of the writer a timeout is still put down to the database.
	absenceLingers = 2 * tables.RoundTimeout
	// dropEvery spares the host, whose reads may still work, a new connection for each of them.
	dropEvery = time.Second
	// dropWait is for the driver's own check of an idle connection, which a frozen server does not answer.
	dropWait = 200 * time.Millisecond
)

var errMoved error = ledger.Fail(protocol.ReasonInterrupted, errors.New("the connection no longer leads to the database's primary"))

// failover rids the pool of its ties to a server that is no longer the primary. The pool is the host's, and knows
// nothing of the primary's moves.
type failover struct {
	db     *tables.DB
	health *ledger.Health
	// dropSpares closes the connections that wait for the next handlers.
	dropSpares func()
	// dropped is when the writer last dropped the idle connections.
	dropped time.Time

	mu sync.Mutex
	// era ends when the writer has found the primary again.
	era    context.Context
	endEra context.CancelCauseFunc
}

// UntilMoved implements [handlertx.Writer].
func (f *failover) UntilMoved(ctx context.Context) (context.Context, func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.era == nil {
		f.era, f.endEra = context.WithCancelCause(context.Background())
	}
	return tables.AlsoUntil(ctx, f.era)
}

// moved drops the connections that were made before the address moved, and ends the reads on the others.
func (f *failover) moved(ctx context.Context) {
	f.health.Stale.Store(true)
	f.dropStale(ctx, 0)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.era != nil {
		f.endEra(errMoved)
		f.era = nil
	}
}

// dropStale closes the pool's idle connections if they are suspect, and no more than once in the interval. Otherwise
// each would have to fail by itself, which on a frozen server takes seconds.
func (f *failover) dropStale(ctx context.Context, interval time.Duration) {
	if time.Since(f.dropped) < interval || !f.health.Stale.Swap(false) {
		return
	}
	f.dropped = time.Now()
	f.dropSpares()
	ctx, cancel := context.WithTimeout(ctx, dropWait)
	defer cancel()
	var takers sync.WaitGroup
	for range f.db.Pool.Stats().Idle {
		takers.Go(func() {
			if conn, err := f.db.Pool.Conn(ctx); err == nil {
				go dialect.Discard(conn)
			}
		})
	}
	takers.Wait()
}

// rejoin follows the first write after a failure. The writer may be on another server now, where it would keep the
// lease of attempts that wait for the old one for ever. Those are the ones whose locks it cannot see.
func (w *writer) rejoin(ctx context.Context) error {
	if w.suspect {
		w.moved(ctx)
		w.suspect = false
	}
	w.handlers.SeverUnseen(ctx, w.conn, errMoved)
	return ctx.Err()
}

// SpareRetry also covers a timeout that has passed while the database was away, since a failover often takes longer than a
// task's timeout.
func (w *writer) SpareRetry(f *ledger.Failure) *ledger.Failure {
	if f == nil || w.db.Dialect.OneWriter {
		return f
	}
	if f.Reason == protocol.ReasonTimeout && w.wasAway() {
		return ledger.Fail(protocol.ReasonInterrupted, fmt.Errorf("the database was away, as during a failover: %w", f.Err))
	}
	return f.SpareRetryIfReadOnly(w.switchedOver)
}

// tryWrite changes nothing. The writer notes it if it fails.
func (w *writer) tryWrite() error {
	return w.Call(context.Background(), func(ctx context.Context, q tables.Querier) error {
		return w.db.Send(ctx, q, "UPDATE nacron_executor SET lease_until = lease_until WHERE env = ? AND executor_id = ?", w.db.Env, w.self.ID)
	})
}

// wasAway tries a write, unless one has failed a moment ago.
func (w *writer) wasAway() bool {
	lately := func() bool {
		_, last := w.self.Health.Away()
		return time.Since(last) < absenceLingers
	}
	return lately() || w.tryWrite() != nil || lately()
}

// switchedOver tries a write, unless one was refused a moment ago.
func (w *writer) switchedOver() bool {
	h := &w.self.Health
	if !h.SwitchingOver() && !dbfault.IsReadOnly(w.tryWrite()) && !h.SwitchingOver() {
		return false
	}
	h.NoteReadOnly()
	return true
}
