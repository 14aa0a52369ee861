package metrics

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/wire"
	p "github.com/nacron/nacron/pkg/protocol"
)

type values = map[string]float64

func TestWhatATriggerCounts(t *testing.T) {
	answer := func(a p.Answer) planner.Reply { return planner.Reply{Answer: &a} }
	ended := func(status p.Status, outcome p.Outcome, reason p.Reason, attempt int) planner.Reply {
		return answer(p.Answer{Status: status, Outcome: outcome, Reason: reason, Attempt: attempt, DurationMs: 2000, StartedAt: instant + 500})
	}
	// counts takes the names of counters that are at 1. "timed" and "late" stand for the histograms.
	counts := func(names ...string) values {
		all := values{}
		for _, name := range names {
			switch kind, label, _ := strings.Cut(name, " "); kind {
			case "timed":
				all["attempt_duration_seconds_count{svc}"], all["attempt_duration_seconds_sum{svc}"] = 1, 2
			case "late":
				all["run_lateness_seconds_count{svc}"], all["run_lateness_seconds_sum{svc}"] = 1, .5
			case "trigger_errors":
				all[kind+"_total{"+label+",svc}"] = 1
			default:
				all[kind+"_total{svc,"+label+"}"] = 1
			}
		}
		return all
	}
	noLedger := func(t *p.Trigger) { t.Position = nil }
	for name, test := range map[string]struct {
		change func(*p.Trigger)
		reply  planner.Reply
		want   values
	}{
		"a success":       {nil, answer(succeeded), counts("runs succeeded", "attempts success", "timed", "late")},
		"a shard":         {func(t *p.Trigger) { t.Narrow("", 1, 2) }, answer(succeeded), counts("runs succeeded", "attempts success", "timed", "late")},
		"a backfill":      {func(t *p.Trigger) { t.Narrow("#again", 0, 1) }, answer(succeeded), counts("runs succeeded", "attempts success", "timed")},
		"a first failure": {nil, ended(p.StatusFailure, "", p.ReasonPanic, 1), counts("attempts panic", "timed", "late")},
		"a last failure":  {nil, ended(p.StatusFailure, p.Failed, p.ReasonTimeout, 2), counts("runs failed", "attempts timeout", "timed")},
		"a novel reason":  {nil, ended(p.StatusFailure, "", "order 4711", 2), counts("attempts error", "timed")},
		"a cancel":        {nil, ended(p.StatusFailure, p.Cancelled, p.ReasonReplaced, 2), counts("runs cancelled", "attempts superseded", "timed")},
		"an ousted one":   {nil, ended(p.StatusDuplicated, p.Succeeded, "", 2), counts("attempts superseded", "timed")},
		"a last loss": {nil, answer(p.Answer{Status: p.StatusFailure, Outcome: p.Failed, Reason: p.ReasonLost, Attempt: 4}),
			counts("runs failed", "attempts lost")},
		"an overlap": {nil, answer(p.Answer{Status: p.StatusSkipped, Outcome: p.Skipped, Reason: p.ReasonOverlap}),
			counts("runs skipped", "skipped_runs overlap")},
		"no ledger":   {noLedger, answer(p.Answer{Status: p.StatusSuccess}), counts("runs succeeded", "attempts success", "timed")},
		"its failure": {noLedger, answer(p.Answer{Status: p.StatusFailure}), counts("attempts error", "timed")},

		"silence":     {nil, planner.Reply{Err: errors.New("refused")}, counts("trigger_errors unanswered")},
		"no handler":  {nil, planner.Reply{Refusal: &p.Refusal{Code: p.CodeUnknownHandler}}, counts("trigger_errors refused")},
		"no room":     {nil, answer(p.Answer{Status: p.StatusBusy, Reason: p.ReasonFull}), counts("trigger_errors full")},
		"no database": {nil, answer(p.Answer{Status: p.StatusBusy, Reason: p.ReasonDatabase}), counts("trigger_errors database")},

		"a duplicate":      {nil, answer(p.Answer{Status: p.StatusDuplicated, Outcome: p.Failed, Attempt: 1}), nil},
		"an earlier skip":  {nil, answer(p.Answer{Status: p.StatusSkipped, Outcome: p.Skipped, Reason: p.ReasonOverlap, Repeated: true}), nil},
		"one still at it":  {nil, answer(p.Answer{Status: p.StatusRunning}), nil},
		"a place in queue": {nil, answer(p.Answer{Status: p.StatusBusy, Reason: p.ReasonQueued}), nil},
		"a stale list":     {nil, planner.Reply{Refusal: &p.Refusal{Code: p.CodeStaleList}}, nil},
		"a broadcast":      {func(t *p.Trigger) { t.Broadcast = true }, answer(succeeded), nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f, trigger := newFixture(t, taskAt("a", "svc")), triggerOf("a")
				if test.change != nil {
					test.change(trigger)
				}
				f.Count(&planner.Request{Trigger: trigger}, test.reply, time.Now().Add(-2*time.Second))
				want := values{"task_enabled{svc,a}": 1}
				if maps.Copy(want, test.want); want["runs_total{svc,succeeded}"] > 0 {
					now := float64(time.Now().Unix())
					if want["last_success_timestamp_seconds{svc}"] = now; trigger.ShardTotal == 1 {
						want["task_last_success_timestamp_seconds{svc,a}"] = now
					}
				}
				f.want("", want)
			})
		})
	}
}

