package ops_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/simtime"
	"github.com/nacron/nacron/pkg/nacos"
)

// hook is a webhook that keeps each alert as "kind state taskId".
type hook struct {
	t *testing.T
	// alerts is the key for a list.
	alerts string
	mu     sync.Mutex
	got    []string
}

func newHook(t *testing.T) *hook {
	variable := "NACRON_ALERT_" + strings.ToUpper(t.Name())
	h := &hook{t: t, alerts: "alerts: {channels: {ops: {type: webhook, env: " + variable + "}}}\n"}
	server := simtime.NewServer(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var message struct {
			Alerts []struct{ Kind, State, TaskID string }
		}
		if err := json.NewDecoder(r.Body).Decode(&message); err != nil {
			t.Error(err)
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		for _, a := range message.Alerts {
			h.got = append(h.got, fmt.Sprint(a.Kind, " ", a.State, " ", a.TaskID))
		}
	}))
	if err := os.Setenv(variable, server.URL); err != nil { // t.Setenv forbids parallel tests, and the name is this one's own
		t.Fatal(err)
	}
	return h
}

func (h *hook) count(alert string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(h.got), func(got string) bool { return got != alert }))
}

func (h *hook) await(alert string) {
	h.t.Helper()
	simtime.Eventually(h.t, "there is the alert "+alert, func() bool { return h.count(alert) > 0 })
}

// dispatchers returns n that know of each other, oldest first.
func (s *site) dispatchers(n int) (all []*operator) {
	for range n {
		all = append(all, s.dispatcher())
	}
	for _, o := range all {
		simtime.Eventually(s.t, "it knows the others", func() bool { return len(must(o.Cluster(s.t.Context()))(s.t).Dispatchers) == n })
	}
	return all
}

func TestThreeDispatchersSendOneAlert(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s, h := newSite(t), newHook(t)
		s.publish(h.alerts + list("taskId: a"))
		s.failing.Store(1)
		s.executor("shop", s.db)
		all := s.dispatchers(3)
		all[2].awaitReady()
		all[2].trigger("a")
		s.publish(h.alerts + list("taskId: a", "taskId: lost, every: 1s, executorService: gone", "taskId: bad, cron: never"))
		told := []string{"failed firing a", "overdue firing lost", "rejected firing bad"}
		for _, alert := range told {
			h.await(alert)
		}
		for _, o := range all {
			o.awaitConcern(api.Overdue, "lost", true)
		}
		// A dispatcher that stops sends what it has waiting.
		all[2].stop()
		for _, alert := range told {
			if n := h.count(alert); n != 1 {
				t.Errorf("%q was told %d times", alert, n)
			}
		}

		all[0].stop()
		s.failing.Store(0)
		all[1].trigger("a")
		h.await("failed recovered a")
	})
}

func TestAFailureOnAnExecutorWithNoLedgerIsAlerted(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s, h := newSite(t), newHook(t)
		var done sync.Map
		repeated := func(r *http.Request) bool {
			var trigger struct{ BatchID string }
			_ = json.NewDecoder(r.Body).Decode(&trigger)
			_, repeated := done.LoadOrStore(trigger.BatchID, true)
			return repeated
		}
		server := simtime.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case !strings.HasSuffix(r.URL.Path, "/trigger"):
				http.NotFound(w, r)
			case s.failing.Load() == 2:
				http.Error(w, "who are you?", http.StatusUnauthorized)
			case s.failing.Load() != 0:
				fmt.Fprint(w, `{"status": "failure", "error": "the bank did not answer"}`)
			case repeated(r):
				fmt.Fprint(w, `{"status": "duplicated"}`)
			default:
				fmt.Fprint(w, `{"status": "success", "outcome": "succeeded"}`)
			}
		}))
		must(s.nacos.Client(t).Register(t.Context(), "shop", nacos.Instance{IP: "127.0.0.1", Port: server.Listener.Addr().(*net.TCPAddr).Port}))(t)
		// Of five dispatchers, the oldest sends only some of the tasks.
		var entries []string
		for i := range 8 {
			entries = append(entries, fmt.Sprintf("taskId: t%d, every: 1s", i))
		}
		s.publish(h.alerts + list(entries...))
		all := s.dispatchers(5)
		s.failing.Store(1)
		for i := range entries {
			h.await(fmt.Sprint("failed firing t", i))
		}
		if detail := must(all[0].Task(t.Context(), "t0"))(t); len(detail.Missing) != 1 || detail.Missing[0].Cause != api.NoLedger {
			t.Errorf("the task misses %v", detail.Missing)
		}
		s.failing.Store(0)
		for _, o := range all {
			simtime.Eventually(t, "it has heard of every recovery", func() bool { return len(must(o.Overview(t.Context()))(t).Concerns) == 0 })
		}
		s.failing.Store(2)
		simtime.Eventually(t, "a refusal is a concern", func() bool {
			return slices.ContainsFunc(all, func(o *operator) bool {
				return slices.ContainsFunc(must(o.Overview(t.Context()))(t).Concerns, func(c api.Concern) bool { return strings.Contains(c.Detail, "401") })
			})
		})
	})
}

func TestAHandlerThatIgnoresItsTimeoutIsStuckAndHoldsItsTask(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s, h := newSite(t), newHook(t)
		s.publish(h.alerts + list("taskId: a, executorMethod: deaf, timeoutMs: 1000"))
		o := s.start()
		first := o.trigger("a")
		if c := o.awaitConcern(api.Stuck, "a", true); c.BatchID != first || !strings.Contains(c.Detail, "has not returned") {
			t.Errorf("the concern is %+v", c)
		}
		h.await("stuck firing a")
		next := o.trigger("a")
		o.awaitRun(next, "waits behind it", func(r api.RunDetail) bool {
			return r.Wait != nil && r.Wait.Cause == "stuck" && r.Wait.BatchID == first
		})
		close(s.release)
		o.awaitRun(next, "has succeeded", func(r api.RunDetail) bool { return r.Outcome == "succeeded" })
		o.awaitConcern(api.Stuck, "a", false)
		h.await("stuck ended a")
	})
}
