package tasklist

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/task"
)

func TestFieldSpellings(t *testing.T) {
	for typed, want := range map[string]string{
		"timeoutMs: '1500'":                  `"timeoutMs":1500,`,
		"timeoutMs: 60_000":                  `"timeoutMs":60000,`,
		"timeoutMs: 6e4":                     `"timeoutMs":60000,`,
		"warnAfter: 1500ms":                  `"warnAfter":"1.5s",`,
		"retryCount: 2.0":                    `"retryCount":2,`,
		"enabled: 'False'":                   `"enabled":false`,
		"enabled: off":                       `"enabled":false`,
		"route: Hash":                        `"route":"hash"`,
		"catchUp: 1d12h":                     `"catchUp":"36h"`,
		"catchUp: 168h":                      `"catchUp":"7d"`,
		"catchUp: 90m":                       `"catchUp":"1h30m"`,
		"retryDelay: 0.25s":                  `"retryDelay":"250ms"`,
		"retryDelay: 10m":                    `"retryMaxDelay":"10m"`,
		"cron: ' 0 0  9 ? * mon '":           `"cron":"0 0 9 ? * MON"`,
		"cron: '@Daily'":                     `"cron":"@daily"`,
		"name: 1.10":                         `"name":"1.10"`,
		"startAt: 2027/1/2 3:04 +0530":       `"startAt":"2027-01-01T21:34:00Z"`,
		"startAt: 2027-01-02, timezone: PRC": `"startAt":"2027-01-01T16:00:00Z"`,

		"params: [0.1000000000000000000001, 1e400, +5, .5, 5., 0x1F, 1_000]": `[0.1000000000000000000001,1e400,5,0.5,5.0,31,1000]`,
		"params: [007, 2027_01, 2027-01-31 09:00:00, no, '1', !!str 2, .]":   `["007","2027_01","2027-01-31 09:00:00","no","1","2","."]`,
		"params: {b: True, 1: ~, a: ' x '}":                                  `{"1":null,"a":" x ","b":true}`,
		"x-a: &a {k: 1, l: 1}, params: {<<: [*a, {k: 2, m: 2}], l: 3}":       `{"k":1,"l":3,"m":2}`,
	} {
		got, err := json.Marshal(good(t, listOf("taskId: a, "+typed))[0])
		if err != nil || !strings.Contains(string(got), want) {
			t.Errorf("%s:\n got %s, %v\nwant %s", typed, got, err, want)
		}
	}
}

func TestFieldFaults(t *testing.T) {
	cases := map[string]string{
		"handler: m":                         `did you mean "executorMethod"?`,
		"retry_count: 1":                     `did you mean "retryCount"?`,
		"warnAfter: 0s":                      "not between 1ms and",
		"colour: red":                        `"x-"`,
		"name: a, name: b":                   `duplicate field "name"`,
		"name: [a]":                          "name: expected a single value, but found a list",
		"name: !urgent a":                    `tag "!urgent"`,
		"<<: 5":                              `"<<" needs a mapping`,
		"cron: ''":                           "cron: it is empty",
		"cron: '0 0 9 * * 1'":                `"0 0 9 ? * MON"`,
		"cron: '0 0 9 * * ？'":                "full-width",
		"executorService: “orders”":          `cannot contain '“'`,
		"executorService: '@@orders'":        "GROUP@@name",
		"executorService: 'http://orders'":   "is a URL",
		"executorMethod: ~":                  "executorMethod: it is empty",
		"timeoutMs: 30s":                     "write 30000",
		"timeoutMs: -1":                      "whole number of milliseconds",
		"timeoutMs: 99999999999999999999":    "whole number of milliseconds",
		"retryCount: 101":                    "0 to 100",
		"retryCount: 1.5":                    "0 to 100",
		"retryDelay: 5":                      `"5s" for seconds`,
		"retryDelay: -1s":                    "not between",
		"retryDelay: 1500us":                 "whole number of milliseconds",
		"retryDelay: 1m, retryMaxDelay: 10s": "longer than retryMaxDelay",
		"catchUp: 0s":                        "not between 1s and 366d",
		"catchUp: 999999d":                   "not between 1s and 366d",
		"catchUp: 2 days":                    "not a duration",
		"enabled: ~":                         "neither true nor false",
		"params: {a: 1, a: 2}":               `duplicate key "a"`,
		"params: [.inf]":                     "JSON has no .inf",
		"params: {{date}}":                   "a key must be text",
		"params: &p [*p]":                    "inside its own anchor",
		"startAt: 01/02/2027":                "not a time such as",
		"startAt: 2027-02-30T00:00:00Z":      "that exists",
		"startAt: 0001-01-01T00:00:00Z":      "1970",
		"startAt: 2027-01-01T00:00:00":       "has no offset",

		"timezone: CST, startAt: 2027-01-01":                         "Asia/Shanghai",
		"timezone: UTC, endAt: 2027-01-31":                           "2027-01-31T23:59:59",
		"timezone: Europe/Berlin, startAt: 2027-03-28 02:30":         "skip",
		"timezone: Europe/Berlin, startAt: 2027-10-31 02:30":         `"2027-10-31T02:30:00+02:00" or "2027-10-31T02:30:00+01:00"`,
		"startAt: 2027-01-02T00:00:00Z, endAt: 2027-01-01T00:00:00Z": "endAt is before startAt",

		"name: " + strings.Repeat("n", 513):                            "limit is 512",
		"executorMethod: " + strings.Repeat("m", 256):                  "limit is 255",
		"params: " + strings.Repeat("p", limits.MaxParamsBytes-1):      "64 KiB",
		"params: " + strings.Repeat("[", 33) + strings.Repeat("]", 33): "32 levels",
	}
	for typed, want := range cases {
		list := usable(t, listOf("taskId: a, "+typed))
		if p := list.Problems; len(list.Tasks) != 0 || len(p) != 1 || p[0].Line != 3 || p[0].TaskID != "a" || !strings.Contains(p[0].Message, want) {
			t.Errorf("%.80s:\n got %v\nwant %s", typed, p, want)
		}
	}
}

