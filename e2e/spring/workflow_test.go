//go:build integration

package spring

import (
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/protocol"
)

const workflowList = `
defaults: {executorMethod: conformanceWrite}
limits: {bank: 1}
tasks:
  - {taskId: orders, executorService: go, shards: 2, params: {echo: 订单}}
  - {taskId: reconcile, executorService: java, shards: 2, limit: bank, after: [orders], params: {echo: 对账}}
  - {taskId: report, executorService: go, after: [reconcile]}
  - {taskId: page, executorService: java, after: [reconcile], when: failed}
  - {taskId: archive, executorService: java, after: [page, report], when: done}
`

// stepResult is what a conformance handler leaves.
type stepResult struct {
	Echo       string
	ShardIndex int
	Upstream   map[string]struct {
		BatchID string
		Outcome protocol.Outcome
		Results []stepResult
	}
}

// runWorkflow has a workflow go back and forth between the node, at url, and a Go executor with a ledger of its own.
func (n *node) runWorkflow(t *testing.T, database testservers.Database, url string) {
	w := newWorldOn(t, database, database.Create(t), n.secret)
	list := filepath.Join(t.TempDir(), "tasks.yaml")
	must(t, os.WriteFile(list, []byte(workflowList), 0o600))
	d, err := dispatcher.New(dispatcher.Config{Env: env, Secret: n.secret, TaskFile: list, Logger: slog.New(slog.DiscardHandler),
		Executors: map[string][]string{"go": {"http://" + w.addrs[0]}, "java": {url}}})
	must(t, err)
	var running sync.WaitGroup
	running.Go(func() { _ = d.Run(t.Context()) })
	t.Cleanup(running.Wait)

	var first string
	testproc.Eventually(t, "the workflow is requested", func() bool {
		first, err = d.Trigger(t.Context(), dispatcher.Request{TaskID: "orders", Key: "once"})
		return err == nil
	})
	var text []byte
	testproc.Eventually(t, "its last step has an outcome", func() bool {
		return n.db.QueryRow("SELECT result FROM nacron_batch WHERE task_id = 'archive'").Scan(&text) == nil
	})

	var archive stepResult
	must(t, json.Unmarshal(text, &archive))
	results := func(of stepResult, taskID string, shards int) []stepResult {
		t.Helper()
		if u := of.Upstream[taskID]; u.Outcome != protocol.Succeeded || len(u.Results) != shards {
			t.Fatalf("a step has not got the %d results of %s: %s", shards, taskID, text)
		}
		return of.Upstream[taskID].Results
	}
	if page := archive.Upstream["page"]; page.Outcome != protocol.Skipped || page.BatchID == "" {
		t.Errorf("the step for a failure has ended as %+v", page)
	}
	for i, reconcile := range results(results(archive, "report", 1)[0], "reconcile", 2) {
		orders := results(reconcile, "orders", 2)[1]
		if reconcile.ShardIndex != i || reconcile.Echo != "对账" || reconcile.Upstream["orders"].BatchID != first || orders.ShardIndex != 1 || orders.Echo != "订单" {
			t.Errorf("shard %d of the Java step after %s has left %+v", i, first, reconcile)
		}
	}
	inJava := n.count(t, "SELECT COUNT(*) FROM conformance_rows WHERE batch_id LIKE '%#after-%'")
	if inGo := w.number(t, "SELECT COUNT(*) FROM conformance_rows"); inGo != 3 || inJava != 3 {
		t.Errorf("the steps have committed %d times in Go and %d in Java, and should 3 in each", inGo, inJava)
	}
}
