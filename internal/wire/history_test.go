package wire_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/nacron/nacron/internal/testkit/testinput"
	"github.com/nacron/nacron/internal/wire"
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
		if _, err := wire.ParseHistory([]byte(body)); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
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
		if _, err := wire.ParseNotes([]byte(`{"notes": [` + notes + `]}`)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.100s: got %v, want %q", notes, err, want)
		}
	}
	long := "x" + strings.Repeat("长", 1000)
	got, err := wire.ParseNotes(fmt.Appendf(nil, `{"notes": [{"taskId": "a", "key": "k", "action": "run", "user": %q, "detail": %[1]q}]}`, long))
	if err != nil || got.Notes[0].User != long[:253] || got.Notes[0].Detail != long[:2047] {
		t.Errorf("a long note became %+v, %v", got, err)
	}
}

// What is taken is within the limits, and is taken again as a dispatcher would send it.
func FuzzParseHistory(f *testing.F) {
	for _, body := range testinput.Mutants(400, `{"runs":{"taskId":"a","from":2,"to":3,"outcome":"failed","before":"a@2#b","limit":9},"run":"a@1"}`,
		`{"recent":{"taskIds":["a"],"count":2},"chart":{"from":1,"stepMs":1,"buckets":2},"notes":{"taskId":"a","limit":2}}`) {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		h, err := wire.ParseHistory(body)
		if err != nil {
			return
		}
		if q := h.Runs; q != nil && (q.Limit < 1 || q.Limit > wire.MaxHistoryRuns || q.From < 0 || q.TaskID == "") {
			t.Errorf("%+v was taken", q)
		}
		if q := h.Chart; q != nil && (q.Buckets > wire.MaxChartBuckets || q.From+q.StepMs*int64(q.Buckets) <= q.From) {
			t.Errorf("%+v was taken", q)
		}
		wantTakenAgain(t, h, wire.ParseHistory)
	})
}

func FuzzParseNotes(f *testing.F) {
	for _, body := range testinput.Mutants(400, `{"notes":[{"taskId":"a","key":"k","action":"run","user":"u","batchId":"a@1","detail":"d"}]}`) {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		all, err := wire.ParseNotes(body)
		if err != nil {
			return
		}
		for _, n := range all.Notes {
			if n.Key == "" || len(n.Key) > 200 || len(n.Action) > 16 || len(n.User) > 255 || len(n.Detail) > 2048 ||
				!utf8.ValidString(n.Key+" "+n.User+" "+n.Detail) {
				t.Errorf("%+v does not fit the ledger's columns", n)
			}
		}
		wantTakenAgain(t, all, wire.ParseNotes)
	})
}

func wantTakenAgain[T any](t *testing.T, message T, parse func([]byte) (T, error)) {
	t.Helper()
	body, _ := json.Marshal(message)
	again, err := parse(body)
	if second, _ := json.Marshal(again); err != nil || string(second) != string(body) {
		t.Errorf("%s became %s, %v", body, second, err)
	}
}
