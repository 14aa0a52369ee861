package alert

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/tasklist"
)

// rig is a running notifier whose channels are functions. It is for a synctest bubble.
type rig struct {
	*Notifier
	t      *testing.T
	alerts map[string]*tasklist.Alerts
	stop   func()

	mu      sync.Mutex
	tries   map[string][]string
	results map[string]int
}

// newRig's channels take every message, unless answers has another sender for their variable.
func newRig(t *testing.T, alerts string, answers map[string]sender) *rig {
	r := &rig{t: t, alerts: map[string]*tasklist.Alerts{"list": alertsOf(t, alerts)}, tries: map[string][]string{}, results: map[string]int{}}
	r.Notifier = New(Config{Env: "prod", Tried: func(channelType string, sent bool) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.results[fmt.Sprint(channelType, " ", sent)]++
	}})
	r.open = func(c tasklist.Channel) (sender, error) {
		return func(ctx context.Context, m *message) error {
			r.mu.Lock()
			r.tries[c.Name] = append(r.tries[c.Name], fmt.Sprint(time.Since(epoch), strings.TrimPrefix(m.title(chat), "[Nacron prod]")))
			r.mu.Unlock()
			if answer := answers[c.Env]; answer != nil {
				return answer(ctx, m)
			}
			return nil
		}, nil
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	r.stop = func() { cancel(); running.Wait() }
	t.Cleanup(r.stop)
	return r
}

// show observes the concerns, and lets some time pass.
func (r *rig) show(d time.Duration, concerns ...api.Concern) {
	r.Observe(Snapshot{Now: time.Now(), Alerts: r.alerts, Concerns: concerns})
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) want(channel string, tries ...string) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if diff := cmp.Diff(tries, r.tries[channel]); diff != "" {
		r.t.Errorf("%s (-want +got):\n%s", channel, diff)
	}
}

const oneBot = "{channels: {a: {type: lark, env: NACRON_ALERT_A}}}"

func TestRouting(t *testing.T) {
	const channels = `
  channels:
    finance: {type: lark, env: NACRON_ALERT_A, owners: [finance, tax], kinds: [failed, rejected]}
    shop: {type: lark, env: NACRON_ALERT_A, owners: shop}
`
	const further = `    ops: {type: lark, env: NACRON_ALERT_A}
    audit: {type: lark, env: NACRON_ALERT_A, owners: "*", kinds: failed}
`
	for _, c := range []struct {
		alerts  string
		concern api.Concern
		want    string
	}{
		{channels + further, api.Concern{Kind: api.Failed, TaskID: "a", Owner: "tax"}, "audit finance"},
		{channels + further, api.Concern{Kind: api.Slow, TaskID: "a", Owner: "tax"}, "ops"},
		{channels + further, api.Concern{Kind: api.Slow, TaskID: "a", Owner: "shop"}, "shop"},
		{channels + further, api.Concern{Kind: api.Failed, TaskID: "a", Owner: "hr"}, "audit ops"},
		{channels + further, api.Concern{Kind: api.Rejected}, "ops"},
		{channels, api.Concern{Kind: api.Rejected}, "finance shop"},
		{channels, api.Concern{Kind: api.Failed, TaskID: "a"}, ""},
	} {
		a, names := alertsOf(t, c.alerts), []string{}
		for _, i := range channelsFor(a, &c.concern) {
			names = append(names, a.Channels[i].Name)
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("%+v: got %q, want %q", c.concern, got, c.want)
		}
	}
}

func TestNacosTroubleIsToldWhenItBeginsAndEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, oneBot, nil)
		r.show(minute, api.Concern{Kind: api.Nacos, List: "list", Detail: "wrong username or password"})
		r.show(minute)
		r.want("a", "0s Nacos trouble: list", "1m0s No more Nacos trouble: list")
	})
}

