package testinput

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// giveUpAfter ends a peer that nobody has hung up on, so that its test fails and does not hang.
const giveUpAfter = time.Hour

// Peer is the far end of a connection in memory. It sends Start, and then Repeat without end.
type Peer struct {
	Start, Repeat string
	// Pause comes before each Repeat.
	Pause time.Duration
	// Deaf: it reads nothing.
	Deaf bool
}

// Limits is how long a [Peer] may be kept, in a bubble's time, and how much may be taken from it.
type Limits struct {
	Time  time.Duration
	Bytes int64
}

// BadServers returns HTTP servers that never finish an answer. header is any further lines of it.
func BadServers(header string) map[string]Peer {
	start, flood := "HTTP/1.1 200 OK\r\n"+header, strings.Repeat("a", 32<<10)
	return map[string]Peer{
		"deaf":           {Deaf: true},
		"silent":         {},
		"slow header":    {Start: start + "X: ", Repeat: "a", Pause: time.Second},
		"endless header": {Start: start + "X: ", Repeat: flood},
		"slow body":      {Start: start + "\r\n{\"a\": \"", Repeat: "a", Pause: time.Second},
		"endless body":   {Start: start + "\r\n{\"a\": \"", Repeat: flood},
	}
}

// BadClients returns HTTP clients that never finish the body of a request, or never read its answer. start is the
// request line, and any further lines of the header.
func BadClients(start string) map[string]Peer {
	start += "\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
	const chunked = "Transfer-Encoding: chunked\r\n\r\n"
	return map[string]Peer{
		"no body":      {Start: start + "Content-Length: 9\r\n\r\n"},
		"slow body":    {Start: start + chunked, Repeat: "1\r\n \r\n", Pause: time.Second},
		"endless body": {Start: start + chunked, Repeat: "8000\r\n" + strings.Repeat(" ", 0x8000) + "\r\n"},
		"deaf":         {Start: start + "Content-Length: 2\r\n\r\n{}", Deaf: true},
	}
}

// Dialer is the type of [http.Transport.DialContext].
type Dialer = func(ctx context.Context, network, address string) (net.Conn, error)

// Meet runs use in a bubble, with a way to reach the peer. It fails t unless the peer is dropped within the limits.
func (p Peer) Meet(t *testing.T, limits Limits, use func(*testing.T, Dialer)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		var sent atomic.Int64
		ours := &watchedConn{Conn: near, closed: make(chan struct{}, 1)}
		began, kept := time.Now(), make(chan time.Duration, 1)
		go func() {
			select {
			case <-ours.closed:
			case <-time.After(giveUpAfter):
			}
			kept <- time.Since(began)
			_ = far.Close()
		}()
		use(t, func(context.Context, string, string) (net.Conn, error) {
			go p.play(far, &sent, 2*limits.Bytes)
			return ours, nil
		})
		if d := <-kept; d > limits.Time || sent.Load() > limits.Bytes {
			t.Errorf("the peer was kept for %v and sent %d bytes; the limits are %v and %d", d, sent.Load(), limits.Time, limits.Bytes)
		}
		time.Sleep(p.Pause + time.Second) // for both ends to notice
	})
}

// Visit is Meet for a client of server.
func (p Peer) Visit(t *testing.T, limits Limits, server func() *http.Server) {
	t.Helper()
	p.Meet(t, limits, func(t *testing.T, dial Dialer) {
		conn, _ := dial(t.Context(), "", "")
		_ = server().Serve(&oneConn{conn}) // It returns once it has taken the connection, and goes on serving that.
	})
}

func (p Peer) play(conn net.Conn, sent *atomic.Int64, most int64) {
	if !p.Deaf {
		go io.Copy(io.Discard, conn) //nolint:errcheck // it ends with the connection
	}
	synctest.Wait() // A client sends its request first.
	for text := p.Start; text != "" && sent.Load() < most; text = p.Repeat {
		n, err := io.WriteString(conn, text)
		if sent.Add(int64(n)); err != nil {
			return
		}
		time.Sleep(p.Pause)
	}
}

type watchedConn struct {
	net.Conn
	closed chan struct{}
}

func (c *watchedConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }

func (c *watchedConn) Close() error {
	select {
	case c.closed <- struct{}{}:
	default:
	}
	return c.Conn.Close()
}

type oneConn struct{ conn net.Conn }

func (l *oneConn) Accept() (conn net.Conn, err error) {
	if conn, l.conn = l.conn, nil; conn == nil {
		err = net.ErrClosed
	}
	return conn, err
}

func (*oneConn) Close() error   { return nil }
func (*oneConn) Addr() net.Addr { return &net.TCPAddr{} }
