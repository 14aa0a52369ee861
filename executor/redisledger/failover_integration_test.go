//go:build integration

package redisledger_test

import (
	"context"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/executor/redisledger"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/protocol"
)

func connect(t *testing.T, addr string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: addr, PoolSize: 60})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// busyNode has as many idle connections as a busy service keeps.
func busyNode(t *testing.T, client *redis.Client, work func(context.Context, executor.Run) error) *node {
	var users sync.WaitGroup
	for range 40 {
		users.Go(func() { client.Do(t.Context(), "BLPOP", "nothing", "0.2") })
	}
	users.Wait()
	n := &node{t: t, Executor: must(executor.New(executor.Config{Env: "prod", AllowUnsigned: true, Ledger: redisledger.New(client)}))}
	n.HandleWithoutTx("work", work)
	t.Cleanup(runInBackground(n.Executor))
	return n
}

func TestARedisWithoutAnAppendOnlyFileIsRefused(t *testing.T) {
	t.Parallel()
	addr, _ := testservers.StartRedis(t)
	cfg := executor.Config{Env: "prod", AllowUnsigned: true, Ledger: redisledger.New(connect(t, addr))}
	if _, err := executor.New(cfg); err == nil || !strings.Contains(err.Error(), "no append-only file") {
		t.Errorf("got %v, want a refusal", err)
	}
	cfg.Ledger = redisledger.WithoutAppendOnly(cfg.Ledger)
	must(executor.New(cfg))
}

func TestASwitchoverSpendsNoRetry(t *testing.T) {
	t.Parallel()
	oldAddr, _ := testservers.StartRedis(t, "--appendonly", "yes", "--repl-diskless-sync-delay", "0")
	host, port, _ := net.SplitHostPort(oldAddr)
	newAddr, _ := testservers.StartRedis(t, "--appendonly", "yes", "--repl-diskless-sync-delay", "0", "--replicaof", host, port)
	address, old, successor := testservers.NewAddress(t, oldAddr), connect(t, oldAddr), connect(t, newAddr)
	client, d := connect(t, address.Addr), newDesk()
	n := busyNode(t, client, func(ctx context.Context, run executor.Run) error {
		must(0, d.work(ctx, run))
		return client.Incr(ctx, run.BatchID).Err()
	})
	caught, fresh := newRun("caught"), newRun("fresh")
	d.start(n, caught)

	testproc.Eventually(t, "the switchover", func() bool {
		return old.Do(t.Context(), "FAILOVER").Err() != nil && strings.Contains(successor.Info(t.Context(), "replication").Val(), "role:master")
	})
	close(d.release)
	go n.send(fresh)
	time.Sleep(2 * time.Second) // the client's own retries end
	address.Move(newAddr)

	for run, attempt := range map[*protocol.Trigger]int{&caught: 2, &fresh: 1} {
		answer := n.follow(*run)
		want(t, answer.Outcome, protocol.Succeeded)
		want(t, answer.Attempt, attempt)
		want(t, successor.Get(t.Context(), run.BatchID).Val(), "1")
	}
	testproc.Eventually(t, "the connections to the old primary to be dropped", func() bool { return address.Stale() == 0 })
}

func TestConnectionsThatGoSilentAreLeftBehind(t *testing.T) {
	t.Parallel()
	addr, _ := testservers.StartRedis(t, "--appendonly", "yes")
	address := testservers.NewAddress(t, addr)
	n := busyNode(t, connect(t, address.Addr), succeed)
	want(t, n.send(newRun("before")), "success succeeded")
	address.Strand()
	failed := time.Now()
	want(t, n.follow(newRun("after")).Outcome, protocol.Succeeded)
	t.Log("the run had succeeded after", time.Since(failed).Round(100*time.Millisecond))
	testproc.Eventually(t, "the silent connections to be dropped", func() bool { return address.Stale() == 0 })
}
