package ops_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/simtime"
	"github.com/nacron/nacron/pkg/protocol"
)

// backfill waits until the ledger has heard of the task.
func (o *operator) backfill(b api.Backfill) (result api.Backfilled) {
	o.t.Helper()
	var err error
	simtime.Eventually(o.t, "the backfill is answered", func() bool {
		result, err = o.Backfill(o.t.Context(), b)
		return codeOf(result, err) != api.Unavailable
	})
	return must(result, err)(o.t)
}

func (o *operator) awaitAll(b api.Backfilled, want protocol.Outcome) {
	o.t.Helper()
	for _, instant := range b.Instants {
		o.awaitOutcome(instant.BatchID, want)
	}
}

func TestBackfillsAtOnceRunEachInstantOnceAndInOrder(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		schedule, past := hourly()
		s := newSite(t, "taskId: queue, "+schedule, "taskId: skip, overlap: skip, "+schedule, "taskId: replace, overlap: replace, "+schedule)
		operators := []*operator{s.start(), s.dispatcher()}
		for _, id := range []string{"queue", "skip", "replace"} {
			b := api.Backfill{TaskID: id, From: past - 4*hour - 1, To: past + 100*hour, DryRun: true}
			if plan := operators[0].backfill(b); len(plan.Instants) != 5 || len(must(operators[0].Runs(t.Context(), api.RunQuery{TaskID: id}))(t).Runs) > 0 {
				t.Fatalf("the dry run gave %v, or stored something", plan)
			}
			b.DryRun = false
			results := make([]api.Backfilled, 4)
			var clicks sync.WaitGroup
			for i := range results {
				clicks.Go(func() { results[i] = operators[i%2].backfill(b) })
			}
			clicks.Wait()
			var want []string
			for _, instant := range results[0].Instants {
				want = append(want, fmt.Sprint(instant.TriggerTime, "/0"))
			}
			for _, result := range results {
				operators[0].awaitAll(result, protocol.Succeeded)
			}
			if got := s.work(id); !slices.Equal(got, want) {
				t.Errorf("%s committed %v, want %v", id, got, want)
			}
			for _, instant := range operators[1].backfill(b).Instants {
				if instant.PassedOver != "succeeded" {
					t.Errorf("a later backfill gave %+v", instant)
				}
			}
		}
	})
}

func TestAForcedRerunIsNamedByItsKey(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		schedule, past := hourly()
		s := newSite(t, "taskId: a, "+schedule)
		o := s.start()
		b := api.Backfill{TaskID: "a", From: past, To: past}
		o.awaitAll(o.backfill(b), protocol.Succeeded)
		if b.Force = true; codeOf(o.Backfill(t.Context(), b)) != api.Invalid {
			t.Error("force was taken without a key")
		}
		for _, b.Key = range []string{"one", "one", "two"} {
			o.awaitAll(o.backfill(b), protocol.Succeeded)
		}
		if got := s.work("a"); len(got) != 3 {
			t.Errorf("it committed %v, want the first run and one for each key", got)
		}
	})
}

func TestAFailedRunIsRetriedWithoutItsShardsThatSucceeded(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		schedule, past := hourly()
		s := newSite(t, "taskId: a, shards: 3, children: [b], "+schedule, "taskId: b")
		o := s.start()
		b := api.Backfill{TaskID: "a", From: past, To: past, Params: json.RawMessage(`{"day":7}`)}
		s.failing.Store(0b110)
		first := o.backfill(b).Instants[0].BatchID
		o.awaitOutcome(first, protocol.Failed)

		s.failing.Store(0b100)
		second := must(o.Retry(t.Context(), api.Retry{BatchID: first + "#shard-1"}))(t).BatchID
		o.awaitOutcome(second, protocol.Failed)
		if again := must(o.Retry(t.Context(), api.Retry{BatchID: first}))(t).BatchID; again != second || must(o.Run(t.Context(), first))(t).RetriedAs != second {
			t.Errorf("the run was retried as %s and as %s", second, again)
		}

		s.failing.Store(0)
		b.Params = nil
		third := o.backfill(b).Instants[0].BatchID
		o.awaitOutcome(o.awaitOutcome(third, protocol.Succeeded).Children[0].BatchID, protocol.Succeeded)
		if got, want := s.work("a"), []string{fmt.Sprint(past, "/0"), fmt.Sprint(past, "/1"), fmt.Sprint(past, "/2")}; !slices.Equal(got, want) {
			t.Errorf("it committed %v, want %v", got, want)
		}
		var params []string
		if s.db.Raw("SELECT DISTINCT params FROM work WHERE task_id = 'a'").Scan(&params); !slices.Equal(params, []string{`{"day":7}`}) || len(s.work("b")) != 1 {
			t.Errorf("the shards had the params %v, and the child committed %v", params, s.work("b"))
		}
		if code := codeOf(o.Retry(t.Context(), api.Retry{BatchID: third})); code != api.Conflict {
			t.Errorf("retrying a success gave %s", code)
		}
	})
}

