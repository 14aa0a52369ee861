package sqlstore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/history"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// desk is an operator of a ledger whose task "t" has timers, which fire only when the test says so.
type desk struct {
	*fixture
	store *Store
	entry wire.Entry
}

func (f *fixture) desk(entry wire.Entry) desk {
	entry.Service, entry.Method, entry.GroupSize = "shop", "pay", 1
	d := desk{f, f.open(ledger.Config{}), entry}
	f.check(d.store.Write(f.Context(), &rules.Sync{TaskID: "t", Report: &wire.Report{Definition: "d", Periods: []wire.Period{{}}, Entry: &entry}}))
	return d
}

func (d desk) timers() ledger.Timers {
	return ledger.Timers{Ledger: ledger.Ledger{Store: d.store}, TimerStore: d.store.TimerStore()}
}

func (d desk) set(taskID string, at int64, keys ...string) {
	d.Helper()
	for _, key := range keys {
		d.check(d.store.db.TimersOf(d.store.db.Pool, taskID).Set(d.Context(), &rules.Timer{Key: key, Part: wire.NewTimerPart(key), At: at, Due: at, Params: `{"a":1}`}))
	}
}

// start settles what is to be settled, and claims the n timers that are due.
func (d desk) start(n int) ledger.Group {
	d.Helper()
	_, _, err := d.timers().Sweep(d.Context())
	d.check(err)
	g, err := d.timers().Claim(d.Context(), &ledger.TimerClaim{ClaimTimers: rules.ClaimTimers{TaskID: "t", Entry: d.entry, Definition: "d"}, Limit: 100}, testPatience)
	if d.check(err); len(g) != n {
		d.Fatalf("%d timers have started, want %d", len(g), n)
	}
	return g
}

// end has each attempt pay, or fail with err.
func (d desk) end(g ledger.Group, err error) {
	for _, a := range g {
		d.timers().Transact(ledger.Group{a}, func(ctx context.Context, tx *gorm.DB) error { return errors.Join(paying(a.Timer.Key)(ctx, tx), err) })
	}
}

func (d desk) ask(t wire.Timers) wire.TimersAnswer {
	d.Helper()
	answer, err := d.store.Timers(d.Context(), t)
	d.check(err)
	return answer
}

func (d desk) find(key string) wire.TimersAnswer {
	d.Helper()
	return d.ask(wire.Timers{Find: &wire.TimerName{TaskID: "t", Key: key}})
}

func (d desk) change(t *wire.Timer, action wire.TimerAction, at int64, want wire.TimerRefusal) {
	d.Helper()
	got := d.ask(wire.Timers{Change: &wire.TimerChange{TimerName: t.TimerName, BatchID: t.BatchID, Action: action, At: at}})
	if got.Refused != want || (got.Changed == 1) != (want == "") {
		d.Fatalf("%s of %q: got %+v, want the refusal %q", action, t.Key, got, want)
	}
}

// wantListed reads each state in pages of two, and holds the counts to that.
func (d desk) wantListed(want string) {
	d.Helper()
	var all [3][]string
	for i, state := range []wire.TimerState{wire.TimerWaiting, wire.TimerRunning, wire.TimerFailed} {
		q := wire.TimerListQuery{TaskID: "t", State: state, Limit: 2}
		for more := true; more; more = q.After != "" {
			page := d.ask(wire.Timers{List: &q})
			for _, t := range page.Timers {
				if all[i] = append(all[i], t.Key); t.State != state || t.Params != nil {
					d.Errorf("the %s timers have %+v", state, t)
				}
			}
			q.After = page.Next
		}
	}
	c := append(d.ask(wire.Timers{Counts: &wire.TimerCountsQuery{TaskID: "t", UpTo: 100}}).Counts, wire.TimerCounts{})[0]
	if fmt.Sprint(all) != want || [3]int{c.Waiting, c.Running, c.Failed} != [3]int{len(all[0]), len(all[1]), len(all[2])} {
		d.Fatalf("the timers that wait, run and have failed are %q, counted as %+v; want %s", all, c, want)
	}
}

const someDay = limits.MaxTimerAt - 10

