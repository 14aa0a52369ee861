package tasklist

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nacron/nacron/internal/task"
)

// stepsOf is listOf without a default schedule. Each entry starts with its ID.
func stepsOf(entries ...string) string {
	return "limits: {bank: 2, 银联: 1, bad: 0}\ndefaults: {executorService: s, executorMethod: m, timezone: UTC}\ntasks:\n- {taskId: " +
		strings.Join(entries, "}\n- {taskId: ") + "}\n"
}

func TestWorkflowFieldsAreReadAndWrittenBack(t *testing.T) {
	for typed, want := range map[string]string{
		"after: orders":                        `"after":["orders"]}`,
		"after: [订单, 5], when: Failed":         `"after":["订单","5"],"when":"failed"}`,
		"after: [b], when: succeeded":          `"after":["b"]}`,
		"after: [], when: null":                `"catchUp":"24h"}`,
		"expectWithin: 120m":                   `"expectWithin":"2h"}`,
		"limit: 银联":                            `"limit":{"银联":1}}`,
		"limit: {own: 5}":                      `"limit":{"own":5}}`,
		"cron: '@daily', calendarShift: Later": `"calendarShift":"later"}`,
	} {
		tasks := usable(t, stepsOf("a, "+typed)).Tasks
		if got, _ := json.Marshal(tasks); !strings.HasSuffix(string(got), want+"]") {
			t.Errorf("%s:\n got %s\nwant %s", typed, got, want)
		}
		written, _ := json.Marshal(Document(tasks))
		if diff := cmp.Diff(task.Tasks(tasks), good(t, string(written))); diff != "" {
			t.Errorf("%s is read back otherwise:\n%s", typed, diff)
		}
	}
}

func TestAFaultInAWorkflowFieldSaysWhatToWriteAndSparesTheOthers(t *testing.T) {
	for typed, want := range map[string]string{
		`after: "a, b"`:                  `write "after: [a, b]"`,
		"after: [订单，退款, c]":              `write "after: [订单, 退款, c]"`,
		"after: 【a、b】":                   `write "after: [a, b]"`,
		"after: a b, when: failed":       `write "after: [a, b]"`,
		"after: [a, a]":                  "there twice",
		"after: [a/b]":                   "cannot contain",
		"after: [[a]]":                   "expected a single value",
		"after: {a: failed}":             "a list of task IDs",
		"dependsOn: [a]":                 `did you mean "after"?`,
		"after: a, when: failure":        `did you mean "failed"?`,
		"after: a, when: ALL_DONE":       `did you mean "done"?`,
		"after: a, when: succeded":       `did you mean "succeeded"?`, //nolint:misspell // as users type it
		"when: failed":                   `add "after: [...]"`,
		"after: a, calendar: {}":         "calendar needs a schedule",
		"after: a, startAt: 2027-01-01":  "startAt needs a schedule",
		"expectWithin: 2":                `"2s" for seconds`,
		"limit: bnak":                    `did you mean "bank"?`,
		"limit: other":                   `limits: {"other": 2}`,
		"limit: 3":                       `write {"bank": 3}`,
		"limit: bad":                     "has a fault, on line 1",
		"limit: [bank]":                  "a task has one limit",
		"limit: {bank:2}":                "space",
		"limit: {a b: 2}":                "cannot name a limit",
		"limit: {bank: 1001}":            "from 1 to 1000",
		"calendarShift: later":           "needs cron or every",
		"every: 1h, calendarShift: prev": `did you mean "earlier"?`,

		"every: 1h, calendarShift: later, calendarDay: 1":         "cannot be combined with calendarDay",
		"every: 7h, calendarShift: later":                         "the same times on each day",
		"every: 1h, mode: broadcast, calendarShift: later":        "cannot be combined with calendarShift",
		"every: 1h, mode: broadcast, after: a":                    "cannot be combined with after",
		"every: 1h, mode: broadcast, limit: bank":                 "cannot be combined with limit",
		"every: 1h, mode: broadcast, expectWithin: 1h":            "cannot be combined with expectWithin",
		"after: [" + strings.Repeat("a,", 100) + "a], when: done": "the limit is 100",
	} {
		list := usable(t, stepsOf("x, "+typed, "a, limit: bank"))
		if p := list.Problems[1:]; len(list.Tasks) != 1 || len(p) != 1 || p[0].Line != 4 || p[0].TaskID != "x" || !strings.Contains(p[0].Message, want) {
			t.Errorf("%.80s:\n got %v\nwant %s", typed, p, want)
		}
	}
	if list := usable(t, stepsOf("nacron:after")); len(list.Tasks) != 0 {
		t.Error("a task has the name of the reserved child")
	}
	wantUnusable(t, "limit: {bank: 2}\ntasks: []", 1, `did you mean "limits"?`)
}

