package ops_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/base/timing"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/simtime"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// schedule sets timers in the ledger of "shop". A zero time is now.
func (s *site) schedule(taskID string, at time.Time, keys ...string) {
	s.t.Helper()
	s.transact(func(tx *gorm.DB) (err error) {
		for i := 0; i < len(keys) && err == nil; i++ {
			err = s.shop.Schedule(tx, executor.Timer{Task: taskID, Key: keys[i], At: at, Params: json.RawMessage(`{"n":1}`)})
		}
		return err
	})
}

func (s *site) unschedule(taskID, key string) {
	s.t.Helper()
	s.transact(func(tx *gorm.DB) error { _, err := s.shop.Unschedule(tx, taskID, key); return err })
}

func (s *site) transact(work func(*gorm.DB) error) {
	s.t.Helper()
	if err := s.db.Transaction(work); err != nil {
		s.t.Fatal(err)
	}
}

func (o *operator) awaitTimer(taskID, key string, state wire.TimerState) (timer *wire.Timer) {
	o.t.Helper()
	simtime.Eventually(o.t, fmt.Sprintf("the timer %q is %s", key, state), func() bool {
		timer = must(o.Timer(o.t.Context(), api.TimerKey{TaskID: taskID, Key: key}))(o.t).Timer
		return timer != nil && timer.State == state
	})
	return timer
}

func change(taskID, key string, action wire.TimerAction) api.TimerChange {
	return api.TimerChange{TimerKey: api.TimerKey{TaskID: taskID, Key: key}, Action: action}
}

