//go:build integration

package nacron_test

import (
	"context"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/nacron/nacron"
	"github.com/nacron/nacron/executor/redisledger"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
)

func TestRequestAndItsChildRunOnARedisLedger(t *testing.T) {
	keys := testservers.Redis(t)
	client := redis.NewClient(&redis.Options{Addr: keys.Addr, Password: keys.Password})
	defer client.Close()
	s, err := nacron.New(nacron.Config{App: "shop", Env: "test", Ledger: redisledger.NewWithPrefix(client, keys.Prefix),
		TaskFile: "testdata/tasks.yaml", Logger: quiet})
	if err != nil {
		t.Fatal(err)
	}
	reports := make(chan nacron.Run, 1)
	s.HandleWithoutTx("sumOrders", func(_ context.Context, run nacron.Run) error { return run.SetResult(run.ShardIndex) })
	s.HandleWithoutTx("report", func(_ context.Context, run nacron.Run) error { reports <- run; return nil })
	defer runInBackground(s)()

	batchID, err := s.Trigger(t.Context(), nacron.Request{TaskID: "sumOrders"})
	if err != nil {
		t.Fatal(err)
	}
	if parent := testproc.Receive(t, "a run", reports).Parent; parent.BatchID != batchID || len(parent.Results) != 3 {
		t.Errorf("the parent of %s's child is %+v", batchID, parent)
	}
}
