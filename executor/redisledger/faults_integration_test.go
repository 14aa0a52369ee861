//go:build integration

package redisledger_test

import (
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestAnExecutorThatIsCutOffStopsItsHandlerAndIsTakenOver(t *testing.T) {
	s, d := newSite(t), newDesk()
	s.lease = shortLease
	dead, heir, run := s.join(d.work), s.join(succeed), newRun("a")
	d.start(dead, run)
	dead.down.Store(true)
	answer := heir.follow(run)
	want(t, words(answer, nil), "success succeeded")
	want(t, answer.Attempt > 1, true)
	wantText(t, testproc.Receive(t, "the handler to be stopped", d.stopped), "could not renew its lease")

	dead.down.Store(false)
	want(t, words(dead.follow(run), nil), "duplicated succeeded")
}

func TestWorkThatEndsInAnOutageIsRecordedAfterIt(t *testing.T) {
	s, d := newSite(t), newDesk()
	owner, other, run := s.join(d.work), s.join(d.work), newRun("a")
	d.start(owner, run)
	owner.down.Store(true)
	other.down.Store(true)
	close(d.release)
	want(t, other.send(newRun("b")), "busy database")
	_, err := wire.OpenLocal(other.Local()).Sync(t.Context(), wire.Sync{})
	wantText(t, err, "unavailable")

	observer := s.Client(t)
	testproc.Eventually(t, "every lease to run out", func() bool {
		now := observer.Time(t.Context()).Val().UnixMilli()
		return observer.ZRevRangeWithScores(t.Context(), s.Prefix+"{prod}:leases", 0, 0).Val()[0].Score < float64(now)
	})
	other.down.Store(false)
	want(t, other.send(run), "running") // the owner gets grace
	owner.down.Store(false)
	want(t, other.follow(run).Outcome, protocol.Succeeded)
	want(t, d.calls.Load(), 1)
	testproc.Eventually(t, "the end of the outage to be logged", func() bool { return strings.Contains(owner.log.String(), "Redis is back") })
	wantText(t, owner.log, "Redis is away")
}

func TestALostReplyLeavesNoAttemptLookingAlive(t *testing.T) {
	s := newSite(t)
	n, other := s.join(succeed), s.join(succeed)
	const claim, finish = `"commands"`, `succeeded`
	replyLost := func(_ *redis.Cmd, send func() error) error {
		_ = send()
		return errCut
	}
	wantEnd := func(run protocol.Trigger, attempt int) {
		t.Helper()
		answer := other.follow(run)
		want(t, answer.Outcome, protocol.Succeeded)
		want(t, answer.Attempt, attempt)
	}

	run := newRun("claim")
	n.trap.Store(&trap{claim, replyLost})
	want(t, n.send(run), "busy database")
	wantEnd(run, 2)

	run = newRun("finish")
	n.trap.Store(&trap{finish, replyLost})
	want(t, n.send(run), "success succeeded")
	want(t, n.trap.Load(), nil)
	wantEnd(run, 1)

	// The claim reaches Redis after its executor has given it up.
	run = newRun("late")
	late := make(chan []any, 1)
	n.trap.Store(&trap{claim, func(cmd *redis.Cmd, _ func() error) error {
		late <- cmd.Args()
		return errCut
	}})
	want(t, n.send(run), "busy database")
	must(s.Client(t).Do(t.Context(), <-late...).Result())
	wantEnd(run, 1)

	// The client sends the claim again by itself, with and without another executor's write in between.
	for _, id := range []string{"resent", "overtaken"} {
		run = newRun(id)
		n.trap.Store(&trap{claim, func(_ *redis.Cmd, send func() error) error {
			_ = send()
			if id == "overtaken" {
				other.sync(wire.TaskSync{TaskID: id, Requests: []wire.Request{{Part: "#a"}}})
			}
			return send()
		}})
		want(t, n.send(run), "success succeeded")
		wantEnd(run, 1)
	}
}

func TestAFlushStopsHandlersAndLetsRunsRepeat(t *testing.T) {
	s, d := newSite(t), newDesk()
	n, run := s.join(d.work), newRun("a")
	d.start(n, run)
	deleteKeys(s.Client(t), s.Prefix)
	wantText(t, testproc.Receive(t, "the handler to be stopped", d.stopped), "cancelled")
	wantText(t, n.log, "Redis has lost the ledger")
	close(d.release)
	want(t, n.follow(run).Outcome, protocol.Succeeded)
	want(t, d.calls.Load(), 2)

	old := newRun("b")
	old.TriggerTime -= 8 * 24 * 3_600_000
	old.Narrow("", 0, 1)
	wantText(t, n.send(old), "too_old")
}
