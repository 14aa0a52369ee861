package task

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

const nightly = "0 0 1 * * ?"

func waits(id string, after ...string) Task { return Task{ID: id, After: after} }

func TestAGraphHasOnlyTheTasksThatTakePartInWhateverOrderTheyCome(t *testing.T) {
	tasks := []Task{
		waits("report", "reconcile"), waits("reconcile", "refunds", "orders"), waits("audit", "orders"),
		{ID: "orders", Cron: nightly}, {ID: "refunds", Cron: nightly}, {ID: "alone", Cron: nightly},
		{ID: "monthly", Cron: "0 0 3 1 * ?", After: []string{"audit"}},
		{ID: "start"}, waits("left", "start"), waits("right", "start"), waits("end", "left", "right"),
	}
	for range 2 {
		slices.Reverse(tasks)
		g := GraphOf(Defs(tasks[:4]...), Defs(tasks[4:]...))
		got := fmt.Sprint(g.Workflow("report"), g.Key("report"), g.Downstream("orders"), g.Follows("orders"), g.Follows("start"),
			g.Follows("left"), g.Source("report").ID, g.Source("monthly").ID, g.Source("end").ID, g.Faults())
		want := fmt.Sprint([]string{"orders", "audit", "monthly", "refunds", "reconcile", "report"}, "audit", []string{"audit", "reconcile"},
			[]string{"audit"}, []string{"left", "right", "end"}, []string{}, "orders", "monthly", "start", []string{})
		if got != want || g.Task("alone") != nil || g.Key("alone") != "" || g.Key("start") != "end" {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	if g := GraphOf(Defs(Task{ID: "alone"})); g != nil || g.Source("alone") != nil || g.Follows("alone") != nil || g.Order() != nil {
		t.Error("tasks without after have a graph")
	}
}

func TestAStepWhoseRunsCannotBeJudgedHasAFault(t *testing.T) {
	known := []Task{
		{ID: "one", Cron: nightly}, {ID: "two", Cron: "0 0 2 * * ?"}, {ID: "tokyo", Cron: nightly, Timezone: "Asia/Tokyo"},
		{ID: "often", Every: time.Minute}, {ID: "oftenInTokyo", Every: time.Minute, Timezone: "Asia/Tokyo"},
		{ID: "delay", FixedDelay: time.Minute}, waits("delayed", "delay"), {ID: "manual"}, {ID: "manual2"},
		{ID: "all", Cron: nightly, Mode: ModeBroadcast}, {ID: "parent", Children: []string{"x"}}, waits("lost", "nowhere"),
	}
	for _, c := range []struct {
		cron, after string
		kind        FaultKind
		says        string
	}{
		{"", "nowhere", FaultUnknown, `"nowhere" is in no task list`},
		{"", "x", FaultCycle, "x -> x"},
		{"", "all", FaultBroadcast, `"all" has mode broadcast`},
		{"", "parent", FaultChild, "among its children"},
		{nightly, "lost", FaultInherited, `"lost" has no instants`},
		{"", "one two", FaultInstants, "give it a cron of its own"},
		{"", "one tokyo", FaultInstants, "different schedules"},
		{"", "one delayed", FaultInstants, `"delay" has a fixedDelay`},
		{nightly, "delayed", FaultInstants, `"delay" has a fixedDelay`},
		{nightly, "manual", FaultInstants, `move the schedule to "manual"`},
		{"", "manual manual2", FaultInstants, `"after: [manual2]"`},
		{"", "one manual", FaultInstants, `"after: [one]"`},
		{nightly, "one two", 0, ""},
		{"", "often oftenInTokyo", 0, ""},
		{"", "delay delayed", 0, ""},
	} {
		g := GraphOf(Defs(known...), Defs(Task{ID: "x", Cron: c.cron, After: strings.Fields(c.after)}))
		f := g.Fault("x")
		if (f == nil) != (c.kind == 0) || (f != nil && (f.Kind != c.kind || !strings.Contains(f.Error(), c.says))) {
			t.Errorf("%+v gave %v", c, f)
		}
		if hidden := f != nil && c.cron == ""; (g.Source("x") == nil) != hidden {
			t.Errorf("%+v has the source %v", c, g.Source("x"))
		}
	}
}

func TestEveryStepOfALongCycleHasItsFault(t *testing.T) {
	tasks := make([]Task, 5000)
	for i := range tasks {
		tasks[i] = waits(fmt.Sprint(i), fmt.Sprint((i+1)%len(tasks)))
	}
	g := GraphOf(Defs(tasks...))
	if len(g.Faults()) != len(tasks) || !strings.Contains(g.Fault("7").Error(), "(4990 more)") || g.Follows("7") != nil {
		t.Errorf("%d faults, such as %v", len(g.Faults()), g.Fault("7"))
	}
}
