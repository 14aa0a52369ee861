package metrics

import (
	"testing"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestTimersAreShownAsLedgersAndExecutorsTell(t *testing.T) {
	f := newFixture(t, taskAt("close", "shop"), taskAt("paused", "shop"), taskAt("mail", "twin"), taskAt("cron", "plain"))
	observe := func(succeeded int64) {
		both := api.Executor{Address: "x", Timers: true, Fired: []wire.Fired{
			{TaskID: "close", Outcomes: map[protocol.Outcome]int64{protocol.Succeeded: succeeded}, Failures: map[protocol.Reason]int64{"strange": 2}},
			{TaskID: "mail", Outcomes: map[protocol.Outcome]int64{protocol.Succeeded: 1}}}}
		f.Observe(State{Executors: map[string][]api.Executor{"shop": {both}, "twin": {both}, "plain": {{Address: "y", Timers: true}}},
			Timers: []api.TaskTimers{
				{TaskID: "close", Service: "shop", TimerTally: api.TimerTally{Waiting: api.Count{N: 10_000, Capped: true}, OverdueMs: 1500}},
				{TaskID: "paused", Service: "shop", TimerTally: api.TimerTally{Waiting: api.Count{N: 1}, OverdueMs: 9000}, Wait: &api.Wait{Cause: api.Paused}}}})
	}
	observe(4)
	f.want("last_success", nil) // nobody knows when those were
	observe(5)
	f.want("timer", values{"timers{shop,waiting}": 10_001, "timers_capped{shop}": 1, "timers_overdue_seconds{shop}": 1.5,
		"task_timers{shop,waiting,close}": 10_000, "task_timers{shop,waiting,paused}": 1,
		"timer_runs_total{x,shop,succeeded}": 6, "timer_failed_attempts_total{x,shop,error}": 2})
	series := f.series()
	if _, has := series["timers{plain,waiting}"]; has || series["task_last_success_timestamp_seconds{shop,close}"] == 0 ||
		series["task_last_success_timestamp_seconds{twin,mail}"] != 0 {
		t.Errorf("the series are %v", series)
	}
}
