package protocol_test

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/testkit/testinput"
	"github.com/nacron/nacron/pkg/protocol"
)

// triggerWith returns the least request that is valid, followed by fields that add to it or override it.
func triggerWith(fields string) []byte {
	return []byte(`{"batchId":"close@5","taskId":"close","executorMethod":"closeOrders","triggerTime":5` + fields + `}`)
}

func TestAbsentFieldsDefaultAsInTheTaskList(t *testing.T) {
	want := protocol.Trigger{BatchID: "close@5", TaskID: "close", ExecutorMethod: "closeOrders", TriggerTime: 5,
		RetryDelayMs: 1000, RetryMaxDelayMs: 300_000, TimeoutMs: 30_000, Overlap: task.OverlapQueue,
		Params: json.RawMessage("{}"), ShardTotal: 1}
	for _, fields := range []string{``, `,"addedLater":{"a":1}`, `,"params":null,"timeoutMs":null,"overlap":null`} {
		got, id, err := protocol.ParseTrigger(triggerWith(fields))
		if diff := cmp.Diff(want, got); err != nil || diff != "" || id != (protocol.BatchID{TaskID: "close", TriggerTime: 5}) {
			t.Errorf("with %q: got %v, %v, and (-want +got):\n%s", fields, id, err, diff)
		}
	}
}

func TestAZeroIsSentAndNotDefaulted(t *testing.T) {
	want := protocol.NewTrigger(task.Task{ID: "close", ExecutorMethod: "closeOrders", Overlap: task.OverlapAllow}, 5)
	sent, _ := json.Marshal(want)
	got, _, err := protocol.ParseTrigger(sent)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("got %v, and (-want +got):\n%s", err, diff)
	}
}

var malformedTriggers = map[string]string{
	`,`:                                "not a trigger",
	`,"triggerTime":"5"`:               "not a trigger",
	`,"batchId":""`:                    "required",
	`,"executorMethod":""`:             "required",
	`,"batchId":"close"`:               "<taskId>@",
	`,"taskId":"Close"`:                "does not start with",
	`,"triggerTime":6`:                 "does not start with",
	`,"shardTotal":0`:                  "shardTotal must be",
	`,"shardTotal":10001`:              "shardTotal must be",
	`,"shardIndex":1`:                  "shardIndex 0 to",
	`,"shardTotal":2`:                  "must end in #shard-0",
	`,"batchId":"close@5#shard-1"`:     "must end in #shard-0",
	`,"retryCount":-1`:                 "retryCount must be",
	`,"timeoutMs":-1`:                  "timeoutMs",
	`,"timeoutMs":9223372036854775807`: "timeoutMs",
	`,"warnAfterMs":-1`:                "warnAfterMs",
	`,"overlap":"wait"`:                "overlap must be",
}

func TestMalformedTriggers(t *testing.T) {
	refused := func(fields, want string) {
		if _, _, err := protocol.ParseTrigger(triggerWith(fields)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("with %.60s: got %v, want an error about %q", fields, err, want)
		}
	}
	for fields, want := range malformedTriggers {
		refused(fields, want)
	}
	refused(`,"params":"`+strings.Repeat("a", limits.MaxParamsBytes)+`"`, "params are over")
	refused(`,"caller":"`+strings.Repeat("a", 256)+`"`, "caller is over")
}

func TestBackoff(t *testing.T) {
	for _, c := range []struct {
		delay, maxDelay int64
		failure         int
		want            int64
	}{
		{1000, 5000, 1, 1000}, {1000, 5000, 2, 2000}, {1000, 5000, 3, 4000}, {1000, 5000, 4, 5000},
		{1000, 5000, math.MaxInt, 5000},
		{0, 5000, 10, 0},
		{9000, 5000, 3, 9000},
	} {
		if got := (protocol.Trigger{RetryDelayMs: c.delay, RetryMaxDelayMs: c.maxDelay}).BackoffMs(c.failure); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func FuzzParseTrigger(f *testing.F) {
	sample := triggerWith(`,"params":[1],"position":{"revision":1},"batchId":"close@5#a#shard-1","shardIndex":1,"shardTotal":2`)
	for _, body := range testinput.Mutants(400, string(sample)) {
		f.Add([]byte(body))
	}
	for fields := range malformedTriggers {
		f.Add(triggerWith(fields))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		got, id, err := protocol.ParseTrigger(body)
		if err != nil {
			return
		}
		if id.String() != got.BatchID || id.TaskID != got.TaskID || id.TriggerTime != got.TriggerTime || id.Shard != got.ShardIndex {
			t.Errorf("%+v was taken for a request for %s", got, id)
		}
		if !json.Valid(got.Params) || got.TimeoutMs < 0 || got.BackoffMs(got.RetryCount) < 0 {
			t.Errorf("%+v was taken", got)
		}
	})
}