func TestTimersAreCountedListedAndFound(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		d := f.desk(wire.Entry{})
		d.set("t", 5, "failed")
		d.end(d.start(1), errors.New("no: money"))
		d.set("t", 5, "moved", "running", "unset")
		g := d.start(3)
		d.set("t", someDay+1, "moved")
		_, err := d.store.db.TimersOf(d.store.db.Pool, "t").Unset(f.Context(), "unset")
		f.check(err)
		d.set("t", someDay, "b", "B", "a:'%?", "订单")
		d.set("t", 5, "due")
		d.set("unlisted", someDay, "a")
		d.wantListed("[[due B a:'%? b 订单 moved] [running] [failed]]")

		all := d.ask(wire.Timers{Counts: &wire.TimerCountsQuery{UpTo: 3}})
		failed, due := d.find("failed"), d.find("due").Found
		want := []wire.TimerCounts{{TaskID: "t", Waiting: 3, Due: 1, Running: 1, Failed: 1, FirstDue: due.Due,
			FirstRunning: d.find("running").Found.Due, LastFailed: failed.Found.Due, Service: "shop"},
			{TaskID: "unlisted", Waiting: 1, FirstDue: someDay}}
		if fmt.Sprint(all.Counts) != fmt.Sprint(want) || all.Ledger == "" {
			f.Errorf("got %+v, want %+v", all, want)
		}
		if t := failed.Found; t.Reason != protocol.ReasonError || t.Error != "no: money" || !t.Started || string(t.Params) != `{"a":1}` ||
			len(failed.Runs) != 1 || failed.Runs[0].BatchID != t.BatchID || failed.Runs[0].Outcome != protocol.Failed {
			f.Errorf("found %+v with the runs %+v", t, failed.Runs)
		}
		if got := d.ask(wire.Timers{List: &wire.TimerListQuery{TaskID: "t", State: wire.TimerWaiting, From: someDay + 1, To: someDay + 1, Limit: 9}}); len(got.Timers) != 1 {
			f.Errorf("within the bounds are %+v", got.Timers)
		}
		if got := d.find("unset"); got.Found != nil {
			f.Errorf("found %+v, which is cancelled", got.Found)
		}
		d.end(g, nil)
		done := d.find("running")
		if done.Found != nil || len(done.Runs) != 1 || done.Runs[0].Outcome != protocol.Succeeded || !strings.HasPrefix(done.Runs[0].BatchID, "t@5#") {
			f.Fatalf("got %+v", done)
		}
		past, err := history.Read(f.Context(), d.store.History(), wire.History{Run: done.Runs[0].BatchID})
		if f.check(err); past.Run == nil || past.Run.RunSummary != done.Runs[0] || past.Run.Key != "running" || past.Run.TriggerTime == 5 {
			f.Errorf("by its batch ID the run is %+v, want %+v", past.Run, done.Runs[0])
		}
	})
}

func TestAnOperatorFiresMovesAndCancelsATimer(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		d := f.desk(wire.Entry{})
		d.set("t", someDay, "a", "b")
		seen := d.find("a").Found
		d.change(seen, wire.TimerMove, someDay+1, "")
		d.change(seen, wire.TimerFire, 0, wire.TimerIsAnother)
		d.wantListed("[[b a] [] []]")
		seen = d.find("b").Found
		d.change(seen, wire.TimerCancel, 0, "")
		d.change(seen, wire.TimerCancel, 0, wire.TimerIsGone)

		if !d.store.db.Dialect.OneWriter {
			seen = d.find("a").Found
			caller := f.db.Begin()
			f.check(caller.Exec("UPDATE nacron_timer SET trace = 'x' WHERE env = 'prod' AND task_id = 't' AND timer_key = 'a'").Error)
			d.change(seen, wire.TimerFire, 0, wire.TimerIsLocked)
			caller.Rollback()
		}
		d.change(d.find("a").Found, wire.TimerFire, 0, "")
		g := d.start(1)
		d.change(d.find("a").Found, wire.TimerMove, someDay, wire.TimerIsRunning)
		d.end(g, errors.New("no"))
		d.change(d.find("a").Found, wire.TimerFire, 0, "")
		d.wantListed("[[a] [] []]")
		g = d.start(1)
		d.change(d.find("a").Found, wire.TimerCancel, 0, "")
		d.wantListed("[[] [] []]")
		d.end(g, nil)
		f.want("SELECT note FROM payments")
		f.want("SELECT timer_key FROM nacron_timer")
		runs := d.find("a").Runs
		if len(runs) != 2 || runs[0].Outcome != protocol.Cancelled || runs[0].BatchID != runs[1].BatchID+".2" || runs[1].Outcome != protocol.Failed {
			f.Errorf("the runs are %+v", runs)
		}
	})
}

