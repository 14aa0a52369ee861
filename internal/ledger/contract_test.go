package ledger_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/pkg/protocol"
)

// trial is one clause of the contract on one ledger, for a task of its own. Its times are seconds from an hour ago.
type trial struct {
	*testing.T
	join   func() member
	a, b   member
	def    task.Task
	origin int64
}

// TestContract holds the model that the simulation runs on to the same rules as every database.
func TestContract(t *testing.T) {
	clauses := []struct {
		name string
		test func(*trial)
	}{
		{"once", commitsOnce}, {"retries", countsRetries}, {"takeover", takesOver}, {"crashes", limitsCrashes},
		{"overlap", appliesOverlap}, {"holder", holdsWhileRetrying}, {"shards", fixesShardTotal}, {"time", refusesOutOfTime},
		{"cancel", cancels}, {"freshness", takesFresherReport}, {"lapse", marksUnwatchedChange}, {"startAt", reachesBackOnce},
		{"skip", recordsStretch}, {"source", listsUntilSettled}, {"maxParallel", limitsParallelShards},
		{"overall", sumsShardsUp}, {"shardOverlap", overlapsWholeRuns}, {"shardCancel", cancelsShards}, {"pace", holdsNextInstant},
		{"request", storesRequestsOnce}, {"withdraw", withdrawsRequests}, {"children", keepsChildrenUntilDone},
		{"retry", carriesShards}, {"retryRefused", retriesOnlyFailures}, {"retryPassedOver", cancelsRetryItWouldSkip},
		{"retryTotal", keepsTotalOfStartedRun}, {"failed", marksFailedRuns}, {"trial", endsMarksByLaterRun}, {"slow", marksSlowRuns},
		{"rerun", waitsBehindRerun}, {"wentBack", refusesAPositionAheadOfIt}, {"version", takesNewerVersion}, {"list", changesListOnlyWhenTold},
		{"instants", readsEveryRunAtAnInstant}, {"limit", sharesPlacesOldestFirst}, {"limitLost", freesThePlaceOfALostAttempt},
	}
	for _, s := range subjects(t) {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			join := s.open(t)
			a, b := join(), join()
			for _, clause := range clauses {
				t.Run(clause.name, func(t *testing.T) {
					def := task.Default()
					def.ID, def.ExecutorMethod, def.RetryDelay = clause.name, "work", 0
					clause.test(&trial{t, join, a, b, def, time.Now().Add(-time.Hour).Unix() * 1000})
				})
			}
		})
	}
}

func (t *trial) at(second int) int64 { return t.origin + int64(second)*1000 }

func (t *trial) trigger(second int) protocol.Trigger { return protocol.NewTrigger(t.def, t.at(second)) }

