// Package redisstore keeps a ledger in Redis. It loads what an Op reads, applies the Op, and writes
// the changes back with a script that refuses them if the task was written to meanwhile. All times are Redis's.
//
// It is the only package of the product that talks to Redis, and only executor/redisledger imports it.
package redisstore

import (
	"context"
	"fmt"
	"sync"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/semaphore"

	"github.com/nacron/nacron/internal/ledger"
)

// format names the layout of the keys and records.
const format = "1"

// Store is one executor's view of an environment's keys. It implements [ledger.Store].
type Store struct {
	*ledger.Process
	*conn
	renewing *semaphore.Weighted
	// turns queue this process's writes to a task, which would only undo each other's work.
	turns [64]*semaphore.Weighted
}

// Open checks that Redis can keep a ledger. Its keys start with prefix, which holds no braces. mayForget
// accepts one without an append-only file.
func Open(ctx context.Context, client redis.UniversalClient, prefix string, mayForget bool, cfg ledger.Config) (*Store, error) {
	self := ledger.NewProcess(cfg)
	s := &Store{Process: self, conn: &conn{client: client, prefix: prefix + "{" + cfg.Env + "}:", self: self}, renewing: semaphore.NewWeighted(1)}
	for i := range s.turns {
		s.turns[i] = semaphore.NewWeighted(1)
	}
	if err := s.checkEviction(ctx); err != nil {
		return nil, err
	}
	if err := s.checkPersistence(ctx, mayForget); err != nil {
		return nil, err
	}
	reply, err := s.sendRenewal(ctx, 0, nil)
	if err != nil {
		return nil, fmt.Errorf("the ledger needs Redis 5 or later, and an account that may run scripts and write the keys %s*: %w", s.prefix, err)
	}
	if found := reply[0][1]; found != format {
		return nil, fmt.Errorf("the keys %s* hold a ledger of format %.20q, and this release knows format %s: upgrade it", s.prefix, found, format)
	}
	return s, nil
}

// KeepLease implements [ledger.Store].
func (s *Store) KeepLease(ctx context.Context) {
	var upkeep sync.WaitGroup
	upkeep.Go(func() { s.keepDropping(ctx) })
	s.keepRenewing(ctx)
	close(s.Stopped)
	s.leave(context.WithoutCancel(ctx))
	upkeep.Wait()
}

func take(ctx context.Context, turn *semaphore.Weighted) error {
	if err := turn.Acquire(ctx, 1); err != nil {
		return fmt.Errorf("redis: waiting behind an earlier call: %w", err)
	}
	return nil
}
