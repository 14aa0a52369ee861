package monitoring_test

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nacron/nacron/internal/testkit/simtime"
	"github.com/nacron/nacron/internal/testkit/testcompat"
)

// metric is a metric's type, and the values that each of its labels has.
type metric struct {
	kind   string
	labels map[string][]string
}

// scrape returns what a dispatcher exposes once it has a task that succeeds, and one that waits and has a timer.
func scrape(t *testing.T) map[string]metric {
	s, registry := newSite(t, nil), prometheus.NewPedanticRegistry()
	s.publish("taskId: settle, every: 1s", "taskId: orphan, every: 1s, tags: {zone: nowhere}")
	_, stop := s.dispatch(s.config(registry))
	s.schedule("orphan", "A1")
	defer stop()
	exposed := map[string]metric{}
	simtime.Eventually(t, "a success and a concern are shown", func() bool {
		for _, family := range must(registry.Gather()) {
			m := metric{strings.ToLower(family.GetType().String()), map[string][]string{}}
			for _, series := range family.Metric {
				for _, label := range series.Label {
					m.labels[label.GetName()] = append(m.labels[label.GetName()], label.GetValue())
				}
			}
			exposed[family.GetName()] = m
		}
		return exposed["nacron_task_concern"].kind != "" && exposed["nacron_task_last_success_timestamp_seconds"].kind != "" &&
			exposed["nacron_task_timers"].kind != ""
	})
	return exposed
}

func TestQueriesAndDocsUseTheRealNames(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		exposed := scrape(t)
		checkDocs(t, exposed)
		checkRecord(t, exposed)

		series := map[string]metric{}
		for name, m := range exposed {
			if m.kind == "summary" {
				series[name+"_count"], series[name+"_sum"] = m, m
				continue
			}
			if m.kind != "histogram" {
				series[name] = m
				continue
			}
			buckets := maps.Clone(m.labels)
			buckets["le"] = nil
			series[name+"_count"], series[name+"_sum"], series[name+"_bucket"] = m, m, metric{m.kind, buckets}
		}
		series["nacron:task_last_success_timestamp_seconds"] = metric{"gauge", map[string][]string{"env": {"prod"}, "task_id": {"settle"}}}
		for _, q := range append(ruleQueries(t), dashboardQueries(t)...) {
			for _, fault := range faultsOf(q, series) {
				t.Errorf("%s: %s in %s", q.where, fault, q.expr)
			}
		}

		for expr, want := range map[string]string{
			`nacron_run_total`:                                    "no metric or function nacron_run_total",
			`nacron_runs_total{service="shop"}`:                   `no service="shop"`,
			`nacron_runs_total{outcome=~"failed|failure"}`:        `no outcome="failure"`,
			`sum by (task_id) (nacron_runs_total)`:                "no label task_id",
			`rate(nacron_concerns[5m])`:                           "rate of the gauge",
			`sum by (le) (rate(nacron_run_lateness_seconds[5m]))`: "no metric or function nacron_run_lateness_seconds",
		} {
			if got := fmt.Sprint(faultsOf(query{expr: expr}, series)); !strings.Contains(got, want) {
				t.Errorf("the check finds %s in %s, want %s", got, expr, want)
			}
		}
	})
}

var (
	// A word of PromQL, with the labels that it groups by or selects, and the function of counters that it is given to.
	word     = regexp.MustCompile(`\b(by|on|ignoring) \(([^)]*)\)|\b(?:(rate|increase)\()?([a-zA-Z_][\w:]*)(?:\{([^}]*)\})?`)
	keywords = strings.Fields("and or unless sum max count absent time vector round histogram_quantile last_over_time")
)

func faultsOf(q query, series map[string]metric) (faults []string) {
	fault := func(format string, args ...any) { faults = append(faults, fmt.Sprintf(format, args...)) }
	named, available := slices.Clone(q.shown), map[string][]string{}
	for _, match := range word.FindAllStringSubmatch(q.expr, -1) {
		grouping, function, name, matchers := match[2], match[3], match[4], match[5]
		m, known := series[name]
		switch {
		case name == "":
			named = append(named, matches(`(\w+)`, grouping)...)
		case !known && !slices.Contains(keywords, name):
			fault("no metric or function %s", name)
		case function != "" && m.kind == "gauge":
			fault("%s of the gauge %s", function, name)
		}
		maps.Copy(available, m.labels)
		for matcher := range strings.FieldsFuncSeq(matchers, func(r rune) bool { return r == ',' || r == ' ' }) {
			label, values, _ := strings.Cut(matcher, "=")
			for value := range strings.SplitSeq(strings.Trim(values, `~"`), "|") {
				if !slices.Contains(m.labels[label], value) {
					fault("%s has no %s=%q", name, label, value)
				}
			}
		}
	}
	for _, label := range named {
		if _, ok := available[label]; !ok {
			fault("no label %s", label)
		}
	}
	return faults
}

func checkDocs(t *testing.T, exposed map[string]metric) {
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(exposed)) {
		var labels []string
		for _, label := range slices.Sorted(maps.Keys(exposed[name].labels)) {
			if label != "env" {
				labels = append(labels, "`"+label+"`")
			}
		}
		if exposed[name].labels["env"] == nil {
			t.Errorf("%s lacks the label env", name)
		}
		rows = append(rows, []string{"`" + name + "`", exposed[name].kind, strings.Join(labels, ", ")})
	}
	testcompat.Table(t, "monitoring.md", "metrics", []string{"Name", "Type", "Labels", "What it measures"}, rows)

	rows = nil
	for _, r := range readRules(t) {
		if r.Alert != "" {
			rows = append(rows, []string{"`" + r.Alert + "`", r.Labels["severity"], r.For})
		}
	}
	testcompat.Table(t, "monitoring.md", "rules", []string{"Alert", "Severity", "After", "It fires when"}, rows)

	docs := string(must(os.ReadFile(docsPath)))
	for name, m := range exposed {
		for _, label := range []string{"outcome", "reason", "result", "cause", "kind", "state", "channel_type"} {
			for _, value := range m.labels[label] {
				if !strings.Contains(docs, "`"+value+"`") {
					t.Errorf("the docs do not name %s{%s=%q}", name, label, value)
				}
			}
		}
	}
}