func TestRequiredFields(t *testing.T) {
	list := usable(t, "tasks:\n- name: a\n-\n")
	if len(list.Problems) != 4 || !list.Partial || list.Problems[3].Line != 3 {
		t.Errorf("got %+v", list)
	}
}

func TestDefaultTimeIsReadInEachTasksZone(t *testing.T) {
	tasks := good(t, "defaults: {executorService: s, executorMethod: m, startAt: 2027-01-01, timezone: UTC}\n"+
		"tasks: [{taskId: a}, {taskId: b, timezone: Asia/Tokyo}, {taskId: c, startAt: null}]")
	if hours := tasks[0].StartAt.Sub(tasks[1].StartAt).Hours(); hours != 9 || !tasks[2].StartAt.IsZero() {
		t.Errorf("got %v", tasks)
	}
}

func TestWarnings(t *testing.T) {
	for typed, want := range map[string]string{
		"":                                   "",
		"cron: '0 0 9 * * ?'":                "set timezone",
		"cron: '* 0/5 * * * ?'":              "every second",
		"cron: '0 0 0 30 2 ?'":               "can never fire",
		"cron: '0 0 9 * * ?', timezone: UTC": "",
		"cron: '@daily', timezone: UTC, startAt: 2027-01-01 00:01, endAt: 2027-01-01 23:59": "between startAt and endAt",
		"cron: '@daily', timezone: UTC, startAt: 2027-01-01 00:00, endAt: 2027-01-01 00:00": "",
	} {
		list := usable(t, "tasks: [{taskId: a, executorService: s, executorMethod: m, "+typed+"}]")
		p := list.Problems
		if len(list.Tasks) != 1 || len(p) != min(len(want), 1) || (want != "" && (!p[0].Warning || !strings.Contains(p[0].Message, want))) {
			t.Errorf("%s: got %v, want %q", typed, p, want)
		}
	}
}

func TestCheckID(t *testing.T) {
	for id, valid := range map[string]bool{
		"a_b-c.d:9": true, "订单": true, "कार्य": true, strings.Repeat("a", 128): true,
		"": false, "a b": false, "a@1": false, "a#1": false, "a/b": false, "a\xff": false, "a\u200b": false,
		strings.Repeat("订", 43): false,
	} {
		if err := task.CheckID(id); (err == nil) != valid {
			t.Errorf("CheckID(%q) = %v", id, err)
		}
	}
}

// defaultOf returns a field's default as a list spells it, or nil if it has none.
func defaultOf(name string) any {
	entry := map[string]any{"groupSize": task.Default().GroupSize, "when": task.Default().When} // an entry leaves out a newer field that has its default
	data, _ := json.Marshal(task.Default())
	_ = json.Unmarshal(data, &entry)
	return entry[name]
}
