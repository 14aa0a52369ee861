package ops_test

import (
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/simtime"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestFailedAndSlowRunsAreConcernsUntilAGoodOneFollows(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s := newSite(t, "taskId: a, owner: ann", "taskId: long, executorMethod: hold, warnAfter: 1s, timeoutMs: 0")
		s.failing.Store(1)
		o := s.start()
		failed, slow := o.trigger("a"), o.trigger("long")
		if c := o.awaitConcern(api.Failed, "a", true); c.BatchID != failed || c.Owner != "ann" || !strings.Contains(c.Detail, "the bank") {
			t.Errorf("the concern is %+v", c)
		}
		if c := o.awaitConcern(api.Slow, "long", true); c.BatchID != slow {
			t.Errorf("the concern is %+v", c)
		}
		s.failing.Store(0)
		close(s.release)
		o.trigger("a")
		o.trigger("long")
		o.awaitConcern(api.Failed, "a", false)
		o.awaitConcern(api.Slow, "long", false)
	})
}

func TestARunIsOverdueThoughNoLedgerCanBeReached(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		schedule, _ := hourly()
		s := newSite(t, "taskId: often, every: 1s", "taskId: paced, fixedDelay: 1s", "taskId: cast, every: 1s, mode: broadcast", "taskId: seldom, "+schedule)
		stop := s.executor("shop", s.db)
		o := s.dispatcher()
		o.awaitTask("often", func(d api.TaskDetail) bool { return len(d.Recent) > 5 && d.State == api.StateOK })
		stoppedAt := time.Now()
		stop()
		for _, id := range []string{"often", "paced", "cast"} {
			// The last look before the outage is the last that vouches for anything.
			if c := o.awaitConcern(api.Overdue, id, true); c.Cause != api.NoInstance && c.Cause != api.Unreachable || c.At < stoppedAt.Add(-10*time.Second).UnixMilli() {
				t.Errorf("the concern is %+v", c)
			}
		}
		o.awaitConcern(api.Waiting, "seldom", true)
		s.executor("shop", s.db)
		for _, id := range []string{"often", "paced", "cast"} {
			o.awaitConcern(api.Overdue, id, false)
		}
		o.awaitConcern(api.Waiting, "seldom", false)
	})
}

func TestWhatWaitsBehindAHungRunIsOverdueOnANewDispatcherToo(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		schedule, past := hourly()
		startAt := time.UnixMilli(past - hour).UTC().Format(time.RFC3339)
		s := newSite(t, "taskId: a, executorMethod: hold, timeoutMs: 0, misfire: all, startAt: '"+startAt+"', "+schedule)
		first := s.start()
		first.awaitRun(idOf("a", past-hour), "is running", func(r api.RunDetail) bool { return r.Running })
		o := s.dispatcher()
		if c := o.awaitConcern(api.Overdue, "a", true); c.BatchID != idOf("a", past) || c.At != past {
			t.Errorf("the concern is %+v", c)
		}
		close(s.release)
		o.awaitConcern(api.Overdue, "a", false)
	})
}

func TestRequestsAndChildrenThatCannotStartAreOverdue(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		o := newSite(t, "taskId: parent, children: [child]", "taskId: child, executorService: gone", "taskId: typo, executorMethod: wirk").start()
		parent, request := o.awaitOutcome(o.trigger("parent"), protocol.Succeeded), o.trigger("typo")
		if c := o.awaitConcern(api.Overdue, "child", true); c.BatchID != parent.Children[0].BatchID {
			t.Errorf("the concern is %+v", c)
		}
		if c := o.awaitConcern(api.Overdue, "typo", true); c.BatchID != request || c.Cause != api.NoHandler {
			t.Errorf("the concern is %+v", c)
		}
	})
}

func TestARejectedEditNamesItsLine(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s := newSite(t, "taskId: a, owner: ann")
		o := s.start()
		s.publish(list("taskId: a, owner: ann, timeoutMS: 1"))
		if c := o.awaitConcern(api.Rejected, "a", true); !strings.HasPrefix(c.Detail, dataID+":3:") || c.Owner != "ann" || c.At == 0 {
			t.Errorf("the concern is %+v", c)
		}
		s.publish("tasks: [\n")
		o.awaitConcern(api.Rejected, "", true)
		s.publish(list("taskId: a"))
		o.awaitConcern(api.Rejected, "", false)
		o.awaitConcern(api.Rejected, "a", false)
	})
}

// once is a schedule with one instant, soon.
func once() (fields string, instant int64) {
	at := time.Now().Add(4 * time.Second).UTC().Truncate(time.Second)
	return "at: '" + at.Format(time.RFC3339) + "', startAt: '2020-01-01'", at.UnixMilli()
}

func TestAnInfrequentRunIsOverdueIfItsServiceDiesBeforeItEnds(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		schedule, instant := once()
		s := newSite(t, "taskId: held, executorMethod: hold, timeoutMs: 0, "+schedule)
		stop := s.executor("shop", s.db)
		o := s.dispatcher()
		o.awaitRun(idOf("held", instant), "has run for a while", func(r api.RunDetail) bool { return r.Running && r.Now > r.StartedAt+4000 })
		stop()
		if c := o.awaitConcern(api.Overdue, "held", true); c.BatchID != idOf("held", instant) {
			t.Errorf("the concern is %+v", c)
		}
		close(s.release)
		s.executor("shop", s.db)
		o.awaitConcern(api.Overdue, "held", false)
	})
}

func TestARunThatWasSkippedForBeingLateIsOverdueUntilItIsMadeUp(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		schedule, past := hourly()
		startAt := time.UnixMilli(past - hour).UTC().Format(time.RFC3339)
		o := newSite(t, "taskId: a, misfire: skip, startAt: '"+startAt+"', "+schedule).start()
		o.awaitOutcome(idOf("a", past), protocol.Skipped)
		o.awaitTask("a", func(d api.TaskDetail) bool {
			return len(d.Concerns) == 1 && d.Concerns[0].Cause == api.Missed && d.Concerns[0].BatchID == idOf("a", past)
		})
		o.backfill(api.Backfill{TaskID: "a", From: past, To: past})
		o.awaitConcern(api.Overdue, "a", false)
	})
}

func TestADispatcherThatHasStoppedVouchesForNothing(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		o := newSite(t, "taskId: a").start()
		if o.stop(); codeOf(o.Overview(t.Context())) != api.Unavailable {
			t.Error("it still has an overview")
		}
	})
}
