package executor_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/internal/wire/intake"
	"github.com/nacron/nacron/pkg/protocol"
)

// stalling is a body of the greatest size whose last byte comes only when the gate opens.
type stalling struct {
	gate *gate
	left int
	read *atomic.Int64
}

func (s *stalling) Read(p []byte) (int, error) {
	if s.left == 1 {
		<-s.gate.opened
		return 0, io.ErrUnexpectedEOF
	}
	n := min(len(p), s.left-1)
	s.left -= n
	s.read.Add(int64(n))
	return n, nil
}

func TestCallersWithoutTheSecretShareOneBudgetAndHoldNobodyUp(t *testing.T) {
	s, g := onSQLite(t).start(t), newGate(t)
	var read atomic.Int64
	var strangers sync.WaitGroup
	for n := range 50 {
		r := httptest.NewRequest(http.MethodPost, wire.SyncPath, &stalling{g, protocol.MaxRequestBytes, &read})
		if n%2 == 0 {
			r.ContentLength = protocol.MaxRequestBytes
		}
		r.Header.Set(protocol.SignatureHeader, protocol.Sign("a guess", time.Now(), r.Method, wire.SyncPath, nil))
		intake.Preface(r, "a guess", time.Now())
		strangers.Go(func() {
			answer := httptest.NewRecorder()
			if s.ServeHTTP(answer, r); answer.Code == http.StatusOK {
				t.Error("a stranger was served")
			}
		})
	}
	eventually(t, "the budget to be used up", func() bool { return read.Load() >= 2*protocol.MaxRequestBytes })

	large := func() *http.Request {
		return signed(secret, http.MethodPost, s.url+wire.SyncPath, append([]byte("{}"), bytes.Repeat([]byte(" "), protocol.MaxRequestBytes-2)...))
	}
	prefaced := large()
	intake.Preface(prefaced, secret, time.Now())
	answerTo[wire.SyncAnswer](t, prefaced)
	wantAnswer(t, s.send(t, newRun("pay")), "success succeeded")
	if got := read.Load(); got > 3*protocol.MaxRequestBytes {
		t.Errorf("%d bytes were taken from strangers at once", got)
	}

	g.open()
	strangers.Wait()
	answerTo[wire.SyncAnswer](t, large())
}
