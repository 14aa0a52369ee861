package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestTheAddressAndTheTokenComeFromTheEnvironment(t *testing.T) {
	const token = "read-0123456789abcdef"
	o := (&fakeConsole{}).serve(t, api.Access{ReadToken: token})
	t.Setenv(tokenVariable, "")
	o.try("tasks", "a").want(1, "wants a token; put it in NACRON_TOKEN")
	t.Setenv(tokenVariable, "hunter2")
	if e := o.try("tasks", "a").want(1, "NACRON_TOKEN is refused"); strings.Contains(e.stderr, "hunter2") {
		t.Error(e.stderr)
	}
	t.Setenv(tokenVariable, token)
	o.try("pause", "a").want(1, "needs the write token")
	t.Setenv(urlVariable, o.url)
	if _, _, err := runWithInput(t, "", "tasks", "a"); err != nil {
		t.Error(err)
	}
	operator{t, ""}.try("tasks").want(1, "URL must be like")
	operator{t, o.url + "/elsewhere"}.try("tasks").want(1, "there is no route")
}

func TestUsersTextStaysTextInEveryCommand(t *testing.T) {
	t.Parallel()
	const text = "订单\x1b[2J\u009b\u202e\r\a\nFORGED"
	raw, _ := json.Marshal(text)
	summary := wire.RunSummary{BatchID: "a@1", TriggerTime: 1, StartedAt: 1, Outcome: protocol.Failed, Error: text}
	gaps, notes := []api.Gap{{Service: text, Cause: api.Unreachable, Error: text}}, []wire.Note{{User: text, Detail: text}}
	task := api.Task{ID: "a", Name: text, Owner: text, List: text, Service: text, Schedule: api.Schedule{Cron: text}, Recent: []wire.RunSummary{summary}}
	o := (&fakeConsole{
		task:  api.TaskDetail{Task: task, Definition: raw, Concerns: []api.Concern{{Detail: text}}, Notes: notes, Missing: gaps},
		tasks: func(api.TaskQuery) api.TaskPage { return api.TaskPage{Tasks: []api.Task{task}, Missing: gaps} },
		runs:  func(api.RunQuery) api.RunPage { return api.RunPage{Runs: task.Recent} },
		run: func(string) (api.RunDetail, error) {
			return api.RunDetail{Notes: notes, Wait: &api.Wait{Detail: text}, RunDetail: wire.RunDetail{RunSummary: summary,
				Request: &wire.Request{Params: raw}, Shards: []wire.ShardDetail{{Result: raw, Attempts: []wire.AttemptDetail{
					{Number: 1, Instance: text, Error: text, Log: strings.ReplaceAll(text, "\n", "")}}}}}}, nil
		},
		trigger: func(api.Trigger) (api.Requested, error) { return api.Requested{BatchID: "a@1"}, nil },
		backfill: func(api.Backfill) api.Backfilled {
			return api.Backfilled{Instants: []api.Instant{{TriggerTime: 1, BatchID: "a@1"}}}
		},
		review: api.Review{Diff: "+" + strings.ReplaceAll(text, "\n", "\n+") + "\n", Problems: []api.Problem{{Message: text, Warning: true}}},
	}).serve(t, api.Access{})
	for _, command := range []string{"tasks", "tasks a", "runs a", "runs a@1", "logs a", "run a --wait",
		"backfill a --from 2020-01-01T00:00Z --to 2020-01-02T00:00Z", "publish --dry-run " + writeTaskFile(t, "tasks: []")} {
		for _, format := range []string{"--json=false", "--json"} {
			e := o.try(append(strings.Fields(command), format)...)
			if all := e.stdout + e.stderr; strings.ContainsAny(all, "\x1b\u009b\u202e\r\a") || strings.Contains(all, "\nFORGED") || !strings.Contains(all, "订单") {
				t.Errorf("%s %s printed %q", command, format, all)
			}
			if format == "--json" && !json.Valid([]byte(e.stdout)) {
				t.Errorf("%s --json printed %q", command, e.stdout)
			}
		}
	}
	stdout, _, _ := runWithInput(t, "", "__complete", "pause", "--url", o.url, "")
	if lines := strings.Split(stdout, "\n"); len(lines) != 3 || printable(stdout) != stdout || !strings.HasPrefix(stdout, "a\t订单") {
		t.Errorf("the completions are %q", stdout)
	}
}

