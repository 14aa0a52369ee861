package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/nacron/nacron/internal/ops/api"
)

// A rejected edit is a fault of its list, and belongs to no service.
var kinds = []api.Kind{api.Failed, api.Slow, api.Stuck, api.Overdue, api.Held, api.Late, api.Waiting, api.Calendar, api.Ledger, api.Degraded}

var (
	startDesc     = gaugeDesc("nacron_start_timestamp_seconds", "When this dispatcher's counters started from zero.")
	tasksDesc     = gaugeDesc("nacron_tasks", "Tasks in force, paused or not.", serviceLabel)
	instancesDesc = gaugeDesc("nacron_executor_instances", "Instances of the service that this dispatcher knows.", serviceLabel)
	concernsDesc  = gaugeDesc("nacron_concerns", "Tasks that need attention.", serviceLabel, "kind")
	faultsDesc    = gaugeDesc("nacron_list_faults", "Faults in the task lists as last read.")
	nacosDesc     = gaugeDesc("nacron_nacos_concerns", "Lists for which Nacos refuses the password, or gives a beta release or an old version.")
	successDesc   = gaugeDesc("nacron_last_success_timestamp_seconds",
		"The latest success of any of the service's runs that this dispatcher has seen.", serviceLabel)

	taskEnabledDesc = gaugeDesc("nacron_task_enabled", "1, or 0 if the task is paused.", serviceLabel, taskLabel)
	taskConcernDesc = gaugeDesc("nacron_task_concern", "1 while the task needs attention.", serviceLabel, taskLabel, "kind")
	taskSuccessDesc = gaugeDesc("nacron_task_last_success_timestamp_seconds",
		"The latest success of the task that this dispatcher has seen.", serviceLabel, taskLabel)

	gaugeDescs = []*prometheus.Desc{startDesc, tasksDesc, instancesDesc, concernsDesc, faultsDesc, nacosDesc, successDesc,
		taskEnabledDesc, taskConcernDesc, taskSuccessDesc}
)

func gaugeDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// State is what a dispatcher has last made of its environment.
type State struct {
	// Concerns are all that there are. Those that are over are passed over.
	Concerns []api.Concern
	// Instances and Tasks are by service. A service whose instances are not known is left out of Instances.
	Instances, Tasks map[string]int
	// Faults counts what is wrong with the lists.
	Faults int
	// Timers are all that there are, and Executors are by service.
	Timers    []api.TaskTimers
	Executors map[string][]api.Executor
}

// gauges is a [State] by the values of the labels.
type gauges struct {
	instances, tasks map[string]int
	// concerns is by service, and taskConcerns by task ID.
	concerns, taskConcerns map[concern]int
	faults, nacos          int
	timers                 timerSeries
}

type concern struct {
	of   string
	kind api.Kind
}

// Observe sets the gauges, and keeps nothing of s. They are absent until its first call: a zero would claim that
// there is no instance, or that all is well.
func (m *Meter) Observe(s State) {
	if m == nil {
		return
	}
	r := m.roster.Load()
	g := &gauges{instances: r.sum(s.Instances), tasks: r.sum(s.Tasks), faults: s.Faults,
		concerns: map[concern]int{}, taskConcerns: map[concern]int{}, timers: r.observeTimers(&s, m.gauges.Load())}
	for i := range s.Concerns {
		c := &s.Concerns[i]
		if c.Kind == api.Nacos {
			g.nacos++
		}
		if c.Over || c.Kind.OfList() {
			continue
		}
		g.concerns[concern{r.label(c.Service), c.Kind}]++
		if r.tasks[c.TaskID].success != nil {
			g.taskConcerns[concern{c.TaskID, c.Kind}] = 1
		}
	}
	m.gauges.Store(g)
}

func (r *roster) sum(byService map[string]int) map[string]int {
	byLabel := map[string]int{}
	for service, n := range byService {
		byLabel[r.label(service)] += n
	}
	return byLabel
}

func (m *Meter) collectGauges(series chan<- prometheus.Metric) {
	send := func(desc *prometheus.Desc, value float64, labels ...string) {
		metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, labels...)
		if err != nil {
			metric = prometheus.NewInvalidMetric(desc, err)
		}
		series <- metric
	}
	send(startDesc, float64(m.born.Unix()))
	r, g := m.roster.Load(), m.gauges.Load()
	for label, s := range r.services {
		if at := s.success.seconds(); at > 0 {
			send(successDesc, at, label)
		}
	}
	for _, e := range r.watched {
		send(taskEnabledDesc, either(e.task.Enabled, 1.0, 0), e.service.label, e.task.ID)
		if at := e.success.seconds(); at > 0 {
			send(taskSuccessDesc, at, e.service.label, e.task.ID)
		}
	}
	if g == nil {
		return
	}
	g.timers.collect(r, series)
	send(faultsDesc, float64(g.faults))
	send(nacosDesc, float64(g.nacos))
	for label := range r.services {
		if n, known := g.instances[label]; known {
			send(instancesDesc, float64(n), label)
		}
		send(tasksDesc, float64(g.tasks[label]), label)
		for _, kind := range kinds {
			send(concernsDesc, float64(g.concerns[concern{label, kind}]), label, string(kind))
		}
	}
	for _, e := range r.watched {
		for _, kind := range kinds {
			if g.taskConcerns[concern{e.task.ID, kind}] > 0 {
				send(taskConcernDesc, 1, e.service.label, e.task.ID, string(kind))
			}
		}
	}
}
