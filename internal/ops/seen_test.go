package ops_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/simtime"
	"github.com/nacron/nacron/pkg/protocol"
)

// preview returns the call that confirms what a dry run shows.
func (o *operator) preview(b api.Backfill) api.Backfill {
	o.t.Helper()
	b.DryRun = true
	plan := o.backfill(b)
	b.DryRun, b.Seen = false, []string{}
	for _, instant := range plan.Instants {
		if instant.PassedOver == "" {
			b.Seen = append(b.Seen, instant.BatchID)
		}
	}
	return b
}

func passes(b api.Backfilled) (all []api.Pass) {
	for _, instant := range b.Instants {
		all = append(all, instant.PassedOver)
	}
	return all
}

func TestAConfirmedBackfillRunsWhatWasPreviewed(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s := newSite(t, "taskId: a, every: 1s, enabled: false")
		o := s.start()
		at := time.Now().UnixMilli()
		open := api.Backfill{TaskID: "a", From: at - 3000, To: at + hour}
		b := o.preview(open)
		simtime.Eventually(t, "the range has grown", func() bool { return len(o.preview(open).Seen) > len(b.Seen) })
		result := o.backfill(b)
		o.awaitAll(result, protocol.Succeeded)
		// As after an answer that was lost.
		if again := passes(o.backfill(b)); !slices.Equal(again, slices.Repeat([]api.Pass{api.PassRequested}, len(b.Seen))) {
			t.Errorf("confirming again gave %q", again)
		}
		if b.Seen = []string{}; len(o.backfill(b).Instants) > 0 {
			t.Error("an empty preview was taken for none")
		}
		if runs := must(o.Runs(t.Context(), api.RunQuery{TaskID: "a"}))(t).Runs; len(runs) != len(result.Instants) || len(s.work("a")) != len(runs) || len(runs) < 3 {
			t.Errorf("%d were confirmed, %d stored, and %v committed", len(result.Instants), len(runs), s.work("a"))
		}
	})
}

func TestABackfillIsRefusedOnceItsPreviewIsOutOfDate(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		schedule, past := hourly()
		s := newSite(t, "taskId: a, "+schedule)
		o := s.start()
		b := o.preview(api.Backfill{TaskID: "a", From: past - hour, To: past})
		forced := api.Backfill{TaskID: "a", From: past, To: past, Force: true, Key: "k"}
		o.awaitAll(o.backfill(forced), protocol.Succeeded)
		if code := codeOf(o.Backfill(t.Context(), b)); code != api.Conflict {
			t.Errorf("it gave %s", code)
		}
		if got := passes(o.backfill(forced)); got[0] != api.PassRequested {
			t.Errorf("forcing it again with the same key gave %q", got)
		}
		if runs := must(o.Runs(t.Context(), api.RunQuery{TaskID: "a"}))(t).Runs; len(runs) != 1 {
			t.Errorf("the runs are %+v", runs)
		}
	})
}

func TestABackfillShowsItsProgressAndCanBeStopped(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		schedule, past := hourly()
		s := newSite(t, "taskId: a, executorMethod: hold, timeoutMs: 0, "+schedule)
		o := s.start()
		await := func(want string) (shown api.Backfills) {
			t.Helper()
			var got string
			defer func() {
				if t.Failed() {
					t.Log("it was", got)
				}
			}()
			simtime.Eventually(t, "the progress is "+want, func() bool {
				shown, got = must(o.Backfills(t.Context(), "a"))(t), ""
				for _, p := range shown.Backfills {
					got += fmt.Sprintf("[%s: %d of %d, %d cancelled, %d left]", p.User, p.Succeeded, p.Total, p.Cancelled, p.Left)
				}
				return got == want
			})
			return shown
		}
		await("")
		// The first is behind the head of the queue, once the second is stored.
		first := o.backfill(api.Backfill{TaskID: "a", From: past - 2*hour, To: past})
		o.awaitRun(first.Instants[0].BatchID, "is running", func(r api.RunDetail) bool { return r.Running })
		second := o.backfill(api.Backfill{TaskID: "a", From: past - 49*hour, To: past - 10*hour})
		s.release <- struct{}{}
		o.awaitRun(second.Instants[0].BatchID, "is running", func(r api.RunDetail) bool { return r.Running })
		s.release <- struct{}{}
		shown := await("[ann: 1 of 40, 0 cancelled, 39 left][ann: 1 of 3, 0 cancelled, 2 left]")
		p := shown.Backfills[0]
		if p.Current != second.Instants[1].BatchID {
			t.Errorf("its current run is %s", p.Current)
		}

		o.awaitRun(p.Current, "is read later", func(r api.RunDetail) bool { return r.Now > shown.Now })
		unseen := o.backfill(api.Backfill{TaskID: "a", From: p.From, To: p.From, Force: true, Key: "k"}).Instants[0].BatchID
		if stopped := must(o.StopBackfill(t.Context(), api.Stop{TaskID: "a", From: p.From, To: p.To, Seen: shown.Now}))(t); len(stopped.Runs) != 39 {
			t.Errorf("it stopped %+v", stopped)
		}
		close(s.release)
		o.awaitOutcome(unseen, protocol.Succeeded)
		o.awaitAll(first, protocol.Succeeded)
		await("[ann: 1 of 40, 39 cancelled, 0 left]")
		if notes := must(o.Run(t.Context(), p.Current))(t).Notes; len(notes) != 1 || notes[0].Action != "cancel" {
			t.Errorf("a stopped run has the notes %+v", notes)
		}
	})
}

