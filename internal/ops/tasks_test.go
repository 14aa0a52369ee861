package ops_test

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/simtime"
	"github.com/nacron/nacron/pkg/protocol"
)

func (o *operator) awaitTask(id string, holds func(api.TaskDetail) bool) (detail api.TaskDetail) {
	o.t.Helper()
	simtime.Eventually(o.t, "task "+id+" is as expected", func() bool {
		detail = must(o.Task(o.t.Context(), id))(o.t)
		return holds(detail)
	})
	return detail
}

func TestTasksAreFilteredAndPaged(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		o := newSite(t, "taskId: c, name: Close Orders, owner: ann", "taskId: a, owner: ann, enabled: false", "taskId: b, executorService: gone",
			"taskId: d, executorMethod: hold").start()
		o.awaitConcern(api.Waiting, "c", false)
		for q, want := range map[api.TaskQuery][]string{
			{}:                              {"a", "b", "c", "d"},
			{Offset: 1, Limit: 2}:           {"b", "c"},
			{Offset: 9}:                     nil,
			{Search: " ORDERS "}:            {"c"},
			{Search: "hold"}:                {"d"},
			{Owner: "ann"}:                  {"a", "c"},
			{Service: "gone"}:               {"b"},
			{State: api.StatePaused}:        {"a"},
			{State: api.State(api.Waiting)}: {"b"},
			{State: api.StateOK}:            {"c", "d"},
		} {
			page := must(o.Tasks(t.Context(), q))(t)
			var got []string
			for _, task := range page.Tasks {
				got = append(got, task.ID)
			}
			if !slices.Equal(got, want) || (len(page.Missing) > 0) != (slices.Contains(got, "b") || q.State == api.StateOK) {
				t.Errorf("%+v gave %v, want %v; it misses %v", q, got, want, page.Missing)
			}
		}
		for _, q := range []api.TaskQuery{{Limit: 201}, {State: "broken"}} {
			if code := codeOf(o.Tasks(t.Context(), q)); code != api.Invalid {
				t.Errorf("%+v gave %s", q, code)
			}
		}
	})
}

func TestALedgerThatServicesShareIsCountedOnce(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s := newSite(t, "taskId: a", "taskId: b, executorService: twin", "taskId: c, executorService: other", "taskId: d, executorService: gone")
		s.executor("twin", s.db)
		s.executor("other", openDatabase(t))
		o := s.start()
		for _, id := range []string{"a", "b", "c"} {
			o.awaitTask(id, func(d api.TaskDetail) bool { return d.Missing == nil })
			o.awaitOutcome(o.trigger(id), protocol.Succeeded)
		}
		chart, succeeded := must(o.Chart(t.Context(), api.ChartQuery{}))(t), 0
		for _, b := range chart.Buckets {
			succeeded += b.Succeeded
		}
		if notes := must(o.Overview(t.Context()))(t).Notes; succeeded != 3 || len(notes) != 3 || len(chart.Missing) != 1 || chart.Missing[0].Cause != api.NoInstance {
			t.Errorf("the chart counts %d runs and misses %v; the notes are %v", succeeded, chart.Missing, notes)
		}
	})
}

func TestTheClusterShowsWhoHoldsWhichList(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s := newSite(t, "taskId: a", "taskId: b, executorMethod: wirk")
		o := s.start()
		s.dispatcher()
		var cluster api.Cluster
		agree := func(tasks int) {
			simtime.Eventually(t, "both dispatchers show the list", func() bool {
				cluster = must(o.Cluster(t.Context()))(t)
				return len(cluster.Dispatchers) == 2 && cluster.Lists[0].Tasks == tasks &&
					!slices.ContainsFunc(cluster.Dispatchers, func(d api.Dispatcher) bool { return d.Differs || d.Checksum != cluster.Lists[0].Checksum })
			})
		}
		agree(2)
		shop := cluster.Services[0]
		if x := shop.Executors[0]; !slices.Equal(x.Handlers, []string{"commit", "deaf", "half", "hold", "work"}) || x.Weight != 1 || len(x.Tags) != 1 || !slices.Equal(shop.MissingHandlers, []string{"wirk"}) {
			t.Errorf("the service is %+v", shop)
		}
		s.publish(list("taskId: a"))
		agree(1)
		s.nacos.Stop()
		simtime.Eventually(t, "Nacos is missed", func() bool { return len(must(o.Cluster(t.Context()))(t).Missing) == 1 })
	})
}

func TestAnEmbeddedServiceIsReadThroughItsReplicas(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s := newSite(t, "taskId: a, executorMethod: none")
		e := must(executor.New(executor.Config{Env: "test", Service: "shop", LocalOnly: true, DB: s.db, Logger: slog.New(slog.DiscardHandler)}))(t)
		e.HandleWithoutTx("none", func(ctx context.Context, _ executor.Run) error { return ctx.Err() })
		background(t, e.Run)
		replica := s.dispatcher(func(c *dispatcher.Config) { c.Local, c.Secret = e.Local(), "" })
		replica.awaitReady()
		replica.awaitOutcome(replica.trigger("a"), protocol.Succeeded)

		outsider := s.dispatcher()
		outsider.awaitTask("a", func(d api.TaskDetail) bool {
			return d.State == api.StateUnknown && len(d.Missing) == 1 && d.Missing[0].Cause == api.Embedded
		})
		if code := codeOf(outsider.Trigger(t.Context(), api.Trigger{TaskID: "a"})); code != api.Unsupported {
			t.Errorf("a run through an outsider gave %s", code)
		}

		if err := s.nacos.Client(t).Publish(t.Context(), "", "team.yaml", []byte(list("taskId: orphan, every: 1s"))); err != nil {
			t.Fatal(err)
		}
		team := s.dispatcher(func(c *dispatcher.Config) { c.DataIDs = []string{"team.yaml"} })
		if c := team.awaitConcern(api.Overdue, "orphan", true); !strings.Contains(c.Detail, "none of the replicas reads") {
			t.Errorf("the concern is %+v", c)
		}
	})
}
