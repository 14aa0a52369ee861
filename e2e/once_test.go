//go:build integration

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestOneBatchIDSent100TimesCommitsOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, testservers.Nacos2(t))
	workers := []server{s.worker(), s.worker()}
	s.awaitListed(service, 2)

	body := triggerBody("once", "writeSlowly")
	ask := func(p server) (answer protocol.Answer) {
		if status, text := s.trigger(p, body); status != http.StatusOK || json.Unmarshal([]byte(text), &answer) != nil {
			t.Errorf("HTTP %d %s", status, text)
		}
		return answer
	}
	answers, gate := make([]protocol.Answer, 100), make(chan struct{})
	var senders sync.WaitGroup
	for i := range answers {
		senders.Go(func() {
			<-gate
			answers[i] = ask(workers[i%2])
		})
	}
	close(gate)
	senders.Wait()

	statuses := map[protocol.Status]int{}
	for _, answer := range answers {
		statuses[answer.Status]++
	}
	if statuses[protocol.StatusSuccess] != 1 || statuses[protocol.StatusFailure] != 0 {
		t.Errorf("the answers are %v, want one success and no failure", statuses)
	}
	for _, p := range workers {
		if answer := ask(p); answer.Status != protocol.StatusDuplicated || answer.Outcome != protocol.Succeeded {
			t.Errorf("a later repeat is answered %+v", answer)
		}
	}
	started := linesWith(workers[0].Output()+workers[1].Output(), "started once@")
	if rows := query[int](s, "SELECT COUNT(*) FROM effects"); rows != 1 || len(started) != 1 {
		t.Errorf("%d rows were written, by %q", rows, started)
	}
}

// failures are the worker's handlers that write and then do not succeed, with the reason that the ledger should give.
var failures = map[string]protocol.Reason{
	"fail": protocol.ReasonError, "panic": protocol.ReasonPanic,
	"awaitContext": protocol.ReasonTimeout, "ignoreContext": protocol.ReasonTimeout, "writeLate": protocol.ReasonTimeout,
	"awaitLock": protocol.ReasonTimeout, "sleepInSQL": protocol.ReasonTimeout,
}

func TestFailedAttemptsLeaveNothingAndAlternate(t *testing.T) {
	t.Parallel()
	for _, database := range testservers.MySQLs(t) {
		t.Run(database.Name, func(t *testing.T) {
			t.Parallel()
			failedAttemptsLeaveNothing(t, newSiteOn(t, testservers.Nacos2(t), database))
		})
	}
}

func failedAttemptsLeaveNothing(t *testing.T, s *site) {
	const retryCount = 3
	s.publish(taskList("taskId: tick"))
	workers := map[string]server{}
	for _, p := range []server{s.worker(), s.worker()} {
		workers[p.addr] = p
	}
	for _, serve := range []server{s.serve(), s.serve()} {
		awaitInstances(t, serve, 2)
	}
	s.awaitListed("nacron-dispatcher.prod", 2)

	// One run each. Its retries go on well past the moment at which the second dispatcher looks.
	at := time.Now().Add(2 * time.Second).Truncate(time.Second)
	var entries []string
	for method, reason := range failures {
		s.exec("INSERT INTO counters (name) VALUES (?)", method)
		timeoutMs := 30000
		if reason == protocol.ReasonTimeout {
			timeoutMs = 1000
		}
		entries = append(entries, fmt.Sprintf(
			"taskId: %[1]s, executorMethod: %[1]s, timeoutMs: %d, retryCount: %d, retryDelay: 500ms, startAt: '%[4]s', endAt: '%[4]s'",
			method, timeoutMs, retryCount, at.Format(time.RFC3339)))
	}
	s.exec("INSERT INTO counters (name) VALUES ('held')")
	holder := s.db.Begin()
	defer holder.Rollback()
	if err := holder.Exec("UPDATE counters SET n = 1 WHERE name = 'held'").Error; err != nil {
		t.Fatal(err)
	}
	s.publish(taskList(append(entries, "taskId: tick")...))

	for method, reason := range failures {
		type outcome struct{ Outcome, Reason string }
		eventually(t, func() error {
			got := query[outcome](s, "SELECT outcome, reason FROM nacron_batch WHERE task_id = ?", method)
			if want := (outcome{"failed", string(reason)}); got != want {
				return fmt.Errorf("%s ended as %+v, want %+v", method, got, want)
			}
			return nil
		})
		// NOWAIT makes a lock that is left an error.
		if n := query[int](s, "SELECT n FROM counters WHERE name = ? FOR UPDATE NOWAIT", method); n != 0 {
			t.Errorf("%s committed %d updates", method, n)
		}
	}

	s.awaitRuns(1, 3) // a standby that was to add an attempt would have by now
	for method := range failures {
		batchID := fmt.Sprint(method, "@", at.UnixMilli())
		instances := query[[]string](s, "SELECT instance FROM nacron_attempt WHERE task_id = ? ORDER BY attempt", method)
		for i, instance := range instances {
			awaitLine(t, workers[instance].Process, fmt.Sprint("started ", batchID, " attempt ", i+1))
			if i > 0 && instance == instances[i-1] {
				t.Errorf("%s was attempted on %v", method, instances)
			}
		}
		output := ""
		for _, p := range workers {
			output += p.Output()
		}
		if started := linesWith(output, "started "+batchID); len(started) != retryCount+1 || len(instances) != retryCount+1 {
			t.Errorf("%s has attempts on %v, and its handler printed %q", method, instances, started)
		}
		if len(linesWith(output, "wrote "+batchID)) == 0 || method == "writeLate" && len(linesWith(output, "woke in "+batchID)) == 0 {
			t.Errorf("%s never wrote, so there was nothing to roll back", method)
		}
	}
	if left := query[[]string](s, "SELECT batch_id FROM effects WHERE task_id <> 'tick'"); len(left) > 0 {
		t.Errorf("rows are left by %v", left)
	}
}
