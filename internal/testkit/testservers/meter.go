package testservers

import (
	"net"
	"sync/atomic"
	"testing"
	"time"
)

// Meter stands before a server, and counts what its clients cost it. It knows no protocol: a round trip is a reply that
// follows a request.
type Meter struct {
	Addr                    string
	RoundTrips, Connections atomic.Int64

	delay time.Duration
}

// NewMeter listens on loopback until the test ends. It adds the delay to each round trip, as distance would.
func NewMeter(t testing.TB, target string, delay time.Duration) *Meter {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	m := &Meter{Addr: listener.Addr().String(), delay: delay}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go m.relay(client, target)
		}
	}()
	return m
}

func (m *Meter) relay(client net.Conn, target string) {
	m.Connections.Add(1)
	time.Sleep(m.delay) // TCP's own handshake
	server, err := net.Dial("tcp", target)
	if err != nil {
		_ = client.Close()
		return
	}
	var asked atomic.Bool
	asked.Store(true) // MySQL speaks first
	go passOn(server, client, func() { asked.Store(true) })
	passOn(client, server, func() {
		if asked.Swap(false) {
			m.RoundTrips.Add(1)
			time.Sleep(m.delay)
		}
	})
}

// passOn copies until either side ends, and calls before with each piece in hand.
func passOn(to, from net.Conn, before func()) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		before()
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
