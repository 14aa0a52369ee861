//go:build integration

package redisledger_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const shortRetention = 3 * time.Second

func (n *node) horizon() int64 {
	return must(wire.OpenLocal(n.Local()).Sync(n.t.Context(), wire.Sync{})).PrunedBefore
}

func (n *node) report(taskID, schedule string, since int64) *protocol.Position {
	periods := []wire.Period{{Schedule: schedule, Since: since, ConfirmedAt: time.Now().UnixMilli()}}
	state := n.sync(wire.TaskSync{TaskID: taskID, Report: &wire.Report{Source: "list", Definition: schedule, Periods: periods}})
	return &protocol.Position{Revision: state.Revision}
}

func TestNothingStaysOfARemovedTask(t *testing.T) {
	s := newSite(t)
	s.retention = shortRetention
	n := s.join(func(_ context.Context, run executor.Run) error {
		run.Logger.Info("at work")
		return nil
	})
	run := newRun("removed")
	n.report("yearly", "A", run.TriggerTime)
	run.Position, run.Children = n.report("removed", "A", run.TriggerTime-100), []string{"child"}
	want(t, n.send(run), "success succeeded")
	many := make([]wire.Request, 600) // more than one chunk
	for i := range many {
		many[i].Part = fmt.Sprint("#", i)
	}
	state := n.sync(wire.TaskSync{TaskID: "removed", Position: run.Position, Requests: many,
		Done: []wire.PendingKey{{TriggerTime: run.TriggerTime, Child: "child"}},
		Skip: &wire.Skip{From: run.TriggerTime - 50, Through: run.TriggerTime - 1, Reason: protocol.ReasonMisfire}})
	want(t, len(state.Stored), len(many))
	off := n.report("removed", "", run.TriggerTime)
	off.Settled = time.Now().UnixMilli()
	n.sync(wire.TaskSync{TaskID: "removed", Position: off})

	client := s.Client(t)
	keys := func() string {
		found := slices.DeleteFunc(must(client.Keys(t.Context(), s.Prefix+"*").Result()), func(k string) bool { return strings.HasSuffix(k, "pruner") })
		slices.Sort(found)
		return strings.ReplaceAll(strings.Join(found, " "), s.Prefix+"{prod}:", "")
	}
	wantText(t, keys(), "open outcomes:removed pending:removed requested:removed requests:removed sources stretches:removed task:removed")
	testproc.Eventually(t, "the task's keys to go", func() bool { return keys() == "env leases sources task:yearly tasks" })
	want(t, fmt.Sprint(client.ZRange(t.Context(), s.Prefix+"{prod}:tasks", 0, -1).Val()), "[yearly]")
	wantText(t, n.send(run), "too_old")
}

func TestARunAtWorkHoldsPruningBackAndItsOutcomeIsKept(t *testing.T) {
	s, d := newSite(t), newDesk()
	s.retention = shortRetention
	n, other, run := s.join(d.work), s.join(d.work), newRun("long")
	d.start(n, run)
	testproc.Eventually(t, "the horizon to reach the run", func() bool { return n.horizon() >= run.TriggerTime })
	want(t, n.horizon(), run.TriggerTime)
	want(t, other.send(run), "running")
	close(d.release)
	testproc.Eventually(t, "the horizon to pass the run", func() bool { return n.horizon() > run.TriggerTime })
	want(t, other.send(run), "duplicated succeeded")
	testproc.Eventually(t, "the outcome to go", func() bool { return strings.HasPrefix(other.send(run), "too_old") })
	want(t, d.calls.Load(), 1)
}

func TestAFreshRequestForAnOldInstantHoldsPruningBack(t *testing.T) {
	s := newSite(t)
	s.retention = shortRetention
	n := s.join(succeed)
	instant := time.Now().Add(-shortRetention / 2).UnixMilli()
	n.sync(wire.TaskSync{TaskID: "a", Requests: []wire.Request{{Part: "#again", TriggerTime: instant}}})
	testproc.Eventually(t, "the horizon to reach the request", func() bool { return n.horizon() >= instant })
	want(t, n.horizon(), instant)
	testproc.Eventually(t, "the request to go", func() bool { return len(n.sync(wire.TaskSync{TaskID: "a", Pending: true}).Pending) == 0 })
}