func TestAnOutageIsOneMessageAcrossLists(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, oneBot, nil)
		r.alerts["team"], r.alerts["silent"] = alertsOf(t, oneBot), nil
		concerns := append(overdue(100_000), failedAt("a", epoch, 1), failedAt("b", epoch, 1), failedAt("c", epoch, 1))
		concerns[100_001].List, concerns[100_002].List = "team", "silent"
		r.show(minute, concerns...)
		r.show(minute, concerns[100_000:]...)
		r.want("a", "0s 2 failed, 100000 overdue", "1m0s 100000 ended")
	})
}

func TestADeadChannelHoldsUpNoOtherAndGetsOneMessageLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "{channels: {dead: {type: webhook, env: NACRON_ALERT_A}, live: {type: webhook, env: NACRON_ALERT_B}}}",
			map[string]sender{"NACRON_ALERT_A": func(context.Context, *message) error {
				if time.Since(epoch) > 2*minute {
					return nil
				}
				time.Sleep(10 * second)
				return errors.New("no answer")
			}})
		r.show(second, failedAt("a", epoch, 1))
		r.show(minute, failedAt("a", epoch, 1), late)
		r.show(hour, failedAt("a", epoch, 5), late)
		r.want("live", "0s Failed: a", "1s Overdue: task0", "1m1s Failed 4 times: a")
		r.want("dead", "0s Failed: a", "15s 1 failed, 1 overdue", "35s 1 failed, 1 overdue", "1m5s 1 failed, 1 overdue",
			"1m55s 1 failed, 1 overdue", "3m25s 1 failed, 1 overdue")
		if diff := cmp.Diff(map[string]int{"webhook true": 4, "webhook false": 5}, r.results); diff != "" {
			t.Error(diff)
		}
	})
}

func TestABacklogIsBoundedAndHasRoomForEachKind(t *testing.T) {
	b, later := newBatch(), newBatch()
	for _, c := range overdue(10_000) {
		later.add(&event{c, firing, 1})
	}
	later.add(&event{failedAt("a", epoch, 1), recovered, 2})
	b.add(&event{failedAt("a", epoch, 1), firing, 3})
	b.addAll(later)
	m := newMessage(&Config{}, &tasklist.Alerts{}, b)
	if last := m.events[len(m.events)-1]; len(m.events) != maxWaiting+1 || m.total != 10_001 || last.times != 5 || last.state != recovered {
		t.Errorf("%d events of %d, the last %+v", len(m.events), m.total, last)
	}
}

func TestChannelsOfOneBotShareItsRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "{channels: {a: {type: wecom, env: NACRON_ALERT_A, kinds: failed}, b: {type: wecom, env: NACRON_ALERT_A, kinds: overdue}}}", nil)
		r.show(second, failedAt("a", epoch, 1))
		r.show(minute, failedAt("a", epoch, 1), late)
		r.want("a", "0s Failed: a")
		r.want("b", "10s Overdue: task0")
	})
}

func TestTasksThatGoWrongOneAfterAnotherAreNoFlood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		total := 0
		r := newRig(t, oneBot, map[string]sender{"NACRON_ALERT_A": func(_ context.Context, m *message) error { total += m.total; return nil }})
		for n := 1; n <= 120; n++ {
			r.show(5*second, overdue(n)...)
		}
		r.show(hour, overdue(120)...)
		if len(r.tries["a"]) != 11 || total != 120 {
			t.Errorf("%d alerts in %q", total, r.tries["a"])
		}
	})
}

func TestAThrottledBotIsLeftAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, oneBot, map[string]sender{"NACRON_ALERT_A": func(context.Context, *message) error { return &failure{wait: 10 * minute} }})
		r.show(15*minute, late)
		r.want("a", "0s Overdue: task0", "10m0s Overdue: task0")
	})
}

func TestARefusedMessageIsShortenedAndThenGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, oneBot, map[string]sender{"NACRON_ALERT_A": func(_ context.Context, m *message) error {
			if strings.Contains(m.text(chat, anySize), "taboo") {
				return &failure{refused: true}
			}
			return nil
		}})
		c := failedAt("a", epoch, 1)
		c.Name, c.Detail = "taboo", "taboo"
		r.show(hour, c)
		r.show(hour, c, failedAt("taboo", time.Now(), 1))
		r.want("a", "0s Failed: a (taboo)", "10s Failed: a (taboo)", "20s Failed: a",
			"1h0m0s Failed: taboo", "1h0m10s Failed: taboo", "1h0m20s Failed: taboo", "1h0m40s Failed: taboo", "1h1m20s Failed: taboo")
	})
}

func TestMendingAChannelDeliversItsBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const other = "other: {type: lark, env: NACRON_ALERT_C}"
		r := newRig(t, "{channels: {a: {type: lark, env: NACRON_ALERT_A}, "+other+"}}",
			map[string]sender{"NACRON_ALERT_A": func(context.Context, *message) error { return errors.New("not set") }})
		r.show(second, late)
		r.alerts = map[string]*tasklist.Alerts{"list": alertsOf(t, "{channels: {a: {type: lark, env: NACRON_ALERT_B}, "+other+"}}")}
		r.show(hour, late)
		r.want("a", "0s Overdue: task0", "1s Overdue: task0")
		r.want("other", "0s Overdue: task0")
	})
}

func TestRemovingAHungChannelHandsItsBacklogToTheFallback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rest = "rest: {type: lark, env: NACRON_ALERT_C}"
		r := newRig(t, "{channels: {a: {type: lark, env: NACRON_ALERT_A, owners: ann}, "+rest+"}}",
			map[string]sender{"NACRON_ALERT_A": func(ctx context.Context, _ *message) error { <-ctx.Done(); return ctx.Err() }})
		owned := late
		owned.Owner = "ann"
		r.show(second, owned)
		r.alerts = map[string]*tasklist.Alerts{"list": alertsOf(t, "{channels: {"+rest+"}}")}
		r.show(hour, owned)
		r.want("rest", "1s Overdue: task0")
	})
}

func TestStoppingSendsWhatWaitsForAShortWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "{channels: {a: {type: lark, env: NACRON_ALERT_A}, hung: {type: lark, env: NACRON_ALERT_B}}}",
			map[string]sender{"NACRON_ALERT_B": func(ctx context.Context, _ *message) error { <-ctx.Done(); return ctx.Err() }})
		r.show(second, late)
		r.show(second)
		r.stop()
		r.want("a", "0s Overdue: task0", "2s No longer overdue: task0")
		if took := time.Since(epoch); took != 2*second+farewell {
			t.Errorf("it stopped at %v", took)
		}
	})
}

// lines is a log that a test can wait for.
type lines chan string

func (l lines) Write(line []byte) (int, error) { l <- string(line); return len(line), nil }

func TestFromASnapshotToAServerAndTheLog(t *testing.T) {
	requests, log := serve(t, answering(200, `{"errcode":300005,"errmsg":"no such token: `+token+`"}`)), make(lines, 100)
	t.Setenv("NACRON_ALERT_UNSET", "")
	n := New(Config{Env: "prod", Logger: slog.New(slog.NewTextHandler(log, nil))})
	for range 3 { // It does not block without Run.
		n.Observe(Snapshot{Now: time.Now(), Concerns: []api.Concern{late}, Alerts: map[string]*tasklist.Alerts{"list": alertsOf(t,
			"{channels: {a: {type: dingtalk, env: NACRON_ALERT_A}, b: {type: lark, env: NACRON_ALERT_UNSET, kinds: slow}}}")}})
	}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { n.Run(t.Context()) })
	if body := string((<-requests).body); !strings.Contains(body, "[Nacron prod] Overdue: task0") {
		t.Errorf("got %s", body)
	}
	got := []string{<-log, <-log}
	for _, want := range []string{"NACRON_ALERT_UNSET is not set", `channel=a type=dingtalk alerts=1 retryIn=5s error="error 300005: no such token: ***"`} {
		if !slices.ContainsFunc(got, func(line string) bool { return strings.Contains(line, want) }) {
			t.Errorf("no %s in %q", want, got)
		}
	}
}
