package main

import (
	"testing"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestRunsTellsWhatWasRecordedAboutThePast(t *testing.T) {
	const noon = 1798804800000 // 2027-01-01T12:00:00Z
	outage := api.Past{Cause: api.NoInstance, Since: noon, Until: noon + 60_000}
	skipped := wire.RunSummary{BatchID: "a@1", TriggerTime: noon, Outcome: protocol.Skipped, Reason: protocol.ReasonDisabled}
	runs := map[string]api.RunDetail{
		"a@1": {RunDetail: wire.RunDetail{RunSummary: skipped}, Past: &outage},
		"a@2": {RunDetail: wire.RunDetail{RunSummary: skipped}, Past: &api.Past{Cause: api.Unrecorded}},
		"a@3": {Wait: &api.Wait{Cause: api.Paused}, Past: &api.Past{Cause: api.Paused, Since: noon, Until: noon + 1000, User: "ann"}},
		"a@4": {Wait: &api.Wait{Cause: api.Paused}, Past: &api.Past{Cause: api.Paused, Since: noon}},
		"a@5": {Wait: &api.Wait{Cause: api.NotScheduled}, Nearest: &api.Nearest{After: &wire.RunSummary{BatchID: "a@6", TriggerTime: noon + 370, Running: true}}},
	}
	f := &fakeConsole{task: api.TaskDetail{Task: api.Task{Schedule: api.Schedule{Timezone: "UTC"}, Recent: []wire.RunSummary{skipped}}},
		run: func(batchID string) (api.RunDetail, error) { return runs[batchID], nil },
		runs: func(api.RunQuery) api.RunPage {
			return api.RunPage{Runs: []wire.RunSummary{skipped}, Past: map[string]api.Past{"a@1": outage}}
		}}
	o := f.serve(t, api.Access{})
	for argument, want := range map[string]string{
		"a":   "no executor was up",
		"a@1": "no executor was up from 2027-01-01T12:00:00Z until 2027-01-01T12:01:00Z; it was not made up, since the task had been paused meanwhile",
		"a@2": "nothing was recorded about why it did not start in time",
		"a@3": "the task was paused by ann from 2027-01-01T12:00:00Z until 2027-01-01T12:00:01Z",
		"a@4": "from 2027-01-01T12:00:00Z on; who did that is not recorded",
		"a@5": "NEAREST RUN TIME STATE a@6 2027-01-01T12:00:00.37Z running",
	} {
		o.do("runs", argument).want(0, want)
	}
	o.do("tasks", "a").want(0, "no executor was up")
}
