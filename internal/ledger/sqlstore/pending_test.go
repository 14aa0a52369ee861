package sqlstore

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func (f *fixture) request(l *Store, taskID string, requests ...wire.Request) {
	f.Helper()
	f.check(l.Write(f.Context(), &rules.Sync{TaskID: taskID, Requests: requests}))
}

func hoursAgo(n time.Duration) int64 { return time.Now().Add(-n * time.Hour).UnixMilli() }

func TestPruningRemovesOldRequests(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		l, staging := f.open(ledger.Config{}), f.open(ledger.Config{Env: "staging"})
		old := wire.Request{Part: "#old", TriggerTime: hoursAgo(3), Since: hoursAgo(3)}
		f.request(l, "report", old, wire.Request{Part: "#recent"})
		f.request(staging, "report", old)
		f.pruneBefore(l, time.Hour)
		for _, table := range []string{"nacron_request", "nacron_pending"} {
			f.want("SELECT part FROM "+table+" ORDER BY env", "#recent", "#old")
		}
	})
}

func TestARecentRequestForAnOldInstantHoldsTheHorizon(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		l, backfill := f.open(ledger.Config{}), wire.Request{Part: "#backfill", TriggerTime: hoursAgo(3)}
		f.request(l, "report", backfill)
		f.pruneBefore(l, time.Hour)
		f.want("SELECT pruned_before FROM nacron_env", fmt.Sprint(backfill.TriggerTime))
		f.want("SELECT part FROM nacron_pending", "#backfill")

		run := dueRun("report", 0)
		run.TriggerTime = backfill.TriggerTime
		run.Narrow(backfill.Part, 0, 1)
		a, _, err := (ledger.Ledger{Store: l}).Claim(f.Context(), run, protocol.BatchID{TaskID: "report", TriggerTime: run.TriggerTime, Part: backfill.Part}, false, testPatience)
		f.check(err)
		f.wantAnswer(a.Transact(paying("paid")), protocol.StatusSuccess, protocol.Succeeded)
		f.check(l.Write(f.Context(), &rules.Sync{TaskID: "report", Done: []wire.PendingKey{{TriggerTime: backfill.TriggerTime, Part: backfill.Part}}}))
		f.pruneBefore(l, time.Hour)
		f.want("SELECT part FROM nacron_request")
	})
}

// Each character of these is six in the answer.
func swelling(size int) string { return `"` + strings.Repeat("<", size-2) + `"` }

// wantBounded syncs the tasks, and checks that each has a queue that starts at its head, and not all of it.
func (f *fixture) wantBounded(l *Store, head int64, tasks []wire.TaskSync) wire.SyncAnswer {
	f.Helper()
	answer, err := l.Sync(f.Context(), wire.Sync{Tasks: tasks})
	f.check(err)
	body, err := json.Marshal(answer)
	f.check(err)
	if len(body) > 32<<20 {
		f.Errorf("the answer has %d bytes", len(body))
	}
	for _, state := range answer.Tasks {
		if len(state.Pending) == 0 {
			f.Errorf("%s shows no entry", state.TaskID)
		}
		for i, p := range state.Pending {
			if p.TriggerTime != head+int64(i) || p.Results == nil && len(p.Request.Params) != limits.MaxParamsBytes {
				f.Fatalf("entry %d of %s is %+v", i, state.TaskID, p.PendingKey)
			}
		}
	}
	return answer
}

func TestLargeRequestsFitInOneAnswer(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		l, head := f.open(ledger.Config{}), hoursAgo(1)
		var tasks []wire.TaskSync
		for _, id := range []string{"a", "b", "c", "d"} {
			ask := wire.TaskSync{TaskID: id, Pending: true}
			for i := range wire.MaxPending {
				r := wire.Request{Part: fmt.Sprint("#", i), TriggerTime: head + int64(i)}
				ask.Requests = append(ask.Requests, r)
				r.Params = json.RawMessage(swelling(limits.MaxParamsBytes))
				f.request(l, id, r)
			}
			tasks = append(tasks, ask)
		}
		for _, state := range f.wantBounded(l, head, tasks).Tasks {
			if len(state.Stored) != wire.MaxPending {
				f.Errorf("%s has %d requests acknowledged", state.TaskID, len(state.Stored))
			}
		}
	})
}

func TestLargeResultsFitInOneAnswer(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		l, head := f.open(ledger.Config{}), hoursAgo(1)
		const shards = limits.MaxResultsBytes / limits.MaxResultBytes
		var tasks []wire.TaskSync
		for _, id := range []string{"a", "b", "c", "d"} {
			var outcomes [][]any
			for instant := head; instant < head+wire.MaxPending; instant++ {
				for shard := range shards {
					outcomes = append(outcomes, l.db.OutcomeRow(id, &rules.Outcome{Key: rules.Key{Time: instant, Shard: shard},
						ShardTotal: shards, Through: instant, Outcome: protocol.Succeeded, Result: swelling(limits.MaxResultBytes)}))
				}
				f.exec("INSERT INTO nacron_pending VALUES ('prod', ?, 'child', ?, '')", id, instant)
			}
			f.check(l.db.Insert(f.Context(), l.db.Pool, "INSERT INTO nacron_batch ("+tables.OutcomeColumns+")", "", outcomes...))
			f.exec("INSERT INTO nacron_task (env, task_id, latest) VALUES ('prod', ?, ?)", id, head+wire.MaxPending)
			tasks = append(tasks, wire.TaskSync{TaskID: id, Pending: true})
		}
		f.wantBounded(l, head, tasks)
	})
}

func TestTheRequestsThatHoldTasksFitInOneAnswer(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		l, head := f.open(ledger.Config{}), hoursAgo(1)
		var s wire.Sync
		for i := range 100 {
			id := fmt.Sprint("task", i)
			f.request(l, id, wire.Request{Part: "#holder", TriggerTime: head, Params: json.RawMessage(swelling(limits.MaxParamsBytes))})
			s.Tasks = append(s.Tasks, wire.TaskSync{TaskID: id, Pending: true})
			f.check(l.db.Insert(f.Context(), l.db.Pool, "INSERT INTO nacron_attempt ("+tables.AttemptColumns+")", "",
				l.db.AttemptRow(id, &rules.Attempt{Key: rules.Key{Time: head, Part: "#holder"}, Number: 1, ShardTotal: 1})))
		}
		f.exec("UPDATE nacron_task SET holder_time = ?, holder_part = '#holder'", head)
		f.exec("UPDATE nacron_pending SET child = 'child'")
		answer, err := l.Sync(f.Context(), s)
		f.check(err)
		if body, _ := json.Marshal(answer); len(body) > 32<<20 || len(body) < limits.MaxParamsBytes {
			f.Errorf("the answer has %d bytes", len(body))
		}
	})
}

func TestAQueueEndsAtTheFirstEntryThatDoesNotFit(t *testing.T) {
	large, small := &queue{head: []entry{{bytes: 1}, {bytes: maxPendingBytes}, {bytes: 1}}}, &queue{head: make([]entry, 3)}
	huge := &queue{head: []entry{{bytes: 2 * maxPendingBytes}}}
	ration([]*queue{large, small})
	ration([]*queue{huge})
	if large.shown != 1 || small.shown != 3 || huge.shown != 1 {
		t.Errorf("the queues show %d, %d and %d entries", large.shown, small.shown, huge.shown)
	}
}
