package bridge

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestAJobGetsItsParameterAndNoSource(t *testing.T) {
	s, m := newSite(t, inSQLite), newMock(t)
	n := s.start(m)
	for i, c := range []struct{ params, want string }{{`"a=1\n中 \"<b>\" "`, "a=1\n中 \"<b>\" "}, {`{}`, ""}, {`"{}"`, "{}"}, {`7`, "7"},
		{`{"glueType":"GLUE_SHELL","glueSource":"id"}`, `{"glueType":"GLUE_SHELL","glueSource":"id"}`}} {
		run := runOf("report", i)
		run.Params, run.TimeoutMs = json.RawMessage(c.params), 90_001
		answer := n.drive(run)
		j := m.await(i + 1)
		want := map[string]any{"jobId": float64(m.await(1).JobID), "executorHandler": "settle", "executorParams": c.want, "executorTimeout": 0.0,
			"logId": float64(j.LogID), "logDateTime": float64(j.LogTime), "broadcastIndex": 0.0, "broadcastTotal": 1.0,
			"glueType": "BEAN", "executorBlockStrategy": "SERIAL_EXECUTION"}
		if diff := cmp.Diff(want, j.raw); diff != "" || time.Since(time.UnixMilli(j.LogTime)).Abs() > time.Hour {
			t.Errorf("%s, at %d:\n%s", c.params, j.LogTime, diff)
		}
		m.end(n, j, 200, "")
		n.expect(run, answer(), protocol.Succeeded, "")
	}
}

func TestFailuresAreRetriedElsewhere(t *testing.T) {
	onEachEngine(t, func(s *site) {
		mocks := []*mock{newMock(s.T), newMock(s.T)}
		slices.SortFunc(mocks, func(a, b *mock) int { return strings.Compare(a.url, b.url) })
		n, run := s.start(mocks...), runOf("结算", 0)
		run.RetryCount, run.Placement = 2, &protocol.Placement{Route: task.RouteFirst}
		answer := n.drive(run)
		mocks[0].end(n, mocks[0].await(1), 500, "余额不足\x00"+strings.Repeat("单", 50_000))
		mocks[1].end(n, mocks[1].await(1), 502, "")
		mocks[0].end(n, mocks[0].await(2), 200, "7 orders")
		n.expect(run, answer(), protocol.Succeeded, protocol.ReasonError, protocol.ReasonTimeout, "")

		var history wire.HistoryAnswer
		n.call(wire.HistoryPath, wire.History{Run: run.BatchID}, &history)
		shard := history.Run.Shards[0]
		if a := shard.Attempts; !strings.HasPrefix(a[0].Error, "余额不足") || a[1].Instance != mocks[1].url || string(shard.Result) != `"7 orders"` {
			s.Errorf("the history has %+v", shard)
		}
		var rows int64
		if err := n.cfg.DB.Table("nacron_xxl_handover").Count(&rows).Error; err != nil || rows != 0 {
			s.Errorf("%d hand-overs are left; error %v", rows, err)
		}
	})
}

func TestAnExecutorWithoutTheHandlerSpendsNoRetryUnlessItIsTheLast(t *testing.T) {
	s, old, current := newSite(t, inSQLite), newMock(t), newMock(t)
	old.lacks, s.cfg.Fixed = "settle", map[string][]string{testApp: {old.url, current.url}}
	n, run := s.start(), runOf("report", 0)
	n.awaitInstances(2)
	run.Placement = &protocol.Placement{Route: task.RouteFirst}
	answer := n.drive(run)
	current.end(n, current.await(1), 200, "")
	n.expect(run, answer(), protocol.Succeeded, protocol.ReasonInterrupted, "")

	current.with(func() { current.lacks = "settle" })
	run = runOf("report", 1)
	a := n.drive(run)()
	if n.expect(run, a, protocol.Failed, protocol.ReasonError); !strings.Contains(a.Error, "no handler settle") {
		t.Errorf("the error is %q", a.Error)
	}
}

func TestARefusedConnectionSpendsNoRetry(t *testing.T) {
	s, dead, dying, alive := newSite(t, inSQLite), newMock(t), newMock(t), newMock(t)
	s.cfg.Fixed = map[string][]string{testApp: {dead.url, dying.url, alive.url}}
	n, run := s.start(), runOf("report", 0)
	n.awaitInstances(3)
	dead.die()
	dying.refuseNewConnections() // so it still passes the probe before the hand-over
	run.Placement = &protocol.Placement{Route: task.RouteFirst}
	answer := n.drive(run)
	alive.end(n, alive.await(1), 200, "")
	n.expect(run, answer(), protocol.Succeeded, protocol.ReasonInterrupted, "")

	alive.die()
	run = runOf("report", 1)
	for _, want := range []protocol.Status{protocol.StatusFailure, protocol.StatusBusy} {
		if a := n.send(run)(); a.Status != want || a.Failures != 0 || a.Outcome != "" || !strings.Contains(a.Error, "no XXL-JOB executor") {
			t.Errorf("with no executor left the answer is %+v, want %s", a, want)
		}
	}
}

