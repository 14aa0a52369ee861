package wire

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testinput"
)

func TestParseBundle(t *testing.T) {
	items := func(n int) string { return " [" + strings.Repeat(`{"trigger": {}},`, n-1) + "{}]" }
	for body, want := range map[string]int{"[]": -1, items(1): 1, items(MaxBundleItems): MaxBundleItems,
		items(MaxBundleItems + 1): -1, items(100_000): -1, "[null, {}]": -1, "[1]": -1, "[": -1} {
		got, err := ParseBundle([]byte(body))
		if !IsBundle([]byte(body)) || (err != nil) != (want < 0) || len(got) != max(want, 0) {
			t.Errorf("%.40s: got %d items and %v, want %d", body, len(got), err, want)
		}
	}
}

func FuzzParseBundle(f *testing.F) {
	for _, body := range testinput.Mutants(200, `[{"trigger": {"batchId": "a@1"}, "traceparent": "00-1", "tracestate": "a=b"}, {"trigger": []}]`) {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		items, err := ParseBundle(body)
		if len(items) > MaxBundleItems || (err != nil && items != nil) {
			t.Errorf("got %d items and %v", len(items), err)
		}
		for _, item := range items {
			if item.Trigger != nil && !json.Valid(item.Trigger) {
				t.Errorf("the trigger %q is not JSON", item.Trigger)
			}
		}
	})
}
