package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/simtime"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestRunATaskAndLookAtIt(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		c := startShop(t, "- {taskId: 结算, name: 日结, owner: ann, children: ['..']}\n- {taskId: '..'}\n")
		c.try("logs", "结算").want(1, "no recent run of 结算")
		id := c.do("run", "结算", "--params", `{"shop": 7}`, "--key", "ticket-1", "--wait").want(0, "succeeded in").line()
		var again api.RunDetail
		if err := json.Unmarshal([]byte(c.do("run", "结算", "--params", `{"shop":7}`, "--key", "ticket-1", "--wait", "--json").stdout), &again); err != nil ||
			again.BatchID != id || again.Outcome != protocol.Succeeded {
			t.Errorf("with the same key: %+v, %v", again, err)
		}
		c.wantSettlements(1, "task_id = '结算'")
		c.wantSettlements(1, "params = ?", `{"shop":7}`)

		child := strings.Fields(strings.Split(c.until(" succeeded", "runs", "..").stdout, "\n")[1])[0]
		c.do("runs", id).want(0, "State: succeeded", `Params: {"shop":7}`, "1 succeeded", child+" succeeded", "(self-declared) run")
		c.do("runs", child).want(0, "Parent: "+id)
		c.do("runs", "结算", "--outcome", "succeeded").want(0, id, "+08:00 succeeded")
		c.until("msg=settling shard=0", "logs", "结算").want(0, "-- attempt 1 succeeded")
		c.do("tasks", "结算").want(0, "Name: 日结", "Children: ..", id, `"executorMethod": "settle"`)
		if e := c.do("tasks", "--owner", "ann").want(0, "结算 ok", "succeeded shop 日结"); strings.Count(e.stdout, "\n") != 2 {
			t.Errorf("the filter left:\n%s", e.stdout)
		}
		c.try("run", "absent").want(1, `"absent"`)
		c.try("cancel", id).want(1, `too late`, `"succeeded"`)

		for typed, want := range map[string]string{"结": "结算\t日结\n:", "结算@": id + "\tsucceeded\n:", "算": ":"} {
			if got, _, _ := runWithInput(t, "", "__complete", "logs", "--url", c.url, typed); !strings.HasPrefix(got, want) {
				t.Errorf("%s completes to %q, want %q", typed, got, want)
			}
		}

		for _, server := range c.executors {
			server.CloseClientConnections()
			server.Close()
		}
		c.do("tasks").want(0, "结算", "warning: the runs of shop are missing")
		c.try("run", "结算").want(1, "repeat the command with --key")
	})
}

func TestRetryOnlyTheFailedShards(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		c := startShop(t, "- {taskId: settle, shards: 3}\n")
		c.broken.Store(true)
		id := c.try("run", "settle", "--wait").want(2, "failed: the bank is closed").line()
		c.do("runs", id).want(0, "Shards: 2 of 3 succeeded", "2 1 failed", "the bank is closed")
		c.until("shard=2", "logs", id, "--shard", "2").want(0, "attempt 1 failed: the bank is closed")
		c.do("logs", id).want(0, "this is shard 0 of 3")
		c.try("logs", id, "--shard", "3").want(1, "has 3 shards")
		c.until("settle failed", "tasks", "--state", "failed")

		c.broken.Store(false)
		retry := c.do("run", id, "--failed-shards", "--wait").line()
		c.do("run", id, "--failed-shards").want(0, retry, "nothing was started")
		c.do("runs", id).want(0, "Retried as: "+retry)
		c.do("runs", retry).want(0, "Retry of: "+id, "3 of 3 succeeded", "succeeded (carried)")
		for shard := range 3 {
			c.wantSettlements(1, "shard = ?", shard)
		}
		c.try("run", retry, "--failed-shards").want(1, "has succeeded")
	})
}

func TestAPartialRunIsRetriedOnlyByForce(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		c := startShop(t, "- {taskId: pay, executorMethod: commit}\n")
		id := c.try("run", "pay", "--wait").want(2).line()
		c.try("run", id, "--failed-shards").want(1, "has failed as partial", "--force confirms it")
		c.do("run", id).want(0, "nothing was started", "--failed-shards --force")
		c.do("run", id, "--failed-shards", "--force").want(0, "#retry-")
	})
}

