package redisstore

import (
	"context"
	"fmt"
	"strings"

	"github.com/nacron/nacron/internal/wire"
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
