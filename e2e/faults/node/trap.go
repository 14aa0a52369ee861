package main

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/glebarez/sqlite"
	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	gormmysql "gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"
)

// A trap holds everything that passes a point for a moment, and tells the suite, which meanwhile sends its signal.
// The points are in the handlers, or found in what the database driver writes, so the product has no hook for them.
type trap struct {
	point  string
	holds  time.Duration
	sprung chan struct{}
	until  atomic.Pointer[time.Time]
}

var armed atomic.Pointer[trap]

// armTraps serves POST /trap/{point}, which answers once something is held there. The parameter "hold" says for how long.
func armTraps(mux *http.ServeMux) {
	mux.HandleFunc("POST /trap/{point}", func(_ http.ResponseWriter, r *http.Request) {
		t := &trap{point: r.PathValue("point"), holds: 400 * time.Millisecond, sprung: make(chan struct{})}
		if hold, err := time.ParseDuration(r.FormValue("hold")); err == nil {
			t.holds = hold
		}
		armed.Store(t)
		select {
		case <-t.sprung:
		case <-r.Context().Done():
			armed.CompareAndSwap(t, nil)
		}
	})
}

// openTrapped opens an SQLite file, a PostgreSQL URL, or a MySQL DSN whose network is "trapped". Statements are sent as text, so
// that the traps can read them.
func openTrapped(dsn string) (*gorm.DB, error) {
	dial := func(ctx context.Context, _, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		if err != nil {
			return nil, err
		}
		return &watchedConn{TCPConn: conn.(*net.TCPConn)}, nil
	}
	mysql.RegisterDialContext("trapped", func(ctx context.Context, addr string) (net.Conn, error) { return dial(ctx, "tcp", addr) })
	dialector := gormmysql.Open(dsn)
	if strings.HasPrefix(dsn, "file:") {
		dialector = sqlite.Open(dsn)
	} else if strings.HasPrefix(dsn, "postgres://") {
		config, err := pgx.ParseConfig(dsn)
		if err != nil {
			return nil, err
		}
		config.DialFunc, config.DefaultQueryExecMode = dial, pgx.QueryExecModeSimpleProtocol
		dialector = postgres.New(postgres.Config{Conn: stdlib.OpenDB(*config)})
	}
	db, err := gorm.Open(dialector, &gorm.Config{Logger: logger.Discard})
	if err != nil {
		return nil, err
	}
	pool, err := db.DB()
	if err == nil {
		pool.SetMaxIdleConns(40)
	}
	return db, err
}

// pass reports whether a trap at the point held the caller.
func pass(point string) bool {
	t := armed.Load()
	if t == nil || t.point != point {
		return false
	}
	if until := time.Now().Add(t.holds); t.until.CompareAndSwap(nil, &until) {
		close(t.sprung)
	}
	left := time.Until(*t.until.Load())
	time.Sleep(left)
	return left > 0
}

type watchedConn struct {
	*net.TCPConn
	// working: the transaction has written to the business table, and is not a step: those come too often, and
	// would spring every trap.
	working bool
}

func (c *watchedConn) Write(packet []byte) (int, error) {
	has := func(text string) bool { return bytes.Contains(packet, []byte(text)) }
	committing := c.working && (bytes.HasSuffix(packet, []byte("COMMIT")) || has("COMMIT AND CHAIN") || bytes.HasSuffix(packet, []byte("commit\x00")))
	switch {
	case has("INSERT INTO ") && has("nacron_attempt ("): // on PostgreSQL, a schema comes between
		pass("claim")
	case has("autocommit = 0") || has("pg_advisory_xact_lock_shared"):
		c.working = false
		pass("before")
	case has("INSERT INTO work"):
		c.working = !has("'steps'")
	case committing:
		pass("commit")
	}
	n, err := c.TCPConn.Write(packet)
	if committing {
		c.working = false
		if pass("committed"); pass("reply") {
			_ = c.Close() // the server has committed, and the driver never hears
		}
	}
	return n, err
}
