// Package metrics owns a dispatcher's Prometheus series: their names, what each counts, and the bound on their number.
// docs/reference/monitoring.md describes them.
//
// It may import the rest of ops and the floors below, but not the ledger.
package metrics

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// These are the list's own field names. "service" would clash with a label that Kubernetes gives a scrape's target.
const (
	serviceLabel = "executor_service"
	taskLabel    = "task_id"
)

var channelTypes = []string{"webhook", "dingtalk", "wecom", "lark", "mail"}

// Meter holds one dispatcher's series. Its methods are safe for concurrent use, and do nothing on a nil Meter.
type Meter struct {
	registry prometheus.Registerer
	zone     *time.Location
	born     time.Time

	runs, skips, attempts, errors, reloads, alerts *prometheus.CounterVec
	lateness, duration                             *prometheus.HistogramVec

	// mu orders the changes of roster.
	mu     sync.Mutex
	roster atomic.Pointer[roster]
	gauges atomic.Pointer[gauges]
}

// New registers the series of an environment. With no registry it returns nil. zone is for tasks that name none.
func New(registry prometheus.Registerer, env string, zone *time.Location) (*Meter, error) {
	if registry == nil {
		return nil, nil
	}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets ...float64) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, []string{serviceLabel})
	}
	m := &Meter{registry: prometheus.WrapRegistererWith(prometheus.Labels{"env": env}, registry), zone: zone, born: time.Now(),
		runs:     counter("nacron_runs_total", "Runs that got their outcome through this dispatcher.", serviceLabel, "outcome"),
		skips:    counter("nacron_skipped_runs_total", "The skipped runs among them.", serviceLabel, "reason"),
		attempts: counter("nacron_attempts_total", "Attempts that this dispatcher saw to their end.", serviceLabel, "result"),
		errors:   counter("nacron_trigger_errors_total", "Triggers that an executor did not take or answer.", serviceLabel, "cause"),
		reloads:  counter("nacron_list_reloads_total", "New versions of a task list.", "result"),
		alerts:   counter("nacron_alerts_total", "Alert messages.", "channel_type", "result"),
		lateness: histogram("nacron_run_lateness_seconds", "From a scheduled instant to the start of its first attempt.",
			.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 15, 60, 300, 3600),
		duration: histogram("nacron_attempt_duration_seconds", "From the start of an attempt to its end.",
			.005, .025, .1, .25, 1, 2.5, 10, 30, 60, 300, 900, 3600),
	}
	// A counter must be seen at zero, or increase() misses its first step.
	m.reloads.WithLabelValues("accepted")
	m.reloads.WithLabelValues("rejected")
	for _, channelType := range channelTypes {
		m.alerts.WithLabelValues(channelType, "sent")
		m.alerts.WithLabelValues(channelType, "failed")
	}
	m.roster.Store(&roster{})
	err := m.registry.Register(m)
	if _, taken := errors.AsType[prometheus.AlreadyRegisteredError](err); taken {
		return nil, fmt.Errorf("the registry already has a dispatcher of the environment %q: "+
			"give each a further label with prometheus.WrapRegistererWith", env)
	}
	if err != nil {
		return nil, err
	}
	return m, nil
}

// Close takes the series out of the registry, so that they do not go stale there and a new dispatcher can have them.
func (m *Meter) Close() {
	if m != nil {
		m.registry.Unregister(m)
	}
}

// Reloaded counts a new version of a list. It is ok if all of it is in force.
func (m *Meter) Reloaded(ok bool) {
	if m != nil {
		m.reloads.WithLabelValues(either(ok, "accepted", "rejected")).Inc()
	}
}

// Alerted counts one try at sending a message to a channel of that type.
func (m *Meter) Alerted(channelType string, sent bool) {
	if m != nil {
		m.alerts.WithLabelValues(channelType, either(sent, "sent", "failed")).Inc()
	}
}

func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func (m *Meter) vectors() []prometheus.Collector {
	return []prometheus.Collector{m.runs, m.skips, m.attempts, m.errors, m.reloads, m.alerts, m.lateness, m.duration}
}

// Describe implements [prometheus.Collector].
func (m *Meter) Describe(descs chan<- *prometheus.Desc) {
	for _, v := range m.vectors() {
		v.Describe(descs)
	}
	for _, desc := range slices.Concat(gaugeDescs, timerDescs) {
		descs <- desc
	}
}

// Collect implements [prometheus.Collector].
func (m *Meter) Collect(series chan<- prometheus.Metric) {
	m.mu.Lock() // a service that left and came back during a scrape would be in it twice
	defer m.mu.Unlock()
	for _, v := range m.vectors() {
		v.Collect(series)
	}
	m.collectGauges(series)
}
