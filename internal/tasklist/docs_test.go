package tasklist

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testcompat"
)

const manual = "../../docs/reference/task-list.md"

func TestManualSamplesAreClean(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*/*.md")
	samples := 0
	for _, page := range append(pages, "../../README.md") {
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readFile(t, page), -1) {
			sample := block[1]
			if strings.HasPrefix(sample, "alerts:") {
				sample += "tasks: [{taskId: a, executorService: s, executorMethod: m}]\n"
			}
			if !strings.Contains("\n"+sample, "\ntasks:") {
				continue
			}
			samples++
			if list := Link([]List{usable(t, sample)}, nil)[0]; len(list.Tasks) == 0 || len(list.Problems) > 0 {
				t.Errorf("%s: %v in:\n%s", page, list.Problems, sample)
			}
		}
	}
	if samples < 10 {
		t.Errorf("found only %d samples", samples)
	}
}

func TestManualConfigIsClean(t *testing.T) {
	_, rest, _ := strings.Cut(readFile(t, manual), "```json\n")
	sample, _, _ := strings.Cut(rest, "```")
	list, err := ParseConfig("orders", "scheduler.orders.orderTimeoutTask", []byte(sample))
	if err != nil || len(list.Problems) > 0 || string(list.Tasks[0].Params) != `{"batchSize":500}` {
		t.Errorf("got %+v, %v", list, err)
	}
}

// The words are the schema's, so that the manual and an editor say the same.
func TestManualFields(t *testing.T) {
	places := schemaPlaces(t)
	var taskKeys []string
	for _, f := range fields {
		taskKeys = append(taskKeys, f.name)
	}
	for _, table := range []struct {
		page, name, place string
		keys              []string
	}{
		{"task-list.md", "task", "task", taskKeys},
		{"schedules.md", "calendar", "calendar", calendarKeys},
		{"alerts.md", "alerts", "alerts", offered("{tasks: [], alerts: 1}")},
		{"alerts.md", "channel", "chat", offered("{tasks: [], alerts: {channels: {c: 1}}}")},
	} {
		var rows [][]string
		for _, key := range table.keys {
			p := places[table.place].properties[key]
			meaning := p.Description
			if options := p.options(); len(options) > 1 {
				meaning += " The choices are `" + strings.Join(slices.Compact(options), "`, `") + "`."
			}
			if p.Default != nil {
				meaning += fmt.Sprintf(" The default is `%v`.", p.Default)
			}
			rows = append(rows, []string{"`" + key + "`", meaning})
		}
		testcompat.Table(t, table.page, table.name, []string{"Field", "Meaning"}, rows)
	}
}

func TestManualCronTables(t *testing.T) {
	for header, valid := range map[string]bool{"| Expression |": true, "| Refused |": false} {
		_, rest, _ := strings.Cut(readFile(t, "../../docs/reference/schedules.md"), header)
		table, _, _ := strings.Cut(rest, "\n\n")
		rows := regexp.MustCompile("\n\\| `(.*?)`").FindAllStringSubmatch(table, -1)
		if len(rows) == 0 {
			t.Errorf("no rows under %s", header)
		}
		for _, row := range rows {
			if _, err := ParseCron(row[1]); (err == nil) != valid {
				t.Errorf("%s under %s: %v", row[1], header, err)
			}
		}
	}
}
