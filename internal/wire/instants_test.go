package wire_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestACauseGivesItsRootBack(t *testing.T) {
	for fate, failure := range map[wire.Fate]bool{wire.FateFailed: true, wire.FateCancelled: true, wire.FateSkipped: false,
		wire.FateAbsent: false, wire.FateSucceeded: false, wire.FateLate: false} {
		cause := wire.NewCause("订单@1#x", fate)
		if root, got := cause.Root(); root != "订单@1#x" || got != fate || cause.Failure() != failure {
			t.Errorf("%q has the root %q, which %s, and Failure is %t", cause, root, got, cause.Failure())
		}
	}
	for _, text := range []wire.Cause{"", "failed", " failed", "the call failed"} {
		if root, fate := text.Root(); root != "" || fate != "" || text.Failure() {
			t.Errorf("%q was taken for a cause", text)
		}
	}
}

func TestUpstreamResultsAreRefusedOnlyPastTheirLimit(t *testing.T) {
	def := task.Default()
	def.ID, def.ExecutorMethod = "t", "m"
	trigger := protocol.NewTrigger(def, 1)
	largest := json.RawMessage(`"` + strings.Repeat("x", limits.MaxResultBytes-2) + `"`)
	for i := range limits.MaxUpstreamResultsBytes / limits.MaxResultsBytes {
		trigger.Upstream = append(trigger.Upstream, protocol.Upstream{TaskID: fmt.Sprint("u", i), Outcome: protocol.Succeeded,
			Results: slices.Repeat([]json.RawMessage{largest}, limits.MaxResultsBytes/limits.MaxResultBytes)})
	}
	body, _ := wire.Encode(trigger)
	if _, _, err := protocol.ParseTrigger(body); err != nil || len(body) > protocol.MaxRequestBytes {
		t.Fatalf("a trigger of %d bytes at the limit: %v", len(body), err)
	}
	trigger.Upstream = append(trigger.Upstream, protocol.Upstream{TaskID: "v", Outcome: protocol.Succeeded, Results: []json.RawMessage{[]byte("1")}})
	if _, err := trigger.Check(); err == nil || !strings.Contains(err.Error(), "have 2097153 bytes, and the limit is 2097152") {
		t.Errorf("one byte more: %v", err)
	}
}
