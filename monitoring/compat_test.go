package monitoring_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testcompat"
)

// A metric's labels are on its line, since one more would change what a query returns.
func checkRecord(t *testing.T, exposed map[string]metric) {
	var lines []string
	for name, m := range exposed {
		lines = append(lines, fmt.Sprint(name, " ", m.kind, " ", slices.Sorted(maps.Keys(m.labels))))
	}
	for _, r := range readRules(t) {
		lines = append(lines, "rule "+r.Alert+r.Record)
	}
	testcompat.Record(t, "metrics", lines)
}
