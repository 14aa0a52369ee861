//go:build integration

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/testkit/testservers"
)

func TestJSONConfigIsFoundEditedAndDeletedWithNoRestart(t *testing.T) {
	t.Parallel()
	const id = service + ".orderTimeoutTask"
	config, err := os.ReadFile("../examples/embedded/tasks/orderTimeoutTask.json")
	if err != nil {
		t.Fatal(err)
	}
	s := newSite(t, testservers.Nacos3(t))
	replica := s.replicas(1, "--dsn="+s.dsn)[0]

	before := time.Now()
	s.publishAs(tasklist.ConfigGroup, tasklist.ConfigPrefix+id, string(config))
	_, logged, _ := strings.Cut(awaitLine(t, replica, "a task is added", "taskId="+id), "next=")
	next, err := time.Parse(time.RFC3339, strings.Fields(logged)[0])
	quarterAfter := func(at time.Time) time.Time { return at.Truncate(15 * time.Minute).Add(15 * time.Minute) }
	if err != nil || (!next.Equal(quarterAfter(before)) && !next.Equal(quarterAfter(time.Now()))) {
		t.Errorf("published at %s, it is scheduled for %s", before, logged)
	}

	s.publishAs(tasklist.ConfigGroup, tasklist.ConfigPrefix+id, strings.Replace(string(config), `"0 0/15 * * * ?"`, `"* * * * * ?", "batchSize": 500`, 1))
	awaitLine(t, replica, "started "+id+"@", `with {"batchSize":500}`)
	if errors := linesWith(replica.Output(), "ERROR"); len(errors) > 0 {
		t.Errorf("with no %s it logged %q", dataID, errors)
	}

	s.publish(taskList("taskId: clock"))
	testservers.DeleteConfig(t, s.nacos, tasklist.ConfigGroup, tasklist.ConfigPrefix+id)
	awaitLine(t, replica, "a task is removed", "taskId="+id)
	removedAt := time.Now().UnixMilli()
	s.awaitRuns(1, 3)
	if late := query[[]string](s, "SELECT batch_id FROM nacron_attempt WHERE task_id = ? AND trigger_time > ?", id, removedAt); len(late) > 0 {
		t.Errorf("after its config was deleted it ran %v", late)
	}
}

func TestListsWorkOnWhereConfigsAreRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, testservers.Nacos2(t))
	s.publish(taskList("taskId: tick"))
	s.nacos.Addr = refuseSearches(t, s.nacos.Addr)
	replica := s.replicas(1, "--dsn="+s.dsn)[0]

	s.awaitRuns(1, 3)
	if said := linesWith(replica.Output(), "ERROR"); len(said) != 1 || !strings.Contains(said[0], "a login that may read the namespace") {
		t.Errorf("it logged %q, want the refusal once, with its fix", said)
	}
}

func TestTaskInTwoDataIDsIsAnErrorThatNamesBoth(t *testing.T) {
	t.Parallel()
	const team = "team-billing.yaml"
	s := newSite(t, testservers.Nacos2(t))
	s.publish(taskList("taskId: own", "taskId: twice"))
	s.publishAs("", team, taskList("taskId: twice", "taskId: billing"))
	s.publishAs(tasklist.ConfigGroup, "scheduler.shop.tick", fmt.Sprintf(`{"handler": "write", "every": "1s", "executorService": %q}`, service))
	s.worker()
	serve := s.serve("--data-id="+team, "--data-id=missing.yaml", "--app=shop")

	awaitLine(t, serve.Process, "level=ERROR", "duplicate taskId", dataID+":4", team+":3")
	s.awaitRuns(3, 2)
	if status := call[dispatcher.Status](t, http.MethodGet, serve.url()+"/readyz", ""); status.Tasks != 3 || status.Faults != 3 {
		t.Errorf("the status is %+v, want 3 tasks, and a fault for each duplicate and for the missing list", status)
	}
	if runs := s.effects(time.Time{})["twice"]; len(runs) > 0 {
		t.Errorf("the duplicate ran: %v", runs)
	}

	s.publish(taskList("taskId: own"))
	s.awaitRuns(4, 2)
	s.checkEverySecondOnce()
}
