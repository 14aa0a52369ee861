package wire

import "testing"

func TestABatchIDTellsItsRunsKind(t *testing.T) {
	for batchID, want := range map[string]Kind{
		"a@1": KindScheduled, "a@1#shard-3": KindScheduled, "a@1#manual-x": KindManual, "a@1#by-hand#shard-0": KindManual,
		"a@1#manual-retry-1": KindManual, "a@1" + ChildPart("b@1"): KindChild, "a@1" + RetryPart("a@1") + "#shard-1": KindRetry,
		"a@1#rerun-1-1": KindRerun,
	} {
		if got := KindOfRun(batchID); got != want || got.MakesUp() != (want == KindRetry || want == KindRerun) {
			t.Errorf("%s is of the kind %q, want %q", batchID, got, want)
		}
	}
}
