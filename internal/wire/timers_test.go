package wire

import (
	"strings"
	"testing"
)

func TestARequestAboutTimersIsHeldToItsLimits(t *testing.T) {
	const name, id = `"taskId": "a", "key": "k"`, `"batchId": "a@1#timer-0-0"`
	for body, want := range map[string]string{
		`{}`: "",
		`{"change": {` + name + `, ` + id + `, "action": "fire"}, "counts": {"upTo": 1}, "find": {` + name + `}}`:         "",
		`{"retry": {"taskId": "a", "to": 1}, "list": {"taskId": "a", "state": "failed", "limit": 200, "after": "5:a:b"}}`: "",
		`[`:                           "not a request about timers",
		`{"change": {}, "retry": {}}`: "not both",
		`{"change": {` + name + `, ` + id + `, "action": "burn"}}`:                        "change: \"burn\" is no action",
		`{"change": {` + name + `, ` + id + `, "action": "move"}}`:                        "at must be",
		`{"change": {` + name + `, ` + id + `, "action": "move", "at": 253402300800000}}`: "at must be",
		`{"change": {` + name + `, "batchId": "a@1", "action": "fire"}}`:                  "not the batch ID of a timer",
		`{"change": {` + name + `, "batchId": "b@1#timer-0-0", "action": "fire"}}`:        "not the batch ID of a timer",
		`{"retry": {"taskId": "a"}}`:                                                      "to is required",
		`{"retry": {"taskId": "a", "from": 2, "to": 1}}`:                                  "from is after to",
		`{"counts": {"upTo": 1000001}}`:                                                   "upTo must be",
		`{"counts": {"upTo": 1, "from": -1}}`:                                             "from and to must be",
		`{"list": {"taskId": "a", "state": "changed", "limit": 1}}`:                       "is no state",
		`{"list": {"taskId": "a", "state": "failed", "limit": 201}}`:                      "limit must be",
		`{"list": {"taskId": "a", "state": "failed", "limit": 1, "after": "-1:k"}}`:       "next of an earlier page",
		`{"find": {"taskId": "a"}}`:                                                       "key must be",
		`{"find": {"taskId": "a", "key": "` + strings.Repeat("k", 201) + `"}}`:            "key must be",
		`{"find": {"key": "k"}}`:                                                          "task ID cannot be empty",
	} {
		if _, err := ParseTimers([]byte(body)); (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%.120s: got %v, want %q", body, err, want)
		}
	}
}