func TestBackfillDoesNotRepeatWorkThatWasPartlyCommitted(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		schedule, past := hourly()
		o := newSite(t, "taskId: whole, executorMethod: commit, "+schedule, "taskId: sharded, shards: 2, executorMethod: commit, "+schedule).start()
		for _, id := range []string{"whole", "sharded"} {
			b := api.Backfill{TaskID: id, From: past, To: past}
			first := o.backfill(b)
			o.awaitAll(first, protocol.Failed)
			if again := o.backfill(b).Instants[0]; again.PassedOver != "partial" || again.BatchID != first.Instants[0].BatchID {
				t.Errorf("the second backfill of %s gave %+v", id, again)
			}
		}
	})
}

func TestBackfillLeavesWhatTheScheduleStillOwes(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		schedule, past := hourly()
		startAt := time.UnixMilli(past - 2*hour).UTC().Format(time.RFC3339)
		s := newSite(t, "taskId: a, executorMethod: hold, timeoutMs: 0, misfire: all, startAt: '"+startAt+"', "+schedule)
		o := s.start()
		o.awaitRun(idOf("a", past-2*hour), "is running", func(r api.RunDetail) bool { return r.Running })
		for _, force := range []bool{false, true} {
			result := o.backfill(api.Backfill{TaskID: "a", From: past - 2*hour, To: past, Force: force, Key: "k"})
			if len(result.Instants) != 3 || slices.ContainsFunc(result.Instants, func(i api.Instant) bool { return i.PassedOver != "open" }) {
				t.Errorf("with force %t it gave %+v", force, result)
			}
		}
	})
}

func TestBackfillsAreBounded(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		o := newSite(t, "taskId: a, every: 1s, enabled: false", "taskId: manual", "taskId: cast, mode: broadcast, every: 1h").start()
		at := time.Now().Truncate(time.Second).UnixMilli()
		if r := o.backfill(api.Backfill{TaskID: "a", From: at - hour, To: at, DryRun: true}); len(r.Instants) != api.MaxBackfill || r.Next != at-hour+api.MaxBackfill*1000 {
			t.Errorf("it gave %d instants, and goes on at %d", len(r.Instants), r.Next)
		}
		for want, bad := range map[api.Code][]api.Backfill{
			api.Invalid: {{TaskID: "a"}, {TaskID: "a", From: at, To: at - 1}, {TaskID: "a", From: at + hour, To: at + hour},
				{TaskID: "a", From: at - 1000*hour, To: at}, {TaskID: "manual", From: at - hour, To: at}},
			api.NotFound:    {{TaskID: "b", From: at, To: at}},
			api.Unsupported: {{TaskID: "cast", From: at, To: at}},
		} {
			for _, b := range bad {
				if got := codeOf(o.Backfill(t.Context(), b)); got != want {
					t.Errorf("%+v gave %s, want %s", b, got, want)
				}
			}
		}
	})
}

func TestBackfillDoesNotRepeatWhatAFormerScheduleRan(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		schedule, past := hourly()
		s := newSite(t, "taskId: a, "+schedule)
		o := s.start()
		o.awaitAll(o.backfill(api.Backfill{TaskID: "a", From: past - hour, To: past}), protocol.Succeeded)
		moved := past + 5*time.Minute.Milliseconds()
		cron := fmt.Sprintf("0 %d * * * ?", time.UnixMilli(moved).UTC().Minute())
		s.publish(list("taskId: a, cron: '" + cron + "'"))
		o.awaitTask("a", func(d api.TaskDetail) bool { return d.Schedule.Cron == cron })
		var got []string
		for _, instant := range o.backfill(api.Backfill{TaskID: "a", From: moved - 3*hour, To: moved, DryRun: true}).Instants {
			got = append(got, string(instant.PassedOver))
		}
		if want := []string{"", "rescheduled", "rescheduled", "rescheduled"}; !slices.Equal(got, want) {
			t.Errorf("it passed over %q, want %q", got, want)
		}
		o.awaitAll(o.backfill(api.Backfill{TaskID: "a", From: moved, To: moved, Force: true, Key: "k"}), protocol.Succeeded)
	})
}

