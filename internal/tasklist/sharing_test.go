package tasklist

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/task"
)

func TestSharingFields(t *testing.T) {
	for typed, want := range map[string]string{
		"tags: {v: 1.10, canary: True, id: 007}": `"tags":{"canary":"True","id":"007","v":"1.10"}`,
		"prefer: {zone: east}, tags: {}":         `"24h","prefer":{"zone":"east"}}`,
		"shards: 1000, maxParallel: 2":           `"shards":1000,"maxParallel":2`,
		"shards: per-instance, mode: exclusive":  `"shards":"per-instance","mode":"exclusive"`,
		"children: [b, 007]":                     `"children":["b","007"]`,
		"mode: Broadcast, every: 1m":             `"mode":"broadcast"`,
		"groupSize: 1000":                        `"24h","groupSize":1000}`,
		"groupSize: 100":                         `"24h"}`, // or every task would have a new checksum
	} {
		tasks := good(t, unscheduled(typed))
		if got, err := json.Marshal(tasks[0]); err != nil || !strings.Contains(string(got), want) {
			t.Errorf("%s:\n got %s, %v\nwant %s", typed, got, err, want)
		}
		wantRoundTrip(t, tasks)
	}
}

func TestSharingFaults(t *testing.T) {
	for typed, want := range map[string]string{
		"tags: [a]":          "found a list",
		"tags: {a: [b]}":     "expected a single value",
		"tags: {zone:east}":  "space after the colon",
		"prefer: {a: }":      "has no value",
		"tags: {a: 1, a: 2}": "duplicate key",
		"tags: {a: " + strings.Repeat("v", 256) + "}": "255 bytes",
		"tags: {" + strings.Repeat("a: 1,", 33) + "}": "the limit is 32",
		"shards: 0":                    "from 1 to 1000",
		"shards: 1001, maxParallel: 2": "per-instance",
		"maxParallel: 2":               "add shards",
		"shards: 2, maxParallel: 0":    "from 1 to 1000",
		"groupSize: 0":                 "from 1 to 1000",
		"groupSize: 1001":              "from 1 to 1000",
		"children: b":                  "expected a list",
		"children: [b, b]":             "twice",
		"children: [b c]":              "cannot contain",
		"children: [" + strings.Repeat("b,", 101) + "]": "the limit is 100",
		"mode: shard":                               "not one of",
		"mode: sharding, shards: 2":                 "combined with shards",
		"mode: broadcast, every: 1m, shards: 2":     "combined with shards",
		"mode: broadcast, every: 1m, children: [b]": "combined with children",
		"mode: broadcast, fixedDelay: 1m":           "combined with fixedDelay",
		"mode: broadcast":                           "needs cron, every or at",
		"mode: exclusive, route: round-robin":       "route cannot be combined",
	} {
		wantOneFault(t, unscheduled(typed), 5, want)
	}
}

func TestSharingDefaults(t *testing.T) {
	for _, c := range []struct{ defaults, own, want string }{
		{"maxParallel: 2", "", "0 0  round-robin 0"},
		{"maxParallel: 2", "shards: 4", "4 2  round-robin 0"},
		{"shards: 4, maxParallel: 2", "shards: null, mode: sharding", "0 0 sharding round-robin 0"},
		{"route: hash", "mode: exclusive", "0 0 exclusive round-robin 0"},
		{"mode: exclusive", "route: hash", "0 0 exclusive round-robin 1"},
		{"mode: exclusive", "route: hash, mode: null", "0 0  hash 0"},
	} {
		list := usable(t, strings.Replace(unscheduled(c.own), "defaults: {", "defaults: {"+c.defaults+", ", 1))
		if len(list.Tasks) != 1 {
			t.Fatalf("%+v: %v", c, list.Problems)
		}
		a := list.Tasks[0]
		if got := fmt.Sprintf("%d %d %s %s %d", a.Shards, a.MaxParallel, a.Mode, a.Route, len(list.Problems)); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
		wantRoundTrip(t, task.Tasks(list.Tasks))
	}
}