func TestATimerIsChangedOnlyAsItWasSeen(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		const key = "订单 1 → <b>\n"
		s, ctx := newSite(t, "taskId: close, children: [mail]", "taskId: mail", "taskId: long, executorMethod: hold"), t.Context()
		o := s.start()
		s.schedule("close", time.Now().Add(time.Hour), key, "b", "c")
		counts := must(o.TimerCounts(ctx, api.TimerCountsQuery{UpTo: 2}))(t)
		if all := counts.Total; all.Waiting != (api.Count{N: 2, Capped: true}) || all.Overdue != (api.Count{}) || counts.Missing != nil {
			t.Errorf("the counts are %+v", counts)
		}
		first := must(o.Timers(ctx, api.TimerQuery{TaskID: "close", Limit: 2}))(t)
		if rest := must(o.Timers(ctx, api.TimerQuery{TaskID: "close", After: first.Next}))(t); len(first.Timers) != 2 || len(rest.Timers) != 1 || rest.Timers[0].Key != key {
			t.Errorf("the pages are %+v and %+v", first, rest)
		}
		seen := o.awaitTimer("close", key, wire.TimerWaiting)
		if run := must(o.Run(ctx, seen.BatchID))(t); run.Key != key || run.Wait == nil || run.Wait.Cause != api.NotDue {
			t.Errorf("the run to come is %+v", run)
		}

		s.schedule("close", time.Now().Add(2*time.Hour), key)
		stale := change("close", key, wire.TimerCancel)
		stale.Seen = seen.BatchID
		if code := codeOf(o.ChangeTimer(ctx, stale)); code != api.Conflict {
			t.Errorf("cancelling a timer that has been set anew gives %s", code)
		}
		if code := codeOf(o.Cancel(ctx, seen.BatchID)); code != api.NotFound {
			t.Errorf("cancelling its former run gives %s", code)
		}

		move := change("close", key, wire.TimerMove)
		move.At = time.Now().Add(3 * time.Hour).UnixMilli()
		moved := must(o.ChangeTimer(ctx, move))(t)
		if timer := o.awaitTimer("close", key, wire.TimerWaiting); timer.At != move.At || timer.BatchID != moved.BatchID {
			t.Errorf("it was moved as %+v, and is %+v", moved, timer)
		}
		fired := must(o.ChangeTimer(ctx, change("close", key, wire.TimerFire)))(t)
		run := o.awaitOutcome(fired.BatchID, protocol.Succeeded)
		if run.Key != key || run.Timer != nil || len(run.Notes) != 1 || run.Notes[0].User != "ann" || run.Notes[0].Action != api.NoteTimerFire {
			t.Errorf("the run is %+v", run)
		}
		o.awaitOutcome(run.Children[0].BatchID, protocol.Succeeded)
		if done := must(o.Timer(ctx, move.TimerKey))(t); done.Timer != nil || len(done.Runs) != 1 || done.Runs[0].BatchID != fired.BatchID {
			t.Errorf("the key has %+v", done)
		}
		if code := codeOf(o.Backfill(ctx, api.Backfill{TaskID: "close", From: run.TriggerTime, To: run.TriggerTime, Like: run.BatchID, Force: true, Key: "k"})); code != api.Invalid {
			t.Errorf("running a timer's run again gives %s", code)
		}

		s.schedule("long", time.Time{}, "a")
		running := o.awaitTimer("long", "a", wire.TimerRunning)
		if code := codeOf(o.ChangeTimer(ctx, change("long", "a", wire.TimerFire))); code != api.Conflict {
			t.Errorf("firing a running timer gives %s", code)
		}
		for _, batchID := range []string{running.BatchID, first.Timers[0].BatchID} {
			if got := must(o.Cancel(ctx, batchID))(t); got.Outcome != protocol.Cancelled || got.Already {
				t.Errorf("the cancel gives %+v", got)
			}
		}
		simtime.Eventually(t, "the task shows its one timer, and is well", func() bool {
			task := must(o.Task(ctx, "close"))(t)
			return task.State == api.StateOK && task.Timers != nil && task.Timers.Waiting.N == 1 && must(o.Overview(ctx))(t).Timers.Running.N == 0
		})
		if work := s.work("close"); len(work) != 1 {
			t.Errorf("the work is %q", work)
		}

		for name, code := range map[string]api.Code{
			"no key":       codeOf(o.ChangeTimer(ctx, change("close", "", wire.TimerFire))),
			"a long key":   codeOf(o.Timer(ctx, api.TimerKey{TaskID: "close", Key: strings.Repeat("k", 201)})),
			"no action":    codeOf(o.ChangeTimer(ctx, change("close", "c", "snooze"))),
			"no instant":   codeOf(o.ChangeTimer(ctx, change("close", "c", wire.TimerMove))),
			"no state":     codeOf(o.Timers(ctx, api.TimerQuery{TaskID: "close", State: wire.TimerChanged})),
			"a huge count": codeOf(o.TimerCounts(ctx, api.TimerCountsQuery{UpTo: wire.MaxTimerCount + 1})),
			"the future":   codeOf(o.RetryTimers(ctx, api.TimerRetry{TaskID: "close", From: move.At})),
		} {
			if code != api.Invalid {
				t.Errorf("%s gives %s", name, code)
			}
		}
	})
}