func TestDefaultsOfAWorkflowGoOnlyToTheTasksThatTheySuit(t *testing.T) {
	tasks := good(t, `calendars: {cn: {}}
limits: {bank: 2}
defaults: {executorService: s, executorMethod: m, timezone: UTC, calendar: cn, calendarShift: earlier, startAt: 2027-01-01,
  when: done, expectWithin: 1h, limit: bank}
tasks:
- {taskId: root, cron: '@daily'}
- {taskId: step, after: root}
- {taskId: daily, cron: '@daily', calendar: null, mode: broadcast, limit: null}
- {taskId: last, cron: '@daily', calendarDay: -1}
`)
	var got []string
	for _, t := range tasks {
		got = append(got, fmt.Sprintf("%v %q %v %v %v %d", t.Calendar != nil, t.CalendarShift, t.StartAt.IsZero(), t.When, t.ExpectWithin, t.LimitSize))
	}
	want := []string{`true "earlier" false succeeded 1h0m0s 2`, `false "" true done 1h0m0s 2`, `false "" false succeeded 0s 0`, `true "" false succeeded 1h0m0s 2`}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAConfigHasItsWorkflowFieldsInsideNacron(t *testing.T) {
	parse := func(fields string) List {
		list, _ := ParseConfig("shop", "scheduler.shop.pay", []byte(`{"handler": "h", "timezone": "UTC", `+fields+`}`))
		return list
	}
	list := parse(`"cron": "@daily", "limit": 500, "when": "now", "nacron": {"after": ["shop.load"], "when": "done", "expectWithin": "1h",
		"limit": {"bank": 2}, "calendarShift": "later"}`)
	if got, _ := json.Marshal(list.Tasks); len(list.Problems) > 0 || !strings.Contains(string(got), `"params":{"limit":500,"when":"now"}`) ||
		!strings.Contains(string(got), `"after":["shop.load"],"when":"done","expectWithin":"1h","limit":{"bank":2},"calendarShift":"later"`) {
		t.Errorf("got %s, %v", got, list.Problems)
	}
	for fields, want := range map[string]string{`"after": ["shop.load"]`: `"nacron.after"`, `"nacron": {"limit": "bank"}`: `{"bank": 2}`} {
		if p := parse(fields).Problems; len(p) != 1 || !strings.Contains(p[0].Message, want) {
			t.Errorf("%s gave %v", fields, p)
		}
	}
}

func TestAJoinThatCouldNeverLineUpIsBlamedOnTheEditThatMadeIt(t *testing.T) {
	const text = `defaults: {executorService: s, executorMethod: m, timezone: UTC}
tasks:
  - taskId: orders
    %s
  - taskId: refunds
    %s
  - {taskId: clean, after: orders}
  - taskId: reconcile
    after: [clean, refunds]
  - {taskId: report, after: reconcile}
  - {taskId: audit, after: [refunds, clean]}
`
	link := func(orders, refunds string, previous []List) []List {
		return Link([]List{usable(t, fmt.Sprintf(text, orders, refunds))}, previous)
	}
	const one, two = "cron: 0 0 1 * * ?", "cron: 0 0 2 * * ?"
	sound := link(one, "cron: 0 1 * * *", nil)
	for _, c := range []struct {
		why             string
		linked          []List
		rejected, first string
	}{
		{"one time in two spellings", sound, "[]", "[]"},
		{"a new list", link(one, two, nil), "[audit reconcile]", `[tasks.yaml:9: task "reconcile": after: "clean" and "refunds" have different schedules`},
		{"one root is edited", link(two, "cron: 0 1 * * *", sound), "[orders]", `[tasks.yaml:4: task "orders": with this edit, "audit" could not wait for it`},
		{"both are", link(two, two, sound), "[]", "[]"},
		{"a root loses its schedule", link(one, "name: r", sound), "[refunds]", `[tasks.yaml:5: task "refunds": with this edit`},
	} {
		l := c.linked[0]
		if fmt.Sprint(l.Rejected) != c.rejected || !strings.HasPrefix(fmt.Sprint(l.Problems), c.first) || len(l.Problems) != len(l.Rejected) {
			t.Errorf("%s: %v are rejected, with %v", c.why, l.Rejected, l.Problems)
		}
		if faults := task.GraphOf(l.Tasks).Faults(); len(l.Tasks) == 6 && len(faults) > 0 {
			t.Errorf("%s: what runs has %v", c.why, faults)
		}
	}
}

func TestTheConfigsOfAnAppKeepALimitToOneServiceThoughTheyAreCheckedApart(t *testing.T) {
	var lists []List
	for _, name := range []string{"a", "b"} {
		list, _ := ParseConfig("shop", "scheduler.shop."+name, []byte(`{"handler": "h", "executorService": "`+name+`", "nacron": {"limit": {"bank": 2}}}`))
		lists = append(lists, list)
	}
	if _, problems := describeLists(Link(lists, nil)); !strings.HasPrefix(problems, `scheduler.shop.b:1: task "shop.b": limit: "bank" is counted by`) {
		t.Errorf("got %q", problems)
	}
}