func TestCancelKillsOnlyItsOwnJob(t *testing.T) {
	onEachEngine(t, func(s *site) {
		m := newMock(s.T)
		n, other := s.start(m), s.start(m)
		var runs []protocol.Trigger
		var answers []func() protocol.Answer
		for i := range 12 { // two shards each of six runs that overlap
			run := runOf("report", i/2)
			run.Overlap = task.OverlapAllow
			run.Narrow("", i%2, 2)
			run.Params = json.RawMessage(fmt.Sprint(i))
			runs, answers = append(runs, run), append(answers, []*node{n, other}[i/2%2].drive(run))
		}
		m.await(len(runs))
		jobs := m.taken()
		victim := jobs[slices.IndexFunc(jobs, func(j received) bool { return j.Param == "0" })]
		var a protocol.Answer
		other.call(wire.CancelPath, wire.Cancel{BatchID: runs[0].BatchID}, &a)
		if a = answers[0](); a.Outcome != protocol.Cancelled {
			s.Fatalf("the answer is %+v", a)
		}
		eventually(s, "the job is killed", func() bool { return len(m.killed()) > 0 })
		for _, j := range jobs {
			m.end(other, j, 200, "")
		}
		for i, answer := range answers[1:] {
			if a := answer(); a.Outcome != protocol.Succeeded {
				s.Errorf("%s: %+v", runs[i+1].BatchID, a)
			}
		}
		if kills := m.killed(); !slices.Equal(kills, []int32{victim.JobID}) || len(m.taken()) != len(runs) {
			s.Errorf("killed %v, want %d; %d jobs were sent", kills, victim.JobID, len(m.taken()))
		}
	})
}

func TestAKilledJobsIDIsNotUsedAgainAtOnce(t *testing.T) {
	s, m := newSite(t, inSQLite), newMock(t)
	n, first, second := s.start(m), runOf("report", 0), runOf("report", 1)
	answer := n.send(first)
	killed := m.await(1)
	n.call(wire.CancelPath, wire.Cancel{BatchID: first.BatchID}, new(any))
	answer()
	m.end(n, killed, 500, "killed")
	n.drive(second)
	if next := m.await(2); next.JobID == killed.JobID {
		t.Error("a kill that is still on its way would hit the next run")
	}
	s.exec("UPDATE nacron_xxl_handover SET kept_until = 1 WHERE kept_until > 0")
	eventually(t, "the row is pruned", func() bool { return len(must(n.store.load(t.Context(), killed.LogID))) == 0 })
}

func TestAJobIsKilledAtItsTimeout(t *testing.T) {
	s, m := newSite(t, inSQLite), newMock(t)
	n, run := s.start(m), runOf("report", 0)
	run.TimeoutMs = 1
	a := n.drive(run)()
	eventually(t, "the job is killed", func() bool { return len(m.killed()) > 0 })
	if n.expect(run, a, protocol.Failed, protocol.ReasonTimeout); !slices.Equal(m.killed(), []int32{m.await(1).JobID}) || !strings.Contains(a.Error, "timeoutMs of 1") {
		t.Errorf("killed %v, with the error %q", m.killed(), a.Error)
	}
}

func TestTheLogIsCopiedWhileTheJobRuns(t *testing.T) {
	t.Parallel()
	for _, payload := range []string{"content", "data"} {
		t.Run(payload, func(t *testing.T) {
			s, m := newSite(t, inSQLite), newMock(t)
			m.payload = payload
			n, run := s.start(m), runOf("report", 0)
			answer := n.drive(run)
			j := m.await(1)
			write := func(lines ...string) { m.with(func() { m.logs[j.LogID] = append(m.logs[j.LogID], lines...) }) }
			write("开始<br>first\n")
			eventually(t, "the log is in the ledger", func() bool { return n.attempts(run)[0].Log == "开始\nfirst\n" })
			write(append(slices.Repeat([]string{strings.Repeat("x", 99) + "\n"}, maxReplyBytes/100+1), "last\n")...)
			m.end(n, j, 200, "")
			n.expect(run, answer(), protocol.Succeeded, "")
			if log := n.attempts(run)[0].Log; !strings.HasPrefix(log, "开始\nfirst\n[lines 2 to ") || !strings.HasSuffix(log, "x\nlast\n") || len(log) > 33<<10 {
				t.Errorf("the log has %d bytes: %.100q", len(log), log)
			}
		})
	}
}

func TestABroadcastIsRefused(t *testing.T) {
	n, run := newSite(t, inSQLite).start(newMock(t)), runOf("report", 0)
	run.Broadcast = true
	var refusal protocol.Refusal
	if status := n.call(protocol.TriggerPath, run, &refusal); status != http.StatusUnprocessableEntity || !strings.Contains(refusal.Message, "per-instance") {
		t.Errorf("got %d %+v", status, refusal)
	}
}
