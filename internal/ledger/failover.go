package ledger

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"time"

	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// SwitchoverLasts is for how long after a refusal the service's connections may still lead to the old primary.
	SwitchoverLasts = time.Minute
	// absenceLingers is for how long after a failed round of the writer a timeout is still put down to the database.
	absenceLingers = 2 * roundTimeout
	// dropEvery spares the host, whose reads may still work, a new connection for each of them.
	dropEvery = time.Second
	// dropWait is for the driver's own check of an idle connection, which a frozen server does not answer.
	dropWait = 200 * time.Millisecond
)

var errMoved error = &failure{protocol.ReasonInterrupted, errors.New("the connection no longer leads to the database's primary")}

// readOnly goes by the text, since this package imports no driver and a handler may pass on nothing else. MySQL's 1290
// stands for other options too.
var readOnly = regexp.MustCompile(`Error 1290\b[^\n]*read[-_]only|Error (?:1792|1836)\b|SQLSTATE 25006|` +
	`in a read-only transaction|READONLY You can't write`)

// IsReadOnly reports whether err is a server's refusal to write because it is not the primary.
func IsReadOnly(err error) bool { return err != nil && readOnly.MatchString(err.Error()) }

func (f *failure) excusable() bool {
	return f.reason == protocol.ReasonError || f.reason == protocol.ReasonPanic || f.reason == protocol.ReasonLost
}

// excuse makes an interruption of a refused write, if switchedOver says that the ledger's own server has refused
// writes too. A handler that writes to a replica by mistake fails like any other.
func (f *failure) excuse(switchedOver func() bool) *failure {
	if f == nil || !f.excusable() || !IsReadOnly(f) || !switchedOver() {
		return f
	}
	return &failure{protocol.ReasonInterrupted, fmt.Errorf("the database is read-only, as during a switchover: %w", f.err)}
}

// Excuse spares a retry if the handler has failed because of a switchover.
func (p *Performed) Excuse(switchedOver func() bool) { p.failure = p.failure.excuse(switchedOver) }

// excuseTimeout makes an interruption of a timeout that has passed while the database was away. A failover often
// takes longer than a task's timeout.
func (l *Ledger) excuseTimeout(f *failure) *failure {
	if f == nil || f.reason != protocol.ReasonTimeout || !l.wasAway() {
		return f
	}
	return &failure{protocol.ReasonInterrupted, fmt.Errorf("the database was away, as during a failover: %w", f.err)}
}

// failover is what this process knows of the primary's moves. The pool is the host's, and knows nothing of them.
type failover struct {
	mu sync.Mutex
	// refused is when the server last refused a write as read-only, and dropped when idle connections were last dropped.
	refused, dropped time.Time
	// stale: the pool may hold connections to a server that is read-only or silent.
	stale bool
	// missed is when a round of the writer last failed.
	missed time.Time
	// era ends when the writer has found the primary again.
	era    context.Context
	endEra context.CancelCauseFunc
}

func (l *Ledger) noteReadOnly() {
	l.failover.mu.Lock()
	defer l.failover.mu.Unlock()
	l.failover.refused, l.failover.stale = time.Now(), true
}

func (l *Ledger) noteSilence() {
	l.failover.mu.Lock()
	defer l.failover.mu.Unlock()
	l.failover.stale = true
}

func (l *Ledger) noteAbsence() {
	l.failover.mu.Lock()
	defer l.failover.mu.Unlock()
	l.failover.missed = time.Now()
}

// tryWrite changes nothing. The writer notes it if it fails.
func (l *Ledger) tryWrite() error {
	return l.submit(context.Background(), request{call: func(ctx context.Context, q querier) error {
		return l.send(ctx, q, "UPDATE nacron_executor SET lease_until = lease_until WHERE env = ? AND executor_id = ?", l.Env, l.id)
	}})
}

// wasAway tries a write, unless one has failed a moment ago.
func (l *Ledger) wasAway() bool {
	lately := func() bool {
		l.failover.mu.Lock()
		defer l.failover.mu.Unlock()
		return time.Since(l.failover.missed) < absenceLingers
	}
	return !l.dialect.oneWriter && (lately() || l.tryWrite() != nil || lately())
}

// switchedOver tries a write, unless one was refused a moment ago.
func (l *Ledger) switchedOver() bool {
	refused := func() bool {
		l.failover.mu.Lock()
		defer l.failover.mu.Unlock()
		return time.Since(l.failover.refused) < SwitchoverLasts
	}
	if l.dialect.oneWriter {
		return false
	}
	if !refused() && !IsReadOnly(l.tryWrite()) && !refused() {
		return false
	}
	l.noteReadOnly()
	return true
}

// untilMoved ends a read of the pool's as soon as its connection may lead to a server that will never answer.
func (l *Ledger) untilMoved(ctx context.Context) (context.Context, func()) {
	l.failover.mu.Lock()
	defer l.failover.mu.Unlock()
	if l.failover.era == nil {
		l.failover.era, l.failover.endEra = context.WithCancelCause(context.Background())
	}
	return alsoUntil(ctx, l.failover.era)
}

// alsoUntil returns a context that ends with either, and has the cause of that one.
func alsoUntil(ctx, other context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// dropStale closes the pool's idle connections if they are suspect, and no more than once in the interval. Otherwise
// each would have to fail by itself, which on a frozen server takes seconds.
func (l *Ledger) dropStale(ctx context.Context, interval time.Duration) {
	f := &l.failover
	f.mu.Lock()
	due := f.stale && time.Since(f.dropped) >= interval
	if due {
		f.stale, f.dropped = false, time.Now()
	}
	f.mu.Unlock()
	if !due {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, dropWait)
	defer cancel()
	var takers sync.WaitGroup
	for range l.pool.Stats().Idle {
		takers.Go(func() {
			if conn, err := l.pool.Conn(ctx); err == nil {
				go discard(conn)
			}
		})
	}
	takers.Wait()
}

// rejoin follows the first write after a failure. The writer may be on another server now, where it would keep the
// lease of attempts that wait for the old one for ever. Those are the ones whose locks it cannot see.
func (w *writer) rejoin(ctx context.Context) error {
	if w.suspect {
		w.noteSilence()
		w.dropStale(ctx, 0) // those made before the address moved
		w.failover.mu.Lock()
		if w.failover.era != nil {
			w.failover.endEra(errMoved)
			w.failover.era = nil
		}
		w.failover.mu.Unlock()
		w.suspect = false
	}
	var open []*transaction
	for t := range w.transactions.Range {
		open = append(open, t.(*transaction))
	}
	for _, t := range open {
		if held, err := w.isHeld(ctx, w.conn, t.lock); err == nil && !held {
			t.sever(errMoved)
		}
	}
	return ctx.Err()
}
