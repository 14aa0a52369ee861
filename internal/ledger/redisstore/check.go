package redisstore

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/nacron/nacron/internal/wire"
)

var (
	infoScript     = script(`local info = redis.pcall('INFO', ask.section) return {{type(info) == 'string' and info or ''}}`)
	appendOnly     = regexp.MustCompile(`(?m)^aof_enabled:(\d)`)
	evictionPolicy = regexp.MustCompile(`(?m)^maxmemory_policy:(\S+)`)
	noMemoryLimit  = regexp.MustCompile(`(?m)^maxmemory:0\s`)
)

// Check looks at the eviction policy again, which can be changed under a running executor.
func (s *Store) Check(ctx context.Context) (wire.LedgerState, error) {
	reply, err := s.call(ctx, infoScript, s.keys(""), ask{"section": "memory"})
	if err != nil {
		return wire.LedgerUnavailable, err
	}
	info := reply[0][0]
	if policy := evictionPolicy.FindStringSubmatch(info); policy != nil && strings.HasPrefix(policy[1], "allkeys") && !noMemoryLimit.MatchString(info) {
		return wire.LedgerUnsafe, fmt.Errorf("this Redis has maxmemory-policy %s, so it may evict outcomes and their runs would repeat; "+
			"it needs noeviction or a volatile-* policy", policy[1])
	}
	return wire.LedgerSound, nil
}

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

func (s *Store) checkPersistence(ctx context.Context, mayForget bool) error {
	if mayForget {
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
