package tasklist

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/nacron/nacron/internal/task"
)

const everyChannel = `tasks: []
alerts:
  language: ZH
  console: http://[::1]:8080/nacron/
  x-note: ours
  channels:
    运维: {type: DingTalk, env: NACRON_ALERT_OPS, mention: [13800001111, all, all]}
    audit: &audit {type: webhook, env: NACRON_ALERT_AUDIT, owners: "*"}
    finance: {type: mail, env: NACRON_ALERT_SMTP, to: o'neil@example.com, owners: [finance, 财务], kinds: [Failed, slow]}
    copy: {<<: *audit, type: lark, owners: null}
`

func wantAlertsRoundTrip(t *testing.T, alerts *Alerts) {
	t.Helper()
	document := Document(nil)
	document["alerts"] = alerts
	data, err := json.Marshal(document)
	if err != nil {
		t.Fatal(err)
	}
	if list := usable(t, string(data)); len(list.Problems) > 0 || !cmp.Equal(alerts, list.Alerts) {
		t.Errorf("%s: %v (-before +after):\n%s", data, list.Problems, cmp.Diff(alerts, list.Alerts))
	}
}

func TestAlerts(t *testing.T) {
	for text, want := range map[string]*Alerts{
		"tasks: []":                         nil,
		"tasks: []\nalerts:":                nil,
		"tasks: []\nalerts: {channels: {}}": {Language: "en"},
		everyChannel: {Language: "zh", Console: "http://[::1]:8080/nacron", Channels: []Channel{
			{Name: "运维", Type: "dingtalk", Env: "NACRON_ALERT_OPS", Mention: []string{"13800001111", "all"}},
			{Name: "audit", Type: "webhook", Env: "NACRON_ALERT_AUDIT", Owners: []string{"*"}},
			{Name: "finance", Type: "mail", Env: "NACRON_ALERT_SMTP", To: []string{"o'neil@example.com"},
				Owners: []string{"finance", "财务"}, Kinds: []string{"failed", "slow"}},
			{Name: "copy", Type: "lark", Env: "NACRON_ALERT_AUDIT"},
		}},
	} {
		list := usable(t, text)
		if diff := cmp.Diff(want, list.Alerts); diff != "" || len(list.Problems) > 0 {
			t.Errorf("%s: %v (-want +got):\n%s", text, list.Problems, diff)
		}
		wantAlertsRoundTrip(t, list.Alerts)
	}
}

