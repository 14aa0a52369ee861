package handlertx

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/sqlstore/budget"
	"github.com/nacron/nacron/internal/ledger/sqlstore/dialect"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
)

const (
	// spareFor is how long a session waits for the next attempt. It spans the pause between one second's runs and the next's.
	spareFor = 2500 * time.Millisecond
	// reviewEvery is how soon the host gets the spares once it has taken the rest of the pool.
	reviewEvery = 25 * time.Millisecond
	// sessionLife lets the pool's own limits on a connection's age apply under any load.
	sessionLife = 30 * time.Second
)

// session is one of the pool's connections, which holds an attempt's named lock.
type session struct {
	conn *sql.Conn
	lock string
	// taken is when it left the pool, and idleSince when it became a spare.
	taken, idleSince time.Time
	// armed is the last transaction's [guard.armed].
	armed bool

	// A spare has a tx if it committed by the dialect's Chain, and nothing has been done since. To database/sql its last
	// transaction and its next are one, which abandon ends.
	tx         *sql.Tx
	abandon    context.CancelFunc
	statements statements
}

// sessions keeps those whose transactions have committed as spares for the next attempts. That saves each some round
// trips, and a new connection if the pool keeps few idle ones.
//
// An attempt goes to the pool only when there is no spare, so the spares and the sessions at work are together no more
// than the slots have been. They thus stay within the executor's share of the pool.
type sessions struct {
	db *tables.DB
	// load is [ledger.Process.Load]. Where several attempts are under way, more are likely to follow.
	load *atomic.Int32
	// chains and prepares are what was found at the start: see [provesChain] and [driverPrepares].
	chains, prepares bool

	mu sync.Mutex
	// spares are oldest first. The newest is taken, so that those which the load does not need expire.
	spares []session
	// lastCommit is when a session was last offered.
	lastCommit         time.Time
	reviewing, stopped bool
	leaving            sync.WaitGroup
}

// hold gives s a connection, which it has even after an error unless the pool had none.
func (p *sessions) hold(ctx context.Context, s *session) (err error) {
	for old, ok := p.take(); ok; old, ok = p.take() {
		if time.Since(old.taken) > sessionLife { // the pool hands it out again at once, unless it is too old
			p.giveBack(ctx, old)
			break
		}
		if swap := p.swap(old, s.lock); swap != "" {
			_, err = old.querier().ExecContext(ctx, swap)
		} else if time.Since(old.idleSince) > time.Second {
			err = old.conn.PingContext(ctx) // as the pool would
		}
		if err == nil {
			old.lock = s.lock
			*s = old
			return nil
		}
		// The server has dropped it meanwhile, which is no fault of this attempt's.
		go old.discard()
		if ctx.Err() != nil {
			return err
		}
		err = nil
	}
	if s.conn, err = p.db.Pool.Conn(ctx); err != nil {
		p.db.Budget.BackOffIfRefused(err)
		return err
	}
	if s.taken = time.Now(); p.db.Dialect.Hold != "" {
		_, err = s.conn.ExecContext(ctx, dialect.WithLock(p.db.Dialect.Hold, s.lock))
	}
	return err
}

// swap returns what makes a spare the session of the attempt with that lock, or nothing.
func (p *sessions) swap(old session, lock string) string {
	d := p.db.Dialect
	if old.tx != nil && d.Resume != "" {
		return dialect.WithLock(d.Resume+"; "+strings.Join(d.Opening, "; "), lock)
	}
	return d.Swap(old.lock, old.armed, lock)
}

