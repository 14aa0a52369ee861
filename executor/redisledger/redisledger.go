// Package redisledger keeps an executor's ledger in Redis, for a service that has no SQL database. It is a package of
// its own so that other services do not link go-redis.
//
// Runs are claimed, retried, taken over and recorded by the same rules as in SQL. But Redis cannot share a transaction
// with the handler's work, so a handler may run more than once for a run, and it gets no transaction and no steps.
// docs/reference/redis.md has the whole promise.
package redisledger

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/redisstore"
)

const maxPrefixBytes = 200

// New returns the value for executor.Config.Ledger. Its keys start with "nacron:" and the environment. The client may
// be for one server, Sentinel or a cluster; keep it open until the executor's Run has returned.
func New(client redis.UniversalClient) executor.Ledger { return NewWithPrefix(client, "nacron:") }

// NewWithPrefix is [New] with another start for the keys, of up to 200 bytes. Executors share a ledger if they have
// the same Redis, prefix and environment.
func NewWithPrefix(client redis.UniversalClient, prefix string) executor.Ledger {
	return opener{client: client, prefix: prefix}
}

// WithoutAppendOnly lets a ledger of this package be in a Redis that keeps no append-only file, as some managed ones
// cannot. When that Redis restarts, runs that had succeeded may run again.
func WithoutAppendOnly(l executor.Ledger) executor.Ledger {
	if o, ours := l.(opener); ours {
		o.mayForget = true
		return o
	}
	return l
}

type opener struct {
	client    redis.UniversalClient
	prefix    string
	mayForget bool
}

func (o opener) Open(ctx context.Context, cfg ledger.Config) (ledger.Store, error) {
	switch {
	case o.client == nil:
		return nil, errors.New("redisledger: the Redis client is nil")
	case len(o.prefix) > maxPrefixBytes || strings.ContainsAny(o.prefix, "{}"):
		return nil, fmt.Errorf("redisledger: the prefix %.80q must have at most %d bytes and no braces, since the environment is the hash tag",
			o.prefix, maxPrefixBytes)
	}
	store, err := redisstore.Open(ctx, o.client, o.prefix, o.mayForget, cfg)
	if err != nil {
		return nil, err
	}
	return store, nil
}
