package handlertx

import (
	"context"
	"database/sql"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nacron/nacron/internal/ledger/sqlstore/dialect"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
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

// sessions keeps those whose transactions have committed as spares for the next attempts. That saves each a round
// trip, and a new connection if the pool keeps few idle ones.
type sessions struct {
	db *tables.DB
	// load is [ledger.Process.Load]. Where several attempts are under way, more are likely to follow.
	load *atomic.Int32

	mu      sync.Mutex
	waiting []spare
}

type spare struct {
	session
	expiry *time.Timer
}

// hold gives s a connection, which it has even after an error unless the pool had none.
func (p *sessions) hold(ctx context.Context, s *session) (err error) {
	statement := dialect.WithLock(p.db.Dialect.Hold, s.lock)
	if old, ok := p.take(); ok {
		s.conn, s.taken = old.conn, old.taken
		statement = p.db.Dialect.Swap(old.lock, old.armed, s.lock)
	} else if s.conn, err = p.db.Pool.Conn(ctx); err == nil {
		s.taken = time.Now()
	} else {
		p.db.Budget.BackOffIfRefused(err)
	}
	if err == nil && statement != "" {
		_, err = s.conn.ExecContext(ctx, statement)
	}
	return err
}

// putBack takes a session whose transaction has committed.
func (p *sessions) putBack(ctx context.Context, s session) error {
	if p.db.Dialect.Swap == nil || p.load.Load() < 2 || time.Since(s.taken) > sessionLife || p.poolIsEmpty() {
		return p.restore(ctx, s)
	}
	p.keep(s, func() {
		ctx, cancel := context.WithTimeout(context.Background(), endTimeout)
		defer cancel()
		if p.restore(ctx, s) != nil {
			dialect.Discard(s.conn)
		}
	})
	return nil
}

// poolIsEmpty reports whether the host may be waiting for a connection, so that none is to be kept idle.
func (p *sessions) poolIsEmpty() bool {
	stats := p.db.Pool.Stats()
	return stats.MaxOpenConnections > 0 && stats.InUse >= stats.MaxOpenConnections
}

// restore returns the connection to the pool as it was. Turning autocommit on commits, so it comes after the end.
func (p *sessions) restore(ctx context.Context, s session) error {
	if p.db.Dialect.Release != "" {
		if _, err := s.conn.ExecContext(ctx, dialect.WithLock(p.db.Dialect.Release, s.lock)); err != nil {
			return err
		}
	}
	return s.conn.Close()
}

// keep calls expire unless s is taken in time.
func (p *sessions) keep(s session, expire func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = append(p.waiting, spare{s, time.AfterFunc(spareFor, func() {
		p.mu.Lock()
		p.waiting = slices.DeleteFunc(p.waiting, func(x spare) bool { return x.conn == s.conn })
		p.mu.Unlock()
		expire()
	})})
}

func (p *sessions) take() (session, bool) {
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
