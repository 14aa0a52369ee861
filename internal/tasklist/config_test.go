package tasklist

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/testkit/testinput"
)

// configOf parses the task "pay" of the app "shop.eu".
func configOf(t *testing.T, text string) List {
	t.Helper()
	list, err := ParseConfig("shop.eu", "scheduler.shop.eu.pay", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return list
}

// withHandler puts members on line 2 of a config.
func withHandler(members string) string { return "{\"handler\": \"h\",\n" + members + "}" }

func TestProductionConfig(t *testing.T) {
	list, err := ParseConfig("orders", "scheduler.orders.orderTimeoutTask", []byte(readFile(t, "testdata/orderTimeoutTask.json")))
	want := task.Default()
	want.ID, want.Name, want.Cron, want.Mode = "orders.orderTimeoutTask", "订单超时未支付自动取消", "0 0/15 * * * ?", task.ModeSharding
	want.ExecutorService, want.ExecutorMethod, want.RetryCount = "orders", "orderTimeoutHandler", 1
	if diff := cmp.Diff([]task.Task{want}, task.Tasks(list.Tasks)); diff != "" || err != nil || list.Problems != nil {
		t.Errorf("error %v, problems %v, tasks (-want +got):\n%s", err, list.Problems, diff)
	}
	wantRoundTrip(t, task.Tasks(list.Tasks))
}

func TestConfigKeys(t *testing.T) {
	for key := range strings.FieldsSeq("batchSize status region days limit table model code node date type id tag zone method service " +
		"description startDate endDate startId endId taskType prefix shares event dest path name2 entryCount to data rate tenant x-y") {
		list := configOf(t, withHandler(fmt.Sprintf(`%q: 1.50, "params": {"_": []}`, key)))
		if len(list.Problems) > 0 || string(list.Tasks[0].Params) != fmt.Sprintf(`{"_":[],%q:1.50}`, key) {
			t.Errorf("%s: got %+v", key, list)
		}
	}
	for key, meant := range map[string]string{
		"corn": "cron", "Cron": "cron", "cronn": "cron", "cronExpression": "cron", "enabel": "enable", "enabld": "enable",
		"retry_times": "retryTimes", "retryTime": "retryTimes", "mdoe": "mode", "timeout": "timeoutMs", "timeZone": "timezone",
		"handle": "handler", "shard": "shards", "param": "params", "taskname": "taskName", "calender": "calendar", "calendars": "calendar",
	} {
		if p := configOf(t, withHandler(`"`+key+`": 1`)).Problems; len(p) != 1 || p[0].Warning || !strings.Contains(p[0].Message, `mean "`+meant+`"?`) {
			t.Errorf("%s: got %v", key, p)
		}
	}
	if list := configOf(t, withHandler(`"retries": 2`)); len(list.Problems) != 1 || string(list.Tasks[0].Params) != `{"retries":2}` {
		t.Errorf("got %+v", list)
	}
}

func TestAConfigHasNewFieldsInsideNacron(t *testing.T) {
	for members, want := range map[string]string{
		`"nacron": {"groupSize": 5}`:                 "5  0",
		`"nacron": {"groupSize": 5}, "groupSize": 7`: `5 {"groupSize":7} 1`,
		`"groupsSize": 7, "nacron": "text"`:          `100 {"groupsSize":7,"nacron":"text"} 0`,
	} {
		list := configOf(t, withHandler(members))
		if len(list.Tasks) != 1 || fmt.Sprintf("%d %s %d", list.Tasks[0].GroupSize, list.Tasks[0].Params, len(list.Problems)) != want {
			t.Errorf("%s: got %+v", members, list)
		}
	}
	for members, want := range map[string]string{`"nacron": {"cron": 5}`: `takes only ["groupSize" `, `"nacron": {"groupSize": 0}`: "from 1 to 1000"} {
		if list := configOf(t, withHandler(members)); len(list.Rejected) != 1 || !strings.Contains(list.Problems[0].Message, want) {
			t.Errorf("%s: got %+v", members, list)
		}
	}
}

func TestConfigFaultsKeepTheLastGoodDefinition(t *testing.T) {
	previous := []List{configOf(t, withHandler(`"desc": "old"`))}
	for text, want := range map[string]string{
		"":                                 ":1: task \"shop.eu.pay\": the config is empty",
		"[]":                               "expected a JSON object",
		"{}":                               "handler is required",
		"{":                                "invalid JSON",
		strings.Repeat(" ", 1<<20+1):       "1 MiB",
		withHandler(`// "enable": true`):   `:2: task "shop.eu.pay": invalid JSON`,
		withHandler(`"taskName": "Pay"`):   `taskName is "Pay", but the data ID says "pay"`,
		withHandler(`"taskId": "pay"`):     `says "shop.eu.pay"`,
		withHandler(`"retryTimes": -1`):    "retryTimes: ",
		withHandler(`"executorMethod": 1`): "repeats the field on line 1",
		withHandler(`"alerts": {}`):        "belongs at the top level",
		withHandler(`"warnAfter": 60`):     "has no unit",
		withHandler(`"days": 1, "params": {"days": 2}`): `duplicate key "days"`,
		withHandler(`"days": 1, "params": [2]`):         "must be an object",
		withHandler(`"every": "1h", "calendar": "cn"`):  "give its holidays and workdays here",
	} {
		tasks, problems := describeLists(Link([]List{configOf(t, text)}, previous))
		if tasks != "shop.eu.pay=old" || !strings.Contains(problems, want) || strings.Count(problems, "\n") != 1 {
			t.Errorf("%.80s: got %s, want %s in %s", text, tasks, want, problems)
		}
	}
	if tasks, _ := describeLists(Link([]List{configOf(t, `{"corn": 1, "enable": false}`)}, previous)); tasks != "!shop.eu.pay=old" {
		t.Errorf("got %s", tasks)
	}
}

func TestConfigDataIDs(t *testing.T) {
	for _, dataID := range []string{"shop.pay", "scheduler.shop.", "scheduler.shopping.pay", "scheduler.shop.a b"} {
		if list, err := ParseConfig("shop", dataID, []byte(`{"handler": "h"}`)); err == nil || len(list.Tasks)+len(list.Rejected) > 0 {
			t.Errorf("%s: got %+v, %v", dataID, list, err)
		}
	}
	for text, want := range map[string]int{`{"handler": "h"}`: 0, withHandler(`"taskName": "pay"`): 0, withHandler(`"taskName": "eu.pay"`): 1} {
		if list, err := ParseConfig("shop", "scheduler.shop.eu.pay", []byte(text)); err != nil || len(list.Tasks) != want {
			t.Errorf("%s: got %+v, %v", text, list, err)
		}
	}
}

func TestCombine(t *testing.T) {
	pay := configOf(t, withHandler(`"children": ["shop.eu.mail", "absent"]`))
	mail, _ := ParseConfig("shop.eu", "scheduler.shop.eu.mail", []byte(`{"handler": "h"}`))
	all := Combine("configs", []List{pay, mail})
	if other := Combine("configs", []List{mail, pay}); fmt.Sprint(other) != fmt.Sprint(all) || Combine("configs", []List{pay}).Checksum == all.Checksum {
		t.Errorf("got %+v and %+v", all, other)
	}
	tasks, problems := describeLists(Link([]List{all}, nil))
	if tasks != "shop.eu.mail=" || !strings.HasPrefix(problems, `scheduler.shop.eu.pay:2: task "shop.eu.pay": children: "absent"`) {
		t.Errorf("got %s and %s", tasks, problems)
	}
	if twice := Combine("configs", []List{mail, mail}); len(twice.Tasks) != 0 || len(twice.Rejected) != 1 || len(twice.Problems) != 1 {
		t.Errorf("got %+v", twice)
	}
	if none := Link([]List{Combine("configs", nil)}, []List{all})[0]; len(none.Tasks) != 0 || none.Checksum == all.Checksum {
		t.Errorf("got %+v", none)
	}
}

// A config gives its one task or rejects it, and every fault has a line.
func FuzzParseConfig(f *testing.F) {
	for _, text := range testinput.Mutants(400, withHandler(`"cron": "0 0/15 * * * ?", "enable": true, "retryTimes": 1, "batchSize": 500`),
		withHandler(`"every": "5m", "timezone": "UTC", "calendar": {"holidays": ["2027-01-01"]}, "params": {"a": 1}, "tasks": [2]`)) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		list, faults := configOf(t, text), 0
		for _, p := range list.Problems {
			if p.Line < 1 || p.TaskID != "shop.eu.pay" {
				t.Errorf("a problem with no place: %+v", p)
			}
			if !p.Warning {
				faults++
			}
		}
		if len(list.Tasks)+len(list.Rejected) != 1 || (faults > 0) != (len(list.Rejected) == 1) {
			t.Fatalf("faults and rejections disagree: %+v", list)
		}
		if faults == 0 {
			wantRoundTrip(t, task.Tasks(list.Tasks))
		}
	})
}

func TestConfigSyntaxErrorsNameLineAndCause(t *testing.T) {
	for members, want := range map[string]string{
		`"a": 1，"b": 2`:  `"，" is a full-width character; type ","`,
		`"a": “b”`:       "curly quote",
		"\u00a0\"a\": 1": "non-breaking space",
		`"a": 是`:         `unexpected character "是"`,
		"\"a\": 1,\n":    "remove the comma",
		"// a\n":         "no comments",
	} {
		if p := configOf(t, withHandler(members)).Problems; len(p) != 1 || p[0].Line != 2 || !strings.Contains(p[0].Message, want) {
			t.Errorf("%q: got %v, want line 2: %s", members, p, want)
		}
	}
}
