package monitoring_test

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/simtime"
)

// sums adds up the counters and the histograms' counts, by name and by the label that tells them apart in a service.
func sums(registries ...*prometheus.Registry) map[string]float64 {
	all := map[string]float64{}
	for _, registry := range registries {
		for _, family := range must(registry.Gather()) {
			for _, metric := range family.Metric {
				name := strings.TrimPrefix(family.GetName(), "nacron_")
				for _, label := range metric.Label {
					if label.GetName() != "env" && label.GetValue() != "shop" {
						name += " " + label.GetValue()
					}
				}
				if n := metric.GetCounter().GetValue() + float64(metric.GetHistogram().GetSampleCount()); n > 0 {
					all[name] += n
				}
			}
		}
	}
	// Each dispatcher has its own of these.
	maps.DeleteFunc(all, func(name string, _ float64) bool {
		return strings.HasPrefix(name, "list_reloads") || strings.HasPrefix(name, "trigger_errors")
	})
	return all
}

func awaitSums(t *testing.T, want map[string]float64, registries ...*prometheus.Registry) {
	t.Helper()
	var got map[string]float64
	defer func() {
		if t.Failed() {
			t.Logf("the sums are %v", got)
		}
	}()
	simtime.Eventually(t, fmt.Sprint("the sums are ", want), func() bool { got = sums(registries...); return maps.Equal(got, want) })
}

// seconds is a schedule of count instants, a second apart.
func seconds(from time.Time, count int) string {
	return fmt.Sprintf("every: 1s, startAt: %s, endAt: %s", from.UTC().Format(time.RFC3339),
		from.UTC().Add(time.Duration(count-1)*time.Second).Format(time.RFC3339))
}

func (s *site) dispatchThrice() []*prometheus.Registry {
	registries := []*prometheus.Registry{prometheus.NewRegistry(), prometheus.NewRegistry(), prometheus.NewRegistry()}
	for _, registry := range registries {
		s.dispatch(s.config(registry))
	}
	return registries
}

func TestThreeDispatchersCountEachRunOnce(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s := newSite(t, nil)
		soon := time.Now().Add(time.Second)
		s.publish("taskId: plain, "+seconds(soon, 2),
			"taskId: sharded, shards: 3, children: [child], "+seconds(soon, 2),
			"taskId: child",
			"taskId: retried, executorMethod: stumble, retryCount: 1, "+seconds(soon, 2),
			"taskId: broken, executorMethod: fail, retryCount: 2, "+seconds(soon, 2))
		registries := s.dispatchThrice()
		want := map[string]float64{"runs_total succeeded": 12, "runs_total failed": 2, "attempts_total success": 12, "attempts_total error": 8,
			"attempt_duration_seconds": 20, "run_lateness_seconds": 12}
		awaitSums(t, want, registries...)

		var outcomes, attempts int64
		if s.db.Table("nacron_batch").Where("env = 'prod'").Count(&outcomes); outcomes != 14 {
			t.Errorf("the ledger has %d outcomes", outcomes)
		}
		if s.db.Table("nacron_attempt").Where("env = 'prod'").Count(&attempts); attempts != 20 {
			t.Errorf("the ledger has %d attempts", attempts)
		}
		time.Sleep(time.Until(soon.Add(6 * time.Second))) // by then the standbys have looked, and may have counted
		awaitSums(t, want, registries...)
	})
}

// The rules take the maximum for each executor, which is right only if every dispatcher has all of its timers, and once.
func TestThreeDispatchersEachRepeatTheExecutorsCountOfTimers(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s := newSite(t, nil)
		s.publish("taskId: close, executorMethod: stumble, retryCount: 1", "taskId: broken, executorMethod: fail")
		registries := s.dispatchThrice()
		s.schedule("close", "A1", "A2", "A3")
		s.schedule("broken", "B1")
		for _, registry := range registries {
			awaitSums(t, map[string]float64{"timer_runs_total " + s.url + " succeeded": 3, "timer_runs_total " + s.url + " failed": 1,
				"timer_failed_attempts_total " + s.url + " error": 4}, registry)
		}
	})
}

func TestThreeDispatchersCountEachSkippedRunOnce(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s := newSite(t, nil)
		release := make(chan struct{})
		s.HandleWithoutTx("linger", func(ctx context.Context, _ executor.Run) error {
			select {
			case <-release:
			case <-ctx.Done():
			}
			return nil
		})
		past := time.Now().Add(-3 * time.Hour)
		s.publish("taskId: missed, misfire: skip, "+seconds(past, 40),
			"taskId: stale, misfire: all, catchUp: 1h, "+seconds(past, 3600),
			"taskId: long, executorMethod: linger, overlap: skip, timeoutMs: 0, "+seconds(time.Now().Add(time.Second), 2))
		registries := s.dispatchThrice()
		want := map[string]float64{"runs_total skipped": 3641,
			"skipped_runs_total misfire": 40, "skipped_runs_total catch_up": 3600, "skipped_runs_total overlap": 1}
		awaitSums(t, want, registries...)

		close(release)
		maps.Copy(want, map[string]float64{"runs_total succeeded": 1, "attempts_total success": 1, "attempt_duration_seconds": 1, "run_lateness_seconds": 1})
		awaitSums(t, want, registries...)
	})
}

func TestARegistryIsFreeAgainWhenItsDispatcherHasStopped(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s, registry := newSite(t, nil), prometheus.NewRegistry()
		_, stop := s.dispatch(s.config(registry))
		if _, err := dispatcher.New(s.config(registry)); err == nil || !strings.Contains(err.Error(), "Config.Metrics: the registry already has") {
			t.Errorf("a second dispatcher got %v", err)
		}
		if stop(); len(must(registry.Gather())) > 0 {
			t.Error("series are left in the registry")
		}
		s.dispatch(s.config(registry))
		s.dispatch(s.config(nil))
		for _, family := range must(prometheus.DefaultGatherer.Gather()) {
			if strings.HasPrefix(family.GetName(), "nacron_") {
				t.Errorf("the default registry has %s", family.GetName())
			}
		}
	})
}
