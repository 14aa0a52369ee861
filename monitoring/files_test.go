package monitoring_test

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const docsPath = "../docs/reference/monitoring.md"

// query is an expression in PromQL, and the labels of its result that a legend or a message names.
type query struct {
	where, expr string
	shown       []string
}

type rule struct {
	Alert, Record, Expr, For string
	Labels, Annotations      map[string]string
}

func readRules(t *testing.T) (rules []rule) {
	var file struct{ Groups []struct{ Rules []rule } }
	if err := yaml.Unmarshal(must(os.ReadFile("alerts.yml")), &file); err != nil {
		t.Fatal(err)
	}
	for _, group := range file.Groups {
		rules = append(rules, group.Rules...)
	}
	return rules
}

// docsRules returns the examples in the docs, as a list of rules in YAML.
func docsRules() string {
	return strings.Join(matches("(?s)```yaml\n(- alert:.*?)```", string(must(os.ReadFile(docsPath)))), "")
}

func ruleQueries(t *testing.T) (queries []query) {
	var examples []rule
	if err := yaml.Unmarshal([]byte(docsRules()), &examples); err != nil || len(examples) == 0 {
		t.Fatalf("the docs have %d rules: %v", len(examples), err)
	}
	for _, r := range append(readRules(t), examples...) {
		queries = append(queries, query{r.Alert + r.Record, r.Expr, matches(`\$labels\.(\w+)`, r.Annotations["summary"])})
	}
	return queries
}

// dashboardQueries has a value in place of each variable.
func dashboardQueries(t *testing.T) (queries []query) {
	type source struct{ UID string }
	var dashboard struct {
		Templating struct {
			List []struct {
				Name, Type, Query string
				Datasource        source
			}
		}
		Panels []struct {
			Title      string
			Datasource source
			Targets    []struct{ Expr, LegendFormat string }
		}
	}
	text := must(os.ReadFile("dashboard.json"))
	if err := json.Unmarshal(text, &dashboard); err != nil {
		t.Fatal(err)
	}
	variables := strings.NewReplacer("$env", "prod", "$service", "shop", "$__rate_interval", "1m", "$__range", "6h")
	add := func(where string, from source, expr string, shown []string) {
		if expr = variables.Replace(expr); from.UID != "${datasource}" || strings.Contains(expr, "$") {
			t.Errorf("%s has the data source %q and the query %s", where, from.UID, expr)
		}
		queries = append(queries, query{where, expr, shown})
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			add(panel.Title, panel.Datasource, target.Expr, matches(`{{(\w+)}}`, target.LegendFormat))
		}
	}
	if found := strings.Count(string(text), `"expr"`); found != len(queries) || found == 0 {
		t.Fatalf("only %d of the dashboard's %d queries were read", len(queries), found)
	}
	for _, v := range dashboard.Templating.List {
		if call := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(v.Query); call != nil {
			add(v.Name, v.Datasource, call[1], call[2:])
		} else if v.Name != "datasource" || v.Type != "datasource" {
			t.Errorf("the variable %s has the query %s", v.Name, v.Query)
		}
	}
	return queries
}

// matches returns the pattern's one group, for each match.
func matches(pattern, text string) (groups []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	return groups
}