func TestTablesLineUpOnATerminal(t *testing.T) {
	var table textTable
	table.add("TASK", "STATE")
	table.add("订单关闭", "ok")
	table.add("cafe\u0301", "ok")
	table.add(clipped("一二三四五六", 8), "")
	if got, want := table.String(), "TASK      STATE\n订单关闭  ok\ncafe\u0301      ok\n一二...\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestListingsJoinPagesAndWarnOfGapsOnce(t *testing.T) {
	t.Parallel()
	gaps := []api.Gap{{Service: "billing", Cause: api.NoInstance, Error: "it has no instance"}}
	o := (&fakeConsole{
		tasks: func(q api.TaskQuery) api.TaskPage {
			page := api.TaskPage{Total: 450}
			for i := q.Offset; i < min(q.Offset+q.Limit, page.Total); i++ {
				page.Tasks = append(page.Tasks, api.Task{ID: fmt.Sprint("t", i)})
			}
			if q.Offset < 400 {
				page.Missing = gaps
			}
			return page
		},
		runs: func(q api.RunQuery) api.RunPage {
			return map[string]api.RunPage{"": {Next: "empty"}, "empty": {Next: "last", Runs: []wire.RunSummary{{BatchID: "a@2"}}},
				"last": {Runs: []wire.RunSummary{{BatchID: "a@1"}}}}[q.Before]
		},
	}).serve(t, api.Access{})

	var page api.TaskPage
	e := o.do("tasks", "--limit", "1000", "--json")
	if err := json.Unmarshal([]byte(e.stdout), &page); err != nil || len(page.Tasks) != 450 || page.Tasks[449].ID != "t449" || !slices.Equal(page.Missing, gaps) {
		t.Errorf("%d tasks, missing %v, %v", len(page.Tasks), page.Missing, err)
	}
	if e.stderr != "warning: the runs of billing are missing: the service has no instance\n" {
		t.Errorf("stderr %q", e.stderr)
	}
	o.do("tasks", "--limit", "201").want(0, "t200", "201 of 450 tasks")
	o.do("runs", "a").want(0, "a@2", "a@1")
	o.do("runs", "a", "--limit", "1").want(0, "there may be earlier runs")
}

// The fake has no action, so a command that got as far as one would fail in another way.
func TestSlipsAreRefusedBeforeAnyAction(t *testing.T) {
	t.Parallel()
	o := (&fakeConsole{}).serve(t, api.Access{})
	const at = "2020-01-01T00:00Z"
	for command, want := range map[string]string{
		"runs":                      "give a task ID or a batch ID: nacron runs settle",
		"runs a@x":                  "is not <taskId>@",
		"runs a@1 --outcome failed": "--outcome does not go with a batch ID",
		"runs a --outcome ok":       "is not one of succeeded, failed",
		"runs a --limit 0":          "not between 1 and 100000",
		"tasks --state broken":      "is not one of ok, paused",
		"tasks a --owner ann":       "--owner does not go with one task",
		"logs a@1 --shard -1":       "negative",
		"run a@1 --for " + at:       "--for does not go with it",
		"run a --failed-shards":     "needs one run",
		"run a --force":             "--force goes with --for",
		"run a --for=":              "--for is empty",
		"run a --key=":              "--key is empty",
		"run a --key=\xb6":          "not UTF-8",
		"run a --params {a:1}":      "--params is not JSON",
		"run a --params \"\xb6\"":   "not UTF-8",
		"run a --for 2020-01-01":    "the task names no timezone",
		"run a --key k --for " + at: "--key needs --force",

		"run a@1 --failed-shards --params 1":               "--params does not go with --failed-shards",
		"run a --params " + strings.Repeat("1", 65537):     "the limit is 65536",
		"backfill a --from " + at:                          `"to" not set`,
		"backfill a --to= --from " + at:                    "--to is empty",
		"backfill a --from 2021-01-01T00:00Z --to " + at:   "--to is before --from",
		"backfill a --from 9999-01-01T00:00Z --to 9999-01": "is not a time",
		"publish a.yaml --list=":                           "--list is empty",
	} {
		o.try(strings.Split(command, " ")...).want(1, want)
	}
}
