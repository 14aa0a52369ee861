package wire_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testinput"
	"github.com/nacron/nacron/internal/wire"
)

const fullSync = `{"env":"prod","source":"s","tasks":[{"taskId":"a","report":{"periods":[{"schedule":"x","since":1}]},
	"position":{"revision":1},"skip":{"from":1,"through":2,"reason":"misfire"},"cancel":[1],"runs":[1,2]}]}`

func TestParseSync(t *testing.T) {
	if s, err := wire.ParseSync([]byte(fullSync)); err != nil || len(s.Tasks) != 1 || s.Tasks[0].Skip.Through != 2 {
		t.Errorf("got %+v, %v", s, err)
	}
	if s, err := wire.ParseSync([]byte(`{"tasks":[{"taskId":"a","requests":[{"part":"#1","params":null}]}]}`)); err != nil || s.Tasks[0].Requests[0].Params != nil {
		t.Errorf("params that are null would replace the task's: %+v, %v", s, err)
	}
	const period = `"periods":[{}]`
	for _, c := range []struct{ tasks, want string }{
		{`1`, "not a sync"},
		{`{"taskId":"a b"}`, `task "a b"`},
		{`{"taskId":"a","report":{}}`, "at least one period"},
		{`{"taskId":"a","report":{` + period + `,"source":"` + strings.Repeat("s", 65) + `"}}`, "64 bytes"},
		{`{"taskId":"a","skip":{"reason":"overlap"}}`, "no reason to skip"},
		{`{"taskId":"a","requests":[{"part":"#retry-1"}]}`, "the run to retry"},
		{`{"taskId":"a","requests":[{"part":"#mine","triggerTime":5,"retries":"a@5"}]}`, "has the part #retry-"},
		{strings.Repeat(`{"taskId":"a"},`, wire.MaxSyncTasks) + `{"taskId":"a"}`, "at most"},
		{`{"taskId":"a","cancel":[1],"runs":[` + strings.Repeat("1,", wire.MaxSyncRuns-1) + `1]}`, "at most"},
	} {
		if _, err := wire.ParseSync([]byte(`{"tasks":[` + c.tasks + `]}`)); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%.60s: got %v, want an error about %q", c.tasks, err, c.want)
		}
	}
}

func FuzzParseSync(f *testing.F) {
	for _, body := range testinput.Mutants(400, fullSync, `{"tasks":[{"taskId":"a","pace":{"delayMs":1},"requests":[{"part":"#a","params":[1]}]}]}`) {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		s, err := wire.ParseSync(body)
		if err != nil {
			return
		}
		for _, task := range s.Tasks {
			if task.TaskID == "" || (task.Report != nil && len(task.Report.Periods) == 0) {
				t.Errorf("%+v was taken", task)
			}
		}
		if !strings.ContainsAny(string(body), "<>&\u2028\u2029") { // json.Marshal would make params longer
			wantTakenAgain(t, s, wire.ParseSync)
		}
	})
}
