//go:build integration

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/internal/testkit/testservers"
)

func TestTagsWaitVisiblyAndPreferFallsBack(t *testing.T) {
	t.Parallel()
	s := newSite(t, testservers.Nacos3(t))
	west := s.worker("--zone=west")
	s.publish(taskList("taskId: must, tags: {zone: east}", "taskId: should, prefer: {zone: east}"))
	gateway := s.start("gateway", nacosFlags(s.nacos)...)
	waiting := func() string {
		return call[dispatcher.TaskStatus](t, http.MethodGet, gateway.url()+"/tasks/must", "").Waiting
	}

	s.awaitWork(west)
	if reason := waiting(); !strings.Contains(reason, "no instance") || !strings.Contains(reason, `"zone":"east"`) {
		t.Errorf("the task waits for %q", reason)
	}
	awaitLine(t, gateway.Process, "the task's runs wait", "taskId=must", "tags", "east")

	east := s.worker("--zone=east")
	s.awaitWork(east)
	from := time.Now()
	s.awaitRuns(2, 3)
	for _, run := range append(s.effects(time.Time{})["must"], s.effects(from)["should"]...) {
		if run.Instance != east.addr {
			t.Errorf("%+v did not run in the east", run)
		}
	}
	if first := s.effects(time.Time{}); first["must"][0].TriggerTime > first["should"][0].TriggerTime {
		t.Errorf("the runs that waited were lost: the first is %+v", first["must"][0])
	}
	if reason := waiting(); reason != "" {
		t.Errorf("the task still waits for %q", reason)
	}
	s.checkEverySecondOnce()
}

func TestBroadcastOverHTTP(t *testing.T) {
	t.Parallel()
	s := newSite(t, testservers.Nacos2(t))
	s.publish(taskList("taskId: cast, mode: broadcast"))
	a, b := s.worker(), s.worker()
	s.serve()
	s.serve()
	checkBroadcast(t, "cast", a.Process, b.Process)
}

func TestRequestsAndSchedulesOtherThanCron(t *testing.T) {
	t.Parallel()
	s := newSite(t, testservers.Nacos3(t))
	s.worker()
	list := "defaults: {executorService: " + service + ", executorMethod: write}\ntasks:\n" +
		"  - {taskId: refund}\n  - {taskId: rate, every: 1500ms}\n  - {taskId: delay, fixedDelay: 1s, executorMethod: writeSlowly}\n"
	s.publish(list)
	gateways := []server{s.start("gateway", nacosFlags(s.nacos)...), s.start("gateway", nacosFlags(s.nacos)...)}

	trigger := func(gateway server) string {
		return call[string](t, http.MethodPost, gateway.url()+"/trigger", `{"taskId": "refund", "key": "订单 2027-0001"}`)
	}
	batchID := trigger(gateways[0])
	repeats := []string{trigger(gateways[1])}

	// With startAt it runs even if the list arrives after its instant.
	now := time.Now().UTC().Truncate(time.Second)
	at := now.Add(3 * time.Second)
	s.publish(list + fmt.Sprintf("  - {taskId: once, at: %s, startAt: %s}\n", at.Format(time.RFC3339), now.Format(time.RFC3339)))
	eventually(t, func() error {
		if runs := s.effects(time.Time{}); len(runs["refund"]) == 0 || len(runs["once"]) == 0 {
			return fmt.Errorf("the runs are %v", runs)
		}
		return nil
	})
	repeats = append(repeats, trigger(gateways[1]))
	s.awaitRuns(2, 2)

	if ran := query[[]string](s, "SELECT batch_id FROM effects WHERE task_id = 'refund'"); len(ran) != 1 || ran[0] != batchID ||
		repeats[0] != batchID || repeats[1] != batchID {
		t.Errorf("one key gave %s and then %v, and ran as %v", batchID, repeats, ran)
	}
	runs := s.effects(time.Time{})
	if once := runs["once"]; len(once) != 1 || once[0].TriggerTime != at.UnixMilli() {
		t.Errorf("the task at %d ran as %+v", at.UnixMilli(), once)
	}
	for i, run := range runs["rate"] {
		if run.TriggerTime != runs["rate"][0].TriggerTime/1500*1500+int64(i)*1500 {
			t.Fatalf("every 1500ms ran as %+v", runs["rate"])
		}
	}
	delayed := query[[]struct{ TriggerTime, FinishedAt int64 }](s, "SELECT * FROM nacron_batch WHERE task_id = 'delay' ORDER BY trigger_time")
	for i := 1; i < len(delayed); i++ {
		if delayed[i].TriggerTime != delayed[i-1].FinishedAt+1000 {
			t.Fatalf("a fixed delay of 1s ran as %+v", delayed)
		}
	}
}
