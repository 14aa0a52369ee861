package ledger_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestAHandlerWithoutATransactionHoldsItsTaskUntilItReturns(t *testing.T) {
	clauses := map[string]func(*trial){
		"queue": holdsAgainstNextRun, "retry": holdsAgainstRetry, "skip": skipsBehindHandler, "replace": holdsAgainstReplacement,
		"cancel": holdsAfterCancel, "lease": holdsUntilLeaseEnds, "maxParallel": countsAsWorkingShard, "heeding": holdsNothingIfHeeded,
	}
	for _, s := range subjects(t)[1:] { // the model calls no handler
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			join := s.open(t)
			a, b := join(), join()
			var all sync.WaitGroup // they mostly wait, each with a task of its own
			for name, clause := range clauses {
				all.Go(func() {
					t.Run(name, func(t *testing.T) {
						def := task.Default()
						def.ID, def.ExecutorMethod, def.RetryDelay = name, "work", 0
						clause(&trial{t, join, a, b, def, time.Now().Add(-time.Hour).Unix() * 1000})
					})
				})
			}
			all.Wait()
		})
	}
}

// call starts a handler without a transaction, and returns a function that waits for the attempt's answer.
func (t *trial) call(m member, trigger protocol.Trigger, work func(context.Context) error) func() string {
	t.Helper()
	id, _ := protocol.ParseBatchID(trigger.BatchID)
	attempt, answer, err := storeOf(m).Claim(context.Background(), trigger, id, true, time.Minute)
	if attempt == nil {
		t.Fatalf("%s did not start: %+v, %v", trigger.BatchID, answer, err)
	}
	called, answers := make(chan struct{}), make(chan protocol.Answer, 1)
	go func() {
		answers <- attempt.Perform(func(ctx context.Context) error { close(called); return work(ctx) })
	}()
	testproc.Receive(t, "the call", called)
	return func() string { return words(testproc.Receive(t, "the answer", answers), "") }
}

// deaf starts a handler that ignores its context until it is released.
func (t *trial) deaf(m member, trigger protocol.Trigger) (answer func() string, release func()) {
	t.Helper()
	released := make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return t.call(m, trigger, func(context.Context) error { <-released; return nil }), release
}

func soon(trigger protocol.Trigger) protocol.Trigger {
	trigger.TimeoutMs = 300
	return trigger
}

// runsWhenFree sends a run until it starts, and has it succeed.
func (t *trial) runsWhenFree(m member, trigger protocol.Trigger) {
	t.Helper()
	t.until("the task is free", func() bool {
		end, _, _ := m.claim(trigger)
		return end != nil && end(true).Outcome == protocol.Succeeded
	})
}

func holdsAgainstNextRun(t *trial) {
	answer, release := t.deaf(t.a, soon(t.trigger(1)))
	t.expect(answer(), "failure failed timeout")
	t.refuse(t.b, t.trigger(2), "busy queued")
	t.until("it is marked", func() bool { return t.marks(0) == "failed 1 at 1 stuck 1 at 1" })
	t.refuse(t.a, t.trigger(2), "busy queued")
	release()
	t.runsWhenFree(t.b, t.trigger(2))
	t.expect(t.marks(0), "failed 1 at 1 over stuck 1 at 1 over")
}

func holdsAgainstRetry(t *trial) {
	t.def.RetryCount, t.def.Overlap = 1, task.OverlapAllow
	answer, release := t.deaf(t.a, soon(t.trigger(1)))
	t.expect(answer(), "failure timeout")
	t.refuse(t.b, t.trigger(1), "busy queued")
	t.expect(t.start(t.b, t.trigger(2))(true), "success succeeded")
	release()
	t.runsWhenFree(t.b, t.trigger(1))
}

func skipsBehindHandler(t *trial) {
	t.def.Overlap = task.OverlapSkip
	answer, _ := t.deaf(t.a, soon(t.trigger(1)))
	t.expect(answer(), "failure failed timeout")
	t.refuse(t.b, t.trigger(2), "skipped skipped overlap")
}

func holdsAgainstReplacement(t *trial) {
	t.def.Overlap = task.OverlapReplace
	answer, release := t.deaf(t.a, t.trigger(1))
	t.refuse(t.b, t.trigger(2), "busy queued")
	t.expect(answer(), "failure cancelled replaced")
	t.refuse(t.b, t.trigger(2), "busy queued")
	release()
	t.runsWhenFree(t.b, t.trigger(2))
}

func holdsAfterCancel(t *trial) {
	_, release := t.deaf(t.a, t.trigger(1))
	t.expect(words(t.b.cancel(t.id(1, ""))), "success cancelled requested")
	t.refuse(t.b, t.trigger(2), "busy queued")
	release()
	t.runsWhenFree(t.b, t.trigger(2))
}

func holdsUntilLeaseEnds(t *trial) {
	t.def.RetryCount = 1
	leaving := t.join()
	answer, _ := t.deaf(leaving, soon(t.trigger(1)))
	t.expect(answer(), "failure timeout")
	t.until("it is marked", func() bool { return t.marks(0) == "stuck 1 at 1" })
	leaving.leave()
	t.until("the mark is over", func() bool { return t.marks(0) == "stuck 1 at 1 over" })
	t.runsWhenFree(t.b, t.trigger(1))
}

func countsAsWorkingShard(t *trial) {
	first, second := t.shard(1, 0, 2), t.shard(1, 1, 2)
	first.MaxParallel, second.MaxParallel = 1, 1
	answer, release := t.deaf(t.a, soon(first))
	t.expect(answer(), "failure failed timeout")
	t.refuse(t.b, second, "busy queued")
	release()
	t.runsWhenFree(t.b, second)
}

func holdsNothingIfHeeded(t *trial) {
	answer := t.call(t.a, soon(t.trigger(1)), func(ctx context.Context) error { <-ctx.Done(); return nil })
	t.expect(answer(), "failure failed timeout")
	t.runsWhenFree(t.b, t.trigger(2))
	if marks := t.marks(0); strings.Contains(marks, "stuck") {
		t.Errorf("the marks are %q", marks)
	}
}
