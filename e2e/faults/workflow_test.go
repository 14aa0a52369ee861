//go:build integration && unix

package faults

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// flowRoot is an ordinary task, which the main checker judges.
	flowRoot = "flow-open"
	// flowFails is the step that fails at every failEvery milliseconds, until the operator retries it. That waits for
	// flowPage, except at every raceEvery, when the retry races the skips that pass down the graph.
	flowFails, flowPage  = "flow-refunds", "flow-page"
	failEvery, raceEvery = 12_000, 36_000
)

const stepsTable = "CREATE TABLE work_of_steps (batch_id VARCHAR(200), attempt INT, began_at BIGINT, saw TEXT, told TEXT)" // no unique index

// workflow returns the entries of a diamond across two ledgers. Every edition adds or removes one of its edges, and the
// second adds a step. The root is rescheduled and paused along with the other edited tasks.
func (l *list) workflow() string {
	schedule := map[string]string{everySecond: "cron: '0/2 * * * * ?'", "": "cron: '0/2 * * * * ?', enabled: false",
		"0/3 * * * * ?": "cron: '0/3 * * * * ?'", "0/2 * * * * ?": "cron: '0/4 * * * * ?'"}[l.editedCron]
	steps := []string{
		"flow-orders, after: [flow-open], shards: 3, limit: bank, params: {takesMs: 40}",
		"flow-fees, after: [flow-open], limit: bank, params: {takesMs: 300}",
		fmt.Sprintf("flow-refunds, after: [flow-open], executorService: billing, params: {failEveryMs: %d}", failEvery),
		"flow-reconcile, after: [flow-orders, flow-refunds" + []string{", flow-fees]", "]"}[len(l.editions)%2],
		"flow-report, after: [flow-reconcile], executorService: billing",
		"flow-page, after: [flow-reconcile], when: failed, executorService: billing",
	}
	if len(l.editions) > 0 {
		steps = append(steps, "flow-archive, after: [flow-report]")
	}
	text := "  - {taskId: " + flowRoot + ", " + schedule + "}\n"
	for _, step := range steps {
		text += "  - {taskId: " + step + ", executorMethod: flowStep}\n"
	}
	return text
}

// operator retries the failing step through a dispatcher's API. It leaves most failures until the next one is due, so
// that an edit or a fault finds a pass half done.
type operator struct {
	*cluster
	// hurried has it retry as soon as it has been paged.
	hurried atomic.Bool
}

func (c *cluster) startOperator() *operator {
	o := &operator{cluster: c}
	var working sync.WaitGroup
	working.Go(func() {
		for ctx := c.t.Context(); ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
			o.retryFailures(ctx)
		}
	})
	c.t.Cleanup(working.Wait)
	return o
}

// retryFailures gives up at any error, which a fault may cause. The checker finds a failure that is never retried.
func (o *operator) retryFailures(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	before := time.Now().UnixMilli() - failEvery
	if o.hurried.Load() {
		before += failEvery
	}
	query := fmt.Sprintf(`SELECT batch_id FROM billing.nacron_batch b WHERE env = '%s' AND task_id = '%s' AND outcome = 'failed'
		AND batch_id NOT IN (SELECT retries FROM billing.nacron_request)
		AND (trigger_time %% %d = 0 OR trigger_time < %d AND EXISTS
			(SELECT 1 FROM billing.nacron_batch p WHERE p.env = b.env AND p.trigger_time = b.trigger_time AND p.task_id = '%s'))
		ORDER BY trigger_time LIMIT 1`, env, flowFails, raceEvery, before, flowPage)
	client, err := api.NewClient(api.ClientConfig{URL: "http://" + o.dispatchers[rand.IntN(len(o.dispatchers))].addr + "/nacron", Token: secret})
	var batchID string
	if err == nil && o.db.QueryRowContext(ctx, query).Scan(&batchID) == nil {
		_, _ = client.Retry(ctx, api.Retry{BatchID: batchID})
	}
}

// readPasses reads both ledgers in one snapshot.
func (c *cluster) readPasses() passes {
	tx, err := c.db.BeginTx(c.t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	c.must(err)
	defer tx.Rollback() //nolint:errcheck // it only reads
	const ofSteps = " WHERE env = '" + env + "' AND task_id LIKE 'flow-%'"
	var (
		all                = passes{}
		batchID, saw, told string
		o                  outcome
		startedAt          int64
		r                  stepRow
	)
	each := func(query string, more []any, take func(protocol.BatchID)) {
		c.eachRow(tx, "SELECT batch_id, "+query, append([]any{&batchID}, more...), func() {
			id, err := protocol.ParseBatchID(batchID)
			c.must(err)
			take(id)
		})
	}
	for _, schema := range []string{"", "billing."} {
		each("through_time, finished_at, attempt, outcome, reason FROM "+schema+"nacron_batch"+ofSteps,
			[]any{&o.through, &o.finishedAt, &o.attempt, &o.outcome, &o.reason}, func(id protocol.BatchID) {
				for ; id.TriggerTime <= o.through; id.TriggerTime += 1000 {
					run := all.run(id)
					run.outcomes = append(run.outcomes, o)
				}
			})
		each("started_at FROM "+schema+"nacron_attempt"+ofSteps+" ORDER BY attempt", []any{&startedAt}, func(id protocol.BatchID) {
			run := all.run(id)
			run.starts = append(run.starts, startedAt)
		})
		each("attempt, began_at, saw, told FROM "+schema+"work_of_steps", []any{&r.attempt, &r.beganAt, &saw, &told}, func(id protocol.BatchID) {
			r.saw, r.told = strings.Fields(saw), nil
			c.must(json.Unmarshal([]byte(told), &r.told))
			run := all.run(id)
			run.rows = append(run.rows, r)
		})
	}
	return all
}

// reportWorkflow fails a whole pass in which some case never came up, and any other in which no step ran.
func (c *cluster) reportWorkflow(a *workflowAudit, whole bool) {
	fmt.Printf("Of the workflow's steps, %d broke the promise.\n", len(a.broken))
	for _, name := range slices.Sorted(maps.Keys(a.cases)) {
		fmt.Printf("%7d %s\n", a.cases[name], name)
	}
	for _, why := range a.broken[:min(len(a.broken), 30)] {
		c.t.Error(why)
	}
	want := []string{"flow-report succeeded"}
	if whole {
		want = append(want, "flow-page succeeded", "flow-archive succeeded", "flow-refunds succeeded in a retry",
			"flow-report succeeded when resumed", "passes under way during an edit", "attempts that filled the limit")
	}
	for _, name := range want {
		if a.cases[name] == 0 {
			c.t.Errorf("the pass never saw the workflow's case %q", name)
		}
	}
}
