package console

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	timersPage = "timers?task=settle"
	timerPage  = "timer?key=A-1&task=settle"
)

var timerRun = batch("settle", now-hour) + "#timer-0a-0b"

func (f *fake) TimerCounts(_ context.Context, q api.TimerCountsQuery) (api.TimerCounts, error) {
	return f.counts, f.note("TimerCounts", q)
}

func (f *fake) Timers(_ context.Context, q api.TimerQuery) (api.TimerPage, error) {
	return f.timers, f.note("Timers", q)
}

func (f *fake) Timer(_ context.Context, k api.TimerKey) (api.TimerDetail, error) {
	return f.timer, f.note("Timer", k)
}

// withTimers adds a task that has no schedule, and timers in every state. Whatever users wrote ends in text.
func withTimers(f *fake, text string) *fake {
	key := "A-1" + text
	tally := api.TimerTally{Waiting: api.Count{N: 10_000, Capped: true}, Overdue: api.Count{N: 3}, Failed: api.Count{N: 2},
		OverdueMs: 90 * second, FirstDue: now - 90*second, LastFailed: now - minute}
	timer := wire.Timer{TimerName: wire.TimerName{TaskID: "settle", Key: key}, BatchID: timerRun, At: now - hour, Due: now - minute, Started: true,
		State: wire.TimerFailed, Reason: protocol.ReasonError, Error: "the bank said no" + text, Params: json.RawMessage(`{"memo":` + toJSON(text) + `}`)}
	run := wire.RunSummary{BatchID: timerRun, Key: key, TriggerTime: timer.At, DueAt: timer.At, Outcome: protocol.Failed, Error: timer.Error, Attempts: 1}
	concern := api.Concern{Kind: api.Stuck, Timers: true, TaskID: "gone", Service: "shop", Cause: api.UnknownTask, Detail: "4 cannot fire" + text}
	note := wire.Note{TaskID: "settle", Key: "t", At: now, User: "Ada", Action: api.NoteTimerMove, Detail: api.MoveDetail(key, time.UnixMilli(now+hour))}

	f.task.Service, f.task.Timers, f.task.Schedule, f.task.Next = "billing", &tally, api.Schedule{}, nil
	f.tasks.Now, f.tasks.Tasks = now, append(f.tasks.Tasks, f.task.Task)
	f.overview.Timers, f.overview.Tasks = &tally, 1
	f.overview.Concerns, f.overview.Notes = append(f.overview.Concerns, concern), append(f.overview.Notes, note)
	f.runs.Runs = append(f.runs.Runs, run)
	f.counts = api.TimerCounts{Now: now, Tasks: []api.TaskTimers{
		{TaskID: "settle", Service: "billing", Listed: true, Name: "Settle accounts" + text, TimerTally: tally},
		{TaskID: "settle", Service: "shop", Listed: true, TimerTally: api.TimerTally{Failed: api.Count{N: 1}},
			Wait: &api.Wait{Cause: api.Elsewhere, Detail: "set in shop" + text}}}}
	f.timers = api.TimerPage{Now: now, Timers: []wire.Timer{timer}, Next: timer.Cursor()}
	f.timer = api.TimerDetail{Now: now, Timer: &timer, Runs: []wire.RunSummary{run}}
	return f
}

func TestTimersShowWhereThereAreSome(t *testing.T) {
	t.Parallel()
	service := withTimers(empty(), "")
	handler := New(service, writer)
	const tally = "Waiting 10,000+ Overdue 3 By up to 1 min 30 s Failed 2 The latest 1 min ago"
	a := open(t, handler, "", "Cookie", inShanghai)
	a.says("timers", tally)
	a.says("attention", "gone has timers that cannot fire 4 cannot fire")
	a.says("actions", "Ada moved a timer of settle · A-1 to 2027-01-05 15:30:20 UTC+8")
	a.linksTo("./?kind=stuck", "timers?service=shop&state=waiting&task=gone", timerPage)

	a = open(t, handler, "task?id=settle")
	a.says("timers", tally)
	a.says("facts", "When a timer is due", "1 min 30 s overdue")
	a.says("history", "Timer A-1 the bank said no Failed")
	a.linksTo("timers?state=overdue&task=settle", timerPage)
	open(t, handler, "tasks").says("tasks", "When a timer is due 10,000+ waiting 3 overdue 2 failed")
	open(t, handler, "timers").says("tasks", "10,000+ 3 — 2", "belongs to a service with another ledger")

	service.task.Timers, service.task.Recent = nil, service.runs.Runs
	open(t, handler, "task?id=settle").says("facts", "When a timer is due", "No timer is waiting")
	for _, target := range []string{"", "tasks", "task?id=settle"} {
		if text := open(t, New(failing(""), writer), target).text("live"); strings.Contains(strings.ToLower(text), "timer") {
			t.Errorf("/%s speaks of timers where there are none: %s", target, text)
		}
	}
}

