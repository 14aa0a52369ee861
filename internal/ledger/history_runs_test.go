package ledger_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const everyKind = "9#b, 8 running, 7#z, 7#a#b failed, 7#a succeeded, 7 failed, 6 succeeded, 4#in succeeded, 2-5 skipped, 1 succeeded"

// mixRuns leaves [everyKind].
func (t *trial) mixRuns() {
	t.start(t.a, t.trigger(1))(true)
	t.skipStretch(2, 5)
	t.ask(4, "#in")
	t.start(t.a, t.part(4, "#in", 0, 1))(true)
	for shard := range 3 {
		t.start(t.a, t.shard(6, shard, 3))(true)
		t.start(t.a, t.shard(7, shard, 3))(shard != 1)
	}
	t.ask(7, "#a", "#a#b", "#z")
	for shard := range 2 {
		t.start(t.a, t.part(7, "#a", shard, 2))(true)
	}
	t.start(t.a, t.part(7, "#a#b", 0, 1))(false)
	end := t.start(t.a, t.trigger(8))
	t.Cleanup(func() { end(true) })
	t.ask(9, "#b")
}

func readsMixedRuns(t *trial) {
	t.expect(t.list(wire.RunsQuery{Limit: 10}), "")
	t.mixRuns()
	for _, read := range []func(*trial){listsEveryKind, pagesThroughRuns, boundsRange, filtersByOutcome, chartsAllTasks, readsRecentRuns} {
		read(t)
	}
}

func listsEveryKind(t *trial) {
	page := t.history(wire.History{Runs: &wire.RunsQuery{TaskID: t.def.ID, Limit: 100}})
	t.expect(t.tell(page.Runs...)+page.Next, everyKind)
	waiting, sharded := page.Runs[0], page.Runs[5]
	if want := (wire.RunSummary{BatchID: waiting.BatchID, TriggerTime: t.at(9), DueAt: t.at(69)}); waiting != want {
		t.Errorf("a request that has not started is %+v", waiting)
	}
	t.expect(fmt.Sprint(sharded.ShardsSucceeded, "/", sharded.ShardTotal, " ", sharded.Attempts, " ", sharded.Reason, " ", sharded.Error), "2/3 3 error on purpose")
	if sharded.DueAt != t.at(7) || sharded.StartedAt < page.Now-600_000 || sharded.FinishedAt < sharded.StartedAt {
		t.Errorf("at %d, the times of a run are %+v", page.Now, sharded)
	}
}

func pagesThroughRuns(t *trial) {
	for _, limit := range []int{1, 2, 3, 10} {
		t.expect(t.list(wire.RunsQuery{Limit: limit}), everyKind)
	}
}

func boundsRange(t *trial) {
	for _, limit := range []int{1, 100} {
		between := func(from, to int64) string { return t.list(wire.RunsQuery{From: from, To: to, Limit: limit}) }
		t.expect(between(t.at(7), t.at(7)), "7#z, 7#a#b failed, 7#a succeeded, 7 failed")
		t.expect(between(t.at(7)+1, 0), "9#b, 8 running")
		t.expect(between(0, t.at(2)-1), "1 succeeded")
		t.expect(between(t.at(1), t.at(2)), "2-5 skipped, 1 succeeded")
		t.expect(between(t.at(3), t.at(3)), "2-5 skipped")
		t.expect(between(t.at(4), t.at(6)), "6 succeeded, 4#in succeeded, 2-5 skipped")
		t.expect(between(t.at(5), t.at(7)-1), "6 succeeded, 2-5 skipped")
		t.expect(between(t.at(5)+1, t.at(6)-1), "")
	}
}

func filtersByOutcome(t *trial) {
	for _, limit := range []int{1, 100} {
		with := func(o protocol.Outcome, from int) string {
			return t.list(wire.RunsQuery{Outcome: o, From: t.at(from), Limit: limit})
		}
		t.expect(with(protocol.Failed, 0), "7#a#b failed, 7 failed")
		t.expect(with(protocol.Succeeded, 3), "7#a succeeded, 6 succeeded, 4#in succeeded")
		t.expect(with(protocol.Skipped, 3), "2-5 skipped")
		t.expect(with(protocol.Cancelled, 0), "")
	}
}

func readsRecentRuns(t *trial) {
	other := *t
	other.def.ID, other.def.RetryCount = "recent2", 3
	for second := range 3 {
		for attempt := range 4 {
			other.start(t.a, other.trigger(second))(attempt == 3)
		}
	}
	ids := []string{t.def.ID, other.def.ID, t.def.ID}
	for len(ids) < 70 { // more than one statement lists
		ids = append(ids, fmt.Sprint("idle", len(ids)))
	}
	recent := t.history(wire.History{Recent: &wire.RecentQuery{TaskIDs: ids, Count: 7}}).Recent
	t.expect(t.tell(recent[t.def.ID]...), strings.Join(strings.Split(everyKind, ", ")[:7], ", "))
	t.expect(other.tell(recent[other.def.ID]...), "2 succeeded, 1 succeeded, 0 succeeded")
	t.expect(fmt.Sprint(len(recent), recent[other.def.ID][2].Attempts), "2 4")
}