func TestFailedTimersAreToldUntilNoneIsLeft(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s, h, ctx := newSite(t, "taskId: close, owner: shop-team"), newHook(t), t.Context()
		o := s.start()
		s.failing.Store(1)
		s.schedule("close", time.Time{}, "paid", "again", "open")
		paid, again := o.awaitTimer("close", "paid", wire.TimerFailed), o.awaitTimer("close", "again", wire.TimerFailed)
		o.awaitTimer("close", "open", wire.TimerFailed)
		o.stop() // the next sees all three at once, so how many alerts they make is certain
		s.publish(h.alerts + list("taskId: close, owner: shop-team"))
		o = s.dispatcher()
		h.await("failed firing close")
		if c := o.awaitConcern(api.Failed, "close", true); !c.Timers || c.Owner != "shop-team" || !strings.Contains(c.Detail, "the bank did not answer") {
			t.Errorf("the concern is %+v", c)
		}

		// As many have failed as before, and one of them is news.
		time.Sleep(70 * time.Second)
		retried := must(o.Retry(ctx, api.Retry{BatchID: again.BatchID}))(t)
		o.awaitOutcome(retried.BatchID, protocol.Failed)
		if repeat := must(o.Retry(ctx, api.Retry{BatchID: again.BatchID}))(t); !repeat.Repeated || repeat.BatchID != retried.BatchID {
			t.Errorf("the retry was %+v, and its repeat is %+v", retried, repeat)
		}
		simtime.Eventually(t, "the further failure is told", func() bool { return h.count("failed firing close") == 2 })

		s.failing.Store(0)
		s.unschedule("close", "paid")
		if code := codeOf(o.Retry(ctx, api.Retry{BatchID: paid.BatchID})); code != api.Conflict {
			t.Errorf("retrying the run of a cancelled timer gives %s", code)
		}
		preview := must(o.RetryTimers(ctx, api.TimerRetry{TaskID: "close", DryRun: true}))(t)
		if code := codeOf(o.RetryTimers(ctx, api.TimerRetry{TaskID: "close", To: preview.To, Seen: 1})); preview.Left.N != 2 || code != api.Conflict {
			t.Errorf("the preview is %+v, and retrying more than were seen gives %s", preview, code)
		}
		if got := must(o.RetryTimers(ctx, api.TimerRetry{TaskID: "close", To: preview.To, Seen: 2}))(t); got.Retried != 2 || got.Left.N != 0 {
			t.Errorf("the retry gives %+v", got)
		}
		simtime.Eventually(t, "the two have done their work", func() bool { return len(s.work("close")) == 2 })
		o.awaitConcern(api.Failed, "close", false)
		time.Sleep(70 * time.Second)
		if h.count("failed recovered close") != 1 || h.count("failed firing close") != 2 || len(s.work("close")) != 2 {
			t.Errorf("the alerts are %q, and the work is %q", h.got, s.work("close"))
		}
	})
}

func TestATimerThatHasCommittedPartOfItsWorkNeedsConfirming(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s, ctx := newSite(t, "taskId: close, executorMethod: commit"), t.Context()
		o := s.start()
		s.schedule("close", time.Time{}, "a")
		timer := o.awaitTimer("close", "a", wire.TimerFailed)
		time.Sleep(time.Second)
		if got := must(o.RetryTimers(ctx, api.TimerRetry{TaskID: "close"}))(t); got.Retried != 0 || got.Left.N != 0 {
			t.Errorf("retrying all gives %+v", got)
		}
		if x, y := codeOf(o.ChangeTimer(ctx, change("close", "a", wire.TimerFire))), codeOf(o.Retry(ctx, api.Retry{BatchID: timer.BatchID})); x != api.Conflict || y != api.Conflict {
			t.Errorf("firing gives %s, and retrying %s", x, y)
		}
		if got := must(o.Retry(ctx, api.Retry{BatchID: timer.BatchID, Seen: protocol.ReasonPartial}))(t); got.BatchID == timer.BatchID {
			t.Errorf("the confirmed retry gives %+v", got)
		}
	})
}

