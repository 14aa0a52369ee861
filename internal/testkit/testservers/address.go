package testservers

import (
	"io"
	"net"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/go-sql-driver/mysql"
)

// Address is one that can be moved to another server, as a virtual IP or a DNS name is. Connections that are open
// stay with the server that they were made to.
type Address struct {
	Addr string

	// frozen is read-locked to pass a client's bytes on.
	frozen sync.RWMutex

	mu     sync.Mutex
	target string
	links  map[*link]bool
}

type link struct {
	client, server net.Conn
	target         string
	stranded       bool
}

// NewAddress listens on loopback until the test ends.
func NewAddress(t testing.TB, target string) *Address {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	a := &Address{Addr: listener.Addr().String(), target: target, links: map[*link]bool{}}
	t.Cleanup(func() {
		_ = listener.Close()
		a.each(func(l *link) { _ = l.client.Close() })
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go a.relay(client)
		}
	}()
	return a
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

type unlessFrozen struct {
	*Address
	server net.Conn
}

func (w unlessFrozen) Write(data []byte) (int, error) {
	w.frozen.RLock()
	defer w.frozen.RUnlock()
	return w.server.Write(data)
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

func (a *Address) relay(client net.Conn) {
	defer client.Close()
	a.mu.Lock()
	l := &link{client: client, target: a.target}
	var err error
	if l.server, err = net.Dial("tcp", l.target); err == nil {
		a.links[l] = true
	}
	a.mu.Unlock()
	if err != nil {
		return
	}
	defer l.server.Close()
	go func() {
		_, _ = io.Copy(client, l.server)
		a.mu.Lock()
		defer a.mu.Unlock()
		if !l.stranded {
			_ = client.Close()
		}
	}()
	_, _ = io.Copy(unlessFrozen{a, l.server}, client)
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