func TestARequestedRunIsRunAgainWithItsParams(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		c := startShop(t, "- {taskId: refund, params: [1]}\n")
		id := c.do("run", "refund", "--params", "[7]", "--wait").line()
		c.do("run", id).want(0, "nothing was started: that instant has succeeded")
		again := []string{"run", id, "--force", "--key", "audit", "--wait"}
		c.do(again...).want(0, "#rerun-")
		c.do(again...).want(0, "nothing was started: this key has its run already")
		c.wantSettlements(2, "params = '[7]'")
	})
}

func TestADryRunOfAnOpenRangeSaysHowToRunJustThat(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		c := startShop(t, "- {taskId: tick, every: 1s, enabled: false}\n")
		from := []string{"backfill", "tick", "--from", time.Now().Add(-3 * time.Second).Format(time.RFC3339)}
		plan := c.until("would run", slices.Concat(from, []string{"--to", time.Now().Add(time.Hour).Format(time.RFC3339), "--dry-run"})...)
		_, to, _ := strings.Cut(plan.stderr, "give --to ")
		c.do(slices.Concat(from, []string{"--to", strings.TrimSpace(to)})...)
		c.wantSettlements(int64(strings.Count(plan.stdout, "would run")), "1 = 1")
	})
}

func TestBackfillRunsEachInstantOnce(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		// Its hour is half a day away, so the schedule itself runs nothing during the test.
		zone := zoneOf(api.Schedule{Timezone: "Asia/Shanghai"})
		last := time.Now().In(zone).Add(-12 * time.Hour).Truncate(time.Hour)
		day := func(ago int) string { return last.AddDate(0, 0, -ago).Format(time.DateOnly) }
		c := startShop(t, fmt.Sprintf("- {taskId: daily, cron: '0 %d * * *'}\n", last.Hour()))
		all := []string{"backfill", "daily", "--from", day(3), "--to", day(0)}
		c.until("would run", append(all, "--dry-run")...).want(0, "4 instants: 4 would be run")
		c.do("runs", "daily@"+last.Format("2006-01-02T15:04")).want(0, "State: not started", "Why: nothing was recorded about that time")
		c.do("runs", "daily@"+last.AddDate(0, 0, 1).Format(time.RFC3339)).want(0, "Why: its time is still to come")

		c.do("run", "daily", "--for", day(2), "--wait")
		c.do("run", "daily", "--for", day(2)+last.Format(" 15:04"), "--wait").want(0, "nothing was started: that instant has succeeded")
		c.try("run", "daily", "--for", day(2)+last.Format(" 15")+":07").want(1, "has no instant at")
		c.wantSettlements(1, "1 = 1")

		c.broken.Store(true)
		c.try(all...).want(2, "4 instants: 3 requested, 1 succeeded before", "the bank is closed", "0 succeeded, 3 failed")
		c.broken.Store(false)
		c.do(all...).want(0, "3 requested", "3 succeeded")
		c.do(all...).want(0, "4 succeeded before", "nothing to run")
		for ago := range 4 {
			c.wantSettlements(1, "at = ?", last.AddDate(0, 0, -ago).UnixMilli())
		}

		forced := slices.Concat(all, []string{"--force", "--key", "audit", "--params", "[1]"})
		c.do(append(forced, "--no-wait")...).want(0, "#rerun")
		var report backfillReport
		if err := json.Unmarshal([]byte(c.do(append(forced, "--json")...).stdout), &report); err != nil ||
			len(report.Instants) != 4 || report.Instants[3].Outcome != protocol.Succeeded || report.Instants[3].TriggerTime != last.UnixMilli() {
			t.Errorf("got %+v, %v", report, err)
		}
		c.wantSettlements(4, "params = '[1]'")
		c.do("runs", "daily", "--from", day(0), "--outcome", "failed").want(0, fmt.Sprint("daily@", last.UnixMilli()))
		c.try("backfill", "daily", "--from", day(-3), "--to", day(-4)).want(1, "in the future")
	})
}

