package redisstore

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/nacron/nacron/internal/ledger"
)

// failover is what this process knows of the primary's moves.
type failover struct {
	// refused is when Redis last refused a write as a replica.
	refused atomic.Pointer[time.Time]
	// stale: the client may hold connections to a server that is a replica or silent.
	stale atomic.Bool
}

func (s *Store) noteError(err error) {
	if ledger.IsReadOnly(err) {
		s.failover.refused.Store(new(time.Now()))
		s.failover.stale.Store(true)
	} else if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded) {
		s.failover.stale.Store(true)
	}
}

// switchedOver tries a write, unless one was refused a moment ago.
func (s *Store) switchedOver() bool {
	refused := func() bool {
		at := s.failover.refused.Load()
		return at != nil && time.Since(*at) < ledger.SwitchoverLasts
	}
	if !refused() {
		ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
		defer cancel()
		s.noteError(s.probe(ctx))
	}
	return refused()
}

// probe is a write that changes nothing. It keeps its connection for a moment, so that several each get their own.
func (s *Store) probe(ctx context.Context) error {
	return s.client.Do(ctx, "blpop", s.prefix+"probe", "0.1").Err()
}

// keepDropping uses all the client's idle connections at once when they are suspect, since it closes one that is
// refused a write or gets no answer. Otherwise each would have to fail in turn, which on a frozen server takes seconds.
func (s *Store) keepDropping(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second / 4):
		}
		if s.failover.stale.Swap(false) {
			probing, cancel := context.WithTimeout(ctx, time.Second)
			for range s.client.PoolStats().IdleConns {
				go s.probe(probing) //nolint:errcheck // it is the client that acts on the error
			}
			<-probing.Done()
			cancel()
		}
	}
}
