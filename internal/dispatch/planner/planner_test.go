package planner_test

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/dispatch/routing"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// These tests answer each request by hand. Package simulation has those that need a ledger.

var dawn = time.Date(2030, 1, 1, 0, 0, 0, 5e8, time.UTC)

var held = []string{planner.ListKey("list")}

type desk struct {
	*testing.T
	*planner.Planner
	now time.Duration
}

func newDesk(t *testing.T, self planner.Peer, zone *time.Location) *desk {
	d := &desk{T: t, Planner: planner.New(planner.Config{Self: self, Env: "test", Lists: []string{"list"}, Zone: zone})}
	d.SetTime(0, dawn)
	return d
}

// serving returns a dispatcher, alone, with one task on instances of one level.
func serving(t *testing.T, fields string, level planner.Level, urls ...string) *desk {
	d := newDesk(t, planner.Peer{ID: "d"}, time.UTC)
	d.list("{taskId: t, " + fields + "}")
	d.instances(level, urls...)
	return d
}

func (d *desk) list(entries ...string) {
	list, err := tasklist.Parse("list", []byte("defaults: {executorService: s, executorMethod: m, route: first}\ntasks: ["+strings.Join(entries, ",")+"]"))
	if err != nil || len(list.Rejected) > 0 {
		d.Fatal(err, list.Problems)
	}
	d.SetList("list", list, d.now)
}

func (d *desk) instances(level planner.Level, urls ...string) {
	var instances []planner.Instance
	for _, url := range urls {
		instances = append(instances, planner.Instance{Target: routing.Target{URL: url, Weight: 1}, Level: level})
	}
	d.SetInstances("s", instances)
}

// until returns the first requests that are made before a time after midnight.
func (d *desk) until(limit time.Duration) []*planner.Request {
	for limit -= time.Second / 2; ; {
		requests, _, next := d.Plan()
		if len(requests) > 0 || d.now >= limit {
			return requests
		}
		d.now = min(next, limit)
		d.SetTime(d.now, dawn.Add(d.now))
	}
}

// expect waits for one trigger, described as "<second> to <url> at <time after midnight>".
func (d *desk) expect(want string) *planner.Request {
	d.Helper()
	requests := d.until(time.Hour)
	if len(requests) != 1 || requests[0].Trigger == nil {
		d.Fatalf("got %d requests, want the trigger %q", len(requests), want)
	}
	r := requests[0]
	if got := fmt.Sprintf("%d to %s at %s", r.Trigger.TriggerTime/1000-dawn.Unix(), r.URL, d.now+time.Second/2); got != want {
		d.Fatalf("got %q, want %q", got, want)
	}
	return r
}

func says(status protocol.Status) planner.Reply {
	return planner.Reply{Answer: &protocol.Answer{Status: status}}
}

var (
	silence = planner.Reply{Err: errors.New("timeout")}
	refused = planner.Reply{Err: errors.New("connection refused"), Unsent: true}
)

func TestMinimalExecutorsFailuresAreCounted(t *testing.T) {
	d := serving(t, `cron: "0 * * * * ?", retryCount: 2, timeoutMs: 700`, planner.Minimal, "a", "b")
	first := d.expect("60 to a at 1m0s")
	if first.Timeout != 700*time.Millisecond || first.Trigger.Position != nil {
		t.Errorf("timeout %s, position %v", first.Timeout, first.Trigger.Position)
	}
	d.Receive(first, says(protocol.StatusFailure))
	d.Receive(d.expect("60 to b at 1m1s"), silence)
	d.Receive(d.expect("60 to a at 1m3s"), planner.Reply{Status: http.StatusInternalServerError, Err: errors.New("HTML")})
	d.Receive(d.expect("120 to a at 2m0s"), says(protocol.StatusSuccess))
	d.Receive(d.expect("180 to a at 3m0s"), says(protocol.StatusDuplicated))
	d.expect("240 to a at 4m0s")
}

