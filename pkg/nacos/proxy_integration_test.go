//go:build integration

package nacos_test

import (
	"fmt"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nacron/nacron/internal/testservers"
	"github.com/nacron/nacron/pkg/nacos"
)

// proxy stands in front of a Nacos's main and gRPC ports.
type proxy struct {
	config     nacos.Config // reaches Nacos through the proxy
	http, grpc *relay
}

func startProxy(t *testing.T, config nacos.Config) *proxy {
	host, port := splitAddr(t, config.Addr)
	front := testservers.FreeNacosPort(t)
	relayAt := func(offset int) *relay {
		return &relay{t: t, from: fmt.Sprintf("127.0.0.1:%d", front+offset), to: net.JoinHostPort(host, strconv.Itoa(port+offset))}
	}
	p := &proxy{config: config, http: relayAt(0), grpc: relayAt(1000)}
	p.config.Addr = p.http.from
	p.heal()
	t.Cleanup(p.cut)
	return p
}

// cut closes every connection and refuses new ones.
func (p *proxy) cut() {
	p.http.close()
	p.grpc.close()
}

// heal opens the ports in the order that a starting Nacos does.
func (p *proxy) heal() {
	p.grpc.open()
	p.http.open()
}

type relay struct {
	t        *testing.T
	from, to string
	received atomic.Int64 // bytes from Nacos
	// gate, while locked, holds all traffic back, as a network that drops packets does.
	gate sync.RWMutex

	mu       sync.Mutex
	listener net.Listener
	conns    []net.Conn
}

func (r *relay) open() {
	listener, err := net.Listen("tcp", r.from)
	if err != nil {
		r.t.Fatal(err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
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

func (r *relay) connect(listener net.Listener, front net.Conn) {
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
	go r.pipe(front, back, &r.received)
}

func (r *relay) pipe(to, from net.Conn, count *atomic.Int64) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buffer)
		r.gate.RLock()
		count.Add(int64(n))
		r.gate.RUnlock()
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}

func (r *relay) close() {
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
