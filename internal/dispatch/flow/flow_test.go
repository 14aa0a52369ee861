package flow_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/dispatch/flow"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const at = 1000

func run(part string, outcome protocol.Outcome, finishedAt int64) wire.InstantRun {
	return wire.InstantRun{TriggerTime: at, Through: at, Part: part, Outcome: outcome, FinishedAt: finishedAt}
}

func held(part string, cause wire.Cause) wire.InstantRun {
	r := run(part, protocol.Skipped, 5)
	r.Reason, r.Cause = protocol.ReasonUpstream, cause
	return r
}

func input(taskID string, runs ...wire.InstantRun) flow.Input {
	return flow.Input{Lineage: flow.At(taskID, at, runs).In(flow.Line{})}
}

func TestAStepIsJudgedOnceEveryUpstreamRunHasAnOutcome(t *testing.T) {
	ok, failed := input("a", run("", protocol.Succeeded, 1)), input("b", run("", protocol.Failed, 2))
	owed := input("e")
	owed.Owed = true
	const runs, waits = wire.Cause("runs"), "waits for "
	for name, c := range map[string]struct {
		inputs                  []flow.Input
		succeeded, failed, done wire.Cause
	}{
		"all succeeded":      {[]flow.Input{ok}, runs, "a@1000 succeeded", runs},
		"one failed":         {[]flow.Input{ok, failed}, "b@1000 failed", runs, runs},
		"one was cancelled":  {[]flow.Input{input("c", run("", protocol.Cancelled, 1))}, "c@1000 cancelled", runs, runs},
		"one was skipped":    {[]flow.Input{ok, input("c", run("", protocol.Skipped, 1))}, "c@1000 skipped", "c@1000 skipped", runs},
		"an ancestor failed": {[]flow.Input{input("d"), input("c", held("", "x@1 failed"))}, "x@1 failed", runs, runs},
		"one never exists":   {[]flow.Input{input("d")}, "d@1000 absent", "d@1000 absent", runs},
		"one had no instant": {[]flow.Input{{Lineage: flow.At("d", 0, nil).In(flow.Line{})}}, "d absent", "d absent", runs},
		"one is to come":     {[]flow.Input{failed, owed}, waits + "e@1000 late", waits + "e@1000 late", waits + "e@1000 late"},
		"a retry succeeded": {[]flow.Input{input("b", run("", protocol.Failed, 2), run(wire.RetryPart("b@1000"), protocol.Succeeded, 3))},
			runs, wire.Cause("b@1000" + wire.RetryPart("b@1000") + " succeeded"), runs},
		"only another request succeeded": {[]flow.Input{input("b", run("", protocol.Failed, 2), run("#manual-k", protocol.Succeeded, 3))},
			"b@1000 failed", runs, runs},
	} {
		for when, want := range map[task.When]wire.Cause{task.WhenSucceeded: c.succeeded, task.WhenFailed: c.failed, task.WhenDone: c.done} {
			v := flow.Judge(when, c.inputs)
			if got := map[flow.Decision]wire.Cause{flow.Run: runs, flow.Skip: v.Cause, flow.Wait: waits + v.Cause}[v.Decision]; got != want {
				t.Errorf("%s, when %q: got %q, want %q", name, when, got, want)
			}
		}
	}
}

func TestEachRunBelongsToOneLine(t *testing.T) {
	manual := protocol.BatchID{TaskID: "a", TriggerTime: at, Part: "#manual-k"}
	follow, retry := flow.FollowPart(manual), wire.RetryPart(manual.String())
	resumed, forced := flow.ResumePart("b@1000"+follow), "#rerun-1000:abc"
	a := flow.At("a", at, []wire.InstantRun{run("", protocol.Succeeded, 1), run(manual.Part, protocol.Failed, 2), run(forced, "", 0), run(retry, protocol.Succeeded, 3)})
	b := flow.At("b", at, []wire.InstantRun{run("", protocol.Succeeded, 2), held(follow, "x failed"), run(forced, "", 0), run(resumed, "", 0)})
	for part, want := range map[string]string{"": "", follow: retry, resumed: retry, forced: forced, "#rerun-1000:other": "", "#rerun-1000-1": ""} {
		line, waits := b.LineOf(part)
		if got, found := a.In(line).Decisive(); !waits || !found || got.Part != want {
			t.Errorf("b's run %q goes by a's %q (waits %v, found %v), want %q", part, got.Part, waits, found, want)
		}
	}
	for _, part := range []string{manual.Part, retry} {
		if line, waits := a.LineOf(part); waits || line.Part != follow {
			t.Errorf("a's run %q is in the line %v, and waits: %v", part, line, waits)
		}
	}
	again := flow.At("b", at, []wire.InstantRun{held(follow, "x failed"), run("#rerun-1000-1", "", 0)})
	if line, _ := again.LineOf("#rerun-1000-1"); line.Part != follow {
		t.Errorf("the re-run of a request's step is in the line %v", line)
	}
}

