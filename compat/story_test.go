package compat_test

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/testkit/testcompat"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const instant = testcompat.Instant

var storysTasks = []string{"close", "订单.sum", "archive", "export", "report", "mail", "sweep"}

// playStory has today's executor write a row of each kind, and returns the ledger as a crash would leave it.
func playStory(t *testing.T, in store) string {
	began := time.Now()
	s := startShop(t, in, testcompat.WritersRetention())
	sync := func(ask wire.TaskSync) *protocol.Position {
		var answer wire.SyncAnswer
		must(0, json.Unmarshal(s.post(wire.SyncPath, wire.Sync{Tasks: []wire.TaskSync{ask}}), &answer))
		return &protocol.Position{Revision: answer.Tasks[0].Revision, ConfirmedAt: began.UnixMilli()}
	}
	schedule := func(taskID string) *protocol.Position {
		return sync(wire.TaskSync{TaskID: taskID, Report: &wire.Report{Source: "orders", Definition: "first",
			Periods: []wire.Period{{Schedule: "each second", Since: instant - 1, ConfirmedAt: began.UnixMilli()}}}})
	}

	closed := runOf("close", "close", 0)
	closed.Position, closed.Children = schedule("close"), []string{"report"}
	s.want(closed, "success succeeded")
	failed := runOf("close", "fail", 1000)
	failed.Position = closed.Position
	s.want(failed, "failure")
	s.want(failed, "failure failed")
	closed.Position.Settled = instant + 1000
	sync(wire.TaskSync{TaskID: "close", Position: closed.Position, Skip: &wire.Skip{From: instant + 2000, Through: instant + 5000, Reason: protocol.ReasonMisfire}})
	sync(wire.TaskSync{TaskID: "sweep", Position: schedule("sweep"), Pace: &wire.Pace{DelayMs: 60_000}})

	for shard := range 2 {
		sum := runOf("订单.sum", "close", 0)
		sum.Narrow("", shard, 2)
		s.want(sum, "success succeeded")
	}
	s.want(runOf("archive", "archive", 0), "failure")
	cancelled := runOf("export", "fail", 0)
	s.want(cancelled, "failure")
	s.post(wire.CancelPath, wire.Cancel{BatchID: cancelled.BatchID})
	sync(wire.TaskSync{TaskID: "export", Requests: []wire.Request{{Part: wire.RetryPart(cancelled.BatchID), TriggerTime: instant, Retries: cancelled.BatchID}}})
	sync(wire.TaskSync{TaskID: "report", Requests: []wire.Request{{Part: wire.ChildPart(closed.BatchID), TriggerTime: instant,
		Params: json.RawMessage(`{"rate":0.10}`), Parent: &protocol.Parent{BatchID: closed.BatchID, Results: []json.RawMessage{[]byte("3")}}}}})
	s.post(wire.NotesPath, wire.Notes{Notes: []wire.Note{{TaskID: "export", Key: "1", User: "李雷", Action: "cancel", BatchID: cancelled.BatchID, Detail: "wrong day"}}})
	s.post(wire.HistoryPath, wire.History{}) // names the ledger

	go s.post(protocol.TriggerPath, runOf("mail", "mail", 0))
	testproc.Eventually(t, "an attempt is under way", func() bool { return slices.Contains(s.done(), "mail 1") })
	return testcompat.Backdate(in.dump(), began)
}

// questions read all that the story has written, and change nothing.
func questions() (all []exchange) {
	ask := func(path string, request any) {
		all = append(all, exchange{Path: path, Request: must(json.Marshal(request))})
	}
	state := wire.Sync{Sources: []string{"orders"}, Pending: true, Marks: &wire.MarksQuery{Since: instant}}
	for _, id := range storysTasks {
		ask(wire.HistoryPath, wire.History{Runs: &wire.RunsQuery{TaskID: id, Limit: 10}, Run: runOf(id, "", 0).BatchID})
		state.Tasks = append(state.Tasks, wire.TaskSync{TaskID: id, After: instant - 1, Through: testcompat.FrozenAt, Pending: true})
	}
	ask(wire.HistoryPath, wire.History{Run: runOf("close", "", 1000).BatchID, Recent: &wire.RecentQuery{TaskIDs: []string{"close"}, Count: 5},
		Chart: &wire.ChartQuery{From: instant, StepMs: 60_000, Buckets: 1}, Notes: &wire.NotesQuery{Limit: 10}})
	ask(wire.SyncPath, state)
	for _, run := range []protocol.Trigger{runOf("close", "close", 0), runOf("close", "close", 1000), runOf("close", "close", 3000), runOf("export", "close", 0)} {
		ask(protocol.TriggerPath, run)
	}
	return all
}
