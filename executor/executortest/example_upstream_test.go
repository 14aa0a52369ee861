package executortest_test

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/executor/executortest"
	"github.com/nacron/nacron/pkg/protocol"
)

// A step of a workflow reads what became of the runs that it has waited for.
func Example_upstream() {
	t := newTest()
	defer t.end()
	exec := executortest.New(t, openDB(t))
	exec.HandleWithoutTx("reconcile", func(_ context.Context, run executor.Run) error {
		for _, id := range []string{"orders", "refunds"} {
			upstream := run.Upstream[id]
			fmt.Printf("%s %s %s\n", upstream.BatchID, upstream.Outcome, upstream.Results)
		}
		return nil
	})

	exec.Fire(executortest.Request{Method: "reconcile", TriggerTime: time.UnixMilli(1_700_000_000_000), Upstream: map[string]protocol.Upstream{
		"orders":  {Results: []json.RawMessage{[]byte(`{"count":42}`)}},
		"refunds": {Outcome: protocol.Failed},
	}})
	// Output:
	// orders@1700000000000 succeeded [{"count":42}]
	// refunds@1700000000000 failed []
}
