package redisstore

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/ledger"
)

var (
	renewScript = script(lua("renew"))
	leaveScript = script(`redis.call('ZREM', leases, ask.executor) return {}`)
)

// lease is what this process knows of its own lease, by its own clock.
type lease struct {
	mu sync.Mutex
	// renewed is when the last renewal that succeeded was sent.
	renewed time.Time
	// term ends, by expiry, shortly before others may find that the lease has run out.
	term   context.Context
	end    context.CancelFunc
	expiry *time.Timer
	// stall is the last long gap between renewals, for which others get grace until graceUntil.
	stall      time.Duration
	graceUntil time.Time
}

func (s *Store) keepRenewing(ctx context.Context) {
	for tick := time.Tick(s.Lease / 16); ctx.Err() == nil; idle.Until(ctx, tick) {
		_, err := s.holdLease(ctx, s.Lease/4)
		if ctx.Err() != nil {
			return
		}
		if back := s.Health.NoteRenewal(ctx, "Redis", err); back {
			s.Health.Stale.Store(true) // for those made before the address moved
		}
	}
}

// holdLease returns the present term, after renewing the lease if it is older than maxAge.
func (s *Store) holdLease(ctx context.Context, maxAge time.Duration) (context.Context, error) {
	if term := s.lease.youngerThan(maxAge); term != nil {
		return term, nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.Lease/2)
	defer cancel()
	if err := take(ctx, s.renewing); err != nil {
		return nil, err
	}
	defer s.renewing.Release(1)
	if term := s.lease.youngerThan(maxAge); term != nil {
		return term, nil
	}
	if s.HasStopped() {
		return nil, ledger.ErrStopped
	}
	return s.renew(ctx)
}

func (l *lease) youngerThan(age time.Duration) context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.renewed) < age {
		return l.term
	}
	return nil
}

// renew also stops the handlers here whose attempts were cancelled or taken over, or that Redis has forgotten.
func (s *Store) renew(ctx context.Context) (context.Context, error) {
	own, sent := slices.Collect(s.Attempts), time.Now()
	reply, err := s.sendRenewal(ctx, s.Lease, own)
	if err != nil {
		return nil, err
	}
	if reply[0][0] == "missing" {
		s.Logger.Error("Redis has lost the ledger, so runs that had an outcome may run again", "keys", s.prefix+"*")
	}
	for i, state := range reply[1] {
		if state == "ousted" {
			own[i].Stop(ledger.ErrOusted)
		}
	}
	return s.lease.extend(sent, s.Lease), nil
}

func (s *Store) sendRenewal(ctx context.Context, length time.Duration, own []*ledger.Attempt) ([][]string, error) {
	keys, members := s.keys(""), []string{}
	for _, a := range own {
		keys, members = append(keys, s.keys(a.Trigger.TaskID)[attemptsKey]), append(members, attemptMember(a.Row))
	}
	return s.call(ctx, renewScript, keys, ask{"executor": s.ID, "lease": text(length.Milliseconds()), "format": format, "attempts": members})
}

func (l *lease) extend(sent time.Time, length time.Duration) context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	if gap := time.Since(l.renewed); gap > length/2 && l.term != nil {
		l.stall, l.graceUntil = gap, time.Now().Add(length/2)
	}
	if l.term == nil || !l.expiry.Stop() {
		l.term, l.end = context.WithCancel(context.Background())
	}
	l.renewed, l.expiry = sent, time.AfterFunc(time.Until(sent.Add(length-length/8)), l.end)
	return l.term
}

// grace is how much longer than their leases the others get. What kept this executor from renewing, or still does,
// may have kept them too, and they may have outcomes to record.
func (l *lease) grace(length time.Duration) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	var grace time.Duration
	if time.Now().Before(l.graceUntil) {
		grace = l.stall
	}
	if gap := time.Since(l.renewed); gap > length/2 && l.term != nil {
		grace = max(grace, gap)
	}
	return grace
}

// leave gives the lease up, so that whatever this process could not close is taken over at once.
func (s *Store) leave(ctx context.Context) {
	_ = take(ctx, s.renewing) // ctx does not end, and a renewal does
	defer s.renewing.Release(1)
	s.lease.mu.Lock()
	if s.lease.term != nil {
		s.lease.expiry.Stop()
		s.lease.end()
		s.lease.term = nil
	}
	s.lease.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if _, err := s.call(ctx, leaveScript, s.keys(""), ask{"executor": s.ID}); err != nil {
		s.Logger.Warn("could not give up the lease; it will run out", "error", err)
	}
}
