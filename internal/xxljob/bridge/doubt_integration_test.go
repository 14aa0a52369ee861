//go:build integration

package bridge

import (
	"bytes"
	"context"
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-sql-driver/mysql"
	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/protocol"
)

// cutConn breaks at the COMMIT of the first hand-over, which the server gets only if delivered is set.
type cutConn struct {
	net.Conn
	delivered, armed bool
	spent            *atomic.Bool
}

func (c *cutConn) Write(data []byte) (int, error) {
	c.armed = c.armed || bytes.Contains(data, []byte("INSERT INTO nacron_xxl_handover")) && !bytes.Contains(data, []byte("EXPLAIN"))
	if !c.armed || !bytes.HasSuffix(data, []byte("COMMIT")) || c.spent.Swap(true) {
		return c.Conn.Write(data)
	}
	if c.delivered {
		_, _ = c.Conn.Write(data)
		_, _ = c.Read(make([]byte, 1))
	}
	return len(data), errors.Join(errors.New("cut"), c.Close())
}

func TestAHandOverWhoseCommitIsInDoubtIsNotSentAndSpendsNoRetry(t *testing.T) {
	t.Parallel()
	for network, delivered := range map[string]bool{"committed": true, "dropped": false} {
		var spent atomic.Bool
		mysql.RegisterDialContext(network, func(ctx context.Context, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
			return &cutConn{Conn: conn, delivered: delivered, spent: &spent}, err
		})
		t.Run(network, func(t *testing.T) {
			s, m := newSite(t, func(t *testing.T) func() gorm.Dialector {
				server := testservers.MySQL(t)
				dsn := strings.Replace(server.Create(t), "@tcp(", "@"+network+"(", 1)
				return func() gorm.Dialector { return server.Dialector(dsn) }
			}), newMock(t)
			n, run := s.start(m), runOf("report", 0)
			answer := n.drive(run)
			m.end(n, m.await(1), 200, "")
			n.expect(run, answer(), protocol.Succeeded, protocol.ReasonInterrupted, "")
			if first := n.attempts(run)[0]; !strings.Contains(first.Error, "in doubt") || (first.Instance == m.url) != delivered || len(m.taken()) != 1 {
				t.Errorf("the first attempt is %+v, and %d jobs were sent", first, len(m.taken()))
			}
		})
	}
}
