package tasklist

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/testkit/testinput"
)

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// usable parses a list that may have bad entries.
func usable(t testing.TB, text string) List {
	t.Helper()
	list, err := Parse("tasks.yaml", []byte(text))
	if err != nil {
		t.Fatalf("%v in:\n%.500s", err, text)
	}
	return list
}

// good parses a list that must have no faults.
func good(t testing.TB, text string) []task.Task {
	t.Helper()
	list := usable(t, text)
	for _, p := range list.Problems {
		if !p.Warning {
			t.Fatalf("%v in:\n%.500s", p, text)
		}
	}
	return task.Tasks(list.Tasks)
}

func wantUnusable(t *testing.T, text string, line int, message string) {
	t.Helper()
	_, err := Parse("tasks.yaml", []byte(text))
	if p, ok := errors.AsType[Problem](err); !ok || p.Source != "tasks.yaml" || p.Line != line || !strings.Contains(p.Message, message) {
		t.Errorf("%.120q:\n got %v\nwant line %d: %s", text, err, line, message)
	}
}

// listOf gives each entry one line, from line 3, and defaults for all but its ID.
func listOf(entries ...string) string {
	return "defaults: {executorService: s, executorMethod: m, cron: '* * * * * ?'}\ntasks:\n- {" +
		strings.Join(entries, "}\n- {") + "}\n"
}

func TestProductionList(t *testing.T) {
	list := usable(t, readFile(t, "testdata/schedule-tasks-prod.yaml"))
	want := task.Default()
	want.ID, want.Name, want.Cron = "order_timeout_close", "订单超时关闭", "0 0/5 * * * ?"
	want.ExecutorService, want.ExecutorMethod, want.RetryCount = "task-executor", "closeTimeoutOrder", 2
	if diff := cmp.Diff([]task.Task{want}, task.Tasks(list.Tasks)); diff != "" || list.Problems != nil {
		t.Errorf("problems %v, tasks (-want +got):\n%s", list.Problems, diff)
	}
	if list.Checksum != "c075dca4cfeb52e6c66d1cc81d20e7a3" {
		t.Errorf("checksum %s", list.Checksum)
	}
}

