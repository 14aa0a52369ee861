package metrics

import (
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// No dispatcher hears how a timer has ended, so each executor counts for itself, and every dispatcher that can reach it
// shows those counts as they are. Their label tells the executors apart: a query takes one dispatcher's word for each, and
// adds them up. Counters of the dispatchers' own could not be combined, since all see the same executors, except in an
// embedded service, where each sees another.
const (
	executorLabel = "executor"
	maxExecutors  = 200
)

var (
	timersDesc       = gaugeDesc("nacron_timers", "Timers in the service's ledger. Those that are overdue are also waiting.", serviceLabel, "state")
	timersCappedDesc = gaugeDesc("nacron_timers_capped", "Tasks that may have more timers in some state than were counted.", serviceLabel)
	timersLateDesc   = gaugeDesc("nacron_timers_overdue_seconds", "How long the earliest timer of a task that is not paused has been due.", serviceLabel)
	taskTimersDesc   = gaugeDesc("nacron_task_timers", "The task's timers.", serviceLabel, taskLabel, "state")

	timerRunsDesc     = executorDesc("nacron_timer_runs_total", "Timers' runs that the executor has ended.", "outcome")
	timerFailuresDesc = executorDesc("nacron_timer_failed_attempts_total", "The executor's attempts at timers that failed.", "reason")
	timerLatenessDesc = executorDesc("nacron_timer_lateness_seconds", "From when a timer was due to its first attempt.")
	timerDurationDesc = executorDesc("nacron_timer_attempt_duration_seconds", "From the start of an attempt at a timer to its end.")

	timerDescs = []*prometheus.Desc{timersDesc, timersCappedDesc, timersLateDesc, taskTimersDesc,
		timerRunsDesc, timerFailuresDesc, timerLatenessDesc, timerDurationDesc}

	timerOutcomes = []protocol.Outcome{protocol.Succeeded, protocol.Failed, protocol.Cancelled}
)

func executorDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{serviceLabel, executorLabel}, labels...), nil)
}

// timerSeries is what a [State] says of timers. A service has series only if it has timers, or its executors have fired some.
type timerSeries struct {
	// services and capped are by the label's value, and tasks by ID.
	services, tasks map[string]api.TimerTally
	capped          map[string]int
	executors       []firedOn
	// succeeded is by executor and then by task.
	succeeded map[string]map[string]int64
}

// firedOn is all that one executor has fired.
type firedOn struct {
	label, address string
	wire.Fired
}

// observeTimers also notes the successes since before, which may be nil.
func (r *roster) observeTimers(s *State, before *gauges) timerSeries {
	t := timerSeries{services: map[string]api.TimerTally{}, tasks: map[string]api.TimerTally{}, capped: map[string]int{}, succeeded: map[string]map[string]int64{}}
	add := func(to map[string]api.TimerTally, key string, tally api.TimerTally) {
		sum := to[key]
		sum.Add(tally)
		to[key] = sum
	}
	hasTimers := map[string]bool{}
	for _, x := range s.Timers {
		if x.Wait != nil && x.Wait.Cause == api.Paused {
			x.OverdueMs = 0
		}
		hasTimers[x.Service] = true
		add(t.services, r.label(x.Service), x.TimerTally)
		add(t.tasks, x.TaskID, x.TimerTally)
		if x.Waiting.Capped || x.Running.Capped || x.Failed.Capped {
			t.capped[r.label(x.Service)]++
		}
	}
	for _, service := range slices.Sorted(maps.Keys(s.Executors)) {
		executors := s.Executors[service]
		inUse := hasTimers[service] || slices.ContainsFunc(executors, func(x api.Executor) bool { return x.Fired != nil })
		for _, x := range executors {
			if !x.Timers || t.succeeded[x.Address] != nil { // an instance of two services counts once
				continue
			}
			var earlier map[string]int64
			if before != nil {
				earlier = before.timers.succeeded[x.Address]
			}
			if t.succeeded[x.Address] = r.noteSuccesses(x.Fired, earlier); inUse {
				add(t.services, r.label(service), api.TimerTally{})
			}
			if inUse && len(t.executors) < maxExecutors {
				t.executors = append(t.executors, firedOn{r.label(service), x.Address, total(x.Fired)})
			}
		}
	}
	return t
}

// noteSuccesses returns how many of each task's timers have succeeded. Without earlier counts nobody knows when.
func (r *roster) noteSuccesses(fired []wire.Fired, earlier map[string]int64) map[string]int64 {
	counts := map[string]int64{}
	for _, f := range fired {
		counts[f.TaskID] = f.Outcomes[protocol.Succeeded]
		if e, listed := r.tasks[f.TaskID]; listed && earlier != nil && counts[f.TaskID] > earlier[f.TaskID] {
			e.saw(&wire.RunState{Outcome: protocol.Succeeded, FinishedAt: time.Now().UnixMilli()})
		}
	}
	return counts
}

func total(fired []wire.Fired) wire.Fired {
	sum := wire.Fired{Outcomes: map[protocol.Outcome]int64{}, Failures: map[protocol.Reason]int64{}}
	for _, f := range fired {
		for _, outcome := range timerOutcomes {
			sum.Outcomes[outcome] += f.Outcomes[outcome]
		}
		for reason, n := range f.Failures {
			sum.Failures[either(slices.Contains(results[1:], reason), reason, protocol.ReasonError)] += n
		}
		sum.Lateness.Add(f.Lateness)
		sum.Duration.Add(f.Duration)
	}
	return sum
}

func (t *timerSeries) collect(r *roster, series chan<- prometheus.Metric) {
	// An address comes from outside, and may be no valid label.
	send := func(metric prometheus.Metric, err error) {
		if err == nil {
			series <- metric
		}
	}
	sendTally := func(desc *prometheus.Desc, tally api.TimerTally, labels ...string) {
		for state, count := range map[string]api.Count{"waiting": tally.Waiting, "overdue": tally.Overdue, "running": tally.Running, "failed": tally.Failed} {
			send(prometheus.NewConstMetric(desc, prometheus.GaugeValue, float64(count.N), append(labels, state)...))
		}
	}
	for label, tally := range t.services {
		sendTally(timersDesc, tally, label)
		send(prometheus.NewConstMetric(timersCappedDesc, prometheus.GaugeValue, float64(t.capped[label]), label))
		send(prometheus.NewConstMetric(timersLateDesc, prometheus.GaugeValue, float64(tally.OverdueMs)/1000, label))
	}
	for _, e := range r.watched {
		if tally, has := t.tasks[e.task.ID]; has {
			sendTally(taskTimersDesc, tally, e.service.label, e.task.ID)
		}
	}
	for _, x := range t.executors {
		for _, outcome := range timerOutcomes {
			send(prometheus.NewConstMetric(timerRunsDesc, prometheus.CounterValue, float64(x.Outcomes[outcome]), x.label, x.address, string(outcome)))
		}
		for _, reason := range results[1:] {
			send(prometheus.NewConstMetric(timerFailuresDesc, prometheus.CounterValue, float64(x.Failures[reason]), x.label, x.address, string(reason)))
		}
		for desc, s := range map[*prometheus.Desc]wire.Spread{timerLatenessDesc: x.Lateness, timerDurationDesc: x.Duration} {
			send(prometheus.NewConstSummary(desc, uint64(max(0, s.Count)), float64(s.SumMs)/1000, nil, x.label, x.address))
		}
	}
}
