package tasklist

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

const manual = "../../docs/reference/task-list.md"

func TestManualSamplesAreClean(t *testing.T) {
	samples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readFile(t, manual)+readFile(t, "../../docs/reference/running.md"), -1)
	if len(samples) == 0 {
		t.Fatal("the manual has no samples")
	}
	for _, sample := range samples {
		if list := Link([]List{usable(t, sample[1])}, nil)[0]; len(list.Tasks) == 0 || len(list.Problems) > 0 {
			t.Errorf("%v in:\n%s", list.Problems, sample[1])
		}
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

func TestManualHasEveryFieldWithItsDefault(t *testing.T) {
	text := readFile(t, manual)
	for _, f := range fields {
		want := "\n| `" + f.name + "` | "
		if v := defaultOf(f.name); v != nil {
			want += fmt.Sprintf("`%v` |", v)
		}
		if !strings.Contains(text, want) {
			t.Errorf("the manual lacks %q", want)
		}
	}
}

func TestManualCronTables(t *testing.T) {
	for header, valid := range map[string]bool{"| Expression |": true, "| Refused |": false} {
		_, rest, _ := strings.Cut(readFile(t, manual), header)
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
