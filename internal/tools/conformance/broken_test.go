// These tests wait for real handlers. SQLite is slow under the race detector, and the whole check runs under it in another file.
//go:build integration && !race

package conformance_test

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/tools/conformance"
)

func swap(name string, from, to any) func(object) {
	return func(fields object) {
		if fields[name] == from {
			fields[name] = to
		}
	}
}

// Each executor is a port that has forgotten or mistaken one thing.
func TestBrokenFullExecutors(t *testing.T) {
	t.Parallel()
	exec := startExecutor(t, openSQLite(t))
	faults := map[string]meddler{
		"refusal.signature has one code for both": {answer: swap("code", "unsigned", "bad_signature")},
		"trigger.answer has a fraction":           {answer: swap("attempt", json.Number("1"), json.Number("1.0"))},
		"trigger.run loses digits":                {request: swap("id", json.Number("9007199254740993"), 9007199254740992)},
		"overlap.skip queues":                     {request: swap("overlap", "skip", "queue")},
		"overlap.replace allows":                  {request: swap("overlap", "replace", "allow")},
		"overlap.allow queues":                    {request: swap("overlap", "allow", "queue")},
		"broadcast.overlap allows":                {request: swap("overlap", "skip", "allow")},
		"step.once loses the case of keys":        {request: func(f object) { lower(f["steps"]) }},
		"cancel.shards cancels them all": {request: func(f object) {
			if id, ok := f["batchId"].(string); ok && len(f) == 1 {
				f["batchId"], _, _ = strings.Cut(id, "#shard-")
			}
		}},
	}
	for rule, field := range map[string]string{
		"refusal.env": "env", "refusal.stale": "position", "trigger.running": "wait", "attempt.doubling": "retryMaxDelayMs",
		"attempt.elsewhere": "elsewhere", "shard.parallel": "maxParallel", "step.timeout": "timeoutMs", "report.start": "startAt",
		"report.certain": "reached", "sync.undelivered": "undelivered", "sync.pace": "notBefore", "sync.unfinished": "caller",
		"sync.cancel": "cancel", "request.unstored": "ifRevision", "request.withdraw": "withdraw", "children.entries": "children",
		"history.filters": "outcome", "history.runs": "before", "notes.stored": "detail", "workflow.upstream": "upstream",
		"workflow.limit": "limit", "workflow.cause": "cause", "workflow.shift": "dueAt",
	} {
		faults[rule+" ignores "+field] = meddler{request: drop(field)}
	}
	for rule, field := range map[string]string{
		"attempt.spent": "failures", "report.lapsed": "lapsed", "report.sources": "scheduled", "sync.skip": "decided",
		"children.results": "results", "retry.refused": "refused", "retry.carried": "result", "history.chart": "lateness",
		"trigger.position": "startedAt", "workflow.instants": "results",
	} {
		faults[rule+" omits "+field] = meddler{answer: drop(field)}
	}

	var checks sync.WaitGroup
	room := make(chan struct{}, 3) // they mostly sleep, so -parallel would be too few
	for name, m := range faults {
		checks.Go(func() {
			room <- struct{}{}
			defer func() { <-room }()
			t.Run(name, func(t *testing.T) {
				rule, _, _ := strings.Cut(name, " ")
				m.next = exec
				report := check(t, serve(t, m), conformance.Full, rule)
				// The cleanup may suffer from the fault too.
				if failures := report.Failures(); len(failures) == 0 || failures[0].Rule != rule {
					t.Errorf("got %v", failures)
				}
			})
		})
	}
	checks.Wait()
}

// Its attempts keep copies apart, so only a run that ends under its handler shows the fault.
func TestAFullExecutorThatRecordsAfterTheCommit(t *testing.T) {
	t.Parallel()
	db := openSQLite(t)
	exec := startExecutor(t, db)
	exec.HandleWithoutTx("commitFirst", func(_ context.Context, run executor.Run) error {
		var p struct{ SleepMs int }
		_ = json.Unmarshal(run.Params, &p)
		time.Sleep(time.Duration(p.SleepMs) * time.Millisecond)
		return db.Exec("INSERT INTO conformance_rows VALUES (?)", run.BatchID).Error
	})
	url := serve(t, meddler{next: exec, request: swap("executorMethod", "conformanceWrite", "commitFirst")})
	wantFailures(t, check(t, url, conformance.Full, "once.concurrent", "attempt.timeout", "cancel.transaction"), "attempt.timeout", "cancel.transaction")
}

func lower(keys any) {
	list, _ := keys.([]any)
	for i, key := range list {
		list[i] = strings.ToLower(key.(string))
	}
}

func TestARuleThatWasTooSlowToJudgeByIsRepeated(t *testing.T) {
	t.Parallel()
	var delayed atomic.Bool
	url := serve(t, meddler{next: startExecutor(t, openSQLite(t)), request: func(fields object) {
		if fields["overlap"] == "replace" && !delayed.Swap(true) {
			time.Sleep(1500 * time.Millisecond) // the run that it should replace succeeds meanwhile
		}
	}})
	if report := check(t, url, conformance.Full, "overlap.replace"); report.Err() != nil || !delayed.Load() {
		t.Errorf("got %v", report.Failures())
	}
}