func TestWhatStartsNothingSpendsNoRetry(t *testing.T) {
	d := serving(t, `cron: "0 * * * * ?"`, planner.Minimal, "a", "b", "c")
	d.Receive(d.expect("60 to a at 1m0s"), refused)
	d.Receive(d.expect("60 to b at 1m0s"), planner.Reply{Status: http.StatusNotFound, Err: errors.New("no route")})
	d.Receive(d.expect("60 to c at 1m0s"), says(protocol.StatusBusy))
	d.Receive(d.expect("60 to b at 1m0.1s"), says(protocol.StatusSuccess))
	d.expect("120 to a at 2m0s")
}

func TestMinimalExecutorGetsTheLatestMisfire(t *testing.T) {
	d := serving(t, `cron: "0 * * * * ?"`, planner.Minimal, "a")
	d.instances(planner.Minimal)
	d.until(5*time.Minute + 30*time.Second)
	d.instances(planner.Minimal, "a")
	var got []int64
	for _, r := range d.until(time.Hour) {
		got = append(got, r.Trigger.TriggerTime/1000-dawn.Unix())
	}
	if !slices.Equal(got, []int64{240, 300}) {
		t.Errorf("got the runs %v, want 240 and 300", got)
	}
}

func TestStandbysSendToAMinimalExecutorToo(t *testing.T) {
	var peers []planner.Peer
	for i := range 3 {
		peers = append(peers, planner.Peer{ID: fmt.Sprint("d", i), Lists: held})
	}
	var times []time.Duration
	for _, self := range peers {
		d := newDesk(t, self, time.UTC)
		d.SetPeers(peers, false)
		d.list(`{taskId: t, cron: "0 * * * * ?"}`)
		d.instances(planner.Minimal, "a")
		if len(d.until(90*time.Second)) > 0 {
			times = append(times, (d.now-59*time.Second)/time.Second)
		}
	}
	if slices.Sort(times); !slices.Equal(times, []time.Duration{0, 2, 4}) {
		t.Errorf("the ranks send %d s late", times)
	}
}

func TestATaskWithoutAZoneOrALedgerIsInTheOldestDispatchers(t *testing.T) {
	east := time.FixedZone("", 8*3600)
	old := planner.Peer{ID: "old", Lists: held, Zone: planner.ZoneKey(time.UTC), StartedAt: 1}
	young := planner.Peer{ID: "young", Lists: held, Zone: planner.ZoneKey(east), StartedAt: 2}
	d := newDesk(t, young, east)
	d.SetPeers([]planner.Peer{old}, false)
	d.list(`{taskId: east, cron: "0 1 8 * * ?"}`, `{taskId: west, cron: "0 2 0 * * ?"}`)
	d.instances(planner.Minimal, "a")
	if got := d.until(time.Hour); len(got) != 1 || got[0].Trigger.TaskID != "west" {
		t.Errorf("the younger dispatcher sent %d requests, or the wrong one", len(got))
	}
}

func TestAFixedURLIsProbedForItsLevel(t *testing.T) {
	d := serving(t, `cron: "0/10 * * * * ?"`, planner.Unknown, "a")
	for _, reply := range []planner.Reply{refused, {Status: http.StatusBadGateway}, {Status: http.StatusNotFound}} {
		probes := d.until(time.Second * 5)
		if len(probes) != 1 || probes[0].Trigger != nil || probes[0].Sync != nil {
			t.Fatalf("got %d requests, want a probe", len(probes))
		}
		d.Receive(probes[0], reply)
	}
	d.expect("10 to a at 10s")
}

func TestAProxysAnswerDoesNotTakeALedgerAway(t *testing.T) {
	d := serving(t, `cron: "0/10 * * * * ?"`, planner.Unknown, "a")
	d.Receive(d.until(time.Second)[0], planner.Reply{Info: &wire.Info{Protocol: 1, Ready: true}})
	for requests := d.until(time.Minute); len(requests) > 0; requests = d.until(time.Minute) {
		for _, r := range requests {
			if r.Trigger != nil {
				t.Fatalf("%s was sent with no word from the ledger", r.Trigger.BatchID)
			}
			d.Receive(r, planner.Reply{Status: http.StatusNotFound, Err: errors.New("no backend")})
		}
	}
}

