//go:build integration

package monitoring_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.yaml.in/yaml/v3"

	"github.com/nacron/nacron/internal/testkit/simtime"
)

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	path, err := exec.LookPath(cmp.Or(os.Getenv("NACRON_TEST_PROMTOOL"), "promtool"))
	if err != nil {
		t.Fatalf("put promtool on PATH, or name it in NACRON_TEST_PROMTOOL: %v", err)
	}
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Stdin = strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", strings.Join(args, " "), err, output)
	}
}

func TestRulesPassTheirTests(t *testing.T) {
	t.Parallel()
	const tests = "testdata/alerts_test.yml"
	promtool(t, "", "check", "rules", "--lint-fatal", "alerts.yml")
	promtool(t, "", "test", "rules", tests)
	for _, r := range readRules(t) {
		if !strings.Contains(string(must(os.ReadFile(tests))), r.Alert+r.Record) {
			t.Errorf("%s has no test", r.Alert+r.Record)
		}
	}
}

func TestEveryQueryParses(t *testing.T) {
	t.Parallel()
	var rules []any
	for i, q := range append(dashboardQueries(t), ruleQueries(t)...) {
		rules = append(rules, map[string]string{"record": fmt.Sprint("query", i), "expr": q.expr})
	}
	path := filepath.Join(t.TempDir(), "queries.yml")
	file := map[string]any{"groups": []any{map[string]any{"name": "queries", "rules": rules}}}
	if err := os.WriteFile(path, must(yaml.Marshal(file)), 0o600); err != nil {
		t.Fatal(err)
	}
	promtool(t, "", "check", "rules", path)
}

func TestMetricsKeepToPrometheussConventions(t *testing.T) {
	simtime.Test(t, func(t *testing.T) {
		s, registry := newSite(t, nil), prometheus.NewRegistry()
		s.publish("taskId: settle, every: 1s")
		s.dispatch(s.config(registry))
		s.schedule("settle", "A1")
		var page string
		simtime.Eventually(t, "a success and the gauges are shown", func() bool {
			response := httptest.NewRecorder()
			promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
			page = response.Body.String()
			return strings.Contains(page, "nacron_task_last_success") && strings.Contains(page, "nacron_concerns") && strings.Contains(page, "nacron_timer_runs")
		})
		promtool(t, page, "check", "metrics")
	})
}
