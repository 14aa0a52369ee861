package protocol_test

import (
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testinput"
	"github.com/nacron/nacron/pkg/protocol"
)

var (
	longestTaskID = strings.Repeat("a", 128)
	longestPart   = "#" + strings.Repeat("p", 199)

	batchIDs = map[string]protocol.BatchID{
		"close@1798761600000":       {TaskID: "close", TriggerTime: 1798761600000},
		"关闭.订单:a-b_c@1":             {TaskID: "关闭.订单:a-b_c", TriggerTime: 1},
		"close@1#manual-7#child":    {TaskID: "close", TriggerTime: 1, Part: "#manual-7#child"},
		"close@1#shard-0":           {TaskID: "close", TriggerTime: 1, Sharded: true},
		"close@1#manual#shard-9999": {TaskID: "close", TriggerTime: 1, Part: "#manual", Shard: 9999, Sharded: true},
		longestTaskID + "@999999999999999" + longestPart + "#shard-9999": {
			TaskID: longestTaskID, TriggerTime: 999999999999999, Part: longestPart, Shard: 9999, Sharded: true},
	}
)

func TestBatchIDsRoundTrip(t *testing.T) {
	for text, want := range batchIDs {
		if got, err := protocol.ParseBatchID(text); err != nil || got != want || want.String() != text {
			t.Errorf("%s: got %#v, %v; want %#v, which prints as %s", text, got, err, want, want)
		}
	}
}

func TestMalformedBatchIDs(t *testing.T) {
	for _, text := range []string{
		"", "close", "close@", "@1", "close@0", "close@01", "close@-1", "close@+1", "close@1.5", "close@1000000000000000",
		"close@1@2", "close@1#", "close@1##a", "close@1#a b", "close@1#单", "close@1\n", "a b@1", "a#b@1", "\xff@1",
		longestTaskID + "a@1", "close@1" + longestPart + "p",
	} {
		if id, err := protocol.ParseBatchID(text); err == nil {
			t.Errorf("%q was taken for %#v", text, id)
		}
	}
}

// A run has one spelling, and it fits the ledger's column.
func FuzzParseBatchID(f *testing.F) {
	for text := range batchIDs {
		f.Add(text)
	}
	for _, text := range testinput.Mutants(300, "a@1#shard-01#shard-1#shard-2", "订单.a@1798761600000#manual-k#shard-9") {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if id, err := protocol.ParseBatchID(text); err == nil && (id.String() != text || len(text) > 400) {
			t.Errorf("%q was taken for %q", text, id)
		}
	})
}
