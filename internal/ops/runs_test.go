package ops_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/simtime"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestARunThatHasNotHappenedSaysWhy(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		schedule, past := hourly()
		s := newSite(t, "taskId: a, "+schedule, "taskId: paused, enabled: false, "+schedule, "taskId: held, executorMethod: hold, timeoutMs: 0",
			"taskId: flaky, retryCount: 1, retryDelay: 1h, retryMaxDelay: 1h", "taskId: typo, executorMethod: wirk", "taskId: west, tags: {zone: west}",
			"taskId: away, executorService: gone, "+schedule)
		s.failing.Store(1)
		o := s.start()
		holder := o.trigger("held")
		o.awaitRun(holder, "is running", func(r api.RunDetail) bool { return r.Running && r.Wait == nil })
		queued := o.trigger("held")
		for batchID, want := range map[string]api.Cause{
			idOf("a", past+hour):           api.NotDue,
			idOf("a", past+hour+1):         api.NotScheduled,
			idOf("a", past):                api.Unrecorded, // it was not in the list then
			idOf("a", past-1000*hour):      api.Pruned,
			idOf("a", past) + "#child-abc": api.Parent,
			idOf("paused", past+hour):      api.Paused,
			idOf("away", past):             api.NoInstance,
			queued:                         api.Queued,
			o.trigger("flaky"):             api.Backoff,
			o.trigger("typo"):              api.NoHandler,
			o.trigger("west"):              api.Blocked,
		} {
			run := o.awaitRun(batchID, "waits as "+string(want), func(r api.RunDetail) bool { return r.Wait != nil && r.Wait.Cause == want })
			if want == api.Queued && run.Wait.BatchID != holder {
				t.Errorf("it waits behind %s, want %s", run.Wait.BatchID, holder)
			}
		}
		for batchID, want := range map[string]api.Code{"a": api.Invalid, idOf("b", past): api.NotFound, idOf("a", past) + "#manual-x": api.NotFound} {
			if got := codeOf(o.Run(t.Context(), batchID)); got != want {
				t.Errorf("%s gave %s, want %s", batchID, got, want)
			}
		}
	})
}

func TestActionsAreTakenOnceAndNoted(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		schedule, past := hourly()
		s := newSite(t, "taskId: a, executorMethod: hold, timeoutMs: 0, "+schedule)
		o, ctx := s.start(), t.Context()
		first := must(o.Trigger(ctx, api.Trigger{TaskID: "a", Key: "click"}))(t)
		if second := must(o.Trigger(ctx, api.Trigger{TaskID: "a", Key: "click"}))(t); first.Repeated || second.BatchID != first.BatchID {
			t.Errorf("one key made %v and %v", first, second)
		}
		o.awaitRun(first.BatchID, "is running", func(r api.RunDetail) bool { return r.Running })
		for range 2 {
			if got := must(o.Cancel(ctx, first.BatchID))(t); got.Outcome != protocol.Cancelled {
				t.Errorf("cancelling gave %+v", got)
			}
			must(o.SetEnabled(ctx, "a", false))(t)
		}
		if code := codeOf(o.Cancel(ctx, idOf("a", past+1))); code != api.NotFound {
			t.Errorf("cancelling a mistyped ID gave %s", code)
		}
		text := must(o.List(ctx, ""))(t)
		must(o.Publish(ctx, api.Edit{Base: text.Checksum, Content: strings.Replace(text.Content, "taskId: a,", "taskId: a, owner: bo,", 1)}))(t)

		detail := o.awaitTask("a", func(d api.TaskDetail) bool { return d.Owner == "bo" })
		var notes []string
		for _, n := range detail.Notes {
			notes = append(notes, n.User+" "+n.Action)
		}
		if want := []string{"ann publish", "ann pause", "ann cancel", "ann run"}; !slices.Equal(notes, want) || len(detail.Recent) != 1 || detail.State != api.StatePaused {
			t.Errorf("the notes are %v, want %v; the task is %+v", notes, want, detail.Task)
		}
		if got := must(o.Run(ctx, first.BatchID))(t).Notes; len(got) != 2 {
			t.Errorf("the run's notes are %v, after:\n%s", got, o.logged())
		}
	})
}

func TestAnActionIsLoggedWhenItsLedgerIsAway(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		o := newSite(t, "taskId: a").dispatcher()
		must(o.SetEnabled(t.Context(), "a", false))(t)
		if !strings.Contains(o.logged(), `ledger will be told once it can be reached" user=ann action=pause taskId=a`) {
			t.Errorf("the log is:\n%s", o.logged())
		}
		if code := codeOf(o.Trigger(t.Context(), api.Trigger{TaskID: "a"})); code != api.Unavailable {
			t.Errorf("a run with no executor gave %s", code)
		}
	})
}
