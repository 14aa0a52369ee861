package metrics

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// instant is a whole hour.
const instant = 1798761600000

type fixture struct {
	*Meter
	t        testing.TB
	gatherer *prometheus.Registry
}

func newFixture(t testing.TB, tasks ...task.Task) fixture {
	registry := prometheus.NewPedanticRegistry()
	m, err := New(registry, "prod", time.UTC)
	if err != nil {
		t.Fatal(err)
	}
	m.Listed([]tasklist.List{{Tasks: task.Defs(tasks...)}})
	return fixture{m, t, registry}
}

func taskAt(id, service string) task.Task {
	t := task.Default()
	t.ID, t.ExecutorService = id, service
	return t
}

// series returns every series as "name{values of its labels}", less the prefix and the environment.
func (f fixture) series() map[string]float64 {
	families, err := f.gatherer.Gather()
	if err != nil {
		f.t.Fatal(err)
	}
	all := map[string]float64{}
	for _, family := range families {
		name := strings.TrimPrefix(family.GetName(), "nacron_")
		for _, metric := range family.Metric {
			var values []string
			for _, label := range metric.Label {
				if label.GetName() != "env" {
					values = append(values, label.GetValue())
				}
			}
			labels := "{" + strings.Join(values, ",") + "}"
			h := metric.Histogram
			if h == nil {
				all[name+labels] = metric.GetCounter().GetValue() + metric.GetGauge().GetValue()
				continue
			}
			all[name+"_count"+labels], all[name+"_sum"+labels] = float64(h.GetSampleCount()), h.GetSampleSum()
			all[name+"_bucket"+labels+"+Inf"] = float64(h.GetSampleCount())
			for _, bucket := range h.Bucket {
				all[fmt.Sprint(name, "_bucket", labels, bucket.GetUpperBound())] = float64(bucket.GetCumulativeCount())
			}
		}
	}
	return all
}

// want compares the series that are not zero and whose names hold part, but for buckets and the start.
func (f fixture) want(part string, want map[string]float64) {
	f.t.Helper()
	got := f.series()
	for name, value := range got {
		if value == 0 || !strings.Contains(name, part) || strings.Contains(name, "_bucket") || strings.HasPrefix(name, "start") {
			delete(got, name)
		}
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		f.t.Errorf("the series (-want +got):\n%s", diff)
	}
}

func triggerOf(taskID string) *protocol.Trigger {
	t := protocol.NewTrigger(taskAt(taskID, ""), instant)
	t.Position = &protocol.Position{}
	return &t
}

var succeeded = protocol.Answer{Status: protocol.StatusSuccess, Outcome: protocol.Succeeded, Attempt: 1, DurationMs: 2000, StartedAt: instant + 500}

func (f fixture) answer(t *protocol.Trigger, a protocol.Answer) {
	f.Count(&planner.Request{Trigger: t}, planner.Reply{Answer: &a}, time.Now())
}

// sync answers a sync of the task "a".
func (f fixture) sync(state wire.TaskState) {
	f.Count(&planner.Request{Sync: &wire.Sync{Tasks: []wire.TaskSync{{TaskID: "a"}}}},
		planner.Reply{Sync: &wire.SyncAnswer{Tasks: []wire.TaskState{state}}}, time.Now())
}