func TestBackfillDoesNotRepeatWhatASparserScheduleRan(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		_, past := hourly()
		entry := func(id string, startAt int64, minutes ...int64) string {
			var fields []string
			for _, m := range minutes {
				fields = append(fields, fmt.Sprint(time.UnixMilli(past+m*60_000).UTC().Minute()))
			}
			return fmt.Sprintf("taskId: %s, cron: '0 %s * * * ?', startAt: '%s'", id, strings.Join(fields, ","), time.UnixMilli(startAt).UTC().Format(time.RFC3339))
		}
		// "ran" makes up its last three hours, "missed" skips them, and "idle" has had no instant.
		tasks := func(minutes ...int64) []string {
			return []string{entry("ran", past-2*hour, minutes...) + ", misfire: all", entry("missed", past-2*hour, minutes...) + ", misfire: skip",
				entry("idle", past+1000, minutes...)}
		}
		s := newSite(t, tasks(0)...)
		o := s.start()
		o.awaitOutcome(idOf("ran", past), protocol.Succeeded)
		o.awaitOutcome(idOf("missed", past), protocol.Skipped)
		s.publish(list(tasks(0, 10, 20)...))
		for id, want := range map[string]string{
			"ran":    `["rescheduled" "rescheduled" "succeeded" "rescheduled" "rescheduled"]`,
			"missed": `["" "" "" "" ""]`,
			"idle":   `["" ""]`,
		} {
			simtime.Eventually(t, id+" has a period that has ended, and passes over "+want, func() bool {
				ended := must(o.Run(t.Context(), idOf(id, past+600_000)))(t).Past
				got := passes(o.backfill(api.Backfill{TaskID: id, From: past - hour + 1, To: past + hour/3, DryRun: true}))
				return ended != nil && ended.Until != 0 && fmt.Sprintf("%q", got) == want
			})
		}
	})
}

func TestBackfillRefusesWhatWouldRunTwice(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		schedule, past := hourly()
		startAt := time.UnixMilli(past - hour).UTC().Format(time.RFC3339)
		o := newSite(t, "taskId: new, enabled: false, startAt: '"+startAt+"', "+schedule, "taskId: a, "+schedule).start()
		if code := codeOf(o.Backfill(t.Context(), api.Backfill{TaskID: "new", From: past - hour, To: past})); code != api.Conflict {
			t.Errorf("what the task will catch up on gave %s", code)
		}
		o.backfill(api.Backfill{TaskID: "a", From: past, To: past, DryRun: true})
		if code := codeOf(o.Backfill(t.Context(), api.Backfill{TaskID: "a", From: past + 1000, To: past + 1000})); code != api.Invalid {
			t.Errorf("a time that the schedule lacks gave %s", code)
		}
	})
}

func TestARunIsNotRetriedOnceItsInstantHasBeenRunAnew(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		schedule, past := hourly()
		s := newSite(t, "taskId: a, shards: 2, "+schedule)
		o := s.start()
		b := api.Backfill{TaskID: "a", From: past, To: past}
		s.failing.Store(0b11)
		first := o.awaitOutcome(o.backfill(b).Instants[0].BatchID, protocol.Failed)
		s.failing.Store(0b10)
		o.awaitAll(o.backfill(api.Backfill{TaskID: "a", From: past, To: past, Force: true, Key: "k"}), protocol.Failed)
		s.failing.Store(0)
		if code := codeOf(o.Retry(t.Context(), api.Retry{BatchID: first.BatchID})); code != api.Conflict {
			t.Errorf("the retry gave %s", code)
		}
		o.awaitAll(o.backfill(b), protocol.Succeeded)
		if got, want := s.work("a"), []string{fmt.Sprint(past, "/0"), fmt.Sprint(past, "/1")}; !slices.Equal(got, want) {
			t.Errorf("it committed %v, want %v", got, want)
		}
		if others := must(o.Run(t.Context(), first.BatchID))(t).SameInstant; len(others) != 2 {
			t.Errorf("the instant's other runs are %+v", others)
		}
	})
}

func TestAKeyIsNotTakenForOtherParams(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		o := newSite(t, "taskId: a").start()
		first := must(o.Trigger(t.Context(), api.Trigger{TaskID: "a", Key: "k", Params: json.RawMessage(`{"a": "<"}`)}))(t)
		if again := must(o.Trigger(t.Context(), api.Trigger{TaskID: "a", Key: "k", Params: json.RawMessage(`{"a":"<"}`)}))(t); again.BatchID != first.BatchID {
			t.Errorf("the runs are %v and %v", first, again)
		}
		if code := codeOf(o.Trigger(t.Context(), api.Trigger{TaskID: "a", Key: "k"})); code != api.Conflict {
			t.Errorf("other params gave %s", code)
		}
	})
}