func TestAlertFaultsKeepTheLastGoodAlertsAndStopNoTask(t *testing.T) {
	const pasted = "https://bot.example/?key=TOKEN"
	channel := func(keys string) string { return "{channels: {ops: {" + keys + "}}}" }
	lark := func(keys string) string { return channel("type: lark, env: NACRON_ALERT_A, " + keys) }
	mail := func(keys string) string { return channel("type: mail, env: NACRON_ALERT_A, " + keys) }
	previous := Link([]List{usable(t, everyChannel)}, nil)
	for typed, want := range map[string]string{
		"[a]":                          "expected the keys",
		pasted:                         "found (a URL)",
		"{}":                           "channels is required",
		"{channels: [a]}":              "a name for each channel",
		"{channels: {}, channels: {}}": "duplicate key",
		"{channels: {}, Language: en}": `did you mean "language"`,
		"{channels: {}, language: fr}": `"fr" is not one of`,

		"{channels: {}, console: 'javascript:a()'}":       "expected a URL",
		"{channels: {}, console: 'https://a:TOKEN@b/'}":   "expected a URL",
		"{channels: {}, console: 'https://a/<at>@all'}":   "expected a URL",
		"{channels: {'a b': {}}}":                         "a channel's name",
		"{channels: {ops: '" + pasted + "'}}":             `channel "ops": expected the keys`,
		"{channels: {" + strings.Repeat("a,", 101) + "}}": "the limit is 100",

		"{channels: {a: &a {type: lark, env: NACRON_ALERT_A}, a: *a}}": "rename one",

		channel("env: NACRON_ALERT_A"):                    "type is required",
		channel("type: lark"):                             "env is required",
		channel("type: slack, env: NACRON_ALERT_A"):       `"slack" is not one of`,
		channel("type: lark, env: NACRON_SECRET"):         "NACRON_ALERT_ and",
		channel("type: lark, env: '" + pasted + "'"):      "NACRON_ALERT_ and",
		channel("type: lark, env: NACRON_ALERT_A_SECRET"): "is for a secret",

		lark("url: '" + pasted + "'"):                       "does not belong in a list",
		lark("secret: TOKEN"):                               "does not belong in a list",
		lark("owner: a"):                                    `did you mean "owners"`,
		lark("owners: []"):                                  "owners is empty",
		lark("owners: [a, '']"):                             "an item is empty",
		lark("owners: {a: b}"):                              "expected a single value",
		lark("kinds: [waiting]"):                            `"waiting" is not one of`,
		lark(`mention: ['a"></at>']`):                       "is not a user ID",
		lark("mention: [" + strings.Repeat("a,", 21) + "]"): "the limit is 20",
		lark("to: a@example.com"):                           "only for mail",
		mail(""):                                            "to is required",
		mail(`to: "a@example.com\r\nBcc: b@example.com"`):   "is not an address",
		mail("to: a@example.com, mention: all"):             "only for dingtalk",
	} {
		list := Link([]List{usable(t, listOf("taskId: a")+"alerts: "+typed)}, previous)[0]
		got := fmt.Sprint(list.Problems)
		if len(list.Problems) != 1 || !strings.HasPrefix(got, "[tasks.yaml:4: alerts: ") || !strings.Contains(got, want) || strings.Contains(got, "TOKEN") {
			t.Errorf("%s: got %s, want %s", typed, got, want)
		}
		if len(list.Tasks) != 1 || list.Partial || len(list.Rejected) > 0 || list.Alerts != previous[0].Alerts {
			t.Errorf("%s: got %+v", typed, list)
		}
	}
}

func TestWhichAlertsAreInForce(t *testing.T) {
	const ops = "\n    ops: {type: lark, env: NACRON_ALERT_OPS}"
	var running []List
	for _, step := range []struct{ text, want string }{
		{"tasks: []\nalerts:\n  channels:\n    bad: {}", "none"},
		{"tasks: []\nalerts:\n  channels:\n    bad: {}" + ops, "ops"},
		{everyChannel, "运维"},
		{"tasks: []\nalerts:\n  channels:\n    bad: {}" + ops, "运维"},
		{"tasks: [", "运维"},
		{"tasks: [{}]\nalerts:\n  channels:" + ops, "ops"},
		{"tasks: []", "none"},
	} {
		list, _ := Parse("tasks.yaml", []byte(step.text))
		running = Link([]List{list}, running)
		got := "none"
		if a := running[0].Alerts; a != nil {
			got = a.Channels[0].Name
		}
		if got != step.want {
			t.Errorf("%s: the first channel is %s, want %s", step.text, got, step.want)
		}
	}
}

func TestWarnAfter(t *testing.T) {
	list := usable(t, strings.Replace(listOf("taskId: a", "taskId: b, warnAfter: null", "taskId: c, warnAfter: 30s",
		"taskId: d, warnAfter: 1h, timeoutMs: 0"), "{", "{warnAfter: 1m, ", 1))
	for i, want := range []time.Duration{time.Minute, 0, 30 * time.Second, time.Hour} {
		if got := list.Tasks[i].WarnAfter; got != want {
			t.Errorf("%s: got %v, want %v", list.Tasks[i].ID, got, want)
		}
	}
	if got := fmt.Sprint(list.Problems); len(list.Problems) != 1 || !strings.Contains(got, `:5: warning: task "c": an attempt times out after 30s`) {
		t.Errorf("got %s", got)
	}
	wantRoundTrip(t, task.Tasks(list.Tasks))
	if config := configOf(t, withHandler(`"warnAfter": "5s"`)); config.Tasks[0].WarnAfter != 5*time.Second || config.Tasks[0].Params != nil {
		t.Errorf("got %+v", config)
	}
}