func TestAPartialRunIsRetriedOnlyByWhoHasSeenThat(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		o := newSite(t, "taskId: a, shards: 2, executorMethod: commit").start()
		id := o.awaitOutcome(o.trigger("a"), protocol.Failed).BatchID
		for _, seen := range []protocol.Reason{"", protocol.ReasonError, protocol.ReasonUnknown} {
			if code := codeOf(o.Retry(t.Context(), api.Retry{BatchID: id, Seen: seen})); code != api.Conflict {
				t.Errorf("having seen %q gave %s", seen, code)
			}
		}
		first := must(o.Retry(t.Context(), api.Retry{BatchID: id, Seen: protocol.ReasonPartial}))(t)
		if again := must(o.Retry(t.Context(), api.Retry{BatchID: id}))(t); first.Repeated || again.BatchID != first.BatchID || !again.Repeated {
			t.Errorf("the retries are %+v and %+v", first, again)
		}
	})
}

func TestARunIsRefusedForParamsThatHaveChanged(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		o := newSite(t, "taskId: a, params: {to: '<b>', n: 9007199254740993}", "taskId: none").start()
		for seen, want := range map[string]api.Code{
			"{\n  \"n\": 9007199254740993,\n  \"to\": \"<b>\"\n}": "<nil>",
			`{"n": 9007199254740992, "to": "<b>"}`:                api.Conflict,
			`{}`:                                                  api.Conflict,
		} {
			if got := codeOf(o.Trigger(t.Context(), api.Trigger{TaskID: "a", Seen: json.RawMessage(seen)})); got != want {
				t.Errorf("having seen %s gave %s", seen, got)
			}
		}
		must(o.Trigger(t.Context(), api.Trigger{TaskID: "none", Seen: json.RawMessage("{}")}))(t)
	})
}

func TestAnInstantIsRunAgainWithItsParamsAndParent(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		schedule, past := hourly()
		s := newSite(t, "taskId: a, children: [child], "+schedule, "taskId: b, children: [child], "+schedule, "taskId: child, enabled: false", "taskId: asked")
		o := s.start()
		again := func(b api.Backfill) api.RunDetail {
			t.Helper()
			b.To, b.Key = b.From, b.Like+"k"
			return o.awaitOutcome(o.backfill(b).Instants[0].BatchID, protocol.Succeeded)
		}
		asked := o.awaitOutcome(must(o.Trigger(t.Context(), api.Trigger{TaskID: "asked", Params: json.RawMessage("[7]")}))(t).BatchID, protocol.Succeeded)
		for _, like := range []string{asked.BatchID, ""} {
			if run := again(api.Backfill{TaskID: "asked", From: asked.TriggerTime, Force: true, Like: like}); string(run.Request.Params) != "[7]" {
				t.Errorf("like %q it has the params %s", like, run.Request.Params)
			}
		}

		// The child is paused, so it is skipped for both its parents.
		a, b := again(api.Backfill{TaskID: "a", From: past}), again(api.Backfill{TaskID: "b", From: past})
		o.awaitOutcome(a.Children[0].BatchID, protocol.Skipped)
		o.awaitOutcome(b.Children[0].BatchID, protocol.Skipped)
		if code := codeOf(o.Backfill(t.Context(), api.Backfill{TaskID: "child", From: past, To: past})); code != api.Conflict {
			t.Errorf("with two parents and no like it gave %s", code)
		}
		if code := codeOf(o.Backfill(t.Context(), api.Backfill{TaskID: "child", From: past, To: past, Like: a.BatchID})); code != api.Invalid {
			t.Errorf("like another task's run it gave %s", code)
		}
		if run := again(api.Backfill{TaskID: "child", From: past, Like: b.Children[0].BatchID}); run.Request.Parent == nil || run.Request.Parent.BatchID != b.BatchID {
			t.Errorf("it has the parent %+v", run.Request.Parent)
		}
	})
}

func TestARunIsNotTakenAsDoneByAnotherParents(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		schedule, past := hourly()
		s := newSite(t, "taskId: a, children: [child], executorMethod: hold, "+schedule, "taskId: b, children: [child], executorMethod: hold, "+schedule, "taskId: child")
		o := s.start()
		close(s.release)
		child := func(parent string, want protocol.Outcome) string {
			run := o.awaitOutcome(o.backfill(api.Backfill{TaskID: parent, From: past, To: past}).Instants[0].BatchID, protocol.Succeeded)
			return o.awaitOutcome(run.Children[0].BatchID, want).BatchID
		}
		child("a", protocol.Succeeded)
		s.failing.Store(1)
		failed := child("b", protocol.Failed)
		s.failing.Store(0)
		again := o.backfill(api.Backfill{TaskID: "child", From: past, To: past, Like: failed}).Instants[0]
		if run := o.awaitOutcome(again.BatchID, protocol.Succeeded); again.PassedOver != "" || run.Request.Retries != failed {
			t.Errorf("it gave %+v", again)
		}
	})
}

func TestACancelSaysWhetherItStoppedAnything(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s := newSite(t, "taskId: a, shards: 2, executorMethod: half, timeoutMs: 0")
		o := s.start()
		id := o.trigger("a")
		o.awaitRun(id, "has a failed shard and a live one", func(r api.RunDetail) bool {
			return r.Running && len(r.Shards) == 2 && r.Shards[0].Outcome == protocol.Failed
		})
		for _, already := range []bool{false, true} {
			if got := must(o.Cancel(t.Context(), id))(t); got != (api.Cancelled{BatchID: id, Outcome: protocol.Failed, Already: already}) {
				t.Errorf("it gave %+v, want already to be %t", got, already)
			}
		}
	})
}
