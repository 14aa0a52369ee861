package health

import (
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
)

func TestAnAdminIsAConcernOnlyWhileTheTasksAreInForce(t *testing.T) {
	f := Fleet{OverdueAfter: 60_000}
	deserted, doubled := &wire.Rival{Deserters: []string{"http://a/"}}, &wire.Rival{Doubled: true}
	for i, step := range []struct {
		now       int64
		signs     *wire.Rival
		scheduled bool
		want      string
	}{
		{1_000, deserted, false, ""}, {900_000, doubled, false, ""},
		{901_000, deserted, true, ""}, {931_000, deserted, true, ""}, {932_000, nil, true, ""}, // it comes over after a cutover
		{950_000, deserted, true, ""}, {990_000, deserted, true, "running again: http://a/. "},
		{991_000, nil, true, ""}, {992_000, doubled, true, "they run twice"},
	} {
		got := f.Rival([]api.Executor{{Rival: step.signs}, {Rival: step.signs}, {}}, step.scheduled, step.now)
		if (got == nil) != (step.want == "") || (got != nil && (got[0].Kind != api.Ledger || got[0].Cause != api.Rival || !strings.Contains(got[0].Detail, step.want))) {
			t.Errorf("step %d: got %+v, want %q", i, got, step.want)
		}
	}
}