func TestABackfillCanBeStopped(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		c := startShop(t, "- {taskId: hold, executorMethod: hold, timeoutMs: 0, every: 1h, enabled: false}\n")
		from := time.Now().Add(-5 * time.Hour).Truncate(time.Hour)
		span := []string{"backfill", "hold", "--from", from.Format(time.RFC3339), "--to", from.Add(3 * time.Hour).Format(time.RFC3339)}
		c.until("#rerun", slices.Concat(span, []string{"--no-wait"})...)
		c.do(slices.Concat(span, []string{"--cancel"})...).want(0, "4 runs cancelled")
		c.try("cancel", "hold").want(1, "all have an outcome")
	})
}

func TestFollowALogAndCancelARun(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		c := startShop(t, "- {taskId: hold, executorMethod: hold, timeoutMs: 0}\n")
		first := c.do("run", "hold").line()
		logs := runInBackground(t, "logs", first, "--follow", "--url", c.url)
		logs.await("msg=holding")

		waiting := runInBackground(t, "run", "hold", "--wait", "--url", c.url)
		second := waiting.await(`^(hold@\S+)\n`)[1]
		c.do("runs", second).want(0, "Why: it is queued behind an earlier run ("+first+")")
		c.try("cancel", "hold").want(1, first+" is running", second+" is waiting")
		c.do("cancel", second).want(0, second+" is cancelled")
		c.try("run", "hold", "--key", strings.SplitN(second, "#manual-", 2)[1], "--wait").want(3, second+" cancelled")

		close(c.proceed)
		logs.await(`^-- .*attempt 1, on .*\n.*msg=holding\n.*msg=released\n-- attempt 1 succeeded\n$`)
	})
}

func TestPauseResumeAndPublish(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		const entry = "- taskId: daily # 日结\n  cron: '0 9 1 1 *'\n"
		c := startShop(t, entry)
		wantList := func(want string) {
			t.Helper()
			if got, err := os.ReadFile(c.taskFile); err != nil || string(got) != want {
				t.Fatalf("the list is %q, want %q (%v)", got, want, err)
			}
		}
		c.do("pause", "daily").want(0, "daily is now paused")
		c.do("pause", "daily").want(0, "daily was already paused")
		c.until("daily paused", "tasks")
		c.do("resume", "daily").want(0, "daily is now enabled")
		c.until("daily ok", "tasks")
		c.do("tasks", "daily").want(0, "(self-declared) pause", "(self-declared) resume")

		list := shopDefaults + entry + "- {taskId: 对账, every: 24h, enabled: false}\n"
		c.do("publish", writeTaskFile(t, list), "--dry-run").want(0, "+- {taskId: 对账", "对账 added")
		c.try("publish", writeTaskFile(t, list)).want(1, "give --yes")
		c.try("runs", "对账").want(1)
		c.do("publish", writeTaskFile(t, "\ufeff"+strings.ReplaceAll(list, "\n", "\r\n")), "--yes").want(0, "published "+c.taskFile+": 2 tasks")
		wantList(list)
		c.until("对账 paused", "tasks")

		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(list)
		gbk, _ := simplifiedchinese.GBK.NewEncoder().String(list)
		c.do("publish", writeTaskFile(t, utf16), "--list", c.taskFile, "--yes").want(0, "already has this text")
		for content, want := range map[string]string{
			gbk:                                 "tasks.yaml:3: this line is not in the UTF-8 encoding",
			"\ufeff" + gbk:                      "tasks.yaml:3: this line is not in the UTF-8 encoding",
			utf16 + "#\x00\x00\xd8\n\x00":       "tasks.yaml:6: this line has a damaged character",
			list + "- {taskId: b, cron: x}\n":   `tasks.yaml:6: task "b": cron "x"`,
			`{"taskName": "a", "handler": "b"}`: "not a list",
			"":                                  "tasks.yaml",
		} {
			c.try("publish", writeTaskFile(t, content), "--yes").want(1, want)
		}
		c.try("publish", writeTaskFile(t, "tasks: []"), "--list", "other.yaml", "--yes").want(1, "other.yaml")
		wantList(list)
	})
}