func TestTheListOfATasksTimers(t *testing.T) {
	t.Parallel()
	service := withTimers(empty(), "")
	handler := New(service, writer)
	a := open(t, handler, timersPage+"&state=failed&from=2027-01-05T14:00&to=2027-01-05T14:30:20&after=c", "Cookie", inShanghai)
	wantAsked(t, service, "Timers", api.TimerQuery{TaskID: "settle", Service: "billing", State: wire.TimerFailed,
		From: now - 30*minute - 20*second, To: now + 999, After: "c", Limit: 50})
	a.says("timers", "Running 0", "Failed at A-1 the bank said no Failed 1 min ago 2027-01-05 14:29:20 UTC+8")
	a.says("live", "also has timers in the ledger of shop")
	a.linksTo("timer?key=A-1&service=billing&task=settle", "timers?service=shop&task=settle")

	open(t, handler, timersPage+"&state=overdue")
	wantAsked(t, service, "Timers", api.TimerQuery{TaskID: "settle", Service: "billing", State: wire.TimerWaiting, To: now, Limit: 50})
	open(t, handler, timersPage+"&state=overdue&from=2028-01-01T00:00").says("timers", "No timer is in this range")

	open(t, handler, timersPage+"&service=shop").says("held", "another ledger", "set in shop")
	wantAsked(t, service, "Timers", api.TimerQuery{TaskID: "settle", Service: "shop", State: wire.TimerFailed, Limit: 50})

	service.counts.Tasks, service.timers = nil, api.TimerPage{Missing: []api.Gap{{Service: "billing", Cause: api.Unreachable}}}
	service.counts.Missing = service.timers.Missing
	if a = open(t, handler, timersPage); strings.Contains(a.text("timers"), "Failed 0") {
		t.Error("timers that cannot be read are counted as none")
	}
	a.says("timers", "cannot be read")
	open(t, handler, "timers").says("tasks", "cannot be read")
	open(t, New(empty(), writer), "timers").says("tasks", "No task has timers")
}

func TestTimersWithoutTheirTaskLinkToNoPageThatIsMissing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		err     error
		missing []string
	}{
		"elsewhere":  {nil, nil},
		"in no list": {&api.Error{Code: api.NotFound}, []string{"task?"}},
	} {
		service := withTimers(empty(), "")
		service.errors = map[string]error{"Task": c.err}
		service.run = api.RunDetail{RunDetail: wire.RunDetail{RunSummary: service.timer.Runs[0]}, Service: "shop", Timer: service.timer.Timer}
		if c.err != nil {
			service.task = api.TaskDetail{}
		}
		run := "run?id=" + url.QueryEscape(timerRun)
		open(t, New(service, writer), timerPage+"&service=shop").linksTo(run)
		open(t, New(service, writer), run).linksTo("timer?key=A-1&service=shop&task=settle")
		for _, target := range []string{timersPage, timerPage, run} {
			a := open(t, New(service, writer), target+"&service=shop")
			if a.says("live", "A-1", "the bank said no"); target != run {
				a.says("live", "in the ledger of shop")
			}
			for _, href := range a.values("href") {
				if slices.ContainsFunc(c.missing, func(page string) bool { return strings.HasPrefix(href, page) }) {
					t.Errorf("%s: /%s links to %s", name, target, href)
				}
			}
		}
	}
}

func TestATimerAndItsRunOfferWhatItsStateAllows(t *testing.T) {
	t.Parallel()
	failed := wire.RunSummary{Outcome: protocol.Failed, Attempts: 1}
	for _, c := range []struct {
		timer                  *wire.Timer
		run                    wire.RunSummary
		wait                   api.Cause
		status, offers         string
		runStatus, runOffering string
	}{
		{&wire.Timer{State: wire.TimerWaiting, Due: now + day}, wire.RunSummary{}, api.NotDue, "Waiting", "cancel-timer move-timer fire-timer", "Waiting", "cancel"},
		{&wire.Timer{State: wire.TimerWaiting, Due: now - day}, wire.RunSummary{}, api.Paused, "Waiting", "cancel-timer move-timer", "Waiting", "cancel"},
		{&wire.Timer{State: wire.TimerWaiting, Due: now + day, Started: true}, wire.RunSummary{Attempts: 1, RetryAt: now + day}, api.Backoff,
			"Retrying", "cancel-timer move-timer fire-timer", "Retrying", "cancel"},
		{&wire.Timer{State: wire.TimerRunning}, wire.RunSummary{Attempts: 1, Running: true}, "", "Running", "cancel-timer", "Running", "cancel"},
		{&wire.Timer{State: wire.TimerFailed}, failed, "", "Failed", "discard-timer move-timer retry-timer", "Failed", "retry"},
		{nil, failed, "", "", "", "Failed", ""},
		{nil, wire.RunSummary{Outcome: protocol.Cancelled}, "", "", "", "Cancelled", ""},
		{nil, wire.RunSummary{Outcome: protocol.Succeeded}, "", "Succeeded", "", "Succeeded", ""},
		{nil, wire.RunSummary{}, api.TimerGone, "", "", "Not run", ""},
	} {
		service := empty()
		service.timer = api.TimerDetail{Now: now, Timer: c.timer, Runs: []wire.RunSummary{c.run}}
		service.run = api.RunDetail{RunDetail: wire.RunDetail{RunSummary: c.run}, Now: now, Timer: c.timer}
		if service.run.Key = "A-1"; c.wait != "" {
			service.run.Wait = &api.Wait{Cause: c.wait}
		}
		handler := New(service, writer)
		key, run := open(t, handler, timerPage), open(t, handler, "run?id="+url.QueryEscape(timerRun))
		got := []string{key.text("status"), strings.Join(key.values("data-open"), " "), run.text("status"), strings.Join(run.values("data-open"), " ")}
		if want := []string{c.status, c.offers, c.runStatus, c.runOffering}; !slices.Equal(got, want) {
			t.Errorf("%+v, %+v: got %q, want %q", c.timer, c.run, got, want)
		}
		run.linksTo(timerPage)
		if facts := key.text("facts"); strings.Contains(facts, "Next attempt") != (c.status == "Retrying") {
			t.Errorf("%+v has the facts %q", c.timer, facts)
		}
		if c.wait == api.Paused {
			run.says("why", "none is dropped")
		}
	}
}