func tellsOpenStates(t *trial) {
	state := func() (wire.RunSummary, string) {
		answer := t.history(wire.History{Runs: &wire.RunsQuery{TaskID: t.def.ID, Limit: 1}})
		r := answer.Runs[0]
		return r, fmt.Sprintf("%s, attempt %d, %s, waits %t", t.tell(r), r.Attempts, r.Reason, r.RetryAt > answer.Now)
	}
	t.def.RetryCount = 5
	for range 3 {
		t.start(t.a, t.trigger(1))(false)
	}
	leaver := t.join()
	t.start(leaver, t.trigger(1))
	run, words := state()
	t.expect(words+", "+run.Error, "1 running, attempt 4, error, waits false, on purpose")
	leaver.leave()
	_, words = state()
	t.expect(words, "1, attempt 4, lost, waits false")
	if lost := t.history(wire.History{Run: run.BatchID}).Run.Shards[0].Attempts[3]; lost.Running || lost.Failure != protocol.ReasonLost {
		t.Errorf("an attempt with no lease is %+v", lost)
	}
	t.def.RetryDelay, t.def.RetryMaxDelay = time.Hour, time.Hour
	t.start(t.a, t.trigger(1))(false)
	_, words = state()
	t.expect(words, "1, attempt 5, error, waits true")
}

func (t *trial) chart(taskID string) (string, []wire.Bucket) {
	answer := t.history(wire.History{Chart: &wire.ChartQuery{TaskID: taskID, From: t.at(1), StepMs: 3000, Buckets: 3}})
	var parts []string
	for _, b := range answer.Chart {
		parts = append(parts, fmt.Sprintf("%d: %d %d %d %d, timed %d %d", (b.From-t.origin)/1000, b.Succeeded, b.Failed, b.Skipped, b.Cancelled,
			b.Lateness.Count, b.Duration.Count))
	}
	t.expect(fmt.Sprint(answer.ChartFrom), "0")
	return strings.Join(parts, "; "), answer.Chart
}

func chartsAllTasks(t *trial) {
	other := *t
	other.def.ID = "chartOfAll2"
	for _, second := range []int{0, 3, 10} {
		other.start(t.a, other.trigger(second))(false)
	}
	words, all := t.chart("")
	t.expect(words, "1: 1 1 1 0, timed 2 2; 4: 4 0 0 0, timed 4 4; 7: 4 2 0 0, timed 6 6")
	if _, own := t.chart(t.def.ID); all[2] != own[2] {
		t.Errorf("the same runs make %+v among all, and %+v alone", all[2], own[2])
	}
	// The stretch is from 2 to 5.
	for _, taskID := range []string{"", t.def.ID} {
		for from, want := range map[int]int{0: 0, 1: 1, 2: 1, 5: 1, 6: 0} {
			got := t.history(wire.History{Chart: &wire.ChartQuery{TaskID: taskID, From: t.at(from), StepMs: 2000, Buckets: 1, Stretches: true}}).Stretches
			if len(got) != want || (want == 1 && (got[0].TaskID != t.def.ID || got[0].From != t.at(2) || got[0].Through != t.at(5) || got[0].Reason == "")) {
				t.Errorf("the chart of %q from %d has the stretches %+v", taskID, from, got)
			}
		}
	}
}

func chartsOneTask(t *trial) {
	t.def.RetryCount = 1
	t.ask(1, "#a")
	retried := t.part(1, "#a", 0, 1)
	t.start(t.a, retried)(false)
	t.start(t.a, retried)(true)
	t.def.RetryDelay = time.Hour
	t.start(t.a, t.shard(4, 0, 2))(false)
	failedAt := t.history(wire.History{}).Now
	t.until("the clock has moved", func() bool { return t.history(wire.History{}).Now > failedAt })
	t.b.cancel(protocol.BatchID{TaskID: t.def.ID, TriggerTime: t.at(4)})
	t.ask(7, "#waiting")

	words, buckets := t.chart(t.def.ID)
	t.expect(words, "1: 1 0 0 0, timed 1 1; 4: 0 0 0 2, timed 1 1; 7: 0 0 0 0, timed 0 0")
	one := func(ms int64) wire.Spread { return wire.Spread{Count: 1, SumMs: ms, MaxMs: ms} }
	for i, run := range []struct {
		batchID string
		due     int
	}{{retried.BatchID, 61}, {t.trigger(4).BatchID, 4}} {
		attempts := t.history(wire.History{Run: run.batchID}).Run.Shards[0].Attempts
		first, last := attempts[0], attempts[len(attempts)-1]
		if b := buckets[i]; b.Lateness != one(first.StartedAt-t.at(run.due)) || b.Duration != one(last.EndedAt-last.StartedAt) {
			t.Errorf("the attempts %+v make %+v", attempts, b)
		}
	}
}
