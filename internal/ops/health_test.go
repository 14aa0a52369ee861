package ops_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/base/nacosdriver"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/simtime"
	"github.com/nacron/nacron/pkg/nacos"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestAnExecutorThatStopsIsAConcernUntilItIsBack(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s := newSite(t, "taskId: a, every: 1s")
		s.executor("shop", s.db)
		stop := s.executor("shop", s.db)
		o := s.dispatcher()
		o.awaitTask("a", func(d api.TaskDetail) bool { return len(d.Recent) > 3 && d.State == api.StateOK })
		stop()
		simtime.Eventually(t, "it is missed", func() bool {
			c := o.awaitConcern(api.Degraded, "", true)
			return c.Cause == api.InstanceGone && c.Service == "shop" && strings.Contains(c.Detail, "127.0.0.1:")
		})
		s.executor("shop", s.db)
		o.awaitConcern(api.Degraded, "", false)
	})
}

func TestWorkThatNeverGetsDoneIsAConcernAndAnAlert(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s, h := newSite(t), newHook(t)
		const hangs = ", executorMethod: hold, timeoutMs: 0"
		s.publish(h.alerts + list("taskId: cast, every: 1s, mode: broadcast", "taskId: replaced, every: 1s, overlap: replace"+hangs,
			"taskId: replacedCast, every: 1s, overlap: replace, mode: broadcast"+hangs,
			"taskId: skipping, every: 1s, overlap: skip"+hangs, "taskId: paced, fixedDelay: 1s"+hangs, "taskId: well, every: 1s, overlap: replace"))
		s.failing.Store(1)
		o := s.start()
		want := map[string]api.Concern{"cast": {Kind: api.Failed, Detail: "the bank"}, "replacedCast": {Kind: api.Failed, Detail: "has replaced"},
			"replaced": {Kind: api.Stuck, Cause: api.Replaced}, "skipping": {Kind: api.Stuck, Cause: api.Unending}, "paced": {Kind: api.Stuck, Cause: api.Unending}}
		for id, want := range want {
			if c := o.awaitConcern(want.Kind, id, true); c.Cause != want.Cause || !strings.Contains(c.Detail, want.Detail) || !strings.HasPrefix(c.BatchID, id+"@") {
				t.Errorf("the concern is %+v", c)
			}
			h.await(fmt.Sprint(want.Kind, " firing ", id))
		}
		if h.count("stuck firing well") > 0 {
			t.Error("a task whose runs end is stuck")
		}
		s.failing.Store(0)
		close(s.release)
		for id := range want {
			o.awaitTask(id, func(d api.TaskDetail) bool { return d.State == api.StateOK })
		}
	})
}

// triggerOnly registers an executor that has no other route, and fails every run.
func (s *site) triggerOnly(service string) {
	server := simtime.NewServer(s.t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != protocol.TriggerPath {
			http.NotFound(w, r)
			return
		}
		fmt.Fprint(w, `{"status": "failure", "error": "the bank did not answer"}`)
	}))
	must(s.nacos.Client(s.t).Register(s.t.Context(), service, nacos.Instance{IP: "127.0.0.1", Port: server.Listener.Addr().(*net.TCPAddr).Port}))(s.t)
}

func TestARollbackToTheTriggerRouteSaysWhatNoLongerHolds(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		schedule, _ := hourly()
		s := newSite(t, "taskId: a, "+schedule, "taskId: cast, every: 1s, mode: broadcast, executorService: plain")
		s.triggerOnly("plain")
		stop := s.executor("shop", s.db)
		o := s.dispatcher()
		o.awaitReady()
		s.triggerOnly("shop")
		if c := o.awaitConcern(api.Degraded, "", true); c.Cause != api.LedgerGone {
			t.Errorf("beside one that has a ledger, the concern is %+v", c)
		}
		stop()
		o.awaitTask("a", func(d api.TaskDetail) bool {
			return len(d.Concerns) == 1 && d.Concerns[0].Cause == api.LedgerGone && strings.Contains(d.Concerns[0].Detail, "no catch-up")
		})
		o.awaitConcern(api.Failed, "cast", true)
	})
}

func TestEachInstantOfAnOutageIsCharted(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		last := time.Now().Add(-30 * time.Minute).UTC().Truncate(time.Minute)
		s := newSite(t, fmt.Sprintf("taskId: a, every: 1m, misfire: skip, startAt: '%s', endAt: '%s'", last.Add(-99*time.Minute).Format(time.RFC3339),
			last.Format(time.RFC3339)))
		o := s.start()
		o.awaitOutcome(idOf("a", last.UnixMilli()), protocol.Skipped)
		for _, q := range []api.ChartQuery{{WindowMs: 6 * hour}, {WindowMs: 6 * hour, TaskID: "a"}, {WindowMs: hour}, {WindowMs: hour, TaskID: "a"}} {
			chart, skipped := must(o.Chart(t.Context(), q))(t), 0
			for _, b := range chart.Buckets {
				if skipped += b.Skipped; int64(b.Skipped) > chart.StepMs/60_000 {
					t.Errorf("%+v: a bucket has %d", q, b.Skipped)
				}
			}
			// The shorter window begins within the stretch.
			if want := min(100, (last.UnixMilli()-chart.Buckets[0].From)/60_000+1); int64(skipped) != want {
				t.Errorf("%+v counts %d, want %d", q, skipped, want)
			}
		}
	})
}

func TestAlertsAreNotLeftToADispatcherThatNacosOnlyLists(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s, h := newSite(t), newHook(t)
		s.publish(h.alerts + list("taskId: a"))
		s.failing.Store(1)
		s.executor("shop", s.db)
		all := s.dispatchers(2)

		const service = "nacron-dispatcher.test"
		ghost := nacosdriver.Instance{IP: "127.0.0.1", Port: 1, Weight: 1, Healthy: true, Enabled: true}
		ctx, found := context.WithCancel(t.Context())
		defer found()
		if err := s.nacos.Client(t).WatchService(ctx, service, func(listed []nacos.Instance, _ error) { ghost.Metadata = listed[0].Metadata; found() }); err != nil {
			t.Fatal(err)
		}
		ghost.Metadata["nacron.id"], ghost.Metadata["nacron.started"] = "frozen", "1"
		s.nacos.SetInstances(service, ghost)
		states := func(want ...api.DispatcherState) {
			simtime.Eventually(t, fmt.Sprint("the dispatchers are ", want), func() bool {
				return slices.EqualFunc(must(all[1].Cluster(t.Context()))(t).Dispatchers, want, func(d api.Dispatcher, want api.DispatcherState) bool {
					return want == "" || d.State == want
				})
			})
		}
		states("", "", "")
		all[1].awaitReady()
		all[1].trigger("a")
		h.await("failed firing a")
		states(api.Silent, api.Live, api.Live)
		if all[1].stop(); h.count("failed firing a") != 1 {
			t.Error("the youngest has told it too")
		}
	})
}
