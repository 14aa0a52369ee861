package protocol_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nacron/nacron/pkg/protocol"
)

func TestParseHistory(t *testing.T) {
	for body, want := range map[string]string{
		`{}`: "",
		`{"runs": {"taskId": "a", "from": 2, "to": 2, "outcome": "failed", "before": "a@2#b", "limit": 1000}, "run": "a@1#shard-3",
		  "recent": {"taskIds": ["a"], "count": 20}, "chart": {"stepMs": 1, "buckets": 200}, "notes": {"limit": 200}, "new": 1}`: "",
		`[]`:                        "not a query of the history",
		`{"runs": {"taskId": "a"}}`: "runs: limit must be 1 to 1000",
		`{"runs": {"taskId": "a", "limit": 1001}}`:                                      "runs: limit must be 1 to 1000",
		`{"runs": {"limit": 1}}`:                                                        "runs: a task ID cannot be empty",
		`{"runs": {"taskId": "a", "limit": 1, "from": -1}}`:                             "epoch milliseconds",
		`{"runs": {"taskId": "a", "limit": 1, "to": 9223372036854775807}}`:              "epoch milliseconds",
		`{"runs": {"taskId": "a", "limit": 1, "from": 2, "to": 1}}`:                     "from is after to",
		`{"runs": {"taskId": "a", "limit": 1, "outcome": "ok"}}`:                        `"ok" is no outcome`,
		`{"runs": {"taskId": "a", "limit": 1, "before": "b@1"}}`:                        "next of an earlier page",
		`{"runs": {"taskId": "a", "limit": 1, "before": "1"}}`:                          "next of an earlier page",
		`{"recent": {"taskIds": ["a"], "count": 21}}`:                                   "count of 1 to 20",
		`{"recent": {"taskIds": [""], "count": 1}}`:                                     "recent: a task ID cannot be empty",
		`{"recent": {"taskIds": [` + strings.Repeat(`"a",`, 200) + `"a"], "count": 1}}`: "at most 200 tasks",
		`{"run": "a"}`:                                       `run: batch ID "a"`,
		`{"chart": {"buckets": 1}}`:                          "chart: stepMs must be 1 to",
		`{"chart": {"stepMs": 1, "buckets": 201}}`:           "buckets must be 1 to 200",
		`{"chart": {"stepMs": 1, "buckets": 1, "from": -1}}`: "epoch milliseconds",
		`{"notes": {"limit": 201}}`:                          "notes: limit must be 1 to 200",
	} {
		if _, err := protocol.ParseHistory([]byte(body)); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.100s: got %v, want %q", body, err, want)
		}
	}
}

func TestParseNotes(t *testing.T) {
	const good = `{"taskId": "a", "key": "k", "action": "run"}`
	for notes, want := range map[string]string{
		good + `, {"taskId": "a", "action": "run"}`:                                   "note 2: key must be 1 to 200 bytes",
		`{"taskId": "a", "action": "run", "key": "` + strings.Repeat("k", 201) + `"}`: "key must be 1 to 200 bytes",
		`{"taskId": "a", "key": "k", "action": "<b>"}`:                                `action "<b>"`,
		`{"key": "k", "action": "run"}`:                                               "a task ID cannot be empty",
		`{"taskId": "a", "key": "k", "action": "run", "batchId": "a"}`:                `batch ID "a"`,
		strings.Repeat(good+",", 200) + good:                                          "at most 200 notes",
	} {
		if _, err := protocol.ParseNotes([]byte(`{"notes": [` + notes + `]}`)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.100s: got %v, want %q", notes, err, want)
		}
	}
	long := "x" + strings.Repeat("长", 1000)
	got, err := protocol.ParseNotes(fmt.Appendf(nil, `{"notes": [{"taskId": "a", "key": "k", "action": "run", "user": %q, "detail": %[1]q}]}`, long))
	if err != nil || got.Notes[0].User != long[:253] || got.Notes[0].Detail != long[:2047] {
		t.Errorf("a long note became %+v, %v", got, err)
	}
}
