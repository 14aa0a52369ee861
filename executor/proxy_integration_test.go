//go:build integration

package executor_test

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-sql-driver/mysql"
	"gorm.io/gorm"
)

// fate is what the network does to a COMMIT. In each case the client sees its connection break.
type fate int

const (
	requestLost fate = iota
	replyLost
	// requestDelayed leaves the server's side open, and delivers the COMMIT when the trap is released.
	requestDelayed
)

// trap catches the COMMIT of the next transaction that sends a statement holding after.
type trap struct {
	after string
	fate  fate
	// releaseOn, if set, releases a delayed COMMIT when any connection next sends a statement holding it.
	releaseOn string

	sprung   atomic.Bool
	released *gate
	// done is closed when the server has dealt with the COMMIT, if it ever gets it.
	done chan struct{}
}

// proxy stands between an executor and its database server.
type proxy struct {
	db   *gorm.DB
	trap atomic.Pointer[trap]
	// down makes it break each connection that is used.
	down atomic.Bool
}

func (d *database) newProxy(t *testing.T) *proxy {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	cfg := must(mysql.ParseDSN(d.dsn))
	p, target := &proxy{}, cfg.Addr
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.relay(client, target)
		}
	}()
	cfg.Addr = listener.Addr().String()
	p.db = d.openWith(t, cfg.FormatDSN(), gorm.Config{})
	return p
}

func (p *proxy) set(t *testing.T, after string, f fate, releaseOn string) *trap {
	tr := &trap{after: after, fate: f, releaseOn: releaseOn, released: newGate(t), done: make(chan struct{})}
	p.trap.Store(tr)
	return tr
}

func (p *proxy) relay(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	var replies sync.WaitGroup
	replies.Go(func() {
		_, _ = io.Copy(client, struct{ io.Reader }{server})
		_ = client.Close()
	})
	var armed *trap
	for {
		packet, err := readPacket(client)
		if err != nil || p.down.Load() {
			return
		}
		if tr := p.trap.Load(); tr != nil {
			switch {
			case tr.sprung.Load():
				if tr.releaseOn != "" && bytes.Contains(packet, []byte(tr.releaseOn)) {
					tr.released.open()
				}
			case bytes.Contains(packet, []byte(tr.after)):
				armed = tr
			case armed == tr && bytes.HasSuffix(packet, []byte("COMMIT")) && !tr.sprung.Swap(true):
				defer close(tr.done)
				_ = client.Close()
				if tr.fate == requestDelayed {
					<-tr.released.opened
				}
				if tr.fate != requestLost {
					_, _ = server.Write(packet)
					replies.Wait() // the copy fails on the reply
				}
				return
			}
		}
		if _, err := server.Write(packet); err != nil {
			return
		}
	}
}

// readPacket reads one packet of the MySQL protocol: three bytes of length, a sequence number and the payload.
func readPacket(from io.Reader) ([]byte, error) {
	header := make([]byte, 4)
	if _, err := io.ReadFull(from, header); err != nil {
		return nil, err
	}
	payload := make([]byte, int(header[0])|int(header[1])<<8|int(header[2])<<16)
	_, err := io.ReadFull(from, payload)
	return append(header, payload...), err
}