func TestTimersThatCannotFireAreToldAndCanBeCancelled(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s, h, ctx := newSite(t), newHook(t), t.Context()
		s.publish(h.alerts + list("taskId: moved, executorService: bank", "taskId: shared, executorService: twin", "taskId: sharded, shards: 2",
			"taskId: everywhere, mode: broadcast, every: 24h", "taskId: unhandled, executorMethod: nothing", "taskId: west, tags: {zone: west}",
			"taskId: paused, enabled: false"))
		s.executor("bank", openDatabase(t))
		s.executor("twin", s.db)
		o := s.start()
		want := map[string]api.Cause{"unlisted": api.UnknownTask, "moved": api.Elsewhere, "sharded": api.Unfit, "everywhere": api.Unfit,
			"unhandled": api.NoHandler, "west": api.Blocked}
		for taskID := range want {
			s.schedule(taskID, time.Now().Add(time.Hour), "a")
		}
		s.schedule("shared", time.Now().Add(time.Hour), "a")
		s.schedule("paused", time.Time{}, "a")
		for taskID, cause := range want {
			if c := o.awaitConcern(api.Stuck, taskID, true); c.Cause != cause || c.Count != 1 || c.Service != "shop" {
				t.Errorf("the concern is %+v, want %s", c, cause)
			}
			h.await("stuck firing " + taskID)
		}
		time.Sleep(10 * time.Second)
		if got := must(o.Overview(ctx))(t); got.Counts[api.Stuck] != len(want) || got.Counts[api.Overdue] != 0 || got.Timers.Waiting.N != len(want)+2 {
			t.Errorf("the overview is %+v", got)
		}
		for _, x := range must(o.TimerCounts(ctx, api.TimerCountsQuery{}))(t).Tasks {
			if x.Listed != (x.TaskID != "unlisted") || (x.Wait == nil) != (x.TaskID == "shared") {
				t.Errorf("the counts have %+v", x)
			}
			cancel := change(x.TaskID, "a", wire.TimerCancel)
			cancel.Service = x.Service
			must(o.ChangeTimer(ctx, cancel))(t)
		}
		for taskID := range want {
			if h.await("stuck ended " + taskID); h.count("stuck firing "+taskID) != 1 {
				t.Errorf("the alerts are %q", h.got)
			}
		}
	})
}

func TestATimersRunIsFoundWhereverItsTaskHasGone(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s, ctx := newSite(t, "taskId: unlisted", "taskId: moved"), t.Context()
		s.executor("bank", openDatabase(t))
		o := s.start()
		s.failing.Store(1)
		failed := map[string]string{}
		for _, taskID := range []string{"unlisted", "moved"} {
			s.schedule(taskID, time.Time{}, "a")
			failed[taskID] = o.awaitTimer(taskID, "a", wire.TimerFailed).BatchID
		}
		s.publish(list("taskId: moved, executorService: bank", "taskId: other"))
		simtime.Eventually(t, "the list is in force", func() bool { _, err := o.Task(ctx, "other"); return err == nil })
		for taskID, batchID := range failed {
			if run := must(o.Run(ctx, batchID))(t); run.Service != "shop" || run.Outcome != protocol.Failed || run.Timer == nil || len(run.Shards) != 1 {
				t.Errorf("the run is %+v", run)
			}
			retry := must(o.Retry(ctx, api.Retry{BatchID: batchID}))(t).BatchID
			if run := must(o.Run(ctx, retry))(t); run.Wait == nil || (run.Wait.Cause != api.UnknownTask && run.Wait.Cause != api.Elsewhere) {
				t.Errorf("its retry is %+v", run)
			}
			o.awaitConcern(api.Stuck, taskID, true)
			if got := must(o.Cancel(ctx, retry))(t); got.Outcome != protocol.Cancelled {
				t.Errorf("cancelling gives %+v", got)
			}
			// No ledger is known to have timers of it any more.
			o.awaitConcern(api.Stuck, taskID, false)
			if run := must(o.Run(ctx, batchID))(t); run.Service != "shop" || run.Outcome != protocol.Failed || run.Timer != nil {
				t.Errorf("without its timer, the run is %+v", run)
			}
		}
		if code := codeOf(o.Run(ctx, "un"+failed["moved"])); code != api.NotFound {
			t.Errorf("a mistyped run gives %s", code)
		}
	})
}