func TestAStretchCountsItsRuns(t *testing.T) {
	const hour = 3600_000
	for _, test := range []struct {
		cron    string
		through int64
		reason  p.Reason
		want    float64
	}{
		{"0 0 * * * ?", instant, p.ReasonMisfire, 1},
		{"0 0 0,1,9 * * ?", instant + 25*hour, p.ReasonMisfire, 5},
		{"* * * * * ?", instant + 24*hour, p.ReasonCatchUp, 86_401},
		{"* * * * * ?", instant + maxWalk*1000, p.ReasonDisabled, maxWalk + 1},
		{"* * * * * ?", instant + hour, p.ReasonRescheduled, 1},
	} {
		def := taskAt("a", "svc")
		def.Cron = test.cron
		f := newFixture(t, def)
		f.sync(wire.TaskState{Decided: []wire.Decision{{From: instant, Through: test.through, Outcome: p.Skipped, Reason: test.reason}}})
		f.want("runs_total", values{"runs_total{svc,skipped}": test.want, "skipped_runs_total{svc," + string(test.reason) + "}": test.want})
	}
}

func TestASyncCountsTheShardsThatItCancelled(t *testing.T) {
	f, shard := newFixture(t, taskAt("a", "svc")), wire.Decision{From: instant, Through: instant, Outcome: p.Cancelled, Reason: p.ReasonDisabled}
	f.sync(wire.TaskState{Decided: []wire.Decision{shard, shard}})
	f.want("runs_total", values{"runs_total{svc,cancelled}": 2})
}

func TestLastSuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const name = "task_last_success_timestamp_seconds{svc,a}"
		f := newFixture(t, taskAt("a", "svc"))
		if at, shown := f.series()[name]; shown {
			t.Errorf("before any success it is %v", at)
		}
		shard := func(part string, index int) {
			trigger := triggerOf("a")
			trigger.Narrow(part, index, 2)
			f.answer(trigger, succeeded)
		}
		for i := range 10 * maxOpenRuns {
			shard(fmt.Sprint("#half", i), 0)
		}
		if open := len(f.find("a").success.shards); open > maxOpenRuns {
			t.Errorf("%d runs are remembered", open)
		}
		shard("", 1)
		f.want(name, nil)
		shard("", 0)
		now := time.Now().UnixMilli()
		f.want(name, values{name: float64(now / 1000)})

		f.sync(wire.TaskState{Runs: []wire.RunState{{Outcome: p.Succeeded, FinishedAt: now + 5000},
			{Outcome: p.Succeeded, FinishedAt: now - 5000}, {Outcome: p.Failed, FinishedAt: now + 9000}}})
		f.want(name, values{name: float64(now/1000 + 5)})
	})
}

func BenchmarkCount(b *testing.B) {
	f := newFixture(b, manyTasks(100_000, 5000)...)
	request, reply, sentAt := &planner.Request{Trigger: triggerOf("task7")}, planner.Reply{Answer: &succeeded}, time.Now()
	b.ReportAllocs()
	for b.Loop() {
		f.Count(request, reply, sentAt)
	}
}

func TestAStepIsNeitherLateForWaitingNorSkippedForBeingUnneeded(t *testing.T) {
	f := newFixture(t, taskAt("a", "svc"))
	waited := triggerOf("a")
	waited.Upstream = []p.Upstream{{TaskID: "b"}}
	f.answer(waited, succeeded)
	f.want("lateness", nil)
	for _, fate := range []wire.Fate{wire.FateSucceeded, wire.FateFailed} {
		skip := &wire.Skip{From: instant, Through: instant, Reason: p.ReasonUpstream, Cause: wire.NewCause("b", fate)}
		f.synced(&wire.Sync{Tasks: []wire.TaskSync{{TaskID: "a", Skip: skip}}}, &wire.SyncAnswer{Tasks: []wire.TaskState{
			{Decided: []wire.Decision{{From: instant, Through: instant, Outcome: p.Skipped, Reason: skip.Reason}}}}})
	}
	f.want("skipped", values{"runs_total{svc,skipped}": 1, "skipped_runs_total{svc,upstream}": 1})
}
