package main

import (
	"regexp"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/testkit/simtime"
)

func TestOperatingAWorkflow(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		c := startShop(t, "  - {taskId: load, cron: '0 0 1 * * ?', shards: 2}\n  - {taskId: report, after: [load], expectWithin: 2h, executorMethod: hold}\n"+
			"  - {taskId: page, after: [report], when: failed, executorMethod: hold}\n")
		close(c.proceed)
		time.Sleep(time.Second)
		c.do("tasks").want(0, "report ok After load 2027-01-06T01:00:00")
		c.do("tasks", "report").want(0, "After: load (when: succeeded)", "Expected within: 2h0m0s", "Downstream: page")
		c.do("run", "load", "--wait").want(0, "these steps follow: report, page", "report succeeded", "page not needed")
		c.try("run", "load", "--only", "--for", "2027-01-03").want(1, "--only goes with a new run")
		c.do("run", "load", "--only", "--wait").want(0, "#only", "succeeded in")

		c.broken.Store(true)
		failed := c.try("run", "load", "--wait").want(2, "load failed", "report skipped (upstream)", "page succeeded", "2 of 3 steps did not succeed")
		held := regexp.MustCompile(`report@\S+`).FindString(failed.stdout)
		c.do("runs", held).want(0, "State: skipped (upstream)", "Root cause: load@", "UPSTREAM STATE")
		c.do("graph", held).want(0, "STAGE TASK AFTER", "report skipped (upstream)", "because of load@")
		c.do("graph", "report", "--mermaid").want(0, "report<br>held")
		days := []string{"backfill", "report", "--workflow", "--from", "2027-01-03", "--to", "2027-01-04"}
		c.do(append(days, "--dry-run")...).want(0, "6 instants: 6 would be run", "load would run", "report would run")
		c.try(days...).want(2, "2 succeeded, 2 failed, 2 skipped")
		c.do("run", "report", "--for", "2027-01-03").want(0, "its when is not met")

		c.broken.Store(false)
		c.do(days...).want(0, "4 requested, 2 succeeded before", "4 succeeded")
		c.do("backfill", "page", "--workflow", "--from", "2027-01-02", "--to", "2027-01-02").want(0, "2 succeeded, 1 not needed")
		c.do("runs", "page").want(0, "not needed")
	})
}