func TestARetryTakesOnlyTheTimersThatAreStillFailedAndSafeToRepeat(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		d := f.desk(wire.Entry{})
		d.set("t", 5, "a", "b", "early", "moved", "paid", "partial")
		d.end(d.start(6), errors.New("no"))
		f.exec("UPDATE nacron_timer SET due = CASE timer_key WHEN 'early' THEN 9 ELSE 10 END")
		f.exec("UPDATE nacron_timer SET error = 'partial: no' WHERE timer_key = 'partial'")
		if c := d.ask(wire.Timers{Counts: &wire.TimerCountsQuery{UpTo: 9, From: 10, To: 10}}).Counts; c[0].Failed != 4 {
			f.Errorf("a retry would take %+v", c)
		}
		// These change between the retry's read and its lock.
		route := d.store.timerRoute()
		route.Call = func(ctx context.Context, work func(context.Context, tables.Querier) error) error {
			d.set("t", someDay, "moved")
			_, err := d.store.db.TimersOf(d.store.db.Pool, "t").Unset(ctx, "paid")
			return errors.Join(err, d.store.writer.Call(ctx, work))
		}
		answer, err := route.Serve(f.Context(), wire.Timers{Retry: &wire.TimerRetry{TaskID: "t", From: 10, To: 10}})
		if f.check(err); answer.Changed != 2 {
			f.Errorf("got %+v", answer)
		}
		d.end(d.start(2), nil)
		f.want("SELECT note FROM payments ORDER BY note", "a", "b")
		d.wantListed("[[moved] [] [early partial]]")
	})
}

func TestACancelIsInTimeWhileEveryClaimWasDeclined(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		d := f.desk(wire.Entry{})
		d.set("t", 5, "begun", "declined", "stopped")
		f.exec("UPDATE nacron_timer SET without_tx = TRUE WHERE timer_key = 'begun'") // as by an earlier attempt
		claim := rules.ClaimTimers{TaskID: "t", Entry: d.entry, Definition: "d", WithoutTx: true}
		g, err := d.timers().Claim(f.Context(), &ledger.TimerClaim{ClaimTimers: claim, Limit: 3}, testPatience)
		f.check(err)
		g.Decline(errors.New("no slot"))
		f.want("SELECT failure FROM nacron_attempt", "interrupted", "interrupted", "interrupted")

		// A later attempt first reads the witnesses of those before it, and this one is stopped before it has.
		f.exec("UPDATE nacron_timer SET due = 5 WHERE timer_key = 'stopped'")
		g, err = d.timers().Claim(f.Context(), &ledger.TimerClaim{ClaimTimers: claim, Limit: 1}, testPatience)
		f.check(err)
		g[0].Stop(ledger.ErrShutdown)
		g[0].Perform(func(context.Context) error { panic("the handler is called") })
		f.want("SELECT failure FROM nacron_attempt WHERE attempt = 2", "interrupted")
		for key, want := range map[string]bool{"begun": false, "declined": true, "stopped": true} {
			found, err := d.store.db.TimersOf(d.store.db.Pool, "t").Unset(f.Context(), key)
			if f.check(err); found != want {
				f.Errorf("cancelling %q has returned %t", key, found)
			}
		}
	})
}

func TestATimersRunIsCancelledByItsBatchID(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		d := f.desk(wire.Entry{RetryCount: 1, RetryDelayMs: time.Hour.Milliseconds()})
		cancel := func(key string) (protocol.Answer, error) {
			id, _ := protocol.ParseBatchID(d.find(key).Found.BatchID)
			return d.timers().Cancel(f.Context(), id)
		}
		d.set("t", 5, "backoff")
		d.end(d.start(1), errors.New("no"))
		d.set("t", 5, "running")
		_, err := cancel("running")
		if refusal, ok := errors.AsType[*protocol.Refusal](err); !ok || refusal.Code != protocol.CodeUnknownRun {
			f.Fatalf("before its start: %v", err)
		}
		g := d.start(1)
		for _, key := range []string{"running", "backoff"} {
			answer, err := cancel(key)
			f.check(err)
			f.wantAnswer(answer, protocol.StatusSuccess, protocol.Cancelled)
		}
		d.end(g, nil)
		f.want("SELECT note FROM payments")
		f.want("SELECT timer_key FROM nacron_timer")
	})
}

func TestTimersThatWaitForRetriesHoldUpNoOthersChildren(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		d := f.desk(wire.Entry{Children: []string{"c"}})
		d.set("t", 5, "last")
		g := d.start(1)
		d.end(g, nil)
		var rows [][]any
		for i := range wire.MaxPending {
			rows = append(rows, []any{"prod", "t", "c", 1, fmt.Sprint("#timer-", i)})
		}
		f.check(d.store.db.Insert(f.Context(), d.store.db.Pool, "INSERT INTO nacron_pending ("+tables.PendingColumns+")", "", rows...))
		answer, err := d.store.Sync(f.Context(), wire.Sync{Tasks: []wire.TaskSync{{TaskID: "t", Pending: true}}})
		f.check(err)
		if p := answer.Tasks[0].Pending; len(p) != 1 || p[0].BatchID != g[0].Row.BatchID || p[0].Results == nil {
			text, _ := json.Marshal(p)
			f.Errorf("the pending entries are %s", text)
		}
	})
}
