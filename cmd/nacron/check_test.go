package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/tasklist"
)

const checkDefaults = "defaults: {executorService: s, executorMethod: m}\ntasks:\n"

// runWithInput runs the command line in this process.
func runWithInput(t *testing.T, stdin string, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	var out, errOut strings.Builder
	root := newRootCommand()
	root.SetArgs(args)
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&errOut)
	err = root.ExecuteContext(t.Context())
	return out.String(), errOut.String(), err
}

func TestCheckReadsAFile(t *testing.T) {
	stdout, stderr, err := runWithInput(t, "", "check", "../../internal/tasklist/testdata/schedule-tasks-prod.yaml")
	if err != nil || stderr != "" || !strings.Contains(stdout, "1 task, no faults") || !strings.Contains(stdout, "order_timeout_close") {
		t.Errorf("stdout %q, stderr %q, error %v", stdout, stderr, err)
	}
	if _, _, err := runWithInput(t, "", "check", "absent.yaml"); err == nil || !strings.Contains(err.Error(), "absent.yaml") {
		t.Errorf("got %v", err)
	}
}

func TestCheckReportsEveryFault(t *testing.T) {
	for list, want := range map[string][]string{
		checkDefaults + "- {taskId: a, cron: x}\n- {taskId: b, \"\\e[2J\": 1}\n": {`stdin:3: task "a": cron "x"`, `stdin:4: task "b": unknown field "\x1b[2J"`},
		"tasks:\n\t- taskId: a": {"stdin:2: invalid YAML"},
	} {
		stdout, stderr, err := runWithInput(t, list, "check", "--json", "-")
		lines := strings.Split(strings.TrimSpace(stderr), "\n")
		if err == nil || stdout != "" || len(lines) != len(want) {
			t.Fatalf("stdout %q, stderr %q, error %v", stdout, stderr, err)
		}
		for i, line := range lines {
			if !strings.HasPrefix(line, want[i]) {
				t.Errorf("got %s, want %s", line, want[i])
			}
		}
	}
}

func TestCheckJSONStandsAloneDespiteWarnings(t *testing.T) {
	const name = "订单\x1b\x7f\u009b\u202e\U000e0001"
	stdout, stderr, err := runWithInput(t, checkDefaults+fmt.Sprintf("- {taskId: a, cron: '@daily', name: %q}", name), "check", "-", "--json")
	if err != nil || !strings.Contains(stderr, "stdin:3: warning:") || printable(stdout) != stdout {
		t.Fatalf("stdout %q, stderr %q, error %v", stdout, stderr, err)
	}
	var got struct{ Tasks []map[string]any }
	if err := json.Unmarshal([]byte(stdout), &got); err != nil || len(got.Tasks) != 1 {
		t.Fatalf("%v in %s", err, stdout)
	}
	if got.Tasks[0]["name"] != name || got.Tasks[0]["timeoutMs"] != 30000.0 {
		t.Errorf("got %v", got.Tasks[0])
	}
	if stdout, _, err := runWithInput(t, "tasks: []", "check", "-", "--json"); err != nil || stdout != "{\n  \"tasks\": []\n}\n" {
		t.Errorf("stdout %q, error %v", stdout, err)
	}
}

