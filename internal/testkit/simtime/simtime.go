// Package simtime runs whole sites in simulated time. A goroutine that waits on a real socket stops the clock of
// [synctest], so the servers here are reached through memory. Of ours it imports only package dial.
package simtime

import (
	"context"
	"database/sql/driver"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	sqlite "github.com/glebarez/go-sqlite"

	"github.com/nacron/nacron/internal/base/dial"
)

// listeners has a *listener for the address of each server, until its test ends.
var listeners sync.Map

// Test runs f in parallel with other tests, and in simulated time, which begins at a fixed instant.
func Test(t *testing.T, f func(*testing.T)) {
	t.Parallel()
	TestAlone(t, f)
}

// TestAlone is [Test] with no other test beside it, for one that measures the process.
func TestAlone(t *testing.T, f func(*testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2027, 1, 5, 6, 30, 20, 123e6, time.UTC)))
		t.Cleanup(func() { time.Sleep(time.Hour) }) // the clock stops with the test, and some goroutines end by a timer
		f(t)
	})
}

// Eventually waits for up to a minute. It looks ever less often, since the looks are all that the wait costs.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(min(20*time.Millisecond+time.Since(began)/2, 500*time.Millisecond)) {
		if time.Since(began) > time.Minute {
			t.Fatalf("waited a minute until %s, in vain", what)
		}
	}
}

// Context is for the Run of a dispatcher or an executor that is to reach these servers.
func Context(ctx context.Context) context.Context { return dial.With(ctx, connect) }

// Prepare is for TestMain. It lets the clients of [http.DefaultTransport] reach these servers, and has a ledger in SQLite
// read Go's clock in place of the machine's.
func Prepare() {
	sqlite.MustRegisterScalarFunction("julianday", 1, func(*sqlite.FunctionContext, []driver.Value) (driver.Value, error) {
		return 2440587.5 + float64(time.Now().UnixMilli())/86_400_000, nil
	})
	http.DefaultTransport = &http.Transport{DialContext: connect, DisableKeepAlives: true} // a kept one would leave its bubble
}

// NewServer returns a started server, which is closed with the test.
func NewServer(t *testing.T, handler http.Handler) *httptest.Server {
	server := NewUnstartedServer(t, handler)
	server.Start()
	return server
}

// NewUnstartedServer holds a real port until the test ends, so that the address is nobody else's.
func NewUnstartedServer(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	port := server.Listener
	l := &listener{addr: port.Addr(), conns: make(chan net.Conn), closed: make(chan struct{})}
	listeners.Store(l.addr.String(), l)
	server.Listener, server.Config.BaseContext = l, func(net.Listener) context.Context { return Context(context.Background()) }
	t.Cleanup(func() {
		server.Close()
		listeners.Delete(l.addr.String())
		_ = port.Close()
	})
	return server
}

// connect goes over the machine's network to a server that is not of this package.
func connect(ctx context.Context, network, address string) (net.Conn, error) {
	l, ok := listeners.Load(strings.Replace(address, "localhost:", "127.0.0.1:", 1))
	if !ok {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	time.Sleep(time.Millisecond) // or requests that follow each other would all have the same instant
	return l.(*listener).dial(ctx)
}

// listener gives pipes. The connections of gRPC's bufconn would not do: a deadline that has been lifted may still
// strike there, and package http then cancels every later request on the connection.
type listener struct {
	addr   net.Addr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *listener) dial(ctx context.Context) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.conns <- conn{far, l.addr}:
		return near, nil
	case <-l.closed:
		return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: l.addr, Err: syscall.ECONNREFUSED}
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Addr() net.Addr { return l.addr }

func (l *listener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

// conn comes from this machine, as a console without tokens requires.
type conn struct {
	net.Conn
	addr net.Addr
}

func (c conn) RemoteAddr() net.Addr { return c.addr }
