//go:build integration

package executor_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"net/url"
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
	db      *gorm.DB
	framing func(first bool) framing
	trap    atomic.Pointer[trap]
	// down makes it break each connection that is used.
	down atomic.Bool
}

func (d *database) newProxy(t *testing.T) *proxy {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	p, target, dsn := &proxy{framing: func(bool) framing { return mysqlPacket }}, "", ""
	if d.isPostgres() {
		// With no cache of statements, the text of each passes every time.
		address := must(url.Parse(d.with("sslmode=disable&default_query_exec_mode=exec")))
		target, address.Host = address.Host, listener.Addr().String()
		dsn, p.framing = address.String(), postgresMessage
	} else {
		cfg := must(mysql.ParseDSN(d.dsn))
		target, cfg.Addr = cfg.Addr, listener.Addr().String()
		dsn = cfg.FormatDSN()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.relay(client, target)
		}
	}()
	p.db = d.openWith(t, dsn, gorm.Config{})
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
	for first := true; ; first = false {
		packet, err := p.framing(first).read(client)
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
			case armed == tr && isCommit(packet) && !tr.sprung.Swap(true):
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

func isCommit(packet []byte) bool {
	packet = bytes.ToUpper(bytes.TrimSuffix(packet, []byte{0}))
	return bytes.HasSuffix(bytes.TrimSuffix(packet, []byte(" AND CHAIN")), []byte("COMMIT"))
}

// framing is the size of a packet's header, and how that gives the size of the rest.
type framing struct {
	header int
	rest   func(header []byte) uint32
}

// mysqlPacket starts with three bytes of length and a sequence number.
var mysqlPacket = framing{4, func(h []byte) uint32 { return binary.LittleEndian.Uint32(h) & 0xffffff }}

// postgresMessage starts with a type, unless it is the first, and a length that counts itself.
func postgresMessage(first bool) framing {
	f := framing{5, func(h []byte) uint32 { return binary.BigEndian.Uint32(h[len(h)-4:]) - 4 }}
	if first {
		f.header = 4
	}
	return f
}

func (f framing) read(from io.Reader) ([]byte, error) {
	header := make([]byte, f.header)
	if _, err := io.ReadFull(from, header); err != nil {
		return nil, err
	}
	payload := make([]byte, f.rest(header))
	_, err := io.ReadFull(from, payload)
	return append(header, payload...), err
}
