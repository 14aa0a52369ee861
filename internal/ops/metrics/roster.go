package metrics

import (
	"maps"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/pkg/protocol"
)

// The first so many tasks and services of the lists have series of their own. Going by the lists alone, every
// dispatcher picks the same ones, and picks them again after a restart.
const (
	maxTasks    = 500
	maxServices = 100
	// otherServices labels the rest, and what is still heard of a task that has left the lists.
	otherServices = "(other)"
)

const resultSuccess = "success"

var (
	outcomes    = []protocol.Outcome{protocol.Succeeded, protocol.Failed, protocol.Skipped, protocol.Cancelled}
	skipReasons = []protocol.Reason{protocol.ReasonOverlap, protocol.ReasonMisfire, protocol.ReasonCatchUp,
		protocol.ReasonDisabled, protocol.ReasonRescheduled, protocol.ReasonUpstream}
	results = []protocol.Reason{resultSuccess, protocol.ReasonError, protocol.ReasonPanic, protocol.ReasonTimeout,
		protocol.ReasonPartial, protocol.ReasonLost, protocol.ReasonUnknown, protocol.ReasonInterrupted, protocol.ReasonSuperseded}
)

// roster is the tasks in force, with their series. It does not change once it is stored.
type roster struct {
	tasks map[string]entry
	// watched are the tasks that have series of their own.
	watched  []entry
	services map[string]*service
}

type entry struct {
	task    *task.Def
	service *service
	// success is nil unless the task is watched.
	success *success
}

// service has the series of one value of the label. Their other labels are fixed, whatever an executor answers.
type service struct {
	label              string
	runs               map[protocol.Outcome]prometheus.Counter
	skips, attempts    map[protocol.Reason]prometheus.Counter
	errors             map[cause]prometheus.Counter
	lateness, duration prometheus.Observer
	success            success
}

// Listed takes the lists in force, in the order of their sources, and keeps them. Call it whenever they change, before
// their runs are sent: it is what gives a run its service, and what removes series.
func (m *Meter) Listed(lists []tasklist.List) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	old := m.roster.Load()
	r := &roster{tasks: make(map[string]entry, len(old.tasks)), services: map[string]*service{}}
	add := func(label string) *service {
		if r.services[label] == nil {
			if r.services[label] = old.services[label]; r.services[label] == nil {
				r.services[label] = m.newService(label)
			}
		}
		return r.services[label]
	}
	for _, list := range lists {
		for i := range list.Tasks {
			t := &list.Tasks[i]
			if _, twice := r.tasks[t.ID]; twice {
				continue
			}
			named := r.services[t.ExecutorService] != nil || len(r.services) < maxServices
			e := entry{task: t, service: add(either(named, t.ExecutorService, otherServices))}
			if len(r.watched) < maxTasks {
				if e.success = old.tasks[t.ID].success; e.success == nil {
					e.success = new(success)
				}
				r.watched = append(r.watched, e)
			}
			r.tasks[t.ID] = e
		}
	}
	if old.services[otherServices] != nil {
		add(otherServices)
	}
	m.roster.Store(r)
	for label := range old.services {
		if r.services[label] == nil {
			m.dropService(label)
		}
	}
}

// find returns a task's entry. That of a task which is in no list has only a service.
func (m *Meter) find(taskID string) entry {
	r := m.roster.Load()
	if e, listed := r.tasks[taskID]; listed {
		return e
	}
	if other := r.services[otherServices]; other != nil {
		return entry{service: other}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	grown := *m.roster.Load()
	if grown.services[otherServices] == nil {
		services := map[string]*service{otherServices: m.newService(otherServices)}
		maps.Copy(services, grown.services)
		grown.services = services
		m.roster.Store(&grown)
	}
	return entry{service: grown.services[otherServices]}
}

// label returns the value that stands for a service.
func (r *roster) label(service string) string {
	return either(r.services[service] != nil, service, otherServices)
}

func (m *Meter) newService(label string) *service {
	return &service{label: label, runs: counters(m.runs, label, outcomes), skips: counters(m.skips, label, skipReasons),
		attempts: counters(m.attempts, label, results), errors: counters(m.errors, label, causes),
		lateness: m.lateness.WithLabelValues(label), duration: m.duration.WithLabelValues(label)}
}

func counters[K ~string](vector *prometheus.CounterVec, label string, keys []K) map[K]prometheus.Counter {
	byKey := make(map[K]prometheus.Counter, len(keys))
	for _, key := range keys {
		byKey[key] = vector.WithLabelValues(label, string(key))
	}
	return byKey
}

func (m *Meter) dropService(label string) {
	for _, v := range []*prometheus.MetricVec{m.runs.MetricVec, m.skips.MetricVec, m.attempts.MetricVec, m.errors.MetricVec,
		m.lateness.MetricVec, m.duration.MetricVec} {
		v.DeletePartialMatch(prometheus.Labels{serviceLabel: label})
	}
}
