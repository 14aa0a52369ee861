package compat_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"testing"

	"github.com/nacron/nacron"
	"github.com/nacron/nacron/internal/testkit/nacostest"
	"github.com/nacron/nacron/internal/testkit/testcompat"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/nacos"
	"github.com/nacron/nacron/pkg/protocol"
)

const schedules = `
defaults: {executorService: shop, executorMethod: work, timezone: Asia/Shanghai, startAt: "2099-01-01T00:00:00Z"}
calendars: {cn: {holidays: [2099-01-01], workdays: [2099-01-04]}}
tasks:
  - {taskId: cron, cron: "0 0 9 * * ?", calendar: cn, calendarDay: -1, endAt: "2099-12-01T00:00:00Z", params: {a: 1}}
  - {taskId: every, every: 90s}
  - {taskId: delay, fixedDelay: 1m}
  - {taskId: at, at: "2099-06-01T00:00:00Z"}
`

// Dispatchers of two releases work together only if they derive the same names, and tell the ledger and each other the
// same about the same list.
func TestWhatDispatchersShareIsAsRecorded(t *testing.T) {
	t.Parallel()
	db, client := inSQLite(t).DB, nacostest.New(t).Client(t)
	must(0, client.Publish(t.Context(), "", "schedule-tasks-prod.yaml", []byte(schedules)))
	s := must(nacron.New(nacron.Config{App: "shop", Env: "prod", DB: db, Nacos: client, Tags: map[string]string{"zone": "east"},
		Logger: slog.New(slog.DiscardHandler)}))
	var running sync.WaitGroup
	running.Go(func() { must(0, s.Run(t.Context())) })
	t.Cleanup(running.Wait)

	lines := []string{"the child of close@1 has the part " + wire.ChildPart("close@1"), "the retry of close@1 has the part " + wire.RetryPart("close@1")}
	var rows []struct{ TaskID, Source, Definition, Periods, ListKey string }
	testproc.Eventually(t, "the ledger has each task", func() bool {
		return db.Raw("SELECT task_id, source, definition, periods, list_key FROM nacron_task WHERE revision > 0").Scan(&rows).Error == nil && len(rows) == 5
	})
	for _, row := range rows {
		if row.Source == "" {
			lines = append(lines, "the list is held as the task "+row.TaskID)
			continue
		}
		lines = append(lines, fmt.Sprint("the task ", row.TaskID, " is from the list ", row.ListKey))
		var periods []wire.Period
		must(0, json.Unmarshal([]byte(row.Periods), &periods))
		lines = append(lines, fmt.Sprint("the task ", row.TaskID, " has the source ", row.Source, " and the definition ", row.Definition),
			fmt.Sprint("the task ", row.TaskID, " has the schedule ", periods[len(periods)-1].Schedule))
	}
	for _, key := range []string{"order-3", "订单 3"} {
		batchID := must(s.Trigger(t.Context(), nacron.Request{TaskID: "every", Key: key}))
		lines = append(lines, fmt.Sprintf("the key %q gives the part %s", key, must(protocol.ParseBatchID(batchID)).Part))
	}

	ctx, found := context.WithTimeout(t.Context(), testproc.Patience)
	defer found()
	must(0, client.WatchService(ctx, "nacron-dispatcher.prod", func(instances []nacos.Instance, _ error) {
		if len(instances) == 0 || instances[0].Metadata["nacron.checksum"] != s.Status().Checksum || ctx.Err() != nil {
			return
		}
		for key, value := range instances[0].Metadata {
			if key != "nacron.id" && key != "nacron.started" && key != "nacron.zone" && key != "nacron.checksum" {
				key += " = " + value
			}
			lines = append(lines, "metadata "+key)
		}
		found()
	}))
	testcompat.Record(t, "dispatchers", lines)
}