func TestTimersOutlastTheirServicesLastTask(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s, ctx := newSite(t, "taskId: close"), t.Context()
		o := s.start()
		s.schedule("close", time.Now().Add(time.Hour), "a", "b")
		simtime.Eventually(t, "they are counted", func() bool { return must(o.Overview(ctx))(t).Timers != nil })
		s.publish(list("taskId: other, executorService: bank"))
		if c := o.awaitConcern(api.Stuck, "close", true); c.Cause != api.UnknownTask || c.Service != "shop" {
			t.Errorf("the concern is %+v", c)
		}
		must(o.ChangeTimer(ctx, change("close", "a", wire.TimerCancel)))(t)

		o.stop()
		o = s.dispatcher()
		o.awaitConcern(api.Stuck, "close", true)

		// A dispatcher that has never heard of the service has to be told its name.
		o.stop()
		o = s.dispatcher(fromFile(t, list("taskId: other, executorService: bank")))
		cancel := change("close", "b", wire.TimerCancel)
		if code := codeOf(o.ChangeTimer(ctx, cancel)); code != api.NotFound {
			t.Errorf("with no service it gives %s", code)
		}
		if got := must(o.TimerCounts(ctx, api.TimerCountsQuery{Service: "shpo"}))(t); len(got.Missing) != 1 || got.Missing[0].Cause != api.NoInstance {
			t.Errorf("a mistyped service has %+v", got)
		}
		if got := must(o.TimerCounts(ctx, api.TimerCountsQuery{Service: "shop"}))(t); got.Total.Waiting.N != 1 {
			t.Errorf("the service has %+v", got)
		}
		cancel.Service = "shop"
		must(o.ChangeTimer(ctx, cancel))(t)
		var notes []string
		if err := s.db.Raw("SELECT detail FROM nacron_note WHERE action = ?", api.NoteTimerCancel).Scan(&notes).Error; err != nil || !slices.Equal(slices.Sorted(slices.Values(notes)), []string{"a", "b"}) {
			t.Errorf("the notes are %q; error %v", notes, err)
		}
	})
}

// fromFile gives a dispatcher a list of which it knows no earlier version.
func fromFile(t *testing.T, list string) func(*dispatcher.Config) {
	path := filepath.Join(t.TempDir(), "tasks.yaml")
	if err := os.WriteFile(path, []byte(list), 0o600); err != nil {
		t.Fatal(err)
	}
	return func(cfg *dispatcher.Config) { cfg.TaskFile = path }
}

func TestATaskThatHasMovedWhileNoDispatcherRanFiresNoTimerInItsOldLedger(t *testing.T) {
	for name, reach := range map[string]func(*site, *dispatcher.Config){
		"embedded": func(s *site, cfg *dispatcher.Config) { cfg.Local = s.shop.Local() },
		"fixed": func(s *site, cfg *dispatcher.Config) {
			cfg.Executors = map[string][]string{"shop": {simtime.NewServer(s.t, s.shop).URL}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			simtime.Test(t, func(t *testing.T) {
				s := newSite(t)
				s.executor("shop", s.db)
				s.executor("bank", openDatabase(t))
				adjust := func(cfg *dispatcher.Config) { reach(s, cfg) }
				o := s.dispatcher(adjust, fromFile(t, list("taskId: close")))
				s.schedule("close", time.Time{}, "before")
				simtime.Eventually(t, "the first has fired", func() bool { return len(s.work("close")) == 1 })
				o.stop()
				s.schedule("close", time.Now().Add(40*time.Second), "after")
				o = s.dispatcher(adjust, fromFile(t, list("taskId: close, executorService: bank")))
				if c := o.awaitConcern(api.Stuck, "close", true); c.Cause != api.Elsewhere {
					t.Errorf("the concern is %+v", c)
				}
				if time.Sleep(45 * time.Second); len(s.work("close")) != 1 {
					t.Errorf("the work is %q", s.work("close"))
				}
			})
		})
	}
}

func TestATimerThatStaysClaimedIsOverdue(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s := newSite(t, "taskId: close, executorMethod: deaf, timeoutMs: 1000")
		o := s.start()
		s.schedule("close", time.Time{}, "a")
		if c := o.awaitConcern(api.Overdue, "close", true); !c.Timers || c.Count != 1 || !strings.Contains(c.Detail, "claimed") {
			t.Errorf("the concern is %+v", c)
		}
		close(s.release)
		o.awaitConcern(api.Overdue, "close", false)
	})
}

