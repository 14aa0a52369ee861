//go:build integration

package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestBrokenEditLeavesTheLastGoodListRunning(t *testing.T) {
	t.Parallel()
	s := newSite(t, testservers.Nacos3(t))
	good := taskList("taskId: one", "taskId: two")
	s.publish(good)
	s.worker()
	serve := s.serve()
	s.awaitRuns(2, 1)

	s.publish(good + "\t- {taskId: three}\n")
	awaitLine(t, serve.Process, "the last good task list stays in force", dataID+":5:")
	awaitStatus(t, serve, dispatcher.Status{Checksum: checksum(good), Tasks: 2, Faults: 1})
	s.awaitRuns(2, 3)

	badEntry := taskList("taskId: one", "taskId: two, timeoutMS: 5", "taskId: three")
	s.publish(badEntry)
	awaitLine(t, serve.Process, dataID+":4:", "taskId=two", `did you mean \"timeoutMs\"`)
	awaitStatus(t, serve, dispatcher.Status{Checksum: checksum(badEntry), Tasks: 3, Faults: 1})
	s.awaitRuns(3, 3)
	s.checkEverySecondOnce()
}

func TestBadRequestsAreRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	s := newSite(t, testservers.Nacos2(t))
	orders := s.start("orders", s.ordersFlags()...)
	good, unknown := triggerBody("task", "closeTimeoutOrder"), triggerBody("task", "closeOrders")
	sign := func(body string) http.Header { return signed(s.secret, time.Now(), body) }
	for _, test := range []struct {
		header http.Header
		body   string
		status int
		code   protocol.Code
		cause  string
	}{
		{http.Header{}, good, 401, protocol.CodeUnsigned, "no Nacron-Signature header"},
		{signed("another", time.Now(), good), good, 401, protocol.CodeBadSignature, "the secrets differ"},
		{sign("{"), "{", 400, protocol.CodeMalformed, "not a trigger"},
		{sign("{}"), "{}", 400, protocol.CodeMalformed, "required"},
		{sign(unknown), unknown, 404, protocol.CodeUnknownHandler, `"closeOrders"; it has ["closeOrder" "closeTimeoutOrder"]`},
	} {
		status, answer := send(t, http.MethodPost, orders.url()+protocol.TriggerPath, test.header, test.body)
		var refusal protocol.Refusal
		if json.Unmarshal([]byte(answer), &refusal) != nil || status != test.status || refusal.Code != test.code || !strings.Contains(refusal.Message, test.cause) {
			t.Errorf("%s: HTTP %d %s, want %d %s with %q", test.body, status, answer, test.status, test.code, test.cause)
		}
	}

	// Whoever runs the dispatcher learns the cause too.
	s.publish(taskList("taskId: task, executorMethod: closeOrders"))
	awaitLine(t, s.serve().Process, "level=ERROR", "taskId=task", "unknown_handler", "closeTimeoutOrder")
	s.secret = "another"
	awaitLine(t, s.serve().Process, "level=ERROR", "bad_signature", "the secrets differ")

	if started := query[[]string](s, "SELECT batch_id FROM nacron_attempt"); len(started) > 0 {
		t.Errorf("refused requests started %v", started)
	}
}

func TestTableWithoutItsUniqueIndexIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, testservers.Nacos2(t))
	s.start("orders", s.ordersFlags()...).Kill()
	s.exec("ALTER TABLE nacron_batch DROP PRIMARY KEY")

	orders := s.launch("orders", s.ordersFlags()...)
	if code := orders.Wait(); code == 0 || len(linesWith(orders.Output(), "nacron_batch", "unique index", "sql/mysql.sql")) == 0 {
		t.Errorf("it exited with %d", code)
	}
	if strings.Contains(orders.Output(), "is registered") {
		t.Error("it registered in Nacos first")
	}
}
