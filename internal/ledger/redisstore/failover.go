package redisstore

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/nacron/nacron/internal/base/dbfault"
	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/ledger"
)

func (c *conn) noteError(err error) {
	if dbfault.IsReadOnly(err) {
		c.self.Health.NoteReadOnly()
	} else if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded) {
		c.self.Health.Stale.Store(true)
	}
}

// SpareRetry implements [ledger.Store]. It tries a write, unless one was refused a moment ago.
func (s *Store) SpareRetry(f *ledger.Failure) *ledger.Failure {
	return f.SpareRetryIfReadOnly(func() bool {
		if !s.Health.SwitchingOver() {
			ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
			defer cancel()
			s.noteError(s.probe(ctx))
		}
		return s.Health.SwitchingOver()
	})
}

// probe is a write that changes nothing. It keeps its connection for a moment, so that several each get their own.
func (s *Store) probe(ctx context.Context) error {
	return s.client.Do(ctx, "blpop", s.prefix+"probe", "0.1").Err()
}

// keepDropping uses all the client's idle connections at once when they are suspect, since it closes one that is
// refused a write or gets no answer. Otherwise each would have to fail in turn, which on a frozen server takes seconds.
func (s *Store) keepDropping(ctx context.Context) {
	for idle.For(ctx, time.Second/4) {
		if s.Health.Stale.Swap(false) {
			probing, cancel := context.WithTimeout(ctx, time.Second)
			for range s.client.PoolStats().IdleConns {
				go s.probe(probing) //nolint:errcheck // it is the client that acts on the error
			}
			<-probing.Done()
			cancel()
		}
	}
}
