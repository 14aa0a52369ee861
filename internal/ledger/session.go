package ledger

import (
	"context"
	"database/sql"
	"slices"
	"sync"
	"time"
)

const (
	// spareFor is how long a session waits for the next attempt.
	spareFor = 25 * time.Millisecond
	// sessionLife lets the pool's own limits on a connection's age apply under any load.
	sessionLife = time.Second
)

// session is one of the pool's connections, which holds an attempt's named lock.
type session struct {
	conn *sql.Conn
	lock string
	// taken is when it left the pool.
	taken time.Time
	// armed is the last transaction's [guard.armed].
	armed bool
}

// spares are sessions whose transactions have committed, kept for the next attempts. That saves each a round trip,
// and a new connection if the pool keeps few idle ones.
type spares struct {
	mu      sync.Mutex
	waiting []spare
}

type spare struct {
	session
	expiry *time.Timer
}

// hold gives s a connection, which it has even after an error unless the pool had none.
func (l *Ledger) hold(ctx context.Context, s *session) (err error) {
	statement := withLock(l.dialect.hold, s.lock)
	if old, ok := l.spares.take(); ok {
		s.conn, s.taken = old.conn, old.taken
		statement = l.dialect.swap(old, s.lock)
	} else if s.conn, err = l.pool.Conn(ctx); err == nil {
		s.taken = time.Now()
	} else {
		l.Budget.BackOffIfRefused(err)
	}
	if err == nil && statement != "" {
		_, err = s.conn.ExecContext(ctx, statement)
	}
	return err
}

// putBack takes a session whose transaction has committed.
func (l *Ledger) putBack(ctx context.Context, s session) error {
	if l.dialect.swap == nil || l.load.Load() < 2 || time.Since(s.taken) > sessionLife || l.poolIsEmpty() {
		return l.restore(ctx, s)
	}
	l.spares.keep(s, func() {
		ctx, cancel := context.WithTimeout(context.Background(), endTimeout)
		defer cancel()
		if l.restore(ctx, s) != nil {
			discard(s.conn)
		}
	})
	return nil
}

// poolIsEmpty reports whether the host may be waiting for a connection, so that none is to be kept idle.
func (l *Ledger) poolIsEmpty() bool {
	stats := l.pool.Stats()
	return stats.MaxOpenConnections > 0 && stats.InUse >= stats.MaxOpenConnections
}

// restore returns the connection to the pool as it was. Turning autocommit on commits, so it comes after the end.
func (l *Ledger) restore(ctx context.Context, s session) error {
	if l.dialect.release != "" {
		if _, err := s.conn.ExecContext(ctx, withLock(l.dialect.release, s.lock)); err != nil {
			return err
		}
	}
	return s.conn.Close()
}

// keep calls expire unless s is taken in time.
func (p *spares) keep(s session, expire func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = append(p.waiting, spare{s, time.AfterFunc(spareFor, func() {
		p.mu.Lock()
		p.waiting = slices.DeleteFunc(p.waiting, func(x spare) bool { return x.conn == s.conn })
		p.mu.Unlock()
		expire()
	})})
}

func (p *spares) take() (session, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.waiting) > 0 {
		first := p.waiting[0]
		if p.waiting = p.waiting[1:]; first.expiry.Stop() {
			return first.session, true
		}
	}
	return session{}, false
}
