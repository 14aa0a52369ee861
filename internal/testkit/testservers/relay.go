package testservers

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// Relay passes TCP connections on, until a test cuts or holds them.
type Relay struct {
	// Received counts the bytes that came from the server.
	Received atomic.Int64
	// Gate, while locked, holds all traffic back, as a network that drops packets does.
	Gate sync.RWMutex

	t        testing.TB
	from, to string

	mu       sync.Mutex
	listener net.Listener
	conns    []net.Conn
}

// StartRelay listens on from until the test ends. For Heal to work, that port must be one that the kernel does not hand out.
func StartRelay(t testing.TB, from, to string) *Relay {
	t.Helper()
	r := &Relay{t: t, from: from, to: to}
	r.Heal()
	t.Cleanup(r.Cut)
	return r
}

// Addr returns the address that the relay listens on.
func (r *Relay) Addr() string { return r.from }

// Heal takes connections again, if the relay was cut.
func (r *Relay) Heal() {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.listener != nil {
		return
	}
	listener, err := net.Listen("tcp", r.from)
	if err != nil {
		r.t.Fatal(err)
	}
	r.listener = listener
	go func() {
		for {
			front, err := listener.Accept()
			if err != nil {
				return
			}
			r.connect(listener, front)
		}
	}()
}

func (r *Relay) connect(listener net.Listener, front net.Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.listener != listener {
		_ = front.Close()
		return
	}
	back, err := net.Dial("tcp", r.to)
	if err != nil {
		_ = front.Close()
		return
	}
	r.conns = append(r.conns, front, back)
	go r.pipe(back, front, new(atomic.Int64))
	go r.pipe(front, back, &r.Received)
}

func (r *Relay) pipe(to, from net.Conn, count *atomic.Int64) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buffer)
		r.Gate.RLock()
		count.Add(int64(n))
		r.Gate.RUnlock()
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}

// Cut closes every connection and refuses new ones.
func (r *Relay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.listener != nil {
		_ = r.listener.Close()
	}
	for _, conn := range r.conns {
		_ = conn.Close()
	}
	r.listener, r.conns = nil, nil
}