func TestARiskyTimerNeedsConsent(t *testing.T) {
	t.Parallel()
	service := withTimers(empty(), "")
	service.timer.Timer.Reason = protocol.ReasonPartial
	service.run.Outcome, service.run.Timer = protocol.Failed, service.timer.Timer // its records have been pruned
	handler := New(service, writer)
	a := open(t, handler, timerPage)
	a.says("retry-timer", "does that work again", "I have looked")
	a.says("move-timer", "does that work again", "I have looked")
	a.says("fire-timer", "has changed or gone")
	open(t, handler, "run?id="+url.QueryEscape(timerRun)).says("retry", "does that work again", "I have looked")
}

func TestAnyKeyIsShownLinkedAndSentAsItIs(t *testing.T) {
	t.Parallel()
	for key, shown := range map[string]string{
		"a/../b?c=d&e#f %41+": "a/../b?c=d&e#f %41+", "订单 🎉": "订单 🎉", "<b>{0}|</b>": "<b>{0}|</b>", `a\n`: `a\n`,
		" a ": `" a "`, "a\u202eb": `"a\u202eb"`, "a\r\n\x00": `"a\r\n\x00"`, `"a"`: `"\"a\""`,
	} {
		service := withTimers(empty(), "")
		service.timers.Timers[0].Key = key
		handler := New(service, writer)
		target := "timer?key=" + url.QueryEscape(key) + "&service=billing&task=settle"
		list := open(t, handler, timersPage)
		list.says("timers", shown)
		list.linksTo(target)

		a := open(t, handler, target)
		wantAsked(t, service, "Timer", api.TimerKey{TaskID: "settle", Service: "billing", Key: key})
		a.says("discard-timer", "Key "+shown)
		want := api.TimerChange{TimerKey: api.TimerKey{TaskID: "settle", Service: "billing", Key: key}, Seen: timerRun}
		if !slices.ContainsFunc(a.values("value"), func(value string) bool {
			var sent api.TimerChange
			return json.Unmarshal([]byte(value), &sent) == nil && sent == want
		}) {
			t.Errorf("no dialog sends %+v: %q", want, a.values("value"))
		}

		if service.timer = (api.TimerDetail{}); shown != key {
			open(t, handler, "timer?task=settle&service=billing&key="+url.QueryEscape(shown)).linksTo(target)
		}
	}
	handler, longest := New(empty(), writer), strings.Repeat("x", 200)
	send(t, handler, http.MethodGet, "timer?task=a&key=+"+longest, "").wantRedirect("timer?key=" + longest + "&task=a")
	for _, key := range []string{"", "%ff", longest + "x"} {
		send(t, handler, http.MethodGet, "timer?task=a&key="+key, "").wantStatus(http.StatusBadRequest).says("", "1 to 200 bytes")
	}
}

func TestANoteOfARetryIsInTheViewersZone(t *testing.T) {
	t.Parallel()
	v := &viewer{catalogue: loadCatalogues()[0], Zone: time.FixedZone("", 8*3600)}
	for from, want := range map[int64]string{
		0:          "1,200 that had failed by 2027-01-05 14:30:20 UTC+8",
		now - hour: "1,200 that had failed from 2027-01-05 13:30:20 UTC+8 to 2027-01-05 14:30:20 UTC+8",
	} {
		if got := v.noteDetail(wire.Note{Action: api.NoteTimerRetry, Detail: api.RetryDetail(1200, from, now, time.UTC)}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