func (t *trial) expect(got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func words(a protocol.Answer, code protocol.Code) string {
	return strings.Join(strings.Fields(fmt.Sprint(code, " ", a.Status, " ", a.Outcome, " ", a.Reason)), " ")
}

// start claims a run that must start, and returns a function that ends the attempt and tells the answer.
func (t *trial) start(m member, trigger protocol.Trigger) func(succeed bool) string {
	t.Helper()
	end, answer, code := m.claim(trigger)
	if end == nil {
		t.Fatalf("%s did not start: %s", trigger.BatchID, words(answer, code))
	}
	return func(succeed bool) string { return words(end(succeed), "") }
}

// refuse claims a run that must not start.
func (t *trial) refuse(m member, trigger protocol.Trigger, want string) {
	t.Helper()
	end, answer, code := m.claim(trigger)
	if end != nil {
		t.Fatalf("%s started; want %q", trigger.BatchID, want)
	}
	t.expect(words(answer, code), want)
}

func commitsOnce(t *trial) {
	end := t.start(t.a, t.trigger(1))
	t.refuse(t.b, t.trigger(1), "running")
	t.expect(end(true), "success succeeded")
	t.refuse(t.b, t.trigger(1), "duplicated succeeded")
}

func countsRetries(t *trial) {
	t.def.RetryCount = 2
	trigger := t.trigger(1)
	trigger.Elsewhere = true
	t.expect(t.start(t.a, trigger)(false), "failure error")
	t.refuse(t.a, trigger, "busy elsewhere")
	t.expect(t.start(t.b, trigger)(false), "failure error")
	t.expect(t.start(t.a, trigger)(false), "failure failed error")
	t.refuse(t.b, trigger, "duplicated failed error")

	t.def.RetryDelay = time.Hour
	t.expect(t.start(t.a, t.trigger(2))(false), "failure error")
	t.refuse(t.b, t.trigger(2), "busy backoff")
	t.def.RetryCount = 0
	t.refuse(t.b, t.trigger(2), "failure failed error")
}

func takesOver(t *trial) {
	frozen := t.join()
	wake := t.start(frozen, t.trigger(1))
	frozen.leave()
	t.expect(t.start(t.a, t.trigger(1))(true), "success succeeded")
	if answer := wake(true); strings.HasPrefix(answer, "success") {
		t.Errorf("the attempt that was taken over committed too: %s", answer)
	}
}

func limitsCrashes(t *trial) {
	for range 4 {
		doomed := t.join()
		t.start(doomed, t.trigger(1))
		doomed.leave()
	}
	t.refuse(t.a, t.trigger(1), "failure failed lost")
}

func appliesOverlap(t *trial) {
	first := t.start(t.a, t.trigger(2))
	t.refuse(t.b, t.trigger(3), "busy queued")
	t.def.Overlap = task.OverlapSkip
	t.refuse(t.b, t.trigger(1), "busy queued")
	t.refuse(t.b, t.trigger(3), "skipped skipped overlap")
	t.def.Overlap = task.OverlapReplace
	t.refuse(t.b, t.trigger(1), "busy queued")
	fourth := t.start(t.b, t.trigger(4))
	t.expect(first(true), "failure cancelled replaced")
	t.def.Overlap = task.OverlapAllow
	t.expect(t.start(t.a, t.trigger(5))(true), "success succeeded")
	t.expect(fourth(true), "success succeeded")
	t.refuse(t.a, t.trigger(3), "skipped skipped overlap")

	sixth, request := t.start(t.a, t.trigger(6)), t.trigger(1)
	request.Narrow("#past", 0, 1)
	request.Overlap = task.OverlapReplace
	t.start(t.b, request)(true)
	t.expect(sixth(true), "failure cancelled replaced")
}

func holdsWhileRetrying(t *trial) {
	t.def.RetryCount = 1
	t.expect(t.start(t.a, t.trigger(1))(false), "failure error")
	t.refuse(t.b, t.trigger(2), "busy queued") // a run holds its task while it waits for a retry
	t.expect(t.start(t.b, t.trigger(1))(true), "success succeeded")
	t.start(t.b, t.trigger(2))(true)
}

func refusesOutOfTime(t *trial) {
	t.refuse(t.a, t.trigger(2*3600), "busy early")
	t.refuse(t.a, t.trigger(-48*3600), "too_old")
}

func cancels(t *trial) {
	cancel := func(second int) string {
		return words(t.b.cancel(protocol.BatchID{TaskID: t.def.ID, TriggerTime: t.at(second)}))
	}
	end := t.start(t.a, t.trigger(1))
	t.expect(cancel(1), "success cancelled requested")
	t.expect(end(true), "failure cancelled requested")
	t.expect(t.start(t.a, t.trigger(2))(true), "success succeeded")
	t.expect(cancel(2), "duplicated succeeded")
	t.expect(cancel(3), "unknown_run")
	t.report("v1", t.period("A", 0, 0))
	t.expect(cancel(3), "success cancelled requested")
	t.refuse(t.a, t.trigger(3), "duplicated cancelled requested")
}
