package budget

import (
	"context"
	"database/sql"
	"time"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/base/pattern"
)

const (
	measureEvery   = 2 * time.Second
	measureTimeout = 5 * time.Second
	// settledFor is how long an idle executor goes by what seldom changes.
	settledFor = 10 * time.Second
)

// settled is what seldom changes: MySQL's limits, and the number of other executors. It is to be read if at is zero.
type settled struct {
	at                         time.Time
	limit, accountLimit, peers int
}

// measures are by the name of gorm's driver. Each returns how many more connections the server would give this
// account, and needs no privilege.
var measures = map[string]func(context.Context, *sql.Conn, *settled) (int, error){"mysql": freeOnMySQL, "postgres": freeOnPostgres}

func freeOnMySQL(ctx context.Context, conn *sql.Conn, s *settled) (int, error) {
	var name string
	var used, accountUsed int
	if s.at.IsZero() {
		// The session's max_user_connections is the account's own limit, if it has one.
		if err := conn.QueryRowContext(ctx, "SELECT @@max_connections, @@max_user_connections").Scan(&s.limit, &s.accountLimit); err != nil {
			return 0, err
		}
	}
	if err := conn.QueryRowContext(ctx, "SHOW GLOBAL STATUS LIKE 'Threads_connected'").Scan(&name, &used); err != nil {
		return 0, err
	}
	if s.accountLimit <= 0 {
		return s.limit - used, nil
	}
	const own = "SELECT COUNT(*) FROM information_schema.processlist WHERE user = SUBSTRING_INDEX(USER(), '@', 1)"
	err := conn.QueryRowContext(ctx, own).Scan(&accountUsed)
	return min(s.limit-used, s.accountLimit-accountUsed), err
}

func freeOnPostgres(ctx context.Context, conn *sql.Conn, _ *settled) (free int, err error) {
	// LEAST passes over the NULL of a limit that is not set.
	const query = `SELECT LEAST(
		current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
			- COALESCE(current_setting('reserved_connections', true)::int, 0) - (SELECT SUM(numbackends) FROM pg_stat_database),
		(SELECT rolconnlimit - (SELECT COUNT(*) FROM pg_stat_activity WHERE usesysid = r.oid)
			FROM pg_roles r WHERE rolname = session_user AND rolconnlimit >= 0),
		(SELECT datconnlimit - pg_stat_get_db_numbackends(oid) FROM pg_database WHERE datname = current_database() AND datconnlimit >= 0))`
	err = conn.QueryRowContext(ctx, query).Scan(&free)
	return free, err
}

// Usage is what an executor knows of the demand on the server.
type Usage struct {
	// Running counts the handlers at work here.
	Running func() int
	// Peers, if set, counts the other live executors on the database.
	Peers func(context.Context, *sql.Conn) (int, error)
}

// Watch keeps measuring until ctx ends.
func (b *Budget) Watch(ctx context.Context, u Usage) {
	if b.pool == nil {
		return
	}
	for tick := time.Tick(measureEvery); idle.Until(ctx, tick); {
		if u.Running() > 0 || b.spares.Load() > 0 || time.Since(b.settled.at) > settledFor {
			b.settled = settled{}
		}
		b.sample(ctx, u)
	}
}

// Measure asks the server what it has left, if that matters. Without a connection to ask on, nothing is regained.
// It is not to be called while Watch runs.
func (b *Budget) Measure(ctx context.Context, u Usage) {
	b.settled = settled{}
	b.sample(ctx, u)
}

func (b *Budget) sample(ctx context.Context, u Usage) {
	b.mu.Lock()
	matters := b.pool != nil && (b.explicit == 0 || b.calm < waryFor)
	b.mu.Unlock()
	if !matters {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, measureTimeout)
	defer cancel()
	leave, err := b.Enter(ctx, Scheduling)
	if err != nil {
		return
	}
	defer leave()
	conn, err := b.pool.Conn(ctx)
	if err != nil {
		b.BackOffIfRefused(err)
		return
	}
	defer conn.Close()
	share, err := b.shareOfServer(ctx, conn, u)
	if err != nil { // a proxy may not know the queries, and then only refusals tell
		b.log.Debug("could not read how many connections the database server has left", "error", err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.calm = min(b.calm+1, waryFor); err == nil {
		b.serverShare = share
	}
}

func (b *Budget) shareOfServer(ctx context.Context, conn *sql.Conn, u Usage) (int, error) {
	s := &b.settled
	free, err := b.measure(ctx, conn, s)
	if err == nil && s.at.IsZero() && u.Peers != nil {
		s.peers, err = u.Peers(ctx, conn)
	}
	if err == nil && s.at.IsZero() {
		s.at = time.Now()
	}
	// These are open already, this one included, and the host is not using them.
	stats := b.pool.Stats()
	open := stats.Idle + min(u.Running()+int(b.spares.Load())+1, stats.InUse)
	// Executors that all start their handlers in one instant still take less than half of what was left.
	return max((max(free, 0)+open)/(2*(s.peers+1)+1), open/2), err
}

// refusal goes by the text, since this package imports no driver.
var refusal = pattern.Lazy(`Error (?:1040|1203|1226)\b|SQLSTATE 53300|too many clients already|too many connections for`)

// BackOffIfRefused reports whether err is the server's refusal of a connection for lack of room. If so no handler
// starts until the next measurement, and after it their number grows back.
func (b *Budget) BackOffIfRefused(err error) bool {
	if err == nil || !refusal().MatchString(err.Error()) {
		return false
	}
	if b == nil || b.pool == nil {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.calm == waryFor {
		b.log.Warn("the database server has no connection to spare, so fewer handlers run until it has", "error", err)
	}
	b.calm = 0
	return true
}
