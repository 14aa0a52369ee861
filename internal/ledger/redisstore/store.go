// Package redisstore keeps the rules of package rules in Redis. It loads what an Op reads, applies the Op, and writes
// the changes back with a script that refuses them if the task was written to meanwhile. All times are Redis's.
//
// It is the only package of the product that talks to Redis, and only executor/redisledger imports it.
package redisstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/nacron/nacron/internal/ledger"
)

const (
	// format names the layout of the keys and records.
	format = "1"
	// defaultLease is as long as in SQL, and renewed four times a lease too.
	defaultLease = 8 * time.Second
)

// Store is one executor's view of an environment's keys. It implements [ledger.Store].
type Store struct {
	ledger.Config
	ledger.Faults
	client redis.UniversalClient
	// prefix ends in the environment as a hash tag. With all keys in one slot of a cluster, one script can read a task
	// together with the leases and the horizon, and a failover takes all of them back to the same moment.
	prefix    string
	mayForget bool
	// id is new at each start, so that a restarted process does not inherit its predecessor's attempts.
	id string

	lease    lease
	failover failover
	stopped  chan struct{}
	// turns queue this process's writes to a task, which would only undo each other's work.
	turns [64]turn
	// attempts holds each *attempt under way here.
	attempts sync.Map
	atWork   ledger.AtWork
}

// Open checks that Redis can keep a ledger. Its keys start with prefix, which holds no braces. mayForget
// accepts one without an append-only file.
func Open(ctx context.Context, client redis.UniversalClient, prefix string, mayForget bool, cfg ledger.Config) (*Store, error) {
	cfg.Lease = cmp.Or(cfg.Lease, defaultLease)
	s := &Store{Config: cfg, client: client, mayForget: mayForget, prefix: prefix + "{" + cfg.Env + "}:", id: rand.Text(), stopped: make(chan struct{})}
	s.lease.renewing = make(turn, 1)
	for i := range s.turns {
		s.turns[i] = make(turn, 1)
	}
	if err := s.checkEviction(ctx); err != nil {
		return nil, err
	}
	if err := s.checkPersistence(ctx); err != nil {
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

var (
	infoScript     = script(`local info = redis.pcall('INFO', ask.section) return {{type(info) == 'string' and info or ''}}`)
	appendOnly     = regexp.MustCompile(`(?m)^aof_enabled:(\d)`)
	evictionPolicy = regexp.MustCompile(`(?m)^maxmemory_policy:(\S+)`)
	noMemoryLimit  = regexp.MustCompile(`(?m)^maxmemory:0\s`)
)

// checkEviction asks in a script, so that in a cluster the answer is that of the node with the keys. The volatile
// policies are safe: they evict only keys that expire, and no record does.
func (s *Store) checkEviction(ctx context.Context) error {
	reply, err := s.call(ctx, infoScript, s.keys(""), ask{"section": "memory"})
	if err != nil {
		return fmt.Errorf("the ledger's Redis does not answer a script: %w", err)
	}
	info := reply[0][0]
	switch policy := evictionPolicy.FindStringSubmatch(info); {
	case policy == nil:
		s.Logger.Warn("Redis does not tell its maxmemory-policy; make sure that it is not allkeys-*, which would evict the ledger")
	case !strings.HasPrefix(policy[1], "allkeys"):
	case noMemoryLimit.MatchString(info):
		s.Logger.Warn("Redis will evict the ledger if it is ever given a maxmemory; set maxmemory-policy to noeviction or volatile-*", "policy", policy[1])
	default:
		return fmt.Errorf("this Redis has maxmemory-policy %s, so it may evict outcomes and their runs would repeat: "+
			"set it to noeviction or a volatile-* policy, or use another Redis", policy[1])
	}
	return nil
}

func (s *Store) checkPersistence(ctx context.Context) error {
	if s.mayForget {
		return nil
	}
	reply, err := s.call(ctx, infoScript, s.keys(""), ask{"section": "persistence"})
	if err != nil {
		return fmt.Errorf("the ledger's Redis does not answer a script: %w", err)
	}
	switch enabled := appendOnly.FindStringSubmatch(reply[0][0]); {
	case enabled == nil:
		s.Logger.Warn("Redis does not tell whether it keeps an append-only file; without one, a restart makes runs repeat")
	case enabled[1] == "0":
		return errors.New("this Redis keeps no append-only file, so a restart would forget outcomes and their runs would repeat: " +
			"set appendonly yes, or accept that with redisledger.WithoutAppendOnly")
	}
	return nil
}

// Run renews the lease and prunes until ctx ends, and then gives the lease up.
func (s *Store) Run(ctx context.Context) {
	var upkeep sync.WaitGroup
	upkeep.Go(func() { s.keepPruning(ctx) })
	upkeep.Go(func() { s.keepDropping(ctx) })
	s.keepRenewing(ctx)
	close(s.stopped)
	s.leave(context.WithoutCancel(ctx))
	upkeep.Wait()
}

// turn is a lock whose wait ends with a context.
type turn chan struct{}

func (t turn) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("redis: waiting behind an earlier call: %w", ctx.Err())
	}
}

func (t turn) release() { <-t }