func TestTimersAreOverdueWhenTheirServiceHasGone(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s := newSite(t, "taskId: close")
		stop := s.executor("shop", s.db)
		o := s.dispatcher()
		o.awaitReady()
		s.schedule("close", time.Now().Add(20*time.Second), "a")
		simtime.Eventually(t, "it is counted", func() bool { return must(o.Overview(t.Context()))(t).Timers != nil })
		stop()
		if c := o.awaitConcern(api.Overdue, "close", true); !c.Timers || c.Cause != api.NoInstance {
			t.Errorf("the concern is %+v", c)
		}
		s.executor("shop", s.db)
		o.awaitConcern(api.Overdue, "close", false)
	})
}

// Each count is a few queries of the service's database.
func TestIdleTimersAreCountedSeldomAndOnlyWhereTheyCanBe(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s := newSite(t, "taskId: close", "taskId: other, executorService: plain")
		var asked, askedInVain atomic.Int64
		counting := func(n *atomic.Int64, e *executor.Executor) []string {
			return []string{simtime.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == wire.TimersPath {
					n.Add(1)
				}
				e.ServeHTTP(w, r)
			})).URL}
		}
		s.executor("shop", s.db)
		plain := must(executor.New(executor.Config{Env: "test", Secret: secret, BroadcastOnly: true, Logger: slog.New(slog.DiscardHandler)}))(t)
		background(t, plain.Run)
		o := s.dispatcher(func(cfg *dispatcher.Config) {
			timing.Of(cfg).MisfireAfter = time.Minute
			cfg.Executors = map[string][]string{"shop": counting(&asked, s.shop), "plain": counting(&askedInVain, plain)}
		})
		o.awaitReady()
		s.schedule("close", time.Now().Add(time.Hour), "a")
		simtime.Eventually(t, "it is counted", func() bool { return must(o.Overview(t.Context()))(t).Timers != nil })
		time.Sleep(10 * time.Second)
		asked.Store(0)
		time.Sleep(time.Minute)
		if n := asked.Load(); n < 4 || n > 6 {
			t.Errorf("they were counted %d times in a minute", n)
		}
		if got := must(o.TimerCounts(t.Context(), api.TimerCountsQuery{}))(t); got.Missing != nil {
			t.Errorf("the counts lack %+v", got.Missing)
		}
		if code := codeOf(o.ChangeTimer(t.Context(), change("other", "a", wire.TimerFire))); code != api.Unsupported || askedInVain.Load() != 0 {
			t.Errorf("an executor without timers gives %s, and was asked %d times", code, askedInVain.Load())
		}
	})
}

func TestASlowExecutorMakesNoTimerSeemGone(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s, ctx := newSite(t, "taskId: close"), t.Context()
		s.executor("shop", s.db)
		var before atomic.Int64
		slow := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != wire.TimersPath {
				s.shop.ServeHTTP(w, r)
				return
			}
			answer := httptest.NewRecorder()
			time.Sleep(time.Duration(before.Load()))
			s.shop.ServeHTTP(answer, r)
			if strings.Contains(answer.Body.String(), `"changed":1`) { // another instance would by now refuse the same change
				time.Sleep(3 * time.Second)
			}
			w.WriteHeader(answer.Code)
			_, _ = w.Write(answer.Body.Bytes())
		})
		o := s.dispatcher(func(cfg *dispatcher.Config) {
			cfg.Executors = map[string][]string{"shop": {simtime.NewServer(t, slow).URL, simtime.NewServer(t, slow).URL}}
		})
		o.awaitReady()
		s.schedule("close", time.Now().Add(time.Hour), "b")
		s.schedule("close", time.Now().Add(time.Second), "a")
		soon := o.awaitTimer("close", "a", wire.TimerWaiting)
		before.Store(int64(2 * time.Second))
		if run := must(o.Run(ctx, soon.BatchID))(t); run.Outcome != protocol.Succeeded {
			t.Errorf("a timer that fires while it is read has the run %+v, and waits for %+v", run.RunSummary, run.Wait)
		}
		before.Store(0)
		must(o.ChangeTimer(ctx, change("close", "b", wire.TimerCancel)))(t)
	})
}
