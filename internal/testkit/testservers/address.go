package testservers

import (
	"io"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-sql-driver/mysql"
)

// Address passes TCP connections on, until a test cuts or holds them. It can be moved to another server, as a virtual IP
// or a DNS name is. Connections that are open stay with the server that they were made to.
type Address struct {
	Addr string
	// Received counts the bytes that came from the server.
	Received atomic.Int64
	// Gate, while locked, holds all traffic back, as a network that drops packets does.
	Gate sync.RWMutex

	t testing.TB
	// frozen is read-locked to pass a client's bytes on.
	frozen   sync.RWMutex
	mu       sync.Mutex
	listener net.Listener
	target   string
	links    map[*link]bool
}

type link struct {
	client, server net.Conn
	target         string
	stranded       bool
}

// NewAddress listens on loopback until the test ends.
func NewAddress(t testing.TB, target string) *Address {
	t.Helper()
	return NewAddressAt(t, "127.0.0.1:0", target)
}

// NewAddressAt listens on addr until the test ends. For Heal to work, that port must be one that the kernel does not hand out.
func NewAddressAt(t testing.TB, addr, target string) *Address {
	t.Helper()
	a := &Address{Addr: addr, t: t, target: target, links: map[*link]bool{}}
	a.Heal()
	a.Addr = a.listener.Addr().String()
	t.Cleanup(a.Cut)
	return a
}

// Cut closes every connection and refuses new ones.
func (a *Address) Cut() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.listener != nil {
		_ = a.listener.Close()
	}
	a.listener = nil
	for l := range a.links {
		_, _ = l.client.Close(), l.server.Close()
	}
}

// Heal takes connections again, if the address was cut.
func (a *Address) Heal() {
	a.t.Helper()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.listener != nil {
		return
	}
	listener, err := net.Listen("tcp", a.Addr)
	must(a.t, err)
	a.listener = listener
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go a.relay(listener, client)
		}
	}()
}

// Move sends new connections to target.
func (a *Address) Move(target string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.target = target
}

// Strand is a failover without a second server: the open connections never get an answer again, and the server that
// new ones reach knows nothing of them.
func (a *Address) Strand() {
	a.each(func(l *link) {
		l.stranded = true
		_ = l.server.Close()
	})
}

// Freeze holds back what clients send, on new connections too, until thaw is called.
func (a *Address) Freeze() (thaw func()) {
	a.frozen.Lock()
	return sync.OnceFunc(a.frozen.Unlock)
}

// pipe copies until either end fails. It calls pass with the size of each read, which is 0 at the end.
func pipe(to, from net.Conn, pass func(n int)) {
	buffer := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buffer)
		pass(n)
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}

func passThrough(gate *sync.RWMutex) {
	gate.RLock()
	defer gate.RUnlock()
}

// Stale counts the connections that clients still have to another server than the present one, or that are stranded.
func (a *Address) Stale() (n int) {
	a.each(func(l *link) {
		if l.stranded || l.target != a.target {
			n++
		}
	})
	return n
}

func (a *Address) each(visit func(*link)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for l := range a.links {
		visit(l)
	}
}

func (a *Address) relay(listener net.Listener, client net.Conn) {
	defer client.Close()
	a.mu.Lock()
	l := &link{client: client, target: a.target}
	err := net.ErrClosed // if it was cut meanwhile
	if a.listener == listener {
		l.server, err = net.Dial("tcp", l.target)
	}
	if err == nil {
		a.links[l] = true
	}
	a.mu.Unlock()
	if err != nil {
		return
	}
	defer l.server.Close()
	go func() {
		pipe(client, l.server, func(n int) {
			passThrough(&a.Gate)
			a.Received.Add(int64(n))
		})
		a.mu.Lock()
		defer a.mu.Unlock()
		if !l.stranded {
			_ = client.Close()
		}
	}()
	pipe(l.server, client, func(n int) {
		if passThrough(&a.Gate); n > 0 {
			passThrough(&a.frozen)
		}
	})
	_, _ = io.Copy(io.Discard, client)
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.links, l)
}

// AddrOf returns the host and port in one of this package's DSNs.
func AddrOf(dsn string) string {
	if address, err := url.Parse(dsn); err == nil && address.Host != "" {
		return address.Host
	}
	if cfg, err := mysql.ParseDSN(dsn); err == nil {
		return cfg.Addr
	}
	return ""
}

// Via returns the DSN with another host and port.
func Via(dsn, addr string) string { return strings.Replace(dsn, AddrOf(dsn), addr, 1) }