func TestABurstIsBoundedAndDrains(t *testing.T) {
	const tasks = 1000
	d := newDesk(t, planner.Peer{ID: "d"}, time.UTC)
	var entries []string
	for i := range tasks {
		entries = append(entries, fmt.Sprintf(`{taskId: t%d, cron: "0 * * * * ?"}`, i))
	}
	d.list(entries...)
	d.instances(planner.Minimal, "a")
	sent := map[string]int{}
	for requests := d.until(61 * time.Second); len(requests) > 0; requests = d.until(61 * time.Second) {
		if len(requests) > 128 {
			t.Fatalf("%d requests at once", len(requests))
		}
		for _, r := range requests {
			sent[r.Trigger.BatchID]++
			d.Receive(r, says(protocol.StatusSuccess))
		}
	}
	for id, n := range sent {
		if n != 1 {
			t.Errorf("%s was sent %d times", id, n)
		}
	}
	if len(sent) != tasks {
		t.Errorf("%d of %d runs were sent", len(sent), tasks)
	}
}

func TestARemovedTaskLeavesNothingBehind(t *testing.T) {
	d := serving(t, `cron: "0 * * * * ?"`, planner.Minimal, "a")
	d.Receive(d.expect("60 to a at 1m0s"), says(protocol.StatusSuccess))
	d.list()
	if requests := d.until(time.Hour); len(requests) > 0 || len(d.Services()) > 0 {
		t.Errorf("%d requests, and the services %v", len(requests), d.Services())
	}
}

func TestUnderOverloadTasksTakeTurns(t *testing.T) {
	const tasks, rounds = 300, 200
	d := newDesk(t, planner.Peer{ID: "d"}, time.UTC)
	var entries []string
	for i := range tasks {
		entries = append(entries, fmt.Sprintf(`{taskId: t%d, cron: "* * * * * ?", overlap: allow}`, i))
	}
	d.list(entries...)
	d.instances(planner.Minimal, "a")
	served, flying := map[string]int{}, d.until(time.Second)
	for range rounds { // each second, fewer are answered than come due
		d.now += time.Second
		d.SetTime(d.now, dawn.Add(d.now))
		for _, r := range flying {
			served[r.Trigger.TaskID]++
			d.Receive(r, says(protocol.StatusSuccess))
		}
		var notices []planner.Notice
		if flying, notices, _ = d.Plan(); slices.ContainsFunc(notices, func(n planner.Notice) bool { return n.Level > slog.LevelInfo }) {
			t.Fatalf("to wait for a turn is no misfire, but after %s: %+v", d.now, notices)
		}
	}
	// With 128 places, the queue goes round in three seconds.
	if counts := slices.Collect(maps.Values(served)); len(counts) < tasks || slices.Min(counts) < rounds/3 {
		t.Errorf("%d of %d tasks were served, from %d to %d times", len(counts), tasks, slices.Min(counts), slices.Max(counts))
	}
}

func TestAFewLargeTasksLeaveATurnToASmallOne(t *testing.T) {
	d := newDesk(t, planner.Peer{ID: "d"}, time.UTC)
	entries := []string{`{taskId: z, cron: "0 * * * * ?"}`}
	for i := range 8 {
		entries = append(entries, fmt.Sprintf(`{taskId: a%d, cron: "0 * * * * ?", shards: 1000}`, i))
	}
	d.list(entries...)
	d.instances(planner.Minimal, "a")
	for _, r := range d.until(time.Minute) {
		d.Receive(r, says(protocol.StatusSuccess))
	}
	if next, _, _ := d.Plan(); !slices.ContainsFunc(next, func(r *planner.Request) bool { return r.Trigger.TaskID == "z" }) {
		t.Errorf("none of the next %d triggers is the small task's", len(next))
	}
}