func TestARunThatACalendarHasPutOffHoldsPruningBack(t *testing.T) {
	s := newSite(t)
	s.retention = shortRetention
	n, instant := s.join(succeed), time.Now().UnixMilli()
	state := n.sync(wire.TaskSync{TaskID: "a", Report: &wire.Report{Source: "s", Definition: "d", Periods: []wire.Period{{Schedule: "A", Since: instant - 1}}}})
	deferTo := func(dueAt int64) {
		n.sync(wire.TaskSync{TaskID: "a", Position: &protocol.Position{Revision: state.Revision, DueThrough: instant - 1, DeferredTo: dueAt}})
	}
	deferTo(instant + time.Hour.Milliseconds())
	n.wantHeld(instant, func() { deferTo(instant + 1) })
}

func TestNothingStaysOfATaskThatFailed(t *testing.T) {
	s := newSite(t)
	s.retention = shortRetention
	n, client := s.join(func(context.Context, executor.Run) error { return errors.New("on purpose") }), s.Client(t)
	left := func() int64 {
		return client.Exists(t.Context(), s.Prefix+"{prod}:troubled", s.Prefix+"{prod}:task:failing").Val()
	}
	wantText(t, n.send(newRun("failing")), "failure failed")
	want(t, left(), 2)
	testproc.Eventually(t, "the task's keys to go", func() bool { return left() == 0 })
}

// wantHeld checks that the horizon stops at the instant, and passes it after release.
func (n *node) wantHeld(instant int64, release func()) {
	n.t.Helper()
	time.Sleep(time.Until(time.UnixMilli(instant).Add(2 * shortRetention)))
	testproc.Eventually(n.t, "the horizon to reach the run", func() bool { return n.horizon() >= instant })
	want(n.t, n.horizon(), instant)
	release()
	testproc.Eventually(n.t, "the horizon to pass the run", func() bool { return n.horizon() > instant })
}

func TestAChildThatWaitsHoldsPruningBack(t *testing.T) {
	s := newSite(t)
	s.retention = shortRetention
	n, run := s.join(succeed), newRun("parent")
	run.Position, run.Children = n.report("parent", "A", run.TriggerTime-100), []string{"child"}
	want(t, n.send(run), "success succeeded")
	n.wantHeld(run.TriggerTime, func() {
		child := wire.Request{Part: wire.ChildPart(run.BatchID), TriggerTime: run.TriggerTime, Since: run.TriggerTime}
		n.sync(wire.TaskSync{TaskID: "child", Requests: []wire.Request{child}})
		n.sync(wire.TaskSync{TaskID: "parent", Done: []wire.PendingKey{{TriggerTime: run.TriggerTime, Child: "child"}}})
		time.Sleep(shortRetention / 2)
		want(t, n.horizon(), run.TriggerTime)
		next := newRun("child")
		next.TriggerTime = run.TriggerTime
		next.Narrow(child.Part, 0, 1)
		want(t, n.send(next), "success succeeded")
		n.sync(wire.TaskSync{TaskID: "child", Done: []wire.PendingKey{{TriggerTime: run.TriggerTime, Part: child.Part}}})
	})
}

func TestAHandlerThatHoldsItsTaskHoldsPruningBack(t *testing.T) {
	s, release := newSite(t), make(chan struct{})
	s.retention = shortRetention
	n, run := s.join(func(context.Context, executor.Run) error { <-release; return nil }), newRun("deaf")
	run.TimeoutMs = 50
	want(t, n.send(run), "failure failed timeout")
	n.wantHeld(run.TriggerTime, func() { close(release) })
}

func TestTheLastOutcomeOfAListedTaskOutlastsTheRetention(t *testing.T) {
	s := newSite(t)
	s.retention = shortRetention
	n, client, origin := s.join(succeed), s.Client(t), newRun("monthly").TriggerTime
	n.report("monthly", "A", origin-100)
	for i, part := range []string{"", "", "#manual", "#rerun-1", "#rerun-2", "#manual"} {
		run := newRun("monthly")
		run.TriggerTime = origin + int64(i)
		run.Narrow(part, 0, 1)
		want(t, n.send(run), "success succeeded")
	}
	testproc.Eventually(t, "the others to go", func() bool { return client.ZCard(t.Context(), s.Prefix+"{prod}:outcomes:monthly").Val() == 2 })
	runs := n.sync(wire.TaskSync{TaskID: "monthly", Instants: []int64{origin + 1, origin + 4}}).AtInstants
	if len(runs) != 2 || runs[0].Outcome != protocol.Succeeded || runs[1].Part != "#rerun-2" {
		t.Errorf("the kept instants read as %+v", runs)
	}
}