func TestCheckSummary(t *testing.T) {
	text := checkDefaults + `
- {taskId: a, cron: "0 0 9 * * ?", timezone: Asia/Shanghai}
- {taskId: b, cron: "@daily", startAt: 2031-01-01T00:00:00Z}
- {taskId: c, cron: "@daily", endAt: 2030-01-01T12:00:00Z}
- {taskId: d, cron: "@daily", enabled: false}
- {taskId: f, every: 90m, startAt: 2029-12-31T23:00:00Z}
- {taskId: g, fixedDelay: 30s}
- {taskId: h, at: 2029-01-01T00:00:00Z}
- {taskId: i, at: 2031-01-01 09:00, timezone: Asia/Tokyo}
- {taskId: j, cron: "@daily", calendarDay: -1}
`
	for i := range maxSummaryTasks {
		text += fmt.Sprintf("- {taskId: e%d}\n", i)
	}
	list, err := tasklist.Parse("f", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(summarize("f", list, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))), " ")
	for _, want := range []string{
		"f: 29 tasks", "next Tue 2030-01-01T09:00:00+08:00 a", "next Wed 2031-01-01T00:00:00Z b",
		"no further runs c", "disabled d", "by timer, parent or request e10 and 9 more",
		"next Tue 2030-01-01T00:30:00Z f", "30s after each run g", "already past: 2029-01-01T00:00:00Z h",
		"next Wed 2031-01-01T09:00:00+09:00 i", "next Thu 2030-01-31T00:00:00Z j",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in %s", want, got)
		}
	}
}

func TestCheckSeveralFilesAndConfigs(t *testing.T) {
	config, err := os.ReadFile("../../internal/tasklist/testdata/orderTimeoutTask.json")
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"parent.yaml": checkDefaults + "- {taskId: a, children: [b]}",
		"child.yaml":  checkDefaults + "- {taskId: b}",
		"copy.yaml":   checkDefaults + "\n- {taskId: b}",
		"old.yaml":    "calendars: {cn: {validUntil: 2020-12-31}}\n" + checkDefaults + "- {taskId: c, every: 1h, calendar: cn, timezone: UTC}",
		"order.json":  string(config),

		"scheduler.shop.eu.orderTimeoutTask.json": string(config),
		"scheduler.shop.other":                    string(config),
		"scheduler.shop.broken":                   `{"handler": "h" "cron"}`,
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for args, want := range map[string]struct {
		stdout, stderr string
		fails          bool
	}{
		"parent.yaml child.yaml":        {"child.yaml: 1 task, no faults", "", false},
		"parent.yaml child.yaml --json": {`"taskId": "b"`, "", false},
		"parent.yaml":                   {"", "pass the other lists too", true},
		"child.yaml copy.yaml":          {"", "in child.yaml:3 and in copy.yaml:4", true},
		"child.yaml ./child.yaml":       {"", "", true},
		"old.yaml --json":               {`"validUntil": "2020-12-31"`, `old.yaml:4: warning: task "c": calendar "cn" ran out`, false},
		"order.json":                    {"APP.orderTimeoutTask", "give --app", false},
		"order.json --app shop --json":  {`"taskId": "shop.orderTimeoutTask"`, "", false},

		"scheduler.shop.eu.orderTimeoutTask.json --json": {`"executorService": "shop.eu"`, "", false},
		"scheduler.shop.other":                           {"", `the data ID says "other"`, true},
		"scheduler.shop.other --app bank":                {"", "is not \"scheduler.bank.", true},
		"scheduler.shop.broken":                          {"", "invalid JSON", true},
	} {
		stdout, stderr, err := runWithInput(t, "", strings.Fields("check "+args)...)
		has := func(got, want string) bool { return strings.Contains(got, want) && (got == "") == (want == "") }
		if (err != nil) != want.fails || !has(stdout, want.stdout) || !has(stderr, want.stderr) {
			t.Errorf("%s: stdout %q, stderr %q, error %v", args, stdout, stderr, err)
		}
	}
}

func TestCheckSaysWhatAWeekdayAndADailyIntervalMean(t *testing.T) {
	_, stderr, err := runWithInput(t, "defaults: {executorService: s, executorMethod: m, timezone: Asia/Shanghai}\ntasks:\n"+
		"- {taskId: a, cron: '0 0 1 ? * 1'}\n- {taskId: b, every: 1d}\n", "check", "-")
	for _, want := range []string{`stdin:3: task "a": note: in weekday "1", 1 is Sunday`, `stdin:4: warning: task "b": every: 1d counts from midnight UTC, so it fires at 08:00`} {
		if err != nil || !strings.Contains(stderr, want) {
			t.Errorf("got %q, %v; want %s", stderr, err, want)
		}
	}
}
