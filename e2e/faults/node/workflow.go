package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"strings"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/pkg/nacos"
)

// newBilling returns an executor of the service "billing", whose ledger is in another schema than that of "workers".
func newBilling(mux *http.ServeMux, client *nacos.Client) (*executor.Executor, error) {
	db, err := openTrapped(*billingDSN)
	if err != nil {
		return nil, err
	}
	exec, err := executor.New(executor.Config{Env: *env, Service: "billing", IP: "127.0.0.1", Port: *advertise, Prefix: "/billing", DB: db,
		Nacos: client, Secret: os.Getenv("NACRON_SECRET"), MaxConcurrent: 4})
	if err != nil {
		return nil, err
	}
	exec.Handle("flowStep", flowStep)
	mux.Handle("/billing/internal/task/", exec)
	return exec, nil
}

// flowStep records what it was told of its upstream runs, and which outcomes of its instant it can see in either ledger.
// An outcome's time is from before its COMMIT, so only that sight shows that a step has waited for the commit.
func flowStep(_ context.Context, run executor.Run, tx *gorm.DB) error {
	began, instant := time.Now().UnixMilli(), run.TriggerTime.UnixMilli()
	var p struct{ TakesMs, FailEveryMs int64 }
	if err := json.Unmarshal(run.Params, &p); err != nil {
		return err
	}
	outcomesIn := func(schema string) string {
		return "SELECT batch_id FROM " + schema + ".nacron_batch WHERE env = @env AND trigger_time = @instant AND task_id LIKE 'flow-%'"
	}
	shop := map[string]string{"mysql": "shop", "postgres": "public"}[tx.Name()]
	var saw []string
	if err := tx.Raw(outcomesIn(shop)+" UNION ALL "+outcomesIn("billing"), map[string]any{"env": *env, "instant": instant}).Scan(&saw).Error; err != nil {
		return err
	}
	told, err := json.Marshal(run.Upstream)
	if err != nil {
		return err
	}
	if err := tx.Exec("INSERT INTO work_of_steps VALUES (?, ?, ?, ?, ?)", run.BatchID, run.Attempt, began, strings.Join(saw, " "), string(told)).Error; err != nil {
		return err
	}
	pass("inside")
	time.Sleep(time.Duration(p.TakesMs) * time.Millisecond)
	if p.FailEveryMs > 0 && instant%p.FailEveryMs == 0 && !strings.Contains(run.BatchID, "#retry-") {
		return errors.New("failing until an operator retries it")
	}
	return run.SetResult(run.ShardIndex)
}