// wantSpare reports whether a session that is about to commit should wait for another attempt.
func (p *sessions) wantSpare() bool {
	if p.db.Dialect.Swap == nil || p.poolIsEmpty() {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	last := p.lastCommit
	p.lastCommit = time.Now()
	return p.load.Load() > 1 || p.lastCommit.Sub(last) < spareFor
}

// poolIsEmpty reports whether the host may be waiting for a connection, so that none is to be kept idle.
func (p *sessions) poolIsEmpty() bool { return p.db.Pool.Stats().InUse >= budget.PoolSize(p.db.Pool) }

// keep takes a session whose transaction has committed, and which nothing else will use or end.
func (p *sessions) keep(s session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.idleSince = time.Now()
	p.spares = append(p.spares, s)
	p.db.Budget.SetSpares(len(p.spares))
	if !p.reviewing {
		p.reviewing = true
		time.AfterFunc(reviewEvery, p.review)
	}
}

func (p *sessions) take() (s session, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.spares) == 0 {
		return s, false
	}
	last := len(p.spares) - 1
	s = p.spares[last]
	p.spares = slices.Delete(p.spares, last, last+1)
	p.db.Budget.SetSpares(last)
	return s, true
}

// review gives back the spares that have expired, and those that the host or the server may need. It repeats itself
// while any are left.
func (p *sessions) review() {
	room := p.db.Budget.RoomForSpares()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped || p.poolIsEmpty() {
		room = 0
	}
	n := max(0, len(p.spares)-room)
	for n < len(p.spares) && time.Since(p.spares[n].idleSince) > spareFor {
		n++
	}
	p.release(n)
	if p.reviewing = len(p.spares) > 0; p.reviewing {
		time.AfterFunc(reviewEvery, p.review)
	}
}

// release gives the n oldest spares back. It needs p.mu.
func (p *sessions) release(n int) {
	for _, s := range p.spares[:n] {
		giveBack := func() {
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			p.giveBack(ctx, s)
		}
		if p.stopped {
			go giveBack()
		} else {
			p.leaving.Go(giveBack)
		}
	}
	p.spares = slices.Delete(p.spares, 0, n)
	p.db.Budget.SetSpares(len(p.spares))
}

// Stop returns once the spares are back in the pool, or the server has been given long enough.
func (r *Runner) Stop() {
	p := &r.sessions
	p.mu.Lock()
	p.release(len(p.spares))
	p.stopped = true
	p.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_ = ledger.Supervise(ctx, func() error { p.leaving.Wait(); return nil })
}

// DropSpares closes their connections, which may lead to a server that is no longer the primary.
func (r *Runner) DropSpares() {
	for s, ok := r.sessions.take(); ok; s, ok = r.sessions.take() {
		go s.discard()
	}
}

// giveBack returns a spare to the pool, or closes it if it has not answered when ctx ends.
func (p *sessions) giveBack(ctx context.Context, s session) {
	// Rollback takes no context, so a statement that does goes first and finds out whether the server answers.
	err := p.reset(ctx, s.querier(), s.lock)
	if err == nil && s.tx != nil && p.db.Dialect.Resume != "" { // or there is nothing to roll back, which the server logs
		_, err = s.tx.ExecContext(ctx, p.db.Dialect.Resume)
	}
	if err != nil || (s.tx != nil && s.tx.Rollback() != nil) {
		s.discard()
		return
	}
	_ = s.conn.Close()
}

// restore returns the connection to the pool as it was. Turning autocommit on commits, so it comes after the end.
func (p *sessions) restore(ctx context.Context, s session) error {
	if err := p.reset(ctx, s.conn, s.lock); err != nil {
		return err
	}
	return s.conn.Close()
}

func (p *sessions) reset(ctx context.Context, q tables.Querier, lock string) (err error) {
	if p.db.Dialect.Release != "" {
		_, err = q.ExecContext(ctx, dialect.WithLock(p.db.Dialect.Release, lock))
	}
	return err
}

// querier is for the statements of a spare. A Conn that finds itself broken would wait for its Tx to end.
func (s session) querier() tables.Querier {
	if s.tx != nil {
		return s.tx
	}
	return s.conn
}

// discard closes the connection of a spare.
func (s session) discard() {
	if s.tx != nil {
		endOrClose(s.tx)
	}
	dialect.Discard(s.conn)
}

// endOrClose rolls back on a connection that is not used again. When the statement runs out of time the driver closes the
// socket, which frees its place in the pool.
func endOrClose(tx *sql.Tx) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_, _ = tx.ExecContext(ctx, "ROLLBACK")
	_ = tx.Rollback()
}
