//go:build integration

package redisledger_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"
	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestAHundredTriggersOnTwoExecutorsRunTheHandlerOnce(t *testing.T) {
	s, d := newSite(t), newDesk()
	close(d.release)
	nodes := []*node{s.join(d.work), s.join(d.work)}
	for round := range 10 {
		run := newRun(fmt.Sprint("task", round))
		var senders sync.WaitGroup
		for i := range 100 {
			senders.Go(func() { nodes[i%2].send(run) })
		}
		senders.Wait()
		want(t, nodes[0].follow(run).Outcome, protocol.Succeeded)
		want(t, int(d.calls.Load()), round+1)
	}
}

func TestAClaimThatAnotherOvertakesStartsNothing(t *testing.T) {
	s, d := newSite(t), newDesk()
	close(d.release)
	slow, fast, run := s.join(d.work), s.join(d.work), newRun("a")
	slow.trap.Store(&trap{`"commands"`, func(_ *redis.Cmd, send func() error) error {
		fast.send(run)
		return send()
	}})
	want(t, slow.send(run), "duplicated succeeded")
	want(t, d.calls.Load(), 1)
}

func TestACancelStopsTheHandlerOnAnyExecutor(t *testing.T) {
	s, d := newSite(t), newDesk()
	owner := s.join(d.work)
	for i, canceller := range []*node{owner, s.join(d.work)} {
		run := newRun(fmt.Sprint("task", i))
		d.start(owner, run)
		want(t, canceller.cancel(run), "success cancelled requested")
		wantText(t, testproc.Receive(t, "the handler to be stopped", d.stopped), "cancelled")
		want(t, owner.follow(run).Outcome, protocol.Cancelled)
	}
}

func TestFailuresAreClassifiedAndLogsKept(t *testing.T) {
	s := newSite(t)
	n := s.join(func(ctx context.Context, run executor.Run) error {
		run.Logger.Info("at work on " + run.TaskID)
		switch run.TaskID {
		case "panic":
			panic("out of range")
		case "timeout":
			<-ctx.Done()
		}
		return errors.New("bad bytes: \x00\xff")
	})
	for _, reason := range []string{"error", "panic", "timeout"} {
		run := newRun(reason)
		if reason == "timeout" {
			run.TimeoutMs = 50
		}
		want(t, n.send(run), "failure failed "+reason)
		want(t, n.send(run), "duplicated failed "+reason)
	}
	client := s.Client(t)
	logs := must(client.Keys(t.Context(), s.Prefix+"{prod}:log:panic@*:1").Result())
	want(t, len(logs), 1)
	wantText(t, client.Get(t.Context(), logs[0]).Val(), "at work on panic")
	want(t, client.TTL(t.Context(), logs[0]).Val() > 0, true)
}

func TestWhatNeedsSQLIsRefusedWithTheReason(t *testing.T) {
	n := newSite(t).join(func(ctx context.Context, run executor.Run) error { return run.Step(ctx, "a", nil) })
	wantText(t, n.follow(newRun("a")).Error, "not in a SQL database")
	n.Handle("pay", func(context.Context, executor.Run, *gorm.DB) error { return nil })
	run := newRun("b")
	run.ExecutorMethod = "pay"
	wantText(t, n.send(run), `unsupported: the handler "pay" takes a transaction`)
	want(t, len(n.sync(wire.TaskSync{TaskID: "b", Runs: []int64{run.TriggerTime}}).Runs), 0)
}

// The server is shared, so its real answer is edited in place of its settings.
func TestARedisThatEvictsIsRefused(t *testing.T) {
	s := newSite(t)
	for _, c := range []struct{ limit, policy, want string }{
		{"1000", "allkeys-lru", "error: executor: this Redis has maxmemory-policy allkeys-lru"},
		{"0", "allkeys-lfu", "if it is ever given a maxmemory"},
		{"1000", "", "does not tell its maxmemory-policy"},
		{"1000", "volatile-lru", "error: <nil>, log: ."},
		{"1000", "noeviction", "error: <nil>, log: ."},
	} {
		l := &link{}
		l.trap.Store(&trap{`"retention"`, func(cmd *redis.Cmd, send func() error) error {
			err := send()
			info := cmd.Val().([]any)[0].([]any)
			info[0] = regexp.MustCompile(`maxmemory:\d+`).ReplaceAllString(info[0].(string), "maxmemory:"+c.limit)
			info[0] = regexp.MustCompile(`maxmemory_policy:\S+`).ReplaceAllString(info[0].(string), "maxmemory_policy:"+c.policy)
			return err
		}})
		n, err := s.open(l)
		wantText(t, fmt.Sprintf("error: %v, log: %s.", err, n.log), c.want)
	}
}

func TestALedgerOfAnotherFormatIsRefused(t *testing.T) {
	s := newSite(t)
	must(s.Client(t).HSet(t.Context(), s.Prefix+"{prod}:env", "format", "2").Result())
	_, err := s.open(&link{})
	wantText(t, err, `format "2"`)
}