func TestAResumedRunGoesByTheLatestUpstreamSuccess(t *testing.T) {
	const forced = "#rerun-1000:abc"
	resumed := flow.ResumePart("b@1000")
	retry := wire.RetryPart("b@1000" + resumed)
	b := flow.At("b", at, []wire.InstantRun{held("", "x failed"), run(resumed, protocol.Failed, 9), run(retry, "", 0)})
	for outcome, want := range map[protocol.Outcome]string{"": forced, protocol.Succeeded: forced, protocol.Failed: ""} {
		a := flow.At("a", at, []wire.InstantRun{run("", protocol.Succeeded, 1), run(forced, outcome, 7)})
		for part, want := range map[string]string{"": "", resumed: want, retry: want} {
			line, _ := b.LineOf(part)
			if got, _ := a.In(line).Decisive(); got.Part != want {
				t.Errorf("with a forced run that is %q, b's run %q goes by a's %q, want %q", outcome, part, got.Part, want)
			}
		}
	}
}

func TestASkippedRunHasOneSuccessor(t *testing.T) {
	stretch := held("", "x failed")
	stretch.TriggerTime, stretch.Through = at-500, at+500
	first := flow.ResumePart("b@1000")
	second := flow.ResumePart("b@1000" + first)
	for _, c := range []struct {
		runs []wire.InstantRun
		held bool
		next string
	}{
		{nil, false, first},
		{[]wire.InstantRun{stretch}, true, first},
		{[]wire.InstantRun{run("", protocol.Skipped, 1)}, false, first},
		{[]wire.InstantRun{stretch, held(first, "x failed")}, true, second},
		{[]wire.InstantRun{stretch, run(first, protocol.Failed, 5)}, false, wire.RetryPart("b@1000" + first)},
	} {
		l := input("b", c.runs...)
		if next := l.Next(); l.Held() != c.held || next.Part != c.next || next.Check() != nil {
			t.Errorf("after %v: held %v and %+v, want %v and %q", c.runs, l.Held(), next, c.held, c.next)
		}
	}
}

func TestAHandlerIsToldOfAnOutcomeWhileARetryIsAtWork(t *testing.T) {
	got := input("b", run("", protocol.Failed, 2), run(wire.RetryPart("b@1000"), "", 0)).Upstream()
	if got.BatchID != "b@1000" || got.Outcome != protocol.Failed {
		t.Errorf("got %+v", got)
	}
}

func TestLatestAgreesWithGoingThroughTheInstants(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		span := int64(1) << (2 + random.IntN(40))
		instants := []int64{math.MaxInt64}
		for range random.IntN(12) {
			instants = append(instants, 1+random.Int64N(span))
		}
		slices.Sort(instants)
		limit, want := 1+random.Int64N(span), int64(0)
		for _, instant := range instants {
			if instant <= limit {
				want = instant
			}
		}
		next := func(after int64) int64 {
			return instants[slices.IndexFunc(instants, func(instant int64) bool { return instant > after })]
		}
		if got := flow.Latest(next, limit); got != want {
			t.Fatalf("up to %d in %v: got %d", limit, instants, got)
		}
	}
}

func TestAStepWithAScheduleWaitsForTheLatestUpstreamInstant(t *testing.T) {
	day := func(d, hour int) int64 { return time.Date(2027, 3, d, hour, 0, 0, 0, time.UTC).UnixMilli() }
	step := &task.Task{Cron: "0 0 2 * * ?"}
	source := &task.Task{Cron: "0 0 1 * * ?", Calendar: &task.Calendar{ValidUntil: "2027-03-09"}}
	for instant, want := range map[int64]int64{day(5, 2): day(5, 1), day(7, 2): day(5, 1), day(9, 1): day(9, 1), day(10, 2): 0} {
		if got, known := flow.UpstreamInstant(task.DefOf(*step), task.DefOf(*source), time.UTC, flow.Line{}, instant); got != want || known != (want != 0) {
			t.Errorf("at %v: got %v, known %v", time.UnixMilli(instant).UTC(), time.UnixMilli(got).UTC(), known)
		}
	}
}
