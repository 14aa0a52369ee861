package health

import (
	"fmt"
	"testing"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/task"
)

func TestTimersNeedOneInstanceThatHasAllTheyNeed(t *testing.T) {
	def := task.Default()
	def.ExecutorMethod = "close"
	old := api.Executor{State: api.Ready, Handlers: []string{"close"}}
	other := api.Executor{State: api.Ready, Handlers: []string{"other"}, Timers: true}
	fit := api.Executor{State: api.Ready, Handlers: []string{"close"}, Timers: true}
	for want, p := range map[api.Cause]TimerPlace{
		api.NoTimers: {Task: task.DefOf(def), Entered: true, Executors: []api.Executor{old, other}},
		api.Blocked:  {Task: task.DefOf(def), Executors: []api.Executor{old, fit}},
	} {
		if got := p.Obstacle(); got == nil || got.Cause != want {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
	for name, p := range map[string]TimerPlace{
		"one that fits":  {Task: task.DefOf(def), Entered: true, Executors: []api.Executor{old, fit}},
		"a replica":      {Task: task.DefOf(def), Entered: true, Executors: []api.Executor{other, {State: api.Replica}}},
		"another's list": {Entered: true},
	} {
		if got := p.Obstacle(); got != nil {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestNeitherADeployNorTheEndOfAPauseIsAConcern(t *testing.T) {
	const start, second = 1798761600000, 1000
	j := TimerJudge{OverdueAfter: 60 * second, Patience: 15 * second}
	for _, step := range []struct {
		at    int64
		cause api.Cause
		want  string
	}{
		{0, "", ""}, {60, "", ""}, {61, "", "overdue undelivered"}, {70, api.ReadOnly, "overdue read_only"},
		{100, api.Paused, ""}, {900, api.Paused, ""}, {960, "", ""}, {961, "", "overdue undelivered"},
		{1000, api.NoHandler, ""}, {1010, "", ""}, {1020, api.NoHandler, ""}, {1035, api.NoHandler, "stuck no_handler"},
	} {
		f := TimerFacts{Ledger: "l"}
		f.Waiting, f.Overdue, f.FirstDue, f.OverdueMs = api.Count{N: 1}, api.Count{N: 1}, start, step.at*second
		if step.cause != "" {
			f.Wait = api.Because(step.cause, phrase.New("so it is"))
		}
		got := ""
		for _, c := range j.Judge([]TimerFacts{f}, []string{"l"}, start+step.at*second, func(*api.Concern) {}) {
			got += fmt.Sprint(c.Kind, " ", c.Cause)
		}
		if got != step.want {
			t.Errorf("after %d s: got %q, want %q", step.at, got, step.want)
		}
	}
}

func TestOnlyTimersThatStayClaimedPastTheirTimeoutAreOverdue(t *testing.T) {
	j := TimerJudge{OverdueAfter: 60}
	for _, step := range []struct {
		at, first, timeout int64
		unread             bool
		want               api.Cause
	}{
		{1000, 1, 30, false, ""}, {1080, 2, 30, false, ""}, {1170, 2, 30, false, ""}, {1171, 2, 30, false, api.Undelivered},
		{2000, 2, 0, false, ""}, {2001, 2, 0, true, api.Unreachable}, {3000, 0, 30, false, ""}, {4000, 0, 30, false, ""},
	} {
		var got api.Cause
		f := TimerFacts{FirstRunning: step.first, TimeoutMs: step.timeout, Unread: step.unread}
		for _, c := range j.Judge([]TimerFacts{f}, nil, step.at, func(*api.Concern) {}) {
			got = c.Cause
		}
		if got != step.want {
			t.Errorf("at %d: got %q, want %q", step.at, got, step.want)
		}
	}
}

func TestFailedTimersRecoverOnlyByTheirLedgersWord(t *testing.T) {
	for want, read := range [][]string{{"another"}, {"l"}} {
		f, j := TimerFacts{Ledger: "l"}, TimerJudge{}
		f.Failed.N = 3
		j.Judge([]TimerFacts{f}, []string{"l"}, 1000, func(*api.Concern) {})
		if got := j.Judge(nil, read, 2000, nil); len(got) != want || (want == 1 && !got[0].Over) {
			t.Errorf("with %q read: %+v", read, got)
		}
	}
}