func TestEveryField(t *testing.T) {
	sweep := task.Default()
	sweep.ID, sweep.Cron, sweep.Timezone = "sweep", "0 0/5 * * * ?", "Asia/Shanghai"
	sweep.ExecutorService, sweep.ExecutorMethod = "task-executor", "sweep"
	want := []task.Task{{
		ID: "report", Name: "Daily report", Owner: "finance", Cron: "0 30 9 ? * MON-FRI", Timezone: "Europe/Berlin",
		ExecutorService: "FINANCE@@reports", ExecutorMethod: "buildReport",
		Params:  []byte(`{"account":12345678901234567890123,"rate":0.10,"regions":["north","south"],"since":"2027-01-31"}`),
		Timeout: 10 * time.Minute, RetryCount: 3, RetryDelay: 90 * time.Second, RetryMaxDelay: time.Hour,
		Route: task.RouteHash, Overlap: task.OverlapSkip, Misfire: task.MisfireAll, CatchUp: 72 * time.Hour, GroupSize: 20,
		StartAt: time.Date(2026, 12, 31, 16, 0, 0, 0, time.UTC), EndAt: time.Date(2027, 12, 31, 22, 59, 59, 0, time.UTC),
	}, sweep}
	if diff := cmp.Diff(want, good(t, readFile(t, "testdata/every-field.yaml"))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestUnusableLists(t *testing.T) {
	for _, c := range []struct {
		text    string
		line    int
		message string
	}{
		{"", 1, "empty"},
		{"# nothing\n---\n", 1, "empty"},
		{"defaults: {}", 1, `no "tasks" key`},
		{"\ntasks:\n", 2, `write "tasks: []"`},
		{"tasks:\n  taskId: a", 2, "expected a list"},
		{"- taskId: a", 1, `expected "tasks:" at the top level`},
		{"tasks: []\ntask: []", 2, `did you mean "tasks"?`},
		{"tasks: []\ncron: a", 2, "belongs in a task"},
		{"tasks: []\nalert: {}", 2, `did you mean "alerts"`},
		{"tasks: []\ntasks: []", 2, "also on line 1"},
		{"tasks: []\n---\ntasks: []", 2, "second YAML document"},
		{"tasks: []\ndefaults:\n  retryCount: many", 3, "defaults: retryCount"},
		{"tasks: []\ndefaults:\n  taskId: a", 3, "cannot have a default"},
		{"tasks: []\ndefaults: [a]", 2, "found a list"},
		{"{\n\"tasks\": [],\n\"taks\": 1}", 3, `did you mean "tasks"?`},
	} {
		wantUnusable(t, c.text, c.line, c.message)
	}
	if tasks := good(t, "x-note: [1]\ndefaults:\ntasks: []"); len(tasks) != 0 {
		t.Errorf("got %v", tasks)
	}
}

func TestBadEntriesLeaveTheOthers(t *testing.T) {
	list := usable(t, listOf("taskId: a", "taskId: b, timeoutMS: 1, route: x", "taskId: c", "taskId: A, x-why: 1", "taskId: c"))
	var got []string
	for _, p := range list.Problems {
		got = append(got, p.Error())
	}
	want := []string{
		`tasks.yaml:4: task "b": unknown field "timeoutMS"; did you mean "timeoutMs"?`,
		`tasks.yaml:4: task "b": route: "x" is not one of ["round-robin" "random" "weighted" "hash" "first" "last"]`,
		`tasks.yaml:5: task "c": duplicate taskId, on lines 5 and 7`,
		`tasks.yaml:7: task "c": duplicate taskId, on lines 5 and 7`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if describe(task.Tasks(list.Tasks)) != "a= A=" || !slices.Equal(list.Rejected, []string{"b", "c"}) || list.Partial {
		t.Errorf("got %+v", list)
	}
}

// describe gives "id=name" for each task, with "!" before a disabled one.
func describe(tasks []task.Task) string {
	var words []string
	for _, t := range tasks {
		words = append(words, map[bool]string{false: "!"}[t.Enabled]+t.ID+"="+t.Name)
	}
	return strings.Join(words, " ")
}

func TestKeep(t *testing.T) {
	previous := good(t, listOf("taskId: a, name: old", "taskId: b, name: old", "taskId: c, name: old, enabled: false"))
	for _, c := range []struct{ why, list, tasks, rejected string }{
		{"a good list removes tasks", listOf("taskId: a, name: new"), "a=new", ""},
		{"a bad entry keeps its definition", listOf("taskId: a, name: new, cron: x", "taskId: b, name: new"), "b=new a=old", "a"},
		{"a bad new entry does not start", listOf("taskId: d, cron: x"), "", "d"},
		{"a bad entry can disable", listOf("cron: x, taskId: a, enabled: no", "enabled: false, taskId: b, x: 1"), "!a=old !b=old", "a b"},
		{"a bad entry cannot enable", listOf("taskId: c, enabled: true, cron: x"), "!c=old", "c"},
		{"defaults can disable", "defaults: {enabled: false}\ntasks: [{taskId: a}, {taskId: b, enabled: true}]", "!a=old b=old", "a b"},
		{"a repeated enabled disables", listOf("taskId: a, enabled: false, enabled: true"), "!a=old", "a"},
		{"either duplicate can disable", listOf("taskId: a, enabled: false", "taskId: a"), "!a=old", "a"},
		{"a missing ID removes nothing", listOf("taskID: a", "taskId: b, name: new"), "b=new a=old !c=old", "a c"},
		{"an invalid ID removes nothing", listOf("taskId: a b"), "a=old b=old !c=old", "a b c"},
		{"a forgotten dash keeps both", listOf("taskId: a, enabled: false, taskId: b"), "!a=old b=old", "a b"},
	} {
		list := usable(t, c.list)
		before := fmt.Sprint(list)
		kept := list.Keep(task.Defs(previous...)).Keep(task.Defs(previous...))
		if tasks, rejected := describe(task.Tasks(kept.Tasks)), strings.Join(kept.Rejected, " "); tasks != c.tasks || rejected != c.rejected {
			t.Errorf("%s: got %q, rejected %q; want %q, rejected %q", c.why, tasks, rejected, c.tasks, c.rejected)
		}
		if fmt.Sprint(list) != before || describe(previous) != "a=old b=old !c=old" {
			t.Errorf("%s: Keep changed its inputs", c.why)
		}
	}
}

func TestMarshalJSON(t *testing.T) {
	got, err := json.Marshal(good(t, listOf("taskId: a"))[0])
	want := `{"taskId":"a","cron":"* * * * * ?","executorService":"s","executorMethod":"m","timeoutMs":30000,` +
		`"retryCount":0,"retryDelay":"1s","retryMaxDelay":"5m","enabled":true,"route":"round-robin",` +
		`"overlap":"queue","misfire":"once","catchUp":"24h"}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
}

func wantRoundTrip(t *testing.T, tasks []task.Task) {
	t.Helper()
	for _, document := range []map[string]any{{"x-saved": "today", "tasks": tasks}, Document(task.Defs(tasks...))} {
		data, err := json.Marshal(document)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(tasks, good(t, string(data))); diff != "" {
			t.Errorf("(-before +after):\n%s", diff)
		}
	}
}

func TestRoundTripThroughJSON(t *testing.T) {
	const odd = `"a\0\e\x7f\x85\u2028\ufeff\uffff<&>\"\\ #: 👩‍💻\n z"`
	wantRoundTrip(t, good(t, readFile(t, "testdata/every-field.yaml")))
	wantRoundTrip(t, good(t, listOf(
		"taskId: 007, name: "+odd+", owner: 'null', params: {"+odd+": "+odd+", '<<': {a: 1e999}, ? "+strings.Repeat("k", 2000)+": -0}",
		"taskId: 'true', params: '', timeoutMs: 0, retryDelay: 0s, retryMaxDelay: 1h0m0.5s, startAt: 2027-01-01T00:00:00.000000001Z",
		"taskId: 任务, params: [null, false, '1', {}, []], retryDelay: 10m, catchUp: 1.5d",
	)))
}

func TestProblemStaysOnOneHarmlessLine(t *testing.T) {
	got := Problem{Source: "a\nb", TaskID: "x\x1b", Message: "\x1b[2J\u202e订单", Warning: true}.Error()
	if want := `a\nb: warning: task "x\x1b": \x1b[2J\u202e订单`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range testinput.Mutants(600,
		readFile(f, "testdata/schedule-tasks-prod.yaml"),
		readFile(f, "testdata/every-field.yaml"),
		everyChannel,
		nationalDay+listOf("taskId: a, calendar: cn, every: 1h, shards: 2, children: [b]", "taskId: b, mode: exclusive, tags: {a: 1}"),
		listOf("taskId: a, params: &p {a: [0x1f, .5, !!str 1]}", "taskId: b, params: {<<: [*p], b: *p}"),
		`{"tasks":[{"taskId":"a","executorService":"s","executorMethod":"m","params":"\ud83d\ude00"}]}`,
	) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		list, err := Parse("fuzz", []byte(text))
		if err != nil {
			if p, ok := errors.AsType[Problem](err); !ok || p.Line < 1 {
				t.Fatalf("an error without a line: %v", err)
			}
			return
		}
		faulty := slices.ContainsFunc(list.Problems, func(p Problem) bool { return !p.Warning })
		// Bad alerts, and a bad calendar that no task uses, reject nothing.
		if rejects := list.Partial || len(list.Rejected) > 0; faulty != rejects && (rejects || !list.badAlerts && !strings.Contains(text, "calendars")) {
			t.Fatalf("faults and rejections disagree: %+v", list)
		}
		wantRoundTrip(t, task.Tasks(list.Tasks))
		wantAlertsRoundTrip(t, list.Alerts)
	})
}
